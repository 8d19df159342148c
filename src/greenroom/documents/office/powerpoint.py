"""Edits a PowerPoint file so that it holds what a slide show shows, with each slide's number."""

from lxml import etree

from greenroom.documents.colours import MAY_BE_INVISIBLE, WHITE, are_alike_as_written
from greenroom.documents.notation import Script
from greenroom.documents.office.package import ON, Element, Package, attribute, new_element, write_scripts

_MAIN = "ppt/presentation.xml"
_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_ILLEGIBLE_SIZE = 100
_PAPER_NAMES = ("bg1", "lt1", "white")


def prepare(package: Package) -> None:
    if package.names(r"ppt/comments/.+"):
        package.left_out.add("comments")
    masters = package.parts(r"ppt/(slideMasters|slideLayouts)/[^/]+\.xml")
    papers = {_colour(each) for part in masters for each in part.iter("{*}bg")} or {WHITE}
    size = package.part(_MAIN).find("{*}sldSz")
    for number, link in enumerate(package.part(_MAIN).findall("{*}sldIdLst/{*}sldId"), 1):
        slide = package.linked_part(_MAIN, link)
        if slide.get("show", "1") not in ON:
            package.leave_out("hidden slides", [link])
            continue
        hidden = (each for each in slide.iter("{*}cNvPr") if each.get("hidden") in ON)
        package.leave_out("hidden text", (each.getparent().getparent() for each in hidden))
        shapes, own = slide.find(".//{*}spTree"), slide.find(".//{*}bg")
        package.leave_out("text outside the slides", (each for each in shapes if _is_outside(each, size)))
        package.leave_out("hidden text", filter(_is_illegible, slide.iter("{*}r")))
        if any(_blends_in(run, papers if own is None else {_colour(own)}) for run in slide.iter("{*}r")):
            package.left_out.add(MAY_BE_INVISIBLE)
        # The converter passes over a footer, but reads a plain text box.
        for footer in slide.findall(".//{*}ph[@type='ftr']"):
            footer.getparent().remove(footer)
        shapes.insert(0, _text_box(shapes, f"# Slide {number}"))
    for part in package.parts(r"ppt/(slides|notesSlides)/[^/]+\.xml"):
        for paragraph in part.iter("{*}p"):
            write_scripts(paragraph, _script)


def _is_outside(shape: Element, size: Element | None) -> bool:
    corner, extent = shape.find("{*}spPr/{*}xfrm/{*}off"), shape.find("{*}spPr/{*}xfrm/{*}ext")
    if size is None or corner is None or extent is None or shape.find(".//{*}t") is None:
        return False
    sides = ((int(corner.get(axis)), int(extent.get(f"c{axis}")), int(size.get(f"c{axis}"))) for axis in "xy")
    return any(start >= most or start + length < 0 for start, length, most in sides)


def _is_illegible(run: Element) -> bool:
    if (look := run.find("{*}rPr")) is None or not run.findtext("{*}t", "").strip():
        return False
    is_unfilled = look.find("{*}noFill") is not None or look.find("{*}solidFill/*/{*}alpha[@val='0']") is not None
    is_outlined = look.find("{*}ln/{*}solidFill") is not None
    return (is_unfilled and not is_outlined) or int(look.get("sz", _ILLEGIBLE_SIZE + 1)) <= _ILLEGIBLE_SIZE


def _blends_in(run: Element, papers: set[str]) -> bool:
    """It has the colour of its shape, or of the slide. Another shape may still lie behind it."""
    if not (colour := _colour(run.find("{*}rPr/{*}solidFill"))) or not run.findtext("{*}t", "").strip():
        return False
    holder = next(run.iterancestors("{*}sp", "{*}tc"), run)
    if fill := _colour(holder.find("{*}spPr/{*}solidFill")) or _colour(holder.find("{*}tcPr/{*}solidFill")):
        papers = {fill}
    return any(are_alike_as_written(colour, paper) for paper in papers)


def _colour(fill: Element | None) -> str:
    """Empty for none."""
    found = None if fill is None else next(fill.iter("{*}srgbClr", "{*}schemeClr", "{*}prstClr"), None)
    name = attribute(found, "val")
    return WHITE if name in _PAPER_NAMES else name


def _script(run: Element) -> Script | None:
    shift = float(attribute(run.find("{*}rPr"), "baseline", "0").removesuffix("%"))
    return "super" if shift > 0 else "sub" if shift < 0 else None


def _text_box(shapes: Element, text: str) -> Element:
    box = new_element(shapes, "sp")
    box.append(inner := new_element(shapes, "txBody"))
    for name in ("p", "r", "t"):
        inner = etree.SubElement(inner, _DRAWING + name)
    inner.text = text
    return box
