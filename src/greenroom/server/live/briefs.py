"""Keeps what a tab is sent of a running turn in proportion to what is new in it."""

from greenroom.core.json import jsontext
from greenroom.core.turn import NOT_IN_A_BRIEF, Turn
from greenroom.core.values import JsonObject

_LISTS = ("steps", "parts", "tool_calls")


def brief_event(event: str) -> str:
    """An event's JSON, without a step's request and response."""
    if not event.startswith('{"type":"step_set"'):
        return event
    whole = jsontext.loads(event, depth=1000)
    fields = {name: value for name, value in whole["fields"].items() if name not in NOT_IN_A_BRIEF}
    return jsontext.dumps({**whole, "fields": fields})


class TurnDifferences:
    """Writes each copy of a turn as what differs from the copy before. web/src/live/merge.ts reads it."""

    def __init__(self) -> None:
        self._last: JsonObject = {}

    def message(self, turn: Turn) -> str:
        """A field that is the same is left out. In a list, `[start, end]` stands for those items of the last copy."""
        before, self._last = self._last, turn.model_dump(mode="json")
        fields = {name: value for name, value in self._last.items() if name not in before or before[name] != value}
        fields |= {name: _with_ranges(before.get(name, []), fields[name]) for name in _LISTS if name in fields}
        return jsontext.dumps({"type": "traced", "conversation_id": turn.conversation_id, "fields": fields})


def _with_ranges(before: list[JsonObject], items: list[JsonObject]) -> list[JsonObject | list[int]]:
    places = {item["id"]: place for place, item in enumerate(before)}
    written: list[JsonObject | list[int]] = []
    for item in items:
        place = places.get(item["id"])
        if place is None or before[place] != item:
            written.append(item)
        elif written and isinstance(last := written[-1], list) and last[1] == place:
            last[1] += 1
        else:
            written.append([place, place + 1])
    return written
