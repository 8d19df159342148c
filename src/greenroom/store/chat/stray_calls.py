"""Deletes unassigned calls along with what they came from."""

import re
from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import Connection, delete, select

from greenroom.core.turn import Turn
from greenroom.store import deletions
from greenroom.store.pieces import briefs
from greenroom.store.tables.chat import conversations, unassigned_calls

_calls = unassigned_calls.c
#: What reads the same in JSON, however often that is nested.
_PLAIN_RUN = re.compile(r'[^"\\\x00-\x1f]+')
_SHORTEST_QUOTE, _LONGEST_QUOTE = 8, 80


def remove_those_of(connection: Connection, conversation_id: str) -> None:
    """No turn was sure to own them, so any that may be this conversation's goes: by its time, or by its words."""
    owner = connection.execute(select(conversations).filter_by(id=conversation_id)).first()
    if owner is None:
        return
    since = select(_calls.id, _calls.agent_name, _calls.started_at).where(_calls.started_at >= owner.created_at)
    if not (calls := connection.execute(since.filter_by(team_id=owner.team_id)).all()):
        return
    its_turns = briefs.last_saved(connection, conversation_id)
    quotes = {quote for turn in its_turns for quote in _quotes(turn)}
    for call in calls:
        if not any(_ran_at(turn, call.started_at) for turn in its_turns if call.agent_name in (None, turn.agent_name)):
            whole = connection.scalar(select(_calls.whole).filter_by(id=call.id)) or ""
            if not any(quote in whole for quote in quotes):
                continue
        connection.execute(delete(unassigned_calls).filter_by(id=call.id))


def remove_older(connection: Connection, cutoff: str) -> None:
    deletions.execute(connection, delete(unassigned_calls).where(_calls.started_at < cutoff))


def _ran_at(turn: Turn, moment: str) -> bool:
    elapsed_ms = (datetime.fromisoformat(moment) - datetime.fromisoformat(turn.started_at)).total_seconds() * 1000
    return elapsed_ms >= 0 and (turn.status == "running" or elapsed_ms <= (turn.latency_ms or 0))


def _quotes(turn: Turn) -> Iterator[str]:
    yield turn.trace_id
    for text in (turn.input.text, turn.text):
        longest = max(_PLAIN_RUN.findall(text), key=len, default="").strip()
        if len(longest) >= _SHORTEST_QUOTE:
            yield longest[:_LONGEST_QUOTE]
        elif longest:  # It would be found within other words, so it counts only as a whole message.
            yield f'"{longest}"'
