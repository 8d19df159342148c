"""A listener on loopback for the processes that Greenroom starts, so that they need no server and no sign-in."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager

import uvicorn

from greenroom.tracing.app import TracingApp
from greenroom.tracing.inside import InsideLink
from greenroom.tracing.tap_context import TapContext

#: Far longer than the code inside keeps an idle connection, so that none is closed under a message.
_KEEP_ALIVE_S = 600


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Ctrl+C is for the program that this server is only a part of."""
        yield


@asynccontextmanager
async def listening(links: Mapping[str, InsideLink]) -> AsyncIterator[str]:
    """Gives its address. `links` are by key, and may be added to."""

    async def open_tap_context(key: str, _: object) -> TapContext | None:
        return links[key].tap_context if key in links else None

    app = TracingApp(open_tap_context, lambda key, kind, message: links[key].answer(kind, message))
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=1,
    )
    server = _Server(config)
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await serving
