"""`greenroom test`"""

import asyncio
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from greenroom.core.errors import InputError, StorageError
from greenroom.project import textfile
from greenroom.testing import last_run
from greenroom.testing.case import Case
from greenroom.testing.finding import find_files, load_cases, shown_path
from greenroom.testing.local_stage import local_stage
from greenroom.testing.reports.terminal import Terminal
from greenroom.testing.results import Mode, Report
from greenroom.testing.runner import DEFAULT_JOBS, run_cases
from greenroom.workspace.workspace import Workspace

Count = Annotated[int, Parameter(validator=validators.Number(gte=1))]
Flag = Annotated[bool, Parameter(negative=())]


def test(
    *paths: Path,
    agent: str | None = None,
    jobs: Count = DEFAULT_JOBS,
    repeat: Count = 1,
    junit: Path | None = None,
    html: Path | None = None,
    record: Flag = False,
    replay: Flag = False,
    failed: Flag = False,
) -> int:
    """Run test files. It needs no server.

    Parameters
    ----------
    paths
        Files, or folders to search for *.greenroom.yaml. The default is the current folder.
    agent
        Takes the place of each test's own: a URL, an agent of greenroom.yaml, module:function, or demo.
    jobs
        How many tests run at once.
    repeat
        Run each test this many times, and show its pass rate.
    junit
        Write JUnit XML to this file.
    html
        Write a self-contained report to this file.
    record
        Start the agent's command behind the model tap, and keep its model calls beside each test.
    replay
        Start the agent's command, and answer its model calls from the recordings.
    failed
        Run only the tests that did not pass when they last ran.
    """
    if record and replay:
        raise InputError("--record and --replay exclude each other. Record first, then replay.")
    files = find_files(paths or [Path()])
    workspace = _workspace_of(files[0])
    try:
        if failed:
            wanted = last_run.failed_paths(workspace)
            if not (files := [file for file in files if shown_path(file, workspace.folder) in wanted]):
                raise InputError("None of these tests failed when it last ran, so nothing was run. Leave out --failed.")
        cases = load_cases(files, workspace.folder, workspace.config.strict().limits.nesting_depth)
        for path in filter(None, (junit, html)):
            _check_writable(path)
        mode: Mode = "record" if record else "replay" if replay else "live"

        # Not the report itself: asyncio spells out the repr of its result, twice.
        async def run_and_keep() -> int:
            report = await _run(workspace, cases, agent, mode, jobs, repeat)
            _keep(workspace, report, junit, html)
            return 0 if report.passed else 1

        try:
            with asyncio.Runner(loop_factory=_new_loop) as runner:
                return runner.run(run_and_keep())
        except asyncio.CancelledError:
            return 143
    finally:
        workspace.close()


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


async def _run(
    workspace: Workspace, cases: list[Case], agent: str | None, mode: Mode, jobs: int, repeat: int
) -> Report:
    # CI ends a job with SIGTERM, and the agent's command must stop with it.
    with suppress(NotImplementedError):
        if task := asyncio.current_task():
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    terminal = Terminal(len(cases) * repeat, repeated=repeat > 1)
    async with local_stage(workspace, agent, mode) as stage:
        await stage.prepare(cases)
        await stage.start_agents()
        report = await run_cases(stage, cases, jobs, repeat, terminal.on_result)
    terminal.on_end(report)
    return report


def _keep(workspace: Workspace, report: Report, junit: Path | None, html: Path | None) -> None:
    if junit:
        from greenroom.testing.reports.junit import junit_xml

        _write(junit, junit_xml(report))
    if html:
        from greenroom.testing.reports.html import html_page

        _write(html, html_page(report))
    last_run.remember(workspace, report.cases)
    if workspace.has_database:
        from greenroom.testing.history import keep_report

        try:
            keep_report(workspace, report)
        except StorageError as error:
            print(f"The run was not added to the reports in the web UI. {error}", file=sys.stderr)


def _check_writable(path: Path) -> None:
    """Before the run, which may be long and cost money."""
    existed = path.exists()
    _append(path, "")
    if not existed:
        path.unlink()


def _write(path: Path, text: str) -> None:
    if path.exists() and not path.is_file():  # such as /dev/stdout
        _append(path, text)
    else:
        textfile.write_text(path, text.encode(errors="backslashreplace").decode())


def _append(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror}). Choose another path.") from None
