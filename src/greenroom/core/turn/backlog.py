"""What Greenroom does about a chat's turn while its agent goes on. The turn ends only after it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field


class Backlog:
    """Each piece of work starts when the one before has ended."""

    def __init__(self) -> None:
        self._last: asyncio.Task[None] | None = None

    def add(self, work: Callable[[], Awaitable[object]]) -> None:
        async def run(before: asyncio.Task[None] | None) -> None:
            # The agent gets its answer first.
            await (asyncio.wait([before]) if before else asyncio.sleep(0))
            try:
                await work()
            except Exception:
                logging.getLogger("greenroom").exception("A step that an agent reported was not saved.")

        self._last = asyncio.create_task(run(self._last))

    @property
    def is_done(self) -> bool:
        return self._last is None or self._last.done()

    async def wait(self) -> None:
        """For the work that has been added so far."""
        if self._last and not self.is_done:
            await asyncio.wait([self._last])


@dataclass(frozen=True)
class StoredTurn:
    """A chat's turn that runs in this process, and so needs no looking up."""

    id: str
    mock_rounds: int
    #: The ends of model calls, which the agent's next message waits for.
    reading: Backlog = field(default_factory=Backlog)
    saving: Backlog = field(default_factory=Backlog)

    async def settle(self) -> None:
        while not (self.reading.is_done and self.saving.is_done):
            await self.reading.wait()
            await self.saving.wait()
