import pytest

from tests.support.fake_agent import HANG, Play, whole
from tests.support.frameworks import calls_of, stopped
from tests.support.scripted_frameworks import stream

FINISH = {"type": "finish"}


def text(delta, kind="text", **fields):
    return {"type": f"{kind}-delta", "id": "0", "delta": delta, **fields}


def tool(phase, **fields):
    return {"type": f"tool-{phase}", "toolCallId": "c", **fields}


def plain(*chunks):
    return Play(list(chunks), headers={"Content-Type": "text/plain"})


@pytest.mark.parametrize(
    ("play", "expected"),
    [
        (stream(text("One"), {"type": "start-step"}, text("Two"), FINISH), "One\n\nTwo"),
        (stream(text("One"), {"type": "text-end", "id": "0"}, text("Two"), FINISH), "One\n\nTwo"),
        (stream(text("Bad"), tool("input-start", toolName="f"), {"type": "reset-step"}, text("Good"), FINISH), "Good"),
        (stream({"type": "new-thing", "delta": "x"}, "data: ping\n\n", text("Hi"), "data: [DONE]\n\n", HANG), "Hi"),
        (plain("Hel", "lo: wor", "ld"), "Hello: world"),
        (plain('{"a":', "1}"), '{"a":1}'),
        (plain("0", ':"He"\n0:"l', 'lo"\n2:[{"x":1}]\nz:1\n', 'd:{"finishReason":"stop"}'), "Hello"),
        (whole({"text": "Whole"}), "Whole"),
    ],
)
async def test_the_text_of_a_reply(scripted, play, expected):
    turn = await scripted("vercel", play).say("hi")

    assert (turn.error, turn.text, turn.tool_calls, turn.usage) == (None, expected, [], None)


@pytest.mark.parametrize(
    ("play", "kind", "words"),
    [
        (stream(text("Half")), "incomplete_reply", "before its reply ended"),
        (stream(text("Half"), {"type": "abort"}), "agent", "aborted"),
        (stream(text("Half"), {"type": "error", "errorText": "An error occurred."}), "agent", "onError"),
        (stream(text("Half"), {"type": "finish", "finishReason": "error"}), "agent", "gave no cause"),
        (plain('0:"Half"\n0:"cut of'), "incomplete_reply", "before its reply ended"),
        (plain('0:"Half"\n3:"No credit"\nd:{}\n'), "agent", "No credit"),
    ],
)
async def test_a_failure_keeps_its_text(scripted, play, kind, words):
    turn = await scripted("vercel", play).say("hi")

    assert (turn.text, turn.error.kind, words in turn.error.message) == ("Half", kind, True)


async def test_a_stream_of_another_protocol_is_not_an_empty_success(scripted):
    turn = await scripted("vercel", stream({"choices": []}, "data: [DONE]\n\n")).say("hi")

    assert turn.error.kind == "invalid_reply"


async def test_malformed_input_is_kept_as_sent_and_a_token_limit_is_marked(scripted):
    refused = tool("input-error", toolName="f", input='{"city": "Par', errorText="Bad JSON")

    turn = await scripted("vercel", stream(refused, {"type": "finish", "finishReason": "length"})).say("hi")

    assert [(call.arguments, call.malformed, call.error) for call in turn.tool_calls] == [
        ('{"city": "Par', True, "Bad JSON")
    ]
    assert (turn.status, turn.truncated) == ("completed", True)


async def test_an_automatic_approval_is_no_pause(scripted):
    frames = [
        tool("input-available", toolName="f", input={}),
        tool("approval-request", approvalId="a", isAutomatic=True),
        tool("output-available", output=1),
    ]

    turn = await scripted("vercel", stream(*frames, FINISH)).say("hi")

    assert (turn.status, calls_of(turn)) == ("completed", [("f", {}, 1)])


async def test_ids_signatures_and_dynamic_tools_go_back_as_they_came(scripted):
    signed = {"anthropic": {"signature": "sig"}}
    frames = [
        {"type": "start", "messageId": "m1"},
        text("Hmm", "reasoning", providerMetadata=signed),
        tool("input-available", toolName="f", input={}, dynamic=True, providerMetadata=signed),
        tool("approval-request", approvalId="a", signature="proof"),
    ]
    conversation = scripted("vercel", stream(*frames, FINISH), stream(text("Ok"), FINISH))

    await conversation.say("hi")
    await conversation.say("yes")

    message = conversation.agent.posts[1].json["messages"][-1]
    assert (message["id"], message["parts"][1]) == (
        "m1",
        {"type": "reasoning", "text": "Hmm", "providerMetadata": signed},
    )
    assert message["parts"][2] == {
        "type": "dynamic-tool",
        "toolName": "f",
        "toolCallId": "c",
        "input": {},
        "state": "approval-responded",
        "approval": {"id": "a", "signature": "proof", "approved": True},
        "callProviderMetadata": signed,
    }


async def test_a_call_that_stop_cut_off_goes_back_closed_and_valid(scripted):
    cut = stream(tool("input-start", toolName="f"), tool("input-delta", inputTextDelta='{"a'), text("w1 "), HANG)
    conversation = scripted("vercel", cut, stream(text("Ok"), FINISH))

    await stopped(conversation)
    await conversation.say("again")

    part = conversation.agent.posts[1].json["messages"][1]["parts"][1]
    assert (part["state"], part["input"]) == ("output-error", {})


async def test_a_route_that_stores_history_gets_only_the_last_message(scripted):
    conversation = scripted("vercel", stream(text("Ok"), FINISH), options={"send": "last_message"})

    await conversation.say("one")
    await conversation.say("two")

    first, second = (post.json for post in conversation.agent.posts)
    assert (second["id"], second["message"]["content"], "messages" in second) == (first["id"], "two", False)
