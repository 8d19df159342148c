"""Turns a test's result into a conversation that the user can go on with."""

from sqlalchemy import Connection

from greenroom.core.errors import InputError, NotFoundError
from greenroom.core.json import jsontext
from greenroom.core.scope import Scope
from greenroom.operations.conversations import Overrides
from greenroom.operations.exports.archive import Archive
from greenroom.store.chat.conversations import ConversationRecord
from greenroom.testing.results import CaseResult
from greenroom.workspace.agents.directory import Directory


def as_archive(connection: Connection, scope: Scope, directory: Directory, result: CaseResult) -> Archive:
    """The conversation keeps the prompt, model and other settings in which the test differed from its agent."""
    if not result.turns:
        raise InputError("This test sent no message, so there is no conversation to go on with.")
    last = result.turns[-1]
    try:
        entry = directory.find(connection, scope, last.agent_name)
    except NotFoundError:
        raise InputError(
            f'The chat has no agent "{last.agent_name}". Add it under that name, then try again.'
        ) from None
    own = entry.agent.model_dump()
    overrides = {
        name: value
        for name in Overrides.model_fields
        # A masked value cannot be sent, so the agent's own setting holds there.
        if (value := last.agent.get(name)) not in (None, own.get(name)) and "[redacted" not in jsontext.dumps(value)
    }
    record = ConversationRecord(
        id=last.conversation_id,
        agent_id=entry.id,
        agent_name=entry.name,
        mode="model" if "provider" in overrides else "agent",
        overrides=overrides,
        title=result.name if result.row is None else f"{result.name}, row {result.row}",
        preview=last.text[:200],
    )
    return Archive(conversation=record, turns=result.turns)
