"""`greenroom test`"""

import asyncio
import signal
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, aclosing, closing, contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from greenroom.core.agent import Agent
from greenroom.core.errors import InputError, StorageError, TurnError
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.terminal import printable
from greenroom.processes.spares import Spares
from greenroom.project.variables import Variables
from greenroom.testing.changes import changes
from greenroom.testing.format.case import Case
from greenroom.testing.format.discovery import find_files, load_case, shown_path
from greenroom.testing.report import Report
from greenroom.testing.reports.files import ReportFiles
from greenroom.testing.reports.json_report import json_pieces
from greenroom.testing.reports.terminal import Terminal
from greenroom.testing.results import Mode
from greenroom.testing.run import last_run, suite
from greenroom.testing.run.environment import RunEnvironment, local_environment
from greenroom.testing.run.plan import Column, plan
from greenroom.testing.run.progress import Progress
from greenroom.testing.run.resuming import resume
from greenroom.testing.run.runner import default_jobs
from greenroom.testing.run.saves import Saves
from greenroom.workspace.workspace import Workspace

Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]
Flag = Annotated[bool, Parameter(negative=())]
_CUT_SHORT = "The run was stopped before its end. Run it again."


def test(
    *paths: Path,
    agent: Annotated[list[str] | None, Parameter(negative=())] = None,
    context: str | None = None,
    jobs: Count | None = None,
    repeat: Count = 1,
    pass_rate: float = 1,
    max_cost: float | None = None,
    junit: Path | None = None,
    html: Path | None = None,
    csv: Path | None = None,
    json: Flag = False,
    record: Flag = False,
    replay: Flag = False,
    failed: Flag = False,
    watch: Flag = False,
) -> int:
    """Run test files. It needs no server.

    Parameters
    ----------
    paths
        Files, or folders to search for *.greenroom.yaml. The default is the current folder.
    agent
        Takes the place of each test's own: a URL, an agent of greenroom.yaml, module:name, or demo.
        Repeat it to compare several.
    context
        What the framework hands to an agent object's tools, as module:name.
    jobs
        How many tests run at once: 4, and in a replay no more than there are cores.
    repeat
        Run each test this many times, and show its pass rate.
    pass_rate
        The share of a test's rows and repeats that must pass with each agent, unless its file says otherwise.
    max_cost
        Start no more tests once the run has cost this many US dollars.
    junit
        Write JUnit XML to this file.
    html
        Write a self-contained report to this file.
    csv
        Write a line for each result to this file.
    json
        Print one Report, and nothing else.
    record
        Keep the agent's model calls and tool outcomes beside each test.
    replay
        Answer the agent's model calls and tools from the recordings.
    failed
        Run only the tests and rows that did not pass when they last ran.
    watch
        Run again whenever a file of the project is saved, with the tests that failed first.
    """
    # aiohttp reads the system's certificates at import, which another core can do while the tests are read. Without
    # that, a run of tests misses its goal: see docs/performance.md.
    threading.Thread(target=import_module, args=("aiohttp",)).start()
    mode: Mode = "record" if record else "replay" if replay else "live"
    reports = ReportFiles(junit, html, csv)

    def new_run() -> _Run:
        at_once = jobs or default_jobs(mode)
        return _Run(agent or [], mode, at_once, repeat, pass_rate, failed, json, reports, Progress(max_cost))

    with suppress(asyncio.CancelledError), ExitStack() as opened:
        run = new_run()
        with run.ending():
            if record and replay:
                raise InputError("--record and --replay exclude each other. Record first, then replay.")
            if watch and failed:
                raise InputError("--watch runs every test, and those that failed first. Leave out --failed.")
            suite.check_gate(pass_rate, max_cost)
            files = find_files(paths or [Path()])
            workspace = opened.enter_context(closing(_workspace_of(files[0])))
            workspace.agent_context = context
            if watch:
                elsewhere = (file.parent for file in files if workspace.folder not in file.resolve().parents)
                saves = Saves([workspace.folder, *elsewhere], [workspace.home, *filter(None, (junit, html, csv))])
            else:
                cases = run.read(_failed_before(files, workspace) if failed else files, workspace)
                _until_stopped(_run_once(run, workspace, cases))
        if watch:
            _until_stopped(_keep_running(new_run, paths or [Path()], workspace, saves))
        return run.exit_status
    return 143


def _until_stopped(work: Coroutine[None, None, None]) -> None:
    async def stoppable() -> None:
        # CI ends a job with SIGTERM, and the agent's command must stop with it.
        with suppress(NotImplementedError):
            if task := asyncio.current_task():
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
        await work

    with asyncio.Runner(loop_factory=_new_loop) as runner:
        runner.run(stoppable())


async def _run_once(run: "_Run", workspace: Workspace, cases: list[Case]) -> None:
    async with local_environment(workspace, mode=run.mode) as environment:
        await run.start(environment, cases)


async def _keep_running(
    new_run: Callable[[], "_Run"], paths: Sequence[Path], workspace: Workspace, saves: Saves
) -> None:
    async with aclosing(Spares()) as spares, AsyncExitStack() as agents:
        environment = None
        while True:
            run = new_run()
            try:
                with run.ending():
                    failed = last_run.failed_paths(workspace)
                    cases = sorted(run.read(find_files(paths), workspace), key=lambda case: case.path not in failed)
                    if environment is None:
                        opening = local_environment(workspace, mode=run.mode, spares=spares)
                        environment = await agents.enter_async_context(opening)
                    await run.start(environment, cases)
            except (InputError, StorageError, TurnError) as error:
                print(printable(str(error)), file=sys.stderr)
            sys.stdout.flush()
            print("Waiting for a file to be saved. Ctrl+C ends this.", file=sys.stderr, flush=True)
            # An environment remembers recordings, and an agent that did not start.
            if not (await saves.wait() and run.mode == "live" and run.all_ran):
                await agents.aclose()
                environment = None


@dataclass
class _Run:
    agents: list[str]
    mode: Mode
    jobs: int
    repeat: int
    pass_rate: float
    resumes: bool
    as_json: bool
    reports: ReportFiles
    progress: Progress
    #: Both are set at its end.
    exit_status: int = 2
    all_ran: bool = False
    #: Both are set once the tests are ready to run.
    _workspace: Workspace | None = None
    _terminal: Terminal | None = None

    @contextmanager
    def ending(self) -> Iterator[None]:
        """Writes the reports, however the run ends."""
        with closing(self.progress):
            # Before the run, which may be long and cost money. Even a killed process leaves no earlier green report.
            if self.reports:
                self.reports.write(self.progress.report(_CUT_SHORT), final=False)
            try:
                yield
            except BaseException as error:
                self._end(str(error) if isinstance(error, InputError | StorageError | TurnError) else _CUT_SHORT)
                raise
            if workspace := self._workspace:
                report = self._end()
                if self.progress.keeps_turns:
                    _add_to_history(workspace, report)
                self.exit_status = 2 if self.progress.refused else 0 if report.passed else 1
                self.all_ran = all(case.status != "error" for case in report.summaries)

    def read(self, files: list[Path], workspace: Workspace) -> list[Case]:
        self.progress.redactor = Redactor(Variables(workspace.folder, lambda _: None).secrets(Agent()))
        cases = _readable(files, workspace, self.progress)
        self.progress.begin(plan(cases, (), self.repeat, self.pass_rate))
        return cases

    async def start(self, environment: RunEnvironment, cases: list[Case]) -> None:
        progress, workspace = self.progress, environment.workspace
        columns = await suite.agent_columns(environment, self.agents)
        cases = await _prepared(environment, cases, columns, progress)
        progress.begin(plan(cases, columns, self.repeat, self.pass_rate))
        await suite.name_agents(environment, progress)
        if not self.as_json:
            self._terminal = Terminal(0, repeated=self.repeat > 1, compared=len(columns) > 1, spend=progress.spend)
        progress.keeps_turns = self.as_json or bool(self.reports) or workspace.has_database
        self._workspace, bad_files = workspace, list(progress.refused)

        async def run(positions: Sequence[int]) -> None:
            if terminal := self._terminal:
                terminal.total += len(positions) + len(bad_files)
                while bad_files:
                    terminal.on_bad_file(bad_files.pop(0))
            on_result = terminal.on_result if terminal else lambda _: None
            await suite.run_positions(environment, progress, positions, self.jobs, on_result)

        await (resume(workspace, progress, self.mode, run) if self.resumes else run(range(len(progress.plan))))

    def _end(self, cut_short: str | None = None) -> Report:
        report = self.progress.report(cut_short)
        if workspace := self._workspace:
            # Rows that are run because they failed can only get better, so comparing them would show a false gain.
            if not self.resumes:
                before = last_run.finished_results(workspace, self.progress.plan.cases)
                report = report.model_copy(update={"comparisons": changes(before, report.summaries)})
            last_run.remember(workspace, self.progress, report, self.mode)
        try:
            self.reports.write(report)
        finally:
            if self._terminal:
                self._terminal.on_end(report)
            elif self.as_json:
                sys.stdout.writelines(json_pieces(report))
        return report


def _failed_before(files: list[Path], workspace: Workspace) -> list[Path]:
    wanted = last_run.failed_paths(workspace)
    if found := [file for file in files if shown_path(file, workspace.folder) in wanted]:
        return found
    raise InputError("None of these tests failed when it last ran, so nothing was run. Leave out --failed.")


def _readable(files: list[Path], workspace: Workspace, progress: Progress) -> list[Case]:
    cases, depth = [], workspace.config.strict().limits.nesting_depth
    for file in files:
        try:
            cases.append(load_case(file, workspace.folder, depth))
        except InputError as error:
            progress.refuse(shown_path(file, workspace.folder), str(error))
    return cases


def _new_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        return asyncio.new_event_loop()
    import uvloop

    return uvloop.new_event_loop()


def _workspace_of(first_test: Path) -> Workspace:
    """The working directory's project; where that has no config file, the project that the tests are in."""
    here = Workspace()
    if here.config.path.exists():
        return here
    there = Workspace(first_test.parent)
    return there if there.config.path.exists() else here


async def _prepared(
    environment: RunEnvironment, cases: list[Case], columns: list[Column], progress: Progress
) -> list[Case]:
    ready = []
    for case in cases:
        try:
            await suite.prepare(environment, [case], columns)
            ready.append(case)
        except InputError as error:
            progress.refuse(case.path, str(error), case.name)
    return ready


def _add_to_history(workspace: Workspace, report: Report) -> None:
    if workspace.has_database:
        from greenroom.testing.run.history import keep_report

        try:
            keep_report(workspace, report)
        except StorageError as error:
            print(f"The run was not added to the reports in the web UI. {error}", file=sys.stderr)
