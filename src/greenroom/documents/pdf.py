"""PDFs, page by page: the text layer where a page has one, OCR where it is a scan. Runs in the child process."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import pypdfium2
from pypdfium2 import raw

from greenroom.documents.errors import damaged, locked, too_many_pages
from greenroom.documents.images import as_jpeg
from greenroom.documents.job import Job, PageText
from greenroom.documents.layout import Layout
from greenroom.documents.ocr import Ocr
from greenroom.documents.pdf_annotations import filled_in
from greenroom.documents.pdf_grid import with_whole_cells
from greenroom.documents.pdf_sight import Sight, bounds_on_page
from greenroom.documents.pdf_text import Rules, text_layer
from greenroom.documents.symbol_fonts import UNKNOWN

_OCR_DPI = 250
_OCR_PIXELS = 16_000_000
_PREVIEW_SIDE = 1000
# A scanner's stamp, a header or a page number is shorter than this.
_FEW_CHARS = 200
# Shares of the page that pictures cover.
_ICON_SHARE = 0.002
_SCAN_SHARE = 0.15
_LARGE_SHARE = 0.4
_PICTURE_TO_TEXT = 10
_BOX_SEGMENTS = 6
_THICKEST_RULE = 2.5
_OUTLINED_GLYPHS = 50


class PdfReader:
    def __init__(self, job: Job, data: bytes) -> None:
        # PDFium repairs a file that was cut short, and silently drops the pages that are gone.
        if b"%%EOF" not in data.rstrip(b"\0\r\n\t ")[-4096:]:
            raise damaged(job.name, "PDF")
        try:
            self._pdf = pypdfium2.PdfDocument(data)
        except pypdfium2.PdfiumError as error:
            if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
                raise locked(job.name) from None
            raise
        self._job = job
        self._layout = Layout()
        self._pdf.init_forms()
        self._left_out = {"attached files"} if self._pdf.count_attachments() else set()
        if self._pdf.get_formtype() == raw.FORMTYPE_XFA_FULL:
            self._left_out.add("an XFA form, which must first be printed to PDF")
        self.pages: int | None = len(self._pdf)
        if len(self._pdf) > job.most_pages:
            raise too_many_pages(job.name, len(self._pdf), job.most_pages)

    def check(self) -> bytes | None:
        first = self._pdf[0]
        return as_jpeg(first.render(scale=_PREVIEW_SIDE / max(first.get_size())).to_pil())

    def read(self) -> Iterator[PageText]:
        ocr = Ocr(self._job)
        for page in self._pdf:
            yield self._page_text(page, ocr)
            page.close()

    def _page_text(self, page: Any, ocr: Ocr) -> PageText:
        drawn = _drawn(page)
        left_out = set(self._left_out)
        sight = Sight(page, is_bare=not drawn.areas)
        layer = text_layer(page, drawn.rules, sight, is_scan=drawn.picture_share > _SCAN_SHARE)
        by_angle = sorted(layer.pieces.items(), key=lambda item: -sum(len(piece.text) for piece in item[1]))
        (degrees, main), *turned = by_angle or [(page.get_rotation(), [])]
        values = list(filled_in(page, degrees, left_out))
        if sum(len(piece.text) == 1 and _is_wide(piece.text) for piece in main) > len(main) / 2:
            # Chinese or Japanese that runs downwards has no rows, and is drawn in the order in which it is read.
            main = [replace(main[0], text="".join(piece.text for piece in main))]
        elif degrees == 0 and not values:
            main = with_whole_cells(main, drawn.rules)
        text = "\n\n".join([self._layout.text(main, values), *(Layout().text(pieces) for _, pieces in turned)]).strip()
        pieces = [*values, *(piece for _, each in by_angle for piece in each)]
        if layer.has_hidden_text:
            left_out.add("hidden text")
        width, height = page.get_size()
        text_share = sum((piece.right - piece.left) * piece.size for piece in pieces) / (width * height)
        words = " ".join(piece.text for piece in pieces)
        is_garbled = _is_garbled(words)
        if_in_doubt = not (self._job.language_problem or layer.is_earlier_ocr)
        if is_garbled or _needs_ocr(drawn, words, text_share, if_in_doubt=if_in_doubt):
            scale = min(_OCR_DPI / 72, (_OCR_PIXELS / (width * height)) ** 0.5)
            seen = ocr.read(page.render(scale=scale, grayscale=True).to_pil())
            if is_garbled and not seen.text:
                left_out.add("text in an unreadable font")
            if is_garbled or _letters(seen.text) > 1.1 * _letters(words):
                # The layer is exact, so whatever of it OCR misread is kept too.
                flat = " ".join(seen.text.split())
                missed = [] if is_garbled else [piece.text for piece in pieces if piece.text not in flat]
                return PageText("\n".join([seen.text, *missed]), True, sorted({*left_out, *seen.left_out}))
        if drawn.picture_share > _ICON_SHARE and not layer.is_earlier_ocr:
            left_out.add("pictures")
        if drawn.squares > 1 and not values:
            left_out.add("the state of drawn check boxes")
        if any(each == UNKNOWN or unicodedata.category(each) == "Co" for each in words):
            left_out.add("symbols")
        if drawn.curves > _OUTLINED_GLYPHS:
            left_out.add("drawings")
        return PageText(text, left_out=sorted(left_out))


@dataclass
class _Drawn:
    """What a page holds besides text."""

    picture_share: float = 0
    #: Pictures, and paths that are wider than a rule.
    areas: int = 0
    paths: int = 0
    #: Paths that are more than a rule or a box.
    curves: int = 0
    #: Paths of the size and shape of a check box.
    squares: int = 0
    rules: Rules = field(default_factory=lambda: Rules([], []))


def _drawn(page: Any) -> _Drawn:
    drawn, (width, height) = _Drawn(), page.get_size()
    for each in page.get_objects(filter=(raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH)):
        left, bottom, right, top = bounds_on_page(each)
        drawn.areas += min(right - left, top - bottom) > _THICKEST_RULE
        if each.type == raw.FPDF_PAGEOBJ_IMAGE:
            drawn.picture_share += (right - left) * (top - bottom) / (width * height)
        else:
            drawn.paths += 1
            drawn.squares += 7 < right - left < 15 and abs((right - left) - (top - bottom)) < 0.3
            drawn.curves += raw.FPDFPath_CountSegments(each) > _BOX_SEGMENTS
            drawn.rules.upright.extend([(left, bottom, top), (right, bottom, top)])
            if top - bottom < _THICKEST_RULE < right - left:
                drawn.rules.level.append(((bottom + top) / 2, left, right))
    for rules in drawn.rules:
        rules.sort()
    return drawn


def _needs_ocr(drawn: _Drawn, words: str, text_share: float, *, if_in_doubt: bool) -> bool:
    """A scan with a long stamp is in doubt, since a cover or a slide looks the same."""
    if not words:
        return bool(drawn.picture_share or drawn.paths)
    if len(words) < _FEW_CHARS:
        return drawn.picture_share > _SCAN_SHARE or (if_in_doubt and drawn.paths > _OUTLINED_GLYPHS)
    return if_in_doubt and drawn.picture_share > max(_LARGE_SHARE, _PICTURE_TO_TEXT * text_share)


def _is_garbled(layer: str) -> bool:
    """As from a font with no map from its glyphs to characters."""
    return sum(c == UNKNOWN or not (c.isprintable() or c.isspace()) for c in layer) > len(layer) / 4


def _is_wide(character: str) -> bool:
    return unicodedata.east_asian_width(character) in "WF"


def _letters(text: str) -> int:
    return sum(map(str.isalnum, text))
