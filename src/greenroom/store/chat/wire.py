"""A turn's wire log."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice

from sqlalchemy import Connection, select

from greenroom.core.json import jsontext
from greenroom.core.json.deferred import Deferred
from greenroom.core.repeats import LARGE, HeldTexts
from greenroom.core.turn.wire import Exchange, ExchangeSet, Frame, FrameAdded, WireRecord, fold_wire
from greenroom.core.values import Json, JsonObject
from greenroom.store.pieces.texts import Packer, Unpacker
from greenroom.store.tables.chat import turn_wire, turns

_ROW_CHARS = 1_000_000
#: Past this much, a log that is being read is worth holding in pieces.
_HELD_WHOLE = 10_000_000


class BriefExchange(Exchange):
    """Its `request_body` and `frames` are left empty."""

    body_chars: int
    frame_count: int


def rows(records: Iterable[WireRecord], position: int, packer: Packer) -> Iterator[JsonObject]:
    """`position` is how many records came before. A row is read whole, so a flood is saved as several."""
    row, size = list[WireRecord](), 0
    for record in records:
        if size >= _ROW_CHARS:
            yield {"position": position, "records": packer.pack(jsontext.dumps(row))}
            position, row, size = position + len(row), [], 0
        row.append(record)
        size += len(record.data if isinstance(record, FrameAdded) else record.fields.get("request_body") or "")
    if row:
        yield {"position": position, "records": packer.pack(jsontext.dumps(row))}


def of_turn(connection: Connection, turn_id: str) -> list[JsonObject]:
    """The fields of each Exchange, for `json_stream`. Large bodies and frames are deferred."""
    held, size = HeldTexts(), 0

    def deferred(text: str | None) -> Json:
        nonlocal size
        if not text or len(text) < LARGE:
            return text
        size += len(text)
        return Deferred(partial(jsontext.dumps, text)) if size <= _HELD_WHOLE else held.hold(jsontext.dumps(text))

    return fold_wire(_with_bodies(record, deferred) for record in _records(connection, turn_id))


def briefs(connection: Connection, turn_id: str) -> list[BriefExchange]:
    folded = fold_wire(
        _with_bodies(record, lambda text: text and len(text)) for record in _records(connection, turn_id)
    )
    for each in folded:
        each.update(body_chars=each.pop("request_body") or 0, frame_count=len(each.pop("frames")))
    return [BriefExchange(**each) for each in folded]


def request_body(connection: Connection, turn_id: str, exchange_id: str) -> str | None:
    """The last that was set, since one that came past `trace_bytes` is first a note."""
    body = None
    for record in _records(connection, turn_id):
        if isinstance(record, ExchangeSet) and record.exchange_id == exchange_id:
            body = record.fields.get("request_body", body)
    return body


def frames(
    connection: Connection, turn_id: str, exchange_id: str, start: int, stop: int | None, chars: int | None = None
) -> list[Frame]:
    own = (each for each in _records(connection, turn_id) if each.exchange_id == exchange_id)
    found = islice((each for each in own if isinstance(each, FrameAdded)), start, stop)
    return [Frame(at_ms=each.at_ms, direction=each.direction, data=each.data[:chars]) for each in found]


def _with_bodies(record: WireRecord, change: Callable[[str | None], Json]) -> WireRecord:
    if isinstance(record, FrameAdded):
        return record._replace(data=change(record.data))
    return record._replace(fields={k: change(v) if k == "request_body" else v for k, v in record.fields.items()})


def _records(connection: Connection, turn_id: str) -> Iterator[WireRecord]:
    conversation_id = connection.scalar(select(turns.c.conversation_id).filter_by(id=turn_id))
    unpacker = Unpacker(connection, conversation_id or "")
    stored = connection.scalars(select(turn_wire.c.records).filter_by(turn_id=turn_id).order_by(turn_wire.c.position))
    for row in stored.all():
        for record in jsontext.loads(unpacker.unpack(row), depth=1000):
            if len(record) > 2:
                yield FrameAdded(*record)
                continue
            exchange_id, fields = record
            # An earlier release stored an imported exchange with its frames inside.
            inside = fields.pop("frames", ())
            yield ExchangeSet(exchange_id, fields)
            yield from (FrameAdded(exchange_id, **frame) for frame in inside)
