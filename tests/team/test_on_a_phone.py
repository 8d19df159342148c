"""Each screen of a team server, at 390 px and with no pointer."""

from playwright.sync_api import expect

from tests.support.fake_agent import says
from tests.support.frame import button
from tests.support.usability import PHONE, assert_usable, choose, closes_back_to, opened_by, switch_tab


def test_signing_in_managing_the_team_and_sharing(team_server, office, fake_agent, open_page):
    viewer = office.token("a-viewer-with-a-rather-long-address@acme.test", role="viewer")
    office.set_credits(5)
    agent = team_server.add_agent(url=fake_agent(says("Hi.")).url, protocol="openai", model="m", parameters={"seed": 7})
    conversation = team_server.conversation(agent, mode="model")
    team_server.say(conversation, "Hello")
    page = open_page(team_server, "/team", token=None, **PHONE)
    dialog = page.get_by_role("dialog")

    page.get_by_label("API token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_text("wrong or has been revoked")).to_be_visible()
    assert_usable(page)
    page.get_by_label("API token").fill(team_server.token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("list", name="Members")).to_be_visible()
    assert_usable(page)

    for tab, opener, typed, is_shown_once in (
        ("Members", "Add member", ["new@acme.test"], True),
        ("Tokens", "New token", ["CI"], True),
        ("Secrets", "Set a secret", ["hunter2hunter2"], False),
        ("Runners", "Connect a runner", ["lab", "agent.internal:8000"], True),
    ):
        switch_tab(page, tab)
        opened_by(button(page, opener))
        for box, text in zip(dialog.locator("input").all(), typed, strict=True):
            box.fill(text)
        assert_usable(page)
        page.keyboard.press("Enter")
        if is_shown_once:
            expect(dialog).to_contain_text("gr_")
            assert_usable(page)
            button(dialog, "Done").press("Enter")
        expect(button(page, opener)).to_be_focused()

    switch_tab(page, "Credits")
    expect(page.get_by_role("list", name="Ledger")).to_be_visible()
    assert_usable(page)
    switch_tab(page, "Tokens")
    opened_by(button(page, "Revoke CI"))
    assert_usable(page)
    button(dialog, "Revoke").press("Enter")
    expect(button(page, "Revoke CI")).to_have_count(0)
    expect(page.get_by_role("main").locator(":focus")).to_have_count(1)
    assert_usable(page)

    switcher = button(page, "Team: acme")
    opened_by(switcher, "menu")
    assert_usable(page)
    closes_back_to(switcher)
    choose(switcher, "Sign in to another team")
    expect(dialog.get_by_label("API token")).to_be_focused()
    assert_usable(page)
    closes_back_to(switcher)

    page.goto(f"{team_server.url}/?chat={conversation}")
    opened_by(button(page, "Share")).get_by_role("switch").press("Space")
    expect(page.get_by_role("textbox", name="Link")).to_be_visible()
    assert_usable(page)
    closes_back_to(button(page, "Share"))

    reader = open_page(team_server, f"/?chat={conversation}", token=viewer, **PHONE)
    switch_tab(reader, "Parameters (1)")
    expect(reader.get_by_label("All parameters")).to_be_disabled()
    assert_usable(reader)
