"""API tokens, runner tokens, invitations and browser sessions. Only their digests are stored."""

import hashlib
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, and_, case, delete, insert, or_, select, true

from greenroom.core.errors import NotFoundError
from greenroom.core.scope import Scope
from greenroom.core.values import Value, new_id, timestamp
from greenroom.store.tables.teams import RECORD_KINDS, memberships, teams, tokens, users

TokenKind: TypeAlias = Literal["api", "runner"]
SESSION_S = 14 * 86400
# No secret has this digest. A used invitation keeps its row, so that revoking it ends the session that it began.
USED = ""
#: The kinds with which a person signs in again and again.
PERSONAL = ("api", "identity")


class TokenRecord(Value):
    id: str
    name: str
    kind: TokenKind | Literal["invitation", "identity"] = Field(description="An identity is a linked single sign-on.")
    user: str
    used: bool = Field(default=False, description="An invitation that opens nothing any more.")
    created_at: str


@dataclass(frozen=True)
class Grant:
    """One team that a secret opens."""

    scope: Scope
    token_id: str
    kind: TokenKind | Literal["invitation", "session"]
    user_name: str
    team_name: str
    credits: int | None


@dataclass(frozen=True)
class Source:
    """A session opens this token's team, and ends with the token. With neither, it opens all of the user's teams."""

    team_id: str | None = None
    token_id: str | None = None


def grants(connection: Connection, secret: str) -> list[Grant]:
    opened = and_(
        memberships.c.user_id == tokens.c.user_id,
        or_(tokens.c.team_id.is_(None), tokens.c.team_id == memberships.c.team_id),
    )
    kind = case((tokens.c.kind == "recovery", "invitation"), else_=tokens.c.kind)
    query = (
        select(memberships, tokens.c.id, kind, users.c.name, teams.c.name, teams.c.credits)
        .join_from(tokens, memberships, opened)
        .join(users, users.c.id == memberships.c.user_id)
        .join(teams, teams.c.id == memberships.c.team_id)
        .where(tokens.c.digest == digest(secret), tokens.c.kind.not_in(RECORD_KINDS), _is_current())
    )
    by_team = {row.team_id: Grant(Scope(*row[:3]), *row[3:]) for row in connection.execute(query)}
    return sorted(by_team.values(), key=lambda grant: grant.team_name)


def issue(connection: Connection, scope: Scope, name: str, kind: TokenKind = "api") -> tuple[str, str]:
    """The token's id, and the token itself, which cannot be read again."""
    secret = f"gr_{secrets.token_urlsafe(32)}"
    close_invitations(connection, scope.user_id, scope.team_id)
    return add(connection, digest(secret), kind=kind, name=name, user_id=scope.user_id, team_id=scope.team_id), secret


def has_way_back(connection: Connection, session: Grant) -> bool:
    """Whether the user has something to sign in with once this session has ended."""
    lasting = and_(tokens.c.team_id == session.scope.team_id, tokens.c.kind.in_(PERSONAL))
    of_session = select(tokens.c.digest).filter_by(id=session.token_id).correlate(None)
    from_provider = and_(tokens.c.digest.in_(of_session), tokens.c.team_id.is_(None))
    own = select(tokens.c.id).filter_by(user_id=session.scope.user_id).where(or_(lasting, from_provider))
    return connection.scalar(own.limit(1)) is not None


def start_session(connection: Connection, user_id: str, sources: Sequence[Source], previous: str) -> str:
    """The same user's `previous` session is kept, so that a browser can collect teams."""
    secret = secrets.token_urlsafe(32)
    connection.execute(delete(tokens).where(tokens.c.expires_at < timestamp()))
    earlier = tokens.update().filter_by(digest=digest(previous), kind="session", user_id=user_id)
    connection.execute(earlier.values(digest=digest(secret)))
    end_session(connection, previous)
    session = {"kind": "session", "name": "", "user_id": user_id, "expires_at": timestamp(time.time() + SESSION_S)}
    for source in sources:
        close_invitations(connection, user_id, source.team_id)
        add(connection, digest(secret), **session, team_id=source.team_id, parent_id=source.token_id)
    return secret


def end_session(connection: Connection, secret: str) -> None:
    connection.execute(delete(tokens).filter_by(digest=digest(secret), kind="session"))


def visible(connection: Connection, scope: Scope) -> list[TokenRecord]:
    query = select(tokens, users.c.name.label("user"), (tokens.c.digest == USED).label("used"))
    query = query.join(users).where(_managed_by(scope))
    rows = connection.execute(query.order_by(tokens.c.created_at.desc())).mappings()
    return [TokenRecord.model_validate({**row, **_as_listed(row["kind"], row["name"])}) for row in rows]


def revoke(connection: Connection, scope: Scope, token_id: str) -> None:
    if not connection.execute(delete(tokens).where(tokens.c.id == token_id, _managed_by(scope))).rowcount:
        raise NotFoundError("Token not found. It may have been revoked already, or belong to someone else.")


def close_invitations(connection: Connection, user_id: str, team_id: str | None) -> None:
    """Someone who got in another way will never use theirs, which would leave it to the admin."""
    own = and_(tokens.c.user_id == user_id, tokens.c.team_id == team_id if team_id else true())
    connection.execute(tokens.update().where(own).filter_by(kind="invitation").values(digest=USED))
    connection.execute(delete(tokens).where(own).filter_by(kind="recovery"))


def add(connection: Connection, digest: str, **fields: str | None) -> str:
    token_id = new_id()
    connection.execute(insert(tokens), {"id": token_id, "digest": digest, "created_at": timestamp(), **fields})
    return token_id


def digest(secret: str) -> str:
    """A fast hash will do: these are 256 random bits, not passwords."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _managed_by(scope: Scope) -> ColumnElement[bool]:
    of_team = and_(tokens.c.team_id == scope.team_id, tokens.c.kind.not_in(["session", *RECORD_KINDS]), _is_current())
    return of_team if scope.role == "admin" else and_(of_team, tokens.c.user_id == scope.user_id)


def _is_current() -> ColumnElement[bool]:
    return or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > timestamp())


def _as_listed(kind: str, name: str) -> dict[str, str]:
    return {"kind": "invitation", "name": f"Invitation from {name}"} if kind == "recovery" else {}
