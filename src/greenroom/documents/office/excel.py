"""Edits an Excel workbook so that each cell's text says what Excel shows, and notes what is hidden."""

import re
from xml.parsers import expat

from greenroom.documents.colours import MAY_BE_INVISIBLE, WHITE, are_alike_as_written
from greenroom.documents.formulas import uncalculated_cells
from greenroom.documents.office.package import Element, Package, attribute, write_scripts
from greenroom.documents.office.word import SCRIPTS

_UNREAD_PARTS = {r"xl/(comments|threadedComments).*": "comments", r"xl/media/.+": "pictures", r"xl/charts/.+": "charts"}
_HIDDEN = {rb'[<:]row [^>]*hidden="[1t]': "hidden rows", rb'[<:]col [^>]*hidden="[1t]': "hidden columns"}
_FORMULA_AS_TEXT = rb'<c r="\g<cell>" t="inlineStr"><is><t>=\g<formula></t></is></c>'


def prepare(package: Package) -> None:
    package.left_out.update(what for pattern, what in _UNREAD_PARTS.items() if package.names(pattern))
    if any(each.get("state", "visible") != "visible" for each in package.part("xl/workbook.xml").iter("{*}sheet")):
        package.left_out.add("hidden sheets")
    if any(each.find(".//{*}txBody//{*}t") is not None for each in package.parts(r"xl/drawings/[^/]+\.xml")):
        package.left_out.add("text boxes")
    unseen = "|".join(each for part in package.parts(r"xl/styles\.xml") for each in _styles_that_blend_in(part))
    uncalculated = uncalculated_cells(package.archive)
    for name in package.names(r"xl/(worksheets/[^/]+|sharedStrings)\.xml"):
        data, formulas = uncalculated.subn(_FORMULA_AS_TEXT, package.archive.read(name))
        if formulas:
            package.left_out.add("formula results that were never saved")
        package.left_out.update(what for pattern, what in _HIDDEN.items() if re.search(pattern, data))
        if unseen and re.search(rb'[<:]c [^>]*\bs="(?:%s)"[^>/]*>' % unseen.encode(), data):
            package.left_out.add(MAY_BE_INVISIBLE)
        # A tree of a large sheet is costly. It must be checked all the same, as the converter passes over a broken one.
        if not formulas and b"vertAlign" not in data:
            expat.ParserCreate().Parse(data, True)
            continue
        for text in dict.fromkeys(run.getparent() for run in package.part(name, data).iter("{*}r")):
            write_scripts(text, lambda run: SCRIPTS.get(attribute(run.find("{*}rPr/{*}vertAlign"), "val")))


def _styles_that_blend_in(styles: Element) -> list[str]:
    """The numbers of those whose text has the colour of their fill."""
    inks = {str(n): _colour(font.find("{*}color")) for n, font in enumerate(styles.iterfind("{*}fonts/{*}font"))}
    fills = {
        str(n): _colour(fill.find("{*}patternFill[@patternType='solid']/{*}fgColor"))
        for n, fill in enumerate(styles.iterfind("{*}fills/{*}fill"))
    }
    return [
        str(n)
        for n, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
        if are_alike_as_written(inks.get(style.get("fontId"), ""), fills.get(style.get("fillId")) or WHITE)
    ]


def _colour(colour: Element | None) -> str:
    """Empty for none."""
    if colour is None:
        return ""
    given = dict(colour.attrib)
    return WHITE if given in ({"theme": "0"}, {"indexed": "9"}) else given.get("rgb") or str(given)
