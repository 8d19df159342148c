"""The one part of search that differs by database: an index of every run of one, two and three characters.

It names candidates only. Whether a passage really has a term is always checked against its text.
"""

import secrets
import zlib
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, column, func, insert, literal, select, table, text

from greenroom.core.values import JsonObject
from greenroom.store.tables.search import passages

_SHELF_BITS = 22
_ID_BITS = 40
_MOST_GRAMS = 16
# FTS5 indexes only trigrams. With this between the characters, each pair and each single one is a trigram too.
_GAP = "\x01"
_fts = table("passage_grams", column("rowid"), column("grams"), column("passage_grams"))


def shelf_of(team_id: str, user_id: str) -> int:
    return zlib.crc32(f"{team_id}/{user_id}".encode()) % (1 << _SHELF_BITS)


def add(connection: Connection, shelf: int, rows: Sequence[JsonObject]) -> None:
    first = _free_id(connection, shelf)
    numbered = [{**row, "id": number, "shelf": shelf} for number, row in enumerate(rows, first)]
    connection.execute(insert(passages), numbered)
    if _is_sqlite(connection):
        connection.execute(insert(_fts), [{"rowid": row["id"], "grams": _spread(row["folded"])} for row in numbered])


def remove(connection: Connection, *which: ColumnElement[bool]) -> None:
    gone = connection.execute(passages.delete().where(*which).returning(passages.c.id, passages.c.folded)).all()
    if gone and _is_sqlite(connection):
        # An index that keeps no text must be told again what it had indexed.
        rows = [{"passage_grams": "delete", "rowid": row.id, "grams": _spread(row.folded)} for row in sorted(gone)]
        connection.execute(insert(_fts), rows)


def candidates(connection: Connection, shelf: int, term: str) -> Select[*tuple[Any, ...]]:
    """The conversation id of each passage that may have the term."""
    grams = list(dict.fromkeys(term[start : start + 3] for start in range(max(1, len(term) - 2))))
    grams = grams[:: len(grams) // _MOST_GRAMS + 1]
    found = select(passages.c.conversation_id)
    if _is_sqlite(connection):
        spread = {1: f"{_GAP}{term}{_GAP}", 2: _GAP.join(term)}
        quoted = ['"' + spread.get(len(gram), gram).replace('"', '""') + '"' for gram in grams]
        found = found.join_from(_fts, passages, passages.c.id == _fts.c.rowid)
        return found.where(_fts.c.passage_grams.match(" ".join(quoted)), _fts.c.rowid.between(*_ids_of(shelf)))
    from sqlalchemy.dialects.postgresql import TSQUERY

    # Under a LIMIT the planner would rather read the table, and work out every row's grams again.
    connection.execute(text("SELECT set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)"))
    quoted = [f"'{shelf:x}:" + gram.replace("\\", "\\\\").replace("'", "''") + "'" for gram in grams]
    indexed = func.passage_grams(passages.c.shelf, passages.c.folded)
    return found.where(indexed.bool_op("@@")(literal(" & ".join(quoted)).cast(TSQUERY)))


def has(connection: Connection, term: str) -> ColumnElement[bool]:
    return (func.instr if _is_sqlite(connection) else func.strpos)(passages.c.folded, term) > 0


def _free_id(connection: Connection, shelf: int) -> int:
    """SQLite's index is ordered by id, so a range of ids keeps one owner's search clear of everyone else's text."""
    if not _is_sqlite(connection):
        return secrets.randbits(_SHELF_BITS + _ID_BITS)
    low, high = _ids_of(shelf)
    return int(connection.scalar(select(func.max(passages.c.id)).where(passages.c.id.between(low, high))) or low) + 1


def _ids_of(shelf: int) -> tuple[int, int]:
    return shelf << _ID_BITS, ((shelf + 1) << _ID_BITS) - 1


def _spread(folded: str) -> str:
    return f"{folded} {_GAP}{_GAP.join(folded)}{_GAP}"


def _is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"
