"""Steps for the tools that an agent runs by itself, read from its model calls."""

import hashlib
from collections import defaultdict, deque
from collections.abc import Sequence

from greenroom.core.json import jsontext
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.turn import Step, ToolCall
from greenroom.core.values import Json, seconds, timestamp
from greenroom.models.call import Block, CallBlock, TextBlock
from greenroom.models.reader import read_call

_TICK_S = 0.000002


def requested_steps(calls: Sequence[ToolCall], model_step: Step, at: str) -> list[Step]:
    """A call that ends the agent's turn is in no later request, so the reply that asks for it counts too."""
    return [
        Step(
            id=_step_id(index, model_step.id),
            parent_id=model_step.id,
            kind="tool",
            name=call.name[:200],
            # Steps are listed by time, which must keep the model's order.
            started_at=timestamp(seconds(at) - (len(calls) - 1 - index) * _TICK_S),
            request=call.arguments,
            response=call.result,
            error=call.error,
            call_id=call.id,
            source="tap",
        )
        for index, call in enumerate(calls)
    ]


def tool_steps(request: Json, at: str) -> list[Step]:
    """Only the results at the request's end: those before them belong to earlier calls."""
    blocks = [block for message in read_call(request).messages for block in message.blocks or [TextBlock(text="")]]
    calls = _calls_of_results(blocks)
    steps: list[Step] = []
    while blocks and (result := blocks.pop()).type == "result":
        call, outcome = calls.get(len(blocks)), _parsed(result.value)
        step = Step(
            # A request that is tried again describes the same run, so it gets the same id.
            id=_step_id(len(blocks), jsontext.dumps([call and call.model_dump(), result.model_dump()])),
            kind="tool",
            name=(call.name[:200] if call else "") or "tool",
            started_at=at,
            request=_parsed(call.value or {}) if call else None,
            response=outcome,
            error=jsontext.as_text(outcome)[:500] if result.failed else None,
            call_id=call.call_id if call else result.call_id,
            source="tap",
        )
        steps.append(step)
    return steps[::-1]


def _calls_of_results(blocks: Sequence[Block]) -> dict[int, CallBlock]:
    """By each result's position. Without ids, results follow their calls' order, and may have the tool's name."""
    by_id = {block.call_id: block for block in blocks if block.type == "call" and block.call_id}
    waiting: dict[str | None, deque[CallBlock]] = defaultdict(deque)
    found, answering = {}, False
    for position, block in enumerate(blocks):
        if block.type == "call":
            if answering:
                waiting.clear()
            answering = False
            waiting[block.name].append(block)
            waiting[None].append(block)
        elif block.type == "result":
            answering = True
            if block.call_id in by_id:
                found[position] = by_id[block.call_id]
            elif waiting[block.call_id]:
                found[position] = waiting[block.call_id].popleft()
    return found


def masked_tool(step: Step, redactor: Redactor) -> Step:
    return step.model_copy(
        update=redactor.fields(step.model_dump(include={"name", "request", "response", "error", "attributes"}))
    )


def _step_id(position: int, identity: str) -> str:
    """The calls of one round begin at the same moment, so their ids keep them in order."""
    return f"{position:04x}{hashlib.sha256(identity.encode()).hexdigest()[:12]}"


def _parsed(value: Json) -> Json:
    return jsontext.parse_or_text(value) if isinstance(value, str) else value
