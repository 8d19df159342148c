"""Edits an OpenDocument text, workbook or presentation so that it holds what LibreOffice shows, and no more."""

from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from itertools import accumulate

from lxml import etree

from greenroom.documents.colours import MAY_BE_INVISIBLE, WHITE, are_alike_as_written
from greenroom.documents.notation import Script, scripted
from greenroom.documents.office.package import Element, Package, attribute, local_name, new_element, remove

_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_CELLS = ("{*}table-cell", "{*}covered-table-cell")
_HIDDEN = ("collapse", "filter")
_SHAPES = ("frame", "custom-shape", "rect")


def prepare(package: Package) -> None:
    content, common = package.part("content.xml"), package.parts(r"styles\.xml")
    body = content.find("{*}body")
    package.leave_out("comments", body.iter("{*}annotation"))
    if body.find(".//{*}deletion") is not None:
        package.left_out.add("tracked deletions")
    if body.find(".//{*}control") is not None:
        package.left_out.add("form fields")
    if any(
        attribute(each, "class") == "chart:chart"
        for part in package.parts(r".+/content\.xml")
        for each in part.iter("{*}chart")
    ):
        package.left_out.add("charts")
    if (sheets := body.find("{*}spreadsheet")) is not None and sheets.find(".//{*}frame") is not None:
        package.left_out.add("pictures")
    for frame in body.findall(".//{*}frame[{*}table]"):
        for stand_in in frame.findall("{*}image"):
            remove(stand_in)
    for number, slide in enumerate(body.iterfind("{*}presentation/{*}page"), 1):
        slide.insert(0, frame := new_element(slide, "frame"))
        frame.append(box := new_element(slide, "text-box"))
        etree.SubElement(box, f"{_TEXT}p").text = f"# Slide {number}"
    # Each of the two parts numbers its own automatic styles.
    _apply_styles(body, [*common, content], package)
    if (text := body.find("{*}text")) is not None:
        for masters in (each for part in common for each in part.iterfind("{*}master-styles")):
            _apply_styles(masters, common, package)
            text[:0] = _margins(masters, "header")
            text.extend(_margins(masters, "footer"))
    package.leave_out(
        "hidden rows", (row for row in body.iter("{*}table-row") if attribute(row, "visibility") in _HIDDEN)
    )
    # A number's format may show nothing, and the converter would then take its value.
    for cell in body.findall(".//{*}table-cell[{*}p]"):
        if len(cell) == 1 and not (cell[0].text or len(cell[0])):
            _empty(cell)
    for table in body.iter("{*}table"):
        _empty_hidden_columns(table, package)


def _apply_styles(root: Element, sources: list[Element], package: Package) -> None:
    styles = {attribute(style, "name"): style for part in sources for style in part.iter("{*}style")}

    def value(element: Element, name: str) -> str:
        return of_style(attribute(element, "style-name"), name)

    def inherited(element: Element, name: str) -> str:
        found = (value(each, name) for each in (element, *element.iterancestors()))
        return next((each for each in found if each not in ("", "transparent")), "")

    @cache
    def of_style(style_name: str, name: str) -> str:
        style, seen = styles.get(style_name), set()
        while style is not None and style not in seen:
            if found := next(filter(None, (attribute(properties, name) for properties in style)), ""):
                return found
            seen.add(style)
            style = styles.get(attribute(style, "parent-style-name"))
        return ""

    texts = root.iter("{*}span", "{*}p", "{*}h", "{*}section")
    package.leave_out(
        "hidden text", (each for each in texts if "none" in (value(each, "display"), attribute(each, "display")))
    )
    package.leave_out("hidden sheets", (each for each in root.iter("{*}table") if value(each, "display") == "false"))
    package.leave_out("hidden slides", (each for each in root.iter("{*}page") if value(each, "visibility") == "hidden"))
    is_paper_bare = root.find("{*}text") is not None and not any(
        attribute(each, "background-color") or attribute(each, "fill", "none") != "none" or local_name(each) in _SHAPES
        for part in sources
        for each in part.iter("{*}page-layout-properties", *(f"{{*}}{name}" for name in _SHAPES))
    )
    for each in list(root.iter("{*}span", "{*}p", "{*}h", "{*}table-cell")):
        colour, is_tiny = value(each, "color"), value(each, "font-size") == "1pt"
        is_unseen = is_tiny or (colour and are_alike_as_written(colour, inherited(each, "background-color") or WHITE))
        if not (is_unseen and "".join(each.itertext()).strip()):
            continue
        if is_paper_bare and each.find(".//{*}span") is None and local_name(each) != "table-cell":
            package.leave_out("hidden text", [each])
        else:
            package.left_out.add(MAY_BE_INVISIBLE)
    for span in root.iter("{*}span"):
        if span.text and (script := _script(inherited(span, "text-position"))):
            span.text = scripted(span.text, script)


def _script(position: str) -> Script | None:
    """From "super 58%", "sub 58%", or a shift such as "-33% 58%"."""
    shift = position.partition(" ")[0]
    return None if shift in ("", "0%") else "sub" if shift.startswith(("sub", "-")) else "super"


def _margins(masters: Element, side: str) -> list[Element]:
    shown = (each for each in masters.iterfind("*/*") if local_name(each).startswith(side))
    by_text = {"".join(each.itertext()): each for each in shown if attribute(each, "display") != "false"}
    return [deepcopy(block) for margin in by_text.values() for block in margin]


def _empty_hidden_columns(table: Element, package: Package) -> None:
    hidden = [
        span for column, span in _spans(table.iter("{*}table-column")) if attribute(column, "visibility") in _HIDDEN
    ]
    if not hidden:
        return
    package.left_out.add("hidden columns")
    for row in table.iter("{*}table-row"):
        for cell, span in _spans(row.iterchildren(*_CELLS)):
            if any(span.start in columns and span[-1] in columns for columns in hidden):
                _empty(cell)


def _empty(cell: Element) -> None:
    for key in [key for key in cell.attrib if "value" in key]:
        del cell.attrib[key]
    for child in list(cell):
        remove(child)


def _spans(elements: Iterator[Element]) -> Iterator[tuple[Element, range]]:
    """The columns that each stands for."""
    listed = list(elements)
    edges = list(accumulate((int(attribute(each, "number-columns-repeated", "1")) for each in listed), initial=0))
    return zip(listed, map(range, edges, edges[1:]), strict=True)
