"""What a file is, judged by its content."""

import io
import re
import unicodedata
from typing import Literal, TypeAlias

from greenroom.core.json import jsontext
from greenroom.documents.errors import FileError, damaged, locked
from greenroom.project import textfile

Kind: TypeAlias = Literal["image", "pdf", "docx", "xlsx", "xls", "pptx", "odt", "ods", "odp", "text"]

OFFICE_TYPES: dict[Kind, str] = {
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "xls": "application/vnd.ms-excel",
    "pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
    "odt": "application/vnd.oasis.opendocument.text",
    "ods": "application/vnd.oasis.opendocument.spreadsheet",
    "odp": "application/vnd.oasis.opendocument.presentation",
}
#: Browsers draw these and model providers take them. Other images are shown and sent as a JPEG.
WEB_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")

_SIGNATURES = {
    rb"\x89PNG": "image/png",
    rb"\xff\xd8\xff": "image/jpeg",
    rb"GIF8[79]a": "image/gif",
    rb"RIFF....WEBP": "image/webp",
    rb"II[*+]\0|MM\0[*+]": "image/tiff",
    rb"BM....\0\0\0\0": "image/bmp",
    rb"\0...ftypavi[fs]": "image/avif",
    rb"\0...ftyp(hei[cmsx]|hev[cx]|m[is]f1)": "image/heic",
    # Some servers put blank lines or a byte order mark before a PDF's header.
    rb"(\xef\xbb\xbf)?[\s\0]*%PDF-": "application/pdf",
}
_MAIN_PARTS: dict[Kind, str] = {
    "docx": r"word/document\d*\.xml",
    "xlsx": r"xl/workbook\.xml",
    "pptx": r"ppt/presentation\.xml",
}
_MARKUP = {
    r"(<\?xml[^>]*>\s*)?(<![^>]*>\s*)*<svg[\s>]": "image/svg+xml",
    r"<!doctype html|<html[\s>]": "text/html",
}
# Any text is valid Markdown and valid CSV, so here only the name can tell.
_BY_SUFFIX = {"md": "text/markdown", "markdown": "text/markdown", "csv": "text/csv"}
_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_SAMPLE = 8192
_LONGEST_NAME = 200


def clean_name(name: str | None) -> str:
    """Without folders, and without characters that could break a line or disguise the suffix."""
    last = re.split(r"[/\\]", unicodedata.normalize("NFC", name or ""))[-1]
    shown = "".join(c if c.isprintable() else " " if c.isspace() else "" for c in last).strip()
    if len(shown) > _LONGEST_NAME:
        shown = f"{shown[: _LONGEST_NAME - 21]}…{shown[-20:]}"
    return shown if shown.strip(".") else "file"


def identify(name: str, data: bytes) -> tuple[Kind, str]:
    """The kind and the media type. Raises FileError for a file that cannot be attached."""
    for signature, media_type in _SIGNATURES.items():
        if re.match(signature, data[:1024], re.DOTALL):
            return "pdf" if media_type == "application/pdf" else "image", media_type
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        kind = _archive_kind(name, data) if data.startswith(b"PK") else _old_office_kind(name, data)
        return kind, OFFICE_TYPES[kind]
    media_type = _text_type(name, textfile.decode(data))
    decode_text(name, data)  # A damaged file is refused now, before it is stored.
    return "text", media_type


def decode_text(name: str, data: bytes) -> str:
    try:
        return textfile.decode(data, "strict")
    except UnicodeDecodeError:
        raise damaged(name, "text file") from None


def offered_type(kind: Kind, media_type: str, pages: int | None) -> str:
    """The type under which an agent is offered the file."""
    if kind == "image" and media_type not in WEB_IMAGES and pages == 1:
        return "image/jpeg"
    return "text/plain" if media_type == "image/svg+xml" else media_type


def _archive_kind(name: str, data: bytes) -> Kind:
    import zipfile

    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        members = archive.namelist()
        stated = archive.open("mimetype").read(100) if "mimetype" in members else b""
    except Exception:  # each way of packing has its own exceptions for broken input
        raise damaged(name, "office file or archive") from None
    for kind, main_part in _MAIN_PARTS.items():
        if any(re.fullmatch(main_part, member) for member in members):
            return kind
    if "xl/workbook.bin" in members:
        raise _save_as(name, "a binary Excel workbook", ".xlsx")
    for kind, media_type in OFFICE_TYPES.items():
        if stated.startswith(media_type.encode()):
            return kind
    raise _unsupported(name)


def _old_office_kind(name: str, data: bytes) -> Kind:
    """By the names of its streams. No reader that was tried gets an old document or presentation right."""

    def has(stream: str) -> bool:
        return f"{stream}\0".encode("utf-16-le") in data

    if has("EncryptedPackage"):
        raise locked(name)
    if has("PowerPoint Document"):
        raise _save_as(name, "in PowerPoint's old format", ".pptx or PDF")
    if has("WordDocument"):
        raise _save_as(name, "in Word's old format", ".docx or PDF")
    if has("Workbook"):
        return "xls"
    raise _save_as(name, "in an old Office format", ".docx, .xlsx, .pptx or PDF")


def _save_as(name: str, what: str, formats: str) -> FileError:
    return FileError("unreadable", f'"{name}" is {what}. Save it as {formats}, and attach that.')


def _text_type(name: str, text: str) -> str:
    sample = text[:_SAMPLE]
    if len(_CONTROL.findall(sample)) > len(sample) / 50:
        raise _unsupported(name)
    start = text.lstrip()[:1024]
    if not start:
        raise FileError("unreadable", f'"{name}" is empty. Check that it was saved, then attach it again.')
    if start[0] in "{[" and jsontext.is_json(text):
        return "application/json"
    for pattern, media_type in _MARKUP.items():
        if re.match(pattern, start, re.IGNORECASE):
            return media_type
    return _BY_SUFFIX.get(name.rpartition(".")[2].lower(), "text/plain")


def _unsupported(name: str) -> FileError:
    return FileError(
        "unreadable",
        f'"{name}" is not a type that can be attached. Use an image, a PDF, an office file or a text file.',
    )
