"""Traced steps: the turns that they may belong to, adding them, and reading them back."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache, partial
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, bindparam, delete, literal_column, select

from greenroom.core.errors import NotFoundError
from greenroom.core.json import jsontext
from greenroom.core.repeats import SharedStrings
from greenroom.core.scope import Scope
from greenroom.core.turn import Step, Turn
from greenroom.core.turn.step_content import loaded
from greenroom.core.turn.trace_room import bulky_fields
from greenroom.core.values import JsonObject, Value, timestamp
from greenroom.store import deletions
from greenroom.store.chat.late_steps import without_erased_files
from greenroom.store.chat.step_saver import StepSaver
from greenroom.store.pieces.steps import unpack_steps
from greenroom.store.pieces.texts import Unpacker, lock
from greenroom.store.search import search
from greenroom.store.statements import batches, upsert
from greenroom.store.tables.chat import conversations, traced_steps, turns, unassigned_calls
from greenroom.store.tables.teams import agents

_OWNER = select(agents.c.user_id).filter_by(team_id=bindparam("team"), id=bindparam("agent"))
_CONVERSATION = select(turns.c.conversation_id).filter_by(id=bindparam("turn"))
_LOCK = select(conversations.c.id).filter_by(id=_CONVERSATION.scalar_subquery()).with_for_update(key_share=True)
_STATUS = select(turns.c.status).filter_by(id=bindparam("turn"))
_BRIEF, _WHOLE = (
    select(turns.c.conversation_id, traced_steps.c.turn_id, text)
    .join(turns)
    .where(traced_steps.c.turn_id.in_(bindparam("turns", expanding=True)))
    .order_by(traced_steps.c.turn_id, traced_steps.c.id)
    for text in (traced_steps.c.brief, traced_steps.c.whole)
)
UNASSIGNED_KEPT = 100
_RECENT_TURNS = 5
_MOST_RECENT = 500
_IDS_A_QUERY = 1000


class AgentTurn(NamedTuple):
    turn: Turn
    agent_id: str
    #: Which of the given traces already have spans in it.
    traces: frozenset[str]


class UnassignedCall(Value):
    agent_name: str | None
    step: Step


def agent_owner(connection: Connection, team_id: str, agent_id: str) -> str | None:
    owner: str | None = connection.scalar(_OWNER, {"team": team_id, "agent": agent_id})
    return owner


def candidates(
    connection: Connection, team_id: str, agent_id: str | None, trace_ids: Collection[str], since: float | None
) -> list[AgentTurn]:
    """The agent's turns that these traces name, that run, or that may have run after `since`. None is any agent."""
    whose = conversations.c.agent_id == agent_id if agent_id else conversations.c.agent_id != "demo"
    columns = select(*turns.c["id", "conversation_id", "trace_id", "brief"], conversations.c.agent_id).join(
        conversations
    )
    query = columns.where(conversations.c.team_id == team_id, whose)
    # Model mode calls no runtime, so nothing that the agent does can be part of such a turn.
    unnamed = query.where(conversations.c.mode == "agent")
    rows = list(connection.execute(unnamed.where(turns.c.status == literal_column("'running'"))))
    traces: dict[str, set[str]] = defaultdict(set)
    for batch in batches(list(trace_ids), _IDS_A_QUERY):
        rows += connection.execute(query.where(turns.c.trace_id.in_(batch)))
    foreign = list(set(trace_ids) - {row.trace_id for row in rows})
    if since is not None and (foreign or not trace_ids):
        recent = unnamed.where(_changed_since(since)).order_by(conversations.c.updated_at.desc())
        rows += connection.execute(recent.limit(_MOST_RECENT))
        for batch in batches(foreign, _IDS_A_QUERY):
            placed = select(traced_steps.c.turn_id, traced_steps.c.trace_id).where(traced_steps.c.trace_id.in_(batch))
            for turn_id, trace_id in connection.execute(placed.distinct()):
                traces[turn_id].add(trace_id)
    unique = {row.id: row for row in rows}.values()
    briefs = ((row, Unpacker(connection, row.conversation_id).unpack(row.brief)) for row in unique)
    return [
        AgentTurn(Turn.model_validate_json(brief), row.agent_id, frozenset(traces[row.id])) for row, brief in briefs
    ]


def lock_for(connection: Connection, turn_ids: Collection[str]) -> None:
    """Before a transaction adds to several turns."""
    if len(turn_ids) > 1:
        lock(connection, *connection.scalars(select(turns.c.conversation_id).where(turns.c.id.in_(turn_ids))).all())


def add(connection: Connection, turn_id: str, steps: Sequence[tuple[Step, str | None]], room: int) -> str | None:
    """Returns the turn's conversation, or None if it has been deleted. `room` is the turn's `trace_bytes`."""
    # A turn that ends takes this lock too, so either it or this call makes the tools searchable.
    conversation_id: str | None = connection.scalar(_LOCK, {"turn": turn_id})
    if conversation_id is None:
        return None
    if is_late := connection.scalar(_STATUS, {"turn": turn_id}) != "running":
        cleared = without_erased_files(connection, conversation_id, [step for step, _ in steps])
        steps = [(step, trace_id) for step, (_, trace_id) in zip(cleared, steps, strict=True)]
    StepSaver(connection, conversation_id, turn_id, room).save(steps)
    tools = [step for step, _ in steps if step.kind == "tool"]
    if tools and is_late:
        kept = set(connection.scalars(select(traced_steps.c.id).filter_by(turn_id=turn_id)))
        search.index_traced_tools(connection, conversation_id, turn_id, [step for step in tools if step.id in kept])
    return conversation_id


def of_turns(
    connection: Connection, turn_ids: Sequence[str], *, brief: bool, deferred: bool = False
) -> dict[str, list[Step]]:
    """The caller has checked whose turns they are. `deferred` is as for `turns.get`."""
    stored: dict[tuple[str, str], list[JsonObject]] = defaultdict(list)
    for batch in batches(turn_ids, _IDS_A_QUERY):
        for conversation_id, turn_id, fields in connection.execute(_BRIEF if brief else _WHOLE, {"turns": batch}):
            stored[conversation_id, turn_id].append(jsontext.loads(fields, depth=1000))
    unpacker_of, strings = cache(partial(Unpacker, connection)), SharedStrings()
    found: dict[str, list[Step]] = defaultdict(list)
    for (conversation_id, turn_id), its_own in stored.items():
        steps = unpack_steps(its_own, unpacker_of(conversation_id))
        found[turn_id] = steps if brief or deferred else loaded(steps, strings)
    return found


def add_unassigned(connection: Connection, team_id: str, agent_name: str | None, step: Step) -> None:
    texts = {"brief": step.model_dump_json(exclude=bulky_fields(step)), "whole": step.model_dump_json()}
    row = {"id": step.id, "team_id": team_id, "agent_name": agent_name, "started_at": step.started_at, **texts}
    upsert(connection, unassigned_calls, row)
    newest = select(unassigned_calls.c.id).filter_by(team_id=team_id).order_by(unassigned_calls.c.started_at.desc())
    older = unassigned_calls.c.id.not_in(newest.limit(UNASSIGNED_KEPT))
    connection.execute(delete(unassigned_calls).filter_by(team_id=team_id).where(older))


def unassigned(connection: Connection, scope: Scope) -> list[UnassignedCall]:
    query = select(unassigned_calls.c.agent_name, unassigned_calls.c.brief).filter_by(team_id=scope.team_id)
    rows = connection.execute(query.order_by(unassigned_calls.c.started_at.desc()))
    return [UnassignedCall(agent_name=name, step=Step.model_validate_json(brief)) for name, brief in rows]


def unassigned_step(connection: Connection, scope: Scope, step_id: str) -> Step:
    whole = connection.scalar(select(unassigned_calls.c.whole).filter_by(team_id=scope.team_id, id=step_id))
    if whole is None:
        raise NotFoundError(f"Call not found. Only the latest {UNASSIGNED_KEPT} unassigned calls are kept.")
    return Step.model_validate_json(whole)


def clear_unassigned(connection: Connection, scope: Scope) -> None:
    deletions.execute(connection, delete(unassigned_calls).filter_by(team_id=scope.team_id))


def _changed_since(since: float) -> ColumnElement[bool]:
    latest = turns.c.number >= conversations.c.turn_count - _RECENT_TURNS
    return and_(conversations.c.updated_at >= timestamp(since), latest)
