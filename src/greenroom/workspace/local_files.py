"""Files named on the command line or in a test file."""

import asyncio
import logging
import os
from collections.abc import Sequence
from pathlib import Path

from greenroom.core.errors import InputError
from greenroom.core.limits import Limits
from greenroom.core.turn.transcript import Document
from greenroom.core.values import new_id
from greenroom.documents.errors import FileError
from greenroom.documents.languages import Languages, find_languages
from greenroom.documents.reading import check_file, read_text
from greenroom.workspace.workspace import Workspace


async def read_documents(workspace: Workspace, paths: Sequence[Path], limits: Limits) -> list[Document]:
    """Each with its type judged by content and its text extracted. Raises InputError."""
    return [
        await document_from(workspace, path.name, await asyncio.to_thread(_read, path, limits), limits)
        for path in paths
    ]


async def document_from(workspace: Workspace, name: str, data: bytes, limits: Limits) -> Document:
    """A whole file that gives no text is no error here: the agent may take it as it is."""
    file = await check_file(name, data, limits)
    try:
        found = await read_text(file, limits, ocr_languages(workspace))
    except FileError as error:
        if error.kind not in ("no_text", "no_ocr", "no_language_data"):
            raise
        if error.kind != "no_text":
            logging.getLogger("greenroom").warning("%s: %s", file.name, error)
        return file.document(new_id(), None)
    return file.document(new_id(), found.text, found.left_out)


def ocr_languages(workspace: Workspace) -> Languages:
    config = workspace.config.current()
    chosen = workspace.folder / os.path.expanduser(config.ocr_data) if config.ocr_data else None  # noqa: PTH111
    return find_languages(config.ocr_languages, chosen, own_language_folder(workspace))


def own_language_folder(workspace: Workspace) -> Path:
    """One for all projects, unless the user has named the data folder."""
    is_one_of_many = workspace.home.parent.name == "projects" and not os.environ.get("GREENROOM_HOME")
    return (workspace.home.parent.parent if is_one_of_many else workspace.home) / "tessdata"


def _read(path: Path, limits: Limits) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(limits.attachment_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from None
