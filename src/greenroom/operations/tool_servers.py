"""An agent's MCP servers outside a turn, as one user sees them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from greenroom.core.agent import Target
from greenroom.core.errors import InputError, NotFoundError, TurnError
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.tools import McpServer, ToolDefinition
from greenroom.engine.tools.mcp.access import McpAccess, NotAuthorizedError, ToolServerError

if TYPE_CHECKING:
    from greenroom.engine.tools.mcp.oauth import Authorizer, Issuer

_CHECK_S = 15


@dataclass(frozen=True)
class ServerCheck:
    name: str
    tools: list[ToolDefinition]
    failure: str | None
    #: None for a server that has not asked for any.
    authorization: Literal["authorized", "not_authorized"] | None


class ToolServers:
    def __init__(self, target: Target, access: McpAccess) -> None:
        self._target = target
        self._access = access

    def over_http(self) -> list[str]:
        return [name for name, server in self._target.agent.mcp.items() if server.url]

    async def check(self, name: str) -> ServerCheck:
        from greenroom.engine.tools.mcp.connection import Connection

        server = self._server(name)
        if server.url:
            server = server.model_copy(update={"timeout_s": min(server.timeout_s, _CHECK_S)})
        connection = Connection(name, server, self._access, self._target.folder)
        failure = None
        try:
            await connection.list_tools()
        except ToolServerError as error:
            failure = error
        finally:
            await connection.close()
        redactor = Redactor.for_target(self._target)
        for token in connection.tokens:
            redactor.add(token, f"{name} token")
        tools = [ToolDefinition.model_validate(redactor.fields(tool.model_dump())) for tool in connection.tools]
        authorization = await self._authorization(name, failure) if server.uses_oauth else None
        return ServerCheck(name, tools, redactor.text(str(failure)) if failure else None, authorization)

    async def tools(self, name: str) -> list[ToolDefinition]:
        check = await self.check(name)
        if check.failure:
            raise TurnError("connection", check.failure)
        return check.tools

    async def issuer(self, name: str, redirect_uri: str) -> "Issuer":
        return await self._authorizer(name).issuer(redirect_uri)

    async def start_authorization(self, name: str, redirect_uri: str) -> str:
        authorizer = self._authorizer(name)
        if not await authorizer.challenge():
            await self.check(name)  # Its refusal says where to authorize, and for which scopes.
        return await authorizer.start(redirect_uri)

    async def finish_authorization(self, callback_url: str) -> None:
        from greenroom.engine.tools.mcp import oauth

        await oauth.finish(self._access, self._target.agent.mcp.values(), callback_url)

    async def revoke(self, name: str) -> bool:
        try:
            return await self._authorizer(name).revoke()
        except ToolServerError as error:
            raise TurnError("connection", str(error)) from error

    async def _authorization(
        self, name: str, failure: ToolServerError | None
    ) -> Literal["authorized", "not_authorized"] | None:
        authorizer = self._authorizer(name)
        try:
            # Some servers list their tools to anyone, and refuse only a call.
            if isinstance(failure, NotAuthorizedError) or await authorizer.challenge():
                return "not_authorized"
            return "authorized" if await authorizer.has_tokens() else None
        except ToolServerError as error:
            raise TurnError("storage", str(error)) from error

    def _authorizer(self, name: str) -> "Authorizer":
        from greenroom.engine.tools.mcp.oauth import Authorizer

        if not (server := self._server(name)).url:
            raise InputError("A stdio server has no OAuth. Give it its credentials in env.")
        return Authorizer(self._access, server)

    def _server(self, name: str) -> McpServer:
        if name not in self._target.agent.mcp:
            raise NotFoundError("This agent has no MCP server of that name. Reload the page.")
        return self._target.agent.mcp[name]
