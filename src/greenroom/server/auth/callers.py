"""Who is calling. Every route needs a caller unless it is on a module's `public` router."""

import asyncio
import hashlib
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response

from greenroom.core.errors import StorageError
from greenroom.core.scope import LOCAL, Scope
from greenroom.server.context import Context
from greenroom.server.middleware.guard import API_PREFIX
from greenroom.store.accounts import invitations, tokens
from greenroom.store.accounts.tokens import Grant, Source

_COOKIE_DAYS = 365
_RECHECK_S = 2
_LAPTOP = Grant(LOCAL, token_id="", kind="api", user_name="local", team_name="local", credits=None)
_NO_LAUNCH_TOKEN = (
    "The token is missing or wrong. Open the address that Greenroom printed when it started, "
    "or send its token as Authorization: Bearer."
)
_ONLY_AN_INVITATION = (
    "An invitation works once. Sign in with it in a browser, or exchange it for an API token at POST /team/tokens."
)
_OTHER_OWNER = "This page was opened for another person, team or project. Reload it."
_NO_API_TOKEN = "The token is missing, wrong or revoked. Sign in, or send an API token as Authorization: Bearer."


def base_url(context: Context, connection: HTTPConnection) -> str:
    """The server's address as the browser sees it, with no slash at the end."""
    scheme = "https" if connection.url.is_secure else "http"
    return context.launch.public_url or f"{scheme}://{connection.headers['host']}"


class Cookie:
    def __init__(self, context: Context, connection: HTTPConnection, purpose: str = "session") -> None:
        self._base = urlsplit(base_url(context, connection))
        # Cookies ignore the port. It is the browser's that counts here: each replica has another.
        port = self._base.netloc.rpartition(":")[2]
        self._name = f"greenroom_{purpose}_{port if port.isdigit() else 0}"
        self.value = connection.cookies.get(self._name, "")

    def set(self, response: Response, value: str, seconds: int) -> None:
        secure = self._base.scheme == "https"
        response.set_cookie(self._name, value, seconds, path=f"{self._base.path}/", httponly=True, secure=secure)

    def clear(self, response: Response) -> None:
        self.set(response, "", 0)


class Session:
    """A browser's session on a team server. Its cookie holds the session's secret and the chosen team."""

    def __init__(self, context: Context, connection: HTTPConnection) -> None:
        self._database = context.database
        self._cookie = Cookie(context, connection)
        self._secret, _, self._team_id = self._cookie.value.partition(".")

    async def grants(self) -> list[Grant]:
        """The chosen team first."""
        found = await self._database.read(tokens.grants, self._secret) if self._secret else []
        sessions = (grant for grant in found if grant.kind == "session")
        return sorted(sessions, key=lambda grant: grant.scope.team_id != self._team_id)

    async def start_with_token(self, response: Response, token: str) -> bool:
        found = await self._database.read(tokens.grants, token)
        if not found or found[0].kind not in ("api", "invitation"):
            return False
        if found[0].kind == "invitation" and not await self._database.write(invitations.accept, found[0]):
            return False
        await self.start(response, found[0].scope.user_id, [Source(found[0].scope.team_id, found[0].token_id)])
        return True

    async def start(self, response: Response, user_id: str, sources: Sequence[Source]) -> None:
        self._secret = await self._database.write(tokens.start_session, user_id, sources, self._secret)
        self.choose_team(response, (len(sources) == 1 and sources[0].team_id) or self._team_id)

    def choose_team(self, response: Response, team_id: str) -> None:
        self._cookie.set(response, f"{self._secret}.{team_id}", tokens.SESSION_S)

    async def end(self, response: Response) -> None:
        await self._database.write(tokens.end_session, self._secret)
        self._cookie.clear(response)


async def remember_token(context: Context, request: Request, response: Response, token: str) -> bool:
    """Signs a browser in, if the token is good."""
    if await context.ops.team_mode.is_on():
        return await Session(context, request).start_with_token(response, token)
    if good := _is_launch_token(context, token):
        secure = request.url.scheme == "https"
        response.set_cookie(_launch_cookie(context), token, _COOKIE_DAYS * 86400, httponly=True, secure=secure)
    return good


async def grants_of(context: Context, connection: HTTPConnection) -> list[Grant]:
    """The teams that this request's token or cookie opens, the current one first."""
    bearer = _bearer(connection)
    if not await context.ops.team_mode.is_on():
        token = connection.cookies.get(_launch_cookie(context), "") if bearer is None else bearer
        return [_LAPTOP] if _is_launch_token(context, token) else []
    if bearer is None:
        return await Session(context, connection).grants()
    return [grant for grant in await context.database.read(tokens.grants, bearer) if grant.kind in ("api", "runner")]


def page_owner(context: Context, scope: Scope) -> str:
    """Whose data a page holds, as PERSON.PLACE. Projects take turns on one port, so on a laptop the place is one."""
    if not scope.is_local:
        return f"{scope.user_id}.{scope.team_id}"
    project = repr((str(context.workspace.folder), str(context.workspace.home)))
    return f"{scope.user_id}.{hashlib.sha256(project.encode()).hexdigest()[:16]}"


async def until_revoked(
    context: Context, connection: HTTPConnection, scope: Scope, also: Callable[[], Awaitable[object]] | None = None
) -> None:
    """For a connection that outlives its check. It returns on a change of role too. `also` may object by raising."""
    while True:
        await asyncio.sleep(_RECHECK_S)
        with suppress(StorageError):
            if scope not in [grant.scope for grant in await grants_of(context, connection)]:
                return
            if also:
                await also()


def unauthorised(context: Context) -> HTTPException:
    message = _NO_API_TOKEN if context.ops.team_mode.on else _NO_LAUNCH_TOKEN
    return HTTPException(401, message, headers={"WWW-Authenticate": "Bearer"})


def _bearer(connection: HTTPConnection) -> str | None:
    scheme, _, rest = connection.headers.get("authorization", "").partition(" ")
    return rest.strip() if scheme.lower() == "bearer" else None


async def _invitation(context: Context, connection: HTTPConnection) -> list[Grant]:
    """It opens only the route that exchanges it, and the one that says whose it is."""
    if not (bearer := _bearer(connection)) or not context.ops.team_mode.on:
        return []
    found = [grant for grant in await context.database.read(tokens.grants, bearer) if grant.kind == "invitation"]
    route = (connection.scope.get("method"), connection.scope["path"].removeprefix(API_PREFIX))
    if found and route not in (("POST", "/team/tokens"), ("GET", "/me")):
        raise HTTPException(403, _ONLY_AN_INVITATION)
    return found


def _launch_cookie(context: Context) -> str:
    # Cookies ignore the port, so two local servers would sign each other out.
    return f"greenroom_{context.launch.port}"


def _is_launch_token(context: Context, token: str) -> bool:
    return secrets.compare_digest(token.encode(errors="replace"), context.launch.token.encode())


async def _grants(connection: HTTPConnection) -> list[Grant]:
    """These dependencies call one another directly, since FastAPI solves a nested one anew for every request."""
    found: list[Grant] | None = connection.scope.get("greenroom.grants")
    if found:
        return found
    context = connection.app.state.context
    found = await grants_of(context, connection) or await _invitation(context, connection)
    if not found:
        raise unauthorised(context)
    # Tabs share one cookie, so a tab that has not yet heard of a change would act as the next person.
    if (owner := connection.headers.get("x-greenroom-owner")) and owner != page_owner(context, found[0].scope):
        raise HTTPException(401, _OTHER_OWNER)
    if found[0].kind == "runner":
        raise HTTPException(403, "A runner's token only connects a runner. Use an API token.")
    connection.scope["greenroom.grant"] = found[0]  # for the request log
    connection.scope["greenroom.grants"] = found
    return found


Grants = Annotated[list[Grant], Depends(_grants)]


async def _caller(connection: HTTPConnection) -> Scope:
    return (await _grants(connection))[0].scope


Caller = Annotated[Scope, Depends(_caller)]
SIGNED_IN = Depends(_caller)


async def _member(connection: HTTPConnection) -> Scope:
    caller = await _caller(connection)
    if caller.role == "viewer":
        raise HTTPException(403, "A viewer can only read. Ask an admin of the team to make you a member.")
    return caller


async def _admin(connection: HTTPConnection) -> Scope:
    caller = await _caller(connection)
    if caller.role != "admin":
        raise HTTPException(403, "Only an admin of the team can do this.")
    return caller


Member = Annotated[Scope, Depends(_member)]
Admin = Annotated[Scope, Depends(_admin)]
