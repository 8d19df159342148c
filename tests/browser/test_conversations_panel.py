"""Agents that keep their own conversations, and servers with several apps."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.browser import send
from tests.support.fake_agent import Play, sse, whole
from tests.support.frame import button, choose_from_menu, field, save_dialog


@pytest.mark.xdist_group("cloudflare")
def test_a_worker_is_discovered_and_what_it_holds_opens_on_another_install(
    real_agent, project, tmp_path, start_server, open_page
):
    port = real_agent("cloudflare").rpartition(":")[2]
    wrangler = (
        '\ufeff{ // Mine\r\n"dev": {"port": PORT},\r\n"durable_objects": {"bindings": [{"name": "ChatAgent"},]},}'
    )
    (project / "wrangler.jsonc").write_bytes(wrangler.replace("PORT", port).encode())

    def install(name):
        server = start_server("--params", "token", env={"GREENROOM_HOME": str(tmp_path / name)})
        page = open_page(server)
        field(page, "token").fill("panel-user")
        save_dialog(page)
        expect(page.get_by_role("button", name=re.compile("^Connected.*Cloudflare"))).to_be_visible()
        return server, page

    _, page = install("first")
    send(page, "My name is Ada")
    expect(page.locator("article[data-status=completed]")).to_contain_text("Hello, Ada.")
    link = page.url.partition("?")[2]
    button(page, "New chat").click()
    send(page, "What is the weather?")
    expect(page.locator("article[data-status=completed]")).to_contain_text("It is 18 C in Paris.")

    other, page = install("second")
    page.goto(f"{other.url}/?{link}")
    expect(page.get_by_role("log")).to_contain_text("Hello, Ada.")
    send(page, "What is my name?")
    expect(page.get_by_role("log")).to_contain_text("Your name is Ada.")

    choose_from_menu(page, "Conversations")
    held = page.get_by_role("dialog").get_by_role("listitem")
    expect(held).to_have_count(2)
    assert_accessible(page)
    held.filter(has_text="weather").click()
    expect(page.get_by_role("log")).to_contain_text("It is 18 C in Paris.")


def test_the_user_picks_one_of_several_apps(start_server, open_page, fake_agent):
    reply = Play([sse({"author": "billing", "content": {"role": "model", "parts": [{"text": "Paid."}]}})])
    agent = fake_agent(whole({"id": "s-1"}), reply, get={"/list-apps": whole(["weather", "billing"])})
    page = open_page(start_server(agent.url))

    page.get_by_role("combobox", name="App or graph").select_option("billing")
    send(page, "Is it paid?")

    expect(page.get_by_role("log")).to_contain_text("Paid.")
    assert agent.posts[0].path.startswith("/apps/billing/")
