from datetime import UTC, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from starlette.responses import Response

from greenroom.core.errors import InputError
from greenroom.operations.conversations import Conversation, ConversationChanges, NewConversation
from greenroom.server.auth.callers import Caller, Member
from greenroom.server.context import Ops, Shared
from greenroom.server.file_transfer import FILE_BODY, download, is_form, json_response, uploaded_file
from greenroom.server.schemas import Page
from greenroom.store.chat import history
from greenroom.store.chat.conversations import ConversationRecord
from greenroom.store.chat.history import Filters, HistoryEntry

router = APIRouter(tags=["conversations"])


_LARGEST_IMPORT = 500_000_000


@router.get("/conversations")
async def list_conversations(
    caller: Caller,
    context: Shared,
    q: Annotated[str, Query(description="Words or parts of words, all of which a conversation must have.")] = "",
    since: Annotated[datetime | None, Query(description="Last active at or after this time.")] = None,
    until: Annotated[datetime | None, Query(description="Last active before this time.")] = None,
    agent_id: str | None = None,
    failed: Annotated[bool | None, Query(description="Whether one of its turns failed.")] = None,
    empty: Annotated[bool, Query(description="False leaves out those that have no turn.")] = True,
    cursor: str | None = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> Page[HistoryEntry]:
    """The caller's own, newest first."""
    filters = Filters(q, _stamp(since), _stamp(until), agent_id, failed, empty)
    items, next_cursor = await context.database.read(history.page, caller, filters, cursor, limit)
    return Page(items=items, next_cursor=next_cursor)


@router.post("/conversations", status_code=201)
async def create_conversation(new: NewConversation, caller: Member, ops: Ops) -> Conversation:
    return await ops.conversations.create(caller, new)


@router.get("/conversations/{conversation_id}", response_model=Conversation)
async def get_conversation(
    conversation_id: str, caller: Caller, ops: Ops, brief: bool = False
) -> Conversation | Response:
    """`brief` leaves out the requests and responses of steps."""
    if brief:
        return await ops.conversations.get(caller, conversation_id, brief)
    return await json_response(ops.exports.with_whole_turns(caller, conversation_id))


@router.patch("/conversations/{conversation_id}")
async def change_conversation(
    conversation_id: str, changes: ConversationChanges, caller: Member, ops: Ops
) -> ConversationRecord:
    return await ops.conversations.change(caller, conversation_id, changes)


@router.delete("/conversations/{conversation_id}", status_code=204)
async def delete_conversation(conversation_id: str, caller: Member, ops: Ops) -> None:
    """A turn that still runs is stopped, when its owner next finds nothing to save it to."""
    await ops.conversations.delete(caller, conversation_id)


@router.get("/conversations/{conversation_id}/export", response_class=Response)
async def export_conversation(
    conversation_id: str,
    caller: Caller,
    ops: Ops,
    format: Literal["json", "markdown", "test"] = "json",
    up_to: Annotated[str | None, Query(description="The turn that ends the branch; by default the latest.")] = None,
) -> Response:
    """`json` holds every branch and the files, and imports again. `markdown` and `test` hold one branch."""
    return download(*await ops.exports.file(caller, conversation_id, format, up_to))


@router.post("/conversations/import", status_code=201, openapi_extra=FILE_BODY)
async def import_conversation(
    request: Request,
    caller: Member,
    ops: Ops,
    agent_id: Annotated[str | None, Query(description="By default the agent with the same id, or else name.")] = None,
) -> ConversationRecord:
    """Takes a JSON export, as the form's `file` or as the body. It never replaces a conversation."""
    too_large = InputError(
        f"The export is over {_LARGEST_IMPORT // 10**6} MB. Erase some of its files, and export again."
    )
    data = (await uploaded_file(request, _LARGEST_IMPORT, too_large))[1] if is_form(request) else await request.body()
    return await ops.imports.add(caller, data, agent_id)


def _stamp(moment: datetime | None) -> str | None:
    """As times are stored. One without a zone is in UTC."""
    if moment is None:
        return None
    try:
        in_utc = moment.astimezone(UTC) if moment.tzinfo else moment
    except OverflowError:
        raise InputError("since and until must lie between the years 1 and 9999.") from None
    return in_utc.replace(tzinfo=None).isoformat(timespec="microseconds") + "Z"
