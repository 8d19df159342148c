"""Takes what was deleted out of the database's files and gives the space back, in steps that hold up no turn.

SQLite itself overwrites deleted rows (`secure_delete`). That leaves the write-ahead log, the pages that the log has
not reached yet, the search index's segments, and the file's size.
"""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from greenroom.core.errors import StorageError
from greenroom.store import deletions
from greenroom.store.database import Database
from greenroom.store.search import search_index

_PAGES_PER_STEP = 500
#: Rewriting the file keeps writers waiting, up to this size for under a second.
_REWRITTEN_BYTES = 64_000_000
#: A larger file is rewritten once nothing has been written for this long.
_IDLE_S = 300
#: Writers wait while the log is emptied, so a reader of the log is waited for only this long.
_READERS_WAIT_MS = 100
_TABLES_WITH_CONTENT = (
    *("conversations", "turns", "turn_events", "turn_wire", "turn_recordings", "traced_steps", "unassigned_calls"),
    *("pieces", "attachments", "attachment_bytes", "passages", "conversation_grams"),
    *("test_files", "test_runs", "test_results", "agents", "secrets"),
)


async def scrub(database: Database) -> None:
    """What it cannot finish now stays noted for the next call."""
    if not (pending := await database.read(deletions.pending)):
        return
    if database.is_sqlite:
        is_done = await _scrub_sqlite(database, was_indexed=any(pending.values()))
    else:
        is_done = await _vacuum(database)
    if is_done:
        await database.write(deletions.settle, list(pending))


async def rewrite_if_idle(database: Database) -> None:
    """Finishes `scrub` for a large SQLite file. Any process that writes to the file changes the time of its log."""
    if not (database.is_sqlite and (due := await database.read(deletions.pending_rewrites))):
        return
    if time.time() - Path(f"{database.name}-wal").stat().st_mtime < _IDLE_S:
        return
    await database.maintain(lambda connection: connection.execute("VACUUM").close())
    if await _empty_log(database):
        await database.write(deletions.settle, due)


async def _scrub_sqlite(database: Database, *, was_indexed: bool) -> bool:
    # First, since the text matters most, and a large index takes a while.
    if not await _empty_log(database):
        return False
    if was_indexed and await database.write(search_index.merge_some, begin=True):
        await _in_steps(database, lambda: database.write(search_index.merge_some, begin=False))
    await _in_steps(database, lambda: database.maintain(_shrink_some))
    if not await database.maintain(_rewrite_if_small):
        await database.write(deletions.note_rewrite)
    return await _empty_log(database)


async def _in_steps(database: Database, step: Callable[[], Awaitable[bool]]) -> None:
    emptied = started = time.monotonic()
    while await step():
        # Half the time is left to turns, and the write lock to other processes.
        await asyncio.sleep(time.monotonic() - started)
        if (started := time.monotonic()) - emptied > 1:  # for what has been deleted meanwhile
            await _empty_log(database)
            emptied = started


def _shrink_some(connection: sqlite3.Connection) -> bool:
    before = _pragma(connection, "freelist_count")
    connection.executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_STEP})")
    return 0 < _pragma(connection, "freelist_count") < before


def _rewrite_if_small(connection: sqlite3.Connection) -> bool:
    """When SQLite moves a row to another page, a copy now and then stays in the old page's unused middle."""
    if is_small := _pragma(connection, "page_count") * _pragma(connection, "page_size") <= _REWRITTEN_BYTES:
        connection.execute("VACUUM")
    return is_small


async def _empty_log(database: Database) -> bool:
    # The bulk of it is copied while writers go on.
    await database.maintain(lambda connection: _pragma(connection, "wal_checkpoint(PASSIVE)"), writes=False)
    return await database.maintain(_truncate_log)


def _truncate_log(connection: sqlite3.Connection) -> bool:
    usual = _pragma(connection, "busy_timeout")
    _pragma(connection, f"busy_timeout = {_READERS_WAIT_MS}")
    try:
        return not _pragma(connection, "wal_checkpoint(TRUNCATE)")
    finally:
        _pragma(connection, f"busy_timeout = {usual}")


def _pragma(connection: sqlite3.Connection, statement: str) -> int:
    return int(connection.execute(f"PRAGMA {statement}").fetchall()[0][0])


async def _vacuum(database: Database) -> bool:
    """All that a client can do without locking a table. PostgreSQL's own log and its backups are out of reach."""
    import psycopg

    started = time.monotonic()
    try:
        async with await psycopg.AsyncConnection.connect(database.conninfo, autocommit=True) as connection:
            # Not TRUNCATE, which would lock writers out.
            options = "INDEX_CLEANUP ON, TRUNCATE OFF"
            await connection.execute(f"VACUUM ({options}) {', '.join(_TABLES_WITH_CONTENT)}")
    except psycopg.Error as error:
        raise StorageError(f"Cannot vacuum {database.name}: {str(error).splitlines()[0]}") from error
    # However often people delete, a large database spends a fifth of its time on this at most.
    await asyncio.sleep(4 * (time.monotonic() - started))
    return True
