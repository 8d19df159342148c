"""The agents that one server, test run or `send` has started: objects, callables and commands."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext
from urllib.parse import urlsplit

from greenroom.core import addresses
from greenroom.core.agent import Target
from greenroom.core.errors import InputError, TurnError
from greenroom.core.validation import validated
from greenroom.processes.command import Command, listens
from greenroom.processes.environment import Link
from greenroom.processes.host import HostOptions
from greenroom.processes.hosted_agent import HostedAgent
from greenroom.processes.spares import Spares

Started = HostedAgent | Command


class StartedAgents:
    def __init__(
        self,
        open_link: Callable[[Target | None], Awaitable[Link]],
        *,
        reloads: bool = True,
        echo: Callable[[str], None] | None = None,
        spares: Spares | None = None,
    ) -> None:
        """`reloads` has an edit restart a command. `echo` is given what commands print."""
        self._open_link = open_link
        self._reloads = reloads
        self._echo = echo
        self._spares = spares
        #: By agent id, each with the settings that it was started from. `greenroom run` may not know the id.
        self._started: dict[str | None, tuple[object, Started]] = {}
        self._choosing = asyncio.Lock()

    def of(self, agent_id: str | None) -> Started | None:
        return self._started[agent_id][1] if agent_id in self._started else None

    def all(self) -> dict[str | None, Started]:
        return {agent_id: started for agent_id, (_, started) in self._started.items()}

    async def run(self, command: str | Sequence[str], folder: str, target: Target | None) -> None:
        """The command of `greenroom run`, which takes the place of the agent's own. Raises InputError."""
        started = Command(
            command, folder, await self._open_link(target), target.agent.tap if target else None, self._echo
        )
        started.serves_any = target is None
        self._started[target.id if target else None] = (None, started)
        await started.start()

    async def find(self, target: Target) -> Started | None:
        """What serves this agent, or is to. None for one that was started elsewhere, or needs no process."""
        agent = target.agent
        if target.as_model or not target.folder:
            return None
        settings = (agent.python, agent.options) if agent.python else (agent.command, agent.tap)
        # A discovered agent's object may still serve some conversations after its own server has started.
        if not (agent.python or agent.command) and (not self._started or isinstance(self.of(target.id), HostedAgent)):
            return None
        async with self._choosing:
            before, started = self._started.get(target.id, (None, None))
            if started and before not in (None, settings):
                await self._started.pop(target.id)[1].stop()
                started = None
            if started is None and (started := await self._new(target, target.folder)):
                self._started[target.id] = (settings, started)
        if started is None and agent.url and addresses.is_loopback(urlsplit(agent.url).hostname or ""):
            started = self.of(None)
        if started:
            started.link.secrets.know(target)
        return started

    @asynccontextmanager
    async def serving(self, target: Target) -> AsyncIterator[Started | None]:
        """Has the agent ready for one turn. Raises TurnError."""
        with self._spares.held() if self._spares else nullcontext():
            if started := await self.find(target):
                started.stopped = False
            if isinstance(started, Command):
                async with started.serving(target.agent, reloads=self._reloads):
                    yield started
                return
            if started:
                await started.load(target)
            yield started

    async def close(self) -> None:
        await asyncio.gather(*(started.stop() for started in self.all().values()))

    async def _new(self, target: Target, folder: str) -> Started | None:
        agent = target.agent
        if agent.python:
            try:
                options = validated(HostOptions, agent.options, f"{target.name}.options")
            except InputError as error:
                raise TurnError("config", str(error)) from None
            return HostedAgent(agent.python, options, await self._open_link(target), self._spares)
        if not agent.command or None in self._started or (agent.url and await listens(agent.url)):
            return None
        return Command(agent.command, folder, await self._open_link(target), agent.tap, self._echo)
