"""Takes an erased file out of the requests that were recorded while it was in context."""

import json
import re

from sqlalchemy import Column, ColumnElement, Connection, select, type_coerce, update

from greenroom.core.transcript import Document
from greenroom.store.columns import PlainText
from greenroom.store.tables.chat import turn_events, turn_wire, turns
from greenroom.store.tables.traces import traced_steps

_ERASED = "[erased]"
# A request is kept as JSON, within JSON, within JSON; at each level a character gains backslashes.
_QUOTE = r'\\*"'
_WITHIN_A_STRING = r'(?:[^"\\<]++|\\.|<(?!/document>))*+'


def erase_copies(connection: Connection, conversation_id: str, document: Document) -> None:
    """What the agent itself said about the file stays."""
    of_conversation = select(turns.c.id).filter_by(conversation_id=conversation_id)
    eraser = _Eraser(document)
    for column, which in (
        (turns.c.brief, turns.c.conversation_id == conversation_id),
        (turns.c.steps, turns.c.conversation_id == conversation_id),
        (turn_events.c.events, turn_events.c.turn_id.in_(of_conversation)),
        (turn_wire.c.records, turn_wire.c.turn_id.in_(of_conversation)),
        (traced_steps.c.whole, traced_steps.c.turn_id.in_(of_conversation)),
    ):
        _rewrite(connection, column, which, eraser)


class _Eraser:
    """Works on JSON text, and changes only what is inside one of its strings."""

    def __init__(self, document: Document) -> None:
        name = "".join(_spellings(character) for character in document.name.replace('"', "'"))
        # By its frame rather than its words, which may have been edited or had secrets masked since.
        inner_ends = (document.text or "").count("</document>")
        self._quoted = re.compile(
            rf"(<document name={_QUOTE}{name}{_QUOTE}>){_WITHIN_A_STRING}"
            rf"(?:</document>{_WITHIN_A_STRING}(?=</document>)){{0,{inner_ends}}}(?:</document>)?"
        )
        self._encoded = document.base64 if len(document.data) > 12 else None

    def __call__(self, text: str) -> str:
        if self._encoded:
            text = text.replace(self._encoded, _ERASED)
        return self._quoted.sub(rf"\1{_ERASED}</document>", text)


def _spellings(character: str) -> str:
    escaped = json.dumps(character)[1:-1].replace("\\", r"\\+")
    return re.escape(character) if character.isascii() else f"(?:{character}|{escaped})"


def _rewrite(connection: Connection, column: Column[str], which: ColumnElement[bool], erase: _Eraser) -> None:
    """A row at a time, since each may hold the whole file."""
    keys = list(column.table.primary_key)
    for key in connection.execute(select(*keys).where(which, column.is_not(None))).all():
        row = [part == value for part, value in zip(keys, key, strict=True)]
        before = connection.execute(select(type_coerce(column, PlainText)).where(*row)).scalar_one()
        if (after := erase(before)) != before:
            connection.execute(update(column.table).where(*row).values({column: type_coerce(after, PlainText)}))
