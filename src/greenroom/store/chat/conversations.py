"""Conversations, each a tree of turns."""

import re
from typing import Any, Literal, TypeAlias

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Row, and_, bindparam, delete, insert, or_, select, update

from greenroom.core.errors import ConflictError, NotFoundError
from greenroom.core.scope import Scope
from greenroom.core.values import JsonObject, Value, timestamp
from greenroom.store.chat import held_sessions, stray_calls
from greenroom.store.search import search
from greenroom.store.tables.chat import attachments, conversations, turns

Mode: TypeAlias = Literal["agent", "model"]

#: What an id may be when it comes from outside.
USABLE_ID = re.compile(r"[A-Za-z0-9_-]{1,128}")
_IN_TEAM = select(conversations).filter_by(id=bindparam("id"), team_id=bindparam("team"))


class ConversationRecord(Value):
    id: str
    agent_id: str
    agent_name: str
    mode: Mode = "agent"
    overrides: JsonObject = Field(default_factory=dict, description="Agent settings that differ in this conversation.")
    session: JsonObject | None = Field(
        default=None, description="The session that the agent held before the first turn."
    )
    title: str | None = None
    preview: str | None = None
    turn_count: int = 0
    failed: bool = Field(default=False, description="One of its turns failed.")
    shared: bool = False
    mine: bool = Field(default=True, description="False for one that a teammate has shared.")
    created_at: str = Field(default_factory=timestamp)
    updated_at: str = Field(default_factory=timestamp)


def owned_by(scope: Scope) -> ColumnElement[bool]:
    return and_(conversations.c.team_id == scope.team_id, conversations.c.user_id == scope.user_id)


def readable_by(scope: Scope) -> ColumnElement[bool]:
    return and_(
        conversations.c.team_id == scope.team_id, or_(conversations.c.user_id == scope.user_id, conversations.c.shared)
    )


def record(row: Row[*tuple[Any, ...]], scope: Scope) -> ConversationRecord:
    return ConversationRecord.model_validate({**row._mapping, "mine": row.user_id == scope.user_id})


def create(connection: Connection, scope: Scope, conversation: ConversationRecord) -> ConversationRecord:
    if connection.scalar(select(conversations.c.id).filter_by(id=conversation.id)):
        raise ConflictError("A conversation already has this id. Open it, or leave the id out.")
    fields = conversation.model_dump(exclude={"mine"})
    connection.execute(insert(conversations), {**fields, "team_id": scope.team_id, "user_id": scope.user_id})
    if conversation.title:
        search.index_title(connection, conversation.id, conversation.title)
    return conversation


def get(connection: Connection, scope: Scope, conversation_id: str, *, to_change: bool = False) -> ConversationRecord:
    """A teammate may read a shared conversation, but only its owner may change it."""
    row = connection.execute(_IN_TEAM, {"id": conversation_id, "team": scope.team_id}).first()
    if row is None or not (row.user_id == scope.user_id or (row.shared and not to_change)):
        raise NotFoundError("Conversation not found. It may have been deleted, or belong to someone else.")
    return record(row, scope)


def change(connection: Connection, scope: Scope, conversation_id: str, fields: JsonObject) -> ConversationRecord:
    get(connection, scope, conversation_id, to_change=True)
    if fields:
        connection.execute(update(conversations).filter_by(id=conversation_id).values(fields))
    if "title" in fields:
        search.index_title(connection, conversation_id, fields["title"])
    return get(connection, scope, conversation_id)


def remove(connection: Connection, conversation_id: str) -> None:
    """Its turns and files go too. The caller has checked whose it is."""
    # Saving a running turn or changing a file locks it before its conversation, so the other order would deadlock.
    running = select(turns.c.id).filter_by(conversation_id=conversation_id, status="running")
    connection.execute(running.with_for_update(key_share=True))
    connection.execute(select(attachments.c.id).filter_by(conversation_id=conversation_id).with_for_update())
    held_sessions.keep_owner(connection, conversation_id)
    search.forget_conversation(connection, conversation_id)
    stray_calls.remove_those_of(connection, conversation_id)
    connection.execute(delete(conversations).filter_by(id=conversation_id))
