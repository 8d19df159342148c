from fastapi import APIRouter

from greenroom.core.scope import Role
from greenroom.core.values import Value
from greenroom.server.auth import Caller

router = APIRouter(tags=["team"])


class Membership(Value):
    name: str
    role: Role
    credits: int | None = None


class Me(Value):
    name: str
    teams: list[Membership]


@router.get("/me")
async def get_me(caller: Caller) -> Me:
    return Me(name=caller.user_id, teams=[Membership(name=caller.team_id, role=caller.role)])
