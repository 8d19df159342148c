"""Files in and out over HTTP."""

import re
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Any
from urllib.parse import quote

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from greenroom.core.errors import InputError, StorageError
from greenroom.project import textfile

_FORM_OVERHEAD = 65536
_FILE_FORM = {"type": "object", "required": ["file"], "properties": {"file": {"type": "string", "format": "binary"}}}
#: For routes that read their upload themselves. FastAPI would take all of it before checking the caller or a limit.
FILE_BODY: dict[str, Any] = {
    "requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FILE_FORM}}}
}
#: Even opened in a tab of its own, the reply is never a page of this site.
INERT = {
    "Content-Security-Policy": "default-src 'none'; sandbox",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/")


async def uploaded_file(request: Request, most_bytes: int, too_large: InputError) -> tuple[str | None, bytes]:
    """The name and the bytes of the form's `file`."""
    wrong = InputError('Send one file as the field "file" of a multipart form, as curl does with -F file=@PATH.')
    if not is_form(request):
        raise wrong

    async def body() -> AsyncGenerator[bytes, None]:
        seen = 0
        async for chunk in request.stream():
            seen += len(chunk)
            if seen > most_bytes + _FORM_OVERHEAD:
                raise too_large
            yield chunk

    try:
        form = await MultiPartParser(request.headers, body(), max_files=1, max_fields=10).parse()
    except OSError as error:
        problem = f"The upload cannot be written to the server's temporary folder ({error.strerror})."
        raise StorageError(f"{problem} {textfile.remedy(error)}") from None
    except (MultiPartException, ValueError):
        raise wrong from None
    try:
        if not isinstance(file := form.get("file"), UploadFile):
            raise wrong
        return file.filename, await file.read()
    finally:
        await form.close()


def download(data: bytes | str | AsyncIterator[bytes], name: str, media_type: str) -> Response:
    plain = re.sub(r"[^A-Za-z0-9._-]+", "_", name)
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
    headers = {**INERT, "Content-Disposition": disposition}
    if isinstance(data, bytes | str):
        return Response(data, media_type=media_type, headers=headers)
    return StreamingResponse(data, media_type=media_type, headers=headers)


async def json_response(blocks: AsyncIterator[bytes]) -> Response:
    """A single block goes with its length, and more are streamed."""
    first, second = await anext(blocks), await anext(blocks, None)
    if second is None:
        return Response(first, media_type="application/json")

    async def all_blocks() -> AsyncIterator[bytes]:
        yield first + second
        async for block in blocks:
            yield block

    return StreamingResponse(all_blocks(), media_type="application/json")
