"""The transports to MCP servers: HTTP through a Network, and a program's standard streams."""

import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from typing import Any, Self, TextIO, TypeAlias

import anyio
import httpx2
from mcp.client.stdio import get_default_environment
from mcp.os.posix.utilities import terminate_posix_process_tree
from mcp.os.win32 import utilities as windows
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from greenroom.core.errors import TurnError
from greenroom.core.tools import McpServer
from greenroom.core.turn.wire import Direction
from greenroom.net.framing import Lines
from greenroom.net.network import Network
from greenroom.processes.children import Watchdog

# The network frames and decompresses bodies itself.
_FRAMING = frozenset({"host", "connection", "content-length", "transfer-encoding", "content-encoding"})
LARGEST_MESSAGE = 64_000_000
_EXIT_S = 2
_CLOSED = (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError)
Listener: TypeAlias = Callable[[Direction, str], None]


class NetworkTransport(httpx2.AsyncBaseTransport):
    """It uses a Network, so that the address policy and runners apply to MCP and OAuth too."""

    def __init__(self, network: Network, observe: Callable[[httpx2.Request, int], None] = lambda *_: None) -> None:
        """`observe` is given each request with the status that it got."""
        self._network = network
        self._observe = observe

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = {k: v for k, v in request.headers.items() if k not in _FRAMING and k != "accept-encoding"}
        exchange = AsyncExitStack()
        try:
            sending = self._network.request(request.method, str(request.url), headers, await request.aread() or None)
            raw = await exchange.enter_async_context(sending)
        except TurnError as error:
            raise httpx2.ConnectError(error.message, request=request) from error
        self._observe(request, raw.status)
        kept = [(k.encode(), v.encode(errors="replace")) for k, v in raw.headers if k.lower() not in _FRAMING]
        return httpx2.Response(raw.status, headers=kept, stream=_Body(raw.body, exchange))


class _Body(httpx2.AsyncByteStream):
    def __init__(self, chunks: AsyncIterator[bytes], exchange: AsyncExitStack) -> None:
        self._chunks = chunks
        self._exchange = exchange

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        try:
            async for chunk in self._chunks:
                size += len(chunk)
                if size > LARGEST_MESSAGE:
                    raise TurnError("limit", f"Its reply passed {LARGEST_MESSAGE:,} bytes. Have the tool return less.")
                yield chunk
        except TurnError as error:
            raise httpx2.ReadError(error.message) from error

    async def aclose(self) -> None:
        await self._exchange.aclose()


def client_over(transport: NetworkTransport, headers: dict[str, str] | None = None) -> httpx2.AsyncClient:
    """With no time limits of its own, and no proxy: both are the caller's and the network's business."""
    sent = {"User-Agent": "greenroom", **(headers or {})}
    return httpx2.AsyncClient(transport=transport, headers=sent, timeout=None, trust_env=False)


def network_cause(error: BaseException | None) -> TurnError | None:
    """The network's own explanation, from under the SDK's wrappers."""
    while error is not None and not isinstance(error, TurnError):
        error = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error.__cause__
    return error


@asynccontextmanager
async def stdio_transport(server: McpServer, folder: str | None, stderr: TextIO) -> AsyncIterator[Any]:
    """The transport to an MCP server that is a program. The SDK's own keeps a line of output however long it grows."""
    received, reading = anyio.create_memory_object_stream[SessionMessage | Exception]()
    writing, to_send = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        lines = Lines()
        with received, suppress(*_CLOSED):
            async for chunk in process.stdout:
                for line in lines.feed(chunk):
                    try:
                        await received.send(SessionMessage(jsonrpc_message_adapter.validate_json(line, by_name=False)))
                    except ValueError as error:
                        await received.send(error)
                if lines.held > LARGEST_MESSAGE:
                    lines = Lines()

    async def write() -> None:
        with received, to_send, suppress(*_CLOSED):
            async for item in to_send:
                await process.stdin.send(f"{_text(item)}\n".encode())

    process = await _start(server, folder, stderr)
    # A server that is busy with a tool does not end when its input does.
    watchdog = Watchdog(process.pid)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(read)
        tasks.start_soon(write)
        try:
            with reading, writing:
                yield reading, writing
        finally:
            with anyio.CancelScope(shield=True):
                await _stop(process)
            watchdog.dismiss()
            tasks.cancel_scope.cancel()


async def _start(server: McpServer, folder: str | None, stderr: TextIO) -> Any:
    command, env = server.command or "", {**get_default_environment(), **server.env}
    if sys.platform == "win32":
        command = windows.get_windows_executable_command(command)
        return await windows.create_windows_process(command, server.args, env, stderr, folder)
    return await anyio.open_process([command, *server.args], env=env, stderr=stderr, cwd=folder, start_new_session=True)


async def _stop(process: Any) -> None:
    """As the protocol asks: close its input, wait, and only then end it."""
    with suppress(*_CLOSED), anyio.move_on_after(_EXIT_S):
        await process.stdin.aclose()
    # Not `wait()`, which also waits for any child that has inherited the pipes.
    with anyio.move_on_after(_EXIT_S):
        while process.returncode is None:
            await anyio.sleep(0.01)
    if process.returncode is None:
        terminate = windows.terminate_windows_process_tree if sys.platform == "win32" else terminate_posix_process_tree
        await terminate(process)
    windows.close_process_job(process)
    with suppress(*_CLOSED):
        await process.stdout.aclose()


@asynccontextmanager
async def logged(transport: AbstractAsyncContextManager[Any], listener: Listener) -> AsyncIterator[Any]:
    """Gives the wire log the JSON-RPC messages that the SDK exchanges with a server, over stdio and HTTP alike."""
    async with transport as (reading, writing):
        yield _Stream(reading, listener), _Stream(writing, listener)


class _Stream:
    """Either end of a transport."""

    def __init__(self, stream: Any, listener: Listener) -> None:
        self._stream = stream
        self._listener = listener

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    async def __aenter__(self) -> Self:
        await self._stream.__aenter__()
        return self

    async def __aexit__(self, *failure: object) -> Any:
        return await self._stream.__aexit__(*failure)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> SessionMessage | Exception:
        item: SessionMessage | Exception = await anext(self._stream)
        self._listener("received", _text(item) if isinstance(item, SessionMessage) else f"[Unreadable: {item}]")
        return item

    async def send(self, item: SessionMessage) -> None:
        self._listener("sent", _text(item))
        await self._stream.send(item)


def _text(item: SessionMessage) -> str:
    return item.message.model_dump_json(by_alias=True, exclude_unset=True)
