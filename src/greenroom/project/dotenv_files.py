"""The project's variables: the real ones, and under them those of its `.env`."""

import io
import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

_TEMPLATES = (".example", ".sample", ".template", ".dist")


def project_variables(folder: Path) -> dict[str, str]:
    """Looks at the file on each use, so an edit applies to the next turn."""
    return {**_read(folder / ".env"), **os.environ}


def unambiguous_variables(folder: Path) -> dict[str, str]:
    """Those of `.env` that no other such file sets otherwise. The project's own code chooses between the rest."""
    own = _read(folder / ".env")
    contested = {name for name, value in variables_in_files(folder) if own.get(name) != value}
    return {name: value for name, value in own.items() if name not in contested}


def variables_in_files(folder: Path) -> list[tuple[str, str]]:
    """All that an agent started here may have loaded: also `.env.local` and its kin, and a `.env` one folder down."""
    paths = [folder / ".env"]
    # Every tapped call asks, so the folder is listed once.
    with suppress(OSError), os.scandir(folder) as entries:
        paths += sorted(filter(None, map(_dotenv_path, entries)))
    return [item for path in paths if path.suffix not in _TEMPLATES for item in _read(path).items()]


def _dotenv_path(entry: os.DirEntry[str]) -> Path | None:
    with suppress(OSError):  # a link that cannot be followed
        if entry.is_dir():
            return Path(entry.path, ".env")
    return Path(entry.path) if os.path.normcase(entry.name).startswith((".env.", ".dev.vars")) else None


def _read(path: Path) -> dict[str, str]:
    try:
        # A virtual environment is often called .env.
        text = path.read_text("utf-8-sig", "replace") if path.is_file() else ""
    except OSError:
        return {}
    return _parsed(text, tuple(os.environ.items()) if "${" in text else ()) if text else {}


@lru_cache(maxsize=32)
def _parsed(text: str, _real_variables: tuple[tuple[str, str], ...]) -> dict[str, str]:
    """The real variables fill in `${NAME}` within the file, so they are part of the cache's key."""
    from dotenv.main import DotEnv

    values = DotEnv(None, stream=io.StringIO(text), override=False).dict()
    return {name: value for name, value in values.items() if value is not None}
