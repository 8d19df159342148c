"""Choosing an agent, its address, its protocol and what goes with each request."""

import re

from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.browser import send
from tests.support.fake_agent import Play, says, sse, whole
from tests.support.frame import button, choose_from_menu, field, history_rows, save_dialog
from tests.support.processes import free_port


def status(page, pattern):
    return page.get_by_role("button", name=re.compile(pattern))


def test_a_pasted_address_is_detected_and_changing_it_starts_a_new_chat(server, open_page, fake_agent):
    first, second = fake_agent(says("I am the first.")), fake_agent(says("I am the second."))
    page = open_page(server)
    address = field(page, "Agent address")
    expect(page.get_by_role("heading", name="Select an agent to start chatting")).to_be_visible()
    expect(address).to_be_focused()
    address.fill("not an address")
    address.press("Enter")
    expect(page.get_by_text("That is not an HTTP address")).to_be_visible()
    assert_accessible(page)

    address.fill(first.url)
    address.press("Enter")
    expect(status(page, "^Connected.*OpenAI")).to_be_visible()
    assert first.posts == []
    send(page, "Who are you?")
    expect(page.get_by_role("log")).to_contain_text("I am the first.")
    expect(page).to_have_url(re.compile(r"/playground\?chat=playground-[\w-]{36}$"))

    address.fill(second.url)
    address.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    address.press("Escape")
    expect(address).to_have_value(first.url)
    assert second.requests == []

    address.fill(second.url)
    address.press("Enter")
    expect(page).to_have_url(f"{server.url}/playground")
    page.reload()
    expect(address).to_have_value(second.url)
    send(page, "And you?")
    expect(page.get_by_role("log")).to_contain_text("I am the second.")
    assert second.posts[0].json["messages"] == [{"role": "user", "content": "And you?"}]

    history_rows(page).get_by_role("link", name="Who are you?").click()
    expect(address).to_have_value(first.url)
    page.go_back()
    expect(address).to_have_value(second.url)


def test_the_status_recovers_by_itself_when_the_agent_starts(start_server, open_page, fake_agent):
    port = free_port()
    page = open_page(start_server(f"http://127.0.0.1:{port}"))
    expect(status(page, "^Disconnected")).to_be_visible()
    expect(page.get_by_text("refused the connection")).to_be_visible()

    agent = fake_agent(says("Hi"), port=port)

    expect(status(page, "^Connected")).to_be_visible()
    expect(page.get_by_text("refused the connection")).to_be_hidden()
    assert agent.posts == []


def test_an_unknown_protocol_lists_what_was_tried_and_a_guess_is_marked(start_server, open_page, fake_agent):
    stream = [sse({"type": "text-delta", "id": "t", "delta": "Hello"}), sse({"type": "finish"}), "data: [DONE]\n\n"]
    agent = fake_agent(Play(stream), get={"/api/chat": whole({}, 405)})
    page = open_page(start_server(agent.url))
    expect(page.get_by_text("Could not tell which protocol")).to_contain_text("one empty POST goes first")
    page.get_by_text("What was tried").click()
    expect(page.get_by_text("GET /v1/models", exact=True).locator("..")).to_contain_text("404")
    assert_accessible(page)

    page.get_by_role("combobox", name="Protocol").select_option("rest")
    expect(status(page, "^Connected.*REST$")).to_be_visible()

    field(page, "Agent address").fill(f"{agent.url}/api/chat")
    page.keyboard.press("Enter")
    status(page, r"Vercel.*\(guess\)$").click()
    expect(page.get_by_role("dialog", name="Connection")).to_contain_text("The first reply will confirm it")
    assert_accessible(page)
    send(page, "Hi")
    expect(page.get_by_role("log")).to_contain_text("Hello")
    expect(status(page, "^Connected.*Vercel[^(]*$")).to_be_visible()


def test_parameters_body_and_whole_replies_reach_the_agent_after_a_reload(start_server, open_page, fake_agent):
    agent = fake_agent(whole({"choices": [{"message": {"content": "All at once."}, "finish_reason": "stop"}]}))
    page = open_page(start_server(agent.url, "--params", "token,tenantId"))
    field(page, "token").fill("s3cret-value-1")
    field(page, "tenantId").fill("acme")
    assert_accessible(page)
    save_dialog(page)

    button(page, "Request body").click()
    field(page, "JSON object").fill('{"seed": 1,}')
    expect(page.get_by_text("Invalid JSON format at line 1, column 12")).to_be_visible()
    expect(button(page.get_by_role("dialog"), "Save")).to_be_disabled()
    field(page, "JSON object").fill('{"seed": 9007199254740993, "2": "b", "1": "a"}')
    save_dialog(page)
    choose_from_menu(page, "Ask for whole replies")
    button(page, "More").click()
    expect(page.get_by_role("menuitemcheckbox")).to_be_checked()

    page.reload()
    expect(button(page, "Request body")).to_have_accessible_description("Set")
    button(page, "Request body").click()
    expect(field(page, "JSON object")).to_have_value('{\n  "seed": 9007199254740993,\n  "2": "b",\n  "1": "a"\n}')
    page.keyboard.press("Escape")
    expect(button(page, "Request body")).to_be_focused()
    button(page, "Query parameters").click()
    expect(field(page, "token")).to_have_value("[redacted:TOKEN]")
    button(page, "Add a parameter").click()
    page.keyboard.type("region")
    field(page, "Parameter 3 value").fill("eu")
    save_dialog(page)
    send(page, "Hi")

    expect(page.get_by_role("log")).to_contain_text("All at once.")
    assert agent.posts[0].query == "token=s3cret-value-1&tenantId=acme&region=eu"
    assert agent.posts[0].json["seed"] == 9007199254740993
    assert not agent.posts[0].json.get("stream")


def test_the_command_line_wins_in_a_new_tab_but_not_over_a_reload(start_server, open_page, fake_agent):
    agent = fake_agent(says("Hi"))
    server = start_server(agent.url)
    page = open_page(server)
    button(page, "Agent: Unnamed").click()
    page.get_by_role("option", name="demo").click()

    page.reload()
    expect(button(page, "Agent: demo")).to_be_visible()
    launched = page.context.new_page()
    launched.goto(server.url)
    expect(field(launched, "Agent address")).to_have_value(agent.url)
