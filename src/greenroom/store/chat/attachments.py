"""A conversation's files. Functions without a scope leave it to the caller to check whose they are."""

import time
from collections.abc import Collection
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import Connection, Row, Select, delete, insert, select, update

from greenroom.core.errors import NotFoundError
from greenroom.core.scope import Scope
from greenroom.core.values import JsonObject, Value, timestamp
from greenroom.store import deletions
from greenroom.store.chat.conversations import owned_by, readable_by
from greenroom.store.pieces import texts
from greenroom.store.search import search
from greenroom.store.tables.chat import attachment_bytes, attachments, conversations

LEASE_S = 20
INTERRUPTED = {
    "status": "failed",
    "error_kind": "interrupted",
    "error": "Greenroom stopped while it was reading this file. Extract its text again.",
}


class Attachment(Value):
    id: str
    conversation_id: str
    name: str
    kind: Literal["image", "pdf", "docx", "xlsx", "xls", "pptx", "odt", "ods", "odp", "text"]
    media_type: str = Field(description="Judged by content.")
    offered_type: str = Field(description="The file goes natively to an agent that takes this type, else as text.")
    size: int
    status: Literal["extracting", "ready", "failed", "cancelled"] = Field(description="Of reading its text.")
    error: str | None = None
    error_kind: Literal["unreadable", "limit", "no_ocr", "no_language_data", "no_text", "interrupted"] | None = None
    pages: int | None = None
    pages_done: int = 0
    used_ocr: bool = False
    left_out: str | None = Field(default=None, description="What the file holds and its text lacks.")
    text_chars: int = 0
    text: str | None = Field(default=None, description="Null in lists.")
    in_context: bool = True
    set_aside: bool = Field(default=False, description="Out of context only because its conversation was resumed.")
    created_at: str = Field(default_factory=timestamp)


def add(
    connection: Connection, attachment: Attachment, data: bytes, preview: bytes | None, sealed: str | None = None
) -> None:
    row = {**attachment.model_dump(), "text_chars": len(attachment.text or ""), "lease_until": time.time() + LEASE_S}
    row["error"] = row.pop("left_out") or attachment.error
    connection.execute(insert(attachments), row)
    connection.execute(
        insert(attachment_bytes),
        {"attachment_id": attachment.id, "data": data, "preview": preview, "sealed_data": sealed},
    )
    search.index_file(connection, attachment.conversation_id, attachment.id, attachment.name, attachment.text)


def get(connection: Connection, scope: Scope, attachment_id: str, *, to_change: bool = False) -> Attachment:
    allowed = owned_by(scope) if to_change else readable_by(scope)
    query = _select(with_text=True).join(conversations).where(attachments.c.id == attachment_id, allowed)
    if (row := connection.execute(query).first()) is None:
        raise NotFoundError("File not found. It may have been deleted, or belong to someone else.")
    return _attachment(row)


def of_conversation(connection: Connection, conversation_id: str, *, with_text: bool = False) -> list[Attachment]:
    query = _select(with_text).filter_by(conversation_id=conversation_id).order_by("created_at", "id")
    return [_attachment(row) for row in connection.execute(query)]


def contents(connection: Connection, attachment_id: str) -> tuple[bytes, bytes | None]:
    """The file with its secrets masked, and its preview if it needs one."""
    query = select(attachment_bytes.c.data, attachment_bytes.c.preview).filter_by(attachment_id=attachment_id)
    row = connection.execute(query).one()
    return row.data, row.preview


def sealed_text(connection: Connection, attachment_id: str) -> str | None:
    sealed: str | None = connection.scalar(select(attachments.c.sealed_text).filter_by(id=attachment_id))
    return sealed


def sealed_data(connection: Connection, attachment_id: str) -> str | None:
    query = select(attachment_bytes.c.sealed_data).filter_by(attachment_id=attachment_id)
    sealed: str | None = connection.scalar(query)
    return sealed


def set_context(connection: Connection, ids: Collection[str], *, in_context: bool, set_aside: bool = False) -> None:
    connection.execute(
        update(attachments).where(attachments.c.id.in_(ids)).values(in_context=in_context, set_aside=set_aside)
    )


def set_text(connection: Connection, attachment: Attachment, text: str, sealed: str | None) -> None:
    """With the attachment's `used_ocr` and `left_out`. Ends any extraction that still runs."""
    ready = {
        "status": "ready",
        "error": attachment.left_out,
        "error_kind": None,
        "reader": None,
        "used_ocr": attachment.used_ocr,
    }
    stored = {"text": text, "text_chars": len(text), "sealed_text": sealed}
    connection.execute(update(attachments).filter_by(id=attachment.id).values(**stored, **ready))
    search.index_file(connection, attachment.conversation_id, attachment.id, attachment.name, text)


def begin_reading(connection: Connection, attachment_id: str, reader: str) -> None:
    fresh = {"status": "extracting", "error": None, "error_kind": None, "pages_done": 0, "reader": reader}
    connection.execute(
        update(attachments).filter_by(id=attachment_id).values(lease_until=time.time() + LEASE_S, **fresh)
    )


def report(connection: Connection, attachment_id: str, reader: str, fields: JsonObject) -> bool:
    """Renews the reader's lease. False if it should stop: the file was cancelled, edited or erased."""
    mine = update(attachments).filter_by(id=attachment_id, reader=reader, status="extracting")
    return bool(connection.execute(mine.values(lease_until=time.time() + LEASE_S, **fields)).rowcount)


def cancel_reading(connection: Connection, attachment_id: str) -> None:
    connection.execute(update(attachments).filter_by(id=attachment_id, status="extracting").values(status="cancelled"))


def lock(connection: Connection, attachment: Attachment) -> None:
    """The file's row and then its conversation's, in the order of `set_text`."""
    connection.execute(select(attachments.c.id).filter_by(id=attachment.id).with_for_update())
    texts.lock(connection, attachment.conversation_id)


def remove(connection: Connection, attachment: Attachment) -> None:
    connection.execute(delete(attachments).filter_by(id=attachment.id))
    search.forget_file(connection, attachment.conversation_id, attachment.id)
    deletions.note(connection, was_indexed=True)


def _select(with_text: bool) -> Select[*tuple[Any, ...]]:
    left_out = {"sealed_text"} if with_text else {"sealed_text", "text"}
    return select(*(column for column in attachments.c if column.name not in left_out))


def _attachment(row: Row[*tuple[Any, ...]]) -> Attachment:
    lapsed = row.status == "extracting" and row.lease_until < time.time()
    # One column says what text is missing: why all of it is, or which part of a file that was read.
    partial = {"error": None, "left_out": row.error} if row.status == "ready" else {}
    return Attachment.model_validate({**row._mapping, **partial, **(INTERRUPTED if lapsed else {})})
