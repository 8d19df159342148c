"""What a conversation talks to: its agent as it is now, in the conversation's mode and with its overrides."""

from sqlalchemy import Connection

from greenroom.core.agent import Target
from greenroom.core.scope import Scope
from greenroom.store.conversations import ConversationRecord
from greenroom.workspace.directory import Directory


def conversation_target(
    connection: Connection, scope: Scope, directory: Directory, conversation: ConversationRecord
) -> Target:
    entry = directory.find(connection, scope, conversation.agent_id)
    return directory.target(connection, scope, entry, conversation.overrides)
