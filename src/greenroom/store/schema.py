"""Creates or migrates the tables. Alembic is slow to import, so it is loaded only when the database is behind."""

from pathlib import Path

from sqlalchemy import Connection, text

from greenroom.core.errors import StorageError
from greenroom.store.tables import all_tables

#: The newest file in migrations/versions. Revisions are numbered.
REVISION = "0007"
_POSTGRES_LOCK = 0x677265656E


def bring_up_to_date(connection: Connection, name: str) -> None:
    """In a transaction that writes. `name` is what messages call the database."""
    if connection.dialect.name == "postgresql":
        connection.execute(text("SELECT pg_advisory_xact_lock(:key)"), {"key": _POSTGRES_LOCK})
    revision = checked_revision(connection, name)
    if revision is None:
        # A test holds this to the same result as running every migration.
        all_tables().create_all(connection, checkfirst=False)
        connection.execute(text("CREATE TABLE alembic_version (version_num VARCHAR(32) PRIMARY KEY)"))
        connection.execute(text("INSERT INTO alembic_version VALUES (:revision)"), {"revision": REVISION})
    elif revision != REVISION:
        migrate(connection)


def migrate(connection: Connection, revision: str = "head") -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    command.upgrade(config, revision)


def checked_revision(connection: Connection, name: str) -> str | None:
    if not connection.dialect.has_table(connection, "alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision and not (revision.isdigit() and int(revision) <= int(REVISION)):
        raise StorageError(f"A newer Greenroom wrote {name}, and it was left untouched. Upgrade Greenroom to open it.")
    return revision
