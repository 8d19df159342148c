"""The agent's form and greenroom.yaml say the same."""

from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.browser import send
from tests.support.fake_agent import says
from tests.support.frame import button, choose_from_menu, field, save_dialog


def test_headers_are_edited_in_the_file_and_a_move_asks_before_it_erases_a_secret(
    start_server, open_page, fake_agent, project
):
    agent, file = fake_agent(says("Hello.")), project / "greenroom.yaml"
    file.write_text(f"agents:\n  bot:\n    url: {agent.url}\n    headers:\n      X-Debug: all\n")
    page = open_page(start_server())
    choose_from_menu(page, "Agent settings")
    button(page, "Remove header 1").click()
    button(page, "Add a header").click()
    page.keyboard.type("X-Api-Key")
    field(page, "Header 1 value").fill("sk-typed-in-the-page")
    save_dialog(page)
    send(page, "Hi")
    expect(page.get_by_role("log")).to_contain_text("Hello.")
    assert (agent.posts[0].headers["x-api-key"], "x-debug" in agent.posts[0].headers) == ("sk-typed-in-the-page", False)

    choose_from_menu(page, "Agent settings")
    expect(field(page, "Header 1 value")).to_have_value("${BOT__X_API_KEY}")
    field(page.get_by_role("dialog"), "Address").fill(elsewhere := fake_agent(says("Hi")).url)
    button(page, "Save").click()
    question = page.get_by_role("dialog", name="Erase this agent's secrets?")
    expect(question).to_contain_text("This change erases headers.X-Api-Key.")
    assert_accessible(page)
    button(question, "Go back").click()
    assert "${BOT__X_API_KEY}" in file.read_text()
    button(page, "Save").click()
    button(question, "Erase and save").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert file.read_text() == f"agents:\n  bot:\n    url: {elsewhere}\n"

    choose_from_menu(page, "Agent settings")
    button(page, "Delete").click()
    button(page, "Delete the agent").click()
    expect(page.get_by_role("heading", name="Select an agent to start chatting")).to_be_visible()
    assert "bot" not in file.read_text()


def test_a_teammate_enters_the_token_that_the_file_names(start_server, open_page, fake_agent, http_mcp, project, cli):
    agent, notes = fake_agent(says("Hi")), http_mcp()
    committed = (
        f"agents:\n  bot:\n    url: {agent.url}\n    mcp:\n      notes:\n        url: {notes.url}\n"
        "        approve: true\n        headers:\n          Authorization: Bearer ${BOT__NOTES_AUTHORIZATION}\n"
    )
    (project / "greenroom.yaml").write_text(committed)
    page = open_page(start_server())
    expect(page.get_by_text("uses ${BOT__NOTES_AUTHORIZATION}, which is not set").first).to_be_visible()

    choose_from_menu(page, "Agent settings")
    page.get_by_role("tab", name="Tools").click()
    button(page, "Credentials of notes").click()
    page.get_by_label("Bearer token").fill("token-of-my-own")
    page.keyboard.press("Enter")
    button(page, "List tools").click()

    expect(page.get_by_role("list", name="Tools of notes")).to_contain_text("read_note")
    assert (project / "greenroom.yaml").read_text() == committed
    assert cli("secret", "list").stdout == "BOT__NOTES_AUTHORIZATION\n"
