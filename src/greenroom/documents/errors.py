from typing import Literal, TypeAlias

from greenroom.core.errors import InputError

FileErrorKind: TypeAlias = Literal["unreadable", "limit", "no_ocr", "no_language_data", "no_text", "interrupted"]


class FileError(InputError):
    """Why a file, or its text, cannot be read."""

    def __init__(self, kind: FileErrorKind, message: str) -> None:
        super().__init__(message)
        self.kind: FileErrorKind = kind


def damaged(name: str, what: str) -> FileError:
    return FileError("unreadable", f'"{name}" is a truncated or damaged {what}. Save or download it again.')


def locked(name: str) -> FileError:
    return FileError("unreadable", f'"{name}" is password-protected. Save a copy without the password and attach that.')


def too_large(name: str, limit: int) -> FileError:
    size = f"{limit / 1e6:g} MB" if limit >= 1e6 else f"{limit:,} bytes"
    return FileError(
        "limit", f"{name} is over the limit of {size}. Use a smaller one, or raise limits.attachment_bytes."
    )


def too_many_pages(name: str, pages: int, limit: int) -> FileError:
    return FileError(
        "limit", f'"{name}" has {pages} pages, over the limit of {limit}. Split it, or raise limits.attachment_pages.'
    )
