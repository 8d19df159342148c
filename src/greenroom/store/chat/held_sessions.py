"""Whose a session is that an agent holds. An agent that a team reaches with one credential cannot tell."""

import hashlib
from collections.abc import Iterator, Sequence

from sqlalchemy import ColumnElement, Connection, Table, and_, insert, literal, not_, or_, select

from greenroom.core.json import jsontext
from greenroom.core.scope import LOCAL, Scope
from greenroom.core.values import new_id
from greenroom.store.pieces.labels import NAMES_A_SESSION
from greenroom.store.pieces.texts import Unpacker, label_of
from greenroom.store.statements import batches
from greenroom.store.tables.chat import conversations, left_sessions, turn_events, turns
from greenroom.store.tables.teams import users

_AT_ONCE = 100


def own_conversation(connection: Connection, scope: Scope, agent_id: str, session_id: str) -> str | None:
    own = and_(_owned(conversations, scope), conversations.c.agent_id == agent_id)
    return dict(_sessions(connection, own, [session_id])).get(session_id)


def of_caller(connection: Connection, scope: Scope, session_ids: Sequence[str]) -> set[str]:
    own = _used_by(connection, _owned(conversations, scope), session_ids)
    return own | _left_by(connection, _owned(left_sessions, scope), session_ids)


def of_other_people(connection: Connection, scope: Scope, session_ids: Sequence[str]) -> set[str]:
    """Under any of the agent's names, and also after they have deleted the conversation."""
    if scope.is_local:
        return set()
    others = not_(_owned(conversations, scope))
    found = _used_by(connection, and_(others, conversations.c.team_id == scope.team_id), session_ids)
    for some in batches(session_ids, _AT_ONCE):
        found.update(connection.scalars(select(conversations.c.id).where(others, conversations.c.id.in_(some))))
    return found | _left_by(connection, not_(_owned(left_sessions, scope)), session_ids)


def names_someone_else(connection: Connection, scope: Scope, *names: object) -> bool:
    """Agents know a member by their id. It counts anywhere in a name, since names become parts of an address."""
    given = " ".join(name for name in names if isinstance(name, str) and name != scope.user_id)
    if scope.is_local or not given:
        return False
    others = select(users.c.id).where(users.c.id != scope.user_id, literal(given).contains(users.c.id))
    return connection.scalar(others.limit(1)) is not None


def keep_owner(connection: Connection, conversation_id: str) -> None:
    """Before a conversation is deleted: the agent keeps its sessions, and they must stay private."""
    which = conversations.c.id == conversation_id
    owner = connection.execute(select(conversations.c.team_id, conversations.c.user_id).where(which)).first()
    if owner is None or owner.team_id == LOCAL.team_id:
        return
    digests = {_digest(session_id) for session_id, _ in _sessions(connection, which)}
    if rows := [{"id": new_id(), "digest": digest, **owner._asdict()} for digest in digests]:
        connection.execute(insert(left_sessions), rows)


def _owned(table: Table, scope: Scope) -> ColumnElement[bool]:
    return and_(table.c.team_id == scope.team_id, table.c.user_id == scope.user_id)


def _used_by(connection: Connection, whose: ColumnElement[bool], session_ids: Sequence[str]) -> set[str]:
    used = {each for some in batches(session_ids, _AT_ONCE) for each, _ in _sessions(connection, whose, some)}
    return used.intersection(session_ids)


def _left_by(connection: Connection, whose: ColumnElement[bool], session_ids: Sequence[str]) -> set[str]:
    by_digest = {_digest(each): each for each in session_ids}
    query = select(left_sessions.c.digest).where(whose)
    return {
        by_digest[digest]
        for some in batches(list(by_digest), _AT_ONCE)
        for digest in connection.scalars(query.where(left_sessions.c.digest.in_(some)))
    }


def _sessions(
    connection: Connection, whose: ColumnElement[bool], likely: Sequence[str] = ()
) -> Iterator[tuple[str, str]]:
    """Each session's id with its conversation's. `likely` leaves out ended turns that mention none of those ids."""
    ended = select(conversations.c.id, turns.c.brief).join(turns).where(whose)
    if likely:
        ended = ended.where(
            or_(*(turns.c.brief.contains(f'"id":{jsontext.dumps(e)}', autoescape=True) for e in likely))
        )
    labels = ((row.id, label_of(row.brief)) for row in connection.execute(ended))
    found = [(conversation_id, jsontext.loads(label, depth=1000).get("session")) for conversation_id, label in labels]
    # A turn that still runs has named its session only in an event.
    running = select(conversations.c.id, turn_events.c.events).select_from(conversations.join(turns).join(turn_events))
    may_name_one = turn_events.c.events.contains(NAMES_A_SESSION)
    for row in connection.execute(running.where(whose, turns.c.status == "running", may_name_one)).all():
        lines = Unpacker(connection, row.id).unpack(row.events).split("\n")
        events = (jsontext.loads(line, depth=1000) for line in lines if NAMES_A_SESSION in line)
        found += [(row.id, event["fields"].get("session")) for event in events if event["type"] == "turn_set"]
    for conversation_id, session in found:
        if session and isinstance(session.get("id"), str):
            yield session["id"], conversation_id


def _digest(session_id: str) -> str:
    return hashlib.sha256(session_id.encode(errors="replace")).hexdigest()
