"""What may differ between a recording and its replay, and what may not."""

import json
import random
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta, timezone

import pytest

from greenroom.core.errors import InputError
from greenroom.core.turn.recorded_call import RecordedCall, RecordedTool, now
from greenroom.tracing.replay.recording import Recording
from greenroom.tracing.replay.repeats import with_repeats, without_repeats
from tests.support.tracing import asking

THEN = datetime(2024, 2, 9, 15, 4, 5, 678000, timezone(timedelta(hours=-8)))
DICE = random.Random(1)
A, B, X, Y = (str(uuid.UUID(int=DICE.getrandbits(128), version=4)) for _ in range(4))
SPELLINGS = [
    datetime.isoformat,
    datetime.ctime,
    lambda at: str(at.replace(tzinfo=None)),
    lambda at: at.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    lambda at: at.astimezone(UTC).strftime("%a, %d %b %Y %H:%M:%S GMT"),
    lambda at: at.strftime("%A, %B %d, %Y at %I:%M %p"),
    lambda at: at.strftime("%Y-%m-%d (%A)"),
    lambda at: at.strftime("%d.%m.%Y %H:%M"),
    lambda at: at.strftime("%x %X"),
    lambda at: f"{at.month}/{at.day}/{at.year}",
    lambda at: json.dumps({"note": f"now:\n{at.date()}"}),
    lambda at: str(at.timestamp()),
    lambda at: str(int(at.timestamp() * 1000)),
]


def call(request, answer="ok", at=THEN, **more):
    request = asking(request) if isinstance(request, str) else request
    return RecordedCall("openai", "POST /chat/completions", request, body=answer, at=at, **more)


def reloaded(tmp_path, *parts):
    Recording(*parts).save(path := tmp_path / "a.recording.json")
    return Recording.load(path)


def event(text, **more):
    return f"data: {json.dumps({'choices': [{'delta': {'content': text}}], **more}, separators=(',', ':'))}\n\n"


@pytest.mark.parametrize("spell", SPELLINGS)
def test_a_reading_of_the_clock_may_differ_and_no_other_time(spell, tmp_path):
    def plays(recorded, sent, word="Now"):
        recording = reloaded(tmp_path, [call(f"Now: {spell(recorded)}.")])
        return recording.play(call(f"{word}: {spell(sent)}.")) is not None

    assert plays(THEN, now())
    assert plays(THEN, THEN)
    assert not plays(THEN, now(), "Due")
    assert not plays(THEN, now() + timedelta(days=2))
    assert not plays(THEN - timedelta(days=2), now())


def test_an_hour_off_or_a_weekday_alone_is_a_change():
    late = now() + timedelta(minutes=20)
    assert Recording([call(THEN.isoformat())]).play(call(late.isoformat())) is None
    assert Recording([call(f"{THEN:%H:%M}")]).play(call(f"{late:%H:%M}")) is None
    for days in (0, 1):
        then = now() - timedelta(days=2 + days)
        assert Recording([call(f"Closed on {then:%A}.", at=then)]).play(call(f"Closed on {now():%A}.")) is None


@pytest.mark.parametrize(
    ("recorded", "sent", "plays"),
    [
        (f"{A} {B} {A}", f"{X} {Y} {X}", True),
        (f"run_{A[:8]}", f"run_{X[:8]}", True),
        ("call_Qx7LmP2vRt9KdW4zHb6NcY1s", "call_aZ3kT8nBq5XwE1uJo7GfV2mD", True),
        (f"{A} {B} {A}", f"{X} {Y} {Y}", False),
        (f"{A} {B}", f"{X} {X}", False),
        (f"{A} {A}", f"{A} {X}", False),
        (f"{A} {B}", f"{B} {A}", False),
        (A, A[:-1] + "0", False),
        (A, "00000000-0000-0000-0000-000000000000", False),
        ("order 48151623", "order 90210777", False),
        ("DE89370400440532013000", "GB29NWBK60161331926819", False),
        ("getCustomerByIdAndName", "setSupplierByIdAndMail", False),
    ],
)
def test_fresh_ids_map_one_to_one(recorded, sent, plays):
    assert (Recording([call(recorded)]).play(call(sent)) is not None) == plays


def test_an_id_holds_for_the_whole_replay_and_is_mapped_in_what_the_agent_gets(tmp_path):
    stream = call(f"Open {A}", [event(A[:5]), event(A[5:]), event(f" {B}")], form="events")
    tool = RecordedTool("close", {"ticket": A}, {"closed": A})
    recording = reloaded(tmp_path, [stream, call(f"Close {A}", {"id": A}), call(f"See {B}")], [tool])

    assert recording.play(call(f"Open {X}")).body == [event(X[:5]), event(X[5:]), event(f" {B}")]
    assert recording.play(call(f"Close {Y}")) is None
    assert recording.play(call(f"Close {X}")).body == {"id": X}
    assert recording.play_tool("close", {"ticket": Y}) is None
    assert recording.play_tool("close", {"ticket": X}).result == {"closed": X}
    assert recording.play(call(f"See {Y}")) is None


def test_an_id_that_the_user_typed_is_not_fresh():
    recording = Recording([call(f"Refund {A}")])
    recording.hold_ids(f"Refund {X}")

    assert recording.play(call(f"Refund {X}")) is None


def test_a_diff_shows_the_change_and_not_the_clock_or_the_ids():
    recording = Recording([call(f"{THEN}\n\n\n{A}\n\n\nBe brief.")])

    lines = recording.mismatch(call(f"{now()}\n\n\n{X}\n\n\nBe wordy.")).splitlines()[3:]

    assert [line.partition(": ")[2] for line in lines if line[0] in "+-"] == ['"Be brief."', '"Be wordy."']


def exchange(*results):
    calls = [{"id": name, "function": {"name": "look", "arguments": f'{{"at": "{name}"}}'}} for name in "ab"]
    answers = [{"role": "tool", "tool_call_id": name, "content": text} for name, text in results]
    return {"messages": [{"role": "user", "content": "Hi"}, {"role": "assistant", "tool_calls": calls}, *answers]}


def test_parallel_results_may_come_in_any_order_but_not_change_places():
    recording = Recording([call(exchange(("a", "1"), ("b", "2")))])

    assert recording.play(call(exchange(("b", "2"), ("a", "1"))))
    assert recording.play(call(exchange(("a", "2"), ("b", "1")))) is None


def test_outcomes_that_no_framework_reported_are_read_from_the_requests():
    asked = exchange(("a", "1"), ("b", "2"))
    recording = Recording([call({"messages": asked["messages"][:1]}), call("Inside the tool"), call(asked)])

    assert recording.play_tool("look", {"at": "c"}, "b") is None
    assert recording.play_tool("look", {"at": "b", "depth": 1}, "b").result == "2"
    assert recording.spared == {1}


def test_equal_calls_of_a_tool_get_their_own_outcomes():
    recording = Recording([], [RecordedTool("roll", {}, n, call_id=f"c{n}") for n in (1, 2, 3)])

    assert [recording.play_tool("roll", {}, call_id).result for call_id in ("c2", None, None)] == [2, 1, 3]


@pytest.mark.slow
@pytest.mark.parametrize("as_one_text", [False, True])
def test_300_calls_with_a_growing_prompt_stay_small_and_come_back_whole(as_one_text, tmp_path):
    said = [
        f"Step {n} found nothing that the steps before it had not found, so the search goes on." for n in range(300)
    ]
    words = [event(f"w{n} ", created=1) for n in range(5)]

    def request(n):
        history = [" ".join(said[:n])] if as_one_text else said[:n]
        messages = [{"role": "user", "content": text} for text in (f"Call {n}", *history)]
        return {"messages": messages, "tools": [{"description": "Looks. " * 200}]}

    calls = [call(request(n), words, form="events") for n in range(300)]

    assert reloaded(tmp_path, calls).calls == calls
    text = (tmp_path / "a.recording.json").read_text()
    assert (len(text) < 300_000, text.count(said[70]), text.count('"w0 w1 w2 w3 w4 "')) == (True, 1 + as_one_text, 1)


def test_recording_again_after_a_change_in_one_line_of_the_prompt_changes_few_lines(tmp_path):
    def lines(rule, start):
        prompt = "".join(f"Rule {n}: {rule if n == 40 else 'be brief'}.\n" for n in range(100))
        requests = [{"system": prompt, "messages": [f"Step {m}" for m in range(n)]} for n in range(50)]
        calls = [replace(call(each), at=start + timedelta(seconds=n)) for n, each in enumerate(requests)]
        assert reloaded(tmp_path, calls).calls == calls
        return (tmp_path / "a.recording.json").read_text().splitlines()

    before, after = lines("be brief", THEN), lines("be kind", THEN + timedelta(days=1))

    changed = [new.strip() for old, new in zip(before, after, strict=True) if old != new]
    assert changed == ['"Rule 40: be kind.\\n",', '"at": "2024-02-10T15:04:05-08:00"']


def test_a_stream_of_json_lines_is_kept_short_too(tmp_path):
    lines = [f'{{"message":{{"content":"{piece}"}}}}\n' for piece in ("Pa", "r", "is", "")]

    assert reloaded(tmp_path, [call("Hi", lines, form="events")]).calls[0].body == lines
    assert '"Paris"' in (tmp_path / "a.recording.json").read_text()


def test_any_value_comes_back_from_its_short_form():
    def value(depth):
        kind = DICE.randrange(3 if depth else 1)
        if kind == 0:
            return DICE.choice([1, True, None, "", "a. " * 90, "line\n" * 60, "x" * 2500])
        items = [value(depth - 1) for _ in range(DICE.randrange(5))]
        return items if kind == 1 else {DICE.choice(["$same", "$$text", "$items", "a/b", "a", "0"]): v for v in items}

    for each in (value(4) for _ in range(200)):
        assert json.dumps(with_repeats(without_repeats(each))) == json.dumps(each)


def test_pointers_cannot_spell_more_than_memory_holds(tmp_path):
    doubling = {"0": ["x"], **{str(n): [{"$same": f"/{n - 1}"}] * 2 for n in range(1, 60)}}
    (path := tmp_path / "a.recording.json").write_text(json.dumps({"version": 2, **doubling, "calls": []}))

    with pytest.raises(InputError, match="is not a recording"):
        Recording.load(path)
