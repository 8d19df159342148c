"""Finds the formulas of an Excel workbook that nothing has worked out yet."""

import re
from zipfile import ZipFile

# A result that is empty text is marked t="str".
_CELL = rb'<c r="(?P<cell>\w+)"(?: s="\d+")?(?: t="n")?><f[^<>]*>(?P<formula>[^<]*)</f>(?:<v ?/>|<v>%s</v>)?</c>'


def uncalculated_cells(workbook: ZipFile) -> re.Pattern[bytes]:
    """A program that writes formulas leaves out their results, or writes 0 and asks Excel to calculate on opening."""
    settings = workbook.read("xl/workbook.xml") if "xl/workbook.xml" in workbook.namelist() else b""
    return re.compile(_CELL % (b"0?" if b'fullCalcOnLoad="1"' in settings else b""))
