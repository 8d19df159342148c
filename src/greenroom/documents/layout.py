"""Puts text that has only positions, from a PDF or from OCR, into lines, columns and tables."""

import re
import unicodedata
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, chain, groupby, islice, takewhile

from greenroom.documents import notation

_LIST_MARK = re.compile(r"[^\w\s\[]|\(?\w{1,3}\)|\w{1,3}\.|\[[x ]\]")
_PROSE_CHARS = 25
_HEADING_ROWS = 3
# No more is looked at to tell a column of prose, so that a page of many small pieces stays quick.
_PIECES_IN_SIGHT = 80


@dataclass
class Piece:
    """Words on one line with no wide gap between them. Positions grow to the right and downwards."""

    text: str
    left: float
    right: float
    baseline: float
    size: float
    #: Where each space of the text begins and ends.
    spaces: Sequence[tuple[float, float]] = ()

    def overlap(self, other: "Piece") -> float:
        """Negative for the gap between them."""
        return min(self.right, other.right) - max(self.left, other.left)

    def lines_up_with(self, other: "Piece") -> bool:
        left, right = self.left - other.left, self.right - other.right
        return min(abs(left), abs(right), abs(left + right)) < self.size / 2


Row = list[Piece]


class Layout:
    """One for a whole file, since a table may go on from one page to the next without its headings."""

    def __init__(self) -> None:
        self._headings: list[str] = []
        self._columns: Row = []

    def text(self, pieces: Sequence[Piece], filled_in: Iterable[Piece] = ()) -> str:
        """`pieces` are in the order in which they were drawn. Each of `filled_in` goes where it stands among them."""
        flows = list(_flows(pieces))
        for piece in filled_in:
            min(flows, key=lambda flow: _distance(piece, flow) if len(flows) > 1 else 0).append(piece)
        return "\n\n".join(block for flow in flows for block in self._blocks(_rows(flow)) if block)

    def _blocks(self, rows: list[Row]) -> Iterator[str]:
        start = 0
        while start < len(rows):
            if len(rows[start]) > 1:
                end = _table_end(rows, start)
                yield self._table(rows[start:end])
            else:
                end = start + 1
                while end < len(rows) and len(rows[end]) == 1 and _step(rows, end) < 1.7 * rows[end][0].size:
                    end += 1
                yield "\n".join(row[0].text for row in rows[start:end])
            start = end

    def _table(self, rows: list[Row]) -> str:
        rows = _split_at_gutters(rows)
        if _has_digits(rows[0]) and self._goes_on(rows):
            return notation.table([self._headings, *_cells(rows, self._columns)])
        columns = _columns(rows)
        cells = _cells(rows, columns)
        _align_headings(cells, columns)
        if len(rows) > 1 and len(rows[0]) > 2 and not _has_digits(rows[0]):
            self._headings, self._columns = cells[0], columns
        return notation.table(cells)

    def _goes_on(self, rows: list[Row]) -> bool:
        """Every cell lines up with a column of the last table that had headings."""
        return any(len(row) > 2 for row in rows) and all(
            any(piece.lines_up_with(column) for column in self._columns)
            for row in rows
            if len(row) > 1
            for piece in row
        )


def _distance(piece: Piece, flow: Row) -> float:
    return min(abs(piece.baseline - other.baseline) + max(0, -piece.overlap(other)) for other in flow)


def _flows(pieces: Sequence[Piece]) -> Iterator[Row]:
    """Splits where one column of prose ends and the next begins. Text beside prose is otherwise part of its rows."""
    flow: Row = []
    for number, piece in enumerate(pieces):
        if flow and piece.baseline < flow[-1].baseline - 1.5 * piece.size:
            before = [each for each in _level_with(piece, reversed(flow)) if each.right < piece.left]
            after = [each for each in pieces[number : number + 3] if each.left > flow[-1].left]
            lines = _prose_lines(before)
            if lines >= 10 or (lines >= 3 and _prose_lines(after) >= 2):
                yield flow
                flow = []
        flow.append(piece)
    yield flow


def _level_with(top: Piece, pieces: Iterable[Piece]) -> Iterator[Piece]:
    return islice(takewhile(lambda each: each.baseline > top.baseline - top.size, pieces), _PIECES_IN_SIGHT)


def _prose_lines(pieces: Row) -> int:
    """Prose fills most of its lines to the same width, which the cells of a table do not."""
    widths = sorted(
        each.right - each.left for each in pieces if len(each.text) >= _PROSE_CHARS or not each.text.isascii()
    )
    full = sum(width > 0.85 * widths[len(widths) * 3 // 4] > 8 * pieces[0].size for width in widths)
    return full if full >= len(pieces) / 2 else 0


def _rows(flow: Row) -> list[Row]:
    rows: list[Row] = []
    for piece in sorted(flow, key=lambda piece: piece.baseline):
        if rows and piece.baseline - rows[-1][0].baseline < 0.55 * min(piece.size, rows[-1][0].size):
            rows[-1].append(piece)
        else:
            rows.append([piece])
    return [_joined(row) for row in rows]


def _joined(row: Row) -> Row:
    """From left to right. A list's mark belongs to its text, and text that was drawn twice for boldness counts once."""
    first, *others = sorted(row, key=lambda piece: piece.left)
    joined = [first]
    # A number or a Latin word breaks a line of Arabic or Hebrew into pieces.
    letters = "".join(piece.text for piece in row) if others else ""
    runs_leftwards = sum(unicodedata.bidirectional(each) in ("R", "AL") for each in letters) > len(letters) / 3
    for piece in others:
        last = joined[-1]
        if piece.text == last.text and piece.left - last.left < 0.2 * piece.size:
            continue
        is_item = len(row) == 2 and _LIST_MARK.fullmatch(last.text) and piece.left - last.right < 4 * piece.size
        if is_item or piece.overlap(last) > (-piece.size if runs_leftwards else 0):
            text = f"{piece.text} {last.text}" if runs_leftwards else f"{last.text} {piece.text}"
            joined[-1] = replace(last, text=text, spaces=(), right=max(last.right, piece.right))
        else:
            joined.append(piece)
    return joined


def _step(rows: list[Row], number: int) -> float:
    return rows[number][0].baseline - rows[number - 1][0].baseline


def _table_end(rows: list[Row], start: int) -> int:
    """A table goes on until a line runs across its columns, or other columns or headings begin after a gap."""
    fullest, end, usual_step = rows[start], start + 1, 0.0
    for number in range(start + 1, len(rows)):
        row, step = rows[number], _step(rows, number)
        is_apart = step > max(1.4 * usual_step if usual_step else 2.8 * row[0].size, 1.9 * row[0].size)
        covered = [[n for n, column in enumerate(fullest) if piece.overlap(column) > 0] for piece in row]
        if len(row) == 1:
            if len(covered[0]) > 1 and (is_apart or covered[0][0] == 0):
                break
            # A lone line in the first column is part of the table only if more rows follow.
            if end == number and not is_apart and row[0].left > fullest[0].right:
                end = number + 1
        else:
            met = [column for each in covered for column in each]
            fits = max(map(len, covered)) == 1 and len(set(met)) == len(met) >= len(row) / 2
            is_heading = len(row) == len(fullest) and _has_digits(rows[number - 1]) and not _has_digits(row)
            if (is_heading or not fits) if is_apart else (end < number and not fits and len(row) > len(fullest)):
                break
            fullest, end = max(fullest, row, key=len), number + 1
        if is_apart and end <= number and step > 4 * row[0].size:
            break
        usual_step = usual_step if is_apart else max(usual_step, step)
    return end


def _has_digits(row: Row) -> bool:
    return any(each.isdigit() for piece in row for each in piece.text)


def _split_at_gutters(rows: list[Row]) -> list[Row]:
    """Cells may be only a space apart. Then that space is blank in every row, and other cells keep to each side."""
    pieces = [piece for row in rows for piece in row]
    words = sorted((word for piece in pieces for word in _words(piece)), key=lambda word: word.left)
    reached = accumulate((word.right for word in words), max)
    gutters = [(end + word.left) / 2 for end, word in zip(reached, words[1:], strict=False) if word.left > end]

    def split(piece: Piece) -> Iterator[Piece]:
        if not (crossed := [x for x in gutters if piece.left < x < piece.right]):
            yield piece
            return
        near = [other for other in pieces if other.overlap(piece) > 0]
        cuts = [x for x in crossed if any(each.right < x for each in near) and any(each.left > x for each in near)]
        for _, group in groupby(_words(piece), lambda word: bisect(cuts, word.left)):
            cell = list(group)
            yield replace(cell[0], text=" ".join(word.text for word in cell), right=cell[-1].right)

    return [[cell for piece in row for cell in split(piece)] for row in rows]


def _words(piece: Piece) -> Row:
    texts, edges = piece.text.split(" "), [piece.left, *chain(*piece.spaces), piece.right]
    if len(edges) != 2 * len(texts) or edges != sorted(edges):
        return [piece]
    return [Piece(text, edges[2 * n], edges[2 * n + 1], piece.baseline, piece.size) for n, text in enumerate(texts)]


def _cells(rows: list[Row], columns: Row) -> list[list[str]]:
    cells = [[""] * len(columns) for _ in rows]
    for row, texts in zip(rows, cells, strict=True):
        for piece in row:
            overlaps = [piece.overlap(column) for column in columns]
            # A label that runs on from the first column stays in it.
            number = 0 if overlaps[0] > 0 and piece is row[0] else overlaps.index(max(overlaps))
            texts[number] = f"{texts[number]} {piece.text}".lstrip()
    return cells


def _columns(rows: list[Row]) -> Row:
    """The fullest rows set them, so that a cell that spans two does not merge them."""
    columns: Row = []
    for row in sorted(rows, key=len, reverse=True):
        for piece in row:
            met = [column for column in columns if piece.overlap(column) > 0]
            if not met:
                columns.append(replace(piece))
            elif len(met) == 1 and not any(other is not piece and other.overlap(met[0]) > 0 for other in row):
                met[0].left, met[0].right = min(met[0].left, piece.left), max(met[0].right, piece.right)
    return sorted(columns, key=lambda column: column.left)


def _align_headings(cells: list[list[str]], columns: Row) -> None:
    """A heading set to the left of its cell may not overlap the numbers that are set to the right of theirs."""
    filled = [[line for line, row in enumerate(cells) if row[number]] for number in range(len(columns))]
    for number, lines in enumerate(filled):
        if not lines or lines[-1] >= _HEADING_ROWS or any(map(str.isdigit, cells[lines[-1]][number][:1])):
            continue
        if bare := [
            n for n in (number - 1, number + 1) if 0 <= n < len(columns) and filled[n] and filled[n][0] > lines[-1]
        ]:
            nearest = max(bare, key=lambda n: columns[number].overlap(columns[n]))
            for line in lines:
                cells[line][nearest], cells[line][number] = cells[line][number], ""
            filled[nearest], filled[number] = lines + filled[nearest], []
