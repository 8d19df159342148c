"""JSON too large to hold at once. Its bulky values are made one at a time, as they are written."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Iterator

from pydantic_core import to_json

from greenroom.core.json import jsontext
from greenroom.core.values import Json

_BLOCK_CHARS = 500_000


class Deferred:
    """Stands where a JSON value belongs. It is no dataclass, since pydantic would take that apart."""

    def __init__(self, text: Callable[[], str]) -> None:
        self.text = text


def text_of(value: Json) -> str:
    return value.text() if isinstance(value, Deferred) else jsontext.dumps(value)


def value_of(value: Json) -> Json:
    return jsontext.loads(value.text(), depth=1000) if isinstance(value, Deferred) else value


def json_stream(value: Json) -> Iterator[str]:
    """`value` may hold models, and a `Deferred` at any depth."""
    place, waiting = secrets.token_hex(16), list[Deferred]()

    def hold_place(deferred: Deferred) -> str:
        waiting.append(deferred)
        return place

    first, *rest = to_json(value, fallback=hold_place, inf_nan_mode="null").decode().split(f'"{place}"')
    yield first
    for deferred, after in zip(waiting, rest, strict=True):
        yield deferred.text()
        yield after


def json_text(value: Json) -> str:
    return "".join(json_stream(value))


async def in_blocks(texts: Iterator[str], start: str = "") -> AsyncIterator[bytes]:
    """Makes the texts off the event loop, and no faster than they are taken."""

    def block(gathered: list[str]) -> tuple[bytes, bool]:
        size = 0
        while size < _BLOCK_CHARS and (text := next(texts, None)) is not None:
            gathered.append(text)
            size += len(text)
        return "".join(gathered).encode(), size >= _BLOCK_CHARS

    has_more = True
    while has_more:
        data, has_more = await asyncio.to_thread(block, [start])
        start = ""
        yield data
