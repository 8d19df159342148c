"""The tool calls of one turn. Each is a part in the chat and a step in the timeline."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from greenroom.core.json import jsontext
from greenroom.core.reply.event_writer import EventWriter, Overhead, byte_size
from greenroom.core.turn.parts import AnsweredBy, ToolCallPart
from greenroom.core.values import Json, JsonObject, timestamp


@dataclass
class _WrittenCall:
    part_id: str
    step_id: str
    at_ms: float
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    half_pair: str = ""
    native: str = ""
    result_bytes: int = 0
    answered: bool = False
    settled: bool = False
    #: Its arguments so far are those that an earlier turn received.
    inherited: bool = False


class Calls:
    def __init__(self, writer: EventWriter, overhead: Overhead, earlier: Mapping[str, ToolCallPart]) -> None:
        self._writer = writer
        self._overhead = overhead
        self._earlier = dict(earlier)
        self._calls: dict[str, _WrittenCall] = {}

    def __contains__(self, call_id: str) -> bool:
        return call_id in self._calls

    def __len__(self) -> int:
        return len(self._calls)

    def announce(self, call_id: str, name: str | None, arguments: Json, native: JsonObject | None) -> None:
        call = self._call(call_id, name)
        if name and name != call.name:
            self._overhead.keep(name)
            call.name = name
            self._writer.set_part(call.part_id, name=name)
            self._set_step(call, name=name)
        if native is not None and (spelt := jsontext.dumps(native)) != call.native:
            self._overhead.keep(spelt)
            call.native = spelt
            self._writer.set_part(call.part_id, native=native)
        if arguments is not None:
            self._restate(call, arguments)

    def append(self, call_id: str, piece: str) -> None:
        call = self._call(call_id)
        if call.inherited:
            self._drop_arguments(call)
        piece, call.half_pair = call.half_pair + piece, ""
        if "\ud800" <= piece[-1:] <= "\udbff":
            piece, call.half_pair = piece[:-1], piece[-1]
        call.pieces.append(piece)
        call.settled = False
        self._writer.append(call.part_id, piece)

    def answer(self, call_id: str, name: str | None, result: Json, error: str | None, by: AnsweredBy) -> None:
        call = self._call(call_id, name)
        text = None if result is None and error is not None else jsontext.as_text(result)
        size = byte_size(text or "") + byte_size(error or "")
        self._overhead.add(call.result_bytes)
        self._writer.spend(size - call.result_bytes)
        call.result_bytes, call.answered = size, True
        self._settle(call)
        duration_ms = self._writer.since(call.at_ms)
        self._writer.set_part(call.part_id, result=text, error=error, answered_by=by, duration_ms=duration_ms)
        outcome = {"response": None if text is None else jsontext.parse_or_text(text), "error": error}
        if self._writer.is_open(call.step_id):
            self._writer.end_step(call.step_id, {**outcome, "duration_ms": duration_ms})
        else:
            self._writer.set_step(call.step_id, {**outcome, "duration_ms": duration_ms})

    def place(self, call_id: str, parent_id: str | None, started: float | None) -> None:
        call = self._calls[call_id]
        self._set_step(call, parent_id=parent_id)
        if started is not None:
            call.at_ms = self._writer.now_ms() - (time.time() - started) * 1000
            self._set_step(call, started_at=timestamp(started))

    def mark_estimated(self, call_id: str) -> None:
        self._set_step(self._calls[call_id], estimated=True)

    def remove(self, call_id: str) -> None:
        if call := self._calls.pop(call_id, None):
            self._writer.remove_part(call.part_id)
            self._writer.end_step(call.step_id, {"error": "The agent took this call back."})

    def settle_all(self) -> None:
        for call in self._calls.values():
            self._settle(call)

    def forget_answered(self) -> None:
        """Some servers number their calls afresh in each request, so an answered id may come again as a new call."""
        self._calls = {call_id: call for call_id, call in self._calls.items() if not call.answered}

    def forget_earlier(self) -> None:
        self._earlier.clear()

    def unanswered(self) -> list[str]:
        return [call.name for call in self._calls.values() if not call.answered]

    def step_ids(self) -> set[str]:
        return {call.step_id for call in self._calls.values()}

    def _call(self, call_id: str, name: str | None = None) -> _WrittenCall:
        if call_id in self._calls:
            return self._calls[call_id]
        # After an approval, agents send the result of a call that an earlier turn announced, without its name.
        earlier = self._earlier.pop(call_id, None)
        name = name or (earlier.name if earlier else "")
        self._overhead.add(len(call_id) + len(name))
        step_id = self._writer.start_step("tool", name, {"call_id": call_id})
        part_id = self._writer.new_part(
            "tool_call", call_id=call_id, name=name, step_id=step_id, continued=bool(earlier)
        )
        call = self._calls[call_id] = _WrittenCall(part_id, step_id, self._writer.now_ms(), name)
        if earlier:
            self.append(call_id, earlier.text)
            call.inherited = True
        return call

    def _restate(self, call: _WrittenCall, arguments: Json) -> None:
        """Whole arguments replace the pieces, unless those already spell the same value: they are the exact bytes."""
        sent, text = "".join(call.pieces), jsontext.as_text(arguments)
        if text and text != sent and not (sent and jsontext.parse_or_text(sent) == arguments):
            if not text.startswith(sent):
                self._drop_arguments(call)
                sent = ""
            call.pieces, call.settled = [text], False
            self._writer.append(call.part_id, text[len(sent) :])

    def _drop_arguments(self, call: _WrittenCall) -> None:
        if sent := "".join(call.pieces):
            self._overhead.add(len(sent))
            self._writer.spend(-byte_size(sent))
            self._writer.set_part(call.part_id, text="")
        call.pieces, call.inherited = [], False

    def _settle(self, call: _WrittenCall) -> None:
        if call.settled:
            return
        call.settled = True
        text = "".join(call.pieces)
        try:
            request, malformed = jsontext.loads(text, self._writer.limits.nesting_depth) if text.strip() else {}, False
        except ValueError as error:
            request, malformed = text, True
            if isinstance(error, jsontext.TooDeepError):
                note = f"The JSON of a call's arguments is kept as text: {error}. Raise that limit to have it read."
                self._writer.log(note, "warning")
        self._writer.set_part(call.part_id, malformed=malformed)
        self._set_step(call, request=request)

    def _set_step(self, call: _WrittenCall, **fields: Json) -> None:
        if self._writer.is_open(call.step_id):
            self._writer.set_step(call.step_id, fields)
