"""In a loop written by hand, Greenroom keeps a mocked call from the agent and answers the model itself."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.inside.hosting import NO_TELEMETRY, interpreter_of
from tests.started import loop_model
from tests.started.loop_agents import AI_SDK, AWKWARD, BESIDE, LOOPS, OUT_OF_REACH, STORED, STREAMING, SUB_AGENT, source
from tests.support.fake_agent import Play, calls, says
from tests.support.processes import eventually, free_port
from tests.support.real_agents import EXAMPLES
from tests.support.tool_agent import write_agents
from tests.support.tracing import of_kind

MOCKS = {"lookup": [{"when": {"order": "7"}, "result": "lost at sea"}], "refund": [{"error": "refused"}]}


@pytest.fixture
def model(fake_agent, monkeypatch):
    served = fake_agent(loop_model.play)
    for name, value in {**NO_TELEMETRY, "OPENAI_BASE_URL": f"{served.url}/v1", "OPENAI_API_KEY": "sk-test"}.items():
        monkeypatch.setenv(name, value)
    return served


@pytest.fixture
def loop(model, project, write):
    def make(dialect, more=""):
        write("agent.py", source(dialect, more))
        if dialect == "gemini":
            (project / ".venv").symlink_to(interpreter_of("adk").parents[1])

    return make


@pytest.fixture
def ran(project):
    log = project / "tools.log"
    return lambda: log.read_text().splitlines() if log.exists() else []


def answers(turn):
    return [(c["name"], c["arguments"]["order"], c["answered_by"], c.get("hidden", False)) for c in turn["tool_calls"]]


@pytest.mark.parametrize("entry", ["text_only", "with_tool_history"])
@pytest.mark.parametrize("dialect", LOOPS)
def test_mocked_and_real_calls_keep_their_order_and_later_turns_know_them(dialect, entry, loop, ran, start_server):
    loop(dialect)
    server = start_server(f"agent:{entry}")
    conversation = server.conversation(server.get("/project")["agent_id"])

    first = server.say(conversation, "refund 1 then lookup 7 lookup 8 refund 2 then lookup 7", mocks=MOCKS)
    second = server.say(conversation, "recall")

    assert first["text"] == "Done: refused; lost at sea; shipped; refused; lost at sea", first["error"]
    assert ran() == ["lookup 8"]
    assert answers(first) == [
        ("refund", "1", "mock", True),
        ("lookup", "7", "mock", True),
        ("lookup", "8", "agent", False),
        ("refund", "2", "mock", True),
        ("lookup", "7", "mock", True),
    ]
    assert (len(of_kind(first, "tool")), len(of_kind(first, "model")), first["usage"]["input_tokens"]) == (5, 4, 40)
    kept = first["text"] if entry == "with_tool_history" else first["text"].replace("shipped; ", "")
    assert (second["text"], second["tool_calls"]) == (kept, []), second["error"]


@pytest.mark.parametrize(("api", "tapped"), [("chat", True), ("responses", False)])
def test_an_ai_sdk_agent_runs_only_its_real_tools(api, tapped, model, project, write, ran, start_server):
    subprocess.run([EXAMPLES / "vercel" / "start", "--install"], check=True)
    cache = Path(os.environ.get("GREENROOM_AGENT_CACHE") or Path.home() / ".cache/greenroom-agents")
    (project / "node_modules").symlink_to(cache / "vercel" / "node_modules")
    write("agent.mjs", AI_SDK)
    port, tap = free_port(), {"tap": {"openai": f"{model.url}/v1"}} if tapped else {}
    command = f"node_modules/node/bin/node agent.mjs {port}"
    write_agents(
        project, bot={"url": f"http://127.0.0.1:{port}/{api}", "protocol": "vercel", "command": command, **tap}
    )
    server = start_server()
    conversation = server.conversation("bot")

    first = server.say(conversation, "refund 1 then lookup 7 lookup 8", mocks=MOCKS)
    second = server.say(conversation, "recall")

    assert [first["text"], second["text"]] == ["Done: refused; lost at sea; shipped"] * 2, first["error"]
    assert answers(first) == [
        ("refund", "1", "mock", True),
        ("lookup", "7", "mock", True),
        ("lookup", "8", "agent", False),
    ]
    assert (ran(), len(of_kind(first, "model")), len(model.posts)) == (["lookup 8"], 3, 4)


def test_a_hidden_call_outlasts_a_restart_and_stays_in_its_branch(loop, model, start_server):
    loop("chat", SUB_AGENT)
    server = start_server("agent:with_sub_agent")
    agent_id = server.get("/project")["agent_id"]
    conversation = server.conversation(agent_id)
    root = server.say(conversation, "Hello")
    server.say(conversation, "lookup 7")
    server.say(conversation, "lookup 7", mocks=MOCKS)
    server.stop()
    server = start_server("agent:with_sub_agent")

    later = server.say(conversation, "recall")
    roles = [message["role"] for message in json.loads(model.posts[-1].body)["messages"]]
    of_sub_agent = json.loads(model.posts[-2].body)["messages"]
    server.say(conversation, "lookup 7", parent_id=root["id"])
    other = server.conversation(agent_id)
    server.say(other, "lookup 7")

    assert (later["text"], roles[4:]) == ("Done: lost at sea", ["user", "assistant", "tool", "assistant", "user"])
    assert len(of_sub_agent) == 1
    assert [server.say(each, "recall")["text"] for each in (conversation, other)] == ["Done: "] * 2


async def test_a_test_and_send_know_the_mocked_result_in_the_next_turn(loop, ran, run_steps, cli):
    loop("chat")
    steps = ["send_user_message: lookup 7", "expect_tool_call: {name: lookup, count: 1}", "send_user_message: recall"]

    case = await run_steps(
        "agent:text_only", *steps, "expect_text: {contains: lost at sea}", head=f"mocks: {json.dumps(MOCKS)}"
    )
    turns = cli.turns("agent:text_only", "lookup 7", "recall", "--mock", 'lookup="lost at sea"')

    assert (case.status, case.problems, ran()) == ("passed", [], [])
    assert [turn["text"] for turn in turns] == ["Done: lost at sea"] * 2


def test_a_call_that_cannot_be_held_is_refused_and_rounds_are_limited(loop, model, ran, write, start_server):
    loop("chat", AWKWARD)
    write("greenroom.yaml", "limits: {mock_rounds: 3}")
    server = start_server("agent:awkward")
    agent_id = server.get("/project")["agent_id"]

    def error(text):
        return server.say(server.conversation(agent_id), text, mocks=MOCKS)["error"]["message"]

    assert "asks for several replies" in error("several: lookup 7")
    assert "cannot edit replies of this API" in error("ollama: lookup 7")
    assert model.posts == []
    assert "raise limits.mock_rounds" in error("lookup 7 forever")
    assert (len(model.posts), ran()) == (4, [])


def test_a_response_that_the_provider_stored_gets_the_withheld_result(loop, model, ran, cli):
    loop("responses", STORED)

    cli.turns("agent:stored", "lookup 7 refund 8", "--mock", 'lookup="lost at sea"')

    told = json.loads(model.posts[1].body)["input"]
    assert [(item["type"], "shipped" in item["output"]) for item in told] == [
        ("function_call_output", False),
        ("function_call_output", True),
    ]
    assert (told[0]["output"], ran()) == ("lost at sea", ["refund 8"])


@pytest.mark.parametrize("framework", ["openai_agents", "langchain"])
def test_a_loop_by_hand_is_held_in_a_process_that_has_a_framework(framework, loop, project, ran, cli):
    loop("chat", BESIDE[framework])
    (project / ".venv").symlink_to(interpreter_of(framework).parents[1])

    [turn] = cli.turns("agent:by_hand", "lookup 7", "--mock", 'lookup="lost at sea"')

    assert (turn["text"], answers(turn), ran()) == ("Done: lost at sea", [("lookup", "7", "mock", True)], [])


def test_a_stream_stays_incremental_without_mocks(write, fake_agent, start_server):
    goes_on = threading.Event()
    served = fake_agent(says("First", goes_on, " and last"))
    write("agent.py", STREAMING.replace("URL", served.url))
    server = start_server("agent:answer")
    turn = server.say(server.conversation(server.get("/project")["agent_id"]), "Hi", wait=False)

    eventually(lambda: server.get(f"/turns/{turn['id']}")["text"] == "First", 60)
    goes_on.set()
    eventually(lambda: server.get(f"/turns/{turn['id']}")["text"] == "First and last")


def test_the_page_says_that_a_call_was_hidden(loop, start_server, open_page):
    loop("chat")
    server = start_server("agent:text_only")
    conversation = server.conversation(server.get("/project")["agent_id"])
    server.say(conversation, "lookup 7 lookup 8", mocks=MOCKS)

    page = open_page(server, f"/?chat={conversation}")
    note = page.get_by_text("Hidden from the agent: Greenroom answered")
    note.wait_for()
    assert note.count() == 1
    page.get_by_role("button", name="lost at sea").first.click()
    page.get_by_role("region", name="Step details").get_by_text(
        "Hidden from the agent: Greenroom took this call"
    ).wait_for()


def test_a_held_reply_that_breaks_off_is_not_given_to_the_agent(write, fake_agent, ran, cli):
    served = fake_agent(Play(calls(("lookup", {"order": "7"})).chunks[:1]))
    write(
        "agent.py", source("chat").replace("OpenAI()", f"OpenAI(base_url='{served.url}', api_key='k', max_retries=0)")
    )

    sent = cli("send", "agent:with_tool_history", "lookup 7", "--mock", "lookup=1")

    assert (sent.returncode, "Greenroom held the model's reply" in sent.stdout + sent.stderr, ran()) == (1, True, [])


def test_a_call_from_an_unseen_process_or_after_the_turn_is_refused(loop, model, project, ran, start_server):
    loop("chat", OUT_OF_REACH)
    port = free_port()
    settings = {"url": f"http://127.0.0.1:{port}", "protocol": "rest", "command": f"'{sys.executable}' agent.py {port}"}
    write_agents(project, bot={**settings, "tap": {"openai": f"{model.url}/v1"}})
    server = start_server()

    server.say(server.conversation("bot"), "lookup 7", mocks=MOCKS)
    (project / "ended").touch()
    eventually((project / "late").exists)

    held, unseen, late = ((project / name).read_text() for name in ("held", "unseen", "late"))
    assert (held, ran()) == ("Done: lost at sea", [])
    assert "cannot see inside" in unseen
    assert "its turn has ended" in late
