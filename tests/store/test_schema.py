import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import NullPool, create_engine, inspect, text

from greenroom.core.errors import StorageError
from greenroom.store import schema
from greenroom.store.database import Database


def shape(connection):
    look = inspect(connection)
    parts = (look.get_columns, look.get_foreign_keys, look.get_unique_constraints)

    def indexes(table):
        found = look.get_indexes(table)
        return [
            {**each, "dialect_options": {k: str(v) for k, v in each.get("dialect_options", {}).items()}}
            for each in found
        ]

    tables = set(look.get_table_names()) - {"alembic_version"}
    return {
        table: [*(sorted(map(repr, part(table))) for part in parts), look.get_pk_constraint(table), indexes(table)]
        for table in tables
    }


def test_the_migrations_build_the_same_tables_as_a_first_start(database, postgres):
    url = "sqlite://" if database.is_sqlite else postgres.new_database().replace("://", "+psycopg://")
    engine = create_engine(url, poolclass=NullPool)

    with engine.begin() as migrated, database.reading() as created:
        schema.migrate(migrated)

        assert shape(migrated) == shape(created)
        assert migrated.scalar(text("SELECT version_num FROM alembic_version")) == schema.REVISION


def test_a_database_from_a_newer_version_is_refused_untouched(tmp_path):
    path = tmp_path / "greenroom.db"
    with closing(sqlite3.connect(path)) as newer:
        newer.executescript(
            "CREATE TABLE alembic_version (version_num TEXT); INSERT INTO alembic_version VALUES ('9999')"
        )
    before = path.read_bytes()

    with pytest.raises(StorageError, match="A newer Greenroom wrote"):
        Database(path)

    assert path.read_bytes() == before


def test_a_file_that_is_no_database_is_named_and_left_alone(cli, tmp_path):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "greenroom.db").write_text("Notes, saved under the wrong name. " * 100)

    done = cli("--no-browser", "--port", "0")

    assert (done.returncode, "greenroom.db: file is not a database" in done.stderr) == (2, True)
    assert (tmp_path / "home" / "greenroom.db").read_text().startswith("Notes")
