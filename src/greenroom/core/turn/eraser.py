"""Finds a file in recorded requests, and puts a mark in its place."""

import json
import re
from collections.abc import Collection

from greenroom.core.turn import FileRef
from greenroom.core.turn.transcript import Document

_ERASED = "[erased]"
# A request is kept as JSON, within JSON, within JSON; at each level a character gains backslashes.
_QUOTE = r'\\*"'
_WITHIN_A_STRING = r'(?:[^"\\<]++|\\.|<(?!/document>))*+'
_INNER_END = rf"</document>{_WITHIN_A_STRING}(?=</document>)"
_BASE64 = re.compile(r"[A-Za-z0-9+/]{16,}+={0,2}")
#: The Base64 of a file up to this size could be any word.
_TINY_BYTES = 12


class Eraser:
    """Works on JSON text, and changes only what is inside one of its strings."""

    def __init__(self, file: Document | FileRef, namesakes: Collection[str]) -> None:
        """Of a file that is gone, only its name and size are known. `namesakes` are texts to spare under that name."""
        self._file = file
        if isinstance(file, Document):
            inner_ends = f"(?:{_INNER_END}){{0,{(file.text or '').count('</document>')}}}"
        else:
            inner_ends = rf"(?:(?!</document>(?:\\++n)++<document name=){_INNER_END})*+"
        name = "".join(_spellings(character) for character in file.name.replace('"', "'"))
        # By its frame rather than its words, which may have been edited or had secrets masked since.
        self._quoted = re.compile(
            rf"(<document name={_QUOTE}{name}{_QUOTE}>){_WITHIN_A_STRING}{inner_ends}(?:</document>)?"
        )
        self._spared = {spelling for text in namesakes for spelling in _nestings(f"\n{text}\n</document>")}
        self._encoded = file.base64 if isinstance(file, Document) and len(file.data) > _TINY_BYTES else None

    def __call__(self, text: str) -> str:
        if self._encoded:
            text = text.replace(self._encoded, _ERASED)
        elif isinstance(self._file, FileRef) and self._file.size > _TINY_BYTES:
            length = (self._file.size + 2) // 3 * 4
            text = _BASE64.sub(lambda run: _ERASED if _is_whole(run, length) else run[0], text)
        return self._quoted.sub(self._replacement, text)

    def _replacement(self, frame: re.Match[str]) -> str:
        return frame[0] if frame[0][len(frame[1]) :] in self._spared else f"{frame[1]}{_ERASED}</document>"


def _is_whole(run: re.Match[str], length: int) -> bool:
    """A string of its own or the end of a data URL, and so no number and no part of an escape."""
    return len(run[0]) == length and run.string.endswith(('"', ";base64,"), 0, run.start())


def _nestings(text: str) -> set[str]:
    """As a string inside JSON, one to three levels deep."""
    found, level = set[str](), {text}
    for _ in range(3):
        level = {json.dumps(each, ensure_ascii=escaped)[1:-1] for each in level for escaped in (True, False)}
        found |= level
    return found


def _spellings(character: str) -> str:
    escaped = json.dumps(character)[1:-1].replace("\\", r"\\+")
    return re.escape(character) if character.isascii() else f"(?:{character}|{escaped})"
