"""Finds what a large text or value has in common with earlier ones, as each request has with the one before."""

import hashlib
from collections.abc import Iterator

from greenroom.core.json.deferred import Deferred
from greenroom.core.values import Json

#: Looking for repeats in a shorter text costs more than it saves.
LARGE = 8192
DIGEST_BYTES = 16
_USUAL_PIECE = 4096
_LONG_STRING = 64


def cut(data: bytes) -> Iterator[bytes]:
    """The content decides where, so an insertion changes only the pieces around it. No UTF-8 character is split."""
    from pyfastcdc import FastCDC

    start = 0
    for chunk in FastCDC(_USUAL_PIECE).cut_buf(data):
        end = chunk.offset + chunk.length
        while end < len(data) and data[end] & 0xC0 == 0x80:
            end += 1
        if end > start:
            yield data[start:end]
            start = end


def digest(piece: bytes, key: bytes = b"") -> bytes:
    return hashlib.blake2b(piece, key=key, digest_size=DIGEST_BYTES).digest()


class SeenTexts:
    """Counts what is new in each text, and holds none of them."""

    def __init__(self) -> None:
        self._digests: set[bytes] = set()

    def compare(self, text: str) -> tuple[int, list[bytes]]:
        """How much of it is new, and what to `remember` if it is kept."""
        if len(text) < LARGE:
            return len(text), []
        pieces = [(digest(piece), len(piece)) for piece in cut(text.encode(errors="replace"))]
        return sum(size for name, size in pieces if name not in self._digests), [name for name, _ in pieces]

    def remember(self, digests: list[bytes]) -> None:
        self._digests.update(digests)


class HeldTexts:
    """Keeps JSON texts in memory, with each piece once."""

    def __init__(self) -> None:
        self._pieces: dict[bytes, bytes] = {}

    def hold(self, text: str) -> Deferred:
        pieces = [self._pieces.setdefault(piece, piece) for piece in cut(text.encode())]
        return Deferred(lambda: b"".join(pieces).decode())


class SharedStrings:
    """Has values that must stay plain use one copy of each long string."""

    def __init__(self) -> None:
        self._strings: dict[str, str] = {}

    def repeated(self, value: Json) -> int:
        """How many of its characters are held already."""
        if isinstance(value, dict | list):
            return sum(map(self.repeated, value.values() if isinstance(value, dict) else value))
        return len(value) if isinstance(value, str) and value in self._strings else 0

    def share(self, value: Json) -> Json:
        """An equal value."""
        if isinstance(value, dict):
            return {key: self.share(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.share(item) for item in value]
        return (
            self._strings.setdefault(value, value) if isinstance(value, str) and len(value) >= _LONG_STRING else value
        )
