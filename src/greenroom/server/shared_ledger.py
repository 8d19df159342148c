"""On PostgreSQL a test may run in one process while its agent's tap and spans reach another."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

from pydantic import TypeAdapter

from greenroom.core.errors import StorageError
from greenroom.core.turn import Turn
from greenroom.server.context import Context
from greenroom.server.live.bus import Bus
from greenroom.store import watched_turns
from greenroom.tracing.inlet import Traced
from greenroom.tracing.memory import MemoryLedger
from greenroom.tracing.placing import Candidate

_CANDIDATE = TypeAdapter(Candidate)


def _topic(turn_id: str) -> str:
    return f"watched {turn_id}"


class SharedLedger(MemoryLedger):
    """The test's side: it makes its turns known, and fetches their steps."""

    def __init__(self, context: Context, team_id: str, agent_id: str) -> None:
        super().__init__()
        self._context = context
        self._agent = (team_id, agent_id)

    @asynccontextmanager
    async def running(self, turn: Turn) -> AsyncIterator[None]:
        try:
            async with super().running(turn):
                await self._publish(turn)
                async with self._in_touch(turn):
                    yield
        except BaseException:
            await self._forget(turn)
            raise

    async def traced(self, turn: Turn) -> Turn:
        if turn.id not in self:
            return turn
        try:
            await self._publish(turn)
            await self._fetch(turn)
            async with self._in_touch(turn):
                return await super().traced(turn)
        finally:
            await self._forget(turn)

    @asynccontextmanager
    async def _in_touch(self, turn: Turn) -> AsyncIterator[None]:
        bus, done = self._context.service(Bus), False

        async def keep_in_touch() -> None:
            with bus.watching(_topic(turn.id)) as more_steps:
                while not done:
                    await more_steps()
                    with suppress(StorageError):
                        await self._publish(turn)
                        await self._fetch(turn)

        task = self._context.spawn(keep_in_touch())
        try:
            yield
        finally:
            # Not cancelled: steps that it had just taken from the database would be lost.
            done = True
            bus.publish(_topic(turn.id))
            await asyncio.wait([task])

    async def _publish(self, turn: Turn) -> None:
        for candidate in await self.candidates((), None):
            if candidate.turn_id == turn.id:
                known = _CANDIDATE.dump_python(replace(candidate, sessions=Candidate.of(turn).sessions), mode="json")
                await self._context.database.write(watched_turns.watch, *self._agent, turn.id, known)

    async def _fetch(self, turn: Turn) -> None:
        if steps := await self._context.database.write(watched_turns.take, turn.id):
            await self.add([Traced(turn.id, *step) for step in steps])

    async def _forget(self, turn: Turn) -> None:
        with suppress(StorageError):
            await self._context.database.write(watched_turns.forget, turn.id)


class WatchedTurns:
    """The receiving side: the ledger of these agents' test turns, wherever they run."""

    def __init__(self, context: Context, team_id: str, agent_ids: Collection[str]) -> None:
        self._context = context
        self._team_id = team_id
        self._agent_ids = list(agent_ids)

    async def candidates(self, trace_ids: Collection[str], since: float | None) -> list[Candidate]:
        found = await self._context.database.read(watched_turns.candidates, self._team_id, self._agent_ids)
        return [_CANDIDATE.validate_python(each) for each in found]

    async def add(self, traced: Sequence[Traced]) -> None:
        for turn_id in await self._context.database.write(watched_turns.add, traced):
            self._context.service(Bus).publish(_topic(turn_id))
