"""Creating, reading, changing and deleting conversations."""

from dataclasses import dataclass

from pydantic import Field
from sqlalchemy import Connection

from greenroom.core.agent import Form
from greenroom.core.errors import ConflictError, NotFoundError
from greenroom.core.scope import Scope
from greenroom.core.tools import ToolDefinition
from greenroom.core.turn import Turn
from greenroom.core.values import JsonObject, Setting, new_conversation_id
from greenroom.operations.group import OperationGroup
from greenroom.operations.live.running import RunningTurns
from greenroom.store.chat import conversations, held_sessions, turns
from greenroom.store.chat.conversations import USABLE_ID, ConversationRecord, Mode
from greenroom.workspace.conversation_secrets import without_secrets


class Overrides(Setting):
    """Agent settings that one conversation may change."""

    app: str | None = None
    user: str | None = None
    state: JsonObject | None = None
    provider: str | None = None
    provider_protocol: Form | None = Field(default=None, description="Left out: the provider's usual API.")
    model: str | None = None
    messages: list[JsonObject] | None = None
    system_prompt: str | None = None
    parameters: JsonObject | None = None
    tools: list[ToolDefinition] | None = None


class NewConversation(Setting):
    agent_id: str = Field(description="The agent's id or name.")
    id: str | None = Field(default=None, pattern=f"^{USABLE_ID.pattern}$", description="Made up when left out.")
    mode: Mode = "agent"
    overrides: Overrides = Field(default_factory=Overrides)


class ConversationChanges(Setting):
    title: str | None = Field(default=None, min_length=1, max_length=200)
    shared: bool | None = None
    agent_id: str | None = Field(default=None, description="The agent to go on with, once its own is gone.")
    overrides: Overrides | None = None


class Conversation(ConversationRecord):
    turns: list[Turn] = Field(description="Of all branches, oldest first.")


@dataclass
class Conversations(OperationGroup):
    running: RunningTurns

    async def create(self, scope: Scope, new: NewConversation) -> Conversation:
        def create(connection: Connection) -> ConversationRecord:
            entry = self.directory.find(connection, scope, new.agent_id)
            # Many agents name their session after the conversation.
            if new.id and held_sessions.of_other_people(connection, scope, [new.id]):
                raise ConflictError("A conversation already has this id. Choose another, or leave the id out.")
            record = ConversationRecord(
                id=new.id or new_conversation_id(),
                agent_id=entry.id,
                agent_name=entry.name,
                mode=new.mode,
            )
            fields = {"overrides": overrides} if (overrides := new.overrides.model_dump(exclude_none=True)) else {}
            hidden = without_secrets(connection, scope, self.directory, record, fields)
            return conversations.create(connection, scope, record.model_copy(update=hidden))

        return Conversation(**dict(await self.database.write(create)), turns=[])

    async def get(self, scope: Scope, conversation_id: str, brief: bool = False) -> Conversation:
        def read(connection: Connection) -> tuple[ConversationRecord, list[Turn]]:
            record = conversations.get(connection, scope, conversation_id)
            return record, turns.of_conversation(connection, conversation_id, brief=brief)

        record, stored = await self.database.read(read)
        return Conversation(**dict(record), turns=await self.running.as_of_now(stored, brief=brief))

    async def change(self, scope: Scope, conversation_id: str, changes: ConversationChanges) -> ConversationRecord:
        def change(connection: Connection) -> ConversationRecord:
            record = conversations.get(connection, scope, conversation_id, to_change=True)
            fields = without_secrets(connection, scope, self.directory, record, changes.model_dump(exclude_none=True))
            if changes.agent_id is not None:
                fields |= self._with_other_agent(connection, scope, record, changes.agent_id)
            return conversations.change(connection, scope, conversation_id, fields)

        return await self.database.write(change)

    def _with_other_agent(
        self, connection: Connection, scope: Scope, record: ConversationRecord, agent_id: str
    ) -> JsonObject:
        entry = self.directory.find(connection, scope, agent_id)
        try:
            own = self.directory.find(connection, scope, record.agent_id)
        except NotFoundError:
            # The session was held by the agent that is gone.
            return {"agent_id": entry.id, "agent_name": entry.name, "session": None}
        if own.id != entry.id:
            raise ConflictError(f'This conversation is with "{own.name}". For another agent, start a new chat.')
        return {"agent_id": own.id}

    async def delete(self, scope: Scope, conversation_id: str) -> None:
        def delete(connection: Connection) -> None:
            conversations.get(connection, scope, conversation_id, to_change=True)
            conversations.remove(connection, conversation_id)

        await self.database.write(delete)
