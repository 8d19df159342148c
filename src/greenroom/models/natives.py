"""Decides which of a conversation's native pieces, such as signatures and encrypted reasoning, may go back to a model.

A decoder stamps each piece with the request that it answered. It is valid only for the same API, server and model.
Claude also binds its thinking to the system prompt, the tools and every earlier message, behind a gateway too.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from greenroom.core.json import jsontext
from greenroom.core.json.loose import object_at, string
from greenroom.core.turn.parts import ReasoningPart, TextPart, ToolCallPart
from greenroom.core.turn.transcript import AgentMessage, Message, UserMessage
from greenroom.core.values import Json, JsonObject

Spoken: TypeAlias = TextPart | ReasoningPart | ToolCallPart
STAMP = "valid_for"
#: Holds a whole reply as it was sent, on the first of its parts. It is empty on the others.
AS_SENT = "as_sent"


def stamped(native: JsonObject, stamp: JsonObject, *, bound: bool = False) -> JsonObject:
    """`bound` is for a piece that is valid only after exactly what came before it."""
    kept = {name: value for name, value in stamp.items() if bound or name != "prefix"}
    return {**native, STAMP: kept}


class Valid(NamedTuple):
    messages: list[Message]
    #: For the pieces of the reply to them.
    stamp: JsonObject
    #: The server has refused pieces before, so any that came with the opening messages must stay out too.
    started_afresh: bool


def still_valid(messages: Sequence[Message], source: Json, opening: Json, *, afresh: bool = False) -> Valid:
    """`source` names the API, server and model, and `opening` is all that precedes the messages.

    `afresh` is for a server that has refused pieces which looked valid, as it does after a change of account. They then
    stay out for good.
    """
    own = _digest(source)
    restarts: dict[str, int] = {}
    for index, message in enumerate(messages):
        for part in message.parts if isinstance(message, AgentMessage) else ():
            if (stamp := object_at(part.native, STAMP)).get("source") == own and "afresh" in stamp:
                restarts.setdefault(str(stamp["afresh"]), index)
    first = len(messages) if afresh else max(restarts.values(), default=0)
    prefix = _digest(opening)
    prefixes = {"", prefix}
    kept: list[Message] = []
    for index, message in enumerate(messages):
        if isinstance(message, AgentMessage):
            parts = tuple(_checked(part, own if index >= first else "", prefixes) for part in message.parts)
            message = replace(message, parts=parts)
        kept.append(message)
        prefixes.add(prefix := _digest([prefix, _content(message)]))
    stamp = {"source": own, "prefix": prefix, **({"afresh": prefix} if afresh else {})}
    return Valid(kept, stamp, afresh or bool(restarts))


def with_usable_ids(messages: Sequence[Message], usable: re.Pattern[str]) -> list[Message]:
    """A call of another model gets a new id if this one would refuse its own, or an earlier call has it."""
    taken: set[str] = set()

    def renamed(part: Spoken) -> Spoken:
        if not isinstance(part, ToolCallPart):
            return part
        if part.native is None and (part.call_id in taken or not usable.fullmatch(part.call_id)):
            part = part.model_copy(update={"call_id": f"call_{_digest([part.call_id, len(taken)])}"})
        taken.add(part.call_id)
        return part

    return [m if isinstance(m, UserMessage) else replace(m, parts=tuple(map(renamed, m.parts))) for m in messages]


def _checked(part: Spoken, source: str, prefixes: set[str]) -> Spoken:
    if part.native is None:
        return part
    stamp = object_at(part.native, STAMP)
    is_valid = stamp.get("source") == source and string(stamp.get("prefix")) in prefixes
    # The answer to a pause needs its request, whichever model gets it.
    is_valid = is_valid or part.native.get("type") == "mcp_approval_request"
    native = {name: value for name, value in part.native.items() if name != STAMP}
    return part.model_copy(update={"native": native if is_valid else None})


def _content(message: Message) -> Json:
    if isinstance(message, UserMessage):
        return [message.text, [file.id for file in message.files]]
    outcomes = [[call.outcome, call.error is None] for call in message.calls]
    return [[[part.text, part.native is None] for part in message.parts], outcomes]


def _digest(value: Json) -> str:
    return hashlib.sha256(jsontext.dumps(value).encode(errors="replace")).hexdigest()[:16]
