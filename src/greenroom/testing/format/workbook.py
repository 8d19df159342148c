"""The cells of an Excel workbook, as text."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from decimal import ROUND_HALF_UP, Decimal, localcontext
from functools import partial
from typing import Any

from openpyxl import load_workbook

from greenroom.core.errors import InputError
from greenroom.documents.formulas import uncalculated_cells
from greenroom.testing.format.table import HEAD_ROWS, MOST_BYTES, MOST_CELLS, MOST_ROWS, Record, too_large

#: Formats such as 000, #,##0.00 and 0.0%.
_PLAIN_FORMAT = re.compile(r"(#,##)?(0+)(?:\.(0+))?(%?)")
_LAST_LINE = 1_048_576


@contextmanager
def sheets(name: str, data: bytes) -> Iterator[list[Callable[[], Iterator[Record]]]]:
    """For each visible sheet, a function that reads it from the top. Raises InputError."""
    with _readable(name), warnings.catch_warnings(action="ignore"):
        # zipfile unpacks no more of a member than its stated size.
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_BYTES:
                raise too_large(name, f"{MOST_BYTES // 10**6} MB once unpacked")
            uncalculated = uncalculated_cells(archive)
            # Counting takes a moment, where reading that many rows would take many seconds.
            for sheet_xml in (archive.read(each) for each in archive.namelist() if each.startswith("xl/worksheets/")):
                if _filled_rows(sheet_xml) > MOST_ROWS + HEAD_ROWS:
                    raise too_large(name, f"{MOST_ROWS:,} rows")
                if formula := uncalculated.search(sheet_xml):
                    raise InputError(
                        f"{name}: the formula in cell {formula['cell'].decode()} has no saved result. "
                        "Open the file in a spreadsheet program, and save it again."
                    )
        with closing(load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)) as book:
            yield [partial(_records, name, sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"]


@contextmanager
def _readable(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception:  # openpyxl lets through whatever a damaged part causes
        raise InputError(f"{name}: not an Excel workbook, or a damaged one. Save it again as .xlsx or CSV.") from None


def _filled_rows(sheet_xml: bytes) -> int:
    return sum(b"</v>" in row or b"</is>" in row for row in sheet_xml.split(b"</row>"))


def _records(name: str, sheet: Any) -> Iterator[Record]:
    # Some programs state a wrong size, which would cut rows off.
    sheet.reset_dimensions()
    count = 0
    for line, cells in enumerate(sheet.iter_rows(), 1):
        count += len(cells)
        if count > MOST_CELLS or line > _LAST_LINE:
            raise too_large(name, f"{MOST_CELLS:,} cells")
        if broken := next((cell for cell in cells if cell.data_type == "e"), None):
            raise InputError(f"{name}:{line}: cell {broken.coordinate} holds the error {broken.value}. Correct it.")
        if cells:
            yield line, [_text(cell) for cell in cells]


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _number(Decimal(f"{value:.15g}" if isinstance(value, float) else value), cell.number_format)
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, datetime | time):
        return str(value) if value.second or "s" in cell.number_format.lower() else str(value)[:-3]
    return str(value).replace("_x000D_", "").replace("\r\n", "\n").strip()


def _number(value: Decimal, number_format: str) -> str:
    """As the sheet shows it, so that 7 in the format 000 is 007."""
    if not (found := _PLAIN_FORMAT.fullmatch(number_format)):
        return f"{value:f}"
    grouped, digits, decimals, percent = found.groups("")
    width = len(digits) + (len(decimals) + 1 if decimals else 0) + (value < 0)
    with localcontext(rounding=ROUND_HALF_UP):
        return f"{value:0{width}{',' if grouped else ''}.{len(decimals)}{percent or 'f'}}"
