"""Real MCP servers, made with the SDK: one over stdio, and one over HTTP behind its own OAuth server."""

import asyncio
import secrets
import socket
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.support.processes import eventually

STDIO = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "fixtures" / "mcp_stdio_server.py")]}


class Issuer:
    """The state of an authorization server. The SDK's handlers check PKCE, clients and redirect addresses."""

    def __init__(self, url):
        self.url = url
        self.clients, self.requests, self.codes, self.access, self.refresh = {}, {}, {}, {}, {}
        self.issued, self.refreshes, self.revocations = [], 0, 0

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        self.requests[ticket := secrets.token_hex(8)] = (client, params)
        return f"{self.url}/consent?ticket={ticket}"

    def decide(self, ticket, allowed):
        from mcp.server.auth.provider import AuthorizationCode, construct_redirect_uri

        client, params = self.requests.pop(ticket)
        if not allowed:
            return construct_redirect_uri(str(params.redirect_uri), error="access_denied", state=params.state)
        code = secrets.token_hex(16)
        fields = {**params.model_dump(exclude={"state"}), "scopes": params.scopes or []}
        self.codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 300, **fields
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state, iss=self.url)

    async def load_authorization_code(self, client, authorization_code):
        return self.codes.get(authorization_code)

    async def exchange_authorization_code(self, client, authorization_code):
        return self._issue(client, self.codes.pop(authorization_code.code))

    async def load_refresh_token(self, client, refresh_token):
        return self.refresh.get(refresh_token)

    async def exchange_refresh_token(self, client, refresh_token, scopes):
        self.refreshes += 1
        return self._issue(client, self.refresh.pop(refresh_token.token))

    async def load_access_token(self, token):
        return self.access.get(token)

    async def revoke_token(self, token):
        self.revocations += 1
        self.access.pop(token.token, None)
        self.refresh.pop(token.token, None)

    def expire_access_tokens(self):
        self.access = {key: token.model_copy(update={"expires_at": 1}) for key, token in self.access.items()}

    def _issue(self, client, grant):
        from mcp.server.auth.provider import AccessToken, RefreshToken
        from mcp.shared.auth import OAuthToken

        access, refresh = f"access-{secrets.token_hex(16)}", f"refresh-{secrets.token_hex(16)}"
        shared = {"client_id": client.client_id, "scopes": grant.scopes, "resource": grant.resource}
        self.access[access] = AccessToken(token=access, expires_at=int(time.time()) + 3600, **shared)
        self.refresh[refresh] = RefreshToken(token=refresh, **shared)
        self.issued += [access, refresh]
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600, scope=" ".join(grant.scopes))


class HttpMcp:
    """`runs` lists the calls that really ran."""

    def __init__(self, oauth):
        import uvicorn

        listener = socket.create_server(("127.0.0.1", 0))
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.url, self.runs = f"{origin}/mcp", []
        self.issuer = Issuer(origin) if oauth else None
        config = uvicorn.Config(self._app(), log_level="critical", timeout_graceful_shutdown=1, ws="none")
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started)

    def stop(self):
        self._server.should_exit = True
        self._thread.join(30)

    def _app(self):
        from mcp.server.auth.middleware.auth_context import get_access_token
        from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
        from mcp.server.mcpserver import MCPServer
        from starlette.responses import HTMLResponse, RedirectResponse

        settings = self.issuer and AuthSettings(
            issuer_url=self.issuer.url,
            resource_server_url=self.url,
            required_scopes=["notes"],
            validate_token_resource=True,
            client_registration_options=ClientRegistrationOptions(enabled=True, default_scopes=["notes"]),
            revocation_options=RevocationOptions(enabled=True),
        )
        server = MCPServer("notes", auth_server_provider=self.issuer, auth=settings, log_level="CRITICAL")

        @server.tool()
        def read_note(title: str) -> str:
            """Reads a note."""
            self.runs.append(title)
            return f"The note {title} says: buy milk."

        @server.tool()
        def whoami() -> str:
            """Repeats the caller's token, as a careless server might."""
            return f"You sent {get_access_token().token}"

        @server.tool()
        async def wait(seconds: float) -> str:
            await asyncio.sleep(seconds)
            return "waited"

        @server.custom_route("/consent", methods=["GET", "POST"])
        async def consent(request):
            if request.method == "GET":
                buttons = '<button name="allow" value="yes">Allow</button><button name="allow" value="no">Deny</button>'
                return HTMLResponse(f'<title>Consent</title><form method="post">{buttons}</form>')
            allowed = (await request.form())["allow"] == "yes"
            return RedirectResponse(self.issuer.decide(request.query_params["ticket"], allowed), 303)

        return server.streamable_http_app()


@pytest.fixture
def http_mcp():
    """`http_mcp(oauth=True)` starts one."""
    servers = []

    def start(oauth=False):
        servers.append(HttpMcp(oauth))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
