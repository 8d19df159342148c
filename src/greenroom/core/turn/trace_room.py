"""What a turn keeps past `trace_bytes`: as much again of the latest, and the outline of what is between."""

from collections import OrderedDict
from typing import Generic, TypeVar

from greenroom.core.turn import NOT_IN_A_BRIEF, Gap, Step

T = TypeVar("T")

#: What a record counts beside its content, so that an endless run of empty ones is bounded too.
RECORD_BYTES = 100
_REPEATS_A_BYTE = 32
_NOT_KEPT = {"greenroom.note": "This step's content was not kept. To keep more, raise limits.trace_bytes."}
#: Beyond the limit, for the outline: some 25,000 steps.
_OUTLINE_BYTES = 8_000_000
#: Beyond the limit, for what verdicts rest on: which tools were called with what, and each model call's tokens.
_EVIDENCE_BYTES = 64_000_000
_TOO_MUCH = f"The turn's tool and model calls passed {_EVIDENCE_BYTES:,} bytes, and some later ones were not kept."


class Latest(Generic[T]):
    """The newest things that together fit in `room`."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._used = 0
        self._held: OrderedDict[object, tuple[T, int]] = OrderedDict()

    def __contains__(self, key: object) -> bool:
        return key in self._held

    def add(self, key: object, item: T, size: int) -> list[T]:
        """It replaces one with the same key. Returns what no longer fits, oldest first."""
        self._used -= self._held.pop(key, (item, 0))[1]
        if size > self._room:
            return [item]
        self._held[key] = item, size
        self._used += size
        pushed_out = []
        while self._used > self._room:
            oldest, its_size = self._held.popitem(last=False)[1]
            self._used -= its_size
            pushed_out.append(oldest)
        return pushed_out

    def take(self) -> list[T]:
        """Oldest first."""
        items, self._held, self._used = [item for item, _ in self._held.values()], OrderedDict(), 0
        return items


def charge(new: int, size: int) -> int:
    """Repeats count a little, so that an endless run of them is bounded too."""
    return max(new, size // _REPEATS_A_BYTE)


def outline_of(step: Step, used: int, room: int) -> tuple[Step, int] | None:
    """What stays of a traced step that there is no room for, and its size."""
    is_evidence = step.kind in ("tool", "model") or bool(step.gaps)
    if not is_evidence and used > room + _OUTLINE_BYTES:
        return None
    marks = {"attributes": _NOT_KEPT, "content_dropped": step.kind != "tool"}
    bare = step.model_copy(update={**dict.fromkeys(bulky_fields(step)), **marks})
    if used + (size := len(bare.model_dump_json())) <= room + _EVIDENCE_BYTES:
        return bare, size
    gaps = [Gap(about=about, cause="unread", message=_TOO_MUCH) for about in ("tool_calls", "usage")]
    return Step(id="not-kept", started_at=step.started_at, source="tap", gaps=gaps), 0


def bulky_fields(step: Step) -> set[str]:
    """What a brief step leaves out. A tool's arguments and result are part of the turn's calls."""
    return {"attributes"} if step.kind == "tool" else set(NOT_IN_A_BRIEF)
