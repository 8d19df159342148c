"""Teams and their members."""

from sqlalchemy import Connection, delete, insert, select, update

from greenroom.core.errors import ConflictError, InputError, NotFoundError
from greenroom.core.scope import Role
from greenroom.core.validation import suggestion
from greenroom.core.values import Value, new_id, timestamp
from greenroom.store.tables.chat import conversations, left_sessions
from greenroom.store.tables.teams import RECORD_KINDS, memberships, teams, tokens, tool_tokens, users


class TeamMember(Value):
    id: str
    name: str
    role: Role


def any_user(connection: Connection) -> bool:
    """Users are never deleted, so a team server cannot turn back into a laptop."""
    return connection.scalar(select(users.c.id).limit(1)) is not None


def find(connection: Connection, name: str) -> str | None:
    found: str | None = connection.scalar(select(teams.c.id).filter_by(name=name))
    return found


def named(connection: Connection, name: str) -> str:
    if found := find(connection, name):
        return found
    names = set(connection.scalars(select(teams.c.name)))
    advice = suggestion(name, names) if names else "Make one with `greenroom user add NAME --team TEAM`."
    raise NotFoundError(f'No team is called "{name}". {advice}')


def create(connection: Connection, name: str) -> str:
    team_id = new_id()
    connection.execute(insert(teams), {"id": team_id, "name": _checked(name, "team"), "created_at": timestamp()})
    return team_id


def members(connection: Connection, team_id: str) -> list[TeamMember]:
    query = select(users.c.id, users.c.name, memberships.c.role).join(memberships).filter_by(team_id=team_id)
    found = [TeamMember.model_validate(dict(row)) for row in connection.execute(query).mappings()]
    return sorted(found, key=lambda member: member.name.lower())


def member_named(connection: Connection, team_id: str, name: str) -> TeamMember | None:
    return next((each for each in members(connection, team_id) if each.name.lower() == name.strip().lower()), None)


def add_member(connection: Connection, team_id: str, name: str, role: Role) -> TeamMember:
    """Makes the user if need be."""
    name = _checked(name, "user")
    _lock(connection, team_id)
    if member_named(connection, team_id, name):
        raise ConflictError(f'"{name}" is already in this team. Change their role instead.')
    user_id = connection.scalar(select(users.c.id).filter_by(lower_name=name.lower()))
    if user_id is None:
        user_id = new_id()
        user = {"id": user_id, "name": name, "lower_name": name.lower(), "created_at": timestamp()}
        connection.execute(insert(users), user)
    connection.execute(insert(memberships), {"team_id": team_id, "user_id": user_id, "role": role})
    return TeamMember(id=user_id, name=name, role=role)


def set_role(connection: Connection, team_id: str, user_id: str, role: Role) -> TeamMember:
    changed = _member_to_change(connection, team_id, user_id, stays_admin=role == "admin")
    connection.execute(update(memberships).filter_by(team_id=team_id, user_id=user_id).values(role=role))
    return changed.model_copy(update={"role": role})


def remove_member(connection: Connection, team_id: str, user_id: str) -> None:
    """Their tokens go too, those for MCP servers included, so that adding them again revives none."""
    _member_to_change(connection, team_id, user_id, stays_admin=False)
    for rows in (delete(memberships), delete(tokens).where(tokens.c.kind.not_in(RECORD_KINDS)), delete(tool_tokens)):
        connection.execute(rows.filter_by(team_id=team_id, user_id=user_id))


def has_history(connection: Connection, team_id: str, user_id: str) -> bool:
    """Here, or at an agent."""
    own = (select(table.c.id).filter_by(team_id=team_id, user_id=user_id) for table in (conversations, left_sessions))
    return any(connection.scalar(query.limit(1)) is not None for query in own)


def member(connection: Connection, team_id: str, user_id: str) -> TeamMember:
    found = next((each for each in members(connection, team_id) if each.id == user_id), None)
    if found is None:
        raise NotFoundError("Member not found. They may have been removed already.")
    return found


def _member_to_change(connection: Connection, team_id: str, user_id: str, *, stays_admin: bool) -> TeamMember:
    _lock(connection, team_id)
    changed = member(connection, team_id, user_id)
    if not stays_admin and [each for each in members(connection, team_id) if each.role == "admin"] == [changed]:
        raise ConflictError("A team needs an admin. Make someone else an admin first.")
    return changed


def _lock(connection: Connection, team_id: str) -> None:
    """Two admins who remove each other at once must not both succeed."""
    connection.execute(select(teams.c.id).filter_by(id=team_id).with_for_update(key_share=True))


def _checked(name: str, what: str) -> str:
    if not name.strip() or not name.isprintable() or len(name) > 200:
        raise InputError(f"Give the {what} a name of up to 200 characters, on one line.")
    return name.strip()
