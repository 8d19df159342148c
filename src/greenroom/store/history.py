"""The list of a user's conversations, newest first, with filters and search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, and_, bindparam, func, select, tuple_

from greenroom.core.scope import Scope
from greenroom.core.values import Value
from greenroom.store import search_index, search_text
from greenroom.store.conversations import ConversationRecord, owned_by
from greenroom.store.search import PassageKind
from greenroom.store.tables.chat import conversations, turns
from greenroom.store.tables.search import passages

_MOST_PASSAGES = 3
_FIRST_STRETCH = 120
_GROWTH = 4
_CANDIDATES_PER_CONVERSATION = 5
_BATCH = 120

#: A conversation's `updated_at` and id, by which the list is ordered.
_Place: TypeAlias = tuple[str, str]
_ORDER = (conversations.c.updated_at, conversations.c.id)


class Passage(Value):
    kind: PassageKind
    text: str
    highlights: list[tuple[int, int]] = Field(description="Start and end within `text`, in UTF-16 code units.")
    turn_id: str | None = None
    part_id: str | None = None
    attachment_id: str | None = None


class HistoryEntry(ConversationRecord):
    passages: list[Passage] = Field(default_factory=list, description="Where the search matched.")


@dataclass(frozen=True)
class Filters:
    query: str = ""
    since: str | None = None
    until: str | None = None
    agent_id: str | None = None
    failed: bool | None = None
    empty: bool = True


def page(
    connection: Connection, scope: Scope, filters: Filters, cursor: str | None, size: int
) -> tuple[list[HistoryEntry], str | None]:
    wanted = _wanted(scope, filters)
    updated_at, _, conversation_id = (cursor or "").partition("_")
    after = (updated_at, conversation_id) if cursor else None
    terms = search_text.terms(filters.query)
    if terms:
        found = list(islice(_matching(connection, scope, wanted, after, terms, size + 1), size + 1))
    else:
        found = _newest(connection, wanted, after, size + 1)
    ids = [conversation_id for _, conversation_id in found[:size]]
    rows = {row.id: row for row in connection.execute(select(conversations).where(conversations.c.id.in_(ids)))}
    shown = _passages(connection, ids, terms) if terms and ids else {}
    entries = [HistoryEntry.model_validate({**rows[each]._asdict(), "passages": shown.get(each, [])}) for each in ids]
    return entries, "_".join(found[size - 1]) if len(found) > size else None


def _wanted(scope: Scope, filters: Filters) -> ColumnElement[bool]:
    conditions = [owned_by(scope)]
    if filters.since:
        conditions.append(conversations.c.updated_at >= filters.since)
    if filters.until:
        conditions.append(conversations.c.updated_at < filters.until)
    if filters.agent_id:
        conditions.append(conversations.c.agent_id == filters.agent_id)
    if filters.failed is not None:
        conditions.append(conversations.c.failed == filters.failed)
    if not filters.empty:
        conditions.append(conversations.c.turn_count > 0)
    return and_(*conditions)


def _newest(connection: Connection, wanted: ColumnElement[bool], after: _Place | None, count: int) -> list[_Place]:
    query = select(*_ORDER).where(wanted).order_by(*(column.desc() for column in _ORDER)).limit(count)
    rows = connection.execute(query.where(tuple_(*_ORDER) < after) if after else query)
    return [(updated_at, conversation_id) for updated_at, conversation_id in rows.all()]


def _matching(
    connection: Connection,
    scope: Scope,
    wanted: ColumnElement[bool],
    after: _Place | None,
    terms: Sequence[str],
    needed: int,
) -> Iterator[_Place]:
    """The conversations that have every term, newest first.

    Common words fill a page from the newest few conversations, and the index lists all that have a rare one. Neither
    depends on how much history there is. The two take turns with a growing allowance, so the cheaper one decides.
    """
    stretch = _FIRST_STRETCH
    while True:
        newest, hits = _newest(connection, wanted, after, stretch), 0
        for place in _having(connection, newest, terms):
            hits += 1
            yield place
        if len(newest) < stretch:
            return
        after, stretch, needed = newest[-1], _GROWTH * stretch, needed - hits
        if hits * _GROWTH >= needed:  # at this rate the next stretch fills the page
            continue
        named = _named_by_index(connection, scope, wanted, terms, stretch * _CANDIDATES_PER_CONVERSATION)
        if named is not None:
            yield from _having(connection, sorted((place for place in named if place < after), reverse=True), terms)
            return


def _named_by_index(
    connection: Connection, scope: Scope, wanted: ColumnElement[bool], terms: Sequence[str], most: int
) -> set[_Place] | None:
    """None if each term has `most` candidates or more."""
    shelf = search_index.shelf_of(scope.team_id, scope.user_id)
    named: set[str] | None = None
    for term in terms:
        ids = connection.scalars(search_index.candidates(connection, shelf, term).limit(most)).all()
        if len(ids) < most:
            named = set(ids) if named is None else named.intersection(ids)
            if len(named) <= _BATCH:
                break
    if named is None:
        return None
    # As a column, the filter cannot tempt the planner into walking all the owner's conversations.
    query, listed = select(*_ORDER, wanted.label("wanted")), list(named)
    chunks = (query.where(conversations.c.id.in_(listed[at : at + 500])) for at in range(0, len(listed), 500))
    return {(at, each) for chunk in chunks for at, each, is_wanted in connection.execute(chunk).all() if is_wanted}


def _having(connection: Connection, places: Sequence[_Place], terms: Sequence[str]) -> Iterator[_Place]:
    """Those that have every term, each in any of their passages."""
    # Not EXISTS, which PostgreSQL may turn into one pass over all passages.
    any_passage = select(passages.c.id).where(passages.c.conversation_id == conversations.c.id).limit(1)
    has_all = (any_passage.where(search_index.has(connection, term)).scalar_subquery().is_not(None) for term in terms)
    query = select(conversations.c.id).where(conversations.c.id.in_(bindparam("ids", expanding=True)), *has_all)
    for start in range(0, len(places), _BATCH):
        batch = places[start : start + _BATCH]
        ids = set(connection.scalars(query, {"ids": [conversation_id for _, conversation_id in batch]}).all())
        yield from (place for place in batch if place[1] in ids)


def _passages(connection: Connection, ids: Sequence[str], terms: Sequence[str]) -> dict[str, list[Passage]]:
    """For each conversation, the earliest passages that between them show the terms."""
    shown: dict[str, list[Passage]] = {each: [] for each in ids}
    for term in terms:
        lacking = [
            each
            for each, found in shown.items()
            if len(found) < _MOST_PASSAGES
            and not any(term in search_text.fold(passage.text.strip("…")) for passage in found)
        ]
        first = select(func.min(passages.c.id)).where(passages.c.conversation_id.in_(lacking))
        first = first.where(search_index.has(connection, term)).group_by(passages.c.conversation_id)
        for row in connection.execute(select(passages).where(passages.c.id.in_(first))).all():
            text, highlights = search_text.excerpt(row.text, term, terms)
            turn_id = row.turn_id or (
                row.attachment_id and _turn_with(connection, row.conversation_id, row.attachment_id)
            )
            fields = {**row._asdict(), "text": text, "highlights": highlights, "turn_id": turn_id}
            shown[row.conversation_id].append(Passage.model_validate(fields))
    return shown


def _turn_with(connection: Connection, conversation_id: str, attachment_id: str) -> str | None:
    """A file's id is in the record of each turn that carried it."""
    carried = select(turns.c.id).where(
        turns.c.conversation_id == conversation_id, turns.c.brief.contains(attachment_id)
    )
    turn_id: str | None = connection.scalar(carried.order_by(turns.c.number).limit(1))
    return turn_id
