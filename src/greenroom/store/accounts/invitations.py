"""Secrets that an admin passes on to a member. The admin sees them, so each works only once.

A first invitation opens no conversations. A recovery does, so its use ends the member's other ways in, and leaves a
record that the whole team sees and nobody can delete.
"""

import secrets
import time

from pydantic import Field
from sqlalchemy import Connection, delete, select

from greenroom.core.errors import ConflictError
from greenroom.core.scope import Scope
from greenroom.core.values import Value, timestamp
from greenroom.store.accounts import teams
from greenroom.store.accounts.tokens import PERSONAL, USED, Grant, add, close_invitations, digest
from greenroom.store.tables.teams import tokens, tool_tokens, users

_RECOVERY_S = 86400


class Recovery(Value):
    id: str
    user_id: str
    user: str
    admin: str = Field(description="Who made the invitation.")
    used_at: str


_RECOVERIES = (
    select(tokens.c.id, tokens.c.user_id, users.c.name.label("user"), tokens.c.name.label("admin"))
    .add_columns(tokens.c.created_at.label("used_at"))
    .join_from(tokens, users)
    .where(tokens.c.kind == "recovered")
    .order_by(tokens.c.created_at.desc())
)


def invite(connection: Connection, team_id: str, user_id: str) -> str:
    return _add(connection, kind="invitation", name="Invitation", user_id=user_id, team_id=team_id)


def invite_again(connection: Connection, admin: Scope, user_id: str) -> str:
    """A recovery, for a member who can no longer get in."""
    teams.member(connection, admin.team_id, user_id)
    if user_id == admin.user_id:
        raise ConflictError("You are signed in, so make yourself a token instead.")
    close_invitations(connection, user_id, admin.team_id)
    name = teams.member(connection, admin.team_id, admin.user_id).name
    expires_at = timestamp(time.time() + _RECOVERY_S)
    return _add(connection, kind="recovery", name=name, user_id=user_id, team_id=admin.team_id, expires_at=expires_at)


def accept(connection: Connection, invitation: Grant) -> bool:
    """False if it was used meanwhile, or is a first invitation of a member who already has conversations."""
    unused = tokens.update().where(tokens.c.id == invitation.token_id, tokens.c.digest != USED).values(digest=USED)
    recovery = unused.filter_by(kind="recovery").values(kind="recovered", created_at=timestamp(), expires_at=None)
    if connection.execute(recovery).rowcount:
        _end_other_ways_in(connection, invitation)
        return True
    if teams.has_history(connection, invitation.scope.team_id, invitation.scope.user_id):
        return False
    return bool(connection.execute(unused).rowcount)


def recoveries(connection: Connection, team_id: str) -> list[Recovery]:
    """Newest first, also of people who have left."""
    rows = connection.execute(_RECOVERIES.where(tokens.c.team_id == team_id)).mappings()
    return [Recovery.model_validate(dict(row)) for row in rows]


def why_ended(connection: Connection, token_digest: str) -> str | None:
    """For a member whom a recovery has locked out, and who so cannot see its record."""
    ended_by = select(tokens.c.parent_id).filter_by(digest=token_digest, kind="replaced").correlate(None)
    row = connection.execute(_RECOVERIES.where(tokens.c.id.in_(ended_by))).first()
    if row is None:
        return None
    return (
        f"This way in ended on {row.used_at[:10]}, when an invitation from {row.admin} was used to sign in as you. "
        "If that was not you, your conversations may have been read: tell the server's operator."
    )


def _end_other_ways_in(connection: Connection, recovery: Grant) -> None:
    """Also whatever was made with an earlier recovery. Tools are authorized anew, since they reach beyond Greenroom."""
    own = {"team_id": recovery.scope.team_id, "user_id": recovery.scope.user_id}
    lasting = tokens.update().filter_by(**own).where(tokens.c.kind.in_(PERSONAL))
    connection.execute(lasting.values(kind="replaced", parent_id=recovery.token_id))
    connection.execute(delete(tokens).filter_by(**own, kind="session"))
    connection.execute(delete(tool_tokens).filter_by(**own))


def _add(connection: Connection, **fields: str) -> str:
    """The prefix lets the member tell it from a token that lasts."""
    secret = f"gr_invite_{secrets.token_urlsafe(32)}"
    add(connection, digest(secret), **fields)
    return secret
