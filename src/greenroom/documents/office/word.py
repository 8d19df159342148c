"""Edits a Word file so that its body holds what Word shows, and no more."""

import re
from copy import deepcopy

from greenroom.documents.colours import MAY_BE_INVISIBLE, WHITE, are_alike_as_written
from greenroom.documents.notation import Script
from greenroom.documents.office.package import (
    ON,
    Element,
    Package,
    attribute,
    local_name,
    new_element,
    remove,
    write_scripts,
)
from greenroom.documents.symbol_fonts import UNKNOWN, in_unicode

SCRIPTS: dict[str, Script] = {"superscript": "super", "subscript": "sub"}
# Sizes and shifts are in half points.
_ILLEGIBLE_SIZES = ("1", "2")
_LEAST_SHIFT = 3
_HIGHLIGHTS = {"black": "000000", "white": WHITE}
_UNKNOWN_COLOUR = "unknown"


def prepare(package: Package) -> None:
    main = package.names(r"word/document\d*\.xml")[0]
    _move_margins_into_body(package, main)
    styles = _Styles(package)
    is_paper_bare = next(package.part(main).iter("{*}background", "{*}anchor", "{*}pict"), None) is None
    for part in (package.part(main), *package.parts(r"word/(foot|end)notes\.xml")):
        for tag, what in {"del": "tracked deletions", "commentReference": "comments", "altChunk": "objects"}.items():
            if part.find(f".//{{*}}{tag}") is not None:
                package.left_out.add(what)
        package.leave_out(
            "tracked deletions", (mark.getparent().getparent() for mark in part.iterfind(".//{*}trPr/{*}del"))
        )
        package.leave_out("hidden text", filter(styles.hides, part.iterfind(".//{*}r")))
        for run in part.findall(".//{*}r"):
            if (colour := styles.value(run, "color")) not in ("", "auto") and "".join(run.itertext("{*}t")).strip():
                behind = styles.behind(run) or (WHITE if is_paper_bare else _UNKNOWN_COLOUR)
                if are_alike_as_written(colour, behind):
                    package.leave_out("hidden text", [run])
                    continue
                if behind == _UNKNOWN_COLOUR and are_alike_as_written(colour, WHITE):
                    package.left_out.add(MAY_BE_INVISIBLE)
            _spell_out(run, package)
        for paragraph in part.findall(".//{*}p"):
            if _is_gone(paragraph):
                remove(paragraph)
        for holder in dict.fromkeys(run.getparent() for run in part.iterfind(".//{*}r")):
            write_scripts(holder, styles.script)


class _Styles:
    def __init__(self, package: Package) -> None:
        self._by_id = {
            attribute(style, "styleId"): style
            for part in package.parts(r"word/styles\d*\.xml")
            for style in part.iterfind("{*}style")
        }
        self._inherited: dict[tuple[str, str], Element | None] = {}

    def hides(self, run: Element) -> bool:
        """Word also hides its own field codes, which are no loss and must stay whole."""
        is_tiny = self.value(run, "sz") in _ILLEGIBLE_SIZES and "".join(run.itertext("{*}t")).strip()
        is_hidden = bool(is_tiny) or self.value(run, "vanish") in ON
        return is_hidden and run.find("{*}fldChar") is None and run.find("{*}instrText") is None

    def script(self, run: Element) -> Script | None:
        """A run may also be raised or lowered by a distance, as LibreOffice does for one from a web page."""
        if script := SCRIPTS.get(self.value(run, "vertAlign")):
            return script
        shift = self._shift(run)
        # A line that is moved as a whole has no raised part.
        if abs(shift) < _LEAST_SHIFT or all(self._shift(each) == shift for each in run.getparent().iter("{*}r")):
            return None
        return "super" if shift > 0 else "sub"

    def _shift(self, run: Element) -> float:
        found = re.fullmatch(r"(-?\d+(?:\.\d+)?)(pt)?", self.value(run, "position"))
        return float(found[1]) * (2 if found[2] else 1) if found else 0

    def behind(self, run: Element) -> str:
        """The colour of its highlight or of the nearest shading. Empty where the paper shows."""
        if (highlight := self.value(run, "highlight")) not in ("", "none"):
            return _HIGHLIGHTS.get(highlight, highlight)
        for holder in (run, *run.iterancestors("{*}p", "{*}tc", "{*}tbl")):
            kind = local_name(holder)
            path = f"{{*}}{kind}Pr/{{*}}shd"
            style = attribute(holder.find(f"{{*}}{kind}Pr/{{*}}{kind}Style"), "val")
            shading = self._of_style(style, path) if (own := holder.find(path)) is None else own
            is_patterned = attribute(shading, "val", "clear") not in ("clear", "nil")
            # A table's style shades cells by their place in it.
            if is_patterned or (kind == "tbl" and self._of_style(style, ".//{*}shd") is not None):
                return _UNKNOWN_COLOUR
            if (fill := attribute(shading, "fill", "auto")) != "auto":
                return fill
        return ""

    def value(self, run: Element, name: str) -> str:
        """Of a run's property: its own, its style's or its paragraph style's."""
        path = f"{{*}}rPr/{{*}}{name}"
        found = run.find(path)
        if found is None:
            found = self._of_style(attribute(run.find("{*}rPr/{*}rStyle"), "val"), path)
        if found is None and (paragraph := next(run.iterancestors("{*}p"), None)) is not None:
            # Properties come first, and a search would pass every run of a paragraph that has none.
            found = self._of_style(attribute(paragraph[0].find("{*}pStyle"), "val"), path)
        return "" if found is None else attribute(found, "val", "1")

    def _of_style(self, style_id: str, path: str) -> Element | None:
        key = (style_id, path)
        if key not in self._inherited:
            self._inherited[key] = None  # Styles may be based on each other in a circle.
            if (style := self._by_id.get(style_id)) is not None:
                own, base = style.find(path), attribute(style.find("{*}basedOn"), "val")
                self._inherited[key] = self._of_style(base, path) if own is None else own
        return self._inherited[key]


def _move_margins_into_body(package: Package, main: str) -> None:
    """Each different header goes before the text, and each footer after it."""
    body = package.part(main).find("{*}body")
    has_even = any(each.find("{*}evenAndOddHeaders") is not None for each in package.parts(r"word/settings\.xml"))
    # A section inherits the margins of those before it.
    has_first = any(attribute(each, "val", "1") in ON for each in body.iter("{*}titlePg"))
    seen, top = set(), 0
    for link in list(body.iter("{*}headerReference", "{*}footerReference")):
        if not {"first": has_first, "even": has_even}.get(attribute(link, "type"), True):
            continue
        margin = deepcopy(package.linked_part(main, link))
        # Its links are numbered apart from the body's, where they would lead to something else.
        for element in margin.iter("{*}*"):
            for key in [key for key in element.attrib if "/relationships}" in key]:
                del element.attrib[key]
                if local_name(element) != "hyperlink":
                    package.left_out.add("pictures")
        text = "".join(each.text or "" for each in margin.iter("{*}t"))
        if text.strip() and text not in seen:
            seen.add(text)
            blocks = list(margin)
            if local_name(link) == "headerReference":
                body[top:top] = blocks
                top += len(blocks)
            else:
                body.extend(blocks)


def _spell_out(run: Element, package: Package) -> None:
    """Turns into text whatever else a run shows."""
    font = attribute(run.find("{*}rPr/{*}rFonts"), "ascii")
    for child in list(run):
        match local_name(child):
            case "t":
                shown = child.text = in_unicode(child.text or "", font)
            case "sym":
                shown = in_unicode(chr(int(attribute(child, "char"), 16)), attribute(child, "font"), is_symbol=True)
            case "noBreakHyphen":
                shown = "-"
            case "ruby":
                shown = "".join(each.text or "" for each in child.iterfind("{*}rubyBase//{*}t"))
            case "fldChar":
                shown = _form_value(child)
            case _:
                continue
        if UNKNOWN in shown:
            package.left_out.add("symbols")
        if shown and local_name(child) != "t":
            child.addprevious(new_element(run, "t", shown))
            if local_name(child) != "fldChar":
                run.remove(child)


def _form_value(field: Element) -> str:
    if (box := field.find("{*}ffData/{*}checkBox")) is not None:
        state = next((each for name in ("checked", "default") for each in box.iterfind(f"{{*}}{name}")), None)
        return "[x]" if state is not None and attribute(state, "val", "1") in ON else "[ ]"
    if entries := field.findall("{*}ffData/{*}ddList/{*}listEntry"):
        return attribute(entries[int(attribute(field.find(".//{*}result"), "val", "0"))], "val")
    return ""


def _is_gone(paragraph: Element) -> bool:
    """A deleted or hidden clause takes no number."""
    marks = paragraph.find("{*}pPr/{*}rPr")
    is_marked = marks is not None and any(local_name(mark) in ("del", "moveFrom", "vanish") for mark in marks)
    return is_marked and all(local_name(run.getparent()) in ("del", "moveFrom") for run in paragraph.iter("{*}r"))
