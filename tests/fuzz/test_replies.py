"""Real conversations with something changed in what the agent sent, through the whole engine."""

import asyncio
import gzip
import json
from functools import partial
from pathlib import Path

import pytest
from hypothesis import note

from greenroom.core.json.jsontext import clean_text
from greenroom.core.turn import Turn
from greenroom.core.turn.events import TurnEnded
from greenroom.operations.exports.markdown import as_markdown
from greenroom.store.chat.conversations import ConversationRecord
from greenroom.testing.authoring.drafting import draft
from greenroom.testing.format.case import parse_case
from tests.fuzz import tapes
from tests.fuzz.effort import fuzzed
from tests.fuzz.mutation import cut, garbled, mutated_text, strictly_read, words_in
from tests.fuzz.tapes import Player, converse
from tests.fuzz.written_tapes import written_tapes

RECORDED = json.loads(gzip.decompress(tapes.FILE.read_bytes()))
TAPES = [*RECORDED, *written_tapes()]
RARE_FRAMES = json.loads((Path(__file__).parents[1] / "fixtures" / "framework_frames.json").read_text("utf-8"))
MEDIA_TYPES = ("application/json", "application/x-ndjson", "text/event-stream", "text/plain", "text/html")
each_protocol = pytest.mark.parametrize("protocol", sorted({tape["agent"]["protocol"] for tape in TAPES}))


def spoiled_tape(protocol, random):
    tape = json.loads(json.dumps(random.choice([tape for tape in TAPES if tape["agent"]["protocol"] == protocol])))
    source = (
        "models/apis" if protocol in ("openai", "responses", "anthropic") else f"protocols/{protocol.replace('-', '_')}"
    )
    words = words_in(source, *(["protocols/vercel"] * (protocol == "cloudflare")))
    rare = [f"event: {name}\ndata: {json.dumps(data)}\n\n" for name, data in RARE_FRAMES.get(protocol, [])]
    # An agent that never finishes is polled until this runs out.
    tape["agent"]["limits"] = {"idle_timeout_s": 2, "work_timeout_s": 2}
    for _ in range(random.choice([1, 2, 4])):
        exchange = random.choice([each for each in tape["exchanges"] if each["frames"]] or tape["exchanges"])
        frames, way = exchange["frames"], random.randrange(20)
        at = random.randrange(len(frames) or 1)
        if way == 0 or not frames:
            exchange["status"] = random.choice([200, 204, 307, 400, 404, 409, 422, 500])
            exchange["location"] = clean_text(garbled("http://agent.invalid/a", random, ["[", ":"]))
        elif way == 7:
            charset = random.choice(["utf-16", "latin-1", "idna", "hex", "unicode_escape", "none"])
            exchange["type"] = f"{random.choice(MEDIA_TYPES)}; charset={charset}"
            frames[at] = garbled(frames[at], random, ["\udfff", "\\udfff"])
        elif way == 1:
            del frames[at]
        elif way < 6:
            frames.insert(at, mutated_text(random.choice([*rare, *frames]), random, words))
        elif way == 6:
            frames.insert(at, random.choice(frames))
        else:
            frames[at] = mutated_text(frames[at], random, words)
        note(f"{exchange['route']} {exchange.get('status')}: {frames[at : at + 1]!r:.3000}")
    return tape


def assert_sound(turn, events, wire):
    assert turn.error is None or turn.error.kind != "internal", [part.text for part in turn.parts if part.kind == "log"]
    stored = turn.model_dump_json()
    assert Turn.model_validate_json(stored) == turn
    for value in (turn, *events, *wire):
        strictly_read(value.model_dump_json())
    assert not events or isinstance(events[-1], TurnEnded)


def test_the_tapes_play_as_they_were_recorded():
    for tape in RECORDED:
        results = asyncio.run(converse(tape, Player(tape["exchanges"])))

        assert [turn.text for turn, *_ in results] == tape["texts"]


@pytest.mark.slow
@each_protocol
@fuzzed(15)
def test_any_reply_ends_in_a_turn_that_can_be_stored_and_exported(protocol, random):
    tape = spoiled_tape(protocol, random)

    results = asyncio.run(converse(tape, Player(tape["exchanges"])))

    for result in results:
        assert_sound(*result)
    turns = [turn for turn, *_ in results[: len(tape["script"])]]
    as_markdown(ConversationRecord(id="c", agent_id="a", agent_name="bot"), turns, None).encode()
    parse_case(draft("A test", {"agent": "bot"}, turns, [{}] * len(turns), {}), "a.greenroom.yaml")


@each_protocol
@fuzzed(5)
def test_where_the_bytes_are_cut_changes_nothing(protocol, random):
    def outcome(network):
        return [
            (turn.status, turn.error and turn.error.kind, turn.text, turn.reasoning, turn.usage, calls_in(turn))
            for turn, *_ in asyncio.run(converse(tape, network))
        ]

    def calls_in(turn):
        return [call.model_dump(exclude={"id", "duration_ms"}) for call in turn.tool_calls]

    tape = spoiled_tape(protocol, random)

    assert outcome(Player(tape["exchanges"], partial(cut, random=random))) == outcome(Player(tape["exchanges"]))


@fuzzed(30)
def test_detection_survives_any_answer(random):
    tape = spoiled_tape(random.choice(["a2a", "adk", "cloudflare", "langgraph", "rest"]), random)
    tape = {**tape, "agent": {**tape["agent"], "protocol": None}, "script": ["Hello"], "held": False}
    status = random.choice([200, 200, 404, 405, 422])
    complaint = mutated_text('{"detail": [{"loc": ["body", "message"], "msg": "Field required"}]}', random)
    tape["exchanges"].append({"route": "", "status": 422, "type": "application/json", "frames": [complaint]})

    class AnswersEverything(Player):
        def _next(self, method, url):
            found = super()._next(method, url)
            return found if found["frames"] else {**found, **random.choice(tape["exchanges"]), "status": status}

    assert_sound(*asyncio.run(converse(tape, AnswersEverything(tape["exchanges"])))[0])
