"""The browser's fold is held to the same files, by web/src/live/fold.test.ts."""

import json
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from greenroom.core.turn import Turn, TurnInput
from greenroom.core.turn.events import Event, PartSet, TextAppended
from greenroom.core.turn.fold import fold
from greenroom.core.turn.step_content import turn_stream

FIXTURES = sorted((Path(__file__).parents[1] / "fixtures" / "fold").glob("*.json"))
START = Turn(id="t", conversation_id="c", input=TurnInput(text="Hi"), trace_id="0", started_at="2026-01-01T00:00:00Z")


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.stem)
def test_events_give_the_same_turn_wherever_the_fold_resumes(path):
    case = json.loads(path.read_text(encoding="utf-8"))
    events = TypeAdapter(list[Event]).validate_python(case["events"])

    for cut in range(len(events) + 1):
        turn = fold(fold(START, events[:cut], cut), events[cut:], len(events)).model_dump(mode="json")

        assert {name: turn[name] for name in case["expected"]} == case["expected"]


def test_long_logs_are_neither_copied_by_the_fold_nor_written_in_one_piece():
    line = "x" * 100_000
    opened = [PartSet(part_id=each, fields={"kind": "log", "level": "info", "text": ""}) for each in "abc"]

    turn = fold(START, [*opened, *(TextAppended(part_id=each, text=line) for each in "abc")])

    written = list(turn_stream(turn))
    assert [part.text is line for part in turn.parts] == [True] * 3
    assert max(map(len, written)) < 101_000
    assert Turn.model_validate_json("".join(written)) == turn
