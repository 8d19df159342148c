"""The current team: its members, tokens, secrets and credits."""

from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query
from pydantic import Field
from sqlalchemy import Connection

from greenroom.core.errors import ConflictError, InputError, NotFoundError
from greenroom.core.scope import Role
from greenroom.core.values import Setting, Value
from greenroom.server.auth.callers import Admin, Caller, Grants, unauthorised
from greenroom.server.context import Shared
from greenroom.server.schemas import Page
from greenroom.store.accounts import credits, invitations, secrets, teams, tokens
from greenroom.store.accounts.credits import LedgerEntry
from greenroom.store.accounts.invitations import Recovery
from greenroom.store.accounts.teams import TeamMember
from greenroom.store.accounts.tokens import TokenKind, TokenRecord
from greenroom.workspace.agents.resolution import token_name

_LEDGER_PAGE = 100


async def _on_a_team_server(caller: Caller) -> None:
    if caller.is_local:
        raise ConflictError("This is not a team server. `greenroom user add NAME --team TEAM` makes it one.")


router = APIRouter(prefix="/team", tags=["team"], dependencies=[Depends(_on_a_team_server)])


class RoleChange(Setting):
    role: Role


class NewMember(Setting):
    name: str = Field(description="With single sign-on, their email address.")
    role: Role = "member"


class AddedMember(TeamMember):
    token: str | None = Field(
        description="An invitation that works once. Null with single sign-on, and for someone with history in the team."
    )


class Invitation(Value):
    token: str = Field(description="It works once, within a day.")


class NewToken(Setting):
    name: str = Field(min_length=1, max_length=200)
    kind: TokenKind = "api"


class IssuedToken(Value):
    id: str
    token: str = Field(description="Shown only this once.")


class NewSecret(Setting):
    agent_id: str = Field(description="The agent's id or name.")
    value: str = Field(max_length=16384)


class SecretRecord(Value):
    name: str
    updated_at: str


@router.get("/members")
async def list_members(caller: Caller, context: Shared) -> Page[TeamMember]:
    return Page(items=await context.database.read(teams.members, caller.team_id))


@router.post("/members", status_code=201)
async def add_member(new: NewMember, caller: Admin, context: Shared) -> AddedMember:
    def add(connection: Connection) -> AddedMember:
        member = teams.add_member(connection, caller.team_id, new.name, new.role)
        # Or an admin could read a member's conversations by removing them and adding them again.
        if context.launch.oidc or teams.has_history(connection, caller.team_id, member.id):
            return AddedMember(**dict(member), token=None)
        return AddedMember(**dict(member), token=invitations.invite(connection, caller.team_id, member.id))

    return await context.database.write(add)


@router.patch("/members/{user_id}")
async def change_member(user_id: str, change: RoleChange, caller: Admin, context: Shared) -> TeamMember:
    return await context.database.write(teams.set_role, caller.team_id, user_id, change.role)


@router.delete("/members/{user_id}", status_code=204)
async def remove_member(user_id: str, caller: Admin, context: Shared) -> None:
    """Revokes their tokens. Their conversations are kept."""
    await context.database.write(teams.remove_member, caller.team_id, user_id)


@router.post("/members/{user_id}/recovery", status_code=201)
async def restore_access(user_id: str, caller: Admin, context: Shared) -> Invitation:
    """For a member who cannot get in. Its use ends their tokens in this team, and is recorded for all to see."""
    return Invitation(token=await context.database.write(invitations.invite_again, caller, user_id))


@router.get("/recoveries")
async def list_recoveries(caller: Caller, context: Shared) -> Page[Recovery]:
    """Each time that such an invitation was used, newest first."""
    return Page(items=await context.database.read(invitations.recoveries, caller.team_id))


@router.get("/tokens")
async def list_tokens(caller: Caller, context: Shared) -> Page[TokenRecord]:
    """The caller's own; for an admin, everyone's."""
    return Page(items=await context.database.read(tokens.visible, caller))


@router.post("/tokens", status_code=201)
async def create_token(new: NewToken, caller: Caller, grants: Grants, context: Shared) -> IssuedToken:
    """An API token acts as the caller, in this team. A runner's token can only connect a runner.

    An invitation may make this one call.
    """
    if new.kind == "runner" and caller.role != "admin":
        raise HTTPException(403, "Only an admin of the team can connect a runner.")

    def issue(connection: Connection) -> tuple[str, str]:
        if grants[0].kind == "invitation" and not invitations.accept(connection, grants[0]):
            raise unauthorised(context)
        return tokens.issue(connection, caller, new.name, new.kind)

    token_id, token = await context.database.write(issue)
    return IssuedToken(id=token_id, token=token)


@router.delete("/tokens/{token_id}", status_code=204)
async def revoke_token(token_id: str, caller: Caller, context: Shared) -> None:
    """Browsers that signed in with it are signed out."""
    await context.database.write(tokens.revoke, caller, token_id)


@router.get("/secrets")
async def list_team_secrets(caller: Admin, context: Shared) -> Page[SecretRecord]:
    """Names only: no route returns a value."""
    names = await context.database.read(secrets.names, caller.team_id)
    return Page(items=[SecretRecord(name=name, updated_at=updated_at) for name, updated_at in names.items()])


@router.put("/secrets", status_code=204)
async def set_team_secret(new: NewSecret, caller: Admin, context: Shared) -> None:
    """Sent to the agent as its bearer token, for as long as its origin stays the same."""
    value = new.value.strip()
    if not value or not value.isprintable():
        raise InputError("The secret must be one line that is not empty. Nothing was stored.")

    def put(connection: Connection) -> None:
        entry = context.directory.find(connection, caller, new.agent_id)
        secrets.put(connection, caller.team_id, token_name(entry.name), context.workspace.vault.seal(value))

    await context.database.write(put)


@router.delete("/secrets", status_code=204)
async def delete_team_secret(name: str, caller: Admin, context: Shared) -> None:
    if not await context.database.write(secrets.remove, caller.team_id, name):
        raise NotFoundError("Secret not found. It may have been deleted already.")


@router.get("/credits")
async def list_credit_changes(
    caller: Caller, context: Shared, cursor: Annotated[int | None, Query(ge=0, lt=2**63)] = None
) -> Page[LedgerEntry]:
    """The ledger, newest first."""
    lines = await context.database.read(credits.ledger, caller.team_id, _LEDGER_PAGE + 1, cursor)
    items = lines[:_LEDGER_PAGE]
    return Page(items=items, next_cursor=str(items[-1].id) if len(lines) > _LEDGER_PAGE else None)
