"""Traced steps of turns that are stored nowhere, such as a test's."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace

from greenroom.core.limits import Limits
from greenroom.core.trace_room import within_room
from greenroom.core.turn import Step, Turn
from greenroom.tracing.inlet import Traced
from greenroom.tracing.merge import with_traced
from greenroom.tracing.placing import Candidate

_ROOT_SPAN_WAIT_S = 3
_FIRST_SPAN_WAIT_S = 0.5


@dataclass
class _Watched:
    candidate: Candidate
    room: int
    steps: dict[str, Step] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    used: int = 0

    def keep(self, step: Step) -> None:
        others = self.used - self.sizes.get(step.id, 0)
        if kept := within_room(step, others, self.room):
            self.steps[step.id], self.sizes[step.id] = kept[0], len(kept[1])
            self.used = others + len(kept[1])


class MemoryLedger:
    def __init__(self) -> None:
        self._turns: dict[str, _Watched] = {}
        self._changed = asyncio.Condition()
        #: Unknown until the first turn has waited for some.
        self._exports_spans: bool | None = None

    def __contains__(self, turn_id: object) -> bool:
        return turn_id in self._turns

    async def candidates(self, trace_ids: Collection[str], since: float | None) -> list[Candidate]:
        return [watched.candidate for watched in self._turns.values()]

    async def add(self, traced: Sequence[Traced]) -> None:
        for turn_id, step, trace_id in traced:
            if watched := self._turns.get(turn_id or ""):
                watched.keep(step)
                if trace_id:
                    self._exports_spans = True
                    watched.candidate = replace(watched.candidate, adopted=watched.candidate.adopted | {trace_id})
        await self._announce()

    @asynccontextmanager
    async def running(self, turn: Turn) -> AsyncIterator[None]:
        """Waits while another turn says the same, because their model calls could not be told apart."""
        new = Candidate.of(turn)

        def is_distinct() -> bool:
            others = (watched.candidate for watched in self._turns.values())
            return not any(other.ended is None and other.message == new.message for other in others)

        async with self._changed:
            await self._changed.wait_for(is_distinct)
            room = Limits.model_validate(turn.agent.get("limits", {})).trace_bytes
            watched = self._turns[turn.id] = _Watched(replace(new, started=time.time(), ended=None), room)
        try:
            yield
        except BaseException:
            del self._turns[turn.id]
            raise
        finally:
            watched.candidate = replace(watched.candidate, ended=time.time())
            await self._announce()

    async def traced(self, turn: Turn) -> Turn:
        """The ended turn with its traced steps, once. Exporters batch, so it waits briefly for the root span."""
        watched = self._turns.get(turn.id)
        if watched is None:
            return turn
        watched.candidate = replace(watched.candidate, sessions=Candidate.of(turn).sessions)
        try:
            if self._exports_spans is None:
                await self._wait(_FIRST_SPAN_WAIT_S, turn, watched)
                self._exports_spans = bool(self._exports_spans)
            if self._exports_spans:
                await self._wait(_ROOT_SPAN_WAIT_S, turn, watched)
        finally:
            del self._turns[turn.id]
        return with_traced(turn, watched.steps.values())

    async def _wait(self, seconds: float, turn: Turn, watched: _Watched) -> None:
        tops = {None, *(step.id for step in turn.steps[:1])}

        def has_root_span() -> bool:
            return any(step.source == "span" and step.parent_id in tops for step in watched.steps.values())

        with suppress(TimeoutError):
            async with asyncio.timeout(seconds), self._changed:
                await self._changed.wait_for(has_root_span)

    async def _announce(self) -> None:
        async with self._changed:
            self._changed.notify_all()
