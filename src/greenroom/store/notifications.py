"""PostgreSQL's LISTEN and NOTIFY. A notification is a hint with ids in it: one may be lost, and none holds content."""

from collections.abc import AsyncIterator, Sequence

from sqlalchemy import Connection, text

from greenroom.core.errors import StorageError

_CHANNEL = "greenroom"
_CHECK_EVERY_S = 10
_NOTIFY = text("SELECT pg_notify(:channel, payload) FROM unnest(CAST(:payloads AS text[])) AS payload")


def notify(connection: Connection, payloads: Sequence[str]) -> None:
    connection.execute(_NOTIFY, {"channel": _CHANNEL, "payloads": list(payloads)})


async def listen(conninfo: str) -> AsyncIterator[str]:
    """Raises StorageError when the connection is lost."""
    import psycopg

    try:
        async with await psycopg.AsyncConnection.connect(conninfo, autocommit=True) as connection:
            while True:
                # Repeating it finds a connection that has died in silence.
                await connection.execute(f"LISTEN {_CHANNEL}")
                async for notification in connection.notifies(timeout=_CHECK_EVERY_S):
                    yield notification.payload
    except psycopg.Error as error:
        raise StorageError(f"Not listening to the PostgreSQL database: {str(error).splitlines()[0]}") from error
