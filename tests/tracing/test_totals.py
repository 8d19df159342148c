"""Tools that only tracing saw, and totals and times that must not pass for more than is known."""

import json
import threading

import pytest
from playwright.sync_api import expect

from tests.support.fake_agent import Play
from tests.support.processes import eventually
from tests.support.tracing import HeldAgent, asking, completion, export, of_kind, post, span

CALLS = [
    {"id": name, "type": "function", "function": {"name": name, "arguments": '{"city": "Zürich"}'}}
    for name in ("weather", "clock", "news", "map")
]
NAMES = [call["id"] for call in CALLS]


def ask(agent, body):
    return post(f"{agent.tap}/chat/completions", json=body)


def tool_round(held, fake_agent, words, result="sleet"):
    """A running turn whose agent has run four tools in one round, and reports none."""
    model = fake_agent(
        lambda request: completion(**({"tool_calls": CALLS} if len(request.json["messages"]) == 2 else {}))
    )
    agent = held(tap={"openai": model.url})
    turn, body = agent.begin(words), asking(words)
    ask(agent, body)
    results = [{"role": "tool", "tool_call_id": name, "content": f"{result} {name}"} for name in NAMES]
    body["messages"] += [{"role": "assistant", "tool_calls": CALLS}, *results]
    ask(agent, body)
    return agent, turn


def found(server, words):
    return [item["id"] for item in server.get(f"/conversations?q={words}")["items"]]


def shown(turn):
    return [part.get("name", part["text"]) for part in turn["parts"] if part["kind"] != "log"]


def test_tools_that_only_the_tap_saw_are_shown_found_exported_and_erased(shared_server, held, fake_agent):
    agent, turn = tool_round(held, fake_agent, "How is it there?", "graupel")
    ended, conversation = agent.finish(turn), turn["conversation_id"]

    assert shown(ended) == [*NAMES, "Done."]
    assert [(call["name"], call["estimated"]) for call in ended["tool_calls"]] == [(name, True) for name in NAMES]
    assert found(shared_server, "graupel") == [conversation]
    markdown = shared_server.api.get(f"/conversations/{conversation}/export?format=markdown").text
    assert markdown.index("**Tool call:** weather") < markdown.index("graupel map") < markdown.index("Done.")

    late = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "archive_hail"}
    post(f"{agent.tap}/v1/traces", json=export(span(turn["trace_id"], 1, "late", attributes=late)))
    assert found(shared_server, "archive_hail") == [conversation]

    archive = shared_server.api.get(f"/conversations/{conversation}/export").content
    shared_server.call("DELETE", f"/conversations/{conversation}")
    assert found(shared_server, "graupel") == found(shared_server, "archive_hail") == []
    copy = shared_server.api.post("/conversations/import", files={"file": archive}).json()["id"]
    assert shown(shared_server.get(f"/conversations/{copy}")["turns"][0]) == [*NAMES, "Done.", "archive_hail"]
    assert found(shared_server, "graupel") == [copy]

    chat = fake_agent(completion())
    other = shared_server.add_agent("plain", url=chat.url, protocol="openai", model="m")
    copy = shared_server.api.post(f"/conversations/import?agent_id={other}", files={"file": archive}).json()["id"]
    shared_server.say(copy, "Thanks")
    assert [message["content"] for message in chat.posts[-1].json["messages"]] == [
        "How is it there?",
        "Done.",
        "Thanks",
    ]


def test_traced_tools_stand_in_the_chat_while_it_runs_and_after_a_reload(shared_server, held, fake_agent, open_page):
    agent = held(tap={"openai": fake_agent(completion(tool_calls=CALLS)).url})
    turn = agent.begin("And tomorrow?")
    page = open_page(shared_server, f"/?chat={turn['conversation_id']}")
    expect(page.get_by_role("status", name="Waiting for the agent")).to_be_visible()
    calls = page.get_by_role("log").locator("code b")

    ask(agent, asking("And tomorrow?"))
    expect(calls).to_have_text(NAMES)
    expect(page.get_by_role("status", name="Waiting for the agent")).to_contain_text(f"Running {NAMES[-1]}")
    shared_server.call("POST", f"/turns/{turn['id']}/cancel")
    expect(page.get_by_text("Stopped.")).to_be_visible()
    page.reload()

    expect(calls).to_have_text(NAMES)
    expect(page.get_by_role("log").get_by_text("≤")).to_have_count(4)
    expect(page.get_by_text("Result of weather")).to_have_count(0)


def test_a_call_that_is_open_at_stop_has_the_time_that_it_took(shared_server, held, fake_agent):
    gate = threading.Event()
    agent = held(tap={"openai": fake_agent(Play([gate, "{}"])).url})
    turn = agent.begin("Think for ever")
    calling = threading.Thread(target=ask, args=(agent, asking("Think for ever")))
    calling.start()
    eventually(lambda: of_kind(shared_server.get(f"/turns/{turn['id']}"), "model"))

    shared_server.call("POST", f"/turns/{turn['id']}/cancel")
    stopped = eventually(lambda: (now := shared_server.get(f"/turns/{turn['id']}"))["status"] == "cancelled" and now)
    gate.set()
    calling.join()

    root, call = stopped["steps"]
    assert (root["unfinished"], call["unfinished"]) == (True, True)
    assert 0 < call["duration_ms"] < root["duration_ms"]


def test_a_call_without_usage_makes_the_exported_total_a_lower_bound(shared_server, held, fake_agent):
    frames = f"data: {json.dumps({'choices': [{'delta': {'content': 'Hi'}}]})}\n\n"
    cut_off = Play([frames], headers={"Content-Type": "text/event-stream"})
    model = fake_agent(lambda request: cut_off if request.json.get("stream") else completion())
    agent = held(tap={"openai": model.url})
    turn = agent.begin("Count these")
    ask(agent, asking("Count these"))
    ask(agent, asking("Count these", stream=True))

    assert [bool(call["error"]) for call in of_kind(agent.finish(turn), "model")] == [False, True]
    markdown = shared_server.api.get(f"/conversations/{turn['conversation_id']}/export?format=markdown").text
    assert "at least 20 tokens in" in markdown


@pytest.mark.parametrize(
    ("first", "second", "prompt", "is_in_second"),
    [
        ("My salary is 91,000 euros", "Where is Peru?", "Give a title to: My salary is 91,000 euros", False),
        ("My salary is 91,000 euros", "title", "Give a title to: My salary is 91,000 euros", False),
        ("my pin", "What is the capital of Peru?", "Give a title to: my pin", False),
        ("My salary is 91,000 euros", "What is the capital of Peru?", "A sub-agent's task", True),
        ("What is the capital of Peru?", "What is the capital of Peru?", "What is the capital of Peru?", True),
    ],
)
def test_a_late_call_for_one_conversation_is_not_put_in_another(held, fake_agent, first, second, prompt, is_in_second):
    agent = held(tap={"openai": fake_agent(completion()).url})
    agent.turn(first)
    running = agent.begin(second)

    ask(agent, asking(prompt))

    assert bool(of_kind(agent.finish(running), "model")) == is_in_second


def test_a_tool_whose_span_comes_after_the_turn_is_found_in_either_database(start_server, fake_agent, any_database):
    server = start_server(env=any_database)
    agent = HeldAgent.add(server, fake_agent)
    turn = agent.turn("Hello")
    late = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "archive_hail"}

    post(f"{agent.tap}/v1/traces", json=export(span(turn["trace_id"], 1, "late", attributes=late)))

    assert found(server, "archive_hail") == [turn["conversation_id"]]
