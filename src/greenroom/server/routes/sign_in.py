"""Who the caller is, and signing a browser in and out."""

from contextlib import suppress
from urllib.parse import unquote

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import Field
from sqlalchemy import Connection

from greenroom.core.errors import NotFoundError
from greenroom.core.scope import Role, Scope
from greenroom.core.values import Setting, Value
from greenroom.server.auth.callers import Cookie, Grants, Session, page_owner, remember_token
from greenroom.server.context import Shared
from greenroom.server.schemas import Page
from greenroom.store.accounts import invitations, tokens
from greenroom.store.accounts.tokens import Grant
from greenroom.store.chat import conversations
from greenroom.store.testing import test_runs

router = APIRouter(tags=["team"])
public = APIRouter(tags=["sign-in"])

_WRONG_TOKEN = (
    "This token is wrong or has been revoked. Check that you pasted all of it. "
    "An invitation works only once: if it was not you who used it, tell the server's operator."
)


class Membership(Value):
    id: str
    name: str
    role: Role
    credits: int | None = Field(default=None, description="Null while credits are off.")


class Me(Value):
    id: str
    name: str
    teams: list[Membership] = Field(description="Those that this token or session opens, the current one first.")
    team_server: bool
    page_owner: str = Field(description="It differs for each person, team and project.")
    needs_token: bool = Field(description="Once this session ends, they have nothing to sign in with.")


class TeamChoice(Setting):
    team_id: str


@router.get("/me")
async def get_me(grants: Grants, context: Shared) -> Me:
    current = grants[0]
    return Me(
        id=current.scope.user_id,
        name=current.user_name,
        teams=[_membership(grant) for grant in grants],
        team_server=not current.scope.is_local,
        page_owner=page_owner(context, current.scope),
        needs_token=current.kind == "session" and not await context.database.read(tokens.has_way_back, current),
    )


@router.put("/me/team", status_code=204)
async def choose_team(
    choice: TeamChoice, grants: Grants, request: Request, response: Response, context: Shared
) -> None:
    """Switches a browser's session. An API token belongs to one team."""
    if choice.team_id not in [grant.scope.team_id for grant in grants]:
        raise NotFoundError("Team not found. Sign in with a token of that team, or ask one of its admins to add you.")
    if grants[0].kind == "session":
        Session(context, request).choose_team(response, choice.team_id)


@router.get("/me/teams")
async def find_my_teams(
    grants: Grants, context: Shared, conversation_id: str = "", run_id: str = ""
) -> Page[Membership]:
    """Those teams of `GET /me` in which the caller can open this conversation or test run."""

    def opens(connection: Connection, scope: Scope) -> bool:
        with suppress(NotFoundError):
            if conversation_id:
                conversations.get(connection, scope, conversation_id)
            if run_id:
                test_runs.get(connection, scope, run_id)
            return True
        return False

    return Page(items=[_membership(grant) for grant in grants if await context.database.read(opens, grant.scope)])


def _membership(grant: Grant) -> Membership:
    return Membership(id=grant.scope.team_id, name=grant.team_name, role=grant.scope.role, credits=grant.credits)


class SignInOptions(Value):
    team_server: bool
    oidc: bool
    #: Why this browser's last single sign-on failed.
    problem: str | None = None


class TokenSignIn(Setting):
    token: str


@public.get("/sign-in")
async def get_sign_in_options(request: Request, context: Shared) -> SignInOptions:
    team_server = await context.ops.team_mode.is_on()
    problem = unquote(Cookie(context, request, "problem").value) or None
    return SignInOptions(team_server=team_server, oidc=team_server and bool(context.launch.oidc), problem=problem)


@public.post("/sign-in", status_code=204)
async def sign_in(body: TokenSignIn, request: Request, response: Response, context: Shared) -> None:
    """Turns a token into a cookie. A token of another of the user's teams adds that team to the session."""
    token = body.token.strip()
    if await remember_token(context, request, response, token):
        Cookie(context, request, "problem").clear(response)
        return
    if not await context.ops.team_mode.is_on():
        raise HTTPException(401, "This is not the token that Greenroom printed. Check that you pasted all of it.")
    raise HTTPException(401, await context.database.read(invitations.why_ended, tokens.digest(token)) or _WRONG_TOKEN)


@public.post("/sign-out", status_code=204)
async def sign_out(request: Request, response: Response, context: Shared) -> None:
    await Session(context, request).end(response)
