"""Holds a turn's wire log to `trace_bytes`. It takes masked records, since masking needs every frame, in order."""

from collections import Counter
from collections.abc import Callable
from itertools import count

from greenroom.core.repeats import SeenTexts
from greenroom.core.turn.trace_room import RECORD_BYTES, Latest, charge
from greenroom.core.turn.wire import ExchangeSet, FrameAdded, WireRecord, frames_not_kept


class WireRoom:
    """Past the limit, the latest frames and bodies wait for the end of the turn."""

    def __init__(self, room: int, on_wire: Callable[[WireRecord], None]) -> None:
        self.has_dropped = False
        self._left = room
        self._on_wire = on_wire
        self._seen = SeenTexts()
        self._latest = Latest[WireRecord](room)
        self._keys = count()
        self._frames_wait = False
        self._lost: Counter[str] = Counter()
        self._last_lost: dict[str, FrameAdded] = {}

    def add(self, record: WireRecord) -> None:
        if isinstance(record, FrameAdded):
            self._frames_wait = self._frames_wait or not self._fits(record.data)
            if self._frames_wait:
                self._wait(record, record.data)
                return
        elif (body := record.fields.get("request_body")) and not self._fits(body):
            self._wait(ExchangeSet(record.exchange_id, {"request_body": body}), body)
            note = f"[{len(body):,} characters: too large for limits.trace_bytes]"
            record = ExchangeSet(record.exchange_id, {**record.fields, "request_body": note})
        self._on_wire(record)

    def end(self) -> None:
        for exchange_id, frame in self._last_lost.items():
            self._on_wire(frames_not_kept(frame, self._lost[exchange_id]))
        for record in self._latest.take():
            self._on_wire(record)

    def _fits(self, text: str) -> bool:
        new, pieces = self._seen.compare(text)
        if (size := RECORD_BYTES + charge(new, len(text))) > self._left:
            return False
        self._left -= size
        self._seen.remember(pieces)
        return True

    def _wait(self, record: WireRecord, text: str) -> None:
        for older in self._latest.add(next(self._keys), record, RECORD_BYTES + len(text)):
            self.has_dropped = True
            if isinstance(older, FrameAdded):
                self._lost[older.exchange_id] += 1
                self._last_lost[older.exchange_id] = older._replace(data="")
