from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenroom.core.agent import Agent
from greenroom.core.secrets import credentials
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.secrets.streaming import MASKED_FRAME, StreamRedactor
from greenroom.core.turn.events import TextAppended
from greenroom.core.turn.wire import FrameAdded
from tests.support.fake_agent import calls, says

SECRET = "sk-sk-12345-sk"


def stream(pieces):
    events, frames = [], []
    redactor = StreamRedactor(Redactor({SECRET: "KEY"}), events.append, frames.append)
    for piece in pieces:
        redactor.wire(FrameAdded("x", 0, "received", piece))
        redactor.event(TextAppended(part_id="p", text=piece))
    redactor.flush()
    return "".join(event.text for event in events), [frame.data for frame in frames]


@given(cuts=st.lists(st.integers(0, 60), max_size=20))
def test_a_secret_is_removed_wherever_the_stream_is_cut(cuts):
    text = f"ask sk-{SECRET}{SECRET} or sk-sk-1 s"
    edges = [0, *sorted(cuts), len(text)]

    shown, frames = stream([text[start:end] for start, end in pairwise(edges) if text[start:end]])

    assert shown == "ask sk-[redacted:KEY][redacted:KEY] or sk-sk-1 s"
    assert "12345" not in "".join(frames)


def test_only_the_frames_that_a_secret_spans_are_masked():
    _, frames = stream(["yes", " then sk-sk", "-123", "45-sk.", " Done"])

    assert frames == ["yes", MASKED_FRAME, MASKED_FRAME, MASKED_FRAME, " Done"]


def test_a_stream_cut_near_the_end_of_a_secret_does_not_give_it_away():
    assert stream(["It is sk-sk-12345-s"]) == ("It is [redacted:SECRET]", [MASKED_FRAME])


@pytest.mark.parametrize(
    ("settings", "secrets"),
    [
        (
            {
                "headers": {
                    "Authorization": "Bearer abc123",
                    "X-Tenant": "production",
                    "Accept": "application/vnd.api+json",
                }
            },
            ["abc123"],
        ),
        ({"headers": {"X-Custom": "hunter2hunter2"}}, ["hunter2hunter2"]),
        ({"headers": {"Authorization": "Basic YTpwYXNzd29yZA=="}}, ["YTpwYXNzd29yZA==", "password"]),
        (
            {"url": "http://a:p%40ssword@host/?apiKey=k12345&api-version=2024-10-21"},
            ["p@ssword", "YTpwQHNzd29yZA==", "k12345"],
        ),
        ({"url": "http://key12345:@host"}, ["key12345", "a2V5MTIzNDU6"]),
        ({"headers": {"X-User-Id": "customer-4711"}, "body": {"sort_key": "created_at"}}, []),
        ({"tap": {"openai": "http://host/v1?key=k12345"}}, ["k12345"]),
        ({"params": {"token": "t12345", "tenantId": "acme-corp"}}, ["t12345"]),
        ({"body": {"auth": {"client_secret": "c12345"}, "max_tokens": "100000", "author": "Austen"}}, ["c12345"]),
    ],
)
def test_credentials_are_told_from_other_settings(settings, secrets):
    assert list(credentials.secrets_of(Agent(**settings))) == secrets


def test_a_secret_is_known_when_escaped_and_a_short_one_is_masked_only_by_name():
    redactor = Redactor({'a"b/c d': "KEY", "bad": "TOKEN"})

    assert redactor.text('a\\"b/c d a%22b%2Fc%20d not bad') == "[redacted:KEY] [redacted:KEY] not bad"
    assert redactor.url("http://host/?token=bad&q=bad") == "http://host/?token=[redacted:TOKEN]&q=bad"


@pytest.mark.parametrize("password", ["completed", "tool_call", "response", "duration", "answered"])
async def test_a_password_that_is_one_of_greenrooms_own_words_is_masked_and_breaks_nothing(password, fake_agent, chat):
    agent = fake_agent(calls(("look", {"for": password})), says(f"It is {password}."))
    conversation = chat(agent.url, protocol="openai", secret_values={"WEAK": password})

    turn = await conversation.say(f"Find {password}", mocks={"look": {"result": "found"}})

    assert (turn.status, turn.input.text, turn.text) == ("completed", "Find [redacted:WEAK]", "It is [redacted:WEAK].")
    assert [(call.arguments, call.answered_by) for call in turn.tool_calls] == [({"for": "[redacted:WEAK]"}, "mock")]
    assert all(step.response is not None and step.duration_ms is not None for step in turn.steps)
