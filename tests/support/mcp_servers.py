"""Real MCP servers, made with the SDK: one over stdio, and one over HTTP that may demand an issuer's tokens."""

import asyncio
import socket
import sys
import threading
from pathlib import Path

import httpx
import pytest

from tests.support.processes import eventually

STDIO = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "fixtures" / "mcp_stdio_server.py")]}


class Introspection:
    """Asks the issuer about each token, as the MCP server's own client there."""

    def __init__(self, issuer, url):
        issuer.register("notes-server", "notes-secret", url)
        self._address = f"{issuer.url}/token/introspection"

    async def verify_token(self, token):
        from mcp.server.auth.provider import AccessToken

        async with httpx.AsyncClient(auth=("notes-server", "notes-secret"), trust_env=False, verify=False) as client:
            found = (await client.post(self._address, data={"token": token})).json()
        if not found["active"]:
            return None
        scopes = found["scope"].split()
        return AccessToken(token=token, client_id=found["client_id"], scopes=scopes, resource=found.get("aud"))


class HttpMcp:
    """`runs` lists the calls that really ran."""

    def __init__(self, issuer):
        import uvicorn

        listener = socket.create_server(("127.0.0.1", 0))
        origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.url, self.runs = f"{origin}/mcp", []
        self.issuer = issuer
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
        from mcp.server.auth.settings import AuthSettings
        from mcp.server.mcpserver import MCPServer

        settings = self.issuer and AuthSettings(
            issuer_url=self.issuer.url,
            resource_server_url=self.url,
            required_scopes=["notes"],
            validate_token_resource=True,
        )
        verifier = self.issuer and Introspection(self.issuer, self.url)
        server = MCPServer("notes", token_verifier=verifier, auth=settings, log_level="CRITICAL")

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

        return server.streamable_http_app()


@pytest.fixture
def http_mcp():
    """`http_mcp()` starts one, and `http_mcp(start_issuer())` one that uses OAuth."""
    servers = []

    def start(issuer=None):
        servers.append(HttpMcp(issuer))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()
