"""Each test's last results. They have a SQLite file of their own, since most runs open no other database."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from greenroom.core.errors import StorageError

#: The name has the version of the format.
_TABLE = """
CREATE TABLE IF NOT EXISTS results_1 (
    test TEXT, is_finished INTEGER, position INTEGER, line TEXT, PRIMARY KEY (test, is_finished, position)
)
"""


class LastResults:
    """A test has lines of the last run that finished it, and of a later one that did not."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def lines(self, test: str, *, is_finished: bool) -> Iterator[str]:
        query = "SELECT line FROM results_1 WHERE test = ? AND is_finished = ? ORDER BY position"
        return (line for (line,) in self._connection.execute(query, (test, is_finished)))

    def replace(self, test: str, lines: Iterable[str], *, is_finished: bool) -> None:
        self._connection.execute("DELETE FROM results_1 WHERE test = ? AND is_finished <= ?", (test, is_finished))
        rows = ((test, is_finished, position, line) for position, line in enumerate(lines))
        self._connection.executemany("INSERT INTO results_1 VALUES (?, ?, ?, ?)", rows)


@contextmanager
def opened(path: Path) -> Iterator[LastResults]:
    """One transaction. Raises StorageError, after which a damaged file is gone."""
    try:
        with closing(sqlite3.connect(path)) as connection, connection:
            # Losing these only makes tests run again, so no run waits for the disk.
            connection.execute("PRAGMA synchronous = OFF")
            connection.execute(_TABLE)
            yield LastResults(connection)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            path.unlink(missing_ok=True)
        raise StorageError(f"{path} cannot be used: {error}.") from None
