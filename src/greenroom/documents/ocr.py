"""The words in a picture. Runs in the child process."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

from PIL import Image, ImageChops, ImageFilter, ImageOps, ImageStat

from greenroom.documents.errors import FileError
from greenroom.documents.job import Job, PageText
from greenroom.documents.layout import Layout, Piece

# Screen text is about half the size at which Tesseract reads best.
_ENLARGE_BELOW_PIXELS = 2_500_000
_MOST_PIXELS = 16_000_000
_LONGEST_SIDE = 30_000
_SURE = 75
_NOISE = 45
_STRAY_CHARS = 3
_TURNS = (Image.Transpose.ROTATE_270, Image.Transpose.ROTATE_90, Image.Transpose.ROTATE_180)


class _Reading(NamedTuple):
    pieces: list[Piece]
    confidence: float
    #: Characters in the words that Tesseract is sure of.
    sure_chars: int
    has_doubts: bool = False
    has_raised: bool = False


class _Word(NamedTuple):
    piece: Piece
    confidence: float
    has_raised: bool


class Ocr:
    """Tesseract, and what makes a screenshot or a photo readable to it."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._layout = Layout()

    def read(self, image: Image.Image) -> PageText:
        """Empty where the image has no words. The way up is the one that reads best."""
        best = _Reading([], 0, 0)
        for page in _versions(_sized(image.convert("L"))):
            best = max(best, self._attempt(page), key=lambda reading: reading.sure_chars)
            if best.confidence >= _SURE and best.sure_chars > _STRAY_CHARS:
                break
        if best.confidence < _NOISE or best.sure_chars <= 1:
            return PageText("", used_ocr=True)
        lacks = {
            "words that OCR could not make out": best.has_doubts,
            "superscripts, which OCR misreads (10⁶ as 108)": best.has_raised,
        }
        return PageText(self._layout.text(best.pieces), True, [what for what, is_so in lacks.items() if is_so])

    def _attempt(self, page: Image.Image) -> _Reading:
        rules = _rules(page)
        # Tesseract takes a grid for a picture, and its search for columns drops the short numbers in a table's cells.
        words = self._words(page if rules is None else ImageChops.lighter(page, rules), as_rows=rules is not None)
        chars = sum(len(word.piece.text) for word in words)
        return _Reading(
            _pieces(words, rules),
            sum(len(word.piece.text) * word.confidence for word in words) / chars if chars else 0,
            sum(len(word.piece.text) for word in words if word.confidence >= _SURE),
            any(word.confidence < _NOISE for word in words),
            any(word.has_raised for word in words),
        )

    def _words(self, page: Image.Image, *, as_rows: bool) -> list[_Word]:
        api = self._api
        from tesserocr import PSM, RIL, iterate_level

        api.SetPageSegMode(PSM.SINGLE_BLOCK if as_rows else PSM.AUTO)
        api.SetImageBytes(page.tobytes(), page.width, page.height, 1, page.width)
        if not api.GetUTF8Text().strip():
            return []
        words, slopes = [], []
        for each in iterate_level(api.GetIterator(), RIL.WORD):
            if each.Empty(RIL.WORD) or not (text := each.GetUTF8Text(RIL.WORD).strip()):
                continue
            left, _, right, _ = box = each.BoundingBox(RIL.WORD)
            (x1, y1), (x2, y2) = each.Baseline(RIL.TEXTLINE)
            slope = (y2 - y1) / max(x2 - x1, 1)
            slopes.append(slope)
            piece = Piece(text, left, right, y1 + slope * (left - x1), each.RowAttributes()["row_height"])
            words.append(_Word(piece, each.Confidence(RIL.WORD), _has_raised(page.crop(box))))
        # On a page that lies askew, the two ends of a row are at different heights.
        skew = median(slopes or [0])
        for word in words:
            word.piece.baseline -= skew * word.piece.left
        return words

    @cached_property
    def _api(self) -> Any:
        job = self._job
        try:
            import tesserocr
        except ImportError:
            raise FileError("no_ocr", "OCR failed: Tesseract is missing. Install the tesserocr package.") from None
        if job.language_problem:
            raise FileError("no_language_data", f"OCR failed: {job.language_problem}")
        try:
            return tesserocr.PyTessBaseAPI(path=job.language_folder, lang=job.languages)
        except RuntimeError:
            raise FileError(
                "no_language_data",
                f'OCR failed: the language data for "{job.languages}" is damaged. Replace its .traineddata file.',
            ) from None


def _has_raised(word: Image.Image) -> bool:
    """A mark that ends well above the others, and is taller than a quote, a star or a degree sign."""
    ink = word.point(lambda level: 255 * (level < 128))
    columns = bytes(ink.getprojection()[0])
    boxes = (ink.crop((run.start(), 0, run.end(), ink.height)).getbbox() for run in re.finditer(b"\x01+", columns))
    marks = [(box[1], box[3]) for box in boxes if box]
    tallest = max((bottom - top for top, bottom in marks), default=0)
    letters = [(top, bottom) for top, bottom in marks if bottom - top > 0.55 * tallest]
    return any(
        bottom < 0.72 * other_bottom and top < other_top - 0.08 * tallest
        for (top, bottom), (other_top, other_bottom) in (*pairwise(letters), *pairwise(letters[::-1]))
    )


def _pieces(words: list[_Word], rules: Image.Image | None) -> list[Piece]:
    pieces: list[Piece] = []
    for word, *_ in words:
        last = pieces[-1] if pieces else None
        if last and abs(word.baseline - last.baseline) < word.size / 2 and -word.overlap(last) < 1.2 * word.size:
            height = round(word.baseline - word.size / 3)
            gap = (round(last.right), height, round(max(word.left, last.right + 1)), height + 1)
            if not (rules and rules.crop(gap).getbbox()):
                last.text += f" {word.text}"
                last.spaces = [*last.spaces, (last.right, word.left)]
                last.left, last.right = min(last.left, word.left), max(last.right, word.right)
                continue
        pieces.append(word)
    return pieces


def _rules(page: Image.Image) -> Image.Image | None:
    """White where a table's lines are. None unless there are lines both ways."""
    ink = page.point(lambda level: 255 * (level < 170))
    reach = max(30, max(page.size) // 60)

    def lines(x: int, y: int) -> Image.Image:
        """Ink that runs on for longer than any letter, and is thin."""
        widened = ink.filter(ImageFilter.BoxBlur((y, x))).point(lambda level: 255 * (level > 0))
        long = widened.filter(ImageFilter.BoxBlur((x * reach, y * reach))).point(lambda level: 255 * (level > 252))
        around = ink.filter(ImageFilter.BoxBlur((x * reach + y * 12, y * reach + x * 12)))
        middles = ImageChops.darker(long, around.point(lambda level: 255 * (level < 100)))
        if not middles.getbbox():
            return middles
        return middles.filter(ImageFilter.BoxBlur((x * reach + 1, y * reach + 1))).point(
            lambda level: 255 * (level > 0)
        )

    down = lines(0, 1)
    if not down.getbbox() or not (across := lines(1, 0)).getbbox():
        return None
    return ImageChops.lighter(across, down)


def _versions(page: Image.Image) -> Iterator[Image.Image]:
    """The likeliest first, and none of a blank page."""
    if (even := _dark_on_light(page)) is None:
        return
    yield even
    yield from map(even.transpose, _TURNS)
    # For type so large that its strokes were taken for background.
    yield page
    yield ImageOps.expand(page.reduce(6), 40, round(ImageStat.Stat(page).median[0]))


def _sized(page: Image.Image) -> Image.Image:
    pixels = page.width * page.height
    scale = 2 if pixels < _ENLARGE_BELOW_PIXELS else min(1, (_MOST_PIXELS / pixels) ** 0.5)
    scale = min(scale, _LONGEST_SIDE / max(page.size))
    size = (max(1, round(page.width * scale)), max(1, round(page.height * scale)))
    return page.resize(size, Image.Resampling.LANCZOS)


def _dark_on_light(page: Image.Image) -> Image.Image | None:
    """Each pixel's distance from the colour around it, so dark themes, side bars and shadows all become paper."""
    cell = max(4, min(page.size) // 80, round((page.width * page.height) ** 0.5) // 160)
    coarse = page.resize((max(1, page.width // cell), max(1, page.height // cell)), Image.Resampling.NEAREST)
    around = coarse.filter(ImageFilter.MedianFilter(15)).resize(page.size, Image.Resampling.BILINEAR)
    ink = ImageChops.difference(page, around)
    if ImageStat.Stat(ink).extrema[0][1] < 24:  # paper grain, which stretching would turn into marks
        return None
    # The curve strengthens faint ink, as in a shadow.
    return ImageOps.expand(ImageOps.autocontrast(ink).point(lambda level: 255 * (1 - level / 255) ** 1.8), 10, 255)
