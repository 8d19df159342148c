"""Tells whether the project's files were edited since a process was started from them."""

import os
import time
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from greenroom.project.folders import is_searched

CODE = (
    ".py",
    ".js",
    ".mjs",
    ".cjs",
    ".jsx",
    ".ts",
    ".mts",
    ".cts",
    ".tsx",
    ".go",
    ".rs",
    ".rb",
    ".java",
    ".kt",
    ".cs",
)
#: An agent may read its prompt from one of these when it starts. It may also write them.
DATA = (".md", ".txt", ".yaml", ".yml", ".toml", ".json", ".jinja", ".j2", ".prompt", ".prompty")
RECORDED = (".recording.json", ".verdicts.json")
_GREENROOMS = ("greenroom.yaml", "greenroom.yml", *RECORDED)
_MOST_ENTRIES = 50_000
_MOST_FILES = 5000

_Stamp = tuple[int, int] | None


class EditWatch:
    """The folder is searched once. Later looks only ask about the files that were found."""

    def __init__(self, folder: str, *, with_code: bool) -> None:
        """Without `with_code`, the process names its own sources through `add_sources`."""
        self._folder = folder
        self._started = time.time()
        endings = (*DATA, *(CODE if with_code else ()))
        wanted = (path for path in islice(_files(folder), _MOST_ENTRIES) if path.endswith(endings))
        paths = [*islice((path for path in wanted if not path.endswith(_GREENROOMS)), _MOST_FILES)]
        paths += [str(Path(folder, name)) for name in (".env", ".env.local")]
        self._stamps = {path: _stamp(path) for path in paths}

    def add_sources(self, paths: Iterable[str]) -> None:
        for path in set(paths) - self._stamps.keys():
            stamp = _stamp(path)
            # Edited since the start, it may have been edited after it was imported.
            self._stamps[path] = stamp if stamp and stamp[0] / 1e9 < self._started else (0, 0)

    def accept_data(self) -> None:
        """After a turn: what changed meanwhile in files that are not code is the agent's own work."""
        self._stamps |= {path: _stamp(path) for path in self._stamps if path.endswith(DATA)}

    def edited(self) -> list[str]:
        changed = (path for path, then in list(self._stamps.items()) if _stamp(path) != then)
        return sorted(os.path.relpath(path, self._folder) for path in changed)


def stamps(folder: str) -> dict[str, _Stamp]:
    """Of the project's files as they are now, but for hidden ones such as an editor's."""
    paths = islice(_files(folder), _MOST_ENTRIES)
    return {
        path: _stamp(path) for path in paths if f"{os.sep}." not in path[len(folder) :].replace(f"{os.sep}.env", "")
    }


def _files(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if is_searched(parent, name)]
        yield from (f"{parent}{os.sep}{name}" for name in names)


def _stamp(path: str) -> _Stamp:
    try:
        status = os.stat(path)  # noqa: PTH116  Every turn asks this of each file, and making a Path takes longer.
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
