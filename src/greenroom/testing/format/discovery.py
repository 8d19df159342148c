"""Finds test files, and reads them all before any runs."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from greenroom.core.errors import InputError
from greenroom.project import textfile
from greenroom.project.folders import is_searched
from greenroom.testing.format.case import SUFFIXES, Case, parse_case


def files_in(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if is_searched(parent, name))
        found = (name for name in sorted(names) if name.lower().endswith(SUFFIXES) and not name.startswith("."))
        yield from (Path(parent, name) for name in found)


def find_files(paths: Sequence[Path]) -> list[Path]:
    found: dict[Path, None] = {}
    resolved = cache(Path.resolve)
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
        here = list(files_in(path)) if path.is_dir() else [path]
        if not here:
            raise InputError(
                f"No tests found in {path.resolve()}. A test is a file named *.greenroom.yaml: "
                '"Export Session as Test Case" in the chat writes one.'
            )
        found.update(dict.fromkeys(resolved(file.parent) / file.name for file in here))
    return list(found)


def shown_path(file: Path, folder: Path) -> str:
    return (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()


def load_case(file: Path, folder: Path, depth: int) -> Case:
    return parse_case(textfile.read_text(file), shown_path(file, folder), file, depth)


def load_cases(files: Sequence[Path], folder: Path, depth: int) -> list[Case]:
    """Raises one InputError that lists every bad file."""
    cases, problems = [], []
    for file in files:
        try:
            cases.append(load_case(file, folder, depth))
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))
    return cases
