"""Which conversation, if any, already stands for a session that an agent holds."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, and_, not_, or_, select

from greenroom.core import jsontext
from greenroom.core.scope import Scope
from greenroom.store.conversations import owned_by
from greenroom.store.tables.chat import conversations, turns

_AT_ONCE = 100


def own_conversation(connection: Connection, scope: Scope, agent_id: str, session_id: str) -> str | None:
    own = and_(owned_by(scope), conversations.c.agent_id == agent_id)
    return _holders(connection, own, [session_id]).get(session_id)


def of_other_people(connection: Connection, scope: Scope, session_ids: Sequence[str]) -> set[str]:
    """An agent that a team reaches with one credential cannot keep its members apart, under any of its names."""
    others, found = not_(owned_by(scope)), set[str]()
    teammates = and_(others, conversations.c.team_id == scope.team_id)
    for start in range(0, len(session_ids), _AT_ONCE):
        some = session_ids[start : start + _AT_ONCE]
        found.update(connection.scalars(select(conversations.c.id).where(others, conversations.c.id.in_(some))))
        found.update(_holders(connection, teammates, some))
    return found


def _holders(connection: Connection, whose: ColumnElement[bool], session_ids: Sequence[str]) -> dict[str, str]:
    mentions = or_(*(turns.c.brief.contains(f'"id":{jsontext.dumps(each)}', autoescape=True) for each in session_ids))
    query = select(conversations.c.id, turns.c.brief).join(turns)
    holders = {}
    for row in connection.execute(query.where(whose, mentions)):
        session = jsontext.loads(row.brief, depth=1000).get("session") or {}
        if session.get("id") in session_ids:
            holders[session["id"]] = row.id
    return holders
