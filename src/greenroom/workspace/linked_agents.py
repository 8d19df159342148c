"""Started agents, with the listener that their processes report to and the ledger that keeps what they report."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from greenroom.core.agent import Agent, Tap, Target
from greenroom.core.errors import StorageError, TurnError
from greenroom.core.secrets.known import Secrets
from greenroom.core.values import JsonObject
from greenroom.net.network import Network
from greenroom.processes.command import Command
from greenroom.processes.environment import Link
from greenroom.processes.spares import Spares
from greenroom.processes.started_agents import StartedAgents
from greenroom.project.variables import Variables
from greenroom.workspace.servers import RunningServer, announced
from greenroom.workspace.workspace import Workspace

if TYPE_CHECKING:
    from greenroom.tracing.inside import InsideLink
    from greenroom.workspace.ledger import Ledger

RELAY_EVERY_S = 0.1


class LinkedAgents:
    """It loads, opens and listens only once an agent is started."""

    def __init__(
        self,
        workspace: Workspace,
        network: Callable[[], Network],
        *,
        server_ledger: "Callable[[Target | None], Ledger] | None" = None,
        echo: Callable[[str], None] | None = None,
        replays: bool = False,
        spares: Spares | None = None,
    ) -> None:
        """A server's agents report to its own ledger, follow edits, and are made known to tests elsewhere."""
        self.started = StartedAgents(self._open_link, reloads=server_ledger is not None, echo=echo, spares=spares)
        self._workspace = workspace
        self._network = network
        self._server_ledger = server_ledger
        self._replays = replays
        self._links: dict[str, InsideLink] = {}
        self._base_url: str | None = None
        self._opened = AsyncExitStack()

    def ledger(self, target: Target | None) -> "Ledger":
        if self._server_ledger:
            return self._server_ledger(target)
        return replace(self._private_ledger, agent_id=target.id if target else None)

    async def close(self) -> None:
        await self.started.close()
        await self._opened.aclose()

    @cached_property
    def _private_ledger(self) -> "Ledger":
        from greenroom.workspace.ledger import MemoryLedger

        return MemoryLedger()

    async def _open_link(self, target: Target | None) -> Link:
        from greenroom.tracing.inside import InsideLink
        from greenroom.tracing.listener import listening
        from greenroom.tracing.tap_context import TapContext
        from greenroom.tracing.upstream import KEY_PREFIX

        agent, agent_id = (target.agent, target.id) if target else (Agent(), None)
        key, ledger = KEY_PREFIX + secrets.token_urlsafe(24), self.ledger(target)
        if self._base_url is None:
            self._base_url = await self._opened.enter_async_context(listening(self._links))
        known = Secrets({**Variables(self._workspace.folder).secrets(agent), key: "TAP_KEY"})
        ledger = replace(ledger, redactor=known.redactor)
        link = Link(f"{self._base_url}/tap/{key}", known, self._replays, has_context=bool(agent.python))
        if target:
            known.know(target)
        if self._server_ledger:
            # A secret that is set later is known before the agent gets it, and so before it can print it.
            self._workspace.target_listeners.append(known.know)

        async def refresh(message: JsonObject) -> bool:
            command = self.started.of(agent_id)
            if not (isinstance(command, Command) and command.link is link and command.is_running):
                return False
            with suppress(TurnError):  # the test's own message then meets it
                async with command.serving(Agent.model_validate(message), reloads=True):
                    pass
            return True

        tap_context = TapContext(ledger, known, agent.tap or Tap(), self._network(), scripts=link.scripts)
        self._links[key] = InsideLink(tap_context, link, refresh)
        if not agent.python:
            self._opened.callback(asyncio.create_task(self._relay_output(agent_id, link, ledger)).cancel)
            if self._server_ledger:
                held = RunningServer(url=link.url, started_agent=True, agent_id=agent_id)
                self._opened.enter_context(announced(self._workspace, held))
        return link

    async def _relay_output(self, agent_id: str | None, link: Link, ledger: "Ledger") -> None:
        """From a command to the tests that run meanwhile."""
        while True:
            await asyncio.sleep(RELAY_EVERY_S)
            command = self.started.of(agent_id)
            if isinstance(command, Command) and command.link is link and command.process:
                with suppress(StorageError):
                    await ledger.add_output(command.process.new_output())
