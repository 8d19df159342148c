"""One file that has a part for each row of a test's table: {"version": 2, "rows": {KEY: part}}.

A key is "INPUTS-CELLS", two digests: of the cells that reach the agent, and of all of them. So a part is found
wherever its row moves, and still serves when only an expected answer has changed.
"""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from tempfile import gettempdir

from greenroom.core.errors import InputError
from greenroom.core.json import jsontext
from greenroom.core.values import Json, JsonObject
from greenroom.project import textfile
from greenroom.tracing.replay import recording_file
from greenroom.tracing.replay.repeats import with_repeats

#: Stands for whichever row is first, for what every part has, such as the calls that an agent makes as it starts.
ANY_ROW = "*"
#: What reading raises for a file that is missing or of another kind.
UNREADABLE = (OSError, ValueError, TypeError, KeyError, AttributeError, OverflowError)


def row_key(inputs: Json, cells: Json) -> str:
    texts = (json.dumps(each, sort_keys=True) for each in (inputs, cells))
    return "-".join(hashlib.sha256(text.encode()).hexdigest()[:12] for text in texts)


def _inputs(key: str) -> str:
    return key.partition("-")[0]


@dataclass(frozen=True)
class Rows:
    version: int
    parts: dict[str, JsonObject]
    #: The key of a part for each INPUTS.
    by_inputs: dict[str, str]

    def part(self, key: str) -> JsonObject | None:
        if key == ANY_ROW:
            return next(iter(self.parts.values()), None)
        return self.parts.get(key if key in self.parts else self.by_inputs.get(_inputs(key), ""))


def read(path: Path) -> Rows:
    """Raises one of UNREADABLE. The file of a test that had no table has no parts."""
    return _read(path, recording_file.state_of(path))


# Each of a table's rows reads the same file, which is parsed once.
@lru_cache(maxsize=4)
def _read(path: Path, _state: object) -> Rows:
    file = recording_file.parsed(path)
    parts = with_repeats(jsontext.clean(file))["rows"] if "rows" in file else {}
    return Rows(int(file["version"]), parts, {_inputs(key): key for key in parts})


@dataclass
class RowWriter:
    """Adds parts to one file, and keeps those that it does not replace, also if another process wrote them."""

    path: Path
    #: The keys of the table as it is. Parts that can serve none of them are dropped.
    current: set[str]
    _waiting: dict[str, JsonObject] = field(default_factory=dict)
    _added: set[str] = field(default_factory=set)

    def has(self, key: str) -> bool:
        with suppress(*UNREADABLE):
            return key in self._added or read(self.path).part(key) is not None
        return False

    def add(self, key: str, part: JsonObject) -> None:
        """The file is written each time the parts have doubled, so that time grows no faster than the table."""
        self._waiting[key] = part
        self._added.add(key)
        if 2 * len(self._waiting) >= len(self._added):
            self.flush()

    def flush(self) -> None:
        """Raises InputError."""
        if not self._waiting:
            return
        from filelock import FileLock

        name = hashlib.sha256(bytes(self.path.resolve())).hexdigest()[:16]
        try:
            with FileLock(Path(gettempdir(), f"greenroom-{name}.lock")):
                parts = self._waiting
                with suppress(*UNREADABLE):
                    parts = read(self.path).parts | parts
                rows = dict(sorted(self._in_use(parts).items()))
                textfile.write_text(
                    self.path, recording_file.as_text({"version": recording_file.VERSION, "rows": rows})
                )
        except OSError as error:
            raise InputError(f"{self.path} cannot be locked ({error.strerror}). {textfile.remedy(error)}") from None
        self._waiting = {}

    def _in_use(self, parts: dict[str, JsonObject]) -> dict[str, JsonObject]:
        lacking = {_inputs(key) for key in self.current - parts.keys()}
        return {key: part for key, part in parts.items() if key in self.current or _inputs(key) in lacking}
