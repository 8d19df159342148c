"""Running tests, each with the turn that it is at, and the news that their agents' taps leave for them."""

import time

from sqlalchemy import Connection, bindparam, delete, insert, or_, select, update

from greenroom.core.values import JsonObject
from greenroom.store.statements import upsert
from greenroom.store.tables.tests import watched_steps, watched_turns

# Shorter than it takes to restart a dead worker's run, whose turns would otherwise meet their own doubles.
LEASE_S = 8
_LEFT_BEHIND_S = 600
_RUNNING = select(watched_turns.c.id, watched_turns.c.agent_id, watched_turns.c.candidate).where(
    watched_turns.c.team_id == bindparam("team"), watched_turns.c.lease_until > bindparam("now")
)


def watch(connection: Connection, team_id: str, agent_id: str, test_id: str, state: JsonObject) -> None:
    """Also renews the lease."""
    values = {"candidate": state, "lease_until": time.time() + LEASE_S}
    upsert(connection, watched_turns, {"id": test_id, "team_id": team_id, "agent_id": agent_id, **values})


def forget(connection: Connection, test_id: str) -> None:
    left_behind = watched_turns.c.lease_until < time.time() - _LEFT_BEHIND_S
    connection.execute(delete(watched_turns).where(or_(watched_turns.c.id == test_id, left_behind)))


def running(connection: Connection, team_id: str, agent_id: str | None) -> dict[str, JsonObject]:
    """The state of each test by its id. None is any agent."""
    rows = connection.execute(_RUNNING, {"team": team_id, "now": time.time()})
    return {row.id: row.candidate for row in rows if not agent_id or row.agent_id == agent_id}


def traces(connection: Connection, test_id: str) -> frozenset[str]:
    """Those whose spans have been placed in the test's turns."""
    query = select(watched_steps.c.trace_id).filter_by(turn_id=test_id).where(watched_steps.c.trace_id.is_not(None))
    return frozenset(connection.scalars(query.distinct()))


def add(connection: Connection, test_id: str, news: str, trace_id: str | None = None) -> None:
    """News for a test that has ended is dropped."""
    query = select(watched_turns.c.id).filter_by(id=test_id).with_for_update(read=True, key_share=True)
    if connection.scalar(query):
        row = {"turn_id": test_id, "trace_id": trace_id, "step": news, "taken": False}
        connection.execute(insert(watched_steps), row)


def take(connection: Connection, test_id: str) -> list[str]:
    """Each piece of news once, oldest first."""
    new = update(watched_steps).filter_by(turn_id=test_id, taken=False).values(taken=True)
    rows = sorted(map(tuple, connection.execute(new.returning(watched_steps.c.id, watched_steps.c.step))))
    if rows:
        connection.execute(update(watched_steps).filter_by(turn_id=test_id, taken=True).values(step=""))
    return [news for _, news in rows]
