"""What matters of a turn, a step or a test's result. Nothing is cut here; `paging` does that."""

from greenroom.core.turn import Step, Turn
from greenroom.core.values import JsonObject
from greenroom.models.reader import read_call
from greenroom.testing.results import CaseSummary

_OF_A_LISTED_STEP = {"id", "kind", "name", "parent_id", "error", "reused", "edited"}


def turn_view(turn: Turn) -> JsonObject:
    """Its steps are only listed."""
    extras = {
        "error": turn.error and turn.error.model_dump(),
        "pending": [each.model_dump(exclude={"native"}, exclude_none=True) for each in turn.pending],
        "not_seen": [gap.message for gap in turn.gaps],
        "notices": turn.notices,
        "truncated": turn.truncated,
        "reasoning": turn.reasoning,
        "state": turn.state,
        "files": [part.model_dump(include={"name", "media_type"}) for part in turn.parts if part.kind == "file"],
        "log": "\n".join(part.text for part in turn.parts if part.kind == "log"),
        "parent_id": turn.parent_id,
    }
    return {
        "id": turn.id,
        "conversation_id": turn.conversation_id,
        "agent": turn.agent_name,
        "status": turn.status,
        "message": turn.input.text,
        "text": turn.text,
        "tool_calls": [call.model_dump(exclude={"malformed", "duration_ms"}) for call in turn.tool_calls],
        "steps": [
            {"kind": step.kind, "name": step.name, **step.model_dump(include=_OF_A_LISTED_STEP, exclude_defaults=True)}
            for step in turn.steps
        ],
        **{name: value for name, value in extras.items() if value},
        **turn.model_dump(include={"usage", "cost_usd", "latency_ms"}),
    }


def step_view(step: Step) -> JsonObject:
    """The request and response are as they were sent. A model's system prompt is also given alone, for every API."""
    view: JsonObject = {"id": step.id, "kind": step.kind, "name": step.name}
    if step.kind == "model" and step.request is not None:
        messages = read_call(step.request).messages
        view["system_prompt"] = "\n\n".join(each.text for each in messages if each.is_system) or None
    return {**view, "request": step.request, "response": step.response, **step.model_dump(exclude_defaults=True)}


def failure_view(case: CaseSummary) -> JsonObject:
    """Each step that did not hold, with what was expected beside what happened."""
    return {
        **case.model_dump(include={"path", "name", "agent", "status"}),
        **case.model_dump(include={"row", "cells", "attempt", "log"}, exclude_defaults=True),
        "steps": [step.model_dump(exclude_none=True) for step in case.problems],
    }
