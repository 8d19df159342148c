"""Joins what the protocol, the tap and spans each saw of a turn into one tree, with everything counted once.

It reads no request or response but a tool's, which brief steps keep, so a brief turn merges as a whole one does.
"""

from collections.abc import Iterable

from greenroom.core.turn import Step, ToolCall, Turn
from greenroom.core.values import seconds
from greenroom.tracing.coverage import totals_and_gaps
from greenroom.tracing.merging.nesting import Tree
from greenroom.tracing.merging.sightings import Sightings
from greenroom.tracing.merging.tool_calls import all_calls, all_parts

# An agent that speaks one of these is itself shown as a model step, whatever calls it makes inside.
_MODEL_APIS = ("openai", "responses", "anthropic")


def with_traced(turn: Turn, traced: Iterable[Step]) -> Turn:
    """Steps that the protocol reported keep their ids, since the chat's parts point at them."""
    own = {step.id for step in turn.steps}
    added = sorted((step for step in traced if step.id not in own), key=lambda step: step.started_at)
    if not added:
        return turn
    stand_ins, added = [step for step in added if step.gaps], [step for step in added if not step.gaps]
    parts = [part for part in turn.parts if part.kind == "tool_call"]
    reported = {part.step_id or part.id: call for part, call in zip(parts, turn.tool_calls, strict=False)}
    # A call whose step the trace limit dropped must still be told from another source's view of it.
    dropped = [_step_of_call(turn, step_id, call) for step_id, call in reported.items() if step_id not in own]
    root_id = turn.steps[0].id if turn.steps else None
    seen = Sightings([*turn.steps, *dropped, *added], root_id, reported)
    seen.join_requested_with_answered()
    seen.time_tapped_tools()
    seen.join_nested_models()
    totals = totals_and_gaps(turn, added, stand_ins, seen.counted("tap"), seen.counted("span"))
    seen.join_tapped_with_spans()
    seen.join_traced_tools()
    seen.join_with_protocol(turn.protocol in _MODEL_APIS)
    tree = Tree([_cut_off(step, turn) for step in seen.steps()], root_id, own | set(reported))
    tree.nest_delegates(seen.ran_in())
    if turn.protocol == "python":
        tree.begin_agents_at_their_calls(turn)
    tree.nest_by_time(turn.protocol in _MODEL_APIS)
    steps = tree.finished()
    calls = all_calls(steps, reported) if reported or not turn.tool_calls else turn.tool_calls
    return turn.model_copy(
        update={"steps": steps, "parts": all_parts(turn, steps, reported), "tool_calls": calls, **totals}
    )


def _cut_off(step: Step, turn: Turn) -> Step:
    """A call that was open when its turn was stopped or failed is timed to then, unless its own end arrives."""
    if step.duration_ms is not None or turn.status not in ("cancelled", "failed") or turn.latency_ms is None:
        return step
    began_ms = (seconds(step.started_at) - seconds((turn.steps[0] if turn.steps else turn).started_at)) * 1000
    if began_ms > turn.latency_ms:
        return step
    return step.model_copy(update={"duration_ms": round(turn.latency_ms - began_ms, 1), "unfinished": True})


def _step_of_call(turn: Turn, step_id: str, call: ToolCall) -> Step:
    last = turn.steps[-1].started_at if turn.steps else turn.started_at
    return Step(id=step_id, kind="tool", name=call.name, started_at=last, call_id=call.id, duration_ms=call.duration_ms)
