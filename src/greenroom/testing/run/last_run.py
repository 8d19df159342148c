"""Remembers how each test last ended, for `greenroom test --failed` and to tell what has changed."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from greenroom.core.errors import InputError, StorageError
from greenroom.project import textfile
from greenroom.store.testing import last_results
from greenroom.testing.format.case import Case
from greenroom.testing.report import Report
from greenroom.testing.results import CaseSummary, Mode
from greenroom.testing.run.progress import WHOLE_RUN, Progress
from greenroom.workspace.workspace import Workspace

_FAILED = "failed-tests.json"
#: For each test, a line that says what ran, then a line for each attempt.
_RESULTS = "last-results.db"
#: What cannot be read is left out, which only means that it runs again or is not compared.
_UNREADABLE = (StorageError, OSError, ValueError)


def failed_paths(workspace: Workspace) -> set[str]:
    try:
        return set(json.loads(textfile.read_text(workspace.home / _FAILED)))
    except (InputError, ValueError, TypeError):
        return set()


def finished_results(workspace: Workspace, cases: Iterable[Case]) -> Iterator[CaseSummary]:
    """Of the last run that reached the end of each test."""
    with suppress(*_UNREADABLE), last_results.opened(workspace.home / _RESULTS) as kept:
        for case in cases:
            yield from map(_summary, islice(kept.lines(_digest(case.path), is_finished=True), 1, None))


def latest_results(workspace: Workspace, case: Case, mode: Mode) -> Iterator[CaseSummary]:
    """Of a stopped run too. There are none if the test has been edited since, or ran in another mode."""
    with suppress(*_UNREADABLE), last_results.opened(workspace.home / _RESULTS) as kept:
        for is_finished in (False, True):
            lines = kept.lines(_digest(case.path), is_finished=is_finished)
            if (heading := next(lines, None)) is not None:
                yield from map(_summary, lines) if heading == _heading(case, mode) else ()
                return


def remember(workspace: Workspace, progress: Progress, report: Report, mode: Mode) -> None:
    """A test that this run left out stays as it was."""
    before, rates = failed_paths(workspace), report.rates
    now = (before - {rate.path for rate in rates}) | {rate.path for rate in rates if not rate.met} - {WHOLE_RUN}
    # A read-only home, as in some CI jobs, must not fail the run.
    with suppress(InputError, StorageError, OSError):
        if now != before:
            textfile.write_text(workspace.path(_FAILED), json.dumps(sorted(now)))
        with last_results.opened(workspace.path(_RESULTS)) as kept:
            for refused in progress.refused:
                # Its older results must not stand for it once it is mended.
                kept.replace(_digest(refused.path), [""], is_finished=False)
            for case, positions in progress.plan.by_test():
                lines = chain([_heading(case, mode)], (_line(progress.summary(each)) for each in positions))
                kept.replace(_digest(case.path), lines, is_finished=all(map(progress.has, positions)))


def _heading(case: Case, mode: Mode) -> str:
    test = case.settings.model_dump(exclude={"cases", "pass_rate", "name", "description"})
    return json.dumps({"mode": mode, "test": _digest(test)})


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def _line(result: CaseSummary) -> str:
    return json.dumps(result.model_dump(exclude={"log", "turns"}))


def _summary(line: str) -> CaseSummary:
    return CaseSummary.model_validate(json.loads(line))
