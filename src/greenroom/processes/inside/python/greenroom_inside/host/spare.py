"""Imports libraries before the project is loaded, and hands them to it only where a cold start would give the same.

The libraries are hidden again, and each comes back when the project imports it. By then the project must have asked
for the same ones in the same order and setting, and have changed nothing that the library's import used.
"""

from __future__ import annotations

import gc
import importlib
import logging
import re
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dis import opname
from typing import Any, NoReturn

from . import deferred_models, sources
from .import_inputs import Inputs, Namespaces, namespace_of, noting, watch_files
from .library_imports import LibraryImports

_OF_IMPORTS = re.compile("IMPORT_NAME|IMPORT_FROM|LOAD_CONST|LOAD_SMALL_INT|STORE_NAME|POP_TOP|EXTENDED_ARG|CACHE")


class _Step:
    """One import of the project's, done ahead."""

    def __init__(self, planned: dict[str, Any], imports: LibraryImports, inputs: Inputs) -> None:
        self.names: list[str] = planned["modules"]
        self.is_after_load = bool(planned.get("after_load"))
        self.before = planned["setting"]
        self.inputs = inputs
        known, handlers = set(sys.modules), list(logging.root.handlers)
        sizes = [(names, len(names)) for names in filter(None, map(namespace_of, sys.modules.copy().values()))]
        imports.settings.apply(self.before)
        with noting(inputs):
            for name in self.names:
                # The project's own import then meets the same error.
                with suppress(Exception):
                    (deferred_models.build if ":" in name else importlib.import_module)(name)
        self.after = imports.settings.now()
        self.modules = {name: module for name, module in sys.modules.copy().items() if name not in known}
        # After a library's `logging.basicConfig`, the project's earlier one would do nothing.
        self.is_unfit = inputs.met_project or handlers != logging.root.handlers
        #: Submodules in their packages, and what lazy packages have cached.
        self._added = [(names, name, names[name]) for names, size in sizes for name in _keys_after(names, size)]

    def hide(self) -> None:
        for name in self.modules:
            sys.modules.pop(name, None)
        for names, name, _ in self._added:
            names.pop(name, None)

    def show(self) -> None:
        sys.modules.update(self.modules)
        for names, name, value in self._added:
            names[name] = value

    def taken_name(self) -> str | None:
        """One that this import would give a value, and that the project has given one."""
        modules = (self.inputs.searched | self.modules.keys()) & sys.modules.keys()
        attributes = (name for names, name, value in self._added if names.get(name, value) is not value)
        return next(iter(modules), None) or next(attributes, None)


def _keys_after(names: dict[str, Any], size: int) -> list[str]:
    return list(names)[size:] if len(names) > size else []


class _Place:
    """Where the project's code is. Comparing all namespaces takes too long to repeat for each line of imports."""

    def __init__(self) -> None:
        self._frame = sources.own_frame()
        self._offset = self._frame.f_lasti if self._frame else 0
        self._modules = len(sys.modules)

    def only_imported_since(self) -> bool:
        frame = sources.own_frame()
        if frame is None or frame is not self._frame or len(sys.modules) != self._modules:
            return False
        # A loop may have come back to an earlier line.
        code = frame.f_code.co_code
        is_straight = not any("BACKWARD" in opname[op] or "ABSOLUTE" in opname[op] for op in set(code[::2]))
        return is_straight and all(_OF_IMPORTS.fullmatch(opname[op]) for op in code[self._offset : frame.f_lasti : 2])


class Spare:
    def __init__(self, imports: LibraryImports, give_up: Callable[[int | None, str], NoReturn]) -> None:
        """`give_up` ends the process. It is given the step at fault, or None if a later spare may do it."""
        self._may_work = threading.Event()
        self._may_work.set()
        self._is_needed = False
        self._first: dict[str, Any] = {}
        self._imports = imports
        self._give_up = give_up
        self._steps: list[_Step] = []
        self._shown = 0
        self._namespaces: Namespaces | None = None
        self._changed: dict[str, str] = {}
        self._place: _Place | None = None

    def hear(self, kind: str) -> None:
        """Of a request, on the thread that reads them. Once the load waits, no further step is begun."""
        self._is_needed = kind == "load"
        (self._may_work.clear if kind == "hold" else self._may_work.set)()

    def preload(self, plan: list[dict[str, Any]]) -> None:
        watch_files()
        self._watch_logger_class()
        imports, self._first, earlier = self._imports, self._imports.settings.now(), sys.modules.copy()
        for planned in plan:
            if self._is_needed:
                break
            inputs = Inputs()

            def on_search(name: str, _: bool, inputs: Inputs = inputs) -> None:
                inputs.searched.add(name)
                self._may_work.wait()

            imports.on_search = on_search
            self._steps.append(step := _Step(planned, imports, inputs))
            if step.is_unfit:
                break
        imports.on_search = lambda name, is_nested: None
        self._may_work.wait()
        mentioned = set().union(*(step.inputs.mentioned for step in self._steps))
        self._namespaces = Namespaces([earlier, *(step.modules for step in self._steps[:-1])], mentioned)
        # A full collection is due after so many imports, and would otherwise fall into the load.
        gc.collect()

    def begin_load(self) -> None:
        self._imports.settings.apply(self._first)
        for number, step in enumerate(self._steps):
            if step.is_unfit:
                self._give_up(number, "a library imports the project's code, or sets up logging")
            if path := step.inputs.changed_file(only_own=False):
                self._give_up(None, f"{path} has changed")
        for step in reversed(self._steps):
            step.hide()
        importlib.invalidate_caches()
        self._imports.forget()
        self._imports.on_search = self._on_search

    def end_load(self) -> None:
        if (step := self._next) and not step.is_after_load:
            self._give_up(self._shown, f"{step.names[0]} is no longer imported")
        if step:
            self._show(step)

    @property
    def _next(self) -> _Step | None:
        return self._steps[self._shown] if self._shown < len(self._steps) else None

    def _watch_logger_class(self) -> None:
        """The loggers that were made ahead, the project's among them, cannot take a class that it sets later."""
        set_class = logging.setLoggerClass

        def checked(klass: type[logging.Logger]) -> None:
            if self._namespaces and self._next:
                self._give_up(self._shown, "the project sets the class of loggers")
            set_class(klass)

        logging.setLoggerClass = checked

    def _on_search(self, name: str, is_nested: bool) -> None:
        step, in_order = self._next, not is_nested and threading.current_thread() is threading.main_thread()
        if step and in_order and not step.is_after_load and step.names == [name]:
            self._show(step)
        elif any(name in later.modules for later in self._steps[self._shown :]):
            self._give_up(self._shown, f"{name} is imported earlier than before")

    def _show(self, step: _Step) -> None:
        assert self._namespaces
        if self._imports.settings.now() != step.before:
            self._give_up(self._shown, "the variables, Python's path, the working folder or the loggers differ")
        if self._namespaces.hooks_changed():
            self._give_up(self._shown, "the project changes Python's import hooks")
        if not (self._place and self._place.only_imported_since()):
            self._changed = self._namespaces.changed(self._shown + 1)
        patched = next((self._changed[name] for name in step.inputs.mentioned.intersection(self._changed)), None)
        if cause := step.inputs.changed_file(only_own=True) or step.taken_name() or patched:
            self._give_up(self._shown, f"the project changes {cause} before an import that uses it")
        step.show()
        self._imports.settings.apply(step.after)
        self._shown, self._place = self._shown + 1, _Place()
        if self._next is None:
            self._steps, self._namespaces, self._place = [], None, None
