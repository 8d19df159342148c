"""Test runs as background work: a job for any worker on PostgreSQL, a task of this process on SQLite."""

from functools import partial
from typing import TYPE_CHECKING

from greenroom.server.context import Context

if TYPE_CHECKING:
    from greenroom.store.job_queue import JobQueue


async def start_test_run(context: Context, run_id: str) -> None:
    """For a run whose row is committed."""
    if context.database.is_sqlite:
        context.spawn(_execute(context, run_id))
    else:
        await _queue(context).add(run_id)


async def take_test_runs(context: Context) -> None:
    """Until cancelled."""
    await _queue(context).work(context.launch.test_runs)


def _queue(context: Context) -> "JobQueue":
    from greenroom.store.job_queue import JobQueue

    return JobQueue(context.database.conninfo, partial(_execute, context))


async def _execute(context: Context, run_id: str) -> None:
    from greenroom.server.test_runs import execute_run

    await execute_run(context, run_id)
