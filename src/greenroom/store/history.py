"""The list of a user's conversations, newest first, with filters and search."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, and_, func, select, tuple_

from greenroom.core.scope import Scope
from greenroom.core.values import Value
from greenroom.store import search_index, search_text
from greenroom.store.conversations import ConversationRecord, owned_by
from greenroom.store.search import PassageKind
from greenroom.store.tables.chat import conversations, turns
from greenroom.store.tables.search import passages

_MOST_PASSAGES = 3
_FIRST_STRETCH = 60
_CANDIDATES_PER_CONVERSATION = 8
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
    found: list[_Place] = []
    if terms := search_text.terms(filters.query):
        for batch in _worth_checking(connection, scope, wanted, after, terms):
            found += _having(connection, batch, terms)
            if len(found) > size:
                break
    else:
        found = _newest(connection, wanted, after, size + 1)
    ids = [conversation_id for _, conversation_id in found[:size]]
    rows = {row.id: row for row in connection.execute(select(conversations).where(conversations.c.id.in_(ids)))}
    shown = _passages(connection, ids, terms) if terms and ids else {}
    entries = [HistoryEntry.model_validate({**rows[each]._mapping, "passages": shown.get(each, [])}) for each in ids]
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
    return [(row.updated_at, row.id) for row in rows]


def _worth_checking(
    connection: Connection, scope: Scope, wanted: ColumnElement[bool], after: _Place | None, terms: Sequence[str]
) -> Iterator[list[_Place]]:
    """Batches of conversations, newest first, among which are all that match.

    Common words fill a page from the newest few conversations, and the index lists all that have a rare one. Neither
    depends on how much history there is. The two take turns with a growing allowance, so the cheaper one decides.
    """
    stretch = _FIRST_STRETCH
    while True:
        newest = _newest(connection, wanted, after, stretch)
        yield from _batches(newest)
        if len(newest) < stretch:
            return
        after, stretch = newest[-1], 3 * stretch
        most = stretch * _CANDIDATES_PER_CONVERSATION
        if (named := _named_by_index(connection, scope, wanted, terms, most)) is not None:
            yield from _batches(sorted((place for place in named if place < after), reverse=True))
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
    return {(row.updated_at, row.id) for chunk in chunks for row in connection.execute(chunk) if row.wanted}


def _batches(places: list[_Place]) -> Iterator[list[_Place]]:
    return (places[start : start + _BATCH] for start in range(0, len(places), _BATCH))


def _having(connection: Connection, batch: list[_Place], terms: Sequence[str]) -> list[_Place]:
    """Those that have every term, each in any of their passages."""
    ids = {conversation_id for _, conversation_id in batch}
    for term in terms:
        first = select(passages.c.id).where(passages.c.conversation_id == conversations.c.id)
        first = first.where(search_index.has(connection, term)).limit(1)
        query = select(conversations.c.id).where(conversations.c.id.in_(ids), first.scalar_subquery().is_not(None))
        if not (ids := set(connection.scalars(query))):
            break
    return [place for place in batch if place[1] in ids]


def _passages(connection: Connection, ids: Sequence[str], terms: Sequence[str]) -> dict[str, list[Passage]]:
    """For each conversation, the earliest passages that between them show the terms."""
    shown: dict[str, list[Passage]] = {each: [] for each in ids}
    for term in terms:
        lacking = [
            each
            for each, found in shown.items()
            if len(found) < _MOST_PASSAGES and not any(term in search_text.fold(passage.text) for passage in found)
        ]
        first = select(func.min(passages.c.id)).where(passages.c.conversation_id.in_(lacking))
        first = first.where(search_index.has(connection, term)).group_by(passages.c.conversation_id)
        for row in connection.execute(select(passages).where(passages.c.id.in_(first))).all():
            text, highlights = search_text.excerpt(row.text, [term, *terms])
            turn_id = row.turn_id or (
                row.attachment_id and _turn_with(connection, row.conversation_id, row.attachment_id)
            )
            fields = {**row._mapping, "text": text, "highlights": highlights, "turn_id": turn_id}
            shown[row.conversation_id].append(Passage.model_validate(fields))
    return shown


def _turn_with(connection: Connection, conversation_id: str, attachment_id: str) -> str | None:
    """A file's id is in the record of each turn that carried it."""
    carried = select(turns.c.id).where(
        turns.c.conversation_id == conversation_id, turns.c.brief.contains(attachment_id)
    )
    turn_id: str | None = connection.scalar(carried.order_by(turns.c.number).limit(1))
    return turn_id
