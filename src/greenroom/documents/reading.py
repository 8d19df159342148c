"""Checks a file and reads its text, in a child process that is capped, and killed on cancel."""

import asyncio
import base64
import json
import os
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

from greenroom.core.limits import Limits
from greenroom.core.turn.transcript import Document
from greenroom.core.values import JsonObject
from greenroom.documents.errors import FileError, too_large
from greenroom.documents.job import Job, PageText
from greenroom.documents.kinds import OFFICE_TYPES, Kind, clean_name, decode_text, identify, offered_type
from greenroom.documents.languages import Languages
from greenroom.documents.worker import OUT_OF_MEMORY
from greenroom.processes.children import child_environment

_LONGEST_LINE = 2**30
_PAGES_NAMED = 5


class FileText(NamedTuple):
    text: str
    used_ocr: bool = False
    #: Such as "comments; pictures on page 2".
    left_out: str | None = None


@dataclass(frozen=True)
class CheckedFile:
    name: str
    kind: Kind
    media_type: str
    data: bytes = field(repr=False)
    pages: int | None = None
    preview: bytes | None = field(default=None, repr=False)

    def document(self, document_id: str, text: str | None, left_out: str | None = None) -> Document:
        """As an agent is offered it: text in UTF-8, and an uncommon image format as its JPEG."""
        offered = offered_type(self.kind, self.media_type, self.pages)
        if self.kind == "text":
            data = (text or "").encode()
        else:
            data = self.preview if self.preview and offered != self.media_type else self.data
        return Document(document_id, self.name, offered, data, text, left_out)


async def check_file(name: str | None, data: bytes, limits: Limits) -> CheckedFile:
    """Raises FileError for one that is empty, damaged, locked, over a limit or of an unknown type."""
    name = clean_name(name)
    if len(data) > limits.attachment_bytes:
        raise too_large(f'"{name}"', limits.attachment_bytes)
    file = CheckedFile(name, *await asyncio.to_thread(identify, name, data), data)
    if file.kind == "text":
        return file
    [facts] = await _in_child(_job(file, limits), data, limits)
    return replace(file, pages=facts["pages"], preview=facts["preview"] and base64.b64decode(facts["preview"]))


async def read_text(
    file: CheckedFile, limits: Limits, languages: Languages, on_page: Callable[[int], Awaitable[None]] | None = None
) -> FileText:
    """`on_page` hears how many pages are done. Raises FileError, also where no page has any text."""
    if file.kind == "text":
        return FileText(await asyncio.to_thread(decode_text, file.name, file.data))
    job = replace(
        _job(file, limits),
        action="read",
        languages="+".join(languages.codes),
        language_folder=str(languages.folder),
        language_problem=languages.problem,
    )
    pages = [PageText(**page) for page in await _in_child(job, file.data, limits, on_page)]
    if text := "\n\n".join(page.text for page in pages if page.text):
        return FileText(text, any(page.used_ocr for page in pages), _left_out(pages))
    problem = "No text was found" if file.kind in OFFICE_TYPES else "OCR failed: no text was found"
    raise FileError("no_text", f'{problem} in "{file.name}". Only an agent that takes this type of file can use it.')


def _left_out(pages: list[PageText]) -> str | None:
    phrases = []
    for what in sorted({what for page in pages for what in page.left_out}):
        numbers = [str(number) for number, page in enumerate(pages, 1) if what in page.left_out]
        if len(numbers) == len(pages):
            phrases.append(what)
        elif len(numbers) > _PAGES_NAMED:
            phrases.append(f"{what} on {len(numbers)} pages")
        else:
            phrases.append(f"{what} on page{'s' * (len(numbers) > 1)} {', '.join(numbers)}")
    return "; ".join(phrases) or None


def _job(file: CheckedFile, limits: Limits) -> Job:
    caps = (limits.attachment_pages, limits.attachment_megapixels, limits.extraction_memory_mb)
    return Job("check", file.name, file.kind, file.media_type, *caps)


async def _in_child(
    job: Job, data: bytes, limits: Limits, on_answer: Callable[[int], Awaitable[None]] | None = None
) -> list[JsonObject]:
    # -P keeps the modules of the user's project from shadowing a library. Tesseract's threads only slow it down.
    child = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "greenroom.documents.worker", str(os.getpid())),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        env={**child_environment(), "OMP_THREAD_LIMIT": "1", "OPENBLAS_NUM_THREADS": "1"},
        limit=_LONGEST_LINE,
    )
    assert child.stdin and child.stdout
    answers: list[JsonObject] = []
    try:
        async with asyncio.timeout(limits.extraction_timeout_s):
            with suppress(ConnectionError):  # it has died already, and its exit status says why
                child.stdin.write(json.dumps(asdict(job)).encode() + b"\n" + data)
                await child.stdin.drain()
            child.stdin.close()
            while (line := await child.stdout.readline()).endswith(b"\n"):
                answers.append(json.loads(line))
                if "error" in answers[-1]:
                    raise FileError(answers[-1]["kind"], answers[-1]["error"])
                if on_answer:
                    await on_answer(len(answers))
            await child.wait()
    except TimeoutError:
        raise _over(job, f"took over {limits.extraction_timeout_s:g} s", "extraction_timeout_s") from None
    finally:
        if child.returncode is None:
            with suppress(ProcessLookupError):
                child.kill()
            await child.wait()
    if child.returncode == OUT_OF_MEMORY:
        raise _over(job, f"needs over {job.memory_mb} MB of memory", "extraction_memory_mb")
    if child.returncode:
        raise FileError(
            "unreadable",
            f'The process that read "{job.name}" crashed (status {child.returncode}). Save the file again, and retry.',
        )
    return answers


def _over(job: Job, what: str, setting: str) -> FileError:
    lead = "OCR failed: reading" if job.action == "read" and job.kind not in OFFICE_TYPES else "Reading"
    return FileError("limit", f'{lead} "{job.name}" {what}. Use a smaller file, or raise limits.{setting}.')
