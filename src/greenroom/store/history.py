"""The list of a user's conversations, newest first."""

from sqlalchemy import Connection, select, tuple_

from greenroom.core.scope import Scope
from greenroom.store.conversations import ConversationRecord, owned_by, record
from greenroom.store.tables.chat import conversations


def page(
    connection: Connection, scope: Scope, cursor: str | None, size: int
) -> tuple[list[ConversationRecord], str | None]:
    order = (conversations.c.updated_at, conversations.c.id)
    query = select(conversations).where(owned_by(scope)).order_by(*(column.desc() for column in order)).limit(size + 1)
    if cursor:
        updated_at, _, conversation_id = cursor.partition("_")
        query = query.where(tuple_(*order) < (updated_at, conversation_id))
    found = [record(row, scope) for row in connection.execute(query)]
    return found[:size], f"{found[size - 1].updated_at}_{found[size - 1].id}" if len(found) > size else None
