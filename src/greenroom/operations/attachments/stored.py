"""A file as it is stored: masked, and if it holds a secret, with the real one encrypted beside it."""

import base64
from dataclasses import replace

from sqlalchemy import Connection

from greenroom.core.errors import ConflictError, InputError
from greenroom.core.secrets import originals
from greenroom.core.secrets.redaction import MASK, Redactor
from greenroom.core.turn.transcript import Document
from greenroom.documents.reading import CheckedFile
from greenroom.store.chat import attachments
from greenroom.store.chat.attachments import Attachment
from greenroom.store.chat.originals import key_lost
from greenroom.store.vault import Vault


def documents_in_context(
    connection: Connection, conversation_id: str, vault: Vault
) -> tuple[list[Document], dict[str, str]]:
    """With real values, and the secrets that they hold."""
    chosen = [
        each for each in attachments.of_conversation(connection, conversation_id, with_text=True) if each.in_context
    ]
    if unread := next((each for each in chosen if each.status == "extracting"), None):
        raise ConflictError(f'The text of "{unread.name}" is still being extracted. Wait for it, or cancel that.')
    documents = [real_document(connection, each, vault) for each in chosen]
    pairs = [(each.text, real.text) for each, real in zip(chosen, documents, strict=True) if each.text != real.text]
    return documents, originals.secrets_in(each for pair in pairs for each in originals.between(*pair, Redactor()))


def real_document(connection: Connection, attachment: Attachment, vault: Vault) -> Document:
    text = real_text(connection, attachment, vault)
    return real_file(connection, attachment, vault).document(attachment.id, text, attachment.left_out)


def all_documents(connection: Connection, conversation_id: str) -> dict[str, Document]:
    """Masked and by id, also those that are out of context."""
    stored = attachments.of_conversation(connection, conversation_id, with_text=True)
    return {each.id: stored_file(connection, each).document(each.id, each.text) for each in stored}


def stored_file(connection: Connection, attachment: Attachment) -> CheckedFile:
    data, preview = attachments.contents(connection, attachment.id)
    return CheckedFile(attachment.name, attachment.kind, attachment.media_type, data, attachment.pages, preview)


def text_to_store(text: str, redactor: Redactor, vault: Vault) -> tuple[str, str | None]:
    """Masked, and sealed if that differs."""
    masked = redactor.text(text)
    return masked, None if masked == text else vault.seal(text)


def edited_text_to_store(
    connection: Connection, attachment: Attachment, edited: str, redactor: Redactor, vault: Vault
) -> tuple[str, str | None]:
    """The masks that the edit kept still stand for their secrets."""
    if MASK.search(edited):
        kept = list(originals.between(attachment.text, real_text(connection, attachment, vault), redactor))
        edited = originals.carried_over(edited, attachment.text, kept)
        for value, name in originals.secrets_in(kept).items():
            redactor.add(value, name)
    return text_to_store(edited, redactor, vault)


def bytes_to_store(file: CheckedFile, redactor: Redactor, vault: Vault) -> tuple[bytes, str | None]:
    """Masking the bytes of any but a text file would break it."""
    if file.kind != "text":
        return file.data, None
    # Latin-1 keeps every byte as it is, whatever the file's own encoding.
    masked = redactor.text(file.data.decode("latin-1")).encode("latin-1")
    return masked, None if masked == file.data else vault.seal(base64.b64encode(file.data).decode())


def real_text(connection: Connection, attachment: Attachment, vault: Vault) -> str | None:
    sealed = attachments.sealed_text(connection, attachment.id)
    return _opened(sealed, attachment, vault) if sealed else attachment.text


def real_file(connection: Connection, attachment: Attachment, vault: Vault) -> CheckedFile:
    masked, sealed = stored_file(connection, attachment), attachments.sealed_data(connection, attachment.id)
    return replace(masked, data=base64.b64decode(_opened(sealed, attachment, vault))) if sealed else masked


def _opened(sealed: str, attachment: Attachment, vault: Vault) -> str:
    try:
        return vault.unseal(sealed)
    except InputError:
        raise key_lost(f'"{attachment.name}" holds secrets', "remove the file and attach it again") from None
