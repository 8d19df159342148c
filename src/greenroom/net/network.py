"""The few things that a transport needs from a network. A runner's tunnel is another implementation."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True)
class RawResponse:
    status: int
    headers: list[tuple[str, str]]
    #: Decompressed, in pieces of bounded size.
    body: AsyncIterator[bytes]


class RawSocket(Protocol):
    async def send(self, text: str) -> None: ...

    async def receive(self) -> str | None:
        """None once the other side has closed. If it did not say so, this raises an `incomplete_reply`."""


class Network(Protocol):
    """Follows no redirects, keeps no cookies, never retries, and raises only TurnError."""

    def request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None
    ) -> AbstractAsyncContextManager[RawResponse]:
        """Leaving the block before the body has ended hangs up."""

    def connect(
        self, url: str, headers: Mapping[str, str], subprotocols: Sequence[str], max_bytes: int
    ) -> AbstractAsyncContextManager[RawSocket]:
        """A refused handshake is a TurnError with its HTTP `status`."""

    async def close(self) -> None: ...
