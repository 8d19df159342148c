"""A turn that runs in this process. Viewers read its numbered events from a shared list, each at its own pace."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from greenroom.core.repeats import LARGE
from greenroom.core.scope import Scope
from greenroom.core.secrets.redaction import MASK
from greenroom.core.turn import Turn
from greenroom.core.turn.events import Event, TextAppended, TurnEnded
from greenroom.core.turn.wire import WireRecord
from greenroom.engine.plan import Plan
from greenroom.engine.services import Services
from greenroom.operations import unmasking
from greenroom.store.chat.originals import Unsealed
from greenroom.store.chat.turns import BATCH_CHARS, Numbered, Progress
from greenroom.store.vault import Vault

_BATCH = 500
_LET_GO = ""


class LiveTurn:
    def __init__(
        self, plan: Plan, services: Services, scope: Scope, vault: Vault, merge_s: Callable[[], float]
    ) -> None:
        from greenroom.engine.run import TurnRun

        self.id = plan.turn.id
        self.scope = scope
        self._vault = vault
        self._merge_s = merge_s
        self._unsaved_wire: list[WireRecord] = []
        self.run = TurnRun(plan, services, self._on_event, self._unsaved_wire.append)
        self.ended: Turn | None = None
        #: Its last commit has begun, so no batch may take it any more.
        self.is_ending = False
        self._events: list[Numbered] = []
        self._unmerged: list[Event] = []
        self._merge_timer: asyncio.Handle | None = None
        self._last_text = 0.0
        self._changed = asyncio.Event()
        self._saved = 0
        self._saved_wire = 0
        self._unconfirmed = False
        self._has_masks = False

    def snapshot(self) -> Turn:
        if self.ended:
            return self.ended
        self._number()
        # The ending is announced only once it is saved, so that the next message is never refused.
        return self.run.fold.turn(len(self._events)).model_copy(update={"status": "running", "error": None})

    async def events_after(self, after: int) -> list[Numbered] | None:
        """Waits for some. An empty list means that the turn has ended, and None that the next is only in the store."""
        while len(self._events) <= after and not self.ended:
            await self._changed.wait()
        batch, size = self._events[after : after + _BATCH], 0
        for count, (_, event) in enumerate(batch, 1):
            if event == _LET_GO:
                return batch[: count - 1] or None
            if (size := size + len(event)) >= BATCH_CHARS:
                return batch[:count]
        return batch

    async def wait(self) -> Turn:
        while not self.ended:
            await self._changed.wait()
        return self.ended

    def unsaved(self) -> Progress:
        is_retry, self._unconfirmed = self._unconfirmed, True
        events = self._events[self._saved :]
        # With the masks themselves, so that a turn whose server dies can be continued too.
        is_due = (self.is_ending and self._has_masks) or any(MASK.search(event) for _, event in events)
        sealed = self._sealed() if is_due else None
        return Progress(self.id, events, list(self._unsaved_wire), self._saved_wire, is_retry, sealed)

    def mark_saved(self, progress: Progress) -> None:
        self._unconfirmed = False
        self._saved += len(progress.events)
        # Such an event holds a step's whole request, which mostly repeats the one before.
        for event_id in (event_id for event_id, event in progress.events if len(event) >= LARGE):
            self._events[event_id - 1] = event_id, _LET_GO
        self._saved_wire += len(progress.wire)
        del self._unsaved_wire[: len(progress.wire)]

    def ending(self, turn: Turn) -> tuple[Turn, Progress]:
        """The turn and the rest of its events as they are to be saved."""
        self._number()
        last = (
            len(self._events) + 1,
            TurnEnded(status=turn.status, error=turn.error, latency_ms=turn.latency_ms).model_dump_json(),
        )
        rest = self.unsaved()
        return turn.model_copy(update={"last_event_id": last[0]}), replace(rest, events=[*rest.events, last])

    def announce_end(self, turn: Turn, rest: Progress) -> None:
        self._events.append(rest.events[-1])
        self.ended = turn
        self._wake()

    def _sealed(self) -> dict[str, Unsealed] | None:
        run, self._has_masks = self.run, True
        try:
            return unmasking.sealed(self._vault, run.plan.target, run.fold.turn(), run.unmasked(), run.redactor)
        except (ValueError, RecursionError):  # An adapter wrote what no turn can hold. The turn's end deals with that.
            return None

    def _on_event(self, event: Event) -> None:
        if isinstance(event, TurnEnded):
            return
        self._unmerged.append(event)
        if self._merge_timer is None:
            loop = asyncio.get_running_loop()
            # Text after a quiet moment goes at once; only pieces that come quickly are merged.
            wait_s = self._last_text + self._merge_s() - time.monotonic()
            self._merge_timer = loop.call_later(wait_s, self._number) if wait_s > 0 else loop.call_soon(self._number)

    def _number(self) -> None:
        if self._merge_timer:
            self._merge_timer.cancel()
        events, self._unmerged, self._merge_timer = self._unmerged, [], None
        pieces: list[str] = []
        for event, following in zip(events, [*events[1:], None], strict=False):
            if isinstance(event, TextAppended):
                self._last_text = time.monotonic()
                pieces.append(event.text)
                if isinstance(following, TextAppended) and following.part_id == event.part_id:
                    continue
                event, pieces = TextAppended(part_id=event.part_id, text="".join(pieces)), []
            self._events.append((len(self._events) + 1, event.model_dump_json()))
        self._wake()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
