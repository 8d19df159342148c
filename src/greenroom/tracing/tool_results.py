"""The tools that an agent ran by itself, as told by the model request that carries their results."""

import hashlib
from collections.abc import Iterator

from greenroom.core import jsontext
from greenroom.core.turn import Step
from greenroom.core.values import Json, JsonObject
from greenroom.protocols.loose import objects

_RESULTS = ("tool_result", "function_call_output")
_CALLS = ("function", "tool_use", "function_call")


def tool_steps(request: Json, at: str) -> list[Step]:
    """Only the results at the request's end: those before them belong to earlier calls."""
    messages = request.get("messages", request.get("input")) if isinstance(request, dict) else None
    items = list(_items(messages))
    calls = {str(item.get("call_id", item.get("id"))): item for item in items if item.get("type") in _CALLS}
    steps: list[Step] = []
    while items and ((result := items.pop()).get("role") == "tool" or result.get("type") in _RESULTS):
        call_id = str(result.get("tool_call_id") or result.get("tool_use_id") or result.get("call_id"))
        call = calls.get(call_id, {})
        call = call["function"] if isinstance(call.get("function"), dict) else call
        outcome = _parsed(result.get("content", result.get("output")))
        step = Step(
            # A request that is tried again tells of the same run.
            id=hashlib.sha256(f"{len(items)} {call_id}".encode()).hexdigest()[:16],
            kind="tool",
            name=str(call.get("name") or "tool")[:200],
            started_at=at,
            request=_parsed(call.get("arguments", call.get("input"))),
            response=outcome,
            error=jsontext.as_text(outcome)[:500] if result.get("is_error") else None,
            call_id=call_id,
            source="tap",
        )
        steps.insert(0, step)
    return steps


def _items(messages: Json) -> Iterator[JsonObject]:
    """Messages, calls and results in order, however each of the three APIs nests them."""
    for message in objects(messages):
        blocks = [] if message.get("role") == "tool" else objects(message.get("content"))
        yield from blocks or [message]
        yield from ({**call, "type": "function"} for call in objects(message.get("tool_calls")))


def _parsed(value: Json) -> Json:
    return jsontext.parse_or_text(value) if isinstance(value, str) else value
