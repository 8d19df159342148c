import json

from playwright.sync_api import expect

from tests.support.browser import send
from tests.support.fake_agent import calls, says, whole
from tests.support.issuers import sign_in_and_consent
from tests.support.mcp_servers import STDIO
from tests.support.usability import assert_usable

READ = calls(("read_note", {"title": "list"}))


def table(page):
    return page.get_by_role("table", name="Tool authorization")


def test_a_stdio_tool_runs_once_approved_and_its_death_fails_only_its_call(
    project, fake_agent, start_server, open_page
):
    model = fake_agent(calls(("add", {"a": 2, "b": 3})), says("It is 5."), calls(("crash", {})), says("It broke."))
    agent = {"model": "fake-model", "mcp": {"calc": {**STDIO, "approve": True}}}
    (project / "greenroom.yaml").write_text(json.dumps({"agents": {"maths": agent}, "gateway": {"url": model.url}}))
    page = open_page(start_server())

    send(page, "Add 2 and 3")
    expect(page.get_by_text('Run add on the MCP server "calc"?')).to_be_visible(timeout=60_000)
    assert not (project / "runs.txt").exists()
    assert_usable(page)
    page.get_by_role("button", name="Approve").click()
    expect(page.get_by_role("log")).to_contain_text("It is 5.")
    assert (project / "runs.txt").read_text() == "2 3\n"

    page.get_by_role("tab", name="Tools").click()
    page.get_by_role("switch", name="Ask before each call").click()
    expect(page.get_by_role("switch", name="Ask before each call")).not_to_be_checked()
    page.get_by_role("button", name="List tools").click()
    expect(page.get_by_role("list", name="Tools of calc")).to_contain_text("Adds two numbers.", timeout=60_000)
    send(page, "Crash")
    last = page.locator("article[data-status=completed]").last
    expect(last).to_contain_text("It broke.", timeout=60_000)
    expect(last).to_contain_text("stopped before it answered")
    assert_usable(page)


def test_a_message_waits_until_the_link_is_followed_and_then_the_tool_runs(
    fake_agent, http_mcp, start_issuer, server, open_page
):
    notes, model = (
        http_mcp(start_issuer(registration=False)),
        fake_agent(READ, says("Buy milk."), READ, says("I cannot.")),
    )
    server.add_agent(url=model.url, protocol="openai", model="fake-model")
    page = open_page(server, "/?agent=bot")
    page.get_by_role("radio", name="Model").check()
    page.get_by_role("tab", name="Tools").click()
    page.get_by_role("button", name="Add a server").click()
    page.get_by_role("dialog").get_by_label("Name").fill("notes")
    page.get_by_role("dialog").get_by_label("Address").fill(notes.url)
    page.keyboard.press("Enter")
    expect(table(page).get_by_role("cell", name="Not Authorized")).to_be_visible(timeout=60_000)
    page.get_by_role("button", name="Prompt and parameters").click()

    send(page, "Read my list")
    expect(page.get_by_text("Your message waits for authorization.")).to_be_visible()
    assert (notes.runs, model.posts) == ([], [])
    assert_usable(page)
    page.get_by_role("button", name="Enter client ID of notes").click()
    notes.issuer.register("by-hand", "its-secret", page.get_by_role("dialog").get_by_text("/callback").inner_text())
    page.get_by_role("textbox", name="Client ID").fill("by-hand")
    page.get_by_label("Client secret").fill("its-secret")
    assert_usable(page)
    page.keyboard.press("Enter")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Authorize notes").click()
    sign_in_and_consent(opened.value)
    expect(opened.value.get_by_role("heading")).to_have_text("Authorized")

    expect(table(page).get_by_role("cell", name="Authorized", exact=True)).to_be_visible()
    expect(page.get_by_role("log")).to_contain_text("Buy milk.")
    assert notes.runs == ["list"]
    assert_usable(page)

    page.get_by_role("button", name="Revoke notes").click()
    expect(table(page).get_by_role("cell", name="Not Authorized")).to_be_visible()
    send(page, "Again")
    page.get_by_role("button", name="Skip", exact=True).click()
    expect(page.get_by_role("log")).to_contain_text('The tool was not run: the MCP server "notes" is not authorized.')
    assert notes.runs == ["list"]

    page.get_by_role("button", name="New chat").click()
    page.get_by_role("radio", name="Model").check()
    send(page, "With a token")
    expect(page.get_by_text("Your message waits for authorization.")).to_be_visible()
    table(page).get_by_role("button", name="Credentials of notes").click()
    page.get_by_role("radio", name="Token").check()
    page.get_by_label("Bearer token").fill("a-token-of-my-own")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Your message can go on.")).to_be_visible()


def test_an_a2a_agents_own_authorization_shows_in_the_same_table(fake_agent, server, open_page):
    def task(state, text):
        message = {"kind": "message", "role": "agent", "messageId": state, "parts": [{"kind": "text", "text": text}]}
        result = {"kind": "task", "id": "t1", "contextId": "c1", "status": {"state": state, "message": message}}
        return lambda request: whole({"jsonrpc": "2.0", "id": request.json["id"], "result": result})

    def card(_):
        return whole({"name": "mail", "protocolVersion": "0.3.0", "url": agent.url, "capabilities": {}, "skills": []})

    def asks(request):
        return task("auth-required", f"Sign in at {agent.url}/login")(request)

    agent = fake_agent(asks, task("completed", "Two new mails."), get={"/.well-known/agent-card.json": card})
    server.add_agent("mail", url=agent.url, protocol="a2a")
    page = open_page(server, "/?agent=mail")

    send(page, "Any mail?")
    expect(table(page)).to_contain_text("Not Authorized")
    expect(page.get_by_role("link", name="Authorize mail")).to_have_attribute("href", f"{agent.url}/login")
    page.get_by_role("button", name="Continue").click()

    expect(page.get_by_role("log")).to_contain_text("Two new mails.")
    expect(table(page).get_by_role("cell", name="Authorized", exact=True)).to_be_visible()
    assert agent.posts[1].json["params"]["message"]["taskId"] == "t1"
