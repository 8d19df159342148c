"""Conversations that an agent keeps itself: listing them, and opening one here."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from pydantic import Field
from sqlalchemy import Connection

from greenroom.core.agent import Target
from greenroom.core.errors import InputError, NotFoundError, TurnError
from greenroom.core.scope import Scope
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.turn import Turn
from greenroom.core.turn.summary import summary
from greenroom.core.values import CONVERSATION_PREFIX, JsonObject, Setting, new_conversation_id
from greenroom.engine.recall import recalled_turns
from greenroom.net.transport import Transport
from greenroom.operations import unmasking
from greenroom.operations.group import OperationGroup
from greenroom.operations.networks import Networks
from greenroom.protocols import detection, registry
from greenroom.protocols.adapter import Adapter, HeldConversation
from greenroom.store.chat import conversations, held_sessions, imports
from greenroom.store.chat.conversations import USABLE_ID, ConversationRecord
from greenroom.workspace.agents.identity import checked_identity

_NOT_HELD = "The agent holds no conversation with this id. It may have expired, or belong to someone else."


class Identity(Setting):
    app: str | None = None
    user: str | None = None


class HeldChoice(Identity):
    id: str = Field(min_length=1, max_length=500, description="The agent's own id for the conversation.")


@dataclass
class HeldConversations(OperationGroup):
    networks: Networks

    async def listed(self, scope: Scope, agent_id: str, identity: Identity) -> list[HeldConversation]:
        _, target = await self._agent(scope, agent_id, _overrides(identity))
        async with self._asking(scope, target) as (_, adapter):
            listed = await adapter.conversations()
        hidden = await self.database.read(_hidden, scope, [] if scope.is_local else [held.id for held in listed])
        redactor = Redactor.for_target(target)
        shown = (held.model_copy(update={"title": summary(redactor.text(held.title or ""))}) for held in listed)
        return [HeldConversation(**redactor.fields(dict(held))) for held in shown if held.id not in hidden]

    async def open(self, scope: Scope, agent_id: str, choice: HeldChoice) -> ConversationRecord:
        agent_id, target = await self._agent(scope, agent_id, _overrides(choice))

        def known(connection: Connection) -> ConversationRecord | None:
            if own := held_sessions.own_conversation(connection, scope, agent_id, choice.id):
                return conversations.get(connection, scope, own)
            if held_sessions.of_other_people(connection, scope, [choice.id]):
                raise NotFoundError(_NOT_HELD)
            return None

        if record := await self.database.read(known):
            return record
        keeps_id = USABLE_ID.fullmatch(choice.id) and not await self.database.read(imports.any_taken, [choice.id])
        conversation_id = choice.id if keeps_id else new_conversation_id()
        async with self._asking(scope, target) as (protocol, adapter):
            if not adapter.abilities_of(target.agent).lists_conversations:
                raise InputError(
                    "This agent's protocol cannot hand over a conversation. Open one from History instead."
                )
            recalled = await recalled_turns(adapter, protocol, conversation_id, choice.id)
        if not recalled:
            raise NotFoundError(_NOT_HELD)
        turns, redactor = [each.masked for each in recalled], Redactor.for_target(target)
        sealed = {each.masked.id: unmasking.sealed(self.workspace.vault, target, *each, redactor) for each in recalled}
        made = _record(conversation_id, agent_id, _overrides(choice), turns)

        def add(connection: Connection) -> ConversationRecord:
            # Another tab may have opened it while the agent was being asked.
            if opened := known(connection):
                return opened
            imports.add(connection, scope, made, turns, sealed=sealed)
            return made

        return await self.database.write(add)

    async def _agent(self, scope: Scope, id_or_name: str, overrides: JsonObject) -> tuple[str, Target]:
        def find(connection: Connection) -> tuple[str, Target]:
            entry = self.directory.find(connection, scope, id_or_name)
            return entry.id, checked_identity(
                connection, scope, self.directory.target(connection, scope, entry, overrides)
            )

        return await self.database.read(find)

    @asynccontextmanager
    async def _asking(self, scope: Scope, target: Target) -> AsyncIterator[tuple[str, Adapter]]:
        """Outside a turn, nothing else bounds the wait or removes secrets from an error."""
        network, seconds = self.networks.reaching(scope, target.agent), target.agent.limits.idle_timeout_s
        try:
            async with asyncio.timeout(seconds):
                # Every protocol that holds conversations is found without posting.
                protocol = detection.named_protocol(target) or (await detection.detect(target, network)).protocol
                if protocol is None:
                    raise TurnError(
                        "detection", "The agent's protocol is not known. Check that it runs, or choose one."
                    )
                yield protocol, registry.adapter_class(protocol)(target, Transport(network, target.agent))
        except TimeoutError:
            message = f"The agent gave no answer in {seconds:g} s. To wait longer, raise limits.idle_timeout_s."
            raise TurnError("timeout", message) from None
        except TurnError as error:
            if error.kind == "session_expired":
                raise NotFoundError(_NOT_HELD) from None
            raise TurnError(error.kind, Redactor.for_target(target).text(error.message)) from None


def _hidden(connection: Connection, scope: Scope, session_ids: Sequence[str]) -> set[str]:
    """A session that some Greenroom named is somebody's, even where this database has no record of whose."""
    named = [each for each in session_ids if each.startswith(CONVERSATION_PREFIX)]
    unknown = set(named) - held_sessions.of_caller(connection, scope, named)
    return unknown | held_sessions.of_other_people(connection, scope, session_ids)


def _overrides(identity: Identity) -> JsonObject:
    return {name: value for name, value in identity.model_dump(include={"app", "user"}).items() if value}


def _record(conversation_id: str, agent_id: str, overrides: JsonObject, turns: Sequence[Turn]) -> ConversationRecord:
    return ConversationRecord(
        id=conversation_id,
        agent_id=agent_id,
        agent_name=turns[0].agent_name,
        overrides=overrides,
        title=summary(turns[0].input.text),
        preview=summary(turns[0].text),
        turn_count=len(turns),
    )
