"""Databases as an earlier release left them."""

import gzip

from sqlalchemy import MetaData, NullPool, create_engine, insert, select

from greenroom.store import schema
from tests.test_released import RELEASED

KEY = "key-of-the-fixture"
TABLES = ("conversations", "turns", "turn_events", "turn_wire", "traced_steps", "turn_recordings")


def engine_for(where):
    """For a file or a PostgreSQL URL. Unlike `Database`, it migrates nothing."""
    url = where.replace("://", "+psycopg://") if isinstance(where, str) else f"sqlite:///{where}"
    return create_engine(url, poolclass=NullPool)


def released_rows(name, path):
    """It leaves the database at `path`."""
    path.write_bytes(gzip.decompress((RELEASED / name).read_bytes()))
    with engine_for(path).connect() as connection:
        (found := MetaData()).reflect(connection, only=lambda table, _: table in TABLES)
        return {t.name: [row._asdict() for row in connection.execute(select(t))] for t in found.sorted_tables}


def add_rows(where, revision, rows):
    with engine_for(where).begin() as connection:
        schema.migrate(connection, revision)
        (tables := MetaData()).reflect(connection, only=list(rows))
        for name in filter(rows.get, rows):
            connection.execute(insert(tables.tables[name]), rows[name])
