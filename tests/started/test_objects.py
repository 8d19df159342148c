"""Each framework's agent object, from its real package, through the server as the page uses it."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.inside.hosting import FRAMEWORKS
from tests.support.tracing import of_kind

AGENT = ("agent:agent", "--context", "agent:context")


def ran(project):
    return (project / "tools.log").read_text().splitlines()


def prompts(turn):
    return [json.dumps(step["request"]) for step in of_kind(turn, "model")]


def outline(turn, parent=None):
    """The kinds of the steps under the turn's first, nested."""
    children = [step for step in turn["steps"] if step["parent_id"] == (parent or turn["steps"][0])["id"]]
    return [(step["kind"], inner) if (inner := outline(turn, step)) else step["kind"] for step in children]


def opened(server):
    return server.conversation(server.get("/project")["agent_id"])


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_an_object_is_seen_whole_and_goes_on_after_a_restart_and_an_edit(
    framework, example, model, project, start_server
):
    example(framework)
    server = start_server(*AGENT)
    conversation = opened(server)

    looked = server.say(conversation, "lookup 7")
    assert (looked["status"], looked["gaps"]) == ("completed", []), looked["error"]
    assert [(call["name"], call["arguments"], call["answered_by"]) for call in looked["tool_calls"]] == [
        ("lookup", {"order": "7"}, "agent")
    ]
    assert [step["duration_ms"] is not None for step in of_kind(looked, "tool")] == [True]
    assert ["You are the clerk." in prompt for prompt in prompts(looked)] == [True, True]
    assert (looked["usage"]["input_tokens"], looked["usage"]["output_tokens"]) == (20, 10)
    assert "Ada" in server.say(conversation, "whoami")["text"]

    delegated = server.say(conversation, "delegate lookup 8")
    assert [call["name"] for call in delegated["tool_calls"]][1:] == ["lookup"]
    assert sum("You are the researcher." in prompt for prompt in prompts(delegated)) == 2
    assert delegated["usage"]["input_tokens"] == 40
    assert outline(delegated) == ["model", ("tool", [("agent", ["model", "tool", "model"])]), "model"]

    paused = server.say(conversation, "refund 7")
    assert (paused["status"], "refund 7" in ran(project)) == ("input_required", False)
    server.stop()
    server = start_server(*AGENT)
    approved = server.say(conversation, "yes")
    assert "order 7 is refunded" in approved["text"], approved["error"]
    assert [(call["name"], call["arguments"]) for call in approved["tool_calls"]] == [("refund", {"order": "7"})]

    source = project / "agent.py"
    source.write_text(source.read_text().replace("You are the clerk.", "You are the manager."))
    branch = server.say(conversation, "Thanks", parent_id=looked["id"])
    [prompt] = prompts(branch)
    assert [words in prompt for words in ("the manager", "has shipped", "the clerk", "refunded")] == [
        True,
        True,
        False,
        False,
    ]
    assert branch["notices"] == ["The agent was reloaded after an edit to agent.py."]
    assert ran(project) == ["lookup 7", "whoami", "lookup 8", "refund 7"]


def test_an_agent_that_is_reported_only_with_its_answer_holds_the_call_that_gave_it(example, model, start_server):
    example("adk")
    server = start_server("agent:triage", *AGENT[1:])

    assert outline(server.say(opened(server), "handoff")) == ["model", "tool", ("agent", ["model"])]


@pytest.mark.parametrize("framework", ["openai_agents", "pydantic_ai"])
async def test_the_cap_on_model_calls_that_the_caller_sets_is_greenrooms_limit(framework, example, model, chat):
    example(framework)
    settings = {"options": {"context": "agent:context"}, "limits": {"tool_rounds": 0}}

    turn = await chat(python="agent:agent", **settings).say("lookup 7")

    assert (turn.error.kind, len(model.requests)) == ("limit", 1)
    assert "raise limits.tool_rounds" in turn.error.message


def test_twenty_turns_at_once_with_the_same_words_each_keep_their_own_calls(example, model, start_server):
    example("openai_agents")
    server = start_server(*AGENT)

    with ThreadPoolExecutor(20) as pool:
        turns = list(pool.map(lambda _: server.say(opened(server), "delegate lookup 1"), range(20)))

    assert [(len(prompts(turn)), len(turn["tool_calls"]), turn["gaps"]) for turn in turns] == [(4, 2, [])] * 20
    # The model gives each call an id of its own, which the next request of the same turn repeats.
    for turn in turns:
        assert all(any(call["id"] in prompt for prompt in prompts(turn)) for call in turn["tool_calls"])
    assert server.get("/unassigned-calls")["items"] == []


def test_a_long_conversation_stores_each_message_once(example, model, start_server):
    example("openai_agents")
    server = start_server(*AGENT)
    conversation = opened(server)

    turns = [server.say(conversation, f"note {number} {'x' * 2000}") for number in range(12)]

    assert len(json.dumps(turns[-1]["session"])) < 1.1 * len(json.dumps(turns[0]["session"]))
    assert all(f"note {number} " in prompts(turns[-1])[0] for number in range(12))


def test_send_and_test_see_inside_an_object(example, model, write, cli):
    example("openai_agents")
    write(
        "inner.greenroom.yaml",
        "agent: agent:agent\nsteps: [send_user_message: delegate lookup 1, expect_no_tool_call: lookup]",
    )
    write("plain.greenroom.yaml", "agent: agent:agent\nsteps: [send_user_message: Hello, expect_no_tool_call: lookup]")
    write("raises.greenroom.yaml", "agent: agent:agent\nsteps: [send_user_message: fail, expect_text: shipped]")

    [turn] = cli.turns(*AGENT, "lookup 7")
    done = cli("test", "--context", "agent:context", "--jobs", "1")

    assert [step["kind"] for step in turn["steps"]] == ["agent", "model", "tool", "model"]
    assert "2 failed, 1 passed" in done.stdout, done.stdout
    assert 'raise ValueError("the warehouse is closed")' in done.stdout


@pytest.mark.parametrize(
    ("source", "told"),
    [
        ("x = 1\nimport no_such_package", "bot.py:2: ModuleNotFoundError: No module named 'no_such_package'. Install"),
        ("import os\nos.environ['SHOP_API_KEY']", "bot.py:2: SHOP_API_KEY is not set"),
        ("def respond(:", "bot.py:1: SyntaxError"),
        ("import time\ntime.sleep(600)", "took over 2 s"),
        ("import os\nos._exit(4)", "exited with status 4"),
    ],
)
def test_an_agent_that_cannot_be_imported_says_why_until_it_is_mended(source, told, write, start_server):
    write("bot.py", source)
    write("greenroom.yaml", "agents: {bot: {python: 'bot:respond', limits: {idle_timeout_s: 2}}}")
    server = start_server()

    broken = server.get("/agents/bot/status")
    write("greenroom.yaml", "agents: {bot: {python: 'bot:respond'}}")
    write("bot.py", "def respond(message): return 'Mended'")

    assert (broken["state"], told in broken["message"]) == ("disconnected", True), broken
    assert "exited" in told or "bot.py" in broken["log"]
    assert server.say(server.conversation("bot"), "Hi")["text"] == "Mended"
    assert server.get("/agents/bot/status")["state"] == "connected"
