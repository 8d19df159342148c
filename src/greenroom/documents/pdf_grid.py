"""Joins the lines of each cell in a PDF's ruled table."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from greenroom.documents.layout import Piece
from greenroom.documents.pdf_text import Rule, Rules

_NUMBER = re.compile(r"[\W\d]*\d[\W\d]*(?:[A-Za-z]{1,3})?|[A-Z]{3} [\W\d]+")
# No more are looked at on each side of a piece, so that a drawing stays quick.
_RULES_IN_SIGHT = 300


def with_whole_cells(pieces: list[Piece], rules: Rules) -> list[Piece]:
    """The pieces are upright on the page."""
    rows: dict[tuple[int, int], dict[tuple[int, int], list[Piece]]] = defaultdict(lambda: defaultdict(list))
    for piece in pieces if rules.level else ():
        x, y = (piece.left + piece.right) / 2, piece.size / 3 - piece.baseline
        if (row := _around(rules.level, y, x)) and (column := _around(rules.upright, x, y)):
            rows[row][column].append(piece)
    joined: dict[int, Piece | None] = {}
    for by_column in rows.values():
        cells = [sorted(cell, key=lambda piece: piece.baseline) for cell in by_column.values()]
        if not _is_one_row(cells):
            continue
        baseline = min(cell[0].baseline for cell in cells)
        for cell in cells:
            left, right = min(piece.left for piece in cell), max(piece.right for piece in cell)
            text = "\n".join(piece.text for piece in cell)
            joined |= dict.fromkeys(map(id, cell))
            joined[id(cell[0])] = Piece(text, left, right, baseline, cell[0].size)
    return [kept for piece in pieces if (kept := joined.get(id(piece), piece))]


def _around(rules: list[Rule], place: float, along: float) -> tuple[int, int] | None:
    """The nearest rule on each side of a point."""

    def nearest(candidates: Iterable[Rule]) -> int | None:
        return next((round(at) for at, start, end in candidates if start <= along <= end), None)

    split = bisect(rules, (place,))
    before = nearest(reversed(rules[max(0, split - _RULES_IN_SIGHT) : split]))
    after = nearest(rules[split : split + _RULES_IN_SIGHT])
    return None if before is None or after is None else (before, after)


def _is_one_row(cells: list[list[Piece]]) -> bool:
    """An invoice may rule its columns and not its items. Then its numbers stand on several lines."""
    numbers = [piece for cell in cells for piece in cell if _NUMBER.fullmatch(piece.text)]
    lengths = sorted(map(len, cells))
    return (
        len(cells) > 1
        and lengths[-1] > 1
        and all(abs(piece.baseline - numbers[0].baseline) < piece.size / 2 for piece in numbers)
        and all(0.5 < (low.baseline - high.baseline) / low.size < 2 for cell in cells for high, low in pairwise(cell))
    )
