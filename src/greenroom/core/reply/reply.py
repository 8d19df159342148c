"""The vocabulary of an adapter. It does no I/O, so a list of frames is enough to test a decoder."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from greenroom.core.reply.calls import Calls
from greenroom.core.reply.event_writer import EventWriter, Overhead, Updates
from greenroom.core.reply.prose import Prose, ProseKind
from greenroom.core.turn import Gap, Pending, StepKind, Usage
from greenroom.core.turn.parts import AnsweredBy, ToolCallPart
from greenroom.core.values import Json, JsonObject

#: About what an empty log line or step takes in memory.
_RECORD_BYTES = 1000


@dataclass
class Charge:
    """What one model call used."""

    usage: Usage | None = None
    model: str | None = None
    cost_usd: float | None = None
    step_id: str | None = None


class Reply:
    """Every write counts as a sign of life, and any write may raise the TurnError of a size limit.

    A `key` names a block within one request: pieces with the same key join, and different blocks are separate
    paragraphs. The default block ends when the agent goes on after a tool result.
    """

    def __init__(self, writer: EventWriter, open_calls: Mapping[str, ToolCallPart] | None = None) -> None:
        self._writer = writer
        self._overhead = Overhead(writer.limits)
        self._updates = Updates(writer, self._overhead)
        self._calls = Calls(writer, self._overhead, open_calls or {})
        self._blocks: dict[tuple[ProseKind, str], Prose] = {}
        self._latest: Prose | None = None
        self._after_results = False
        #: What the protocol has said of that since the last piece of text or reasoning.
        self._said_thinking: bool | None = None
        self._request_number = 0
        self._steps: set[str] = set()
        self.charges: dict[tuple[int, str], Charge] = {}
        self._model_steps: set[str] = set()
        self._asks_model_api = False
        self._requests_sent: set[int] = set()
        #: The agent has listed its tool calls, even if there were none.
        self.listed_tools = False
        self.gaps: list[Gap] = []
        self._notices: list[str] = []
        self.pending: list[Pending] = []
        self.model_name: str | None = None
        self.session_handle: JsonObject | None = None
        self.agent_state: Json = None

    # Text and reasoning

    def text(self, piece: str, key: str = "") -> None:
        """More of the answer. `<think>` tags in it become reasoning."""
        if piece:
            self._block("text", key).append(piece)

    def reasoning(self, piece: str, key: str = "") -> None:
        if piece:
            self._block("reasoning", key).append(piece)

    def thinking(self, is_open: bool) -> None:
        """For a protocol that marks where reasoning begins and ends, since a model may show none of it."""
        self._said_thinking = is_open
        self._writer.progress()

    def restate(self, kind: ProseKind, whole: str, key: str = "") -> None:
        """The whole block so far. Repeating what was streamed changes nothing."""
        if not self.has_said(kind, whole, key):
            self._block(kind, key).replace(whole)

    def received(self, kind: ProseKind, key: str = "") -> str:
        block = self._blocks.get((kind, key))
        return block.received if block else ""

    def has_said(self, kind: ProseKind, whole: str, key: str = "") -> bool:
        """Whether that is the whole block so far. Unlike `received`, it is cheap enough to ask for each piece."""
        block = self._blocks.get((kind, key))
        return block.length == len(whole) and block.received == whole if block else not whole

    def annotate(self, kind: ProseKind, native: JsonObject, key: str = "") -> None:
        """Keeps with a block what the protocol wants back in later requests, such as a signature."""
        self._block(kind, key).annotate(native)

    def retract(self, kind: ProseKind, key: str = "") -> None:
        if block := self._blocks.pop((kind, key), None):
            block.remove()

    # Tools

    def tool_call(
        self, call_id: str, name: str | None = None, arguments: Json = None, *, native: JsonObject | None = None
    ) -> None:
        """Starts a call or adds to what is known of it. `arguments` are whole: a value, or text as sent."""
        if call_id not in self._calls:
            self._go_on()
        self._calls.announce(call_id, name, arguments, native)

    @property
    def has_calls(self) -> bool:
        return bool(self._calls)

    def no_tool_calls(self) -> None:
        """The agent sent an empty list of calls, which says more than sending no list."""
        self.listed_tools = True

    def tool_arguments(self, call_id: str, piece: str) -> None:
        if piece:
            self._calls.append(call_id, piece)

    def tool_result(
        self,
        call_id: str,
        result: Json = None,
        *,
        error: str | None = None,
        name: str | None = None,
        by: AnsweredBy = "agent",
    ) -> None:
        """A later result replaces an earlier one. The call may be one that an earlier turn left open."""
        self._calls.answer(call_id, name, result, error, by)
        self._after_results = True

    def place_call(self, call_id: str, parent_id: str | None, started: float | None = None) -> None:
        """For an agent that runs a call elsewhere than it announced it. `started` is a `time.time()`."""
        if call_id in self._calls:
            self._calls.place(call_id, parent_id, started)

    def result_comes_late(self, call_id: str) -> None:
        """The agent tells of this call's result only after other work, so its time is an upper bound."""
        self._calls.mark_estimated(call_id)

    def has_call(self, call_id: str) -> bool:
        return call_id in self._calls

    def retract_call(self, call_id: str) -> None:
        self._calls.remove(call_id)

    # Other parts

    def file(self, url: str, media_type: str | None = None, name: str | None = None) -> None:
        self._writer.spend(len(url) * 3 // 4 if ";base64," in url[:200] else len(url))
        self._overhead.keep([media_type, name])
        self._go_on()
        self._writer.new_part("file", url=url, media_type=media_type, name=name)

    def log(self, text: str, level: Literal["info", "warning", "error"] = "info") -> None:
        if text:
            self._writer.log(text, level)

    # Steps

    def start_step(self, kind: StepKind, name: str, **fields: Json) -> str:
        """`fields` are those of Step. The parent is the step last given to `speak_as`, unless they name another."""
        self._overhead.add(_RECORD_BYTES + len(name))
        step_id = self._writer.start_step(kind, name, fields)
        if kind == "model":
            self._model_steps.add(step_id)
        if self._writer.is_open(step_id):
            self._steps.add(step_id)
        return step_id

    def update_step(self, step_id: str, **fields: Json) -> None:
        if step_id in self._steps:
            self._updates.set(step_id, fields)

    def end_step(self, step_id: str, **fields: Json) -> None:
        """A step left open is ended with the turn, and takes the turn's error."""
        if error := fields.get("error"):
            self._overhead.keep(error)
        self._updates.flush(step_id)
        self._writer.end_step(step_id, fields)

    @property
    def current_step(self) -> str | None:
        return self._writer.step_id

    def speak_as(self, step_id: str | None, author: str | None = None) -> None:
        """Later parts and steps belong to this step, and to this sub-agent."""
        self._writer.step_id, self._writer.author = step_id, author

    # The turn itself

    def usage(self, usage: Usage, key: str = "", model: str | None = None) -> None:
        """The running total of one model call: the last for a key counts, and keys add up. Key it by its step."""
        charge = self._charge(key)
        charge.usage, charge.model = usage, model or charge.model
        self.update_step(key, usage=usage.model_dump())
        self._updates.set(None, {"usage": self._total_usage})

    def cost(self, usd: float, key: str = "") -> None:
        """The agent's or the gateway's own figure, which wins over the price table."""
        self._charge(key).cost_usd = usd

    def model(self, name: str) -> None:
        if name and name != self.model_name:
            self.model_name = name
            self._updates.set(None, {"model": name})

    def session(self, **handle: Json) -> None:
        """Adds to the handle that the next request gets. Put the agent's own session id under `id`."""
        merged = {**(self.session_handle or {}), **handle}
        if merged != self.session_handle:
            self.session_handle = merged
            self._updates.set(None, {"session": merged})

    def state(self, state: Json) -> None:
        """The agent's whole state. What one step changed goes in that step's `state`."""
        self.agent_state = state
        self._updates.set(None, {"state": state})

    def pause(self, pending: Pending) -> None:
        self._overhead.keep(pending.model_dump())
        self.pending.append(pending)

    def notice(self, text: str) -> None:
        """Stands above the reply in the chat, once."""
        if text not in self._notices:
            self._notices = [*self._notices, text]
            self._writer.set_turn(notices=self._notices)

    def truncated(self) -> None:
        self._updates.set(None, {"truncated": True})

    def hold(self, value: Json = "") -> None:
        """For what a decoder keeps without writing it, so that it counts against a limit too."""
        self._overhead.keep(value)

    def alive(self) -> None:
        """For real progress that shows nowhere else. A keep-alive is not progress."""
        self._writer.progress()

    @contextmanager
    def polling(self) -> Iterator[None]:
        """That the agent answers Greenroom's own question is no progress."""
        before = self._writer.last_progress
        try:
            yield
        finally:
            self._writer.last_progress = before

    # For the engine

    @property
    def is_thinking(self) -> bool:
        if self._said_thinking is None:
            return bool(self._latest and self._latest.is_reasoning)
        return self._said_thinking

    def running_tools(self) -> list[str]:
        return self._calls.unanswered()

    def calls_model(self, *, own_requests_count: bool) -> bool:
        """An agent that speaks a model's API has each request to it as a model step, which shows no work."""
        return (own_requests_count or not self._asks_model_api) and any(map(self._writer.is_open, self._model_steps))

    def end_request(self) -> None:
        """Writes out what was held back. Keys and answered call ids may then be used afresh."""
        blocks, self._blocks = self._blocks, {}
        self._request_number += 1
        try:
            for block in blocks.values():
                block.finish()
        finally:
            self._calls.settle_all()
            self._updates.flush_all()

    def begin_request(self, *, to_model: bool = False) -> None:
        """A model never goes on with a call of an earlier turn, so from it the same id means a new call."""
        self._asks_model_api, self._said_thinking = to_model, False
        if to_model:
            self._calls.forget_earlier()
        self._calls.forget_answered()
        self._requests_sent.add(self._request_number)

    @property
    def usage_is_partial(self) -> bool:
        """Whether some model calls reported their tokens and others did not."""
        counted = {key: charge.usage for key, charge in self.charges.items() if charge.usage}
        steps = {key for _, key in counted} & self._model_steps
        return bool(counted) and (
            any(None in (usage.input_tokens, usage.output_tokens) for usage in counted.values())
            or bool(self._requests_sent - {number for number, _ in counted})
            # Where no step has tokens of its own, the protocol gives one total for all of them.
            or bool(steps and self._model_steps - steps)
        )

    def end_steps(self, error: str | None, *, stopped: bool = False) -> None:
        self._updates.flush_all()
        unanswered = self._calls.step_ids()
        for step_id in reversed(self._writer.open_steps()):
            fields: JsonObject = {"unfinished": True} if error or stopped else {}
            self._writer.end_step(step_id, fields | ({"error": error} if error and step_id not in unanswered else {}))

    def _total_usage(self) -> JsonObject:
        known = [each.usage for each in self.charges.values() if each.usage]
        return sum(known[1:], known[0]).model_dump()

    def _charge(self, key: str) -> Charge:
        if (self._request_number, key) not in self.charges:
            self._overhead.add(_RECORD_BYTES)
        return self.charges.setdefault((self._request_number, key), Charge(step_id=key if key in self._steps else None))

    def _block(self, kind: ProseKind, key: str) -> Prose:
        if self._after_results and not (key and (kind, key) in self._blocks):
            self._go_on()
        block = self._blocks.get((kind, key))
        if block is None:
            self._overhead.keep(key)
            block = self._blocks[kind, key] = Prose(self._writer, kind, self._overhead)
        if block is not self._latest:
            if self._latest:
                self._latest.stop_clock()
            self._latest = block
        self._said_thinking = None
        return block

    def _go_on(self) -> None:
        """Something new begins: after tool results, that is the agent's next round."""
        self._said_thinking = False
        if self._latest:
            self._latest.stop_clock()
        if self._after_results:
            self._after_results = False
            self._writer.round += 1
            for block in filter(
                None, (self._blocks.pop(("reasoning", ""), None), self._blocks.pop(("text", ""), None))
            ):
                block.finish()
