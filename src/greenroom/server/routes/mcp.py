"""An agent's MCP servers: their tools, and the caller's authorization of them."""

import asyncio
import html
from typing import Literal
from urllib.parse import quote

from fastapi import APIRouter, Request
from pydantic import Field
from starlette.responses import HTMLResponse, RedirectResponse, Response

from greenroom.core.errors import InputError, TurnError
from greenroom.core.tools import ToolDefinition
from greenroom.core.values import Value
from greenroom.engine.tools.mcp.access import ToolServerError
from greenroom.operations.tool_servers import ServerCheck
from greenroom.server.auth.callers import Caller, Member, base_url
from greenroom.server.context import Context, Shared
from greenroom.server.middleware.guard import API_PREFIX
from greenroom.server.schemas import Page

router = APIRouter(tags=["tools"])

_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark"><title>{title}</title>
<main style="font:15px/1.5 system-ui;max-width:32em;margin:20vh auto;padding:0 16px">
<h1 style="font-size:20px">{title}</h1><p>{text}</p></main></html>"""
_PRIVATE = {"Cache-Control": "no-store", "Referrer-Policy": "no-referrer"}


class ToolAuthorization(Value):
    server: str
    state: Literal["authorized", "not_authorized"]
    tools: list[str] = Field(description="Empty while the server lists them only to an authorized user.")


class ToolIssuer(Value):
    issuer: str
    redirect_uri: str = Field(description="To register with a client of your own.")
    registers_clients: bool = Field(description="If not, the server's settings need `oauth`.")


class Revocation(Value):
    revoked: bool = Field(description="False if the tokens are forgotten, but their issuer did not confirm it.")


@router.get("/agents/{agent_id}/tool-authorizations")
async def list_tool_authorizations(agent_id: str, caller: Caller, context: Shared) -> Page[ToolAuthorization]:
    """The agent's servers that use OAuth. It starts no program."""
    servers = await context.ops.agents.tool_servers(caller, agent_id)
    checks: list[ServerCheck] = await asyncio.gather(*map(servers.check, servers.over_http()))
    return Page(
        items=[
            ToolAuthorization(server=check.name, state=check.authorization, tools=[tool.name for tool in check.tools])
            for check in checks
            if check.authorization
        ]
    )


@router.post("/agents/{agent_id}/mcp-servers/{name}/tools")
async def list_mcp_tools(agent_id: str, name: str, caller: Member, context: Shared) -> Page[ToolDefinition]:
    """Connects to the server, or starts it, and asks. Its failure is a 502."""
    return Page(items=await (await context.ops.agents.tool_servers(caller, agent_id)).tools(name))


@router.get("/agents/{agent_id}/mcp-servers/{name}/issuer")
async def get_mcp_issuer(agent_id: str, name: str, request: Request, caller: Member, context: Shared) -> ToolIssuer:
    """The authorization server that the MCP server names. Finding none is a 502."""
    servers = await context.ops.agents.tool_servers(caller, agent_id)
    try:
        found = await servers.issuer(name, _callback(context, request, agent_id, "{issuer_hash}"))
    except ToolServerError as error:
        raise TurnError("connection", str(error)) from error
    return ToolIssuer(issuer=found.url, redirect_uri=found.redirect_uri, registers_clients=found.registers_clients)


@router.get("/agents/{agent_id}/mcp-servers/{name}/authorize", response_class=RedirectResponse)
async def authorize_mcp_server(agent_id: str, name: str, request: Request, caller: Member, context: Shared) -> Response:
    """For a browser: leads to the authorization server's own page."""
    servers = await context.ops.agents.tool_servers(caller, agent_id)
    callback = _callback(context, request, agent_id, "{issuer_hash}")
    try:
        return RedirectResponse(await servers.start_authorization(name, callback), 303, _PRIVATE)
    except (InputError, ToolServerError) as error:
        return _page("Not Authorized", str(error), 400)


@router.get("/agents/{agent_id}/oauth/{issuer}/callback", response_class=HTMLResponse)
async def finish_mcp_authorization(
    agent_id: str, issuer: str, request: Request, caller: Member, context: Shared
) -> Response:
    """Any replica can finish the flow, but only for the user who started it."""
    servers = await context.ops.agents.tool_servers(caller, agent_id)
    try:
        await servers.finish_authorization(
            f"{_callback(context, request, agent_id, quote(issuer))}?{request.url.query}"
        )
    except (InputError, ToolServerError) as error:
        return _page("Not Authorized", str(error), 400)
    return _page("Authorized", "You can close this tab. A message that was waiting goes on by itself.", 200)


@router.delete("/agents/{agent_id}/mcp-servers/{name}/authorization")
async def revoke_mcp_authorization(agent_id: str, name: str, caller: Caller, context: Shared) -> Revocation:
    return Revocation(revoked=await (await context.ops.agents.tool_servers(caller, agent_id)).revoke(name))


def _callback(context: Context, request: Request, agent_id: str, issuer: str) -> str:
    """One address for each issuer tells their answers apart (RFC 9700, section 4.4.2.2)."""
    return f"{base_url(context, request)}{API_PREFIX}/agents/{quote(agent_id, safe='')}/oauth/{issuer}/callback"


def _page(title: str, text: str, status: int) -> HTMLResponse:
    return HTMLResponse(_PAGE.format(title=title, text=html.escape(text)), status, _PRIVATE)
