"""The job queue's tables are Procrastinate's own, and exist only on PostgreSQL."""

from typing import Any

from sqlalchemy import Connection, MetaData, event

from greenroom.store.columns import metadata


def create_job_tables(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        from procrastinate.schema import SchemaManager

        connection.exec_driver_sql(SchemaManager.get_schema(), execution_options={"no_parameters": True})


@event.listens_for(metadata, "after_create")
def _with_the_others(_: MetaData, connection: Connection, **__: Any) -> None:
    create_job_tables(connection)
