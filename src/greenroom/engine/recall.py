"""Turns for a conversation that took place elsewhere, made from the history that its agent holds."""

from typing import NamedTuple

from greenroom.core.agent import Target
from greenroom.core.reply import Reply
from greenroom.core.reply.event_writer import EventWriter
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.secrets.streaming import StreamRedactor
from greenroom.core.turn import Turn
from greenroom.core.turn.events import Event, TurnEnded
from greenroom.core.turn.fold import Fold
from greenroom.engine.plan import NewMessage, plan_turn
from greenroom.net.framing import frames_no_deeper_than
from greenroom.protocols.adapter import Adapter


class Recalled(NamedTuple):
    masked: Turn
    real: Turn


async def recalled_turns(adapter: Adapter, protocol: str, conversation_id: str, held_id: str) -> list[Recalled]:
    begun: list[_Playback] = []

    def begin_turn(text: str) -> Reply:
        begun.append(_Playback(adapter.target, conversation_id, text))
        return begun[-1].reply

    with frames_no_deeper_than(adapter.agent.limits.nesting_depth):
        await adapter.recall(held_id, begin_turn)
    turns: list[Recalled] = []
    for each in begun:
        place = {"protocol": protocol, "parent_id": turns[-1].masked.id if turns else None}
        masked = each.end(may_wait=each is begun[-1]).model_copy(update=place)
        turns.append(Recalled(masked, each.real()))
    return turns


class _Playback:
    def __init__(self, target: Target, conversation_id: str, text: str) -> None:
        message = NewMessage(text=text if text.strip() else "(A message without text.)", is_json=False)
        plan = plan_turn(target, conversation_id, message)
        self._fold = Fold(plan.turn)
        self._real = Fold(plan.turn.model_copy(update={"input": plan.input}))
        self._redactor = StreamRedactor(Redactor.for_target(target), self._fold.apply, lambda _: None)
        self._writer = EventWriter(target.agent.limits, self._emit, lambda _: None)
        self.reply = Reply(self._writer)
        self.reply.speak_as(self.reply.start_step("agent", target.name, request={"text": text}))

    def end(self, *, may_wait: bool) -> Turn:
        self.reply.end_request()
        self.reply.end_steps(None)
        self._writer.end_trace()
        pending = self.reply.pending if may_wait else []
        self._writer.set_turn(pending=[item.model_dump() for item in pending])
        self._redactor.event(TurnEnded(status="input_required" if pending else "completed"))
        return self._untimed(self._fold.turn())

    def real(self) -> Turn:
        return self._untimed(self._real.turn())

    def _emit(self, event: Event) -> None:
        self._real.apply(event)
        self._redactor.event(event)

    @staticmethod
    def _untimed(turn: Turn) -> Turn:
        # The clocks have timed this playback, which says nothing about the agent.
        untimed = {"duration_ms": None}
        return turn.model_copy(
            update={
                "first_token_ms": None,
                "parts": [part.model_copy(update={**untimed, "at_ms": 0}) for part in turn.parts],
                "tool_calls": [call.model_copy(update=untimed) for call in turn.tool_calls],
                "steps": [step.model_copy(update=untimed) for step in turn.steps],
            }
        )
