"""A test file as a pytest item."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import pytest
from anyio.from_thread import BlockingPortal, start_blocking_portal
from filelock import AsyncFileLock

from greenroom.core.errors import InputError, StorageError
from greenroom.core.terminal import printable
from greenroom.project.config import project_folder
from greenroom.testing.format.case import Case, stem
from greenroom.testing.format.discovery import load_case
from greenroom.testing.portal import call
from greenroom.testing.report import Report
from greenroom.testing.reports.text import attempt_text, failure_text, notes_text, verdict_text
from greenroom.testing.results import Mode
from greenroom.testing.run import suite
from greenroom.testing.run.environment import RunEnvironment, local_environment
from greenroom.testing.run.plan import plan
from greenroom.testing.run.runner import default_jobs
from greenroom.workspace.workspace import Workspace

_MOST_SHOWN = 10
_ENVIRONMENTS = pytest.StashKey[dict[Path, tuple[BlockingPortal, RunEnvironment, ExitStack]]]()


class GreenroomFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        workspace = Workspace(project_folder(self.path.parent.resolve()))
        if not workspace.config.path.exists():
            workspace = Workspace(self.config.invocation_params.dir)
        try:
            depth = workspace.config.strict().limits.nesting_depth
            case = load_case(self.path.parent.resolve() / self.path.name, workspace.folder, depth)
        except InputError as error:
            # An error of collection would keep pytest from running any test.
            yield BadFileItem.from_parent(self, name=printable(stem(self.path.name)), problem=printable(str(error)))
            return
        name = printable(" ".join(case.name.split()))
        yield GreenroomItem.from_parent(self, name=name, case=case, folder=workspace.folder)


class BadFileItem(pytest.Item):
    def __init__(self, *, problem: str, **others: Any) -> None:
        super().__init__(**others)
        self.problem = problem
        self.add_marker("greenroom")

    def setup(self) -> None:
        self.runtest()

    def runtest(self) -> None:
        pytest.fail(self.problem, pytrace=False)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class GreenroomItem(pytest.Item):
    def __init__(self, *, case: Case, folder: Path, **others: Any) -> None:
        super().__init__(**others)
        self.case = case
        self.folder = folder
        self.add_marker("greenroom")

    def runtest(self) -> None:
        try:
            portal, environment = self._environment()
            report = call(portal, self._run(environment))
            problem = None if report.passed else _failures(report)
            if not problem and (notes := _notes(report)):
                # The plugin prints it. As a property it comes back from xdist's workers, and reaches JUnit XML.
                self.user_properties.append(("greenroom_notes", notes))
        except (InputError, StorageError) as error:
            problem = printable(str(error))
        if problem:
            pytest.fail(problem, pytrace=False)

    async def _run(self, environment: RunEnvironment) -> Report:
        option = self.config.option
        columns = await suite.agent_columns(environment, option.greenroom_agent or ())
        await suite.prepare(environment, [self.case], columns)
        planned = plan([self.case], columns, option.greenroom_repeat, option.greenroom_pass_rate)
        return await suite.run_plan(environment, planned, default_jobs(environment.mode))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value) if excinfo.errisinstance(pytest.fail.Exception) else super().repr_failure(excinfo)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name

    def _environment(self) -> tuple[BlockingPortal, RunEnvironment]:
        """One for each project and the whole session, so an agent's command starts once."""
        environments = self.config.stash.setdefault(_ENVIRONMENTS, {})
        if self.folder not in environments:
            option = self.config.option
            mode: Mode = "record" if option.greenroom_record else "replay" if option.greenroom_replay else "live"
            stack, ports = ExitStack(), None
            if worker := getattr(self.config, "workerinput", None):
                # A command has one port, so xdist's workers take turns with their commands, one project at a time.
                folder = Path(option.basetemp).parent if getattr(option, "basetemp", None) else Path(gettempdir())
                ports = AsyncFileLock(folder / f"greenroom-{worker['testrunuid']}.lock")
                while environments:
                    environments.popitem()[1][2].close()
            self.config.add_cleanup(stack.close)
            workspace = stack.enter_context(closing(Workspace(self.folder)))
            portal = stack.enter_context(start_blocking_portal(name="greenroom"))
            opening = local_environment(workspace, mode=mode, commands_in_use=ports)
            environment = stack.enter_context(portal.wrap_async_context_manager(opening))
            environments[self.folder] = portal, environment, stack
            items = [item for item in self.session.items if isinstance(item, GreenroomItem)]
            # Each test reports its own problem when it runs.
            with suppress(InputError):
                columns = call(portal, suite.agent_columns(environment, option.greenroom_agent or ()))
                cases = [item.case for item in items if item.folder == self.folder]
                call(portal, suite.prepare(environment, cases, columns))
        return environments[self.folder][:2]


def _failures(report: Report) -> str:
    if len(report.cases) == 1:
        return failure_text(report.cases[0])
    rates, repeated = report.rates, any(case.attempt > 1 for case in report.cases)
    cases = [case for case in report.cases if case.status != "passed" and not rates[case.column].met]
    texts = [
        f"{printable(case.name)}{attempt_text(case, repeated=repeated, compared=len(rates) > 1)}\n{failure_text(case)}"
        for case in cases[:_MOST_SHOWN]
    ]
    more = [f"And {len(cases) - _MOST_SHOWN} more."] if len(cases) > _MOST_SHOWN else []
    return "\n\n".join(["\n".join(map(verdict_text, rates)), *texts, *more])


def _notes(report: Report) -> str:
    if len(report.cases) == 1:
        return notes_text(report.cases[0])
    return "\n".join(f"{printable(rate.path)}: {verdict_text(rate)}" for rate in report.rates)
