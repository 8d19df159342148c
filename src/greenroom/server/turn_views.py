"""A turn as the API shows it."""

from collections.abc import Sequence

from greenroom.core.turn import Turn
from greenroom.server.context import Context
from greenroom.server.live.running import RunningTurns
from greenroom.server.traced import with_traced_steps


async def as_of_now(context: Context, stored: Sequence[Turn], *, brief: bool = False) -> list[Turn]:
    """A turn that runs here is a little ahead of what is stored, and traced steps are stored apart."""
    running = context.service(RunningTurns)
    turns = [live.snapshot() if (live := running.get(turn.id)) else turn for turn in stored]
    turns = await with_traced_steps(context, turns, brief=brief)
    return [turn.brief() for turn in turns] if brief else turns
