"""Reads an office file with anydoc, after editing what anydoc would otherwise misread or show although it is hidden."""

from collections.abc import Callable, Iterator

import anydoc

from greenroom.documents.colours import MAY_BE_INVISIBLE
from greenroom.documents.errors import FileError, locked
from greenroom.documents.job import Job, PageText
from greenroom.documents.office import excel, opendocument, powerpoint, word
from greenroom.documents.office.markdown import PICTURE, MarkdownWriter
from greenroom.documents.office.package import Package

_PREPARE: dict[str, Callable[[Package], None]] = {
    "docx": word.prepare,
    "xlsx": excel.prepare,
    "pptx": powerpoint.prepare,
    **dict.fromkeys(("odt", "ods", "odp"), opendocument.prepare),
}
_UNREAD_IN_XLS = (
    "any hidden cells, comments, pictures and charts",
    "any superscripts (10⁶ reads 106)",
    MAY_BE_INVISIBLE,
)


class OfficeReader:
    pages: int | None = None

    def __init__(self, job: Job, data: bytes) -> None:
        self._job = job
        if job.kind == "xls":
            self._data, self._left_out = data, set(_UNREAD_IN_XLS)
            return
        package = Package(data, job.memory_mb)
        if any(each.find(".//{*}encryption-data") is not None for each in package.parts(r"META-INF/manifest\.xml")):
            raise locked(job.name)
        _PREPARE[job.kind](package)
        self._data, self._left_out = package.edited(), package.left_out

    def check(self) -> bytes | None:
        self._converted()
        return None

    def read(self) -> Iterator[PageText]:
        writer = MarkdownWriter(quotes_are_notes=self._job.kind in ("pptx", "odp"))
        text = writer.write(self._converted())
        if writer.met_pictures:
            self._left_out.add("pictures")
        yield PageText(text if text.replace(PICTURE, "").strip() else "", left_out=sorted(self._left_out))

    def _converted(self) -> anydoc.Document:
        name = self._job.name
        try:
            return anydoc.to_document(self._data, "xlsx" if self._job.kind == "xls" else self._job.kind)  # type: ignore[arg-type]
        except anydoc.EncryptedError:
            raise locked(name) from None
        except anydoc.ResourceLimitError:
            raise FileError("limit", f'"{name}" holds too much to be read. Split it, or save a sheet as CSV.') from None
