"""Holds a turn's logs and the content of its steps to `trace_bytes`. Passing it never fails a turn."""

from greenroom.core.json import jsontext
from greenroom.core.repeats import LARGE, SharedStrings
from greenroom.core.turn.events import Event, PartSet, StepSet
from greenroom.core.turn.step_content import CONTENT
from greenroom.core.turn.trace_room import RECORD_BYTES, Latest, charge
from greenroom.core.values import JsonObject

#: About the memory that a part takes beside its text.
_LOG_BYTES = 1000


class EventRoom:
    def __init__(self, room: int) -> None:
        self.has_dropped = False
        #: What came past the limit, and waits for the end of the turn.
        self._latest = Latest[Event](room)
        self._left = room
        self._strings = SharedStrings()
        self._logs_wait = False
        #: By step, the fields that have had to wait.
        self._waited: dict[str, set[str]] = {}

    def admits_log(self, part: PartSet) -> bool:
        size = _LOG_BYTES + len(part.fields["text"])
        self._logs_wait = self._logs_wait or not self._fits(size)
        if self._logs_wait:
            self._wait(part.part_id, part, size)
        return not self._logs_wait

    def step_fields(self, step_id: str, fields: JsonObject) -> JsonObject:
        """Those to set now."""
        now = dict(fields)
        for name in (name for name in CONTENT if name in fields):
            value, key = fields[name], (step_id, name)
            size = len(jsontext.dumps(value))
            new = charge(size - self._strings.repeated(value), size) if size >= LARGE else size
            if key in self._latest or not self._fits(new):
                self._wait(key, StepSet(step_id=step_id, fields={name: now.pop(name)}), RECORD_BYTES + size)
                if step_id not in self._waited:
                    now["content_dropped"] = True
                self._waited.setdefault(step_id, set()).add(name)
            elif size >= LARGE:
                now[name] = self._strings.share(value)
        return now

    def last_events(self) -> list[Event]:
        """What waited for the end of the turn. A step that gets all of its content loses its mark."""
        whole = [step_id for step_id, names in self._waited.items() if all((step_id, n) in self._latest for n in names)]
        self._waited.clear()
        return [*self._latest.take(), *(StepSet(step_id=each, fields={"content_dropped": False}) for each in whole)]

    def _fits(self, size: int) -> bool:
        if fits := size <= self._left:
            self._left -= size
        return fits

    def _wait(self, key: object, event: Event, size: int) -> None:
        if self._latest.add(key, event, size):
            self.has_dropped = True
