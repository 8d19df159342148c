"""Turns: begun, added to while they run, ended, and read back."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter
from sqlalchemy import Connection, Row, Select, bindparam, delete, func, insert, literal_column, select, update

from greenroom.core.errors import ConflictError, NotFoundError
from greenroom.core.json import jsontext
from greenroom.core.repeats import LARGE, SharedStrings
from greenroom.core.scope import Scope
from greenroom.core.turn import Failure, Turn
from greenroom.core.turn.events import Event, StepSet, TurnEnded
from greenroom.core.turn.fold import Fold, fold
from greenroom.core.turn.step_content import loaded
from greenroom.core.turn.summary import summary
from greenroom.core.turn.wire import WireRecord
from greenroom.core.values import JsonObject, timestamp
from greenroom.store.accounts import credits
from greenroom.store.chat import traces, wire
from greenroom.store.chat.conversations import owned_by, readable_by
from greenroom.store.chat.originals import Unsealed
from greenroom.store.columns import PlainText
from greenroom.store.pieces import labels
from greenroom.store.pieces.briefs import pack_brief, unpack_briefs
from greenroom.store.pieces.steps import pack_steps, unpack_steps
from greenroom.store.pieces.texts import Packer, Unpacker, lock
from greenroom.store.search import search
from greenroom.store.tables.chat import conversations, turn_events, turn_wire, turns

#: About the most that a viewer is handed at once, and so what one that stops reading holds.
BATCH_CHARS = 100_000
_BATCH_ROWS = 50
LEASE_S = 10
# Viewers may have seen events that were never committed, so the ending of a dead turn is numbered well after them.
_ID_GAP = 1_000_000
_EVENT: TypeAdapter[Event] = TypeAdapter(Event, config=ConfigDict(defer_build=True))
# Spelt out, since SQLite uses a partial index only for a literal.
_RUNNING = turns.c.status == literal_column("'running'")
# What every turn runs is built once: building a statement takes longer than running it.
_CLAIM = (
    update(conversations)
    .filter_by(
        id=bindparam("conversation"), team_id=bindparam("team"), user_id=bindparam("user"), turn_count=bindparam("seen")
    )
    .values(title=func.coalesce(conversations.c.title, bindparam("first_words", type_=PlainText)))
)
_RENEW = (
    update(turns)
    .where(_RUNNING, turns.c.owner == bindparam("holder"))
    .returning(turns.c.id, turns.c.conversation_id, turns.c.stop_requested)
)
_STATUS = select(turns.c.status, turns.c.conversation_id).filter_by(id=bindparam("turn"))
_ADD_TURN, _ADD_EVENTS, _ADD_FRAMES = insert(turns), insert(turn_events), insert(turn_wire)
_END = update(turns).where(turns.c.id == bindparam("turn"), _RUNNING)
_SUM_UP = (
    update(conversations)
    .filter_by(id=bindparam("conversation"))
    .values(preview=func.coalesce(conversations.c.preview, bindparam("first_words", type_=PlainText)))
)

#: An event's id and its JSON.
Numbered = tuple[int, str]


@dataclass(frozen=True)
class Progress:
    """What a running turn has gained since it was last saved."""

    turn_id: str
    events: Sequence[Numbered]
    wire: Sequence[WireRecord]
    wire_position: int
    #: An earlier try failed, perhaps only after its commit.
    is_retry: bool = False
    #: The columns that say what the turn's masks stand for, if the events have added masks.
    sealed: Mapping[str, Unsealed] | None = None


def begin(
    connection: Connection, scope: Scope, turn: Turn, owner: str, number: int, sealed: Mapping[str, Unsealed]
) -> None:
    """`number` is how many turns the caller saw, so that of two messages at once only one begins."""
    claim = {
        "conversation": turn.conversation_id,
        "team": scope.team_id,
        "user": scope.user_id,
        "seen": number,
        "first_words": summary(turn.input.text or ", ".join(file.name for file in turn.input.files)),
        "turn_count": number + 1,
        "updated_at": turn.started_at,
        "agent_name": turn.agent_name,
    }
    if not connection.execute(_CLAIM, claim).rowcount:
        raise still_running()
    lease = {"owner": owner, "lease_until": time.time() + LEASE_S}
    packer = Packer()
    connection.execute(_ADD_TURN, {**_row(turn, number, sealed, packer), **lease})
    packer.save(connection, turn.conversation_id)


def add_ended(
    connection: Connection,
    turn: Turn,
    number: int,
    sealed: Mapping[str, Unsealed] | None = None,
    packed_steps: str | None = None,
) -> None:
    """For a turn that ran elsewhere, as on import. The caller keeps the conversation's own columns true."""
    packer = Packer()
    steps = packed_steps or pack_steps(turn.steps, packer)
    connection.execute(_ADD_TURN, {**_row(turn, number, sealed or {}, packer), "steps": steps})
    packer.save(connection, turn.conversation_id)
    search.index_turn(connection, turn)


def still_running() -> ConflictError:
    return ConflictError("A turn of this conversation is still running. Wait for it to end, or stop it.")


def save_progress(connection: Connection, owner: str, batch: Sequence[Progress]) -> set[str]:
    """Renews the owner's leases, and returns the ids of its turns that should go on running."""
    renewed = connection.execute(_RENEW, {"holder": owner, "lease_until": time.time() + LEASE_S})
    mine = {row.id: row for row in renewed}
    packers = {progress.turn_id: Packer() for progress in batch if progress.turn_id in mine}
    _append(connection, [(progress, packers[progress.turn_id]) for progress in batch if progress.turn_id in mine])
    lock(connection, *(mine[turn_id].conversation_id for turn_id, packer in packers.items() if packer))
    for turn_id, packer in packers.items():
        packer.save(connection, mine[turn_id].conversation_id)
    return {row.id for row in mine.values() if not row.stop_requested}


def end(connection: Connection, turn: Turn, rest: Progress) -> bool:
    """False if the turn had been ended or deleted already."""
    packer = Packer()
    texts = {"brief": pack_brief(turn, packer), "steps": pack_steps(turn.steps, packer)}
    if not connection.execute(_END, {"turn": turn.id, "status": turn.status, "lease_until": None, **texts}).rowcount:
        return False
    _append(connection, [(rest, packer)])
    packer.save(connection, turn.conversation_id)
    preview = summary(turn.text or (turn.error.message if turn.error else ""))
    totals: dict[str, Any] = {"conversation": turn.conversation_id, "first_words": preview, "updated_at": timestamp()}
    if turn.status == "failed":
        totals["failed"] = True
    connection.execute(_SUM_UP, totals)
    if turn.status == "failed":
        credits.refund(connection, turn.id)
    search.index_turn(connection, turn)
    traced = traces.of_turns(connection, [turn.id], brief=True)[turn.id]
    search.index_traced_tools(connection, turn.conversation_id, turn.id, traced)
    return True


def request_stop(connection: Connection, turn_id: str) -> None:
    connection.execute(update(turns).where(turns.c.id == turn_id, _RUNNING).values(stop_requested=True))


def leases(connection: Connection) -> list[tuple[str, str, float]]:
    """Each running turn's id, its owner, and when its lease lapses."""
    rows = connection.execute(select(turns.c.id, turns.c.owner, turns.c.lease_until).where(_RUNNING))
    return [(row.id, row.owner, row.lease_until) for row in rows]


def abandon(connection: Connection, turn_id: str, lease_until: float, error: Failure) -> Turn | None:
    """Ends a turn whose owner is gone, keeping all that was saved of it, unless its lease was renewed after all."""
    lapsed = select(turns).where(turns.c.id == turn_id, _RUNNING, turns.c.lease_until <= lease_until)
    row = connection.execute(lapsed.with_for_update(key_share=True)).first()
    if row is None:
        return None
    [turn] = _turns(connection, [row])
    ending: list[Event] = [
        *(StepSet(step_id=step.id, fields={"error": error.message}) for step in turn.steps if step.duration_ms is None),
        TurnEnded(status="failed", error=error),
    ]
    numbered = list(enumerate((event.model_dump_json() for event in ending), turn.last_event_id + _ID_GAP))
    turn = fold(turn, ending, numbered[-1][0])
    end(connection, turn, Progress(turn_id, numbered, (), 0))
    return turn


def get(
    connection: Connection,
    scope: Scope,
    turn_id: str,
    *,
    brief: bool = False,
    deferred: bool = False,
    to_change: bool = False,
) -> Turn:
    """`deferred` leaves the steps' large content packed, for `core.turn.step_content` to write or load."""
    allowed = owned_by(scope) if to_change else readable_by(scope)
    row = connection.execute(_select(brief).join(conversations).where(turns.c.id == turn_id, allowed)).first()
    if row is None:
        raise NotFoundError("Turn not found. Its conversation may have been deleted, or belong to someone else.")
    return _turns(connection, [row], brief, deferred)[0]


def of_conversation(connection: Connection, conversation_id: str, *, brief: bool = False, start: int = 0) -> list[Turn]:
    """Oldest first, leaving out the first `start`. The caller has checked whose conversation it is."""
    query = _select(brief).where(turns.c.conversation_id == conversation_id, turns.c.number >= start)
    return _turns(connection, connection.execute(query.order_by(turns.c.number)).all(), brief)


def ids(connection: Connection, conversation_id: str) -> Sequence[str]:
    """Oldest first."""
    query = select(turns.c.id).filter_by(conversation_id=conversation_id)
    return connection.scalars(query.order_by(turns.c.number)).all()


def events_after(connection: Connection, turn_id: str, after: int) -> tuple[list[Numbered], bool]:
    """The next batch of saved events, and whether more may come."""
    if (turn := connection.execute(_STATUS, {"turn": turn_id}).first()) is None:
        return [], False
    found: list[Numbered] = []
    size = 0
    for events in _saved_events(connection, turn_id, Unpacker(connection, turn.conversation_id), after, _BATCH_ROWS):
        found += (event for event in events if event[0] > after)
        if (size := size + sum(len(text) for _, text in events)) >= BATCH_CHARS:
            break
    return found, turn.status == "running" or bool(found)


def _saved_events(
    connection: Connection, turn_id: str, unpacker: Unpacker, after: int = 0, most_rows: int | None = None
) -> Iterator[list[Numbered]]:
    query = select(turn_events).where(turn_events.c.turn_id == turn_id, turn_events.c.last_id > after)
    for row in connection.execute(query.order_by(turn_events.c.last_id).limit(most_rows)).all():
        lines = unpacker.unpack(row.events).split("\n")
        yield list(enumerate(lines, row.last_id - len(lines) + 1))


def _row(turn: Turn, number: int, sealed: Mapping[str, Unsealed], packer: Packer) -> dict[str, Any]:
    fields = turn.model_dump(include={"id", "conversation_id", "status", "trace_id"})
    texts = {"brief": pack_brief(turn, packer), **_packed(sealed, packer)}
    return {**fields, **texts, "number": number, "stop_requested": False}


def _packed(sealed: Mapping[str, Unsealed], packer: Packer) -> dict[str, str]:
    return {column: each.packed(packer) for column, each in sealed.items()}


@cache
def _select(brief: bool) -> Select[*tuple[Any, ...]]:
    return select(*turns.c["conversation_id", "status", "brief"], *(() if brief else (turns.c.steps,)))


def _turns(
    connection: Connection, rows: Sequence[Row[*tuple[Any, ...]]], brief: bool = False, deferred: bool = False
) -> list[Turn]:
    """They are of one conversation."""
    unpacker, strings, found = Unpacker(connection, rows[0].conversation_id if rows else ""), SharedStrings(), []
    for row, turn in zip(rows, unpack_briefs([row.brief for row in rows], unpacker), strict=True):
        if row.status == "running":
            turn = _so_far(connection, turn, unpacker)
            turn = turn.brief() if brief else turn
        elif not brief:
            steps = unpack_steps(jsontext.loads(row.steps, depth=1000), unpacker)
            turn = turn.model_copy(update={"steps": steps if deferred else loaded(steps, strings)})
        found.append(turn)
    return found


def _so_far(connection: Connection, begun: Turn, unpacker: Unpacker) -> Turn:
    folded, strings, last_id = Fold(begun), SharedStrings(), 0
    for events in _saved_events(connection, begun.id, unpacker):
        for _, text in events:
            event = _EVENT.validate_json(text)
            if isinstance(event, StepSet) and len(text) >= LARGE:
                event = StepSet(step_id=event.step_id, fields=strings.share(event.fields))
            folded.apply(event)
        last_id = events[-1][0]
    return folded.turn(last_id)


def _append(connection: Connection, batch: Sequence[tuple[Progress, Packer]]) -> None:
    events, frames = list[JsonObject](), list[JsonObject]()
    for each, packer in batch:
        if each.is_retry:
            _forget_earlier_try(connection, each)
        if each.sealed:
            connection.execute(update(turns).filter_by(id=each.turn_id).values(_packed(each.sealed, packer)))
        for row in _rows(each.events):
            lines = packer.pack("\n".join(text for _, text in row), label=labels.of_events)
            events.append({"turn_id": each.turn_id, "last_id": row[-1][0], "events": lines})
        frames += [{"turn_id": each.turn_id, **row} for row in wire.rows(each.wire, each.wire_position, packer)]
    for statement, rows in ((_ADD_EVENTS, events), (_ADD_FRAMES, frames)):
        if rows:
            connection.execute(statement, rows)


def _rows(events: Sequence[Numbered]) -> Iterator[Sequence[Numbered]]:
    """A viewer reads a row whole, so a flood is saved as several."""
    start = size = 0
    for end, (_, text) in enumerate(events, 1):
        size += len(text)
        if size >= BATCH_CHARS or end == len(events):
            yield events[start:end]
            start, size = end, 0


def _forget_earlier_try(connection: Connection, progress: Progress) -> None:
    frames = delete(turn_wire).filter_by(turn_id=progress.turn_id)
    connection.execute(frames.where(turn_wire.c.position >= progress.wire_position))
    if progress.events:
        events = delete(turn_events).filter_by(turn_id=progress.turn_id)
        connection.execute(events.where(turn_events.c.last_id >= progress.events[0][0]))
