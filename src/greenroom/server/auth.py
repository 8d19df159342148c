"""Who is calling. Every route needs a caller unless it is on a module's `public` router."""

import secrets
from typing import Annotated

from fastapi import Depends, HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import Response

from greenroom.core.scope import LOCAL, Scope
from greenroom.server.context import Context, Shared

_COOKIE_DAYS = 365


def cookie_name(context: Context) -> str:
    # Cookies ignore the port, so two local servers would sign each other out.
    return f"greenroom_{context.launch.port}"


async def scope_of_token(context: Context, token: str) -> Scope | None:
    return LOCAL if secrets.compare_digest(token.encode(errors="replace"), context.launch.token.encode()) else None


async def remember_token(context: Context, request: Request, response: Response, token: str) -> None:
    """For the token in an opened address."""
    if await scope_of_token(context, token):
        secure = request.url.scheme == "https"
        response.set_cookie(cookie_name(context), token, _COOKIE_DAYS * 86400, httponly=True, secure=secure)


async def _caller(connection: HTTPConnection, context: Shared) -> Scope:
    scheme, _, bearer = connection.headers.get("authorization", "").partition(" ")
    token = bearer.strip() if scheme.lower() == "bearer" else connection.cookies.get(cookie_name(context), "")
    if scope := await scope_of_token(context, token):
        return scope
    raise HTTPException(
        401,
        "The token is missing or wrong. Open the address that Greenroom printed when it started, "
        "or send its token as Authorization: Bearer.",
        headers={"WWW-Authenticate": "Bearer"},
    )


Caller = Annotated[Scope, Depends(_caller)]
SIGNED_IN = Depends(_caller)


async def _member(caller: Caller) -> Scope:
    if caller.role == "viewer":
        raise HTTPException(403, "A viewer can only read. Ask an admin of the team to make you a member.")
    return caller


async def _admin(caller: Caller) -> Scope:
    if caller.role != "admin":
        raise HTTPException(403, "Only an admin of the team can do this.")
    return caller


Member = Annotated[Scope, Depends(_member)]
Admin = Annotated[Scope, Depends(_admin)]
