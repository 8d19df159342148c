"""A conversation as an agent should hear it, in no protocol's words."""

import base64
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TypeAlias

from greenroom.core.turn import Turn
from greenroom.core.turn.parts import ReasoningPart, TextPart, ToolCallPart

UNANSWERED = "The call was not answered."


@dataclass(frozen=True)
class Document:
    """A file of the user's. `text` is None until some has been extracted."""

    id: str
    name: str
    media_type: str
    data: bytes = field(repr=False)
    text: str | None = field(default=None, repr=False)
    #: What the file holds and its text lacks.
    left_out: str | None = None

    @property
    def base64(self) -> str:
        return base64.b64encode(self.data).decode()

    @property
    def data_url(self) -> str:
        return f"data:{self.media_type};base64,{self.base64}"


@dataclass(frozen=True)
class UserMessage:
    #: A UUID that stays the same in every later request.
    id: str
    #: What the user typed, followed by the documents that go as text.
    text: str
    #: The documents that the protocol carries natively.
    files: tuple[Document, ...] = ()
    is_json: bool = False


@dataclass(frozen=True)
class AgentMessage:
    """One round of the agent's: reasoning and text, and the calls that it then made, each with its outcome."""

    id: str
    parts: tuple[TextPart | ReasoningPart | ToolCallPart, ...]

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if isinstance(part, TextPart) and part.text.strip())

    @property
    def calls(self) -> list[ToolCallPart]:
        return [part for part in self.parts if isinstance(part, ToolCallPart)]


Message: TypeAlias = UserMessage | AgentMessage


def transcript(
    turns: Sequence[Turn], documents: Mapping[str, Document] | None = None, keep_open: frozenset[str] = frozenset()
) -> list[Message]:
    """Providers reject empty messages and calls without results, so a stopped turn is tidied here.

    A file that is not in `documents` was taken out of context, and is left out. The latest calls named in `keep_open`
    are about to be answered, so they stay as they are.
    """
    rounds: list[UserMessage | tuple[str, list[TextPart | ReasoningPart | ToolCallPart]]] = []
    latest_call: dict[str, tuple[list[TextPart | ReasoningPart | ToolCallPart], int]] = {}
    for turn in turns:
        if not turn.input.answers:
            rounds.append(user_message(turn, documents or {}))
        edited = {answer.call_id for answer in turn.input.answers if answer.arguments is not None}
        spoken = [part for part in turn.parts if isinstance(part, TextPart | ReasoningPart | ToolCallPart)]
        spoken = [part for part in spoken if not (isinstance(part, ToolCallPart) and part.seen_by)]
        for number, group in groupby(spoken, key=lambda part: part.round):
            parts: list[TextPart | ReasoningPart | ToolCallPart] = []
            for part in group:
                if isinstance(part, ToolCallPart):
                    if part.continued and part.call_id in latest_call:
                        earlier, index = latest_call[part.call_id]
                        told = _with_note_of_edit(part) if part.call_id in edited and part.answered else part
                        outcome = told.model_dump(include={"result", "error", "answered_by"})
                        native = {**(earlier[index].native or {}), **(part.native or {})} or None
                        earlier[index] = earlier[index].model_copy(update={**outcome, "native": native})
                        continue
                    latest_call[part.call_id] = (parts, len(parts))
                parts.append(part)
            rounds.append((str(uuid.uuid5(uuid.NAMESPACE_URL, f"{turn.id}/{number}")), parts))
    waiting = {id(parts[index]) for call_id, (parts, index) in latest_call.items() if call_id in keep_open}
    messages: list[Message] = []
    for entry in rounds:
        if isinstance(entry, UserMessage):
            messages.append(entry)
            continue
        message = AgentMessage(entry[0], tuple(part if id(part) in waiting else _closed(part) for part in entry[1]))
        if message.text or message.calls:
            messages.append(message)
    return messages


def user_message(turn: Turn, documents: Mapping[str, Document]) -> UserMessage:
    present = [(documents[file.id], file.sent_as) for file in turn.input.files if file.id in documents]
    as_text = [quoted(document) for document, sent_as in present if sent_as != "native"]
    native = tuple(document for document, sent_as in present if sent_as == "native")
    text = "\n\n".join(piece for piece in (turn.input.text, *as_text) if piece)
    return UserMessage(turn.id, text or ("" if native else "(The file was removed.)"), native, bool(turn.input.is_json))


def latest(messages: Sequence[Message], count: int | None) -> list[Message]:
    """At most `count` messages, starting at one of the user's. The newest exchange always stays whole."""
    starts = [index for index, message in enumerate(messages) if isinstance(message, UserMessage)]
    if count is None or not starts:
        return list(messages)
    return list(messages[next((start for start in starts if len(messages) - start <= count), starts[-1]) :])


def quoted(document: Document) -> str:
    name = document.name.replace('"', "'")
    return f'<document name="{name}">\n{document.text or ""}\n</document>'


def _with_note_of_edit(call: ToolCallPart) -> ToolCallPart:
    """The model's own call stays as it was made, because providers bind their signatures to it."""
    noted = f"The user changed the arguments to {call.text} before the call ran.\n{call.outcome}"
    return call.model_copy(update={"result" if call.error is None else "error": noted})


def _closed(part: TextPart | ReasoningPart | ToolCallPart) -> TextPart | ReasoningPart | ToolCallPart:
    if isinstance(part, ToolCallPart) and not part.answered:
        return part.model_copy(update={"error": UNANSWERED, "answered_by": "user"})
    return part
