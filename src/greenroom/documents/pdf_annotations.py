"""What was filled in or written on a PDF page, which its text layer lacks."""

import ctypes
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pypdfium2 import raw

from greenroom.documents.layout import Piece
from greenroom.documents.pdf_text import upright

_SIZE = 10
_PASSWORD_FIELD = 1 << 13
_NO_CONTENT = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
_UNREAD = {
    raw.FPDF_ANNOT_INK: "handwriting",
    raw.FPDF_ANNOT_STAMP: "stamps",
    raw.FPDF_ANNOT_FILEATTACHMENT: "attached files",
    raw.FPDF_ANNOT_STRIKEOUT: "strike-through marks",
}


def filled_in(page: Any, degrees: int, left_out: set[str]) -> Iterator[Piece]:
    """The values of fields and the typed notes. Other annotations are added to `left_out`."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind, text = raw.FPDFAnnot_GetSubtype(annotation), ""
        if kind in _NO_CONTENT or raw.FPDFAnnot_GetFlags(annotation) & (
            raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
        ):
            pass
        elif kind == raw.FPDF_ANNOT_WIDGET:
            text = _value(page.formenv, annotation, left_out)
        elif kind == raw.FPDF_ANNOT_FREETEXT:
            text = _entry(annotation, b"Contents")
        else:
            left_out.add(_UNREAD.get(kind, "comments"))
        raw.FPDFAnnot_GetRect(annotation, box := raw.FS_RECTF())
        raw.FPDFPage_CloseAnnot(annotation)
        if text := " ".join(text.split()):
            left, right, middle = upright(degrees, box.left, box.bottom, box.right, box.top)
            yield Piece(text, left, min(right, left + len(text) * _SIZE / 2), middle + _SIZE / 3, _SIZE)


def _value(form: Any, field: Any, left_out: set[str]) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, field) if form else -1
    if kind < 0:
        return _value_without_form(field, left_out)
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return "[x]" if raw.FPDFAnnot_IsChecked(form, field) else "[ ]"
    if kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        options = range(raw.FPDFAnnot_GetOptionCount(form, field))
        if chosen := [each for each in options if raw.FPDFAnnot_IsOptionSelected(form, field, each)]:
            return ", ".join(_string(partial(raw.FPDFAnnot_GetOptionLabel, form, field, each)) for each in chosen)
    elif kind == raw.FPDF_FORMFIELD_PUSHBUTTON:
        return ""
    elif kind != raw.FPDF_FORMFIELD_TEXTFIELD or raw.FPDFAnnot_GetFormFieldFlags(form, field) & _PASSWORD_FIELD:
        left_out.add("signatures" if kind == raw.FPDF_FORMFIELD_SIGNATURE else "form fields")
        return ""
    return _string(partial(raw.FPDFAnnot_GetFormFieldValue, form, field))


def _value_without_form(field: Any, left_out: set[str]) -> str:
    """Joining or splitting PDFs often keeps the fields and loses the form that listed them."""
    if state := _entry(field, b"AS"):
        return "[ ]" if state == "Off" else "[x]"
    if _entry(field, b"FT") in ("Tx", "Ch"):
        return _entry(field, b"V")
    left_out.add("form fields")
    return ""


def _entry(annotation: Any, key: bytes) -> str:
    return _string(partial(raw.FPDFAnnot_GetStringValue, annotation, key))


def _string(fetch: Callable[[Any, int], int]) -> str:
    buffer = ctypes.create_string_buffer(size := fetch(None, 0))
    fetch(ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")
