"""What went over the network during a turn. It is bulky and seldom read, so it travels apart from the events."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

from pydantic import Field

from greenroom.core.values import JsonObject, Value

Direction: TypeAlias = Literal["sent", "received"]


class ExchangeSet(NamedTuple):
    """Sets fields of an exchange. The first for an id creates it."""

    exchange_id: str
    fields: JsonObject


class FrameAdded(NamedTuple):
    exchange_id: str
    at_ms: float
    direction: Direction
    data: str


#: Tuples, because there is one for each token. They are stored as JSON arrays, and told apart by length.
WireRecord: TypeAlias = ExchangeSet | FrameAdded


class Frame(Value):
    at_ms: float
    direction: Direction
    data: str


class Exchange(Value):
    """One HTTP request, one WebSocket, or the messages of one MCP server."""

    id: str
    method: str = Field(description="An HTTP method, WS or MCP.")
    url: str
    at_ms: float
    request_headers: list[tuple[str, str]] = Field(default_factory=list)
    request_body: str | None = None
    status: int | None = None
    response_headers: list[tuple[str, str]] = Field(default_factory=list)
    headers_ms: float | None = Field(default=None, description="From the request to the response's headers.")
    duration_ms: float | None = None
    error: str | None = None
    frames: list[Frame] = Field(default_factory=list)


def frames_not_kept(last: FrameAdded, count: int) -> FrameAdded:
    return last._replace(data=f"[{count:,} frames were not kept here. To keep more, raise limits.trace_bytes.]")


def fold_wire(records: Iterable[WireRecord]) -> list[JsonObject]:
    """The fields of each Exchange. They stay plain, since a body or a frame's data may be deferred."""
    exchanges: dict[str, JsonObject] = {}
    for record in records:
        if (exchange := exchanges.get(record.exchange_id)) is None:
            exchange = exchanges[record.exchange_id] = dict(Exchange(id=record.exchange_id, method="", url="", at_ms=0))
        if isinstance(record, ExchangeSet):
            exchange.update(record.fields)
        else:
            exchange["frames"].append({"at_ms": record.at_ms, "direction": record.direction, "data": record.data})
    return list(exchanges.values())
