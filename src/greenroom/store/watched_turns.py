"""Hands traced steps from the replica that receives them to the process that runs their test."""

import time
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, delete, insert, or_, select, update

from greenroom.core.turn import Step
from greenroom.core.values import JsonObject
from greenroom.store.tables.watched_turns import watched_steps, watched_turns

# Shorter than it takes to restart a dead worker's run, whose turns would otherwise meet their own doubles.
LEASE_S = 8
_LEFT_BEHIND_S = 600


def watch(connection: Connection, team_id: str, agent_id: str, turn_id: str, candidate: JsonObject) -> None:
    """Also renews the lease."""
    values = {"candidate": candidate, "lease_until": time.time() + LEASE_S}
    if not connection.execute(update(watched_turns).filter_by(id=turn_id).values(values)).rowcount:
        connection.execute(insert(watched_turns), {"id": turn_id, "team_id": team_id, "agent_id": agent_id, **values})


def forget(connection: Connection, turn_id: str) -> None:
    left_behind = watched_turns.c.lease_until < time.time() - _LEFT_BEHIND_S
    connection.execute(delete(watched_turns).where(or_(watched_turns.c.id == turn_id, left_behind)))


def candidates(connection: Connection, team_id: str, agent_ids: Collection[str]) -> list[JsonObject]:
    """Each with the traces that have been placed in it as `adopted`."""
    query = select(watched_turns.c.id, watched_turns.c.candidate).filter_by(team_id=team_id)
    query = query.where(watched_turns.c.agent_id.in_(agent_ids), watched_turns.c.lease_until > time.time())
    found = {row.id: {**row.candidate, "adopted": []} for row in connection.execute(query)}
    traces = select(watched_steps.c.turn_id, watched_steps.c.trace_id).where(watched_steps.c.trace_id.is_not(None))
    for row in connection.execute(traces.where(watched_steps.c.turn_id.in_(found)).distinct()) if found else ():
        found[row.turn_id]["adopted"].append(row.trace_id)
    return list(found.values())


def add(connection: Connection, steps: Sequence[tuple[str | None, Step, str | None]]) -> set[str]:
    """Takes each step with its turn and trace, and returns the turns that are watched."""
    query = select(watched_turns.c.id).where(watched_turns.c.id.in_({turn_id for turn_id, _, _ in steps if turn_id}))
    watched = set(connection.scalars(query.with_for_update(read=True, key_share=True)))
    rows = [
        {"turn_id": turn_id, "trace_id": trace_id, "step": step.model_dump_json(), "taken": False}
        for turn_id, step, trace_id in steps
        if turn_id in watched
    ]
    if rows:
        connection.execute(insert(watched_steps), rows)
    return watched


def take(connection: Connection, turn_id: str) -> list[tuple[Step, str | None]]:
    """Each step once, oldest first, with its trace."""
    new = update(watched_steps).filter_by(turn_id=turn_id, taken=False).values(taken=True)
    rows = sorted(connection.execute(new.returning(watched_steps)), key=lambda row: row.id)
    return [(Step.model_validate_json(row.step), row.trace_id) for row in rows]
