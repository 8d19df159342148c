"""Events in, a Turn out. The browser has a twin, and `tests/fixtures/fold` holds both to the same results."""

from collections.abc import Iterable, Sequence

from greenroom.core.json import jsontext
from greenroom.core.turn import ToolCall, Turn
from greenroom.core.turn.events import Event, PartRemoved, PartSet, StepSet, TextAppended, TurnEnded, TurnSet
from greenroom.core.turn.parts import Part, ToolCallPart
from greenroom.core.values import JsonObject


class Fold:
    def __init__(self, turn: Turn) -> None:
        self._start = turn
        self._fields = turn.model_dump()
        self._parts: dict[str, JsonObject] = {part["id"]: part for part in self._fields["parts"]}
        self._steps: dict[str, JsonObject] = {step["id"]: step for step in self._fields["steps"]}
        # Pieces are joined on reading, so that a long reply takes linear time.
        self._pieces: dict[str, list[str]] = {part_id: [part["text"]] for part_id, part in self._parts.items()}
        self._folded: Turn | None = None

    def apply(self, event: Event) -> None:
        self._folded = None
        if isinstance(event, TextAppended):
            self._pieces[event.part_id].append(event.text)
        elif isinstance(event, PartSet):
            self._parts.setdefault(event.part_id, {"id": event.part_id}).update(event.fields)
            if "text" in event.fields or event.part_id not in self._pieces:
                self._pieces[event.part_id] = [event.fields.get("text", "")]
        elif isinstance(event, PartRemoved):
            self._parts.pop(event.part_id, None)
        elif isinstance(event, StepSet):
            self._steps.setdefault(event.step_id, {"id": event.step_id}).update(event.fields)
        elif isinstance(event, TurnSet):
            self._fields.update(event.fields)
        elif isinstance(event, TurnEnded):
            self._fields.update(event.model_dump(exclude={"type"}))

    def turn(self, last_event_id: int | None = None) -> Turn:
        turn = self._folded = self._folded or self._fold()
        return turn if last_event_id is None else turn.model_copy(update={"last_event_id": last_event_id})

    def holds_the_same(self, other: "Fold") -> bool:
        """Much quicker than comparing their turns."""
        return (self._fields, self._steps, self._plain_parts()) == (other._fields, other._steps, other._plain_parts())

    def text_alone(self) -> Turn:
        """What is left when some other field has made the turn invalid."""
        texts = (part_id for part_id, part in self._parts.items() if part.get("kind") == "text")
        events = (PartSet(part_id=each, fields={"kind": "text", "text": self._text(each)}) for each in texts)
        return fold(self._start, events)

    def _plain_parts(self) -> list[JsonObject]:
        return [{**part, "text": self._text(part_id)} for part_id, part in self._parts.items()]

    def _text(self, part_id: str) -> str:
        """The joined text takes the place of its pieces, and one that came whole is not copied at all."""
        pieces = self._pieces[part_id]
        pieces[:] = ["".join(filter(None, pieces))]
        return pieces[0]

    def _fold(self) -> Turn:
        turn = Turn.model_validate({**self._fields, "parts": self._plain_parts(), "steps": list(self._steps.values())})
        derived = {
            "text": _joined(turn.parts, "text"),
            "reasoning": _joined(turn.parts, "reasoning"),
            "tool_calls": [_tool_call(part) for part in turn.parts if isinstance(part, ToolCallPart)],
        }
        return turn.model_copy(update=derived)


def fold(turn: Turn, events: Iterable[Event], last_event_id: int | None = None) -> Turn:
    state = Fold(turn)
    for event in events:
        state.apply(event)
    return state.turn(last_event_id)


def _joined(parts: Sequence[Part], kind: str) -> str:
    return "\n\n".join(part.text for part in parts if part.kind == kind and part.text.strip())


def _tool_call(part: ToolCallPart) -> ToolCall:
    return ToolCall(
        id=part.call_id,
        name=part.name,
        arguments=part.arguments,
        result=None if part.result is None else jsontext.parse_or_text(part.result),
        malformed=part.malformed,
        error=part.error,
        duration_ms=part.duration_ms,
        answered_by=part.answered_by,
    )
