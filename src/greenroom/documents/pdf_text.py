"""The text layer of a PDF page, with positions. PDFium's plain text has no columns, and reads 10⁶ as 106."""

import ctypes
import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from pypdfium2 import raw

from greenroom.documents.layout import Piece
from greenroom.documents.notation import Script, scripted
from greenroom.documents.pdf_sight import Sight
from greenroom.documents.symbol_fonts import UNKNOWN, in_unicode

# PDFium puts one of these in place of a hyphen that ends a line.
_HYPHENS = ("\x02", "\ufffe")
# Raised and lowered characters are smaller than this share of their line's.
_SCRIPT_SIZE = 0.87
_SMALLEST_LEGIBLE_PT = 1.2


class _Look(NamedTuple):
    """What the characters of one text object share."""

    degrees: int
    size: float
    baseline: float
    is_invisible: bool
    may_be_unseen: bool


class _Char(NamedTuple):
    text: str
    left: float
    right: float
    look: _Look
    follows_space: bool
    number: int
    is_unseen: bool = False


#: Where a line lies, and from where to where it runs.
Rule = tuple[float, float, float]


class Rules(NamedTuple):
    """The lines drawn on a page, sorted."""

    upright: list[Rule]
    level: list[Rule]


@dataclass
class TextLayer:
    #: By the angle at which they are written, each in a frame in which it is upright.
    pieces: dict[int, list[Piece]] = field(default_factory=dict)
    has_hidden_text: bool = False
    is_earlier_ocr: bool = False


def text_layer(page: Any, rules: Rules, sight: Sight, *, is_scan: bool) -> TextLayer:
    """A scan's invisible text is its earlier OCR."""
    layer = TextLayer()
    run: list[_Char] = []
    anchor: _Char | None = None

    def end_piece() -> None:
        if seen := [char for char in run if not char.is_unseen]:
            layer.pieces.setdefault(seen[0].look.degrees, []).append(_piece(seen, rules))
        run.clear()

    for char in _in_reading_order(page, sight):
        # Unseen words stay in their line until it ends, or the gap would pass for one between columns.
        if char.look.is_invisible and not is_scan:
            char = char._replace(is_unseen=True)
        elif run and run[-1].is_unseen:
            char = char._replace(follows_space=True)
        layer.has_hidden_text |= char.is_unseen
        layer.is_earlier_ocr |= char.look.is_invisible and not char.is_unseen
        if anchor and not _continues(anchor, run[-1], char, rules):
            end_piece()
        if not (run and anchor) or char.look.size >= _SCRIPT_SIZE * anchor.look.size:
            anchor = char
        run.append(char)
    end_piece()
    return layer


def upright(degrees: int, left: float, bottom: float, right: float, top: float) -> tuple[float, float, float]:
    """A box's left, right and middle height, as seen by one who reads text of that angle."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    x, y = (left + right) / 2, (bottom + top) / 2
    middle, half = x * cos + y * sin, (abs(cos) * (right - left) + abs(sin) * (top - bottom)) / 2
    return middle - half, middle + half, x * sin - y * cos


def _in_reading_order(page: Any, sight: Sight) -> Iterator[_Char]:
    """PDFium finds the order and the spaces only of text that is upright, so the page is turned for the rest."""
    rotation, chars = page.get_rotation(), _chars(page, sight)
    others = {char.look.degrees for char in chars} & {0, 90, 180, 270} - {rotation}
    yield from (char for char in chars if char.look.degrees not in others)
    for degrees in sorted(others):
        page.set_rotation(degrees)
        yield from _chars(page, sight, degrees)
    page.set_rotation(rotation)


def _chars(page: Any, sight: Sight, only_degrees: int | None = None) -> list[_Char]:
    text_page = page.get_textpage()
    words: list[list[_Char]] = []
    for char in _chars_on(text_page, page, sight, only_degrees):
        if char.follows_space or not words or char.look is not words[-1][-1].look:
            words.append([])
        words[-1].append(char)

    def is_unseen(word: list[_Char]) -> bool:
        if (look := word[0].look).size < _SMALLEST_LEGIBLE_PT:
            return True
        # Looking at every character would double the time that a page takes.
        return look.may_be_unseen and any(sight.misses(text_page, char.number) for char in word[len(word) // 2 :: 4])

    chars: list[_Char] = []
    for word in words:
        chars += [char._replace(is_unseen=True) for char in word] if is_unseen(word) else word
    text_page.close()
    return chars


def _chars_on(text_page: Any, page: Any, sight: Sight, only_degrees: int | None) -> Iterator[_Char]:
    handle, (page_left, page_bottom, page_right, page_top) = text_page.raw, page.get_bbox()
    box, look, last_object, follows_space = raw.FS_RECTF(), _Look(-1, 1, 0, False, False), b"", False
    for index in range(text_page.count_chars()):
        code = raw.FPDFText_GetUnicode(handle, index)
        text = chr(code) if 0 < code < 0x110000 else UNKNOWN
        if code >> 8 == 0xF0:
            text = in_unicode(text, _font_family(handle, index))
        if text.isspace():
            follows_space = follows_space or text not in "\r\n"
            continue
        drawn = raw.FPDFText_GetTextObject(handle, index)
        if (address := bytes(drawn)) != last_object:
            look, last_object = _look(handle, index, drawn, sight), address
        if only_degrees not in (None, look.degrees):
            continue
        raw.FPDFText_GetLooseCharBox(handle, index, box)
        left, bottom, right, top = box.left, box.bottom, box.right, box.top
        if right < page_left or left > page_right or top < page_bottom or bottom > page_top:
            continue
        if look.degrees:
            left, right, _ = upright(look.degrees, left, bottom, right, top)
        yield _Char("-" if text in _HYPHENS else text, left, right, look, follows_space, index)
        follows_space = False


def _look(handle: Any, index: int, drawn: Any, sight: Sight) -> _Look:
    raw.FPDFText_GetMatrix(handle, index, matrix := raw.FS_MATRIX())
    raw.FPDFText_GetLooseCharBox(handle, index, box := raw.FS_RECTF())
    raw.FPDFText_GetCharOrigin(handle, index, x := ctypes.c_double(), y := ctypes.c_double())
    stated = raw.FPDFText_GetFontSize(handle, index)
    degrees = round(math.degrees(math.atan2(matrix.b * stated, matrix.a * stated)) / 15) * 15 % 360
    size, height = abs(stated) * math.hypot(matrix.c, matrix.d), box.top - box.bottom
    # A font that is drawn with shapes has units of its own, so its stated size says nothing.
    if not height / 4 < size < 4 * max(height, box.right - box.left):
        size = max(height, 1)
    baseline = upright(degrees, x.value, y.value, x.value, y.value)[2]
    is_invisible = raw.FPDFTextObj_GetTextRenderMode(drawn) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
    return _Look(degrees, size, baseline, is_invisible, sight.may_miss(drawn))


def _font_family(handle: Any, index: int) -> str:
    """From a name such as ABCDEF+Wingdings-Regular or SymbolMT."""
    raw.FPDFText_GetFontInfo(handle, index, name := ctypes.create_string_buffer(256), len(name), None)
    return name.value.decode("latin-1").rpartition("+")[2].partition("-")[0].removesuffix("MT")


def _continues(anchor: _Char, last: _Char, char: _Char, rules: Rules) -> bool:
    """`anchor` is the last character that was not raised or lowered."""
    size = char.look.size
    if char.look is not anchor.look:
        smaller, size = sorted((anchor.look.size, size))
        most_shift = (0.7 if smaller < _SCRIPT_SIZE * size else 0.3) * size
        if char.look.degrees != last.look.degrees or abs(char.look.baseline - anchor.look.baseline) > most_shift:
            return False
    gap = max(char.left - last.right, last.left - char.right)
    if gap < 0.3 * size:
        return True
    if gap > size or (gap > 0.65 * size and last.text.isdigit() and char.text.isdigit()):
        return False
    between = _between(rules.upright, last.right, char.left)
    return bool(char.look.degrees) or not any(bottom < -char.look.baseline < top for _, bottom, top in between)


def _piece(chars: list[_Char], rules: Rules) -> Piece:
    body = max(chars, key=lambda char: char.look.size)
    size, left, right = body.look.size, min(char.left for char in chars), max(char.right for char in chars)
    # Those that cross the letters and end with them: a line that strikes out, or a fraction's bar.
    level = (
        []
        if body.look.degrees
        else _between(rules.level, 0.15 * size - body.look.baseline, 0.45 * size - body.look.baseline)
    )
    bars = [(start, end) for _, start, end in level if start > left - size / 2 and end < right + size / 2]

    def manner(char: _Char) -> tuple[Script | None, bool]:
        is_barred = bool(bars) and any(start < (char.left + char.right) / 2 < end for start, end in bars)
        rise = (
            (body.look.baseline - char.look.baseline) / size if 0.4 * size < char.look.size < _SCRIPT_SIZE * size else 0
        )
        return "super" if rise > 0.15 else "sub" if rise < -0.08 else None, is_barred

    parts: list[str] = []
    for (script, is_barred), run in groupby(chars, manner):
        text = "".join(" " + char.text if char.follows_space else char.text for char in run)
        if script == "sub" and is_barred and parts:
            parts[-1] = f"{parts[-1].rstrip()}/{scripted(text.strip(), script)}"
        elif script:
            parts.append(scripted(text, script))
        else:
            parts.append(text.replace(text.strip(), f"~~{text.strip()}~~") if is_barred else text)
    # PDFium gives a character beyond U+FFFF as two halves.
    whole = "".join(parts).strip().encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    spaces = [(before.right, char.left) for before, char in pairwise(chars) if char.follows_space]
    return Piece(whole, left, right, body.look.baseline, size, spaces)


def _between(rules: list[Rule], low: float, high: float) -> list[Rule]:
    return rules[bisect_left(rules, (low,)) : bisect_left(rules, (high,))]
