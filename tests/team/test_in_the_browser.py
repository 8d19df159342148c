import re
from contextlib import closing
from types import SimpleNamespace

import httpx
from playwright.sync_api import expect

from tests.support.browser import send
from tests.support.issuers import sign_in_and_consent
from tests.support.postgres import postgres_env
from tests.support.processes import TOKEN, free_port
from tests.support.teams import Office, signed_in
from tests.support.usability import assert_usable


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_two_replicas_behind_nginx_on_a_sub_path(postgres_url, start_server, nginx, start_issuer, open_page):
    identity_provider = start_issuer()
    port = free_port()
    site = SimpleNamespace(url=f"http://127.0.0.1:{port}/greenroom")
    env = {**postgres_env(postgres_url), **identity_provider.env, "GREENROOM_PUBLIC_URL": site.url}
    with closing(Office(env)) as office:
        office.token("ada@acme.test", "acme")
        office.token("ada@acme.test", "globex")
        viewers = office.token("viewer", role="viewer")
        office.set_credits(1)
    replicas = [start_server(env=env), start_server(env=env)]
    nginx(port, replicas)
    identity_provider.register_greenroom(site.url)
    identity_provider.set_user("ada", email="ada@acme.test", email_verified=True)

    page = open_page(site, "?agent=demo", token=None)
    expect(page.get_by_role("heading", name="Sign in to Greenroom")).to_be_visible()
    assert_usable(page)
    button(page, "Continue with single sign-on").click()
    sign_in_and_consent(page, "ada")

    expect(page.get_by_text("1 credit", exact=True)).to_be_visible()
    own_cookies = [cookie for cookie in page.context.cookies() if cookie["name"].startswith("greenroom")]
    assert {cookie["path"] for cookie in own_cookies} == {"/greenroom/"}
    send(page, "What is the weather in Paris?")
    expect(page.locator("article[data-status=completed]")).to_be_visible()
    expect(page.get_by_text("No credits left", exact=True)).to_be_visible()
    send(page, "One more")
    expect(page.get_by_text("The team has no credits left")).to_be_visible()
    with closing(Office(env)) as office:
        office.set_credits(2)
    expect(page.get_by_text("The team has no credits left")).to_have_count(0)

    viewer = open_page(site, page.url.removeprefix(site.url), token=viewers)
    expect(viewer.get_by_text(re.compile("not found", re.I)).first).to_be_visible()
    button(page, "Share").click()
    page.get_by_role("switch", name="Share with acme").click()
    link = page.get_by_role("textbox", name="Link").input_value()
    assert_usable(page)
    viewer.goto(link)
    expect(viewer.get_by_role("log")).to_contain_text("What is the weather in Paris?")
    expect(button(viewer, "Share")).to_have_count(0)

    second_tab = page.context.new_page()
    second_tab.goto(link)
    expect(button(second_tab, "Team: acme")).to_be_visible()
    page.keyboard.press("Escape")
    button(page, "Team: acme").click()
    page.get_by_role("menuitemcheckbox", name="globex").click()
    for tab in (page, second_tab):
        expect(button(tab, "Team: globex")).to_be_visible()
        expect(tab.get_by_text("It is 18 C in Paris")).to_have_count(0)
    page.goto(link)
    button(page, "Switch to acme").click()
    expect(page.get_by_role("log")).to_contain_text("What is the weather in Paris?")

    page.goto(f"{site.url}/?agent=demo")
    page.get_by_role("textbox", name="Message", exact=True).fill("an unsent draft")
    page.wait_for_function("() => JSON.stringify(localStorage).includes('an unsent draft')")
    button(page, "Team: acme").click()
    page.get_by_role("menuitem", name="Sign out").click()
    for tab in (page, second_tab):
        expect(tab.get_by_role("heading", name="Sign in to Greenroom")).to_be_visible()
    assert "an unsent draft" not in page.evaluate("JSON.stringify(localStorage)")

    direct = signed_in(replicas[0], viewers)
    assert direct.get("/me")["name"] == "viewer", "a proxy may also take the sub-path off"
    assert httpx.get(f"{site.url}/api/v1/health", headers={"Host": "other.test"}, trust_env=False).status_code == 403


def test_an_admin_manages_the_team(team_server, office, open_page, fake_agent):
    team_server.add_agent("weather", url=fake_agent().url)
    office.set_credits(5)
    page = open_page(team_server, "/team", token=team_server.token)
    dialog = page.get_by_role("dialog")

    button(page, "Add member").click()
    dialog.get_by_label("Name").fill("new@acme.test")
    page.keyboard.press("Enter")
    token = dialog.get_by_text(re.compile("^gr_")).inner_text()
    assert_usable(page)
    button(page, "Done").click()

    newcomer = open_page(team_server, "/?agent=demo", token=None)
    newcomer.get_by_label("API token").fill("wrong")
    newcomer.keyboard.press("Enter")
    expect(newcomer.get_by_text("wrong or has been revoked")).to_be_visible()
    newcomer.get_by_label("API token").fill(token)
    newcomer.keyboard.press("Enter")
    expect(newcomer.get_by_text("Your invitation is used up")).to_be_visible()
    assert_usable(newcomer)
    button(newcomer, "Make my token").click()
    button(newcomer, "Create").click()
    own_token = newcomer.get_by_role("dialog").get_by_text(re.compile("^gr_")).inner_text()
    button(newcomer, "Done").click()
    expect(newcomer.get_by_text("Your invitation is used up")).to_have_count(0)
    assert [signed_in(team_server, each).api.get("/me").status_code for each in (token, own_token)] == [401, 200]
    send(newcomer, "Hello")
    expect(newcomer.locator("article[data-status=completed]")).to_be_visible()
    expect(page.get_by_text("4 credits", exact=True)).to_be_visible()

    button(page, "Restore access of new@acme.test").click()
    button(dialog, "Make the invitation").click()
    token = dialog.get_by_text(re.compile("^gr_")).inner_text()
    button(page, "Done").click()
    newcomer.goto(f"{newcomer.url}&token={token}")
    expect(newcomer.get_by_text("An invitation from admin@acme.test was used to sign in as you")).to_be_visible()
    expect(newcomer.locator("article[data-status=completed]")).to_be_visible()

    newcomer.get_by_role("textbox", name="Message", exact=True).fill("A draft")
    page.get_by_label("Role of new@acme.test").select_option("viewer")
    expect(newcomer.get_by_text("Viewers can read conversations")).to_be_visible()
    page.get_by_label("Role of new@acme.test").select_option("admin")
    expect(page.get_by_label("Role of new@acme.test")).to_have_value("admin")
    newcomer.goto(f"{team_server.url}/team?tab=runners")
    button(newcomer, "Connect a runner").click()
    newcomer.get_by_label("Hosts that it may call").fill("*.internal")
    newcomer.keyboard.press("Enter")
    command = f"greenroom runner {team_server.url}/ --name default --allow '*.internal'"
    expect(newcomer.get_by_role("dialog")).to_contain_text(command)
    button(newcomer, "Done").click()
    page.reload()
    expect(page.get_by_role("list", name="Restored access")).to_contain_text("invited by admin@acme.test")
    page.get_by_label("Role of new@acme.test").select_option("member")
    expect(dialog).to_contain_text("The runner tokens of new@acme.test stop working: default.")
    button(dialog, "Change the role").click()
    expect(newcomer.get_by_text("Signed in as new@acme.test, a member.")).to_be_visible()

    page.get_by_label("Role of admin@acme.test").select_option("viewer")
    expect(page.get_by_role("alert")).to_contain_text("A team needs an admin")
    expect(page.get_by_label("Role of admin@acme.test")).to_have_value("admin")
    assert_usable(page)
    button(page, "Remove new@acme.test").click()
    button(dialog, "Remove").click()
    expect(newcomer.get_by_role("heading", name="Sign in to Greenroom")).to_be_visible()

    page.get_by_role("tab", name="Secrets").click()
    button(page, "Set a secret").click()
    dialog.get_by_label("Bearer token").fill("hunter2hunter2")
    button(dialog, "Save").click()
    expect(page.get_by_role("list", name="Secrets")).to_contain_text("weather/auth-token")

    page.get_by_role("tab", name="Credits").click()
    expect(page.get_by_role("list", name="Ledger").get_by_role("listitem")).to_contain_text(["4 left", "5 left"])
    office.set_credits(0)
    expect(page.get_by_role("list", name="Ledger").get_by_role("listitem").first).to_contain_text("0 left")
    expect(page.get_by_text("Only the server's operator can add more")).to_be_visible()

    page.get_by_role("tab", name="Tokens").click()
    button(page, "Revoke test").click()
    expect(dialog).to_contain_text("no admin can sign in any more")
    button(dialog, "Revoke").click()
    expect(page.get_by_role("heading", name="Sign in to Greenroom")).to_be_visible()


def test_a_laptop_without_its_token_says_where_to_find_it(server, open_page):
    page = open_page(server, token=None)

    expect(page.get_by_role("heading", name="Open the printed address")).to_be_visible()
    page.get_by_label("Launch token").fill(TOKEN)
    page.keyboard.press("Enter")

    expect(button(page, "New chat")).to_be_visible()
    expect(page.get_by_role("button", name="Team:")).to_have_count(0)
