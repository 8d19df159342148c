"""Carries out a test run: as jobs for any workers on PostgreSQL, as a task of this process on SQLite."""

import asyncio
import math
import time
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from greenroom.core.errors import InputError, StorageError
from greenroom.core.scope import Scope
from greenroom.core.values import JsonObject, seconds
from greenroom.operations.group import OperationGroup
from greenroom.operations.networks import Networks
from greenroom.operations.tasks import Tasks, log
from greenroom.operations.tests.saved import SavedTests
from greenroom.operations.tests.values import NewRun, RunColumn
from greenroom.store.testing import test_runs
from greenroom.testing.format.case import Case, stem
from greenroom.testing.rates import column_totals, rates
from greenroom.testing.results import CaseResult, CaseSummary
from greenroom.testing.run.agents import MODEL_PROTOCOLS
from greenroom.testing.run.environment import RunEnvironment
from greenroom.testing.run.layout import Layout, PlannedTest, Verdict
from greenroom.testing.run.plan import Column, plan
from greenroom.testing.run.runner import not_run, run_attempt, side_by_side
from greenroom.testing.run.spend import Spend

if TYPE_CHECKING:
    from greenroom.store.testing.job_queue import JobQueue

_RETRY_S = 2
_LOOK_FOR_STOP_S = 0.3
#: A share is one job. Each reads the tables of its tests again, so there are few.
_SMALLEST_SHARE, _MOST_SHARES = 20, 32
_SENT_BY = {"system_prompt": MODEL_PROTOCOLS, "model": (*MODEL_PROTOCOLS, "rest")}


@dataclass
class RunExecutor(OperationGroup):
    tests: SavedTests
    networks: Networks
    tasks: Tasks
    _commands_in_use: asyncio.Lock = field(default_factory=asyncio.Lock)
    #: By run. Its shares in this process take turns, which keeps to its `jobs` and to a provider's pace.
    _one_share: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    async def submit(self, run_id: str, total: int, new: NewRun) -> None:
        """For a run whose row is committed."""
        if self.database.is_sqlite:
            self.tasks.spawn(self._execute_once(run_id))
            return
        # Only one worker can keep attempts in order, or know all that is being spent.
        is_shared = new.jobs > 1 and new.max_cost_usd is None
        size = max(_SMALLEST_SHARE, math.ceil(total / _MOST_SHARES)) if is_shared else total
        await self.queue().add(run_id, [(start, start + size) for start in range(0, total, size)])

    def queue(self) -> "JobQueue":
        from greenroom.store.testing.job_queue import JobQueue

        return JobQueue(self.database.conninfo, self.execute)

    async def execute(self, run_id: str, start: int = 0, stop: int | None = None) -> None:
        """Runs the positions from `start` to `stop`.

        Safe to start again after a crash: attempts that have a result keep it, and do not run twice.
        """
        database = self.database
        if not (found := await database.read(test_runs.unfinished, run_id)):
            return
        stopped = not await database.read(test_runs.should_go_on, run_id)
        if not stopped:
            positions = [each for each in range(found.total)[start:stop] if each not in found.done]
            work = asyncio.create_task(self._work(run_id, found, positions))
            try:
                while not (stopped or (await asyncio.wait([work], timeout=_LOOK_FOR_STOP_S))[0]):
                    stopped = not await database.read(test_runs.should_go_on, run_id)
            finally:
                work.cancel()
                await asyncio.wait([work])
            stopped = stopped or not work.result()
        duration_ms = (time.time() - seconds(found.started_at)) * 1000
        if stopped:
            await database.write(test_runs.end, run_id, "cancelled", duration_ms)
        elif verdict := await database.read(_verdict, run_id, found.total):
            await database.write(test_runs.end, run_id, "completed", duration_ms, verdict.model_dump())

    async def _execute_once(self, run_id: str) -> None:
        """No queue will start it again, so a run that breaks, as on a full disk, must not be left running."""
        try:
            await self.execute(run_id)
        except Exception:
            log.exception("The test run broke off.")
            while True:
                with suppress(StorageError):
                    return await self.database.write(test_runs.end, run_id, "interrupted")
                await asyncio.sleep(_RETRY_S)

    async def _work(self, run_id: str, found: test_runs.Unfinished, positions: Sequence[int]) -> bool:
        """False if the ceiling on cost kept an attempt from starting."""
        work = test_runs.opened_work(found.work, self.workspace.vault)
        attempts = _Attempts(self.tests, found.scope, work, found.layout)
        spend, mode, is_whole = Spend(work.get("max_cost_usd")), work.get("mode", "live"), True
        if spend.ceiling_usd is not None and found.done:
            for summary in (await self.database.read(test_runs.results, run_id, whole=False)).values():
                spend.add(CaseSummary.model_validate(summary))

        async def run(position: int) -> None:
            nonlocal is_whole
            if spend.why_stop:
                is_whole = False
                return
            result = await attempts.run(environment, position)
            if mode != "replay":  # It shows the recorded cost, and spends nothing.
                spend.add(result)
            await self.database.write(test_runs.add_result, run_id, position, result.model_dump())

        async with (
            self._one_share.setdefault(run_id, asyncio.Lock()),
            RunEnvironment(
                self.workspace,
                found.scope,
                partial(self.networks.services, found.scope),
                mode=mode,
                directory=self.directory,
                commands_in_use=self._commands_in_use,
                spares=self.networks.processes.spares,
            ) as environment,
        ):
            await side_by_side(positions, run, work["jobs"])
        return is_whole


class _Attempts:
    """Finds the attempt at a position. A test is read when its first attempt starts."""

    def __init__(self, tests: SavedTests, scope: Scope, work: JsonObject, layout: JsonObject | None) -> None:
        self._tests, self._scope, self._work = tests, scope, work
        # A run that an earlier release queued has no layout, and no tables or columns.
        plain = [PlannedTest(path=path, name=stem(path)) for path, _ in work["tests"]]
        self._layout = Layout(**layout) if layout else Layout(tests=plain, labels=[""], repeat=work["repeat"])
        self._starts = [0, *accumulate(map(self._layout.size, self._layout.tests))]
        self._columns = [
            Column(column.label, column.agent, column.model_dump(include={"system_prompt", "model"}, exclude_none=True))
            for column in map(RunColumn.model_validate, work.get("columns", ()))
        ]
        self._reading = asyncio.Lock()
        self._latest: dict[int, Case] = {}
        #: By test and column: why its other attempts need not be sent.
        self._ignored: dict[tuple[int, int], str] = {}

    async def run(self, environment: RunEnvironment, position: int) -> CaseResult:
        layout, index = self._layout, bisect_right(self._starts, position) - 1
        test, offset = layout.tests[index], position - self._starts[index]
        try:
            planned = plan([await self._case(index)], self._columns, layout.repeat, layout.pass_rate)
            attempt = planned[offset]
            if not (why := self._ignored.get((index, attempt.column_index))):
                result = await run_attempt(environment, attempt)
                if not (why := _ignored_setting(attempt.column, result)):
                    return result
                self._ignored[index, attempt.column_index] = why
        except InputError as error:
            why = str(error)
        except Exception:
            log.exception("The test %s could not run.", test.path)
            why = "Error processing request. Greenroom's own log has the cause."
        cell, repeat = divmod(offset, layout.repeat)
        row, column = divmod(cell, len(layout.labels))
        return CaseResult(
            **test.model_dump(exclude={"rows"}),
            agent=layout.labels[column],
            column=column,
            row=row + 1 if test.rows else None,
            attempt=repeat + 1,
            status="error",
            duration_ms=0,
            cost_usd=0,
            steps=[not_run(why)],
            turns=[],
        )

    async def _case(self, index: int) -> Case:
        async with self._reading:
            if index not in self._latest:
                path, text = self._work["tests"][index]
                case = await self._tests.parsed(self._scope, path, text, self._work.get("tables", {}).get(path))
                if case.row_count != self._layout.tests[index].rows:
                    raise InputError(f"The table of {path} could not be read when the run began. Run it again.")
                self._latest = {index: case.first_steps(self._work["steps"])}
            return self._latest[index]


def _ignored_setting(column: Column, result: CaseResult) -> str | None:
    """Such a column would only repeat the agent as it is. The protocol may not be known before the first reply."""
    protocol = result.turns[0].protocol if result.turns else None
    for name in column.overrides:
        if protocol and protocol not in _SENT_BY[name]:
            return (
                f'"{result.turns[0].agent_name}" speaks {protocol}, which takes no {name}. '
                "Change it in the agent's code, and compare with the run before or with a second agent."
            )
    return None


def _verdict(connection: Connection, run_id: str, total: int) -> Verdict | None:
    """None while other shares of the run are under way."""
    if len(test_runs.positions(connection, run_id)) < total:
        return None
    read = partial(test_runs.each_summary, connection, run_id)
    return Verdict.of(
        rates(CaseSummary(**each) for each in read()), column_totals(CaseSummary(**each) for each in read())
    )
