"""Decides what a new message means in its conversation, before anything is sent."""

import secrets
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import Field

from greenroom.core.agent import Target
from greenroom.core.errors import InputError
from greenroom.core.json import jsontext
from greenroom.core.secrets.redaction import Redactor, shown_settings
from greenroom.core.tools import Mocks
from greenroom.core.turn import Answer, FileRef, Turn, TurnInput
from greenroom.core.turn.parts import ToolCallPart
from greenroom.core.turn.recording import Rerun, TurnRecording
from greenroom.core.turn.transcript import Document
from greenroom.core.values import JsonObject, Setting, new_id, timestamp
from greenroom.engine.edited_calls import as_edited, check_edits, with_real_arguments
from greenroom.engine.tools.mcp.calls import is_own_pause

_VERDICTS = {
    **dict.fromkeys(("yes", "y", "approve", "approved"), True),
    **dict.fromkeys(("no", "n", "deny", "refuse", "reject"), False),
}


class NewMessage(Setting):
    text: str = ""
    is_json: bool | None = Field(default=None, description="Left out: true for text that spells a JSON object.")
    mocks: Mocks = Field(default_factory=dict)
    answers: list[Answer] = Field(default_factory=list, description="To a pause, or to calls left to the client.")


@dataclass(frozen=True)
class Plan:
    target: Target
    #: As it starts, and as it is stored: with secrets removed.
    turn: Turn
    #: As it is sent.
    input: TurnInput
    #: The branch that leads here, oldest first, with real values.
    history: Sequence[Turn]
    documents: Mapping[str, Document]
    #: The parent already has other children, so a session that the agent holds has moved on.
    fork: bool
    #: What the agent held before the first turn, in a conversation that began elsewhere.
    session: JsonObject | None = None
    #: For the turn's debug log.
    warnings: Sequence[str] = ()
    #: Gives the recording of an earlier turn. Only where this is set is the new turn recorded.
    recording_of: Callable[[str], Awaitable[TurnRecording | None]] | None = None
    rerun: Rerun | None = None

    @property
    def parent(self) -> Turn | None:
        return self.history[-1] if self.history else None

    @property
    def answers(self) -> list[Answer]:
        """As the agent gets them."""
        if not self.input.answers:
            return []
        return with_real_arguments(self.input.answers, self.parent, Redactor.for_target(self.target))

    @property
    def resumed_calls(self) -> list[ToolCallPart]:
        """The parent's calls that have no result, with the arguments that they are now to run with."""
        return as_edited(open_calls(self.parent), self.answers)


def plan_turn(
    target: Target,
    conversation_id: str,
    message: NewMessage,
    turns: Sequence[Turn] = (),
    parent_id: str | None = None,
    documents: Sequence[Document] = (),
    session: JsonObject | None = None,
    secrets_so_far: Mapping[str, str] | None = None,
) -> Plan:
    """`turns` are all of the conversation's, unmasked, and `documents` all that are in context. Raises InputError.

    `secrets_so_far` were masked in those turns, and stay masked whatever has become of the settings.
    """
    if secrets_so_far:
        target = replace(target, secrets={**secrets_so_far, **target.secrets})
    history = branch(turns, parent_id)
    parent = history[-1] if history else None
    answers = _answers(message, parent)
    # An edited message keeps its own files, but not those sent further down the branch that it leaves.
    of_siblings = {file.id for turn in turns if turn.parent_id == parent_id for file in turn.input.files}
    sent_before = {file.id for turn in turns for file in turn.input.files} - of_siblings
    new_documents = [] if answers else [document for document in documents if document.id not in sent_before]
    reruns_request = bool(target.agent.messages) and parent_id is None
    if not (message.text.strip() or answers or new_documents or reruns_request):
        raise InputError("The message is empty. Write something to send.")
    limit = target.agent.limits.attachments
    if len(new_documents) > limit:
        raise InputError(f"A message can carry {limit} files. Remove some, or raise limits.attachments.")
    if message.is_json and not jsontext.is_json(message.text):
        raise InputError("The message is not valid JSON. Correct it, or send it as plain text.")
    given = TurnInput(
        text=jsontext.clean_text(message.text),
        is_json=(_is_json_object(message.text) if message.is_json is None else message.is_json) or None,
        answers=answers,
        files=[FileRef(id=d.id, name=d.name, media_type=d.media_type, size=len(d.data)) for d in new_documents],
        mocks=message.mocks,
    )
    fields = jsontext.clean(given.model_dump())
    given = TurnInput.model_validate(fields)
    redactor = Redactor.for_target(target)
    check_edits(given.answers, parent, redactor)
    turn = Turn(
        id=new_id(),
        conversation_id=conversation_id,
        parent_id=parent_id,
        protocol=target.agent.protocol,
        input=TurnInput.model_validate(redactor.fields(fields, TurnInput)),
        trace_id=secrets.token_hex(16),
        started_at=timestamp(),
        agent_name=target.name,
        agent=shown_settings(target),
    )
    fork = _is_fork(given.text, parent_id, turns)
    return Plan(target, turn, given, history, {d.id: d for d in documents}, fork, session)


def branch(turns: Sequence[Turn], last_id: str | None) -> list[Turn]:
    by_id = {turn.id: turn for turn in turns}
    path: list[Turn] = []
    while last_id is not None:
        if last_id not in by_id:
            raise InputError("parent_id names no turn of this conversation. Leave it out to continue from the latest.")
        path.append(by_id.pop(last_id))
        last_id = path[-1].parent_id
    return path[::-1]


def open_calls(turn: Turn | None) -> list[ToolCallPart]:
    calls = (part for part in (turn.parts if turn else ()) if isinstance(part, ToolCallPart))
    return [call for call in calls if not call.answered and not call.seen_by]


def waiting_ids(turn: Turn | None) -> list[str | None]:
    """The call id of each thing that a child turn can answer."""
    paused = [item.call_id for item in turn.pending] if turn else []
    return [*paused, *(call.call_id for call in open_calls(turn) if call.left_to_client)]


def _is_json_object(text: str) -> bool:
    return text.lstrip().startswith("{") and jsontext.is_json(text)


def _is_fork(text: str, parent_id: str | None, turns: Sequence[Turn]) -> bool:
    """A retry of a failed turn is none: it goes on in the same session, and nothing is sent again."""
    parents = {other.parent_id for other in turns}
    return any(
        other.status != "failed" or other.id in parents or other.input.text != text
        for other in turns
        if other.parent_id == parent_id
    )


def _answers(message: NewMessage, parent: Turn | None) -> list[Answer]:
    pending = parent.pending if parent else []
    if not message.answers:
        verdict = _VERDICTS.get(message.text.strip().rstrip(".!").lower())
        if verdict is None and all(item.kind == "approval" or is_own_pause(item) for item in pending):
            return []
        return [
            Answer(call_id=item.call_id, approved=bool(verdict))
            if item.kind == "approval"
            else Answer(call_id=item.call_id, text=message.text, approved=verdict)
            for item in pending
        ]
    waiting = waiting_ids(parent)
    answers: list[Answer] = []
    for answer in message.answers:
        if not waiting or (answer.call_id is not None and answer.call_id not in waiting):
            raise InputError("Nothing waits for this answer. Reload the conversation to see where it stands.")
        named = waiting if answer.call_id is None else [answer.call_id]
        answers += [answer.model_copy(update={"call_id": call_id}) for call_id in named]
    return answers
