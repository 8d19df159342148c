import asyncio
import json
import os

import pytest

from greenroom.core.agent import Agent, Target
from greenroom.core.errors import InputError
from greenroom.core.turn import Answer
from greenroom.engine.services import Services
from greenroom.engine.tools.mcp import pool
from greenroom.engine.tools.mcp.access import McpAccess
from tests.support.engine import Chat
from tests.support.fake_agent import Play, calls, delta, says
from tests.support.mcp_servers import STDIO


@pytest.fixture
async def with_tools(network, project, fake_agent):
    """`with_tools(*plays, mcp=...)` gives a conversation and the scripted model behind it."""
    access = McpAccess(pool.Pool(), network)

    def start(*plays, folder=str(project), **settings):
        model = fake_agent(*plays)
        agent = Agent(url=model.url, protocol="openai", model="m", **settings)
        return Chat(Target("bot", agent, folder=folder), Services(network, access)), model

    yield start
    await access.pool.close()


def told(model, request=-1):
    return [message["content"] for message in model.posts[request].json["messages"] if message["role"] == "tool"]


def is_running(process_id):
    try:
        os.kill(process_id, 0)
    except ProcessLookupError:
        return False
    return True


@pytest.mark.slow
async def test_a_stdio_servers_results_errors_and_files_appear_as_any_tools_do(with_tools, project):
    round_one = calls(("add", {"a": 2, "b": 3}), ("divide", {"a": 1, "b": 0}), ("chart", {}), ("wait", {"seconds": 0}))
    chat, model = with_tools(round_one, says("Five."), mcp={"calc": STDIO})

    turn = await chat.say("Add 2 and 3", mocks={"wait": {"result": "mocked"}})

    assert (turn.status, turn.text) == ("completed", "Five.")
    offered = {tool["function"]["name"]: tool["function"] for tool in model.posts[0].json["tools"]}
    assert list(offered) == ["add", "process_id", "divide", "wait", "chart", "crash"]
    assert offered["add"]["parameters"]["required"] == ["a", "b"]
    added, divided, charted, waited = told(model)
    assert (added, charted, waited) == ("5", "[A file of type image/png was shown to the user.]", "mocked")
    assert "b must not be zero" in divided
    assert [(call.result, bool(call.error)) for call in turn.tool_calls[:2]] == [(5, False), (None, True)]
    assert [part.answered_by for part in turn.parts if part.kind == "tool_call"] == ["mcp", "mcp", "mcp", "mock"]
    assert [part.media_type for part in turn.parts if part.kind == "file"] == ["image/png"]
    assert (project / "runs.txt").read_text() == "2 3\n"
    (exchange,) = (each for each in chat.wire if each.method == "MCP")
    messages = [(frame.direction, json.loads(frame.data)) for frame in exchange.frames]
    (add,) = (m for way, m in messages if way == "sent" and m.get("params", {}).get("name") == "add")
    (answer,) = (m for way, m in messages if way == "received" and m.get("id") == add["id"])
    assert (add["params"]["arguments"], answer["result"]["content"][0]["text"]) == ({"a": 2, "b": 3}, "5")


@pytest.mark.slow
async def test_a_server_lives_on_between_turns_and_its_death_fails_only_that_call(with_tools):
    who = calls(("process_id", {}))
    plays = [who, says("a"), who, says("b"), calls(("crash", {})), who, says("Recovered.")]
    chat, _ = with_tools(*plays, mcp={"calc": STDIO})

    first, second, third = [await chat.say("go") for _ in range(3)]

    assert first.tool_calls[0].result == second.tool_calls[0].result
    crashed, restarted = third.tool_calls
    assert crashed.error == 'The MCP server "calc" stopped before it answered. Its last output:\nout of cheese'
    assert restarted.result != first.tool_calls[0].result
    assert (third.status, third.text) == ("completed", "Recovered.")


@pytest.mark.slow
async def test_without_a_pool_the_server_ends_with_the_turn(chat, fake_agent):
    model = fake_agent(calls(("process_id", {})), says("ok"))

    turn = await chat(model.url, protocol="openai", mcp={"calc": STDIO}).say("go")

    assert not is_running(turn.tool_calls[0].result)


@pytest.mark.slow
async def test_tool_time_is_not_the_models_silence_but_has_its_own_limit(with_tools, http_mcp):
    waits = calls(("wait", {"seconds": 0}), ("wait", {"seconds": 600}))
    server = {"url": http_mcp().url, "timeout_s": 5}
    chat, _ = with_tools(waits, says("ok"), mcp={"calc": server}, limits={"idle_timeout_s": 4})

    turn = await chat.say("go")

    assert turn.status == "completed"
    assert [call.result or call.error for call in turn.tool_calls] == [
        "waited",
        'The MCP server "calc" did not answer in 5 s. To wait longer, raise mcp.calc.timeout_s.',
    ]


@pytest.mark.slow
async def test_stop_ends_a_turn_whose_tool_still_runs(with_tools):
    chat, model = with_tools(calls(("wait", {"seconds": 600})), says("Next."), mcp={"calc": STDIO})
    run = chat.start("go")
    finishing = asyncio.create_task(chat.finish(run))
    while not run.fold.turn().tool_calls:
        await asyncio.sleep(0.05)
    await asyncio.sleep(0.2)

    run.stop()

    assert (await finishing).status == "cancelled"
    assert (await chat.say("again")).text == "Next."
    assert told(model) == ["The call was not answered."]


async def test_a_call_that_needs_approval_runs_only_once_approved(with_tools, http_mcp):
    notes = http_mcp()
    both = calls(("read_note", {"title": "a"}), ("read_note", {"title": "b"}), ("weather", {}))
    chat, model = with_tools(both, says("Done."), mcp={"notes": {"url": notes.url, "approve": True}})

    paused = await chat.say("Read them", mocks={"weather": {"result": "sunny"}})
    assert paused.status == "input_required"
    assert [(item.kind, item.call_id) for item in paused.pending] == [("approval", "call_0"), ("approval", "call_1")]
    assert notes.runs == []

    half = await chat.say(answers=[Answer(call_id="call_0", approved=True)])
    assert [item.call_id for item in half.pending] == ["call_1"]
    done = await chat.say("no")

    assert (done.status, done.text, notes.runs) == ("completed", "Done.", ["a"])
    assert told(model) == ["The note a says: buy milk.", "The tool was not run: the user refused it.", "sunny"]
    assert len(model.posts) == 2


async def test_an_edited_call_runs_with_its_secrets_and_the_model_is_told_of_the_edit(with_tools, http_mcp):
    notes, key = http_mcp(), "sk-proj-Zk3v9Qw1Xr7Tb5Nm2Hs8Ld4F"
    plays = [calls(("read_note", {"title": "a"}), ("read_note", {"title": key})), says("Done.")]
    servers = {"notes": {"url": notes.url, "approve": True}}
    chat, model = with_tools(*plays, mcp=servers, headers={"Authorization": f"Bearer {key}"})
    masked = (await chat.say("Read them")).tool_calls[1].arguments
    assert key not in str(masked)

    with pytest.raises(InputError, match="holds the mask"):
        await chat.say(answers=[Answer(call_id="call_0", approved=True, arguments=masked)])
    with pytest.raises(InputError, match="only with an approval"):
        await chat.say(answers=[Answer(call_id="call_0", approved=False, arguments={})])
    edits = {"call_0": {"title": "b"}, "call_1": masked}
    done = await chat.say(answers=[Answer(call_id=id, approved=True, arguments=edit) for id, edit in edits.items()])

    assert (sorted(notes.runs), [call.arguments for call in done.tool_calls]) == (["b", key], [*edits.values()])
    note, result = told(model)[0].splitlines()
    assert ('changed the arguments to {"title":"b"}' in note, result) == (True, "The note b says: buy milk.")


async def test_a_new_message_passes_over_an_approval_without_running_the_tool(with_tools, http_mcp):
    notes = http_mcp()
    plays = [calls(("read_note", {"title": "a"})), says("Fine.")]
    chat, model = with_tools(*plays, mcp={"notes": {"url": notes.url, "approve": True}})
    await chat.say("Read it")

    turn = await chat.say("Never mind")

    assert (turn.text, notes.runs, told(model)) == ("Fine.", [], ["The call was not answered."])


async def test_a_mock_wins_over_the_real_tool_and_needs_no_approval(with_tools, http_mcp):
    notes = http_mcp()
    plays = [calls(("read_note", {"title": "a"})), says("ok")]
    chat, model = with_tools(*plays, mcp={"notes": {"url": notes.url, "approve": True}})

    turn = await chat.say("Read it", mocks={"read_note": {"result": "mocked"}})

    assert (turn.status, notes.runs, told(model)) == ("completed", [], ["mocked"])


async def test_a_result_typed_by_hand_joins_the_real_ones_of_its_round(with_tools, http_mcp):
    plays = [calls(("read_note", {"title": "a"}), ("weather", {})), says("ok")]
    chat, model = with_tools(*plays, mcp={"notes": {"url": http_mcp().url}}, tools=[{"name": "weather"}])
    await chat.say("go")

    await chat.say(answers=[Answer(call_id="call_1", result="rain")])

    assert told(model) == ["The note a says: buy milk.", "rain"]


async def test_real_tools_stop_at_the_round_limit(with_tools, http_mcp):
    notes = http_mcp()
    again = calls(("read_note", {"title": "a"}))
    chat, _ = with_tools(again, mcp={"notes": {"url": notes.url}}, limits={"tool_rounds": 2})

    turn = await chat.say("go")

    assert (turn.error.kind, notes.runs) == ("limit", ["a", "a"])
    assert "limits.tool_rounds" in turn.error.message


async def test_malformed_arguments_never_reach_the_tool(with_tools, http_mcp):
    notes = http_mcp()
    broken = {"index": 0, "id": "c", "function": {"name": "read_note", "arguments": '{"title": "a'}}
    plays = [Play([delta(tool_calls=[broken]), delta(finish="tool_calls"), "data: [DONE]\n\n"]), says("Sorry.")]
    chat, model = with_tools(*plays, mcp={"notes": {"url": notes.url}})

    await chat.say("go")

    assert (notes.runs, told(model)) == ([], ["The tool was not run: its arguments are not a JSON object."])


async def test_two_servers_may_share_a_tools_name_and_a_declared_tool_rewords_it(with_tools, http_mcp):
    home, work = http_mcp(), http_mcp()
    chat, model = with_tools(
        calls(("read_note", {"title": "h"}), ("work_read_note", {"title": "w"})),
        says("ok"),
        mcp={"home": {"url": home.url}, "work": {"url": work.url}},
        tools=[{"name": "read_note", "description": "Reworded."}],
    )

    await chat.say("go")

    offered = [tool["function"] for tool in model.posts[0].json["tools"]]
    assert [tool["description"] for tool in offered if "read_note" in tool["name"]] == ["Reworded.", "Reads a note."]
    assert (home.runs, work.runs) == (["h"], ["w"])


async def test_an_http_server_that_has_gone_fails_only_its_call(with_tools, http_mcp):
    gone, alive = http_mcp(), http_mcp()
    both = calls(("read_note", {"title": "a"}), ("alive_read_note", {"title": "b"}))
    servers = {"gone": {"url": gone.url}, "alive": {"url": alive.url}}
    chat, _ = with_tools(says("Hello."), both, says("Half."), mcp=servers)
    await chat.say("hi")
    await asyncio.to_thread(gone.stop)

    turn = await chat.say("go")

    assert (turn.status, turn.text, alive.runs) == ("completed", "Half.", ["b"])
    assert turn.tool_calls[0].error.startswith('The MCP server "gone" failed. The server at http://127.0.0.1:')


@pytest.mark.parametrize(
    ("folder", "cause"),
    [
        (".", 'could not be started ("no-such-program": No such file or directory). Correct its command'),
        (None, "is a program, and a team server starts none."),
    ],
)
async def test_a_server_that_cannot_start_says_why(with_tools, folder, cause):
    plays = [calls(("add", {})), says("No tools.")]
    chat, _ = with_tools(*plays, mcp={"calc": {"command": "no-such-program"}}, folder=folder)

    turn = await chat.say("go")

    assert turn.status == "completed"
    assert cause in turn.tool_calls[0].error
    assert [cause in part.text for part in turn.parts if part.kind == "log"] == [True]


async def test_a_wrong_address_says_what_answered(with_tools, http_mcp):
    chat, _ = with_tools(says("ok"), mcp={"notes": {"url": http_mcp().url.removesuffix("mcp") + "wrong"}})

    turn = await chat.say("go")

    assert "answered HTTP 404" in turn.parts[0].text
    assert "Check its url" in turn.parts[0].text


@pytest.mark.slow
async def test_idle_servers_beyond_the_limit_are_stopped(with_tools, monkeypatch):
    monkeypatch.setattr(pool, "MOST_IDLE", 0)
    chat, _ = with_tools(calls(("process_id", {})), says("ok"), mcp={"calc": STDIO})

    turn = await chat.say("go")

    async with asyncio.timeout(60):
        while is_running(turn.tool_calls[0].result):
            await asyncio.sleep(0.05)
