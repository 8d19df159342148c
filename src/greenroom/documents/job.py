"""What the server asks of the child process that opens a file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from greenroom.documents.kinds import Kind


@dataclass(frozen=True)
class Job:
    action: Literal["check", "read"]
    name: str
    kind: Kind
    media_type: str
    most_pages: int
    most_megapixels: float
    memory_mb: int
    #: Tesseract's spelling, such as "eng+deu".
    languages: str = ""
    language_folder: str = ""
    #: Set where OCR cannot run. It matters only once a page needs OCR.
    language_problem: str | None = None


class PageText(NamedTuple):
    text: str
    used_ocr: bool = False
    #: What a person finds there and the text lacks, such as "pictures".
    left_out: Sequence[str] = ()


class Reader(Protocol):
    """One for each kind of file. Making it checks what is quick to check."""

    pages: int | None

    def check(self) -> bytes | None:
        """Raises FileError unless the file is whole. Returns a JPEG preview, where a browser needs one."""

    def read(self) -> Iterator[PageText]: ...
