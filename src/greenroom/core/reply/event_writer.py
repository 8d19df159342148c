"""Turns writes into events, keeps the turn's clock, and counts sizes against the limits."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext
from greenroom.core.limits import Limits
from greenroom.core.reply.event_room import EventRoom
from greenroom.core.turn import StepKind
from greenroom.core.turn.events import Event, PartRemoved, PartSet, StepSet, TextAppended, TurnSet
from greenroom.core.turn.wire import WireRecord
from greenroom.core.values import Json, JsonObject, short_id, timestamp

_NOT_KEPT = "Some wire frames, logs or steps' content were not kept. To keep more, raise limits.trace_bytes."
_RECORD_OVERHEAD = 100  # so that an endless run of empty records is bounded too
_FREE_PARTS = 5000
_RECORD_BYTES = 200  # so that an endless run of empty records is bounded too
_PROMPT_UPDATES = 32
_LIVE_BYTES = 8_000_000
#: A state is held by the decoder, by its event, by the turn and by a step.
_COPIES = 4


class EventWriter:
    def __init__(
        self, limits: Limits, on_event: Callable[[Event], None], on_wire: Callable[[WireRecord], None]
    ) -> None:
        self.limits = limits
        self.round = 0
        self.author: str | None = None
        self.step_id: str | None = None
        self.last_progress = time.monotonic()
        self.idle_clock_runs = True
        self._on_event = on_event
        self._on_wire = on_wire
        self._start = time.perf_counter()
        self._has_content = False
        self._parts = 0
        self._reply_bytes = 0
        self._trace = EventRoom(limits.trace_bytes)
        self._open_steps: dict[str, float] = {}

    def now_ms(self) -> float:
        return round((time.perf_counter() - self._start) * 1000, 1)

    def since(self, at_ms: float) -> float:
        return round(self.now_ms() - at_ms, 1)

    def progress(self) -> None:
        self.last_progress = time.monotonic()

    @contextmanager
    def not_waiting(self) -> Iterator[None]:
        """For Greenroom's own work, which is no silence of the agent's."""
        self.idle_clock_runs = False
        try:
            yield
        finally:
            self.idle_clock_runs = True
            self.progress()

    def new_part(self, kind: Literal["text", "reasoning", "tool_call", "file"], **fields: Json) -> str:
        self._parts += 1
        self.spend(_RECORD_OVERHEAD if self._parts > _FREE_PARTS else 0)
        # A continued call may be Greenroom's own note of a result that the user typed.
        if not self._has_content and not fields.get("continued"):
            self._has_content = True
            self.set_turn(first_token_ms=self.now_ms())
        self.set_part(part_id := short_id(), **self._opening(kind, **fields))
        return part_id

    def set_part(self, part_id: str, **fields: Json) -> None:
        self._emit(PartSet(part_id=part_id, fields=jsontext.clean(fields)))

    def remove_part(self, part_id: str) -> None:
        self._emit(PartRemoved(part_id=part_id))

    def append(self, part_id: str, text: str) -> None:
        """What fits under the reply size limit is kept, even from the piece that passes it."""
        text = jsontext.clean_text(text)
        size, room = byte_size(text), self.limits.reply_bytes - self._reply_bytes
        kept = text if size <= room else text.encode()[: max(room, 0)].decode(errors="ignore")
        if kept:
            self._emit(TextAppended(part_id=part_id, text=kept))
        self.spend(size)

    def spend(self, size: int) -> None:
        self._reply_bytes += size
        if size > 0 and self._reply_bytes > self.limits.reply_bytes:
            raise reply_too_large(self.limits)

    def set_turn(self, **fields: Json) -> None:
        self._emit(TurnSet(fields=jsontext.clean(fields)))

    def start_step(self, kind: StepKind, name: str, fields: JsonObject) -> str:
        fields = dict(fields)
        step_id = fields.pop("id", None) or short_id()
        self._open_steps[step_id] = self.now_ms()
        opening = {"kind": kind, "name": name, "parent_id": self.step_id, "started_at": timestamp()}
        self.set_step(step_id, {**opening, **fields})
        return step_id

    def set_step(self, step_id: str, fields: JsonObject) -> None:
        self.progress()
        if kept := self._trace.step_fields(step_id, jsontext.clean(fields)):
            self._emit(StepSet(step_id=step_id, fields=kept))

    def is_open(self, step_id: str) -> bool:
        return step_id in self._open_steps

    def open_steps(self) -> list[str]:
        return list(self._open_steps)

    def end_step(self, step_id: str, fields: JsonObject) -> None:
        if (started := self._open_steps.pop(step_id, None)) is not None:
            self.set_step(step_id, {"duration_ms": self.since(started), **fields})

    def wire(self, record: WireRecord) -> None:
        self._on_wire(record)

    def log(self, text: str, level: str) -> None:
        part = PartSet(part_id=short_id(), fields=jsontext.clean(self._opening("log", text=text, level=level)))
        if self._trace.admits_log(part):
            self._emit(part)

    def end_trace(self, *, has_dropped_wire: bool = False) -> None:
        """Writes the logs and the steps' content that came past `trace_bytes` and waited for the end of the turn."""
        if self._trace.has_dropped or has_dropped_wire:
            self.set_part(short_id(), **self._opening("log", text=_NOT_KEPT, level="warning"))
        for event in self._trace.last_events():
            self._emit(event)

    def _opening(self, kind: str, **fields: Json) -> JsonObject:
        where = {"at_ms": self.now_ms(), "round": self.round, "step_id": self.step_id, "author": self.author}
        return {"kind": kind, **where, **fields}

    def _emit(self, event: Event) -> None:
        self.progress()
        self._on_event(event)


def byte_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def reply_too_large(limits: Limits) -> TurnError:
    return TurnError(
        "limit",
        f"The reply passed the limit of {limits.reply_bytes:,} bytes. What had arrived is kept. "
        "To allow more, raise limits.reply_bytes.",
    )


class Overhead:
    """Counts what a turn holds beside its reply and its trace, so that no kind of frame can fill the memory."""

    def __init__(self, limits: Limits) -> None:
        self._most = limits.overhead_bytes
        self._held = 0

    def add(self, size: int = 0) -> None:
        self._held += _RECORD_BYTES + size
        self.check(self._held)

    def keep(self, value: Json) -> None:
        self.add(len(jsontext.as_text(value)))

    def check(self, size: int) -> None:
        if size > self._most:
            raise TurnError(
                "limit",
                f"What the agent sent beside its reply (state, signatures, text that it took back) passed the limit of "
                f"{self._most:,} bytes. What had arrived is kept. To allow more, raise limits.overhead_bytes.",
            )


class Updates:
    """Fields that an agent sets again and again, such as a state that grows with each token.

    The first updates of a field go out at once, later ones ever more seldom, and the last with `flush`.
    Each carries the whole value, so sending them all would take quadratic time and memory.
    """

    def __init__(self, writer: EventWriter, overhead: Overhead) -> None:
        self._writer = writer
        self._overhead = overhead
        self._counts: Counter[tuple[str | None, str]] = Counter()
        self._waiting: dict[str | None, JsonObject] = defaultdict(dict)
        self._live_bytes = 0

    def set(self, step_id: str | None, fields: JsonObject) -> None:
        """With no step, the fields are the turn's. A value that is costly to make may be given as a function."""
        self._writer.progress()
        waiting, due = self._waiting[step_id], {}
        for name, value in fields.items():
            waiting.pop(name, None)
            count = self._counts[step_id, name] = self._counts[step_id, name] + 1
            if count == 1 or (_is_due(count) and self._fits(value)):
                due[name] = value
            else:
                waiting[name] = value
        self._send(step_id, due)

    def flush(self, step_id: str | None) -> None:
        self._send(step_id, self._waiting.pop(step_id, {}))

    def flush_all(self) -> None:
        for step_id in list(self._waiting):
            self.flush(step_id)

    def _fits(self, value: Json) -> bool:
        size = len(jsontext.dumps(_made(value)))
        self._overhead.check(size * _COPIES)
        self._live_bytes += size
        return self._live_bytes <= _LIVE_BYTES

    def _send(self, step_id: str | None, fields: JsonObject) -> None:
        made = {name: _made(value) for name, value in fields.items()}
        if made and step_id:
            self._writer.set_step(step_id, made)
        elif made:
            self._writer.set_turn(**made)


def _is_due(count: int) -> bool:
    """After the first few, four times for each doubling."""
    return count <= _PROMPT_UPDATES or count % (1 << (count.bit_length() - 3)) == 0


def _made(value: Json) -> Json:
    return value() if callable(value) else value
