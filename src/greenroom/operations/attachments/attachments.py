"""Attaching, reading, changing and erasing files."""

import asyncio
from dataclasses import dataclass

from sqlalchemy import Connection

from greenroom.core.errors import ConflictError, ForbiddenError, InputError
from greenroom.core.limits import Limits
from greenroom.core.scope import Scope
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.turn.transcript import Document
from greenroom.core.values import new_id
from greenroom.documents.reading import CheckedFile
from greenroom.operations.attachments.extraction import Extractions, new_attachment
from greenroom.operations.attachments.stored import (
    bytes_to_store,
    edited_text_to_store,
    real_document,
    real_file,
    stored_file,
)
from greenroom.operations.group import OperationGroup
from greenroom.store.chat import attachments, conversations, turns
from greenroom.store.chat.attachments import Attachment
from greenroom.store.cleanup.erasure import erase_copies
from greenroom.workspace.conversation_secrets import conversation_redactor


@dataclass
class Attachments(OperationGroup):
    extractions: Extractions

    async def upload_limits(self, scope: Scope, conversation_id: str) -> Limits:
        """Ask this before reading a file, and pass the answer to `add`."""
        limits = await self.database.read(self._limits, scope, conversation_id)
        if not self.workspace.config.current().uploads:
            raise ForbiddenError("File uploads are switched off. Switch them on in Settings, or set uploads: true.")
        return limits

    async def add(
        self, scope: Scope, conversation_id: str, name: str | None, data: bytes, limits: Limits, wait: bool = False
    ) -> Attachment:
        file = await self.extractions.check(name, data, limits)
        attachment = new_attachment(new_id(), conversation_id, file)
        redactor = await self.database.read(self._redactor, scope, conversation_id)
        masked, sealed = await asyncio.to_thread(bytes_to_store, file, redactor, self.workspace.vault)

        def add(connection: Connection) -> None:
            conversations.get(connection, scope, conversation_id, to_change=True)
            sent = _sent_ids(connection, conversation_id)
            stored = attachments.of_conversation(connection, conversation_id)
            if sum(each.in_context and each.id not in sent for each in stored) >= limits.attachments:
                raise InputError(
                    f"A message can carry {limits.attachments} files. Remove one, or raise limits.attachments."
                )
            attachments.add(connection, attachment, masked, file.preview, sealed)

        await self.database.write(add)
        return await self._extract(scope, attachment, file, limits, wait=wait or file.kind == "text")

    async def set_sent_aside(self, scope: Scope, conversation_id: str) -> None:
        def set_aside(connection: Connection) -> list[Attachment]:
            conversations.get(connection, scope, conversation_id, to_change=True)
            chosen = [each for each in attachments.of_conversation(connection, conversation_id) if each.in_context]
            sent = _sent_ids(connection, conversation_id) if chosen else set()
            earlier = [each for each in chosen if each.id in sent]
            attachments.set_context(connection, [each.id for each in earlier], in_context=False, set_aside=True)
            return earlier

        for attachment in await self.database.write(set_aside):
            self.extractions.announce(attachment)

    async def change(self, scope: Scope, attachment_id: str, in_context: bool | None, text: str | None) -> Attachment:
        def change(connection: Connection) -> Attachment:
            attachment = attachments.get(connection, scope, attachment_id, to_change=True)
            if in_context is not None:
                attachments.set_context(connection, [attachment_id], in_context=in_context)
            if text is not None:
                redactor = self._redactor(connection, scope, attachment.conversation_id)
                stored = edited_text_to_store(connection, attachment, text, redactor, self.workspace.vault)
                attachments.set_text(connection, attachment, *stored)
            return attachments.get(connection, scope, attachment_id)

        changed = await self.database.write(change)
        self.extractions.announce(changed)
        return changed

    async def delete(self, scope: Scope, attachment_id: str) -> None:
        vault = self.workspace.vault

        def as_sent(connection: Connection, attachment: Attachment) -> Document:
            try:
                return real_document(connection, attachment, vault)
            except InputError:  # A lost key must not keep a file from being erased.
                return stored_file(connection, attachment).document(attachment.id, attachment.text)

        def erase(connection: Connection) -> Attachment:
            # Before anything is read, so that no turn begins and no other file is erased meanwhile.
            attachments.lock(connection, attachments.get(connection, scope, attachment_id, to_change=True))
            attachment = attachments.get(connection, scope, attachment_id)
            stored = turns.of_conversation(connection, attachment.conversation_id, brief=True)
            if any(file.id == attachment_id for turn in stored for file in turn.input.files):
                if any(turn.status == "running" for turn in stored):
                    raise ConflictError("A running turn may still record this file. Wait for it to end, or stop it.")
                others = attachments.of_conversation(connection, attachment.conversation_id, with_text=True)
                namesakes = [each for each in others if each.name == attachment.name and each.id != attachment_id]
                texts = {text or "" for each in namesakes for text in (each.text, as_sent(connection, each).text)}
                document = as_sent(connection, attachment)
                erase_copies(connection, scope, attachment.conversation_id, document, vault, texts)
            attachments.remove(connection, attachment)
            return attachment

        self.extractions.announce(await self.database.write(erase))

    async def cancel_extraction(self, scope: Scope, attachment_id: str) -> Attachment:
        def cancel(connection: Connection) -> Attachment:
            attachments.get(connection, scope, attachment_id, to_change=True)
            attachments.cancel_reading(connection, attachment_id)
            return attachments.get(connection, scope, attachment_id)

        cancelled = await self.database.write(cancel)
        self.extractions.announce(cancelled)
        return cancelled

    async def extract_again(self, scope: Scope, attachment_id: str, wait: bool = False) -> Attachment:
        def load(connection: Connection) -> tuple[Attachment, CheckedFile, Limits]:
            attachment = attachments.get(connection, scope, attachment_id, to_change=True)
            limits = self._limits(connection, scope, attachment.conversation_id)
            return attachment, real_file(connection, attachment, self.workspace.vault), limits

        return await self._extract(scope, *await self.database.read(load), wait=wait)

    async def file(self, scope: Scope, attachment_id: str) -> CheckedFile:
        def read(connection: Connection) -> CheckedFile:
            attachment = attachments.get(connection, scope, attachment_id)
            if conversations.get(connection, scope, attachment.conversation_id).mine:
                return real_file(connection, attachment, self.workspace.vault)
            return stored_file(connection, attachment)

        return await self.database.read(read)

    async def _extract(
        self, scope: Scope, attachment: Attachment, file: CheckedFile, limits: Limits, *, wait: bool
    ) -> Attachment:
        redactor = await self.database.read(self._redactor, scope, attachment.conversation_id)
        reading = await self.extractions.start(attachment, file, limits, redactor)
        if wait:
            await asyncio.wait([reading])
        return await self.database.read(attachments.get, scope, attachment.id)

    def _limits(self, connection: Connection, scope: Scope, conversation_id: str) -> Limits:
        """On a team server the operator's limits hold, since these guard the server itself."""
        conversation = conversations.get(connection, scope, conversation_id, to_change=True)
        limits = self.workspace.config.current().limits
        if not scope.is_local:
            return limits
        return limits.overridden_by(self.directory.find(connection, scope, conversation.agent_id).agent.limits)

    def _redactor(self, connection: Connection, scope: Scope, conversation_id: str) -> Redactor:
        conversation = conversations.get(connection, scope, conversation_id, to_change=True)
        return conversation_redactor(connection, scope, self.directory, conversation)


def _sent_ids(connection: Connection, conversation_id: str) -> set[str]:
    stored = turns.of_conversation(connection, conversation_id, brief=True)
    return {file.id for turn in stored for file in turn.input.files}
