"""What a library's import depended on: the files that it read, and the names that its code mentions."""

from __future__ import annotations

import gc
import importlib.util
import logging
import os
import sys
from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from types import FunctionType, ModuleType
from typing import Any

from . import sources

_NOT_FILES = ("/proc/", "/sys/", "/dev/")
_CONTAINERS = (dict, defaultdict, OrderedDict, list, set)
#: The host replaces these while the project loads.
_HOSTS_OWN = {("asyncio", "run"), ("builtins", "input"), ("sys", "stdin")}
_ABSENT = object()


class ProjectImported(BaseException):
    """Keeps the project's code from running before its time. A library's `except Exception` does not catch it."""


class Inputs:
    def __init__(self) -> None:
        #: The modules that were searched for, found or not.
        self.searched: set[str] = set()
        #: The names and strings in all code that ran.
        self.mentioned: set[str] = set()
        self.met_project = False
        self._stamps: dict[str, object] = {}
        self._own_stamps: dict[str, object] = {}
        #: Saving any file changes the stamp of a project's folder, so its names are compared.
        self._listings: dict[str, set[str]] = {}

    def changed_file(self, *, only_own: bool) -> str | None:
        for stamps in (self._own_stamps, {} if only_own else self._stamps):
            for path, stamp in stamps.items():
                if _stamp(path) != stamp:
                    return path
        for folder, names in self._listings.items():
            for name in names ^ _listing(folder):
                if name.partition(".")[0] in self.searched or name in self.mentioned or name.endswith("-info"):
                    return os.path.join(folder, name)
        return None

    def note_path(self) -> None:
        for folder in map(os.path.abspath, (".", *sys.path)):
            names = _listing(folder)
            if sources.is_own(folder + os.sep):
                self._listings[folder] = names
            else:
                self._note(folder, *(os.path.join(folder, name) for name in names if name.endswith(".pth")))

    def note_packages(self) -> None:
        """A folder of the project hides a library only once it has an __init__.py."""
        for folder, names in self._listings.items():
            self._note(*(os.path.join(folder, name, "__init__.py") for name in names & self.searched))

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec" and sources.is_own(path := getattr(arguments[0], "co_filename", "<")):
            self.met_project = os.path.isfile(path)
            if self.met_project:
                raise ProjectImported
        elif event == "import" and arguments[1]:  # a native module
            self._note(arguments[1])
        elif event in ("os.listdir", "os.scandir") or (
            event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        ):
            with suppress(TypeError, ValueError):  # a descriptor, or bytecode without a source
                self._note(path := os.path.abspath(os.fsdecode(arguments[0] or ".")))
                if path.endswith(".pyc"):
                    del self._stamps[path]
                    self._note(importlib.util.source_from_cache(path))

    def _note(self, *paths: str) -> None:
        for path in paths:
            stamps = self._own_stamps if sources.is_own(path + os.sep) and not path.endswith(".pyc") else self._stamps
            if path not in stamps and path not in self._listings and not path.startswith(_NOT_FILES):
                stamps[path] = _stamp(path)


_noted: list[Inputs] = []


def watch_files() -> None:
    # cProfile would import `profile`, which may be a module of the project.
    importlib.import_module("_lsprof")
    sys.addaudithook(lambda event, arguments: _noted[0].on_event(event, arguments) if _noted else None)


@contextmanager
def noting(inputs: Inputs) -> Iterator[None]:
    profiler = sys.modules["_lsprof"].Profiler(subcalls=False, builtins=False)
    inputs.note_path()
    _noted.append(inputs)
    profiler.enable()
    try:
        with suppress(ProjectImported):
            yield
    finally:
        profiler.disable()
        _noted.clear()
    inputs.note_packages()
    for code in (entry.code for entry in profiler.getstats()):
        if not (isinstance(code, str) or code.co_filename.startswith((sources.INSIDE, "<frozen importlib"))):
            inputs.mentioned.update(code.co_names, (value for value in code.co_consts if type(value) is str))


class Namespaces:
    """Copies of modules' names, and of the classes, objects and containers that those names hold."""

    def __init__(self, groups: Iterable[dict[str, Any]], mentioned: set[str]) -> None:
        self._hooks = _import_hooks()
        self._modules = sys.modules.copy()
        seen: set[int] = set()
        self._groups = [
            [
                (label, held, held.copy())
                for name, module in group.items()
                for label, held in _holders(name, module, mentioned)
                if id(held) not in seen and not seen.add(id(held))  # type: ignore[func-returns-value]
            ]
            for group in groups
        ]

    def hooks_changed(self) -> bool:
        return _import_hooks() != self._hooks

    def changed(self, groups: int) -> dict[str, str]:
        """The names that have changed in the first groups, each with its module's name before it."""
        modules = self._modules.items()
        found = {name: name for name, module in modules if sys.modules.get(name, module) is not module}
        for label, held, copy in chain.from_iterable(self._groups[:groups]):
            try:
                if held == copy:
                    continue
            except Exception:  # Two arrays, say, which are then not the same one.
                pass
            found |= {name: f"{label[0]}.{name}" for name in _differences(label, held, copy)}
        return found


def _holders(module_name: str, module: Any, mentioned: set[str]) -> Iterator[tuple[tuple[str, str | None], Any]]:
    """Each with its module, and for a container its name."""
    if (namespace := namespace_of(module)) is None or module_name.startswith(("greenroom_inside", "__main__")):
        return
    yield (module_name, None), namespace
    # The containers and objects of Python's own modules are caches, which any code fills.
    is_installed = sources.is_installed(sources.file_of(module))
    for name in mentioned.intersection(namespace):
        kind = type(value := namespace[name])
        if issubclass(kind, type):
            yield (module_name, None), _class_namespace(value)
        elif not is_installed or name.startswith("__") or issubclass(kind, (ModuleType, FunctionType, logging.Logger)):
            continue
        elif kind in _CONTAINERS:
            yield (module_name, name), value
        elif (attributes := namespace_of(value)) is not None:
            yield (module_name, None), attributes


def _differences(label: tuple[str, str | None], held: Any, copy: Any) -> Iterator[str]:
    module_name, container = label
    if container:
        yield container
        return
    for name, now in list(held.items()):
        if now is not (then := copy.get(name, _ABSENT)) and (module_name, name) not in _HOSTS_OWN:
            is_import = then is _ABSENT and ("__getattr__" in copy or issubclass(type(now), ModuleType))
            # Python and Pydantic fill in names such as __annotations__ on first use.
            if not (is_import or (str(name).startswith("__") and type(now) is not FunctionType)):
                yield name


def namespace_of(value: Any) -> dict[str, Any] | None:
    # An ordinary look-up would make a lazy object load itself.
    with suppress(Exception):
        if type(found := object.__getattribute__(value, "__dict__")) is dict:
            return found
    return None


def _class_namespace(kind: type) -> Any:
    """The dictionary itself, since each look-up of `__dict__` makes a new view of it."""
    return gc.get_referents(type.__dict__["__dict__"].__get__(kind))[0]


def _import_hooks() -> list[Any]:
    return [*sys.meta_path, *sys.path_hooks, __import__]


def _listing(folder: str) -> set[str]:
    try:
        return set(os.listdir(folder))
    except OSError:
        return set()


def _stamp(path: str) -> object:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
