"""A browser's visit to the identity provider: to sign in, or to link an account to whoever is signed in."""

import re
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from starlette.responses import RedirectResponse

from greenroom.core.errors import InputError
from greenroom.core.values import Value
from greenroom.server.auth.callers import Caller, Cookie, Session, base_url, page_owner
from greenroom.server.context import Context, Shared
from greenroom.server.middleware.guard import API_PREFIX
from greenroom.store.accounts import identities

router = APIRouter(tags=["team"])
public = APIRouter(tags=["sign-in"])

_CALLBACK = "/sign-in/oidc/callback"
_OWN_PAGE = re.compile(r"[a-z]*(\?[!-~]{0,1000})?")
_TOKENS_PAGE = "team?tab=tokens"


class ProviderVisit(Value):
    url: str


@public.get("/sign-in/oidc", status_code=303)
async def begin_single_sign_on(
    request: Request, context: Shared, next: str = "", another_account: bool = False
) -> RedirectResponse:
    """`next` is a page of Greenroom, relative to its base."""
    destination = next if _OWN_PAGE.fullmatch(next) else ""
    response = RedirectResponse(f"{base_url(context, request)}/{destination}", 303)
    try:
        response.headers["location"] = await _begin(context, request, response, destination, asks_who=another_account)
    except InputError as error:
        _tell(context, request, response, error)
    return response


@router.post("/me/single-sign-on")
async def link_single_sign_on(request: Request, response: Response, caller: Caller, context: Shared) -> ProviderVisit:
    """For a browser. The account that it signs in with at that address will open the current team."""
    owner = page_owner(context, caller)
    return ProviderVisit(url=await _begin(context, request, response, _TOKENS_PAGE, asks_who=True, links_to=owner))


@public.get(_CALLBACK, status_code=303)
async def finish_single_sign_on(request: Request, context: Shared) -> RedirectResponse:
    kept, session = Cookie(context, request, "attempt"), Session(context, request)
    response = RedirectResponse(f"{base_url(context, request)}/", 303)
    try:
        attempt = context.identity_provider.attempt(kept.value)
        response = RedirectResponse(f"{base_url(context, request)}/{attempt.destination}", 303)
        account = await context.identity_provider.finish(request.query_params, kept.value)
        if attempt.links_to:
            scopes = {page_owner(context, grant.scope): grant.scope for grant in await session.grants()}
            if attempt.links_to not in scopes:
                raise InputError("You were signed out meanwhile, so no account was linked. Sign in and try again.")
            await context.database.write(identities.link, scopes[attempt.links_to], account.subject, account.label)
        else:
            user_id, sources = await context.database.write(identities.sign_in, account.subject, account.name)
            await session.start(response, user_id, sources)
    except InputError as error:
        _tell(context, request, response, error)
    kept.clear(response)
    return response


async def _begin(
    context: Context, request: Request, response: Response, page: str, *, asks_who: bool, links_to: str | None = None
) -> str:
    from greenroom.server.oidc import ATTEMPT_S, Attempt

    callback = f"{base_url(context, request)}{API_PREFIX}{_CALLBACK}"
    url, kept = await context.identity_provider.begin(callback, Attempt(page, links_to), asks_who=asks_who)
    Cookie(context, request, "attempt").set(response, kept, ATTEMPT_S)
    Cookie(context, request, "problem").clear(response)
    return url


def _tell(context: Context, request: Request, response: Response, error: InputError) -> None:
    """In a cookie: were it in the address, a link could make the page say anything."""
    Cookie(context, request, "problem").set(response, quote(str(error)), 30)
