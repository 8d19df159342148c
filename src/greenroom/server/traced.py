"""Steps that the model tap and OpenTelemetry add to a turn."""

from collections.abc import Sequence

from greenroom.core.turn import Turn
from greenroom.server.context import Context


async def with_traced_steps(context: Context, turns: Sequence[Turn], *, brief: bool) -> list[Turn]:
    return list(turns)


async def tap_url(context: Context, team_id: str, agent_id: str) -> str | None:
    return None
