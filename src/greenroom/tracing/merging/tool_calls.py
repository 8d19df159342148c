"""Puts the calls that only tracing saw among a turn's `tool_calls` and parts."""

import heapq
import math
from collections.abc import Mapping, Sequence
from typing import TypeVar

from greenroom.core.json import jsontext
from greenroom.core.turn import Step, ToolCall, Turn
from greenroom.core.turn.parts import Part, ToolCallPart
from greenroom.core.values import seconds

CallT = TypeVar("CallT", ToolCall, ToolCallPart)


def all_calls(steps: Sequence[Step], reported: Mapping[str, ToolCall]) -> list[ToolCall]:
    """The protocol's calls keep their order, and the others go between them by time."""
    by_id, started = {step.id: step for step in steps}, {step.id: step.started_at for step in steps}
    others = [(step.started_at, _call_of_step(step)) for step in _unreported(steps, reported)]
    own = [(started.get(key, ""), _with_step(call, by_id.get(key))) for key, call in reported.items()]
    return [call for _, call in heapq.merge(own, others, key=lambda pair: pair[0])]


def all_parts(turn: Turn, steps: Sequence[Step], reported: Mapping[str, ToolCall]) -> list[Part]:
    """The protocol's parts keep their order too."""
    by_id, clock = {step.id: step for step in steps}, seconds((turn.steps[0] if turn.steps else turn).started_at)
    authors = _authors(steps, turn.steps[0].id if turn.steps else None)
    others = [_part_of_step(step, clock, authors.get(step.parent_id or "")) for step in _unreported(steps, reported)]
    own = [
        _with_step(part, by_id.get(part.step_id or part.id)) if part.kind == "tool_call" else part
        for part in turn.parts
    ]
    moments = {part.id: part.at_ms for part in (*own, *others)}
    # Many agents stream all their text as one part. It then holds the answer, which follows the last model call.
    last = next((part for part in reversed(own) if part.kind != "log"), None)
    if last and last.kind == "text" and turn.status != "running":
        asked = ((seconds(step.started_at) - clock) * 1000 for step in steps if step.kind == "model")
        moments[last.id] = max([last.at_ms, *(at for at in asked if at <= (turn.latency_ms or math.inf))])
    return list(heapq.merge(others, own, key=lambda part: moments[part.id]))


def _with_step(call: CallT, step: Step | None) -> CallT:
    """Adds what was seen inside the agent to a call that its protocol reported."""
    seen: dict[str, object] = {}
    if step and step.answered_by:
        seen["answered_by"] = step.answered_by
        if isinstance(call, ToolCallPart):
            seen["unused_mock"] = None
    # A framework may catch a tool's exception, and report what it tells the model as an ordinary result, or nothing.
    if (
        step
        and step.error
        and call.error is None
        and (call.answered_by or (step.source == "process" and not step.unfinished))
    ):
        seen["error"] = step.error
    return call.model_copy(update=seen) if seen else call


def _unreported(steps: Sequence[Step], reported: Mapping[str, ToolCall]) -> list[Step]:
    return [step for step in steps if step.kind == "tool" and step.source != "protocol" and step.id not in reported]


def _authors(steps: Sequence[Step], root_id: str | None) -> dict[str, str]:
    """The names of sub-agents, by their steps' ids. An agent's span is the turn's own agent unless a tool called it."""
    tools = {step.id for step in steps if step.kind == "tool"}
    agents = (step for step in steps if step.kind == "agent" and step.id != root_id)
    return {agent.id: agent.name for agent in agents if agent.source == "protocol" or agent.parent_id in tools}


def _part_of_step(step: Step, clock: float, author: str | None) -> ToolCallPart:
    call = _call_of_step(step)
    return ToolCallPart(
        id=f"traced-{step.id}",
        step_id=step.id,
        at_ms=round((seconds(step.started_at) - clock) * 1000, 1),
        author=author,
        call_id=call.id,
        text="" if call.arguments is None else jsontext.as_text(call.arguments),
        result=None if call.result is None else jsontext.as_text(call.result),
        seen_by="tap" if step.source == "protocol" else step.source,
        **call.model_dump(include={"name", "malformed", "error", "duration_ms", "answered_by"}),
    )


def _call_of_step(step: Step) -> ToolCall:
    has_ended = step.duration_ms is not None and not step.unfinished
    has_answer = has_ended or step.response is not None or step.error is not None
    return ToolCall(
        id=step.call_id or step.id,
        name=step.name,
        arguments=step.request,
        malformed=isinstance(step.request, str) and step.source == "tap",
        result=step.response,
        error=step.error,
        duration_ms=step.duration_ms,
        estimated=step.estimated,
        answered_by=step.answered_by or ("agent" if has_answer else None),
        hidden=step.hidden,
    )
