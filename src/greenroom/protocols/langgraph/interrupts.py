"""A graph's interrupts as pauses, and the user's answers as the command that resumes them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext, loose
from greenroom.core.turn import Answer, Pending
from greenroom.core.values import Json, JsonObject, short_id
from greenroom.protocols.adapter import Request
from greenroom.protocols.common.answers import answer_to, answer_value


def breakpoint_pause() -> Pending:
    """For `interrupt_before` and `interrupt_after`, which have no value and take no answer."""
    return Pending(kind="input", call_id=short_id(), prompt="The graph stopped at a breakpoint. Answer to go on.")


def pauses_for(interrupt: JsonObject, open_calls: Mapping[str, tuple[str, Json]]) -> Iterator[Pending]:
    interrupt_id, value = loose.identifier(interrupt.get("id")), interrupt.get("value")
    fields, native = loose.camel_keys(value), {"interrupt": interrupt_id}
    if fields.get("type") == "tool_approval":
        # LangChain's middleware in its per-call mode. Only the schema says which decisions it takes.
        editable = '"edited_action"' in jsontext.dumps(interrupt.get("response_schema"))
        call_id = loose.identifier(fields.get("toolCallId"))
        yield _approval(fields, call_id if call_id in open_calls else None, editable, {**native, "alone": True})
        return
    unclaimed = dict(open_calls)
    actions = loose.objects(fields.get("actionRequests"))
    reviews = map(loose.camel_keys, loose.objects(fields.get("reviewConfigs")))
    may_edit = [each.get("actionName") for each in reviews if "edit" in loose.strings(each.get("allowedDecisions"))]
    for action in actions:
        # LangChain's approval middleware does not say which call each request is about.
        wanted = (action.get("name"), _arguments(action))
        found = next((call_id for call_id, call in unclaimed.items() if call == wanted), None)
        unclaimed.pop(found or "", None)
        yield _approval(action, found, action.get("name") in may_edit, native)
    if not actions:
        yield Pending(kind="input", call_id=interrupt_id or short_id(), prompt=jsontext.as_text(value), native=native)


def _arguments(action: JsonObject) -> Json:
    return action.get("args", action.get("arguments"))


def _approval(action: JsonObject, call_id: str | None, editable: bool, native: JsonObject) -> Pending:
    """`call_id` is None where the chat has no such call, and so cannot show or edit its arguments."""
    name, description = action.get("name"), loose.string(action.get("description"))
    is_stock = not description or description.startswith("Tool execution requires approval")
    stock = f"Run {name}?" if call_id else f"Run {name} with {jsontext.dumps(_arguments(action))}?"
    return Pending(
        kind="approval",
        call_id=call_id or short_id(),
        prompt=stock if is_stock else description,
        editable=editable and bool(call_id),
        native={**native, "tool": name},
    )


def holds_an_answer(request: Request, snapshot: JsonObject, is_latest: bool) -> bool:
    """Whether the pause was answered before: on another branch, or by a run that failed on that answer."""
    has_failed = any(task.get("error") for task in loose.objects(snapshot.get("tasks")))
    return any(pending.native for pending in request.pending) and (has_failed or not is_latest)


def readdressed(request: Request, asked_again: Sequence[Pending]) -> Request:
    if list(map(_question, asked_again)) != list(map(_question, request.pending)):
        raise TurnError(
            "agent", "Replayed, the graph did not ask the same question again. Rerun the message that led to it."
        )
    pairs = zip(request.pending, asked_again, strict=True)
    return replace(request, pending=[old.model_copy(update={"native": new.native}) for old, new in pairs])


def _question(pending: Pending) -> str:
    """Without the arguments, which a prompt has only where the call itself was not seen, as in a replay."""
    return re.sub(r"^(Run \S+) with .*", r"\1?", pending.prompt)


def _decision(answer: Answer | None, native: JsonObject) -> JsonObject:
    if answer and answer.arguments is not None:
        return {"type": "edit", "edited_action": {"name": native["tool"], "args": answer.arguments}}
    return {"type": "approve" if answer and answer.approved else "reject"}


def resume(request: Request) -> JsonObject:
    """The fields of a run that goes on from a pause."""
    values: JsonObject = {}
    for pending in request.pending:
        answer = answer_to(pending, request.answers)
        if pending.native is None:
            return {"input": None}
        if pending.native.get("alone"):
            values[pending.native["interrupt"]] = _decision(answer, pending.native)
        elif pending.kind == "approval":
            decision = _decision(answer, pending.native)
            values.setdefault(pending.native["interrupt"], {"decisions": []})["decisions"].append(decision)
        elif answer:
            values[pending.native["interrupt"]] = answer_value(answer)
    # Older servers give an interrupt no id.
    return {"command": {"resume": values.get("", values)}}
