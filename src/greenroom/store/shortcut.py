"""Small SQLite transactions, run on the event loop itself.

They take under a millisecond there. Handing one to a thread takes twice that, since each statement must then win the
interpreter back. What could hold the loop up never happens here: waiting for a lock, and checkpoints.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection, Engine

_WRITES_PER_CHECKPOINT = 100


class BusyError(Exception):
    """Nothing was done. A thread has to do it."""


class Shortcut:
    def __init__(self, engine: Engine) -> None:
        self._connection = engine.connect()
        self._connection.detach()
        self._driver = self._connection.connection.cursor()
        for setting in ("busy_timeout = 0", "wal_autocheckpoint = 0"):
            self._driver.execute(f"PRAGMA {setting}")
        self._writes = 0

    @contextmanager
    def transaction(self, *, writes: bool) -> Iterator[Connection]:
        self._writes += writes
        if self._writes > _WRITES_PER_CHECKPOINT:
            # A thread's commit makes the checkpoint that is due.
            self._writes = 0
            raise BusyError
        with self._connection.begin():
            try:
                # A reader takes its lock with its first read.
                for statement in ("BEGIN IMMEDIATE",) if writes else ("BEGIN", "PRAGMA schema_version"):
                    self._driver.execute(statement).fetchall()
            except sqlite3.OperationalError as error:
                raise BusyError from error
            yield self._connection

    def close(self) -> None:
        self._connection.close()
