from fastapi import APIRouter

from greenroom.operations.settings import SettingChanges, Settings, current_settings, save_settings
from greenroom.server.auth.callers import Admin, Caller
from greenroom.server.context import Shared

router = APIRouter(tags=["settings"])


@router.get("/settings")
async def get_settings(caller: Caller, context: Shared) -> Settings:
    return current_settings(context.workspace.config, caller)


@router.patch("/settings")
async def change_settings(changes: SettingChanges, caller: Admin, context: Shared) -> Settings:
    """Written into greenroom.yaml, whose comments and layout are kept."""
    return await save_settings(context.workspace.config, caller, changes)
