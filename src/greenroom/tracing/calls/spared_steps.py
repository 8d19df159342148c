"""Steps for what a tool did when it was recorded, so that assertions and ceilings still see it when it does not run."""

from collections.abc import Sequence

from greenroom.core.json.loose import as_object, string
from greenroom.core.turn import Step
from greenroom.core.turn.recorded_call import RecordedCall, RecordedTool
from greenroom.core.values import JsonObject, short_id, timestamp
from greenroom.models.pricing import price
from greenroom.tracing.calls.model_reply import ModelReply
from greenroom.tracing.replay.recording import api_of_call


def spared_steps(
    tool: RecordedTool, calls: Sequence[RecordedCall], tools: Sequence[RecordedTool], step_id: str | None
) -> list[Step]:
    """`calls` and `tools` happened inside `tool`, whose step is now `step_id`."""
    ids = {each.step: short_id() for each in tools if each.step}
    steps = []
    inner: list[RecordedCall | RecordedTool] = [*calls, *tools]
    if all(each.at for each in inner):
        inner.sort(key=lambda each: each.at.timestamp() if each.at else 0)
    for each in inner:
        place: JsonObject = {
            "parent_id": ids.get(each.inside or "", step_id),
            "started_at": timestamp(),
            "duration_ms": 0,
        }
        if fields := _of_call(each) if isinstance(each, RecordedCall) else _of_tool(each, ids.get(each.step or "")):
            steps.append(Step(**fields, **place, reused=True))
    return steps


def _of_tool(tool: RecordedTool, step_id: str | None) -> JsonObject:
    return {
        "id": step_id or short_id(),
        "kind": "tool",
        "name": tool.name,
        "request": tool.arguments,
        "response": tool.result,
        "error": tool.error,
        "call_id": tool.call_id,
        "source": "process",
        "answered_by": "recording",
    }


def _of_call(call: RecordedCall) -> JsonObject | None:
    if (api := api_of_call(call)) is None:
        return None
    reply = ModelReply(api, call.status, call.content_type)
    reply.feed(b"".join(call.pieces()))
    reply.finish()
    model = reply.model or string(as_object(call.request).get("model")) or None
    return {
        "id": short_id(),
        "kind": "model",
        "name": model or "model",
        "request": call.request,
        "response": reply.response,
        "error": reply.error,
        "model": model,
        "usage": reply.usage,
        "cost_usd": price(model, reply.usage) if reply.cost_usd is None else reply.cost_usd,
        "source": "tap",
    }
