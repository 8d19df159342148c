"""A turn's wire log."""

from collections.abc import Iterable, Iterator
from functools import partial

from sqlalchemy import Connection, select

from greenroom.core.json import jsontext
from greenroom.core.json.deferred import Deferred
from greenroom.core.repeats import LARGE, HeldTexts
from greenroom.core.turn.wire import ExchangeSet, FrameAdded, WireRecord, fold_wire
from greenroom.core.values import Json, JsonObject
from greenroom.store.pieces.texts import Packer, Unpacker
from greenroom.store.tables.chat import turn_wire, turns

_ROW_CHARS = 1_000_000
#: Past this much, a log that is being read is worth holding in pieces.
_HELD_WHOLE = 10_000_000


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
    conversation_id = connection.scalar(select(turns.c.conversation_id).filter_by(id=turn_id))
    unpacker, held, size = Unpacker(connection, conversation_id or ""), HeldTexts(), 0
    stored = connection.scalars(select(turn_wire.c.records).filter_by(turn_id=turn_id).order_by(turn_wire.c.position))

    def deferred(text: str | None) -> Json:
        nonlocal size
        if not text or len(text) < LARGE:
            return text
        size += len(text)
        return Deferred(partial(jsontext.dumps, text)) if size <= _HELD_WHOLE else held.hold(jsontext.dumps(text))

    def records() -> Iterator[WireRecord]:
        for row in stored.all():
            for record in jsontext.loads(unpacker.unpack(row), depth=1000):
                if len(record) > 2:
                    yield FrameAdded(*record)._replace(data=deferred(record[-1]))
                    continue
                exchange_id, fields = record
                # An earlier release stored an imported exchange with its frames inside.
                frames = fields.pop("frames", ())
                yield ExchangeSet(
                    exchange_id, {k: deferred(v) if k == "request_body" else v for k, v in fields.items()}
                )
                yield from (FrameAdded(exchange_id, **frame) for frame in frames)

    return fold_wire(records())
