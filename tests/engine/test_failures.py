"""Each way of failing has its own message, and keeps what had arrived."""

import itertools

import pytest

from tests.support.fake_agent import DROP, END, HANG, Play, delta, sse, whole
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
@pytest.mark.slow
async def test_silence_fails_the_turn_and_keep_alives_do_not_count(filler, fake_agent, chat):
    agent = fake_agent(Play(itertools.chain([delta("So ")], itertools.cycle([filler, 0.05]))))

    turn = await chat(agent.url, protocol="openai", model="m", limits={"idle_timeout_s": 1.5}).say("Hi")

    assert (turn.text, turn.error.kind) == ("So ", "timeout")
    assert "sent nothing for 1.5 s" in turn.error.message
    assert "limits.idle_timeout_s" in turn.error.message
