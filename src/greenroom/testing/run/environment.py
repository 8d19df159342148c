"""Where tests run: how they find, start and watch their agents. The page, the command line and pytest all use it."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import urlsplit

from greenroom.core import addresses
from greenroom.core.agent import Agent, Target
from greenroom.core.errors import InputError, TurnError
from greenroom.core.pacing import Pacer, Patience
from greenroom.core.scope import LOCAL, Scope
from greenroom.core.secrets import credentials
from greenroom.core.secrets.redaction import Redactor
from greenroom.engine.services import Services
from greenroom.net.network import Network
from greenroom.net.transport import Transport
from greenroom.processes.hosted_agent import LoadError
from greenroom.processes.spares import Spares
from greenroom.project.variables import Variables
from greenroom.testing.format.case import Case, CaseSettings
from greenroom.testing.format.steps import ExpectJudge, SimulateUser
from greenroom.testing.results import Mode
from greenroom.testing.run.agents import entry_for, is_model, with_variables
from greenroom.testing.run.paced_network import PacedNetwork
from greenroom.workspace.agents.entries import DEMO, Entry, project_entries
from greenroom.workspace.agents.resolution import resolve
from greenroom.workspace.linked_agents import LinkedAgents
from greenroom.workspace.local_services import local_services
from greenroom.workspace.servers import running_servers
from greenroom.workspace.workspace import Workspace

if TYPE_CHECKING:
    from greenroom.testing.run.recorded_rows import RecordedRows
    from greenroom.testing.run.watch import Watch, WatchedAgent
    from greenroom.workspace.agents.directory import Directory

_ALREADY_RUNS = "%s is already running, so its model calls will not be seen. Stop it, and Greenroom starts it itself."
_CANNOT_STOP_TOOLS = (
    "Nothing was sent: Greenroom's code did not load in {}, so its tools would really run. It loads into Python and "
    "Node, unless the command replaces PYTHONPATH or NODE_OPTIONS, or has -I or -E. "
    "`replay: {{run_tools: all}}` in the test lets them run."
)


@asynccontextmanager
async def local_environment(
    workspace: Workspace,
    *,
    mode: Mode = "live",
    commands_in_use: AbstractAsyncContextManager[object] | None = None,
    spares: Spares | None = None,
) -> AsyncIterator["RunEnvironment"]:
    """For tests that no server runs."""
    workspace.config.strict()
    async with (
        local_services(workspace) as services,
        RunEnvironment(
            workspace, LOCAL, lambda _: services, mode=mode, commands_in_use=commands_in_use, spares=spares
        ) as environment,
    ):
        yield environment


class RunEnvironment:
    """Commands that it started are stopped on leaving it."""

    def __init__(
        self,
        workspace: Workspace,
        scope: Scope,
        services: Callable[[Target], Services],
        *,
        mode: Mode = "live",
        directory: "Directory | None" = None,
        commands_in_use: AbstractAsyncContextManager[object] | None = None,
        spares: Spares | None = None,
    ) -> None:
        """A server gives its own `directory`, and its tests then read no file outside the project.

        Its runs that start agents take turns by `commands_in_use`, since the first to end would stop an agent under
        the others.
        """
        self.workspace = workspace
        self._services = services
        self._linked = LinkedAgents(
            workspace, lambda: services(Target("", Agent())).network, replays=mode == "replay", spares=spares
        )
        self.mode: Mode = mode
        self._scope = scope
        self._directory = directory
        self._commands_in_use = commands_in_use
        self._targets: dict[str, Target] = {}
        self._cases: dict[str, dict[str, Case]] = defaultdict(dict)
        self._watched: dict[str, WatchedAgent | TurnError | None] = {}
        self._opening: dict[str | None, asyncio.Lock] = defaultdict(asyncio.Lock)
        #: The agents that a server holds, and whose process reports to it.
        self._seen_inside: set[str] = set()
        self._held: set[str] = set()
        #: The replayed tests that have tools to keep from running.
        self._stopping_tools: set[str] = set()
        self._pacer = Pacer()
        #: Kept, because what was detected of an address is remembered by network.
        self._paced: dict[Network, PacedNetwork] = {}
        self._opened = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        # Watches end before their ledger does, and a command before another run may start it.
        await self._linked.started.close()
        await self._opened.aclose()
        await self._linked.close()
        if self.mode == "record":
            self.recorded_rows.flush()

    @cached_property
    def recorded_rows(self) -> "RecordedRows":
        from greenroom.testing.run.recorded_rows import RecordedRows

        return RecordedRows()

    def services(self, target: Target, watch: "Watch | None" = None, *, is_tested: bool = False) -> Services:
        """Tests have processes of their own, apart from a command that a server holds."""
        watched = self._watched.get(target.name)
        is_elsewhere = not self._scope.is_local or isinstance(watched, TurnError) or (watched and not watched.started)
        started = None if is_elsewhere else self._linked.started
        services = replace(self._services(target), started=started, mocks_hold_inside=target.id in self._seen_inside)
        may_be_agent = is_tested and self._calls_model(target) and not target.as_model
        services = replace(services, patience=Patience(self._pacer, may_be_agent=may_be_agent))
        if self._calls_model(target):
            services = replace(
                services, network=self._paced.setdefault(services.network, PacedNetwork(services.network))
            )
        if watch is None or self.mode == "live" or not (target.agent.mcp or self._calls_model(target)):
            return services
        return watch.scripted(services, Redactor.for_target(target), calls_model=self._calls_model(target))

    async def prepare(self, cases: Sequence[Case]) -> None:
        """Checks every test before any runs. Raises one InputError that lists the problems."""
        problems = []
        for case in cases:
            try:
                await self.check(case)
            except InputError as error:
                problems.append(str(error))
        if problems:
            raise InputError("\n".join(problems))

    async def check(self, case: Case) -> Target:
        """Finds what would keep the test from running, and names its line. Raises InputError."""
        at: tuple[str | int, ...] = ("agent",)
        try:
            target = await self.target(case.settings)
            is_recorded = self.mode != "live" and target.agent.protocol != "demo"
            is_started = target.agent.command or target.agent.python
            if is_recorded and not (is_started or await self._is_held_by_server(target) or self._calls_model(target)):
                raise InputError(
                    f'--{self.mode} must start the agent to see its model calls, and "{target.name}" has no command. '
                    'Give it a "command" in greenroom.yaml, or a "model" if the address is a model\'s own, '
                    "or leave this test out."
                )
            for index, settings in case.changed_settings():
                at = ("steps", index)
                is_recorded |= (await self.target(settings)).as_model and self.mode != "live"
            for index, path in case.local_files():
                at = ("steps", index)
                self.file(case.file and case.file.parent, path)
            for index, step in enumerate(case.steps):
                if isinstance(step, ExpectJudge) and self.mode != "replay":
                    at = ("steps", index)
                    await self._judge(step.judge)
                if isinstance(step, SimulateUser) and self.mode != "replay":
                    at = ("steps", index)
                    await self._judge(self._simulator_name(step.simulator))
        except InputError as error:
            raise case.error(at, str(error)) from None
        if is_recorded and self.mode == "replay" and (case.row or case.path not in self._cases[target.name]):
            from greenroom.testing.run.recorded import load_recording

            if load_recording(case).uses_tools and case.settings.replay.run_tools != "all":
                self._stopping_tools.add(case.path)
            self._cases[target.name].setdefault(case.path, case)
        return target

    async def target(self, settings: CaseSettings) -> Target:
        if not self._scope.is_local:
            return await self._resolved(settings)
        try:
            return await self._resolved(with_variables(settings, self.workspace.folder))
        except InputError as error:
            # The message may quote what a variable was filled in with.
            raise InputError(Redactor(Variables(self.workspace.folder).secrets(Agent())).text(str(error))) from None

    async def judge(self, name: str | None) -> Target:
        """None means the configured one. Raises InputError, or TurnError if its command does not start."""
        target = await self._judge(name)
        if self.mode == "live" and target.agent.command:
            await self._watched_agent(target)
        return target

    async def simulator(self, name: str | None) -> Target:
        """It is found and started as a judge is."""
        return await self.judge(self._simulator_name(name))

    def file(self, folder: Path | None, path: str) -> Path:
        """A file that a message attaches. Raises InputError."""
        found = (folder or self.workspace.folder) / path
        may_read = self._scope.is_local and folder and "\0" not in path
        if self._directory and not (may_read and self.workspace.folder in found.resolve().parents):
            raise InputError(f'"{path}" is outside the project, where the server reads nothing. Move the file in.')
        if "\0" in path or not found.is_file():
            raise InputError(f'the file "{path}" does not exist. Its path starts at the folder of the test.')
        return found

    @asynccontextmanager
    async def watching(
        self, case: Case | None, target: Target, *, starts_now: bool = True
    ) -> AsyncIterator["Watch | None"]:
        """None where nothing but the agent's replies can be seen.

        With `starts_now` it raises TurnError if the agent does not start. Otherwise the first turn starts it.
        """
        if (agent := await self._watched_agent(target, starts_now)) is None:
            yield None
            return
        from greenroom.testing.run.recorded import replayed_test
        from greenroom.testing.run.watch import Watch
        from greenroom.workspace.ledger import WatchedTest

        if case and case.path in self._stopping_tools and agent.started and not agent.started.link.reported:
            async with self._linked.started.serving(target):  # It may be starting again after a crash.
                pass
        is_inside = agent.started.link.reported if agent.started else target.id in self._seen_inside
        if case and case.path in self._stopping_tools and not (is_inside or agent.is_model):
            raise TurnError("config", _CANNOT_STOP_TOOLS.format(target.name))
        watch = Watch(agent, replayed_test(case) if case and self.mode == "replay" else WatchedTest(mode=self.mode))
        async with AsyncExitStack() as stack:
            if self.mode != "live":
                await stack.enter_async_context(agent.in_turn())
            yield await stack.enter_async_context(watch.opened())

    def _calls_model(self, target: Target) -> bool:
        return target.as_model or (is_model(target.agent) and target.id not in self._held)

    def _simulator_name(self, name: str | None) -> str:
        config = self.workspace.config.current()
        if not (found := name or config.simulator or config.judge):
            raise InputError(
                'no agent is set to play the user. Add "simulator: NAME" to greenroom.yaml, or to this step.'
            )
        return found

    async def _judge(self, name: str | None) -> Target:
        if not (found := name or self.workspace.config.current().judge):
            raise InputError('no judge is set. Add "judge: NAME" to greenroom.yaml, or to this step.')
        return await self._resolved(CaseSettings(agent=found))

    async def _resolved(self, settings: CaseSettings) -> Target:
        key = repr((settings.agent, settings.connection, settings.overrides))
        if key not in self._targets:
            self._targets[key] = await asyncio.to_thread(self._resolve, settings)
        return self._targets[key]

    def _resolve(self, settings: CaseSettings) -> Target:
        workspace, scope = self.workspace, self._scope
        if workspace.has_database:
            from greenroom.workspace.agents.directory import Directory
            from greenroom.workspace.agents.identity import checked_identity

            directory = self._directory or Directory(workspace)
            with workspace.database.reading() as connection:
                entry = entry_for(settings.agent, settings.connection, directory.entries(connection, scope))
                if not scope.is_local and (entry.agent.python or entry.agent.command):
                    raise InputError("a team server runs no Python. Name one of the team's agents, or a URL.")
                target = self._with_any_key(
                    entry, settings, partial(directory.target, connection, scope, entry, settings.overrides)
                )
                checked_identity(connection, scope, target)
        else:
            entry = entry_for(settings.agent, settings.connection, [*project_entries(workspace), DEMO])
            target = self._with_any_key(
                entry, settings, partial(resolve, workspace, scope, entry, lambda _: None, settings.overrides)
            )
        return target

    def _with_any_key(self, entry: Entry, settings: CaseSettings, resolved: Callable[[], Target]) -> Target:
        """A model that is replayed needs no key, and nor do its MCP servers."""

        def stand_in(name: str) -> str | None:
            return "no-key-in-a-replay" if "/" not in name and credentials.is_credential_name(name) else None

        try:
            return resolved()
        except InputError:
            if self.mode == "replay":
                target = resolve(self.workspace, self._scope, entry, stand_in, settings.overrides)
                if self._calls_model(target):
                    return target
            raise

    async def _is_held_by_server(self, target: Target) -> bool:
        """Whether a server runs this agent's command. Asking also has it apply any edit."""
        url = target.agent.url
        if not (self._scope.is_local and url and addresses.is_loopback(urlsplit(url).hostname or "")):
            return False
        asking = Transport(self._services(target).network, Agent())
        body = target.agent.model_dump(include={"url", "limits"})
        for server in await running_servers(self.workspace):
            if server.started_agent and server.agent_id in (None, target.id):
                with suppress(TurnError):
                    if (held := await asking.json("POST", f"{server.url}/inside/refresh", json=body))["running"]:
                        self._held.add(target.id)
                        self._seen_inside |= {target.id} if held["inside"] else set()
                        return True
        return False

    async def _watched_agent(self, target: Target, starts_now: bool = True) -> "WatchedAgent | None":
        """Each agent is started once, and one that fails to start holds up no other."""
        if target.agent.protocol == "demo" or (target.as_model and self.mode == "live"):
            return None
        if self.mode != "live" and self._calls_model(target):
            from greenroom.testing.run.watch import WatchedAgent

            return WatchedAgent(self._linked.ledger(target), target.id, exports_spans=False, is_model=True)
        async with self._opening[target.name]:
            if target.name not in self._watched:
                try:
                    self._watched[target.name] = await self._open(target, starts_now)
                except TurnError as error:
                    log = f"\n{error.log}" if isinstance(error, LoadError) else ""
                    text = Redactor.for_target(target).text(error.message + log)
                    self._watched[target.name] = TurnError(error.kind, text)
        if isinstance(found := self._watched[target.name], TurnError):
            raise TurnError(found.kind, found.message)
        return found

    async def _open(self, target: Target, starts_now: bool) -> "WatchedAgent | None":
        agent, workspace, is_held = target.agent, self.workspace, await self._is_held_by_server(target)
        if agent.command and not is_held:
            await self._wait_for_other_runs()
        started = None if is_held else await self._linked.started.find(target)
        if not (started or is_held):
            if self.mode != "live":
                where = addresses.display(agent.url or "")
                raise TurnError(
                    "config", f"Something already listens at {where}. Stop it: --{self.mode} must start {target.name}."
                )
            if agent.command:
                logging.getLogger("greenroom").warning(_ALREADY_RUNS, target.name)
            if not (self._directory or workspace.database_url or await running_servers(workspace)):
                return None
        from greenroom.testing.run.recorded import recording_file
        from greenroom.testing.run.watch import Watch, WatchedAgent
        from greenroom.workspace.ledger import WatchedTest

        if started:
            ledger = self._linked.ledger(target)
        else:
            from greenroom.workspace.stored_ledger import StoredLedger

            ledger = StoredLedger(workspace.database, workspace.vault, self._scope.team_id)
        watched = WatchedAgent(ledger, target.id, started, has_output=not agent.python and bool(started or is_held))
        if agent.python:  # Its process is told of no exporter.
            watched.exports_spans = False
        files = tuple(map(recording_file, self._cases[target.name].values()))
        outside_tests = Watch(watched, WatchedTest(mode=self.mode, recordings=files, is_run=True))
        if self.mode != "live":
            await self._opened.enter_async_context(outside_tests.opened())
        if started and starts_now:
            async with self._linked.started.serving(target):
                pass
        if self.mode != "live":
            await outside_tests.exchange()
            watched.at_start = deepcopy(outside_tests.calls)
        return watched

    async def _wait_for_other_runs(self) -> None:
        async with self._opening[None]:
            if lock := self._commands_in_use:
                self._commands_in_use = None
                await self._opened.enter_async_context(lock)
