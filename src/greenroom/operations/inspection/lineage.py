"""Finds the model call that another one follows: the one before it of the same agent or loop.

The tree of steps says which agent made a call, but not which of several loops in it, so the requests decide.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from greenroom.core.json.deferred import value_of
from greenroom.core.turn import Step, Turn
from greenroom.core.values import seconds
from greenroom.models.call import ModelCall, ModelMessage
from greenroom.models.changes import are_alike
from greenroom.models.reader import read_call, with_inline_reasoning
from greenroom.tracing.merging.intervals import last_moment

#: So many loops can run side by side and still be told apart.
_MOST_CANDIDATES = 64
#: Durations are rounded, and a call's end is noted a moment after its agent has the reply.
_CLOCK_S = 0.002


class Earlier(NamedTuple):
    turn: Turn
    step: Step
    #: None if its request is unknown.
    call: ModelCall | None


class _Placed(NamedTuple):
    turn: Turn
    step: Step
    agent: Step | None
    is_under_tool: bool


def call_of(step: Step) -> ModelCall:
    return with_inline_reasoning(read_call(value_of(step.request), value_of(step.response)))


def earlier_call(turns: Sequence[Turn], step: Step, call: ModelCall) -> Earlier | None:
    """`turns` are the step's own and then earlier ones, newest first."""
    if step.embeds or not call.messages:
        return None
    placed = [each for turn in turns for each in _model_calls(turn)]
    position, own = next((at, each) for at, each in enumerate(placed) if each.step is step)
    later, peers = (
        list(islice((each for each in some if _agent_name(each) == _agent_name(own)), _MOST_CANDIDATES))
        for some in (reversed(placed[:position]), placed[position + 1 :])
    )
    said = {message.key for message in call.messages if not message.is_system}
    heard = _marks([message for message in call.messages if message.role == "assistant"])
    best, best_score = None, (False, -1)
    for peer in peers:
        is_same_run = _is_same_run(own, peer)
        if peer.step.request is None:
            if is_same_run and not best and not _overlap(step, peer.step):
                return Earlier(peer.turn, peer.step, None)
            continue
        other = call_of(peer.step)
        theirs = {message.key for message in other.messages if not message.is_system}
        shared, is_alike = len(said & theirs), _open_alike(other, call)
        is_answered = bool(heard & _marks(other.replies)) and (is_alike or shared > 0)
        if call.continues_at_provider:
            response = value_of(peer.step.response)
            if isinstance(response, dict) and response.get("id", "") == call.parameters.get("previous_response_id"):
                return Earlier(peer.turn, peer.step, other)
        if is_answered and theirs <= said and (True, shared) > best_score:
            return Earlier(peer.turn, peer.step, other)
        is_alone = not any(
            _overlap(each.step, one.step) for each in (own, peer) for one in (*later, *peers) if one is not each
        )
        follows = not _overlap(step, peer.step) and is_same_run and is_alike and (is_alone or theirs <= said)
        if (follows or (is_answered and shared)) and (is_answered, shared) > best_score:
            best, best_score = Earlier(peer.turn, peer.step, other), (is_answered, shared)
            if follows and is_alone and is_answered and 2 * shared >= len(said):
                break
    return best


def _model_calls(turn: Turn) -> Iterator[_Placed]:
    """Newest first."""
    by_id = {step.id: step for step in turn.steps}
    for step in sorted(turn.steps, key=lambda step: step.started_at)[::-1]:
        if step.kind == "model" and not step.embeds:
            above: dict[str, Step] = {}
            parent = step
            while (found := by_id.get(parent.parent_id or "")) and found.id not in above:
                parent = above[found.id] = found
            agent = next((each for each in above.values() if each.kind != "other"), None)
            yield _Placed(turn, step, agent, any(each.kind == "tool" for each in above.values()))


def _agent_name(placed: _Placed) -> str | None:
    return placed.agent.name if placed.agent and placed.agent is not placed.turn.steps[0] else None


def _is_same_run(one: _Placed, other: _Placed) -> bool:
    """A sub-agent starts afresh each time that it is called, and the main agent goes on from turn to turn."""
    return one.agent is other.agent if one.turn is other.turn else not (one.is_under_tool or other.is_under_tool)


def _overlap(one: Step, other: Step) -> bool:
    first, second = (one, other) if one.started_at <= other.started_at else (other, one)
    return last_moment(first) > seconds(second.started_at) + _CLOCK_S


def _open_alike(one: ModelCall, other: ModelCall) -> bool:
    """Their system prompts, or without any their first messages."""
    return bool(one.messages) and are_alike(one.messages[0].whole_text, other.messages[0].whole_text)


def _marks(replies: Sequence[ModelMessage]) -> set[str]:
    """What a reply is known by when it is sent back."""
    blocks = [block for message in replies for block in message.blocks]
    texts = {block.text.strip() for block in blocks if block.type == "text"}
    return (texts | {block.call_id or block.name for block in blocks if block.type == "call"}) - {""}
