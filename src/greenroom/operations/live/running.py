"""A process owns its running turns: it saves them a few times a second, and ends those whose owner has died."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from greenroom.core.errors import ErrorKind, StorageError, TurnError
from greenroom.core.scope import Scope
from greenroom.core.turn import Failure, Step, Turn
from greenroom.core.turn.recording import TurnRecording
from greenroom.engine.plan import Plan
from greenroom.engine.services import Services
from greenroom.operations.live.bus import Bus
from greenroom.operations.live.presence import Presence
from greenroom.operations.live.turn import LiveTurn
from greenroom.operations.tasks import Tasks, log
from greenroom.store.chat import recordings, traces, turns
from greenroom.store.chat.turns import Numbered, Progress
from greenroom.tracing.merge import with_traced
from greenroom.workspace.workspace import Workspace

_SAVE_EVERY_S = 0.2
_REAP_EVERY_S = 2
_SHUTDOWN_S = 3
#: How long an ended turn waits for PostgreSQL to come back before its viewers are told of a failure.
_OUTAGE_S = 30
_INTERRUPTED = "Greenroom stopped while this turn was running. What had arrived is kept. Retry to send it again."
_NOT_STORED = "Greenroom could not store all of this turn. Its text is kept, and the cause is in the server's log."


def _saved_topic(turn_id: str) -> str:
    return f"turn {turn_id}"


def _failed(turn: Turn, kind: ErrorKind, message: str) -> Turn:
    return turn.model_copy(update={"status": "failed", "error": Failure(kind=kind, message=message)})


async def _until_it_works(query: Callable[[], Awaitable[object]]) -> object:
    while True:
        with suppress(StorageError):
            return await query()
        await asyncio.sleep(_REAP_EVERY_S)


class RunningTurns:
    def __init__(self, workspace: Workspace, tasks: Tasks, bus: Bus, presence: Presence) -> None:
        self._database = workspace.database
        self._vault = workspace.vault
        self._tasks = tasks
        self._bus = bus
        self._presence = presence
        #: Told of each turn that ends here, with its team's id if that is known.
        self.on_ended: Callable[[Turn, str | None], None] = lambda turn, team_id: None
        self._live: dict[str, LiveTurn] = {}
        self._busy = asyncio.Event()
        # Keeps a turn's last commit from overtaking the batch before it.
        self._between_batches = asyncio.Event()
        self._between_batches.set()

    @property
    def owner(self) -> str:
        return self._presence.id

    def start(self) -> None:
        self._tasks.spawn(self._keep_saving())
        self._tasks.spawn(self._keep_reaping())

    def get(self, turn_id: str) -> LiveTurn | None:
        return self._live.get(turn_id)

    def all(self) -> list[LiveTurn]:
        return list(self._live.values())

    def run(self, plan: Plan, services: Services, scope: Scope) -> LiveTurn:
        """For a turn that `turns.begin` has committed."""
        live = self._live[plan.turn.id] = LiveTurn(plan, services, scope, self._vault, self._merge_s)
        live.run.traced_steps = partial(self._traced_steps, live.id)
        self._busy.set()
        self._tasks.spawn(self._run(live))
        self._bus.announce(plan.turn.conversation_id, "turn", live.id)
        return live

    async def as_of_now(self, stored: Sequence[Turn], *, brief: bool = False, deferred: bool = False) -> list[Turn]:
        """A turn that runs here is a little ahead of what is stored, and traced steps are stored apart."""
        found = [live.snapshot() if (live := self.get(turn.id)) else turn for turn in stored]
        ids = [turn.id for turn in found]
        if traced := await self._database.read(traces.of_turns, ids, brief=brief, deferred=deferred):
            found = await asyncio.to_thread(lambda: [with_traced(turn, traced.get(turn.id, ())) for turn in found])
        return [turn.brief() for turn in found] if brief else found

    async def deferred(self, scope: Scope, turn_id: str) -> Turn:
        """As of now, with the steps' large content still packed. `core.turn.step_content` writes or loads it."""
        stored = await self._database.read(turns.get, scope, turn_id, deferred=True)
        return (await self.as_of_now([stored], deferred=True))[0]

    async def follow(self, turn_id: str, after: int) -> AsyncIterator[list[Numbered]]:
        """A turn's events as they come, wherever it runs, until it ends. The caller has checked whose turn it is."""
        running = True
        with self._bus.watching(_saved_topic(turn_id)) as more_saved:
            while running:
                if live := self.get(turn_id):
                    while batch := await live.events_after(after):
                        after = batch[-1][0]
                        yield batch
                    if batch is not None:
                        return
                batch, running = await self._database.read(turns.events_after, turn_id, after)
                if batch:
                    after = batch[-1][0]
                    yield batch
                elif running:
                    await more_saved()

    async def stop(self, turn_id: str) -> None:
        if live := self.get(turn_id):
            live.run.stop()
        else:
            await self._database.write(turns.request_stop, turn_id)

    async def reap(self) -> None:
        for turn_id, owner, lease_until in await self._database.read(turns.leases):
            if owner != self.owner and self._presence.is_gone(owner, lease_until):
                failure = Failure(kind="interrupted", message=_INTERRUPTED)
                if turn := await self._database.write(turns.abandon, turn_id, lease_until, failure):
                    self._bus.publish(_saved_topic(turn_id))
                    self.on_ended(turn, None)

    async def close(self) -> None:
        for live in self.all():
            live.run.stop(TurnError("interrupted", _INTERRUPTED))
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*(live.wait() for live in self.all())), _SHUTDOWN_S)

    async def _traced_steps(self, turn_id: str) -> list[Step]:
        return (await self._database.read(traces.of_turns, [turn_id], brief=True)).get(turn_id, [])

    def _merge_s(self) -> float:
        """How long text pieces are merged: a moment, and longer the more turns stream at once."""
        return min(max(0.01, len(self._live) / 1000), _SAVE_EVERY_S)

    async def _run(self, live: LiveTurn) -> None:
        result = await live.run.run()
        live.is_ending = True
        await self._between_batches.wait()
        try:
            await self._end(live, result)
        except StorageError as error:
            message = f"{error} This turn is kept in memory, and will be saved as soon as that is possible."
            await self._end_unsaved(live, *live.ending(_failed(result, "storage", message)))
        except Exception:
            log.exception("A turn could not be stored.")
            turn, rest = live.ending(_failed(live.run.fold.text_alone(), "internal", _NOT_STORED))
            await self._end_unsaved(live, turn, replace(rest, wire=()))
        finally:
            del self._live[live.id]
            self._bus.publish(_saved_topic(live.id))
            self.on_ended(live.ended or result, live.scope.team_id)

    async def _end(self, live: LiveTurn, result: Turn) -> None:
        patience = time.monotonic() + (0 if self._database.is_sqlite else _OUTAGE_S)
        while not live.ended:
            try:
                turn, rest = live.ending(result)
                await self._database.write(self._store, turn, rest, live.run.recording())
                live.announce_end(turn, rest)
            except StorageError:
                if time.monotonic() >= patience:
                    raise
                await asyncio.sleep(1)

    def _store(self, connection: Connection, turn: Turn, rest: Progress, recording: TurnRecording | None) -> None:
        if turns.end(connection, turn, rest) and recording:
            recordings.add(connection, self._vault, turn.id, recording)

    async def _end_unsaved(self, live: LiveTurn, turn: Turn, rest: Progress) -> None:
        live.announce_end(turn, rest)
        await _until_it_works(lambda: self._database.write(turns.end, turn, rest))

    async def _keep_saving(self) -> None:
        while True:
            await self._busy.wait()
            await asyncio.sleep(_SAVE_EVERY_S)
            try:
                await self._save()
            except Exception as error:
                log.warning("%s", error, exc_info=not isinstance(error, StorageError))
                await asyncio.sleep(1)
            if not self._live:
                self._busy.clear()

    async def _save(self) -> None:
        """One commit for all turns: one for each token would not scale."""
        self._between_batches.clear()
        try:
            batch = [(live, live.unsaved()) for live in self.all() if not live.is_ending]
            gained = [progress for _, progress in batch]
            go_on = await self._database.write(turns.save_progress, self.owner, gained)
            for live, progress in batch:
                live.mark_saved(progress)
                if progress.events:
                    self._bus.publish(_saved_topic(live.id))
                if live.id not in go_on:
                    live.run.stop()
        finally:
            self._between_batches.set()

    async def _keep_reaping(self) -> None:
        while True:
            await asyncio.sleep(_REAP_EVERY_S)
            try:
                await self.reap()
            except StorageError:
                # No one could renew a lease while the database was away, so the servers that are alive get time to.
                await _until_it_works(lambda: self._database.read(turns.leases))
                await asyncio.sleep(turns.LEASE_S)
            except Exception:
                log.exception("The turn of a server that has stopped could not be ended.")
