"""Tests run by the server reach their agents exactly as the chat does."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from sqlalchemy import Connection

from greenroom.core.agent import Target
from greenroom.core.errors import InputError
from greenroom.core.scope import Scope
from greenroom.core.turn import Turn
from greenroom.engine.conversation import Conversation
from greenroom.engine.plan import NewMessage
from greenroom.engine.services import Services
from greenroom.server.context import Context
from greenroom.server.engine_services import services_for
from greenroom.server.inlets import Inlets
from greenroom.testing.agents import entry_for, with_variables
from greenroom.testing.case import Case, CaseSettings
from greenroom.testing.local_stage import LocalStage, local_stage
from greenroom.testing.results import Mode
from greenroom.testing.stage import Observer, Stage
from greenroom.tracing.harness import listens
from greenroom.tracing.memory import MemoryLedger


class _CommandsInUse(asyncio.Lock):
    """Runs that may start an agent take turns: the first to end would stop it under the others."""

    def __init__(self, _: Context) -> None:
        super().__init__()


class ServerStage(Stage):
    def __init__(self, context: Context, scope: Scope, opened: AsyncExitStack, mode: Mode) -> None:
        self.workspace = context.workspace
        self._context = context
        self._scope = scope
        self._opened = opened
        self._mode: Mode = mode
        self._local: LocalStage | None = None
        self._deciding = asyncio.Lock()
        self._starts: dict[str, bool] = {}
        self._agent_ids: dict[str, str] = {}
        self._ledgers: dict[str, MemoryLedger] = {}

    async def target(self, settings: CaseSettings) -> Target:
        scope, directory = self._scope, self._context.directory
        filled = with_variables(settings) if scope.is_local else settings

        def find(connection: Connection) -> Target:
            entry = entry_for(filled.agent, filled.connection, directory.entries(connection, scope))
            if not scope.is_local and (entry.agent.python or entry.agent.command):
                raise InputError("a team server runs no Python. Name one of the team's agents, or a URL.")
            self._agent_ids[entry.name] = entry.id
            return directory.target(connection, scope, entry, filled.overrides)

        return await self._context.database.read(find)

    async def judge(self, name: str | None) -> Target:
        target = await self.target(CaseSettings(agent=self.judge_name(name)))
        local = await self._starter(target)
        return await local.judge(name) if local else target

    def needs_judges(self) -> bool:
        return self._mode != "replay"

    async def check(self, case: Case) -> Target:
        target = await super().check(case)
        if local := await self._starter(target):
            await local.prepare([case])
        return target

    def services(self, target: Target) -> Services:
        return services_for(self._context, self._scope, target)

    def file(self, folder: Path | None, path: str) -> Path:
        project = self.workspace.folder
        if not (self._scope.is_local and folder) or "\0" in path or project not in (folder / path).resolve().parents:
            raise InputError(f'"{path}" is outside the project, where the server reads nothing. Move the file in.')
        return super().file(folder, path)

    @asynccontextmanager
    async def observing(self, case: Case | None, target: Target) -> AsyncIterator[Observer]:
        if local := await self._starter(target):
            async with local.observing(case, target) as observer:
                yield observer
            return
        if target.agent.protocol == "demo":
            yield Observer()
            return
        agent_id = self._agent_ids[target.name]
        if agent_id not in self._ledgers:
            unstored = self._context.service(Inlets).unstored_turns(self._scope.team_id, agent_id)
            self._ledgers[agent_id] = self._opened.enter_context(unstored)
        yield _Traced(self._ledgers[agent_id])

    async def _starter(self, target: Target) -> LocalStage | None:
        """What starts this agent behind a tap, as `greenroom test` does. None for one that is used as it runs."""
        agent, is_live = target.agent, self._mode == "live"
        if not self._scope.is_local or (is_live and not agent.command):
            return None
        async with self._deciding:
            if self._local is None:
                async with AsyncExitStack() as opening:
                    await opening.enter_async_context(self._context.service(_CommandsInUse))
                    self._local = await opening.enter_async_context(local_stage(self.workspace, mode=self._mode))
                    self._opened.push_async_exit(opening.pop_all())
            if target.name not in self._starts:
                self._starts[target.name] = not (is_live and agent.url and await listens(agent.url))
        return self._local if self._starts[target.name] else None


class _Traced(Observer):
    def __init__(self, ledger: MemoryLedger) -> None:
        self._ledger = ledger

    async def send(self, conversation: Conversation, message: NewMessage) -> Turn:
        run = conversation.prepare(message)
        async with self._ledger.running(run.plan.turn):
            turn = await conversation.finish(run)
        return await self._ledger.traced(turn)
