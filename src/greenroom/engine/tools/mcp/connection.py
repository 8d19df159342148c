"""One MCP server. It is connected when first needed, and again after it has died."""

import asyncio
import logging
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import IO, TextIO, cast

import httpx2
from mcp import Client
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp_types import Implementation

from greenroom.core import addresses
from greenroom.core.errors import StorageError
from greenroom.core.secrets import credentials
from greenroom.core.tools import McpServer, ToolDefinition
from greenroom.core.turn.wire import Direction
from greenroom.core.values import JsonObject
from greenroom.engine.tools.mcp import oauth
from greenroom.engine.tools.mcp.access import McpAccess, NotAuthorizedError, ToolServerError
from greenroom.engine.tools.mcp.results import Outcome, outcome_of
from greenroom.engine.tools.mcp.transports import (
    Listener,
    NetworkTransport,
    client_over,
    logged,
    network_cause,
    stdio_transport,
)

_START_S = 120
_MOST_PAGES = 50
_STDERR_BYTES = 600

# Failures are reported with the call that they belong to; the SDK would also print them, with tracebacks.
logging.getLogger("mcp").addHandler(logging.NullHandler())
logging.getLogger("client").addHandler(logging.NullHandler())


class Connection:
    def __init__(self, name: str, server: McpServer, access: McpAccess, folder: str | None) -> None:
        self.name = name
        self.server = server
        #: As last listed, so that a server that has gone fails its calls instead of losing its tools.
        self.tools: list[ToolDefinition] = []
        #: The credentials that the server has been sent, and so could repeat.
        self.tokens: set[str] = set()
        #: Of the turn that is using the connection.
        self.listener: Listener | None = None
        self._access = access
        self._folder = folder
        self._authorizer = oauth.Authorizer(access, server) if server.uses_oauth else None
        self._link: _Link | None = None
        self._ending: set[asyncio.Task[None]] = set()
        self._status: int | None = None
        self._refused_token = ""

    async def list_tools(self) -> list[ToolDefinition]:
        """Raises ToolServerError. Listing changes nothing, so a link that has gone stale is tried afresh."""
        if self._link:
            with suppress(ToolServerError):
                return await self._list()
            self._hang_up()
        return await self._list()

    async def call(self, tool: str, arguments: JsonObject) -> Outcome:
        """Raises ToolServerError. A call is sent once: it may have had effects."""
        async with self._client(f"tools/call {tool}", self.server.timeout_s) as client:
            return outcome_of(await client.call_tool(tool, arguments))

    async def close(self) -> None:
        self._hang_up()
        await asyncio.gather(*self._ending, return_exceptions=True)

    async def _list(self) -> list[ToolDefinition]:
        tools, cursor = [], None
        seconds = self.server.timeout_s if "timeout_s" in self.server.model_fields_set else _START_S
        async with self._client("tools/list", seconds) as client:
            for _ in range(_MOST_PAGES if client.server_capabilities.tools else 0):
                page = await client.list_tools(cursor=cursor)
                tools += page.tools
                if not (cursor := page.next_cursor):
                    break
            self.tools = [
                ToolDefinition(name=tool.name, description=tool.description or "", parameters=tool.input_schema)
                for tool in tools
            ]
        return self.tools

    @asynccontextmanager
    async def _client(self, request: str, seconds: float) -> AsyncIterator[Client]:
        if self.server.command and self._folder is None:
            raise ToolServerError(f'The MCP server "{self.name}" is a program, and a team server starts none.')
        link = self._link = self._link or _Link(self)
        try:
            async with asyncio.timeout(seconds):
                yield await asyncio.shield(link.ready)
        except Exception as wrapped:
            error = _innermost(wrapped)
            is_lost = isinstance(error, ConnectionClosedError | SessionNotFoundError) or not link.is_up
            failure = await self._failure(error, link, request, seconds)
            if is_lost and self._link is link:
                self._hang_up()
            raise failure from wrapped
        if self._authorizer:
            with suppress(StorageError):  # The result of a call that has run must not be lost.
                await self._authorizer.note_success(request)

    def _hang_up(self) -> None:
        if self._link:
            task, self._link = self._link.end(), None
            self._ending.add(task)
            task.add_done_callback(self._ending.discard)

    async def open(self, stack: AsyncExitStack, stderr: IO[bytes]) -> Client:
        server = self.server
        if server.url:
            http = client_over(NetworkTransport(self._access.network, self._observe), server.headers)
            if self._authorizer:
                http.auth = self._authorizer.auth
            await stack.enter_async_context(http)
            transport = streamable_http_client(
                server.url, http_client=http, keep_open_on_network_error=True, max_sse_event_size=None
            )
        else:
            transport = stdio_transport(server, self._folder, cast(TextIO, stderr))
        # A debugger shows a result that breaks the tool's own schema, rather than hide it.
        client = Client(
            logged(transport, self._tell),
            cache=None,
            validate_tool_results=False,
            client_info=Implementation(name="greenroom", version="1"),
        )
        return await stack.enter_async_context(client)

    def _tell(self, direction: Direction, message: str) -> None:
        if self.listener:
            self.listener(direction, message)

    def _observe(self, request: httpx2.Request, status: int) -> None:
        if request.method == "POST":
            self._status = status
        if token := credentials.without_scheme(request.headers.get("authorization", "")):
            self.tokens.add(token)
        if status in (401, 403):
            self._refused_token = token

    async def _failure(self, error: BaseException, link: "_Link", request: str, seconds: float) -> ToolServerError:
        server, who = self.server, f'The MCP server "{self.name}"'
        if isinstance(error, AuthorizationRequiredError) and self._authorizer:
            if error.challenge:
                await self._authorizer.note_refusal(request, error.challenge, self._refused_token)
            return NotAuthorizedError(f"{who} is not authorized.")
        if isinstance(error, OAuthError):
            return ToolServerError(f"{who} could not be authorized. {oauth.explain(error)}")
        if isinstance(error, TimeoutError):
            setting = f"mcp.{self.name}.timeout_s"
            return ToolServerError(f"{who} did not answer in {seconds:g} s. To wait longer, raise {setting}.")
        if cause := network_cause(error):
            return ToolServerError(f"{who} failed. {cause.about('server')}")
        if isinstance(error, OSError) and server.command:
            problem = f'"{server.command}": {error.strerror or error}'
            return ToolServerError(f"{who} could not be started ({problem}). Correct its command in greenroom.yaml.")
        if isinstance(error, ConnectionClosedError):
            output = link.last_output()
            detail = f"Its last output:\n{output}" if output else "Look at its own log."
            return ToolServerError(f"{who} stopped before it answered. {detail}")
        if server.url and self._status and self._status >= 400:
            advice = "Check its headers." if self._status in (401, 403) else "Check its url, which often ends in /mcp."
            answer = f"HTTP {self._status} at {addresses.display(server.url)} ({error})"
            return ToolServerError(f"{who} answered {answer}. {advice if self._status < 500 else 'Look at its log.'}")
        return ToolServerError(f"{who} answered with an error: {str(error) or type(error).__name__}")


class _Link:
    """The SDK's client must be opened and closed by one task, and outlives the turn that first needs it."""

    def __init__(self, connection: Connection) -> None:
        self.ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._stderr = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (closed when the task ends)
        self._stop = asyncio.Event()
        self._task = asyncio.create_task(self._hold(connection))

    @property
    def is_up(self) -> bool:
        return self.ready.done() and not self.ready.exception() and not self._task.done()

    def last_output(self) -> str:
        if self._stderr.closed:
            return ""
        start = self._stderr.seek(max(0, self._stderr.seek(0, os.SEEK_END) - _STDERR_BYTES))
        text = self._stderr.read().decode(errors="replace")
        # Cutting at a line cannot leave half a secret behind.
        return (text.partition("\n")[2] if start else text).strip()

    def end(self) -> asyncio.Task[None]:
        self._stop.set()
        if not self.ready.done():
            self._task.cancel()
        self._task.add_done_callback(lambda _: self._stderr.close())
        return self._task

    async def _hold(self, connection: Connection) -> None:
        failure: Exception = ConnectionClosedError(-32000, "Connection closed")
        try:
            async with AsyncExitStack() as stack:
                self.ready.set_result(await connection.open(stack, self._stderr))
                await self._stop.wait()
        except Exception as error:
            failure = error
        finally:
            if not self.ready.done():
                self.ready.set_exception(failure)
                self.ready.exception()  # Nobody may be waiting any more, which is no fault to log.


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
