"""Notes which libraries the project imports, and in what setting, so that a spare process can import them ahead."""

from __future__ import annotations

import importlib.util
import logging
import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from . import deferred_models, sources

_LINK = "GREENROOM_LINK"
_NEW_LOGGER = {"level": logging.NOTSET, "disabled": False, "propagate": True}


class Settings:
    """A setting is the variables, Python's path, the working folder and the loggers' switches, as JSON."""

    def __init__(self) -> None:
        self._first = _variables()

    def now(self) -> dict[str, Any]:
        return {**self.without_loggers(), "loggers": _loggers()}

    def without_loggers(self) -> dict[str, Any]:
        variables = _variables()
        changed = {name: variables.get(name) for name, _ in variables.items() ^ self._first.items()}
        return {"variables": changed, "path": list(map(str, sys.path)), "folder": os.getcwd()}

    def apply(self, setting: dict[str, Any]) -> None:
        now = self.now()
        for name in now["variables"].keys() | setting["variables"].keys():
            if (value := setting["variables"].get(name, self._first.get(name))) is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        sys.path[:] = setting["path"]
        os.chdir(setting["folder"])
        for name in now["loggers"].keys() | setting["loggers"].keys():
            if (wanted := setting["loggers"].get(name, _NEW_LOGGER)) != now["loggers"].get(name):
                logger = logging.getLogger(name)
                logger.setLevel(wanted["level"])
                logger.disabled, logger.propagate = wanted["disabled"], wanted["propagate"]


class LibraryImports:
    """Only the outermost import counts: the rest follows from it."""

    def __init__(self) -> None:
        self.settings = Settings()
        #: Is given each module that is about to be searched for, and whether a library's import asks for it.
        self.on_search: Callable[[str, bool], None] = lambda name, is_nested: None
        self._steps: list[dict[str, Any]] = []
        self._after_load: dict[str, Any] | None = None
        self._later: list[str] = []
        self._turns = 0
        self._thread = threading.local()
        # A finder would also be asked by code that only looks whether a module exists.
        bootstrap: Any = sys.modules["_frozen_importlib"]
        self._find_and_load, bootstrap._find_and_load = bootstrap._find_and_load, self._import

    def forget(self) -> None:
        self._steps.clear()

    def end_load(self) -> list[dict[str, Any]]:
        """The steps so far. The last is for the modules that turns will import."""
        self._after_load = self.settings.without_loggers()
        return [*self._steps, {"modules": [], "setting": self.settings.now(), "after_load": True}]

    def take_later(self) -> list[str]:
        """The modules that turns have imported since the last time. After the first turn, also the models built."""
        later, self._later = self._later, []
        self._turns += 1
        return later + sorted(deferred_models.built()) if self._turns == 1 else later

    def _import(self, name: str, importer: Any) -> Any:
        if name in sys.modules:
            return self._find_and_load(name, importer)
        is_nested = getattr(self._thread, "in_library", False)
        if is_nested or not _is_library(name):
            if is_nested:
                self.on_search(name, True)
            return self._find_and_load(name, importer)
        self._note(name)
        self._thread.in_library = True
        try:
            self.on_search(name, False)
            return self._find_and_load(name, importer)
        finally:
            self._thread.in_library = False

    def _note(self, name: str) -> None:
        if self._after_load is None:
            if threading.current_thread() is threading.main_thread():
                self._steps.append({"modules": [name], "setting": self.settings.now()})
        # What a function of the project does before its import cannot be checked in time: the turn has begun.
        # Loggers are left out, since the libraries that a turn imports set their own.
        elif self.settings.without_loggers() == self._after_load and not sources.own_frame():
            self._later.append(name)


def _variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name != _LINK}


def _loggers() -> dict[str, dict[str, Any]]:
    """Only those that something has set."""
    known = {**logging.root.manager.loggerDict, "": logging.root}
    return {
        name: {switch: getattr(logger, switch) for switch in _NEW_LOGGER}
        for name, logger in known.items()
        if isinstance(logger, logging.Logger) and (logger.level or logger.disabled or not logger.propagate)
    }


def _is_library(name: str) -> bool:
    top = name.partition(".")[0]
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return False
    if spec is None:
        return False
    places = [spec.origin or ""] if spec.has_location else spec.submodule_search_locations or ()
    return not any(map(sources.is_own, places))
