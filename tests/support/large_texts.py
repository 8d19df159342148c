"""Texts that are large enough to be stored in pieces, and a look at what a database holds of them."""

import random
import zlib
from contextlib import closing, suppress

from sqlalchemy import LargeBinary, select

from greenroom.store.database import Database
from greenroom.store.tables import all_tables


def prose(size, seed=0):
    """It does not repeat itself, and has what JSON escapes and what UTF-8 spells in several bytes."""
    chance = random.Random(seed)
    words = (f"{chance.getrandbits(40):x}{chance.choice(' é東😀 ' + chr(10) + chr(34))}" for _ in range(size // 9 + 1))
    return "".join(words)[:size]


def cells(location, *, but=()):
    """Every value of every table, as it is stored."""
    with closing(Database(location)) as database, database.reading() as connection:
        columns = [column for table in all_tables().sorted_tables if table.name not in but for column in table.c]
        return [
            value if isinstance(column.type, LargeBinary) else str(value).encode()
            for column in columns
            for value in connection.scalars(select(column).where(column.is_not(None)))
        ]


def stored_bytes(location):
    """Without what search keeps."""
    return sum(map(len, cells(location, but=("passages",))))


def readable(location):
    """All that someone without the key could read there."""
    found = cells(location)
    for cell in list(found):
        with suppress(zlib.error):
            found.append(zlib.decompress(cell))
    return b"".join(found)
