from fastapi import APIRouter, Request
from pydantic import Field
from starlette.responses import Response

from greenroom.core.errors import NotFoundError
from greenroom.core.values import Setting
from greenroom.documents.errors import too_large
from greenroom.operations.attachments.ocr_data import OcrStatus, fetch_english, ocr_status
from greenroom.operations.attachments.stored import stored_file
from greenroom.server.auth.callers import Admin, Caller, Member
from greenroom.server.context import Ops, Shared
from greenroom.server.file_transfer import FILE_BODY, INERT, download, uploaded_file
from greenroom.server.schemas import Page
from greenroom.store.chat import attachments, conversations
from greenroom.store.chat.attachments import Attachment

router = APIRouter(tags=["attachments"])


class AttachmentChanges(Setting):
    in_context: bool | None = Field(default=None, description="False keeps the file out of later requests.")
    text: str | None = Field(default=None, min_length=1, description="Replaces the extracted text.")


@router.post("/conversations/{conversation_id}/attachments", status_code=201, openapi_extra=FILE_BODY)
async def upload_attachment(
    conversation_id: str, request: Request, caller: Member, ops: Ops, wait: bool = False
) -> Attachment:
    """The file goes with the next message. Its text is read in the background, or with `wait` before the reply."""
    limits = await ops.attachments.upload_limits(caller, conversation_id)
    name, data = await uploaded_file(request, limits.attachment_bytes, too_large("The file", limits.attachment_bytes))
    return await ops.attachments.add(caller, conversation_id, name, data, limits, wait)


@router.get("/conversations/{conversation_id}/attachments")
async def list_attachments(conversation_id: str, caller: Caller, context: Shared) -> Page[Attachment]:
    """Oldest first, without their text."""
    await context.database.read(conversations.get, caller, conversation_id)
    return Page(items=await context.database.read(attachments.of_conversation, conversation_id))


@router.post("/conversations/{conversation_id}/resume", status_code=204)
async def resume_conversation(conversation_id: str, caller: Member, ops: Ops) -> None:
    """For a conversation opened from history: files sent earlier leave the context until they are selected again."""
    await ops.attachments.set_sent_aside(caller, conversation_id)


@router.get("/attachments/{attachment_id}")
async def get_attachment(attachment_id: str, caller: Caller, context: Shared) -> Attachment:
    return await context.database.read(attachments.get, caller, attachment_id)


@router.patch("/attachments/{attachment_id}")
async def change_attachment(attachment_id: str, changes: AttachmentChanges, caller: Member, ops: Ops) -> Attachment:
    return await ops.attachments.change(caller, attachment_id, changes.in_context, changes.text)


@router.delete("/attachments/{attachment_id}", status_code=204)
async def delete_attachment(attachment_id: str, caller: Member, ops: Ops) -> None:
    """Erases the file, its text, and their copies in the search index and in the requests that were recorded."""
    await ops.attachments.delete(caller, attachment_id)


@router.post("/attachments/{attachment_id}/cancel")
async def cancel_extraction(attachment_id: str, caller: Member, ops: Ops) -> Attachment:
    """Stops reading the text. The file stays, for an agent that takes it as it is."""
    return await ops.attachments.cancel_extraction(caller, attachment_id)


@router.post("/attachments/{attachment_id}/extract")
async def extract_again(attachment_id: str, caller: Member, ops: Ops, wait: bool = False) -> Attachment:
    return await ops.attachments.extract_again(caller, attachment_id, wait)


@router.get("/attachments/{attachment_id}/content", response_class=Response)
async def download_attachment(attachment_id: str, caller: Caller, ops: Ops) -> Response:
    """The bytes that were uploaded, always as a download. A teammate gets a text file with its secrets masked."""
    file = await ops.attachments.file(caller, attachment_id)
    return download(file.data, file.name, "application/octet-stream" if file.kind == "text" else file.media_type)


@router.get("/attachments/{attachment_id}/preview", response_class=Response)
async def preview_attachment(attachment_id: str, caller: Caller, context: Shared) -> Response:
    """A picture that any browser draws: of an image, or of the first page of a PDF."""
    file = await context.database.read(lambda c: stored_file(c, attachments.get(c, caller, attachment_id)))
    if file.preview:
        return Response(file.preview, media_type="image/jpeg", headers=INERT)
    if file.kind != "image":
        raise NotFoundError("Only images and PDFs have a picture. Show this file's text instead.")
    return Response(file.data, media_type=file.media_type, headers=INERT)


@router.get("/ocr")
async def get_ocr_status(caller: Caller, context: Shared) -> OcrStatus:
    return ocr_status(context.workspace, caller)


@router.post("/ocr/download")
async def download_language_data(caller: Admin, context: Shared) -> OcrStatus:
    """Fetches Tesseract's English data and checks it against a pinned hash. This call is the user's consent."""
    return await fetch_english(context.workspace, context.ops.networks.reaching(caller), caller)
