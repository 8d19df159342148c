"""Text files as editors really save them."""

import errno
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from greenroom.core import encodings
from greenroom.core.errors import InputError


def decode(data: bytes, errors: str = "replace") -> str:
    """Line ends become LF."""
    return encodings.decode(data, errors=errors).replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from None


def write_text(path: Path, text: str) -> None:
    """A file with CRLF keeps it."""
    write_pieces(path, [text], keeps_line_ends=True)


def write_pieces(path: Path, pieces: Iterable[str], *, keeps_line_ends: bool = False) -> None:
    """By rename, so that a crash or a full disk leaves the old file whole."""
    path = path.resolve() if path.is_symlink() else path
    draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        exists = path.exists()
        crlf = keeps_line_ends and exists and b"\r\n" in path.read_bytes().replace(b"\0", b"")
        with draft.open("w", encoding="utf-8", newline="\r\n" if crlf else "\n") as file:
            file.writelines(pieces)
        if exists:
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise InputError(
            f"{path}: cannot be written ({error.strerror}). The file is as it was. {remedy(error)}"
        ) from None


def remedy(error: OSError) -> str:
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return "Free some space, then retry." if is_full else "Check the path and its permissions."
