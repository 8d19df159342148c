"""An agent object in the page: found, loaded, mended, talked to, stopped and kept as a test."""

import re
import sys

import pytest
from playwright.sync_api import expect

from tests.started.conftest import example, model  # noqa: F401
from tests.support.browser import send
from tests.support.chat_page import ChatPage
from tests.support.frame import button
from tests.support.processes import free_port
from tests.support.usability import assert_usable

SERVER = """
import http.server, os, sys, time
print("warming up")
while not os.path.exists("go"): time.sleep(0.02)
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"Hello")
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def status(page, words):
    return page.get_by_role("button", name=re.compile(f"^{words}"))


def test_a_found_function_shows_its_import_error_and_is_mended_stopped_and_kept_as_a_test(
    write, project, server, open_page
):
    write("bot.py", "import time, os\nwhile not os.path.exists('go'): time.sleep(0.02)\n1 / 0\ndef respond(message): 0")
    page = open_page(server)
    chat = ChatPage(page)
    page.get_by_role("list", name="Agents").get_by_role("button", name="bot:respond").click()
    expect(status(page, "Loading")).to_be_visible()
    write("go", "")

    problem = page.get_by_role("alert").filter(has_text="bot.py:3: ZeroDivisionError")
    expect(problem.locator("pre")).to_contain_text("1 / 0")
    expect(status(page, "Failed to start")).to_be_visible()
    assert_usable(page)
    write("bot.py", "def respond(message):\n    print('I was asked')\n    return 'Mended'")
    expect(status(page, "Connected")).to_be_visible()
    expect(chat.say("Hi")).to_contain_text("Mended")
    page.get_by_role("tab", name="Debug Logs").click()
    expect(page.get_by_text("I was asked").first).to_be_visible()

    status(page, "Connected").click()
    button(page, "Stop the agent").click()
    expect(status(page, "Stopped")).to_be_visible()
    button(page, "Restart").click()
    expect(status(page, "Connected")).to_be_visible()
    page.keyboard.press("Escape")
    expect(chat.say("Again")).to_contain_text("The agent was restarted. It is sent the messages above")

    button(page, "Export Session as Test Case").click()
    dialog = page.get_by_role("dialog")
    button(dialog, "Run").click()
    expect(dialog.get_by_text("Passed").first).to_be_visible()
    button(dialog, "Save").click()
    expect(button(dialog, "Saved")).to_be_visible()
    [saved] = project.glob("tests/*.greenroom.yaml")
    assert "bot:respond" in saved.read_text()


@pytest.mark.slow
def test_an_object_delegates_waits_for_approval_takes_a_file_and_stops(example, model, start_server, open_page):  # noqa: F811
    example("openai_agents")
    page = open_page(start_server("agent:agent", "--context", "agent:context"))
    chat = ChatPage(page)

    chat.say("delegate lookup 8")
    expect(page.get_by_role("treeitem").filter(has_text="lookup")).to_be_visible()
    chat.say("refund 7", ends="input_required")
    button(page, "Approve").click()
    expect(chat.turn(2)).to_contain_text("order 7 is refunded")

    send(page, "wait")
    expect(chat.last.get_by_role("button", name="wait(")).to_be_visible()
    button(page, "Stop").click()
    chat.turn(3, "cancelled")

    chat.box.fill("Read this")
    with page.expect_file_chooser() as chooser:
        button(page, "Attach").click()
        page.get_by_role("menuitem", name="Attach files").click()
    chooser.value.set_files({"name": "note.txt", "mimeType": "text/plain", "buffer": b"The code is heron."})
    expect(page.get_by_text("note.txt").first).to_be_visible()
    expect(chat.say("Read this")).to_contain_text("leaves out the turn that you stopped")
    assert "The code is heron." in str(model.requests[-1])


def test_a_command_is_loading_until_it_listens_and_has_its_output_in_the_debug_logs(write, server, open_page):
    write("bot.py", SERVER)
    port = free_port()
    command = f"{sys.executable} bot.py {port}"
    write("greenroom.yaml", f"agents: {{bot: {{url: '127.0.0.1:{port}', protocol: rest, command: '{command}'}}}}")
    page = open_page(server)
    expect(status(page, "Loading")).to_be_visible()
    write("go", "")

    ChatPage(page).say("Hi")
    page.get_by_role("tab", name="Debug Logs").click()
    expect(page.get_by_text("warming up")).to_be_visible()
    status(page, "Connected").click()
    button(page, "Stop the agent").click()

    expect(page.get_by_text(f"bot.py {port} is stopped")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
