"""The child process that opens one file: a job and the file's bytes come in, and JSON lines go out.

Decoders of images, PDFs and office files are native code that is fed other people's files, so none runs in the server.
"""

import base64
import json
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TextIO

from greenroom.documents.errors import FileError, damaged
from greenroom.documents.job import Job, Reader

OUT_OF_MEMORY = 70
_WATCH_EVERY_S = 0.02


def main() -> None:
    # Native libraries print warnings, which must not land among the answers.
    out = os.fdopen(os.dup(1), "w", encoding="ascii")
    os.dup2(2, 1)
    job = Job(**json.loads(sys.stdin.buffer.readline()))
    # The server names itself, since it may have died before this process could ask for its parent.
    _confine(job.memory_mb * 2**20, parent_id=int(sys.argv[1]))
    try:
        _work(job, sys.stdin.buffer.read(), out)
    except FileError as error:
        _say(out, error=str(error), kind=error.kind)
    except MemoryError:
        os._exit(OUT_OF_MEMORY)


def _work(job: Job, data: bytes, out: TextIO) -> None:
    open_file = _reader_class(job)
    try:
        reader = open_file(job, data)
        if job.action == "check":
            preview = reader.check()
            _say(out, pages=reader.pages, preview=preview and base64.b64encode(preview).decode())
        else:
            for page in reader.read():
                _say(out, **page._asdict())
    except (FileError, MemoryError):
        raise
    except Exception as error:  # each decoder has its own exceptions for broken input
        raise damaged(job.name, {"pdf": "PDF", "image": "image"}.get(job.kind, f"{job.kind.upper()} file")) from error


def _reader_class(job: Job) -> Callable[[Job, bytes], Reader]:
    if job.kind == "pdf":
        from greenroom.documents.pdf import PdfReader

        return PdfReader
    if job.kind == "image":
        from greenroom.documents.images import ImageReader

        return ImageReader
    if find_spec("anydoc") is None:  # It has no wheel for Windows on Arm.
        problem = "needs the firecrawl-anydoc package, which is not installed. Install it, or save the file as a PDF."
        raise FileError("unreadable", f'Reading "{job.name}" {problem}')
    from greenroom.documents.office.reader import OfficeReader

    return OfficeReader


def _say(out: TextIO, **fields: object) -> None:
    print(json.dumps(fields), file=out, flush=True)


def _confine(most_bytes: int, parent_id: int) -> None:
    """A watcher can name the cause, which a failed allocation in native code cannot. The hard limit backs it up."""
    if sys.platform == "win32":
        return
    import resource

    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (most_bytes + 2**30,) * 2)
    os.nice(5)

    def resident_bytes() -> int:
        if sys.platform == "linux":  # where the peak in getrusage is inherited from the parent
            return int(Path("/proc/self/statm").read_bytes().split()[1]) * resource.getpagesize()
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    def watch() -> None:
        while resident_bytes() <= most_bytes and os.getppid() == parent_id:
            time.sleep(_WATCH_EVERY_S)
        os._exit(OUT_OF_MEMORY)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    main()
