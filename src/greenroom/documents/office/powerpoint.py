"""Edits a PowerPoint file so that it holds what a slide show shows, with each slide's number."""

from lxml import etree

from greenroom.documents.notation import Script
from greenroom.documents.office.package import ON, Element, Package, attribute, new_element, write_scripts

_MAIN = "ppt/presentation.xml"
_DRAWING = "{http://schemas.openxmlformats.org/drawingml/2006/main}"


def prepare(package: Package) -> None:
    if package.names(r"ppt/comments/.+"):
        package.left_out.add("comments")
    for number, link in enumerate(package.part(_MAIN).findall("{*}sldIdLst/{*}sldId"), 1):
        slide = package.linked_part(_MAIN, link)
        if slide.get("show", "1") not in ON:
            package.leave_out("hidden slides", [link])
            continue
        hidden = (each for each in slide.iter("{*}cNvPr") if each.get("hidden") in ON)
        package.leave_out("hidden text", (each.getparent().getparent() for each in hidden))
        # The converter passes over a footer, but reads a plain text box.
        for footer in slide.findall(".//{*}ph[@type='ftr']"):
            footer.getparent().remove(footer)
        shapes = slide.find(".//{*}spTree")
        shapes.insert(0, _text_box(shapes, f"# Slide {number}"))
    for part in package.parts(r"ppt/(slides|notesSlides)/[^/]+\.xml"):
        for paragraph in part.iter("{*}p"):
            write_scripts(paragraph, _script)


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
