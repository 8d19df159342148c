"""Each way of failing has its own message, and keeps what had arrived."""

import gzip
import itertools

import pytest

from tests.support.fake_agent import DROP, END, HANG, Play, delta, says, sse, whole
from tests.support.processes import free_port

PAGE = "<!doctype html><title>Sign in</title>"
FAILURES = {
    "an error status": (
        whole({"error": {"message": "out of memory"}}, 500),
        "http",
        "HTTP 500 Internal Server Error: out of memory",
        "",
    ),
    "a wrong key": (whole({"detail": "bad key"}, 401), "auth", "greenroom secret set", ""),
    "a rate limit": (whole({"error": "slow down"}, 429, **{"Retry-After": "7"}), "rate_limit", "Wait 7 s", ""),
    "an unknown model": (whole({"error": "The model `m` does not exist"}, 404), "http", "Check the model's name", ""),
    "a page": (Play([PAGE], 200, {"Content-Type": "text/html"}), "invalid_reply", 'an HTML page titled "Sign in"', ""),
    "other JSON": (whole({"hello": 1}), "invalid_reply", "not the expected JSON", ""),
    "a broken frame": (Play([delta("So "), "data: {oops\n\n", END]), "invalid_reply", "not the expected JSON", "So "),
    "an error field": (Play([delta("So "), 'error: {"message": "full"}\n\n', END]), "agent", "full", "So "),
    "an error frame": (Play([delta("So "), sse({"type": "error", "message": "boom"}), END]), "agent", "boom", "So "),
    "an end in a second call": (Play([delta("So ", "tool_calls"), delta("it")]), "incomplete_reply", "closed", "So it"),
    "an early end": (Play([delta("So ")]), "incomplete_reply", "closed the stream before", "So "),
    "a lost connection": (Play([delta("So "), DROP]), "incomplete_reply", "was lost", "So "),
    "deep JSON": (
        Play([delta("So "), "data: " + "[" * 5000 + "]" * 5000 + "\n\n"]),
        "limit",
        "limits.nesting_depth",
        "So ",
    ),
}


@pytest.mark.parametrize(("play", "kind", "words", "kept"), FAILURES.values(), ids=FAILURES)
async def test_a_failure_names_its_cause_and_is_not_retried(play, kind, words, kept, fake_agent, chat):
    agent = fake_agent(play)

    turn = await chat(agent.url, protocol="openai").say("Hi")

    assert (turn.status, turn.error.kind, turn.text, len(agent.posts)) == ("failed", kind, kept, 1)
    assert words in turn.error.message


@pytest.mark.parametrize("protocol", [None, "openai"])
async def test_a_refused_connection_says_to_start_the_agent(protocol, chat):
    port = free_port()

    turn = await chat(f"http://localhost:{port}/v1", protocol=protocol).say("Hi")

    assert turn.error.kind == "connection"
    assert turn.error.message.startswith(f"The agent at http://localhost:{port} refused the connection. Start it")


@pytest.mark.parametrize("filler", [HANG, ": keep-alive\n\n", delta("")], ids=["nothing", "comments", "empty deltas"])
async def test_silence_fails_the_turn_and_keep_alives_do_not_count(filler, fake_agent, chat):
    agent = fake_agent(Play(itertools.chain([delta("So ")], itertools.cycle([filler, 0.05]))))

    turn = await chat(agent.url, protocol="openai", model="m", limits={"idle_timeout_s": 1.5}).say("Hi")

    assert (turn.text, turn.error.kind) == ("So ", "timeout")
    assert "sent nothing for 1.5 s" in turn.error.message
    assert "limits.idle_timeout_s" in turn.error.message


async def test_a_turn_that_keeps_streaming_ends_at_its_own_limit(fake_agent, chat):
    agent = fake_agent(Play(itertools.cycle([delta("."), 0.02])))

    turn = await chat(agent.url, protocol="openai", limits={"turn_timeout_s": 1.5}).say("Hi")

    assert turn.text.startswith(".")
    assert "limits.turn_timeout_s" in turn.error.message


async def test_the_reply_size_counts_content_and_not_framing(fake_agent, chat):
    agent = fake_agent(says(*"é" * 495), says(*"é" * 496))
    conversation = chat(agent.url, protocol="openai", limits={"reply_bytes": 990})

    at_limit, past_it = await conversation.say("Hi"), await conversation.say("Hi")

    assert (at_limit.status, past_it.status, past_it.text) == ("completed", "failed", "é" * 495)
    assert "limits.reply_bytes" in past_it.error.message


ENDLESS = {
    "reply": lambda: Play(itertools.repeat(delta("x" * 50_000))),
    "line": lambda: Play(itertools.chain(["data: "], itertools.repeat("x" * 100_000))),
    "event": lambda: Play(itertools.repeat("data: " + "x" * 100_000 + "\n")),
    "body": lambda: Play(itertools.chain(['{"a": "'], itertools.repeat("x" * 100_000))),
    "compression bomb": lambda: Play([gzip.compress(b'{"a": "' + b"x" * 10**8)], 200, {"Content-Encoding": "gzip"}),
}


@pytest.mark.parametrize("play", ENDLESS.values(), ids=ENDLESS)
def test_what_never_ends_stops_at_the_limit_under_a_cap_on_memory(play, fake_agent, capped_cli):
    (turn,) = capped_cli.turns(fake_agent(play()).url, "Hi", "--protocol", "openai")

    assert turn["error"]["kind"] == "limit"
    assert "limits.reply_bytes" in turn["error"]["message"]


async def test_forty_thousand_small_chunks_arrive_whole(fake_agent, chat):
    agent = fake_agent(Play([delta("ab") * 40_000, END]))

    turn = await chat(agent.url, protocol="openai").say("Hi")

    assert (turn.status, turn.text) == ("completed", "ab" * 40_000)


async def test_diagnostics_past_their_limit_are_dropped_and_the_turn_goes_on(fake_agent, chat):
    conversation = chat(fake_agent(says(*"a" * 500)).url, protocol="openai", limits={"trace_bytes": 5000})

    turn = await conversation.say("Hi")

    assert (turn.status, turn.text) == ("completed", "a" * 500)
    assert ["limits.trace_bytes" in part.text for part in turn.parts if part.kind == "log"] == [True]
    assert len(conversation.wire[-1].frames) < 50


@pytest.mark.parametrize(("setting", "value"), [("conversation_messages", 3), ("conversation_chars", 9)])
async def test_a_conversation_past_its_limit_is_not_sent(setting, value, fake_agent, chat):
    agent = fake_agent(says("Yes"))
    conversation = chat(agent.url, protocol="openai", limits={setting: value})

    turns = [await conversation.say(text) for text in ("One", "Two", "Six")]

    assert ([turn.status for turn in turns], len(agent.posts)) == (["completed", "completed", "failed"], 2)
    assert f"limits.{setting}" in turns[2].error.message


async def test_only_the_latest_messages_are_sent_when_that_is_set(fake_agent, chat):
    agent = fake_agent(says("Yes"))
    conversation = chat(agent.url, protocol="openai", limits={"history_messages": 4, "conversation_messages": 4})

    for text in ("One", "Two", "Three"):
        await conversation.say(text)

    assert [message["content"] for message in agent.posts[-1].json["messages"]] == ["Two", "Yes", "Three"]
