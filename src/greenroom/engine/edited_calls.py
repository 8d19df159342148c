"""Calls that the user approved with other arguments."""

from collections.abc import Sequence

from greenroom.core.errors import InputError
from greenroom.core.json import jsontext, loose
from greenroom.core.secrets.redaction import MASK, Redactor
from greenroom.core.turn import Answer, Turn
from greenroom.core.turn.parts import ToolCallPart
from greenroom.core.values import JsonObject


def check_edits(answers: Sequence[Answer], parent: Turn | None, redactor: Redactor) -> None:
    """Raises InputError. An agent that takes no edit would run the call as the model made it."""
    editable = {item.call_id for item in parent.pending if item.editable} if parent else set()
    for answer in (answer for answer in answers if answer.arguments is not None):
        if not answer.approved:
            raise InputError('Arguments go only with an approval. Add "approved": true, or leave them out.')
        if answer.call_id not in editable:
            raise InputError("This agent takes no other arguments for this call. Approve it as it is, or refuse it.")
    with_real_arguments(answers, parent, redactor)


def with_real_arguments(answers: Sequence[Answer], parent: Turn | None, redactor: Redactor) -> list[Answer]:
    """The user edits masked arguments. Those that they left alone get their secrets back."""
    made = {call.id: loose.as_object(call.arguments) for call in parent.tool_calls} if parent else {}
    return [
        answer
        if answer.arguments is None
        else answer.model_copy(
            update={"arguments": _unmasked(answer.arguments, made.get(answer.call_id or "", {}), redactor)}
        )
        for answer in answers
    ]


def as_edited(calls: Sequence[ToolCallPart], answers: Sequence[Answer]) -> list[ToolCallPart]:
    edits = {answer.call_id: jsontext.dumps(answer.arguments) for answer in answers if answer.arguments is not None}
    return [
        call.model_copy(update={"text": edits[call.call_id], "malformed": False}) if call.call_id in edits else call
        for call in calls
    ]


def _unmasked(edited: JsonObject, made: JsonObject, redactor: Redactor) -> JsonObject:
    shown = loose.as_object(redactor.value(made))
    kept = {name: made[name] for name, value in edited.items() if name in made and value == shown.get(name)}
    for name in edited.keys() - kept.keys():
        # A mask that could be moved would send a secret that the user may not know to a place of their choice.
        if found := MASK.search(jsontext.dumps(edited[name])):
            raise InputError(f'"{name}" holds the mask {found[0]}. Leave that argument as it was, or type the secret.')
    return {**edited, **kept}
