"""Redaction of a turn as it streams, where a secret may be split over several pieces."""

import math
from collections.abc import Callable
from typing import get_args

from greenroom.core.json import jsontext
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.turn import Step, Turn
from greenroom.core.turn.events import Event, PartRemoved, PartSet, StepSet, TextAppended, TurnEnded, TurnSet
from greenroom.core.turn.parts import Part
from greenroom.core.turn.trace_room import RECORD_BYTES
from greenroom.core.turn.wire import ExchangeSet, FrameAdded, WireRecord, frames_not_kept
from greenroom.core.values import JsonObject

MASKED_FRAME = "[This frame held part of a secret.]"
#: What each event sets the fields of.
_SETS = {PartSet: get_args(Part)[0], StepSet: Step, TurnSet: Turn}


class StreamRedactor:
    """Holds back text that may be the start of a secret, and the frames that carried it, until the rest decides."""

    def __init__(
        self,
        redactor: Redactor,
        on_event: Callable[[Event], None],
        on_wire: Callable[[WireRecord], None],
        most_held: float = math.inf,
    ) -> None:
        """`most_held` is how large the frames that wait may be together."""
        self._most_held = most_held
        self._held = 0
        self._redactor = redactor
        self._on_event = on_event
        self._on_wire = on_wire
        self._tails: dict[str, str] = {}
        self._frames: list[FrameAdded] = []
        # For each tail, the first held frame that may hold a piece of it.
        self._tail_frames: dict[str, FrameAdded | None] = {}
        # The parts whose tail came in several pieces.
        self._split: set[str] = set()
        self._newest_when_idle: FrameAdded | None = None
        self._masked: set[int] = set()
        self._calls: set[str] = set()

    def event(self, event: Event) -> None:
        if isinstance(event, PartSet) and event.fields.get("kind") == "tool_call":
            # The prose before a call is over, and its last letter should not wait for the tool to run.
            self._calls.add(event.part_id)
            for part_id in [each for each in self._tails if each not in self._calls]:
                self._release_tail(part_id)
        if isinstance(event, TextAppended):
            self._append(event.part_id, event.text)
        elif isinstance(event, PartSet) and "text" in event.fields:
            # A snapshot that grows may also stop halfway through a secret.
            tail = self._tails.pop(event.part_id, "")
            if tail and self._redactor.text(event.fields["text"]) != event.fields["text"]:
                self._mask_frames(event.part_id)
            self._on_event(
                PartSet(
                    part_id=event.part_id, fields=self._redactor.fields({**event.fields, "text": ""}, _SETS[PartSet])
                )
            )
            self._append(event.part_id, event.fields["text"])
        elif isinstance(event, PartSet | StepSet | TurnSet):
            masked = self._redactor.fields(event.fields, _SETS[type(event)])
            self._on_event(event if masked == event.fields else event.model_copy(update={"fields": masked}))
        elif isinstance(event, PartRemoved):
            self._release_tail(event.part_id)
            self._on_event(event)
        else:
            self.flush()
            self._on_event(TurnEnded.model_validate(self._redactor.fields(event.model_dump(), TurnEnded)))

    def wire(self, record: WireRecord) -> None:
        if isinstance(record, ExchangeSet):
            self._on_wire(ExchangeSet(record.exchange_id, self._exchange_fields(jsontext.clean(record.fields))))
        else:
            # A frame arrives before the text in it is decoded, so the newest one always waits.
            self._release_frames()
            if self._held > self._most_held:
                self._drop_frames()
            self._frames.append(record)
            self._held += RECORD_BYTES + len(record.data)

    def idle(self) -> None:
        """Call this now and then. A frame that has waited since the last time has been decoded, and may be shown."""
        if self._frames and self._frames[-1] is self._newest_when_idle:
            self._release_frames()
        self._newest_when_idle = self._frames[-1] if self._frames else None

    def flush(self) -> None:
        """No more text will come for any part so far."""
        for part_id in list(self._tails):
            self._release_tail(part_id)
        self._release_frames()

    def _append(self, part_id: str, piece: str) -> None:
        tail = self._tails.pop(part_id, "")
        text = tail + piece
        ready, rest = self._redactor.split_tail(text)
        if tail and self._redactor.starts_before(ready, len(tail)):
            self._mask_frames(part_id)
        if len(rest) <= len(piece):
            self._tail_frames.pop(part_id, None)
            self._split.discard(part_id)
        else:
            self._split.add(part_id)
        if rest:
            self._tails[part_id] = rest
            self._tail_frames.setdefault(part_id, self._frames[-1] if self._frames else None)
        if ready:
            self._on_event(TextAppended(part_id=part_id, text=self._redactor.text(ready)))

    def _release_tail(self, part_id: str) -> None:
        tail = self._tails.pop(part_id, "")
        masked = self._redactor.last_piece(tail)
        # A frame that holds a whole secret is masked within, and stays readable.
        if masked != tail and (part_id in self._split or masked != self._redactor.text(tail)):
            self._mask_frames(part_id)
        self._tail_frames.pop(part_id, None)
        if masked:
            self._on_event(TextAppended(part_id=part_id, text=masked))

    def _mask_frames(self, part_id: str) -> None:
        first = self._tail_frames.pop(part_id, None)
        start = next((index for index, frame in enumerate(self._frames) if frame is first), 0)
        self._masked.update(id(frame) for frame in self._frames[start:])

    def _release_frames(self) -> None:
        oldest = next(filter(None, self._tail_frames.values()), None)
        count = next((index for index, frame in enumerate(self._frames) if frame is oldest), len(self._frames))
        for frame in self._frames[:count]:
            data = MASKED_FRAME if id(frame) in self._masked else self._redactor.text(frame.data)
            self._masked.discard(id(frame))
            self._held -= RECORD_BYTES + len(frame.data)
            self._on_wire(frame._replace(data=data))
        del self._frames[:count]

    def _drop_frames(self) -> None:
        """It is still open whether they hold part of a secret."""
        self._on_wire(frames_not_kept(self._frames[-1], len(self._frames)))
        self._frames, self._tail_frames, self._masked, self._held = [], {}, set(), 0

    def _exchange_fields(self, given: JsonObject) -> JsonObject:
        fields = self._redactor.fields(given)
        for name in {"request_headers", "response_headers"} & fields.keys():
            fields[name] = self._redactor.headers(given[name])
        if "url" in fields:
            fields["url"] = self._redactor.url(given["url"])
        return fields
