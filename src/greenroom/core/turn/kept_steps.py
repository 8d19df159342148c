"""The traced steps of a turn that is kept in memory, held to `trace_bytes` as a stored turn's are."""

from greenroom.core.repeats import LARGE, SharedStrings
from greenroom.core.turn import Step
from greenroom.core.turn.trace_room import Latest, outline_of


class KeptSteps:
    def __init__(self, room: int) -> None:
        self._room = room
        self._used = 0
        self._steps: dict[str, Step] = {}
        self._sizes: dict[str, int] = {}
        self._strings = SharedStrings()
        self._latest = Latest[Step](room)

    def all(self) -> list[Step]:
        return list(self._steps.values())

    def add(self, step: Step) -> None:
        """It replaces one with the same id."""
        size = whole_size = len(step.model_dump_json())
        if shares := size >= LARGE and step.kind != "tool":
            # What it shares may be what an earlier form of it was charged for.
            size += self._sizes.get(step.id, 0) - self._strings.repeated(step.request)
        if step.id not in self._latest and self._used - self._sizes.get(step.id, 0) + size <= self._room:
            self._keep(step.model_copy(update={"request": self._strings.share(step.request)}) if shares else step, size)
            return
        self._steps[step.id] = step
        for older in self._latest.add(step.id, step, whole_size):
            kept = outline_of(older, self._used, self._room)
            if not kept or kept[0].id != older.id:
                del self._steps[older.id]
            if kept:
                self._keep(kept[0], max(kept[1], self._sizes.get(kept[0].id, 0)))

    def _keep(self, step: Step, size: int) -> None:
        self._used += size - self._sizes.get(step.id, 0)
        self._steps[step.id], self._sizes[step.id] = step, size
