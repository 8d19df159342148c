"""Tests on this machine, with no server: from the command line, pytest or the Python API."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import TYPE_CHECKING

from greenroom.core.agent import Agent, Target
from greenroom.core.errors import InputError
from greenroom.core.scope import LOCAL
from greenroom.core.values import JsonObject
from greenroom.engine.services import Services
from greenroom.testing.agents import entry_for, with_variables
from greenroom.testing.case import Case, CaseSettings
from greenroom.testing.results import Mode
from greenroom.testing.stage import Observer, Stage
from greenroom.workspace.entries import DEMO, project_entries
from greenroom.workspace.local_services import local_services
from greenroom.workspace.targets import resolve
from greenroom.workspace.workspace import Workspace

if TYPE_CHECKING:
    from greenroom.tracing.harness import Harness


@asynccontextmanager
async def local_stage(
    workspace: Workspace, agent: str | None = None, mode: Mode = "live"
) -> AsyncIterator["LocalStage"]:
    """`agent` takes the place of the one that each test names. Commands that were started are stopped on leaving."""
    workspace.config.strict()
    async with local_services(workspace) as services, AsyncExitStack() as started:
        yield LocalStage(workspace, services, started, agent, mode)


class LocalStage(Stage):
    def __init__(
        self, workspace: Workspace, services: Services, started: AsyncExitStack, agent: str | None, mode: Mode
    ) -> None:
        self.workspace = workspace
        self._services = services
        self._started = started
        self._agent = agent
        self._mode: Mode = mode
        self._targets: dict[str, Target] = {}
        self._harnesses: dict[str, Harness] = {}
        self._expected: list[tuple[Case, Target]] = []
        self._starting = asyncio.Lock()

    async def prepare(self, cases: Sequence[Case]) -> None:
        """Checks every test before any runs. Raises one InputError that lists the problems."""
        if self._agent:
            await self.target(CaseSettings())
        problems = []
        for case in cases:
            try:
                self._expected.append((case, await self.check(case)))
            except InputError as error:
                problems.append(str(error))
        if problems:
            raise InputError("\n".join(problems))

    async def start_agents(self) -> None:
        for _, target in self._expected:
            await self._harness(target)

    async def check(self, case: Case) -> Target:
        target = await super().check(case)
        if self._mode != "live" and target.agent.protocol != "demo":
            from greenroom.testing.recorded import check_recordable

            check_recordable(case, target, self._mode)
        return target

    async def target(self, settings: CaseSettings) -> Target:
        if self._agent:
            settings = settings.model_copy(update={"agent": self._agent, "connection": None})
        settings = with_variables(settings)
        return self._resolved(settings.agent, settings.connection, settings.overrides)

    async def judge(self, name: str | None) -> Target:
        target = self._resolved(self.judge_name(name), None, {})
        if self._mode == "live":
            await self._harness(target)
        return target

    def needs_judges(self) -> bool:
        return self._mode != "replay"

    def services(self, target: Target) -> Services:
        return self._services

    @asynccontextmanager
    async def observing(self, case: Case | None, target: Target) -> AsyncIterator[Observer]:
        harness = await self._harness(target)
        if harness is None and self._mode == "live":
            yield Observer()
            return
        from greenroom.testing.recorded import observing

        async with observing(harness, case, self._mode) as observer:
            yield observer

    async def _harness(self, target: Target) -> "Harness | None":
        if not target.agent.command:
            return None
        from greenroom.testing.recorded import harness_for

        async with self._starting:
            if target.name not in self._harnesses:
                cases = [case for case, other in self._expected if other.name == target.name]
                harness = harness_for(target, self._services.network, self._mode, cases)
                self._harnesses[target.name] = await self._started.enter_async_context(harness)
        return self._harnesses[target.name]

    def _resolved(self, text: str | None, connection: Agent | None, overrides: JsonObject) -> Target:
        key = repr((text, connection, overrides))
        if key not in self._targets:
            self._targets[key] = self._resolve(text, connection, overrides)
        return self._targets[key]

    def _resolve(self, text: str | None, connection: Agent | None, overrides: JsonObject) -> Target:
        workspace = self.workspace
        if not workspace.has_database:
            found = entry_for(text, connection, [*project_entries(workspace), DEMO])
            return resolve(workspace, LOCAL, found, lambda _: None, overrides)
        from greenroom.workspace.directory import Directory

        directory = Directory(workspace)
        with workspace.database.reading() as database:
            found = entry_for(text, connection, directory.entries(database, LOCAL))
            return directory.target(database, LOCAL, found, overrides)
