"""Finds the turn that a model call or a span belongs to. A doubtful one stays unplaced, not misplaced."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from greenroom.core.json import jsontext
from greenroom.core.limits import Limits
from greenroom.core.turn import Step, Turn
from greenroom.core.values import Json, seconds
from greenroom.models.call import Block, TextBlock
from greenroom.models.reader import read_call

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}")
_SESSION_ATTRIBUTES = ("gen_ai.conversation.id", "session.id", "gcp.vertex.agent.session_id")
_SHORTEST_QUOTE = 16
#: How long after its reply an agent may still be working for a turn, as when it makes up a title.
AFTERMATH_S = 60
_MOCK_ROUNDS: int = Limits.model_fields["mock_rounds"].default
_LABEL_FIELDS = frozenset({"role", "type", "id", "name", "tool_call_id", "tool_use_id", "call_id"})


@dataclass(frozen=True)
class Candidate:
    turn_id: str
    trace_id: str
    message: str
    started: float
    #: None while it runs.
    ended: float | None
    sessions: frozenset[str]
    #: Traces of the agent's own that have been placed in this turn already.
    adopted: frozenset[str] = frozenset()
    mock_rounds: int = _MOCK_ROUNDS
    #: How its reply begins.
    reply: str = ""

    @classmethod
    def of(cls, turn: Turn, adopted: frozenset[str] = frozenset()) -> "Candidate":
        started = seconds(turn.started_at)
        # The turn's clock starts with its first step, a moment after the message was committed.
        clock = seconds(turn.steps[0].started_at) if turn.steps else started
        ended = None if turn.status == "running" else clock + (turn.latency_ms or 0) / 1000
        sessions = frozenset({turn.conversation_id, str((turn.session or {}).get("id", turn.conversation_id))})
        rounds = turn.agent.get("limits", {}).get("mock_rounds", _MOCK_ROUNDS)
        reply = turn.text.strip()[:200]
        return cls(
            turn.id, turn.trace_id, turn.input.text.strip(), started, ended, sessions, adopted, rounds, reply=reply
        )

    def ended_before(self, moment: float) -> bool:
        """Recently enough that a call at this moment may still be for it."""
        return self.ended is not None and 0 < moment - self.ended <= AFTERMATH_S

    def ran_at(self, moment: float) -> bool:
        return self.started <= moment and (self.ended is None or moment <= self.ended)


def read_traceparent(header: str | None) -> tuple[str, str] | None:
    """The trace's id and the calling span's."""
    match = _TRACEPARENT.match((header or "").strip().lower())
    return (match[1], match[2]) if match else None


def trace_of(traceparent: str | None) -> str:
    """Empty where there is none."""
    return (read_traceparent(traceparent) or ("",))[0]


class Place(NamedTuple):
    turn_id: str | None
    #: The other turns that the call may belong to.
    rivals: tuple[str, ...] = ()
    #: The turn's limit.
    mock_rounds: int = _MOCK_ROUNDS


def place_call(
    request: Json, trace_id: str | None, turns: Sequence[Candidate], *, shared: bool, has_context: bool = False
) -> Place:
    """With `has_context` the agent's calls name their turns, so words count for nothing."""
    named = next((turn for turn in turns if turn.trace_id == trace_id), None)
    if named and named.ended is None:
        return Place(named.turn_id)
    running = [turn for turn in turns if turn.ended is None]
    texts = list(_searched_texts(request, shared))
    if named:
        # A worker that began in one turn keeps that turn's context while it serves later ones.
        rivals = tuple(t.turn_id for t in running if t.message != named.message and _is_quoted(t.message, texts[0]))
        return Place(None, rivals) if rivals else Place(named.turn_id)
    if has_context:
        return Place(None, () if trace_id else tuple(turn.turn_id for turn in running))
    turn_id = _by_content(texts, running, [turn for turn in turns if turn.ended_before(time.time())], shared)
    chosen = next((turn for turn in running if turn.turn_id == turn_id), None)
    if chosen and _is_quoted(chosen.message, texts[0]):
        return Place(turn_id)
    return Place(turn_id, tuple(turn.turn_id for turn in running if turn is not chosen))


def _is_quoted(message: str, said: str) -> bool:
    """A word or two may stand in any sub-agent's prompt by chance."""
    return message == said.strip() or (len(message) >= _SHORTEST_QUOTE and message in said)


def place_spans(trace_id: str, spans: Sequence[Step], turns: Sequence[Candidate], *, shared: bool) -> dict[str, str]:
    """The turn of each span of one trace, by the span's id."""
    if named := next((turn for turn in turns if turn.trace_id == trace_id), None):
        return {span.id: named.turn_id for span in spans}
    # Most frameworks ignore `traceparent` and start a trace of their own. It may outlast a turn, so time counts too.
    during = {span.id: [turn for turn in turns if turn.ran_at(seconds(span.started_at))] for span in spans}
    owners = {turn.turn_id for turn in turns if trace_id in turn.adopted}
    for span in spans:
        running = during[span.id]
        if span.kind != "other" and not any(turn.turn_id in owners for turn in running):
            sessions = {str((span.attributes or {}).get(name)) for name in _SESSION_ATTRIBUTES}
            same_session = [turn for turn in running if turn.sessions & sessions]
            texts = list(_searched_texts(span.request, shared))
            ended = [turn for turn in turns if turn.ended_before(seconds(span.started_at))]
            owner = same_session[0].turn_id if len(same_session) == 1 else _by_content(texts, running, ended, shared)
            owners |= {owner} if owner else set()
    found = {span_id: [t.turn_id for t in running if t.turn_id in owners] for span_id, running in during.items()}
    return {span_id: turn_ids[0] for span_id, turn_ids in found.items() if len(turn_ids) == 1}


def is_quoted_in(request: Json, turn: Candidate) -> bool:
    """Whether the request's own words place it in the turn, whatever earlier turns said."""
    return _is_quoted(turn.message, next(_searched_texts(request, shared=False)))


def _by_content(
    texts: Sequence[str], running: Sequence[Candidate], ended: Sequence[Candidate], shared: bool
) -> str | None:
    """`ended` are the turns that ended a short while ago."""
    turn_id = _likeliest(texts, running, shared)
    chosen = next((turn for turn in running if turn.turn_id == turn_id), None)
    if chosen and not _is_quoted(chosen.message, texts[0]) and any(_speaks_of(t, chosen, texts) for t in ended):
        return None
    return turn_id


def _speaks_of(earlier: Candidate, chosen: Candidate, texts: Sequence[str]) -> bool:
    """Whether there is a sign that the call was made for the earlier turn."""
    has_own_words = any(_occurs(chosen.message, text) for text in texts)
    has_reply = len(earlier.reply) >= _SHORTEST_QUOTE and earlier.reply in texts[0]
    if earlier.sessions & chosen.sessions:  # The chosen turn's own calls hold it as history.
        return has_reply and not has_own_words
    if len(earlier.message) >= _SHORTEST_QUOTE or not has_own_words:
        return has_reply or any(_occurs(earlier.message, text) for text in texts)
    return has_reply or (earlier.message != chosen.message and earlier.message == texts[0].strip())


def _likeliest(texts: Iterable[str], running: Sequence[Candidate], shared: bool) -> str | None:
    for text in texts:
        found = [turn for turn in running if _occurs(turn.message, text)]
        if found:
            # "Order 1" is also found where "Order 1 again" was said; the longer one explains both.
            longest = max(found, key=lambda turn: len(turn.message))
            rest = text.replace(longest.message, "\0")
            rivals = [
                t for t in found if t is not longest and (t.message == longest.message or _occurs(t.message, rest))
            ]
            return None if rivals else longest.turn_id
    return running[0].turn_id if len(running) == 1 and not shared else None


def _searched_texts(request: Json, shared: bool) -> Iterator[str]:
    """The latest user message comes first: the history before it may hold what another turn is saying now."""
    call = read_call(request)
    prompts = [message for message in call.messages if message.role in ("system", "developer")]
    if len(prompts) == len(call.messages):  # not a conversation: the input of a tool or an agent, say
        yield _text(request)
        return
    # Anthropic sends tool results as the user.
    said = (
        [block for block in m.blocks if block.type != "result"] for m in reversed(call.messages) if m.role == "user"
    )
    yield next(filter(None, map(_blocks_text, said)), "")
    # On a shared agent, a stranger who once said the same words must not have their call shown to this user.
    searched = prompts if shared else call.messages
    yield _text([call.parameters.get("prompt"), *(_blocks_text(message.blocks) for message in searched)])


def _blocks_text(blocks: Sequence[Block]) -> str:
    return _text([block.text if isinstance(block, TextBlock) else block.value for block in blocks])


def _text(value: Json) -> str:
    if isinstance(value, dict):
        value = [item for name, item in value.items() if name not in _LABEL_FIELDS]
    if isinstance(value, list):
        return "\n".join(filter(None, map(_text, value)))
    return "" if value is None else jsontext.as_text(value)


def _occurs(message: str, text: str) -> bool:
    """As whole words, so that "hi" is not found in "this"."""
    start = text.find(message) if message else -1
    while start >= 0:
        end = start + len(message)
        if not (_one_word(text[max(start - 1, 0) : start], message[0]) or _one_word(message[-1], text[end : end + 1])):
            return True
        start = text.find(message, start + 1)
    return False


def _one_word(left: str, right: str) -> bool:
    # ASCII only: Chinese and Japanese have no spaces between words.
    return all(each.isascii() and each.isalnum() for each in (left, right))
