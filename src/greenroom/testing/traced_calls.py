"""Tool calls that the protocol does not show, but the model tap or a span does."""

from greenroom.core import jsontext
from greenroom.core.turn import ToolCall, Turn


def with_traced_calls(turn: Turn) -> Turn:
    """The turn as assertions see it. A call that two sources report counts once."""
    calls, unpaired = list(turn.tool_calls), list(turn.tool_calls)
    ids = {call.id for call in calls}
    for step in sorted(turn.steps, key=lambda each: each.started_at):
        if step.kind != "tool" or step.source == "protocol" or step.call_id in ids:
            continue
        arguments, result = (
            jsontext.parse_or_text(value) if isinstance(value, str) else value
            for value in (step.request, step.response)
        )
        if twin := next((c for c in unpaired if c.name == step.name and arguments in (None, c.arguments)), None):
            unpaired.remove(twin)
            continue
        ids.add(step.call_id or step.id)
        calls.append(
            ToolCall(
                id=step.call_id or step.id,
                name=step.name,
                arguments={} if arguments in (None, "") else arguments,
                result=result,
                error=step.error,
                duration_ms=step.duration_ms,
            )
        )
    return turn if len(calls) == len(turn.tool_calls) else turn.model_copy(update={"tool_calls": calls})
