from typing import Annotated

from fastapi import APIRouter, Query

from greenroom.server.auth import Caller
from greenroom.server.context import Shared
from greenroom.server.schemas import Page
from greenroom.store import history
from greenroom.store.conversations import ConversationRecord

router = APIRouter(tags=["conversations"])


@router.get("/conversations")
async def list_conversations(
    caller: Caller, context: Shared, cursor: str | None = None, limit: Annotated[int, Query(ge=1, le=200)] = 50
) -> Page[ConversationRecord]:
    """The caller's own, newest first."""
    items, next_cursor = await context.database.read(history.page, caller, cursor, limit)
    return Page(items=items, next_cursor=next_cursor)
