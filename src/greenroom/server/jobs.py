"""Test runs as background work."""

from greenroom.server.context import Context


async def start_test_run(context: Context, run_id: str) -> None:
    """For a run whose row is committed."""
    from greenroom.server.test_runs import execute_run

    context.spawn(execute_run(context, run_id))
