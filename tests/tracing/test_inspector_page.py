import json
import os
import re
import subprocess
import time

import pytest
from playwright.sync_api import expect

from tests.support.browser import send
from tests.support.fake_agent import whole
from tests.support.processes import eventually
from tests.support.tracing import asking, completion, export, post, span
from tests.support.usability import PHONE, assert_usable


def steps(page):
    return page.get_by_role("tree", name="Steps").get_by_role("treeitem")


def step(page, name):
    return page.get_by_role("treeitem", name=re.compile(f"^{name} "))


def details(page):
    return page.get_by_role("region", name="Step details")


def tab(page, name):
    page.get_by_role("tab", name=name, exact=True).click()


def test_one_selection_links_the_chat_the_timeline_the_flow_and_the_log(shared_server, open_page):
    page = open_page(shared_server, "/?agent=demo")
    console = []
    page.on("console", lambda message: console.append(message.text))

    send(page, "Plan a day in Lisbon")
    expect(page.locator("article[data-status=completed]")).to_be_visible()
    expect(steps(page)).to_have_count(8)
    sent = details(page).get_by_role("list", name="Sent to the model")
    expect(sent.get_by_role("list", name="Added")).to_be_visible()
    sent.get_by_role("button", name="unchanged").click()
    expect(sent).to_contain_text("Plan a day in Lisbon")
    details(page).get_by_role("button", name="Context").click()
    expect(details(page).get_by_role("button", name="System prompt").first).to_contain_text("≈")
    page.get_by_role("tree", name="Steps").press("/")
    page.keyboard.type("ALFAMA")
    expect(step(page, "find_sights").locator("mark")).to_have_text("Alfama")
    assert_usable(page)
    page.get_by_label("Steps to show").select_option("Tools")
    expect(steps(page)).to_have_count(1)
    page.get_by_role("searchbox", name="Search steps").press("Enter")
    expect(details(page).get_by_role("heading", name="find_sights")).to_be_visible()
    page.get_by_role("button", name="Show all", exact=True).click()
    step(page, "budget_check").click()

    page.get_by_role("log").get_by_role("button", name=re.compile("find_sights")).first.click()
    expect(step(page, "find_sights")).to_have_attribute("aria-selected", "true")
    expect(step(page, "find_sights")).to_have_attribute("aria-level", "3")
    expect(details(page)).to_contain_text("Alfama")
    page.get_by_role("tree", name="Steps").press("ArrowUp")
    expect(details(page).get_by_role("heading", name="get_forecast")).to_be_visible()

    tab(page, "Flow")
    expect(page.get_by_role("button", name="get_forecast tool", pressed=True)).to_be_visible()
    expect(page.locator(".react-flow__edge")).to_have_count(6)
    page.get_by_role("button", name="budget_check guardrail").click()
    tab(page, "Debug Logs")
    expect(details(page)).to_contain_text('{"passed":true}')
    page.get_by_role("button", name="Execution Log (7 steps)").click()
    expect(page.get_by_role("region", name="Execution Log")).to_contain_text('"sky":"sunny"')
    assert_usable(page)

    page.reload()
    tab(page, "Timeline")
    expect(step(page, "budget_check")).to_have_attribute("aria-selected", "true")
    assert sum(line.startswith('[Worker Executed] type="find_sights", state=') for line in console) == 1
    page.get_by_role("button", name="New chat").first.click()
    expect(page.get_by_role("region", name="Execution Log")).to_be_hidden()


def test_late_spans_appear_without_a_reload(shared_server, held, open_page):
    agent = held()
    turn = agent.turn("Hello")
    page = open_page(shared_server, f"/?chat={turn['conversation_id']}")
    expect(page.get_by_text("The agent reported no model calls.")).to_be_visible()
    chat = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "tiny",
        "gen_ai.system_instructions": '[{"type": "text", "content": "<b>Hidden</b> orders."}]',
    }

    post(f"{agent.tap}/v1/traces", json=export(span(turn["trace_id"], 2, "chat", 1, chat)))
    expect(step(page, "tiny")).to_have_attribute("aria-level", "2")
    post(f"{agent.tap}/v1/traces", json=export(span(turn["trace_id"], 1, "planner", turn["steps"][0]["id"])))

    expect(step(page, "tiny")).to_have_attribute("aria-level", "3")
    expect(details(page)).to_contain_text("<b>Hidden</b> orders.")
    expect(page.get_by_text("The agent reported no model calls.")).to_be_hidden()


@pytest.mark.xdist_group("adk")
def test_a_hand_off_shows_as_a_sub_agent_beside_the_agents_state(shared_server, real_agent, open_page):
    agent_id = shared_server.add_agent("adk", url=real_agent("adk"), protocol="adk", state={"plan": "gold"})
    page = open_page(shared_server, f"/?agent={agent_id}")

    send(page, "delegate")
    expect(page.locator("article[data-status=completed]")).to_be_visible(timeout=60_000)
    step(page, "specialist").click()

    expect(details(page)).to_contain_text("The specialist answers.")
    tab(page, "State")
    expect(details(page)).to_contain_text('plan: "gold"')


def test_the_tap_is_switched_on_in_the_page_and_stray_calls_are_listed(shared_server, held, fake_agent, open_page):
    agent, model = held(), fake_agent(completion())
    page = open_page(shared_server, f"/?chat={agent.turn('Hello')['conversation_id']}", **PHONE)

    page.get_by_role("button", name="Inspector").click()
    page.get_by_role("button", name="Set up the tap or tracing").click()
    page.get_by_label("Forward OpenAI calls to").fill(model.url)
    page.get_by_role("button", name="Switch on for OpenAI").click()
    base_url = page.get_by_text("OPENAI_BASE_URL=").inner_text().partition("=")[2]
    assert_usable(page)
    page.keyboard.press("Escape")
    post(f"{base_url}/chat/completions", json=asking("Nobody asked"))

    page.get_by_role("button", name="Unassigned calls (1)").click()
    unassigned = page.get_by_role("dialog", name="Unassigned")
    unassigned.get_by_role("button", name="gpt-4o-mini").click()
    expect(unassigned).to_contain_text("Nobody asked")
    assert_usable(page)


def test_2000_steps_and_a_megabyte_of_prompt_are_drawn_only_as_far_as_seen(shared_server, held, fake_agent, open_page):
    agent = held(tap={"openai": fake_agent(completion()).url})
    turn = agent.begin("Hello")
    post(f"{agent.tap}/chat/completions", json=asking("Hello", "A line of the prompt.\n" * 50_000 + "The very end."))
    agent.finish(turn)
    start = time.time()
    spans = [span(turn["trace_id"], n, f"s{n}", n - 1 if n % 50 else None, start=start + n) for n in range(1, 2001)]
    post(f"{agent.tap}/v1/traces", json=export(*spans))
    page = open_page(shared_server, f"/?chat={turn['conversation_id']}")

    show_all = details(page).get_by_role("button", name="Show all 1,100,013 characters")
    expect(show_all).to_be_visible()
    assert len(details(page).inner_text()) < 5000
    show_all.click()
    expect(details(page).get_by_text("The very end.")).to_be_attached()
    page.get_by_role("tree", name="Steps").press("End")
    expect(step(page, "s2000")).to_be_in_viewport()
    assert steps(page).count() < 60
    page.get_by_role("button", name="Execution Log (2,001 steps)").click()
    assert page.get_by_role("region", name="Execution Log").get_by_role("listitem").count() < 60
    tab(page, "Flow")
    expect(page.get_by_text("more steps in the timeline")).to_be_visible()


@pytest.mark.parametrize("padding", [0, 150_000])
def test_copy_as_curl_repeats_the_request_with_secrets_as_variables(shared_server, fake_agent, open_page, padding):
    fake = fake_agent(whole({"output": "Done."}))
    secrets = {"headers": {"Authorization": "Bearer hunter2-hunter2"}, "params": {"api_key": "query-secret"}}
    agent_id = shared_server.add_agent(f"curl-{padding}", url=f"{fake.url}/ask?a=1", protocol="rest", **secrets)
    message = "It's \"quoted\" $HOME `id` $(id) !! \\n %s\n'''\t天気 🙂" + "x" * padding
    turn = shared_server.say(shared_server.conversation(agent_id), message)
    page = open_page(
        shared_server, f"/?chat={turn['conversation_id']}", permissions=["clipboard-read", "clipboard-write"]
    )

    tab(page, "Wire")
    page.get_by_role("button", name="Copy as curl").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    variables = {"AUTHORIZATION": "hunter2-hunter2", "API_KEY": "query-secret", "no_proxy": "*"}
    done = subprocess.run(["sh"], input=command.encode(), env={**os.environ, **variables}, capture_output=True)

    assert not re.search("hunter2|query-secret", command + page.content())
    assert json.loads(done.stdout) == {"output": "Done."}
    first, again = fake.posts
    assert (again.path, again.query, again.body) == (first.path, first.query, first.body)
    assert again.headers["authorization"] == "Bearer hunter2-hunter2"
    assert again.json["message"] == message
    if not padding:
        assert_usable(page)


def test_a_dead_agent_shows_its_exit_status_and_last_output_and_can_be_restarted(start_server, project, open_page):
    script = "test -e crashed && exec sleep 600; touch crashed; echo 'KeyError: city'; exit 3"
    server = start_server("--", "sh", "-c", script, command="run")
    page = open_page(server, "/?agent=demo", **PHONE)

    notice = page.get_by_role("alert").filter(has_text="ended with exit status 3")
    expect(notice.locator("pre")).to_have_text("KeyError: city")
    assert_usable(page)
    notice.get_by_role("button", name="Restart").click()

    expect(notice).to_be_hidden()
    eventually(lambda: server.get("/agent-process")["process"]["exit_status"] is None)
