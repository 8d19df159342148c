"""Files named on the command line or in a test file."""

from collections.abc import Sequence
from pathlib import Path

from greenroom.core.errors import InputError
from greenroom.core.limits import Limits
from greenroom.core.transcript import Document
from greenroom.workspace.workspace import Workspace


async def read_documents(workspace: Workspace, paths: Sequence[Path], limits: Limits) -> list[Document]:
    """Each with its type judged by content and its text extracted. Raises InputError."""
    raise InputError("Files cannot be read yet.")
