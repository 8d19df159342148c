"""No routes: a replica takes its share of the queued test runs."""

from greenroom.server.context import Context
from greenroom.server.jobs import take_test_runs


async def on_start(context: Context) -> None:
    if context.launch.test_runs and not context.database.is_sqlite:
        context.spawn(take_test_runs(context))
