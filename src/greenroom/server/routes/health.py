from typing import Literal

from fastapi import APIRouter

from greenroom.core.values import Value

public = APIRouter(tags=["server"])


class Health(Value):
    status: Literal["ok"] = "ok"
    service: Literal["greenroom"] = "greenroom"


@public.get("/health")
async def get_health() -> Health:
    return Health()
