"""Writes the converter's document as Markdown. Its own writer would put backslashes into prices and names."""

from collections.abc import Iterable

from anydoc import Block, Document, Inline, List, Table

from greenroom.documents import notation

PICTURE = "[picture]"
_ROMAN = {
    "m": 1000,
    "cm": 900,
    "d": 500,
    "cd": 400,
    "c": 100,
    "xc": 90,
    "l": 50,
    "xl": 40,
    "x": 10,
    "ix": 9,
    "v": 5,
    "iv": 4,
    "i": 1,
}


class MarkdownWriter:
    def __init__(self, *, quotes_are_notes: bool) -> None:
        self.met_pictures = False
        self._quote_label = "Speaker notes: " if quotes_are_notes else ""
        self._note_numbers: dict[str | None, int] = {}

    def write(self, document: Document) -> str:
        body = self._blocks(document.blocks)
        # A note whose mark was hidden or deleted is not shown either.
        notes = {self._note_numbers[note.id]: note for note in document.notes if note.id in self._note_numbers}
        listed = [f"[^{number}]: {self._blocks(notes[number].blocks)}" for number in sorted(notes)]
        return "\n\n".join([body, *listed])

    def _blocks(self, blocks: Iterable[Block], between: str = "\n\n") -> str:
        return between.join(filter(None, map(self._block, blocks)))

    def _block(self, block: Block) -> str:
        if (content := block.content) is not None:
            text = self._inlines(content).strip()
            return f"{'#' * block.level} {text}" if text and block.level else text
        if items := block.list:
            return self._list(items)
        if table := block.table:
            return self._table(table)
        if quoted := self._blocks(block.blocks or []):
            return f"> {self._quote_label}{quoted}".replace("\n", "\n> ")
        return f"$${block.text}$$" if block.kind == "math" else block.text or ""

    def _list(self, items: List) -> str:
        return "\n".join(
            f"{item.marker_label or _marker(items.marker, number)} "
            + self._blocks(item.blocks, "\n").replace("\n", "\n  ")
            for number, item in enumerate(items.items, items.start)
        )

    def _table(self, table: Table) -> str:
        """A merged cell's value stands in each of its rows, and in each of its columns if it is a heading."""
        rows: list[list[str]] = []
        headings = table.header_rows
        for number, slots in enumerate(table.grid):
            rows.append(row := [])
            for column, slot in enumerate(slots):
                if cell := slot.cell:
                    row.append(self._blocks(cell.blocks, "\n"))
                else:
                    is_repeated = slot.origin_col == column or number < headings
                    row.append(rows[slot.origin_row or 0][slot.origin_col or 0] if is_repeated else "")
        return notation.table(rows)

    def _inlines(self, inlines: Iterable[Inline]) -> str:
        return "".join(map(self._inline, inlines))

    def _inline(self, inline: Inline) -> str:
        match inline.kind:
            case "text":
                text, style = inline.text or "", inline.style
                return f"~~{text}~~" if style and style.strike and text.strip() else text
            case "link":
                text, target = self._inlines(inline.content or []), inline.target
                is_news = target and target.kind == "external" and target.value.removeprefix("mailto:") != text
                return f"[{text}]({target.value})" if target and is_news else text
            case "image":
                self.met_pictures = True
                return f"[picture: {inline.alt}]" if inline.alt else PICTURE
            case "note_ref":
                return f"[^{self._note_numbers.setdefault(inline.note_id, len(self._note_numbers) + 1)}]"
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return "[x]" if inline.checked else "[ ]"
            case "line_break":
                return "\n"
        return ""


def _marker(family: str, number: int) -> str:
    if family == "bullet":
        return "-"
    label = str(number)
    if family.endswith("alpha") and number > 0:
        label = chr(ord("a") + (number - 1) % 26) * min((number + 25) // 26, 30)
    elif family.endswith("roman") and 0 < number < 4000:
        label = ""
        for letters, value in _ROMAN.items():
            times, number = divmod(number, value)
            label += letters * times
    return f"{label.upper() if family.startswith('upper') else label}."
