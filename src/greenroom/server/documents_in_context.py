"""The files that go with a conversation's next request."""

from typing import TYPE_CHECKING

from sqlalchemy import Connection

from greenroom.core.errors import ConflictError
from greenroom.core.transcript import Document
from greenroom.store import attachments
from greenroom.store.attachments import Attachment

if TYPE_CHECKING:
    from greenroom.documents.reading import CheckedFile


def documents_in_context(connection: Connection, conversation_id: str) -> list[Document]:
    chosen = [
        each for each in attachments.of_conversation(connection, conversation_id, with_text=True) if each.in_context
    ]
    if unread := next((each for each in chosen if each.status == "extracting"), None):
        raise ConflictError(f'The text of "{unread.name}" is still being extracted. Wait for it, or cancel that.')
    return [stored_file(connection, each).document(each.id, each.text) for each in chosen]


def all_documents(connection: Connection, conversation_id: str) -> dict[str, Document]:
    """By id, also those that are out of context."""
    stored = attachments.of_conversation(connection, conversation_id, with_text=True)
    return {each.id: stored_file(connection, each).document(each.id, each.text) for each in stored}


def stored_file(connection: Connection, attachment: Attachment) -> "CheckedFile":
    from greenroom.documents.reading import CheckedFile

    data, preview = attachments.contents(connection, attachment.id)
    return CheckedFile(attachment.name, attachment.kind, attachment.media_type, data, attachment.pages, preview)
