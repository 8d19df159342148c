"""Runs tests, side by side."""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, TypeVar

from greenroom.core.agent import Target
from greenroom.core.errors import InputError, StorageError, TurnError
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.turn import Turn
from greenroom.core.values import JsonObject
from greenroom.testing.format.case import Case
from greenroom.testing.format.steps import ExpectError, Sending, SimulateUser
from greenroom.testing.rates import total_cost
from greenroom.testing.results import CaseResult, Check, Mode, StepResult, worst
from greenroom.testing.run.dialogue import Dialogue
from greenroom.testing.run.environment import RunEnvironment
from greenroom.testing.run.plan import Attempt
from greenroom.testing.run.step_titles import step_title

if TYPE_CHECKING:
    from greenroom.testing.assertions.verdicts import Verdicts
    from greenroom.testing.run.recorded_rows import RecordedRows
    from greenroom.testing.run.watch import Watch

T = TypeVar("T")
_DEFAULT_JOBS = 4
_LONGEST_REPLY = 1000


def default_jobs(mode: Mode) -> int:
    """A replay waits for no model, so more jobs than cores would only load the agent more often."""
    return min(_DEFAULT_JOBS, os.cpu_count() or 1) if mode == "replay" else _DEFAULT_JOBS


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


async def run_attempt(environment: RunEnvironment, attempt: Attempt) -> CaseResult:
    """Never raises for the test's or the agent's sake."""
    try:
        case = attempt.filled()
    except InputError as error:
        return could_not_run(attempt, str(error))
    result = await run_case(environment, case, attempt.attempt)
    return result.model_copy(update=_place(attempt, result.agent))


def could_not_run(attempt: Attempt, why: str, *, reached: bool = True, agent: str = "") -> CaseResult:
    """`reached` is false for what a stopped run never came to."""
    case = attempt.case
    return CaseResult(
        path=case.path,
        name=case.name,
        **_place(attempt, agent),
        status="error",
        reached=reached,
        duration_ms=0,
        cost_usd=0,
        steps=[not_run(why)],
        turns=[],
    )


def _place(attempt: Attempt, agent: str) -> JsonObject:
    return {
        "agent": attempt.column.label or agent,
        "column": attempt.column_index,
        "row": attempt.row,
        "attempt": attempt.attempt,
        "pass_rate": attempt.pass_rate,
    }


async def run_case(environment: RunEnvironment, case: Case, attempt: int = 1) -> CaseResult:
    """Never raises for the test's or the agent's sake."""
    started = time.monotonic()
    agent, dialogue, log = case.settings.agent or "", None, None
    steps: list[StepResult] = []
    target = None
    try:
        target = await environment.check(case)
        agent, mode, verdicts = target.name, environment.mode, None
        if case.file and mode != "live":
            from greenroom.testing.assertions.verdicts import Verdicts
            from greenroom.testing.run.recorded_rows import key_of

            verdicts = Verdicts(case.file, case.settings.replay.ignore, replaying=mode == "replay", row=key_of(case))
        later = {index: await environment.target(settings) for index, settings in case.changed_settings()}
        # The agent's own process is watched where there is one. The demo has nothing to watch or record.
        runtime = min((target, *later.values()), key=lambda each: (each.agent.protocol == "demo", each.as_model))
        async with environment.watching(case, runtime) as watch:
            started = time.monotonic()
            folder = case.file and case.file.parent
            dialogue = Dialogue(environment, target, watch, case.settings.mocks, folder, verdicts)
            await _play(case, dialogue, later, steps)
            if verdicts and (ending := await _end_recorded(case, watch, verdicts, steps, environment.recorded_rows)):
                steps.append(StepResult(**dict(ending), kind="setup", title=""))
            if worst(step.status for step in steps) != "passed":
                log = await dialogue.log()
    except (InputError, StorageError, TurnError) as error:
        steps.append(not_run(str(error)))
    turns = dialogue.turns if dialogue else []
    redactor = dialogue.redactor if dialogue else Redactor.for_target(target) if target else Redactor()
    latencies = [turn.latency_ms for turn in turns if turn.latency_ms is not None]
    return CaseResult(
        path=case.path,
        name=case.name,
        agent=agent,
        attempt=attempt,
        status=worst(step.status for step in steps),
        duration_ms=_since(started),
        steps=steps,
        log=log,
        turns=turns,
        cells={name: redactor.text(text) for name, text in case.cells.items()},
        reply=_shortened(turns[-1].text) if turns else "",
        latency_ms=sum(latencies) if turns and len(latencies) == len(turns) else None,
        cost_usd=cost_of(turns),
        judge_cost_usd=cost_of(dialogue.judge_turns) if dialogue else 0,
        simulator_cost_usd=cost_of(dialogue.simulator_turns) if dialogue else 0,
    )


def cost_of(turns: Sequence[Turn]) -> float | None:
    """A turn with model calls that were not seen has only a lower bound, so its cost is unknown."""
    return total_cost(None if any(gap.about == "usage" for gap in turn.gaps) else turn.cost_usd for turn in turns)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_REPLY else f"{text[:_LONGEST_REPLY]}…"


def not_run(message: str) -> StepResult:
    return StepResult(kind="setup", title="", status="error", message=message)


async def _end_recorded(
    case: Case, watch: "Watch | None", verdicts: "Verdicts", steps: Sequence[StepResult], rows: "RecordedRows"
) -> Check | None:
    """Saves or checks the test's recording, and returns what there is to say about that."""
    from greenroom.testing.run import recorded

    statuses = {step.status for step in steps}
    if verdicts.replaying:
        if watch is None:
            return None
        return await recorded.unused_calls(case, watch) if statuses == {"passed"} else recorded.stopped_tools(watch)
    path = recorded.recording_file(case)[0] if watch else verdicts.path
    if statuses != {"passed"} and rows.has(case, path):
        return Check(message=f"{path.name} was kept, since this run did not pass. To replace it anyway, delete it.")
    if "error" in statuses:
        return None
    if watch and (problem := recorded.save_recording(case, watch, rows)):
        return problem
    if case.row is None:
        verdicts.save()
    elif (part := verdicts.as_part())["verdicts"]:
        rows.add(case, verdicts.path, part)
    return None


async def _play(case: Case, dialogue: Dialogue, targets: Mapping[int, Target], results: list[StepResult]) -> None:
    """Every assertion on a turn is checked. After a failure nothing more is sent: it might approve the wrong call."""
    stopped = False
    for index, step in enumerate(case.steps):
        sending, turns_before = isinstance(step, Sending), len(dialogue.turns)
        stopped = stopped or (sending and any(result.status != "passed" for result in results))
        if stopped:
            check = Check(status="skipped")
        elif isinstance(step, Sending):
            if index in targets:
                dialogue.switch_to(targets[index])
            about_it = takewhile(lambda later: not isinstance(later, Sending), case.steps[index + 1 :])
            check = await dialogue.send(step, may_fail=any(isinstance(later, ExpectError) for later in about_it))
        else:
            check = await dialogue.expect(step)
        has_turn = not stopped and (not sending or len(dialogue.turns) > turns_before)
        turn = len(dialogue.turns) - 1 if has_turn else None
        title = dialogue.redactor.text(step_title(step))
        first = turns_before if has_turn and isinstance(step, SimulateUser) else None
        results.append(
            StepResult(**dict(check), kind=step.kind, title=title, line=case.line(index), turn=turn, first_turn=first)
        )
        stopped = stopped or (sending and check.status != "passed")


def _since(started: float) -> float:
    return round((time.monotonic() - started) * 1000, 1)
