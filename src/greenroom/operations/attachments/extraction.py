"""Reads the text of attached files in the background, a few at a time."""

import asyncio
import os
from contextlib import suppress

from sqlalchemy import Connection

from greenroom.core.errors import StorageError
from greenroom.core.limits import Limits
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.values import JsonObject, short_id
from greenroom.documents.errors import FileError
from greenroom.documents.kinds import offered_type
from greenroom.documents.reading import CheckedFile, FileText, check_file, read_text
from greenroom.operations.attachments.stored import text_to_store
from greenroom.operations.live.bus import Bus
from greenroom.operations.tasks import Tasks
from greenroom.store.chat import attachments
from greenroom.store.chat.attachments import Attachment
from greenroom.workspace.local_files import ocr_languages
from greenroom.workspace.workspace import Workspace

# Also how soon a reader learns that another replica has cancelled it.
_RENEW_S = 1


def new_attachment(attachment_id: str, conversation_id: str, file: CheckedFile) -> Attachment:
    return Attachment(
        id=attachment_id,
        conversation_id=conversation_id,
        name=file.name,
        kind=file.kind,
        media_type=file.media_type,
        offered_type=offered_type(file.kind, file.media_type, file.pages),
        size=len(file.data),
        pages=file.pages,
        status="extracting",
    )


class Extractions:
    def __init__(self, workspace: Workspace, tasks: Tasks, bus: Bus) -> None:
        self._workspace = workspace
        self._tasks = tasks
        self._bus = bus
        at_once = min(4, os.cpu_count() or 1)
        # Apart, so that an upload is answered while long scans are being read.
        self._checking = asyncio.Semaphore(at_once)
        self._reading = asyncio.Semaphore(at_once)

    async def check(self, name: str | None, data: bytes, limits: Limits) -> CheckedFile:
        async with self._checking:
            return await check_file(name, data, limits)

    async def start(
        self, attachment: Attachment, file: CheckedFile, limits: Limits, redactor: Redactor
    ) -> asyncio.Task[None]:
        """Takes over from any earlier reading of the same file."""
        reader = short_id()
        await self._workspace.database.write(attachments.begin_reading, attachment.id, reader)
        self.announce(attachment)
        return self._tasks.spawn(self._supervise(attachment, reader, file, limits, redactor))

    def announce(self, attachment: Attachment) -> None:
        self._bus.announce(attachment.conversation_id, "attachment", attachment.id)

    async def _supervise(
        self, attachment: Attachment, reader: str, file: CheckedFile, limits: Limits, redactor: Redactor
    ) -> None:
        work = asyncio.create_task(self._read(attachment, reader, file, limits))
        try:
            while not (await asyncio.wait([work], timeout=_RENEW_S))[0]:
                if not await self._report(attachment, reader, {}):
                    return
            found, vault = work.result(), self._workspace.vault
            text, sealed = await asyncio.to_thread(text_to_store, found.text, redactor, vault)
            read = attachment.model_copy(update={"used_ocr": found.used_ocr, "left_out": found.left_out})
            await self._workspace.database.write(_finish, read, reader, text, sealed)
        except FileError as error:
            await self._report(attachment, reader, {"status": "failed", "error": str(error), "error_kind": error.kind})
        except BaseException:
            with suppress(StorageError):
                await self._report(attachment, reader, dict(attachments.INTERRUPTED))
            raise
        finally:
            work.cancel()
            await asyncio.gather(work, return_exceptions=True)
            self.announce(attachment)

    async def _read(self, attachment: Attachment, reader: str, file: CheckedFile, limits: Limits) -> FileText:
        async def on_page(done: int) -> None:
            await self._report(attachment, reader, {"pages_done": done})
            self.announce(attachment)

        languages = ocr_languages(self._workspace)
        if file.kind == "text":
            return await read_text(file, limits, languages)
        async with self._reading:
            return await read_text(file, limits, languages, on_page)

    async def _report(self, attachment: Attachment, reader: str, fields: JsonObject) -> bool:
        return await self._workspace.database.write(attachments.report, attachment.id, reader, fields)


def _finish(connection: Connection, attachment: Attachment, reader: str, text: str, sealed: str | None) -> None:
    if attachments.report(connection, attachment.id, reader, {}):
        attachments.set_text(connection, attachment, text, sealed)
