"""Turns the bytes of a file or a reply into text."""

from contextlib import suppress

_UTF_8 = ("ascii", "utf-8", "utf-8-sig")
#: With every encoding allowed, chardet reads short Windows files as DOS or Baltic ones.
_ENCODINGS = (
    *(*_UTF_8, "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "gb18030", "cp932", "euc_jp", "big5", "cp949"),
)
#: In a line or two, Windows-1250 takes the place of Windows-1252 too often, as in "ecrã" and "naïve".
_FOR_LONGER_TEXT = (*_ENCODINGS, "cp1250")
_LONGER_BYTES = 256


def decode(data: bytes, declared: str | None = None, errors: str = "replace") -> str:
    """A `declared` charset wins, except over valid UTF-8, which servers often label as Latin-1."""
    import chardet

    allowed = _ENCODINGS if len(data) < _LONGER_BYTES else _FOR_LONGER_TEXT
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=allowed, compat_names=False)["encoding"]
    if declared and found not in _UTF_8:
        with suppress(LookupError, ValueError):  # It names no text encoding.
            return data.decode(declared, errors).removeprefix("\ufeff")
    return data.decode(found or "utf-8", errors)
