"""Waits out the rate limit on the model calls that Greenroom makes itself."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from urllib.parse import urlsplit

from greenroom.core.json import jsontext
from greenroom.core.pacing import current_patience
from greenroom.models.apis import api_of
from greenroom.net.network import Network, RawResponse, RawSocket

_LONGEST_REFUSAL = 65536


class PacedNetwork:
    """Only for a model: an agent that answers 429 may have run a tool first."""

    def __init__(self, network: Network) -> None:
        self._network = network

    @asynccontextmanager
    async def request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None
    ) -> AsyncIterator[RawResponse]:
        patience = current_patience.get()
        call = None
        if patience and api_of(method, urlsplit(url).path):
            call = patience.call(url, jsontext.parse_or_text((body or b"").decode(errors="replace")))
        while True:
            if call:
                await call.wait_to_send()
            async with self._network.request(method, url, headers, body) as raw:
                if call and raw.status == 429:
                    start = await _start_of(raw.body)
                    if call.may_retry({name.lower(): value for name, value in raw.headers}, start):
                        continue
                    raw = replace(raw, body=_joined(start, raw.body))
                elif call:
                    call.accepted()
                yield raw
                return

    def connect(
        self, url: str, headers: Mapping[str, str], subprotocols: Sequence[str], max_bytes: int
    ) -> AbstractAsyncContextManager[RawSocket]:
        return self._network.connect(url, headers, subprotocols, max_bytes)

    async def close(self) -> None:
        """The network is its owner's to close."""


async def _start_of(body: AsyncIterator[bytes]) -> bytes:
    start = bytearray()
    while len(start) < _LONGEST_REFUSAL and (piece := await anext(body, None)) is not None:
        start += piece
    return bytes(start)


async def _joined(start: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield start
    async for piece in rest:
        yield piece
