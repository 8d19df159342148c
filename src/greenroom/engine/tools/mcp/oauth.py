"""OAuth for MCP servers. The SDK does discovery, registration, PKCE and refresh; all its state is in the TokenStore."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from mcp.client.oauth import (
    AuthContext,
    Challenge,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    PreRegistrationRequiredError,
    RegisteredClient,
    ServerSettings,
    StoreKey,
    issuer_hash,
)

from greenroom.core.tools import McpServer
from greenroom.engine.tools.mcp.access import McpAccess, TokenStore, ToolServerError
from greenroom.engine.tools.mcp.transports import NetworkTransport, client_over, network_cause

_CHALLENGE_TTL_S = 86_400
_CREDENTIALS = "In Greenroom, open the server's credentials with the key beside it"
# The SDK's own words for these name settings of its Python API.
_ADVICE = {
    "unknown_state": "This authorization is unknown or has expired. Follow the Authorize link again.",
    "access_denied": "Access was declined, so the tools stay unauthorized.",
    "insecure_server_url": "OAuth needs HTTPS, or localhost, for the MCP server, its issuer and Greenroom.",
    "client_rejected": f"The issuer refused the client ID or its secret. {_CREDENTIALS}, and correct them.",
    "issuer_not_listed": f"The server does not name the issuer of your client. {_CREDENTIALS}, and save them again.",
    "pkce_not_advertised": f"The issuer does not announce PKCE, which MCP demands. {_CREDENTIALS}, and give a token.",
    "metadata_not_found": f"The server publishes no way to sign in. {_CREDENTIALS}, and give a token.",
    "settings_changed": "The server's credentials were changed meanwhile. Follow the Authorize link again.",
}


@dataclass(frozen=True)
class Issuer:
    url: str
    redirect_uri: str
    registers_clients: bool


class Authorizer:
    """One user's OAuth with one server. Tokens are kept under its exact address, and go to no other."""

    def __init__(self, access: McpAccess, server: McpServer) -> None:
        self._access = access
        self._server = server
        self.auth = _app(access, [server]).auth(server.url or "", user_id=access.user, account=_account(access, server))

    async def has_tokens(self) -> bool:
        with _explained():
            return (await self.auth.status()).state == "authorized"

    async def issuer(self, redirect_uri: str) -> Issuer:
        """The one that the server names now, whichever a client has been set up for."""
        with _explained():
            unregistered = Authorizer(self._access, self._server.model_copy(update={"oauth": None}))
            found = (await unregistered.auth.discover()).authorization_server
        redirect_uri = redirect_uri.replace("{issuer_hash}", issuer_hash(found.issuer))
        return Issuer(found.issuer, redirect_uri, bool(found.registration_endpoint))

    async def start(self, redirect_uri: str) -> str:
        """The address to send the user to. `redirect_uri` has `{issuer_hash}` in its path."""
        with _explained():
            flow = await self.auth.start_authorization(
                await self.challenge(), session_id=self._access.user, redirect_uri=redirect_uri
            )
        return flow.url

    async def revoke(self) -> bool:
        """Forgets the tokens, and tells whether the authorization server revoked them too."""
        with _explained():
            return await self.auth.delete_tokens()

    async def challenge(self) -> Challenge | None:
        """The refusal of the token that is held now. It names scopes to ask for, so it never comes from the browser."""
        text = await self._access.tokens.get(self._challenge_key) if self._access.tokens else None
        if text is None:
            return None
        _, refused, challenge = text.split(" ", 2)
        with _explained():
            held = await self.auth.get_tokens()
        still_stands = held is None or _digest(held.access_token) == refused
        return Challenge.model_validate_json(challenge) if still_stands else None

    async def note_refusal(self, request: str, challenge: Challenge, refused_token: str) -> None:
        if tokens := self._access.tokens:
            text = f"{_digest(request)} {_digest(refused_token)} {challenge.model_dump_json()}"
            if (before := await tokens.get(self._challenge_key)) != text:
                await tokens.swap(self._challenge_key, before, text, _CHALLENGE_TTL_S)

    async def note_success(self, request: str) -> None:
        """Only the request that was refused shows that the refusal is over: another may need less."""
        if tokens := self._access.tokens:
            before = await tokens.get(self._challenge_key)
            if before and before.startswith(_digest(request)):
                await tokens.swap(self._challenge_key, before, None, None)

    @property
    def _challenge_key(self) -> str:
        """Other headers may hold the key that the server missed."""
        sent = (self.auth.account, self._server.url, sorted(self._server.headers.items()))
        return f"refusal/{_digest(repr(sent))}"


async def finish(access: McpAccess, servers: Iterable[McpServer], callback_url: str) -> None:
    """The address tells which of the servers the flow was for."""
    with _explained():
        await _app(access, list(servers)).finish_authorization(
            callback_url, user_id=access.user, session_id=access.user
        )


def _app(access: McpAccess, servers: list[McpServer]) -> OAuthApp:
    async def settings(context: AuthContext) -> ServerSettings | None:
        for server in servers:
            if server.oauth and (server.url, _account(access, server)) == (context.server_url, context.account):
                return ServerSettings(client=RegisteredClient(**server.oauth.model_dump()))
        return None

    return OAuthApp(
        "Greenroom",
        store=_SdkStore(access.tokens) if access.tokens else InMemoryOAuthStore(),
        server_settings=settings,
        http_client_factory=lambda: client_over(NetworkTransport(access.network)),
    )


def _account(access: McpAccess, server: McpServer) -> str | None:
    """Two agents may reach one server as different clients, and each client has tokens of its own."""
    client = server.oauth
    return _digest(repr((access.runner, client.issuer, client.client_id))) if client else access.runner


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class _SdkStore:
    def __init__(self, tokens: TokenStore) -> None:
        self._tokens = tokens

    async def get(self, key: StoreKey, /) -> str | None:
        return await self._tokens.get(str(key))

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        return await self._tokens.swap(str(key), expected, value, ttl)


def explain(error: OAuthError) -> str:
    if isinstance(error, PreRegistrationRequiredError):
        return f"No client can register itself with this server. {_CREDENTIALS}, and give a client ID or a token."
    if advice := _ADVICE.get(error.reason):
        return advice
    cause = network_cause(error)
    detail = f" ({error.description[:300]})" if error.description else ""
    return f"{str(error).rstrip('.')}{detail}. {cause.message if cause else 'Authorize again.'}"


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OAuthError as error:
        raise ToolServerError(explain(error)) from error
