import pytest

from tests.support.fake_agent import HANG, whole
from tests.support.frameworks import PICTURE, calls_of, logs_of, stopped, tree_of, until
from tests.support.scripted_frameworks import stream

FINISHED = {"type": "RUN_FINISHED"}
USER = {"id": "u", "role": "user", "content": "hi"}


def event(kind, **fields):
    return {"type": kind, **fields}


def text(delta, message_id="m", kind="TEXT_MESSAGE_CONTENT", **fields):
    return event(kind, messageId=message_id, delta=delta, **fields)


def snapshot(*messages):
    return event("MESSAGES_SNAPSHOT", messages=list(messages))


def said(message_id, content):
    return {"id": message_id, "role": "assistant", "content": content}


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ([text("A", "1"), text("B", "2"), text("a", "1")], "Aa\n\nB"),
        ([text("Once"), snapshot(USER, said("stored-id", "Once"))], "Once"),
        ([snapshot(USER, said("old", "Earlier"), USER, said("new", "Only here"))], "Only here"),
        ([text("Drafty"), snapshot(USER, said("m", "Final"))], "Final"),
        ([event("TEXT_MESSAGE_START", messageId="e", role="user"), text("hi", "e"), text("Mine")], "Mine"),
        ([event("NEW_THING", delta="x"), event("RAW", event={}), "data: ping\n\n", text("Hi")], "Hi"),
        ([{"type": "TEXT_MESSAGE_CONTENT", "message_id": "m", "delta": "Snake"}], "Snake"),
        (
            [
                text("Before.", kind="TEXT_MESSAGE_CHUNK"),
                event("TOOL_CALL_RESULT", toolCallId="c", content="1"),
                text("After.", kind="TEXT_MESSAGE_CHUNK"),
                snapshot(USER, said("m", "Before.After.")),
            ],
            "Before.\n\nAfter.",
        ),
    ],
)
async def test_the_text_of_a_reply(scripted, frames, expected):
    turn = await scripted("ag-ui", stream(*frames, FINISHED, HANG)).say("hi")

    assert (turn.error, turn.text, turn.usage) == (None, expected, None)


async def test_a_stream_without_an_ending_event_has_failed(scripted):
    turn = await scripted("ag-ui", stream(text("Half"), event("TEXT_MESSAGE_END", messageId="m"))).say("hi")

    assert (turn.error.kind, turn.text) == ("incomplete_reply", "Half")


async def test_a_json_error_under_200_is_the_agents_failure(scripted):
    turn = await scripted("ag-ui", whole({"error": "No such agent"})).say("hi")

    assert turn.error.message == "The agent failed: No such agent"


async def test_interleaved_calls_stay_apart_and_a_snapshot_adds_only_what_is_missing(scripted):
    starts = [event("TOOL_CALL_START", toolCallId=name, toolCallName=name) for name in "ab"]
    pieces = [("a", '{"x":'), ("b", '{"y":'), ("a", "1}"), ("b", "2}")]
    call = {"id": "a", "function": {"name": "a", "arguments": '{"x": 1}'}}
    stored = snapshot(
        USER, {"role": "assistant", "toolCalls": [call]}, {"role": "tool", "toolCallId": "a", "content": "7"}
    )
    frames = [*starts, *(event("TOOL_CALL_ARGS", toolCallId=name, delta=delta) for name, delta in pieces), stored]

    turn = await scripted("ag-ui", stream(*frames, FINISHED)).say("hi")

    assert calls_of(turn) == [("a", {"x": 1}, 7), ("b", {"y": 2}, None)]


async def test_sub_agents_and_steps_nest_and_own_their_changes(scripted):
    inside = {"subagentRunId": "s"}
    frames = [
        event("STEP_STARTED", stepName="plan"),
        event("SUBAGENT_STARTED", name="scout", **inside),
        event("STEP_STARTED", stepName="search", **inside),
        event("STATE_DELTA", delta=[{"op": "add", "path": "/hits", "value": 2}], **inside),
        event("STATE_DELTA", delta=[{"op": "remove", "path": "/absent"}], **inside),
        text("Found", **inside),
        event("SUBAGENT_ERROR", message="Gave up", **inside),
    ]

    turn = await scripted("ag-ui", stream(*frames, FINISHED)).say("hi")

    assert tree_of(turn) == ["plan", "plan/scout", "plan/scout/search"]
    assert [(step.error, step.state) for step in turn.steps[2:]] == [("Gave up", None), (None, {"hits": 2})]
    assert (turn.status, turn.parts[-1].author) == ("completed", "scout")
    assert "could not be applied" in logs_of(turn)[0]


async def test_history_keeps_the_agents_ids_and_secrets_and_leaves_out_the_old_kind_of_thinking(scripted):
    frames = [
        event("THINKING_TEXT_MESSAGE_CONTENT", delta="Old"),
        text("New", "r", "REASONING_MESSAGE_CONTENT"),
        event("REASONING_ENCRYPTED_VALUE", entityId="r", encryptedValue="sealed"),
        text("Hi"),
    ]
    conversation = scripted("ag-ui", stream(*frames, FINISHED))

    turn = await conversation.say("hi")
    await conversation.say("again")

    assert turn.reasoning == "Old\n\nNew"
    assert conversation.agent.posts[1].json["messages"][1:3] == [
        {"id": "r", "role": "reasoning", "content": "New", "encryptedValue": "sealed"},
        said("m", "Hi"),
    ]


async def test_an_answer_takes_the_shape_of_the_interrupts_schema(scripted):
    schema = {"type": "object", "properties": {"age": {"type": "integer"}}}
    outcome = {"type": "interrupt", "interrupts": [{"id": "i", "message": "Age?", "responseSchema": schema}]}
    conversation = scripted("ag-ui", stream({**FINISHED, "outcome": outcome}), stream(FINISHED))

    (pending,) = (await conversation.say("hi")).pending
    await conversation.say("41")

    assert (pending.kind, pending.prompt) == ("input", "Age?")
    assert conversation.agent.posts[1].json["resume"] == [
        {"interruptId": "i", "status": "resolved", "payload": {"age": 41}}
    ]


async def test_a_server_that_refuses_typed_files_gets_them_as_binary_from_then_on(scripted):
    conversation = scripted("ag-ui", whole([{"msg": "unknown tag"}], 422), stream(text("Seen"), FINISHED))
    conversation.documents.append(PICTURE)

    await conversation.say("look")
    await conversation.say("again")

    kinds = [post.json["messages"][0]["content"][1]["type"] for post in conversation.agent.posts]
    assert kinds == ["image", "binary", "binary"]


async def test_stop_hangs_up(scripted):
    conversation = scripted("ag-ui", stream(text("w1 "), HANG))

    await stopped(conversation)

    await until(conversation.agent.hung_up.is_set)
