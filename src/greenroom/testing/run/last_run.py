"""Remembers how each test last ended, for `greenroom test --failed` and to tell what has changed."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from greenroom.core.errors import InputError, StorageError
from greenroom.project import textfile
from greenroom.testing.format.case import Case
from greenroom.testing.report import Report
from greenroom.testing.results import CaseSummary, Mode
from greenroom.testing.run.progress import WHOLE_RUN, Progress
from greenroom.workspace.workspace import Workspace

_FAILED = "failed-tests.json"
#: A file for each test: a line that says what ran, then a line for each attempt.
_RESULTS = "last-results"


def failed_paths(workspace: Workspace) -> set[str]:
    try:
        return set(json.loads(textfile.read_text(workspace.home / _FAILED)))
    except (InputError, ValueError, TypeError):
        return set()


def finished_results(workspace: Workspace, cases: Iterable[Case]) -> Iterator[CaseSummary]:
    """Of the last run that reached the end of each test."""
    return chain.from_iterable(_read(_files(workspace, case.path)[0]) for case in cases)


def latest_results(workspace: Workspace, case: Case, mode: Mode) -> Iterator[CaseSummary]:
    """Of a stopped run too. There are none if the test has been edited since, or ran in another mode."""
    finished, stopped = _files(workspace, case.path)
    return _read(stopped if stopped.exists() else finished, _heading(case, mode))


def remember(workspace: Workspace, progress: Progress, report: Report, mode: Mode) -> None:
    """A test that this run left out stays as it was."""
    before, rates = failed_paths(workspace), report.rates
    now = (before - {rate.path for rate in rates}) | {rate.path for rate in rates if not rate.met} - {WHOLE_RUN}
    # A read-only home, as in some CI jobs, must not fail the run.
    with suppress(InputError, StorageError, OSError):
        if now != before:
            textfile.write_text(workspace.path(_FAILED), json.dumps(sorted(now)))
        workspace.path(_RESULTS).mkdir(exist_ok=True)
        for refused in progress.refused:
            # Its older results must not stand for it once it is mended.
            textfile.write_text(_files(workspace, refused.path)[1], "")
        for case, positions in progress.plan.by_test():
            finished, stopped = _files(workspace, case.path)
            is_finished = all(map(progress.has, positions))
            lines = (json.dumps(progress.summary(each).model_dump(exclude={"log", "turns"})) for each in positions)
            text = (f"{line}\n" for line in chain([_heading(case, mode)], lines))
            path = finished if is_finished else stopped
            # Replacing a file waits for the disk, and losing one of these only makes its test run again.
            path.unlink(missing_ok=True)
            textfile.write_pieces(path, text)
            if is_finished:
                stopped.unlink(missing_ok=True)


def _files(workspace: Workspace, path: str) -> tuple[Path, Path]:
    name = _digest(path)
    return workspace.home / _RESULTS / f"{name}.jsonl", workspace.home / _RESULTS / f"{name}.stopped.jsonl"


def _heading(case: Case, mode: Mode) -> str:
    test = case.settings.model_dump(exclude={"cases", "pass_rate", "name", "description"})
    return json.dumps({"version": 1, "mode": mode, "test": _digest(test)})


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def _read(path: Path, heading: str | None = None) -> Iterator[CaseSummary]:
    """What cannot be read is left out, which only means that it runs again or is not compared."""
    with suppress(OSError, ValueError), path.open(encoding="utf-8") as lines:
        if heading in (next(lines, "").strip(), None):
            yield from (CaseSummary.model_validate(json.loads(line)) for line in lines)
