"""Runs tests, side by side."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from itertools import takewhile
from typing import TypeVar

from greenroom.core.errors import InputError, TurnError
from greenroom.core.values import timestamp
from greenroom.testing.case import Case
from greenroom.testing.dialogue import Dialogue
from greenroom.testing.results import CaseResult, Check, Report, StepResult, worst
from greenroom.testing.stage import Stage
from greenroom.testing.steps import ExpectError, Sending
from greenroom.testing.titles import step_title

T = TypeVar("T")
DEFAULT_JOBS = 4


async def run_cases(
    stage: Stage, cases: Sequence[Case], jobs: int, repeat: int, on_result: Callable[[CaseResult], None]
) -> Report:
    started_at, started = timestamp(), time.monotonic()
    work = [(case, attempt) for case in cases for attempt in range(1, repeat + 1)]
    results: dict[int, CaseResult] = {}

    async def run(index: int) -> None:
        results[index] = await run_case(stage, *work[index])
        on_result(results[index])

    await side_by_side(range(len(work)), run, jobs)
    ordered = [results[index] for index in range(len(work))]
    return Report(started_at=started_at, duration_ms=_since(started), cases=ordered)


async def side_by_side(items: Sequence[T], run: Callable[[T], Awaitable[None]], jobs: int) -> None:
    waiting = iter(items)

    async def work() -> None:
        for item in waiting:
            await run(item)

    workers = [asyncio.create_task(work()) for _ in range(min(jobs, len(items)))]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)


async def run_case(stage: Stage, case: Case, attempt: int = 1) -> CaseResult:
    """Never raises for the test's or the agent's sake."""
    started = time.monotonic()
    agent, dialogue = case.settings.agent or "", None
    steps: list[StepResult] = []
    try:
        target = await stage.check(case)
        agent = target.name
        async with stage.observing(case, target) as observer:
            started = time.monotonic()
            dialogue = Dialogue(stage, target, observer, case.settings.mocks, case.file and case.file.parent)
            await _play(case, dialogue, steps)
            # A recording of a run that broke off would replace a good one.
            if worst(step.status for step in steps) != "error" and (problem := observer.finish()):
                steps.append(not_run(problem))
    except (InputError, TurnError) as error:
        steps.append(not_run(str(error)))
    return CaseResult(
        path=case.path,
        name=case.name,
        agent=agent,
        attempt=attempt,
        status=worst(step.status for step in steps),
        duration_ms=_since(started),
        steps=steps,
        turns=dialogue.turns if dialogue else [],
    )


def not_run(message: str) -> StepResult:
    return StepResult(kind="setup", title="", status="error", message=message)


async def _play(case: Case, dialogue: Dialogue, results: list[StepResult]) -> None:
    """Every assertion on a turn is checked. After a failure nothing more is sent: it might approve the wrong call."""
    stopped = False
    for index, step in enumerate(case.steps):
        sending, turns_before = isinstance(step, Sending), len(dialogue.turns)
        stopped = stopped or (sending and any(result.status != "passed" for result in results))
        if stopped:
            check = Check(status="skipped")
        elif isinstance(step, Sending):
            about_it = takewhile(lambda later: not isinstance(later, Sending), case.steps[index + 1 :])
            check = await dialogue.send(step, may_fail=any(isinstance(later, ExpectError) for later in about_it))
        else:
            check = await dialogue.expect(step)
        has_turn = not stopped and (not sending or len(dialogue.turns) > turns_before)
        turn = len(dialogue.turns) - 1 if has_turn else None
        results.append(
            StepResult(**dict(check), kind=step.kind, title=step_title(step), line=case.line(index), turn=turn)
        )
        stopped = stopped or (sending and check.status != "passed")


def _since(started: float) -> float:
    return round((time.monotonic() - started) * 1000, 1)
