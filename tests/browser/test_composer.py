"""Typing, JSON input and dictation."""

import pytest
from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.browser import send
from tests.support.fake_agent import calls, says
from tests.support.frame import field

PLAIN_HTTP = """delete Navigator.prototype.clipboard; delete Crypto.prototype.randomUUID;
Object.defineProperty(window, "isSecureContext", {value: false}); document.execCommand = () => false;"""
FAKE_SPEECH = """window.SpeechRecognition = class {
    start() { window.speech = this }
    stop() { this.onend?.() }
    abort() {}
    hear(...phrases) { this.onresult?.({results: phrases.map(transcript => [{transcript}])}) }
}"""


def last_message(agent):
    return agent.posts[-1].json["messages"][-1]["content"]


def test_enter_sends_except_with_shift_or_an_input_method(fake_agent, open_chat):
    agent = fake_agent(says("Ok."))
    chat = open_chat(agent.url)
    expect(chat.box).to_be_focused()
    chat.box.fill(" \n")
    expect(chat.button("Send")).to_be_disabled()
    chat.box.fill("とう")
    one_line = chat.box.bounding_box()["height"]

    chat.box.dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    chat.box.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    chat.box.press("Shift+Enter")
    chat.box.press_sequentially("two")
    assert chat.box.bounding_box()["height"] > one_line
    chat.box.press("Enter")

    chat.turn(0)
    assert [last_message(agent), len(agent.posts)] == ["とう\ntwo", 1]
    expect(chat.box).to_have_value("")
    chat.box.fill("line\n" * 200)
    assert chat.box.bounding_box()["height"] <= 280


def test_no_other_field_acts_on_the_keys_of_an_input_method(fake_agent, open_chat):
    chat = open_chat(fake_agent(calls(("lookup", {}))).url)
    page = chat.page
    chat.say("One")

    def compose(box):
        box.fill("とう")
        for key in ("Enter", "Escape"):
            box.dispatch_event("keydown", {"key": key, "isComposing": True})
        box.dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
        # A round trip, in which anything that the keys had started would show.
        page.evaluate("fetch('api/v1/health').then(() => {})")
        expect(box).to_have_value("とう")
        expect(box).to_be_focused()

    changes = []
    page.on("request", lambda request: request.method != "GET" and changes.append(request.url))
    compose(field(page, "Result of lookup"))
    compose(field(page, "Agent address"))
    chat.button("Edit").click()
    compose(field(page, "Edited text"))
    chat.button("Conversation actions").first.click()
    page.get_by_role("menuitem", name="Rename").click()
    compose(field(page, "Title"))
    page.keyboard.press("Escape")
    page.keyboard.press("Control+k")
    compose(page.get_by_role("combobox", name="Search commands"))
    # The inspector posts a step only to have it read.
    assert [url for url in changes if not url.endswith("/model-calls")] == []


def test_on_plain_http_the_chat_works_and_a_refused_copy_is_not_confirmed(open_chat):
    chat = open_chat(before=PLAIN_HTTP)
    chat.page.locator("[type=file]").set_input_files({"name": "a.txt", "mimeType": "text/plain", "buffer": b"Words"})
    expect(chat.page.get_by_text("Goes as text")).to_be_visible()
    chat.say("Hello")

    chat.button("Copy", chat.last).last.click()

    expect(chat.page.get_by_text("The browser refused to copy")).to_be_visible()
    expect(chat.button("Copied")).to_have_count(0)


def test_a_draft_outlives_a_reload_and_a_refusal(open_chat):
    chat = open_chat()
    chat.box.fill("Half a thought")
    chat.page.reload()
    expect(chat.box).to_have_value("Half a thought")

    chat.page.route("**/turns", lambda route: route.abort())
    chat.box.press("Enter")

    expect(chat.page.get_by_role("alert")).to_contain_text("Greenroom is not answering")
    expect(chat.box).to_have_value("Half a thought")


@pytest.mark.parametrize(("opener", "role"), [("Attach", "menu"), ("Filters", "dialog")])
def test_what_was_opened_while_a_first_message_was_on_its_way_stays_open(open_chat, opener, role):
    chat, held = open_chat(), []
    chat.page.route("**/turns", lambda route: held.append(route), times=1)
    with chat.page.expect_request("**/turns"):
        send(chat.page, "Hello")
    chat.button(opener).click()
    in_use = chat.page.locator(f"[role={role}]:focus-within")
    expect(in_use).to_be_visible()

    held[0].continue_()
    chat.turn(0)

    expect(in_use).to_be_visible()


def test_a_new_chats_draft_stays_with_its_agent_and_through_a_prompt_edit(fake_agent, open_chat):
    agent = fake_agent(says("Hello."))
    chat = open_chat(agent.url, model="m")
    page = chat.page
    chat.say("First")
    own = page.get_by_role("button", name="Agent: bot-")
    own.click()
    page.get_by_role("option", name="demo").click()
    chat.box.fill("For the demo")

    page.go_back()
    expect(own).to_be_visible()
    expect(chat.box).to_have_value("")
    page.go_forward()
    expect(chat.button("Agent: demo")).to_be_visible()
    expect(chat.box).to_have_value("For the demo")

    page.go_back()
    expect(own).to_be_visible()
    page.get_by_role("radio", name="Model").click()
    chat.box.fill("Second")
    page.get_by_label("System prompt").fill("Be brief.")
    chat.box.focus()
    page.wait_for_url("**chat=*")
    page.keyboard.press("Enter")

    chat.turn(0)
    assert [message["content"] for message in agent.posts[-1].json["messages"]] == ["Be brief.", "Second"]


def test_json_survives_the_tree_editor(fake_agent, open_chat):
    agent = fake_agent(says("Ok."))
    chat = open_chat(agent.url)
    toggle = chat.button("JSON tree editor")
    tree = chat.page.locator(".jse-main")

    chat.box.fill('{"id": 9007199254740993}')
    toggle.click()
    expect(tree).to_contain_text("9007199254740993")
    assert_accessible(chat.page)
    toggle.click()
    chat.button("Send").click()
    expect(chat.turn(0).get_by_text("JSON", exact=True)).to_be_visible()
    assert last_message(agent) == '{"id": 9007199254740993}'

    chat.box.fill('{"id": 9007199254740993, "2": 18.0, "1": "old"}')
    toggle.click()
    tree.get_by_text("old").click()
    chat.page.keyboard.press("Enter")
    expect(tree.locator("[contenteditable=true]")).to_be_focused()
    chat.page.keyboard.press("ControlOrMeta+a")
    chat.page.keyboard.type("new")
    chat.button("Send").click()
    chat.turn(1)
    assert last_message(agent) == '{"id":9007199254740993,"2":18.0,"1":"new"}'


def test_invalid_json_says_where_and_can_go_as_text(fake_agent, open_chat):
    agent = fake_agent(says("Ok."))
    chat = open_chat(agent.url)

    chat.box.fill("[see above]")
    chat.box.press("Enter")

    expect(chat.page.get_by_text("Invalid JSON format at line 1, column 2")).to_be_visible()
    expect(chat.button("Send")).to_be_disabled()
    assert_accessible(chat.page)
    chat.button("Send as plain text").click()
    expect(chat.turn(0)).not_to_contain_text("JSON")
    assert [last_message(agent), len(agent.posts)] == ["[see above]", 1]


def test_dictation_adds_to_the_draft_and_names_a_blocked_microphone(open_chat):
    chat = open_chat(before=FAKE_SPEECH)
    microphone = chat.button("Voice input")
    chat.box.fill("Please:")

    microphone.click()
    expect(microphone).to_have_attribute("aria-pressed", "true")
    chat.page.evaluate("speech.hear('what is'); speech.hear('what is the', ' weather')")
    expect(chat.box).to_have_value("Please: what is the weather")
    chat.button("Send").click()
    chat.turn(0)
    chat.page.evaluate("speech.hear('a late result')")
    expect(chat.box).to_have_value("")

    microphone.click()
    chat.page.evaluate("speech.onerror({error: 'not-allowed'}); speech.onend()")
    expect(chat.page.get_by_role("alert")).to_contain_text("The microphone is blocked")
    expect(microphone).to_have_attribute("aria-pressed", "false")


def test_without_speech_recognition_the_button_says_why(open_chat):
    chat = open_chat(before="delete window.SpeechRecognition; delete window.webkitSpeechRecognition")

    chat.button("Voice input").click()

    expect(chat.page.get_by_role("alert")).to_contain_text("This browser has no speech recognition")
