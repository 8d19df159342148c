"""How plain text writes what a document shows by position."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Literal, TypeAlias

Script: TypeAlias = Literal["super", "sub"]

_FORMS = {
    "super": dict(zip("0123456789+-\u2212=()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾ⁿ", strict=True)),
    "sub": dict(zip("0123456789+-\u2212=()", "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎", strict=True)),
}
_ORDINAL_ENDINGS = ("st", "nd", "rd", "th")


def scripted(text: str, script: Script) -> str:
    """In Unicode's raised or lowered forms where it has them all, and else as ^(text) or _(text)."""
    core, forms = text.strip(), _FORMS[script]
    if core in _ORDINAL_ENDINGS or not any(each.isalnum() or each in forms for each in core):
        return text
    if all(each in forms for each in core):
        return "".join(forms.get(each, each) for each in text)
    return text.replace(core, f"{'^' if script == 'super' else '_'}({core})")


def table(rows: Sequence[Sequence[str]]) -> str:
    """As Markdown, without its empty rows and columns. One row or one column is only text."""
    rows = [row for row in rows if any(row)]
    # A title above the headings would be taken for them.
    titles = [row[0] for row in takewhile(lambda row: len(row) > 2 and set(row) <= {row[0], ""}, rows)]
    if titles:
        return "\n".join([*titles, "", table(rows[len(titles) :])]).rstrip()
    filled = sorted({number for row in rows for number, cell in enumerate(row) if cell})
    rows = [[row[number] if number < len(row) else "" for number in filled] for row in rows]
    if len(rows) < 2 or len(filled) < 2:
        return "\n".join("\t".join(row) for row in rows)
    rows = [[cell.replace("|", "\\|").replace("\n", "<br>") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], ["---"] * len(filled), *rows[1:]))
