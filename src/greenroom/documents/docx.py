"""The words of a Word file, as its reader sees them. Runs in the child process."""

import io
import re
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from greenroom.documents.job import Job, PageText

_PARTS = ("header", "document", "footnotes", "endnotes", "footer")
_TREE_BYTES_PER_BYTE = 16
_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Tracked deletions, the second copy that Word keeps of each text box, and tab stops.
_UNSEEN = {"del", "moveFrom", "Fallback", "pPr"}


class DocxReader:
    pages: int | None = None

    def __init__(self, job: Job, data: bytes) -> None:
        archive = zipfile.ZipFile(io.BytesIO(data))
        members = [
            archive.getinfo(member)
            for part in _PARTS
            for member in sorted(archive.namelist())
            if re.fullmatch(rf"word/{part}\d*\.xml", member)
        ]
        # A small archive can unpack to gigabytes, and it says so before any of that is spent.
        if sum(member.file_size for member in members) * _TREE_BYTES_PER_BYTE > job.memory_mb * 2**20:
            raise MemoryError
        self._parts = [ElementTree.fromstring(archive.read(member)) for member in members]

    def check(self) -> bytes | None:
        return None

    def read(self) -> Iterator[PageText]:
        texts = dict.fromkeys(_text(part).strip() for part in self._parts)
        yield PageText("\n\n".join(filter(None, texts)))


def _text(element: ElementTree.Element) -> str:
    tag = element.tag.rpartition("}")[2]
    if tag == "t":
        return element.text or ""
    if tag in _UNSEEN or tag in _MARKS:
        return _MARKS.get(tag, "")
    inner = "".join(map(_text, element))
    if tag == "tc":
        return " ".join(inner.split()) + "\t"
    if tag == "tr":
        return inner.removesuffix("\t") + "\n"
    return inner + "\n" if tag == "p" else inner
