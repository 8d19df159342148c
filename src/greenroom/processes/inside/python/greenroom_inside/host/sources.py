"""Tells the project's own files from those of its packages."""

from __future__ import annotations

import importlib.machinery
import os
import sys
import traceback
from types import FrameType
from typing import Any

INSIDE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))) + os.sep
_LIBRARIES = (INSIDE, os.path.dirname(os.__file__) + os.sep, os.path.join(sys.base_prefix, "DLLs", ""), "<")
_SITE, _DIST = (f"{os.sep}{kind}-packages{os.sep}" for kind in ("site", "dist"))

# Files that the project depends on, though they are not imported or failed to import.
_also_read: set[str] = set()
# Every turn ends with a look for the project's modules, among thousands of these.
_library_modules: set[str] = set()


def is_installed(path: str) -> bool:
    return _SITE in path or _DIST in path


def is_own(path: str) -> bool:
    return not is_installed(path) and not path.startswith(_LIBRARIES)


def own_modules() -> list[Any]:
    own = []
    for name, module in sys.modules.copy().items():
        if name not in _library_modules and (path := file_of(module)):
            if is_own(path):
                own.append(module)
            else:
                _library_modules.add(name)
    return own


def own_frame() -> FrameType | None:
    """The innermost of this thread that runs the project's code."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((frame for frame in frames if is_own(frame.f_code.co_filename)), None)


def in_use() -> list[str]:
    return sorted({*map(file_of, own_modules()), *_also_read})


def add(path: str) -> None:
    _also_read.add(path)


def bypass_bytecode() -> None:
    """Bytecode is checked by size and whole seconds, which misses a quick edit."""
    loader: Any = importlib.machinery.SourceFileLoader
    from_cache = loader.get_code

    def get_code(self: Any, name: str) -> Any:
        path = self.get_filename(name)
        if not is_own(path):
            return from_cache(self, name)
        add(path)
        return self.source_to_code(self.get_data(path), path)

    loader.get_code = get_code


def file_of(module: Any) -> str:
    # An ordinary look-up would make a lazy module import itself.
    try:
        path = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return ""
    return path if isinstance(path, str) else ""
