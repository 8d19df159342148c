"""Named secrets of a team. Values are sealed before they come here."""

from sqlalchemy import Connection, bindparam, delete, insert, select, update

from greenroom.core.values import timestamp
from greenroom.store import deletions
from greenroom.store.tables.teams import secrets

_SEALED = select(secrets.c.sealed).filter_by(team_id=bindparam("team"), name=bindparam("name"))


def put(connection: Connection, team_id: str, name: str, sealed: str) -> None:
    remove(connection, team_id, name)
    connection.execute(insert(secrets), {"team_id": team_id, "name": name, "sealed": sealed, "updated_at": timestamp()})


def get(connection: Connection, team_id: str, name: str) -> str | None:
    sealed: str | None = connection.scalar(_SEALED, {"team": team_id, "name": name})
    return sealed


def names(connection: Connection, team_id: str) -> dict[str, str]:
    """Each name, with when it was last set."""
    rows = connection.execute(select(secrets.c.name, secrets.c.updated_at).filter_by(team_id=team_id).order_by("name"))
    return {row.name: row.updated_at for row in rows}


def rename(connection: Connection, team_id: str, old: str, new: str) -> None:
    if get(connection, team_id, old):
        remove(connection, team_id, new)
        connection.execute(update(secrets).filter_by(team_id=team_id, name=old).values(name=new))


def remove(connection: Connection, team_id: str, name: str) -> bool:
    return deletions.execute(connection, delete(secrets).filter_by(team_id=team_id, name=name))
