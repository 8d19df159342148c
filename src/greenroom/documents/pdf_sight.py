"""Finds the characters of a PDF page that no reader sees, by looking at the drawn page."""

import ctypes
import math
from functools import cached_property
from typing import Any

from pypdfium2 import raw

from greenroom.documents.colours import UNSEEN_DIFFERENCE, are_alike

_SCALE = 1.5
_MOST_PIXELS = 8_000_000
_PAPER = (255, 255, 255)

Box = tuple[float, float, float, float]


def bounds_on_page(drawn: Any) -> Box:
    """Those of an object inside a form are in the form's own units."""
    box: Box = drawn.get_bounds()
    form = drawn.container
    while form is not None:
        box, form = form.get_matrix().on_rect(*box), form.container
    return box


class Sight:
    def __init__(self, page: Any, *, is_bare: bool) -> None:
        """A bare page has no picture and no shape that could lie behind a letter or over it."""
        self._page, self._is_bare = page, is_bare
        left, bottom, right, top = page.get_bbox()
        self._left, self._top = left, top
        self._scale = min(_SCALE, (_MOST_PIXELS / max((right - left) * (top - bottom), 1)) ** 0.5)

    def may_miss(self, drawn: Any) -> bool:
        """Of a text object. False spares drawing the page."""
        ink = _ink(drawn)
        return not self._is_bare or ink is None or are_alike(ink, _PAPER)

    def misses(self, text_page: Any, index: int) -> bool:
        """The character leaves no mark, and for a reason: a font that is not installed may leave none either."""
        left, bottom, right, top = text_page.get_charbox(index)
        if right <= left or top <= bottom:
            return False
        scale, image = self._scale, self._image
        # With a little of what is above and below, since a dot fills its box. Beside it, a cover may end.
        x1, y1 = math.ceil((left - self._left) * scale), math.floor((self._top - top) * scale) - 1
        x2, y2 = max(x1 + 1, math.floor((right - self._left) * scale)), math.ceil((self._top - bottom) * scale) + 1
        x1, y1, x2, y2 = max(x1, 0), max(y1, 0), min(x2, image.width), min(y2, image.height)
        if x2 <= x1 or y2 <= y1:
            return False
        levels = image.crop((x1, y1, x2, y2)).getextrema()
        if any(high - low > UNSEEN_DIFFERENCE for low, high in levels):
            return False
        drawn = raw.FPDFText_GetTextObject(text_page.raw, index)
        if (ink := _ink(drawn)) is None or are_alike(ink, [low for low, _ in levels]):
            return True
        places, shapes = self._drawing_order
        later = shapes[places.get(bytes(drawn), len(shapes)) :]
        return any(box[0] <= left and box[1] <= bottom and box[2] >= right and box[3] >= top for box in later)

    @cached_property
    def _image(self) -> Any:
        page = self._page
        return page.render(scale=self._scale, rotation=-page.get_rotation() % 360).to_pil().convert("RGB")

    @cached_property
    def _drawing_order(self) -> tuple[dict[bytes, int], list[Box]]:
        """The page's pictures and shapes, and for each text object how many of them were drawn before it."""
        places: dict[bytes, int] = {}
        shapes: list[Box] = []
        for each in self._page.get_objects():
            if each.type == raw.FPDF_PAGEOBJ_TEXT:
                places[bytes(each.raw)] = len(shapes)
            elif each.type != raw.FPDF_PAGEOBJ_FORM:
                shapes.append(bounds_on_page(each))
        return places, shapes


def _ink(drawn: Any) -> list[int] | None:
    """None for text that is drawn with none."""
    levels = [ctypes.c_uint(0), ctypes.c_uint(0), ctypes.c_uint(0), ctypes.c_uint(255)]
    raw.FPDFPageObj_GetFillColor(drawn, *levels)
    *colour, opacity = (each.value for each in levels)
    is_unpainted = raw.FPDFTextObj_GetTextRenderMode(drawn) == raw.FPDF_TEXTRENDERMODE_INVISIBLE
    return None if is_unpainted or opacity <= UNSEEN_DIFFERENCE else colour
