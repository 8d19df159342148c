"""The files that go with a conversation's next request."""

from sqlalchemy import Connection

from greenroom.core.transcript import Document


def documents_in_context(connection: Connection, conversation_id: str) -> list[Document]:
    return []
