"""Each screen of the inspector, Model mode, Compare and Tests, at 390 px and with no pointer."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.fake_agent import calls, says, whole
from tests.support.frame import button, field
from tests.support.usability import PHONE, assert_usable, choose, closes_back_to, opened_by, switch_tab

EVERY_STEP = """\
name: Every kind of step
agent: demo
steps:
  - send_user_message: What is the weather in Paris?
  - expect_tool_call: {name: get_weather, arguments: {city: {$matches: "^Lon"}}, count: 1}
  - expect_tool_order: [get_weather, send_mail]
  - expect_text: {contains: "19"}
  - expect_json: {path: $.temp, value: 18}
  - expect_budget: {latency_ms: 60000, cost_usd: 0.01}
  - send_answer: yes
"""


@pytest.fixture
def phone(chat_server, open_page):
    return lambda path: open_page(chat_server, path, **PHONE)


def say(page, text):
    field(page, "Message").fill(text)
    field(page, "Message").press("Enter")


def test_the_inspector(chat_server, fake_agent, phone):
    model = fake_agent(calls(("get_weather", {"city": "Pariss"})), whole({"error": "overloaded"}, 500))
    agent = chat_server.add_agent("inspected", url=model.url, protocol="openai", model="m", state={"plan": "gold"})
    conversation = chat_server.conversation(agent)
    for text in ("Weather?", "Again"):
        chat_server.say(conversation, text, mocks={"get_weather": {"error": "unknown city"}})
    page = phone(f"/?chat={conversation}")

    inspector = opened_by(button(page, "Inspector"))
    button(page, "Earlier turn").press("Enter")
    expect(button(page, "Earlier turn")).to_be_focused()
    expect(inspector.get_by_role("list", name="Sent to the model")).to_contain_text("unknown city")
    assert_usable(page)
    switch_tab(page, "Flow")
    switch_tab(page, "Request")
    expect(page.get_by_role("button", name="Zoom in")).to_be_visible()
    assert_usable(page)
    switch_tab(page, "Debug Logs")
    page.get_by_role("button", name="Execution Log").press("Enter")
    page.get_by_role("region", name="Execution Log").get_by_role("listitem").first.get_by_role("button").press("Enter")
    assert_usable(page)
    switch_tab(page, "Wire")
    expect(button(page, "Copy as curl")).to_be_visible()
    assert_usable(page)
    expect(opened_by(button(page, "Set up tracing"))).to_contain_text("OTEL_EXPORTER_OTLP_ENDPOINT")
    assert_usable(page)
    closes_back_to(button(page, "Set up tracing"))
    closes_back_to(button(page, "Inspector"))


def test_model_mode_with_its_tools_and_a_comparison(chat_server, fake_agent, http_mcp, start_issuer, phone):
    model, notes = fake_agent(calls(("get_time", {})), says("Noon."), says("Midday.")), http_mcp(start_issuer())
    agent = chat_server.add_agent(
        "tuned", url=model.url, protocol="openai", model="fake-model", system_prompt="Be brief."
    )
    page = phone(f"/?chat={chat_server.conversation(agent, mode='model')}")

    switch_tab(page, "Parameters")
    page.get_by_label("Temperature").fill("warm")
    assert_usable(page)
    switch_tab(page, "Tools")
    dialog = opened_by(button(page, "Add a server"))
    page.keyboard.type("notes")
    dialog.get_by_label("Address").fill(notes.url)
    assert_usable(page)
    page.keyboard.press("Enter")
    expect(button(page, "Add a server")).to_be_focused()
    say(page, "What time is it?")
    expect(page.get_by_text("Your message waits for authorization.")).to_be_visible(timeout=60_000)
    assert_usable(page)
    button(page, "Skip").press("Enter")
    expect(page.get_by_role("log")).to_contain_text("Noon.")

    dialog = opened_by(button(page, "Mock tools"))
    page.keyboard.type("get_time")
    dialog.get_by_label("Only for arguments").fill("{")
    page.keyboard.press("Enter")
    expect(dialog).to_contain_text("Invalid JSON format")
    assert_usable(page)
    page.keyboard.press("Escape")  # the first one only warns that the typed mock would be lost
    closes_back_to(button(page, "Mock tools"))

    button(page.get_by_role("banner"), "Compare").press("Enter")
    second = page.get_by_role("region", name="Column 2")
    opened_by(button(second, "Prompt and parameters"))
    assert_usable(page)
    closes_back_to(button(second, "Prompt and parameters"))
    button(second, "Send the same message").press("Enter")
    button(second, "Skip").press("Enter")
    expect(button(second, "Text differs")).to_be_attached()
    assert_usable(page)
    button(second, "Text differs").press("Enter")
    expect(page.locator("table mark").first).to_be_visible()
    assert_usable(page)


def test_the_tests_page_and_the_report_that_it_downloads(chat_server, phone, tmp_path):
    page = phone("/tests")
    expect(page.get_by_role("heading", name="No tests yet")).to_be_visible()
    assert_usable(page)
    button(page, "Write a test").press("Enter")
    page.get_by_role("radio", name="Steps").press("ArrowRight")
    page.get_by_label("Test file").fill("steps: [")
    button(page, "Save").press("Enter")
    expect(page.get_by_role("alert")).to_be_visible()
    assert_usable(page)
    page.get_by_label("Test file").fill(EVERY_STEP)
    button(page, "Save").press("Enter")
    page.wait_for_url(re.compile("test="))

    button(page, "Run").press("Enter")
    expect(page.get_by_role("link", name="Open report")).to_be_visible()
    assert_usable(page)
    opened_by(button(page, "Add step"), "menu")
    assert_usable(page)
    closes_back_to(button(page, "Add step"))
    button(page, "Move step 2 up").press("Enter")
    expect(button(page, "Move step 1 up")).to_be_focused()
    choose(button(page, "More"), "Discard changes")

    drawer = opened_by(button(page, "Suites and runs"))
    assert_usable(page)
    choose(button(drawer, "Other ways to run"), "Run each test 3 times")
    expect(page.get_by_role("main").get_by_role("status")).to_contain_text("3 failed")
    assert_usable(page)
    trace = button(page, "Trace").first
    expect(opened_by(trace)).to_contain_text("get_weather")
    assert_usable(page)
    closes_back_to(trace)

    with page.expect_download() as download:
        choose(button(page, "More"), "Download as HTML")
    download.value.save_as(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    page.locator(".turn summary").first.press("Enter")
    agent, tool = (
        page.locator(".turn details details", has_text=name).first.bounding_box()
        for name in ("demo", "get_weather tool")
    )
    assert tool["x"] > agent["x"]
    assert_usable(page)


def test_a_conversation_is_exported(chat_server, phone):
    conversation = chat_server.conversation()
    chat_server.say(conversation, "What is the weather in Oslo?")
    page = phone(f"/?chat={conversation}")

    dialog = opened_by(button(page, "Export Session as Test Case"))
    dialog.get_by_label("Expected city").fill("Bergen")
    button(dialog, "Run").press("Enter")

    expect(dialog).to_contain_text('city is "Oslo", expected "Bergen"')
    assert_usable(page)
    closes_back_to(button(page, "Export Session as Test Case"))
