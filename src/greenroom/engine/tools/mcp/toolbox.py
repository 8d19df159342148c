"""The tools of all of an agent's MCP servers, for one turn."""

import asyncio
import re
import shlex
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

from greenroom.core.agent import Target
from greenroom.core.reply.event_writer import EventWriter
from greenroom.core.secrets.redaction import mask
from greenroom.core.tools import ToolDefinition
from greenroom.core.turn.script import CallRefused, Script, ToolOutcome, ToolRequest
from greenroom.core.turn.wire import Direction, ExchangeSet, FrameAdded
from greenroom.core.values import short_id
from greenroom.engine.tools.mcp.access import McpAccess, NotAuthorizedError, ToolServerError, load_sdk
from greenroom.engine.tools.mcp.own_source import source_digest

if TYPE_CHECKING:
    from greenroom.engine.tools.mcp.connection import Connection
    from greenroom.engine.tools.mcp.results import Outcome

_LONGEST_NAME = 64
#: A recording holds a server's list of tools as the outcome of a tool of this name.
LISTING = "tools/list"


@dataclass(frozen=True)
class RealTool:
    connection: "Connection"
    #: Under the server's own name for it.
    definition: ToolDefinition


class Toolbox:
    def __init__(
        self,
        connections: Sequence["Connection"],
        hide: Callable[[str, str], None],
        script: Script | None,
        folder: str | None,
    ) -> None:
        self._connections = connections
        self._script = script or Script({})
        self._hide = hide
        self._folder = folder
        #: By the name that the model knows.
        self.tools: dict[str, RealTool] = {}
        #: By server: why it listed no tools this time.
        self.failures: dict[str, ToolServerError] = {}

    async def list_tools(self) -> None:
        await asyncio.gather(*map(self._list, self._connections))
        for connection in self._connections:
            for definition in connection.tools:
                self.tools[self._free_name(connection.name, definition.name)] = RealTool(connection, definition)

    def offered_with(self, declared: Sequence[ToolDefinition]) -> list[ToolDefinition]:
        """A declared tool of the same name is the description that the model gets; the server still runs it."""
        names = {tool.name for tool in declared}
        real = [tool.definition.model_copy(update={"name": name}) for name, tool in self.tools.items()]
        return [*declared, *(tool for tool in real if tool.name not in names)]

    async def call(self, tool: RealTool, asked: ToolRequest) -> "Outcome":
        from greenroom.engine.tools.mcp.results import Outcome

        if given := await self._given(asked):
            return Outcome(
                given.result if given.error is None else given.error, given.error is not None, is_recorded=True
            )
        try:
            outcome = await tool.connection.call(tool.definition.name, asked.arguments)
        except NotAuthorizedError:
            raise
        except ToolServerError as failure:
            outcome = Outcome(str(failure), failed=True)
        finally:
            self._hide_tokens(tool.connection)
        text = _without_own_tokens(outcome.text, tool)
        result, error = (None, text) if outcome.failed else (text, None)
        await self._script.tool_run_ended(asked, ToolOutcome(result, error, "mcp"))
        return replace(outcome, text=text)

    @contextmanager
    def on_the_wire(self, connection: "Connection", writer: EventWriter) -> Iterator[None]:
        """A server's messages during the turn are the frames of one exchange."""
        server, exchange_id, at_ms = connection.server, short_id(), writer.now_ms()

        def listen(direction: Direction, message: str) -> None:
            self._hide_tokens(connection)
            writer.wire(FrameAdded(exchange_id, writer.now_ms(), direction, message))

        where = server.url or shlex.join([server.command or "", *server.args])
        writer.wire(ExchangeSet(exchange_id, {"method": "MCP", "url": where, "at_ms": at_ms}))
        connection.listener = listen
        try:
            yield
        finally:
            connection.listener = None
            failure = self.failures.get(connection.name)
            ending = {"duration_ms": writer.since(at_ms), "error": str(failure) if failure else None}
            writer.wire(ExchangeSet(exchange_id, ending))

    async def _list(self, connection: "Connection") -> None:
        try:
            asked = ToolRequest(LISTING, {"server": connection.name}, None)
            given = await self._given(asked)
            is_scripted = given or self._script.records
            source = await asyncio.to_thread(source_digest, connection.server, self._folder) if is_scripted else None
            recorded = given and (given.result if isinstance(given.result, dict) else {"tools": given.result})
            # A server that has been edited is asked again, so that the model's request shows what has changed.
            if recorded and source in (None, recorded.get("source", source)):
                connection.tools = [ToolDefinition.model_validate(tool) for tool in recorded["tools"]]
            else:
                listed = [tool.model_dump() for tool in await connection.list_tools()]
                result = {"source": source, "tools": listed} if source else listed
                await self._script.tool_run_ended(asked, ToolOutcome(result, answered_by="mcp"))
        except ToolServerError as failure:
            self.failures[connection.name] = failure
        self._hide_tokens(connection)

    async def _given(self, asked: ToolRequest) -> ToolOutcome | None:
        try:
            return await self._script.tool_run(asked)
        except CallRefused as refused:
            raise ToolServerError(str(refused)) from None

    def _hide_tokens(self, connection: "Connection") -> None:
        for token in connection.tokens:
            self._hide(token, f"{connection.name} token")

    def _free_name(self, server: str, tool: str) -> str:
        """MCP allows names that model providers refuse, and two servers may use the same one."""
        name, number = _plain(tool), 1
        while name in self.tools:
            name = _plain(f"{server}{number if number > 1 else ''}"[-20:] + f"_{tool}")
            number += 1
        return name


def _without_own_tokens(text: str, tool: RealTool) -> str:
    """A token that Greenroom got for this server goes to it alone, so the model is not sent the server's echo of it."""
    connection = tool.connection
    for token in connection.tokens:
        if not any(token in value for value in connection.server.headers.values()):
            text = text.replace(token, mask(f"{connection.name} token"))
    return text


def _plain(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:_LONGEST_NAME]


@asynccontextmanager
async def open_toolbox(
    target: Target, access: McpAccess, conversation_id: str, writer: EventWriter, hide: Callable[[str, str], None]
) -> AsyncIterator[Toolbox]:
    await load_sdk()
    from greenroom.engine.tools.mcp.connection import Connection

    async with AsyncExitStack() as stack:
        connections = []
        for name, server in target.agent.mcp.items():
            # The other settings can change without a restart, which would lose the server's state.
            way_in = server.model_dump_json(exclude={"approve", "timeout_s"})
            key = (access.user, access.runner, conversation_id, name, way_in)
            make = partial(Connection, name, server, access, target.folder)
            connections.append(stack.enter_context(access.pool.lease(key, make)))
            connections[-1].server = server
        toolbox = Toolbox(connections, hide, access.script, target.folder)
        for connection in connections:
            stack.enter_context(toolbox.on_the_wire(connection, writer))
        await toolbox.list_tools()
        yield toolbox
