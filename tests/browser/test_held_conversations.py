"""Conversations that a real Cloudflare agent holds, opened in the page."""

import json
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.browser import send

pytestmark = pytest.mark.xdist_group("cloudflare")


def test_a_link_from_another_install_and_the_panel_open_what_the_agent_holds(
    real_agent, project, cli, start_server, open_page
):
    agent = {"url": f"{real_agent('cloudflare')}/agents/chat-agent", "params": {"token": str(uuid4())}}
    (project / "greenroom.yaml").write_text(json.dumps({"agents": {"bot": {**agent, "protocol": "cloudflare"}}}))
    linked = cli.turns("bot", "my name is Ada", "weather")[0]["conversation_id"]
    cli.turns("bot", "approve")

    page = open_page(start_server("bot"), f"/?chat={linked}")
    log = page.get_by_role("log")

    expect(log).to_contain_text("It is 18 C in Paris.")
    send(page, "what is my name")
    expect(log).to_contain_text("Your name is Ada.")

    page.get_by_role("button", name="More", exact=True).click()
    page.get_by_role("menuitem", name="Conversations").click()
    panel = page.get_by_role("dialog", name="Conversations")
    expect(panel.get_by_role("listitem")).to_contain_text(["my name is Ada", "approve"])
    assert_accessible(page)
    panel.get_by_role("button", name="approve").click()
    log.get_by_role("button", name="Approve", exact=True).click()

    expect(log).to_contain_text("Deleted.")
