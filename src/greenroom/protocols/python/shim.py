"""Runs a user's callable in the user's own interpreter, so it may use only the standard library of Python 3.8.

Each line of input is a request. Messages go back on the same pipe as the callable's prints, after a mark.
"""

from __future__ import annotations

import asyncio
import importlib
import importlib.machinery
import inspect
import json
import os
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

_CALLBACK_NAMES = ("on_worker", "on_worker_executed", "on_step", "callback", "report")


class Channel:
    def __init__(self, mark: str) -> None:
        self._mark = mark
        self._lock = threading.Lock()
        self._out = os.fdopen(os.dup(1), "w", encoding="ascii", newline="\n")

    def send(self, kind: str, value: Any = None) -> None:
        line = json.dumps([kind, value], default=_plain, skipkeys=True)
        with self._lock:
            self._out.write(f"{self._mark}{line}\n")
            self._out.flush()

    def report(self, worker: Any = "worker", state: Any = None, error: Any = None, **settings: Any) -> Any:
        """The callback that a callable gets. It may be awaited or not."""
        fields = {
            "type": worker,
            "state": state,
            "error": error,
            **(worker if isinstance(worker, dict) else {}),
            **settings,
        }
        self.send("worker", {**fields, "error": None if fields["error"] is None else str(fields["error"])})
        return _Done()


class _Done:
    def __await__(self) -> Any:
        return iter(())


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    return vars(value) if hasattr(value, "__dataclass_fields__") else str(value)


def _is_own_source(path: str) -> bool:
    return "-packages" not in path and not path.startswith(
        (sys.prefix + os.sep + "lib", sys.base_prefix + os.sep + "lib")
    )


def _sources() -> list[str]:
    paths = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return [path for path in paths if isinstance(path, str) and _is_own_source(path)]


def _never_cache_own_sources() -> None:
    """Bytecode is checked by size and whole seconds, which misses a quick edit."""
    loader: Any = importlib.machinery.SourceFileLoader
    set_data = loader.set_data
    loader.set_data = lambda self, path, *a, **k: None if _is_own_source(path) else set_data(self, path, *a, **k)


def _load(name: str) -> Callable[..., Any]:
    module_name, _, attribute = name.rpartition(":")
    if module_name.endswith(".py") or "/" in module_name or "\\" in module_name:
        path = Path(module_name).resolve()
        sys.path.insert(0, str(path.parent))
        module_name = path.stem
    found: Any = importlib.import_module(module_name)
    for part in attribute.split("."):
        found = getattr(found, part)
    if not callable(found):
        raise TypeError(f"{name} is not callable")
    function: Callable[..., Any] = found
    return function


def _call(function: Callable[..., Any], request: dict[str, Any], channel: Channel) -> Any:
    parameters = inspect.signature(function).parameters
    named = [name for name, p in parameters.items() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    takes_any = any(p.kind == p.VAR_KEYWORD for p in parameters.values())
    asks = "question" in named or "conversation_history" in named
    shape = {**request["question" if asks else "conversational"], **request["body"]}
    offered = {**request["context"], **dict.fromkeys(_CALLBACK_NAMES, channel.report), **shape}
    if named and named[0] not in offered and parameters[named[0]].default is inspect.Parameter.empty:
        offered[named[0]] = request["conversational"]["message"]
    given = {name: value for name, value in offered.items() if name in named or (takes_any and name in shape)}
    by_position = [
        given.pop(name)
        for name in named
        if name in given and parameters[name].kind == inspect.Parameter.POSITIONAL_ONLY
    ]
    return function(*by_position, **given)


async def _drain(result: Any, channel: Channel) -> None:
    async for piece in result:
        channel.send("piece", piece)


def _answer(name: str, request: dict[str, Any], channel: Channel, loop: asyncio.AbstractEventLoop) -> None:
    # A plain function is called outside the loop, since it may start one of its own.
    result = _call(_load(name), request, channel)
    if inspect.isawaitable(result):
        result = loop.run_until_complete(result)
    if hasattr(result, "__aiter__"):
        loop.run_until_complete(_drain(result, channel))
    elif hasattr(result, "__next__"):
        for piece in result:
            channel.send("piece", piece)
    elif result is not None:
        channel.send("whole", result)


def _explain(error: BaseException) -> dict[str, str]:
    frames = [
        f for f in traceback.extract_tb(error.__traceback__) if f.filename != __file__ and "importlib" not in f.filename
    ]
    last = "".join(traceback.format_exception_only(type(error), error))
    trace = "".join(["Traceback (most recent call last):\n", *traceback.format_list(frames), last])
    whole = traceback.format_exc() if error.__cause__ or error.__context__ else trace
    return {
        "message": last.strip().splitlines()[-1] if isinstance(error, SyntaxError) else last.strip(),
        "traceback": whole,
    }


def main() -> None:
    name, mark = sys.argv[1:]
    channel = Channel(mark)
    requests = os.fdopen(os.dup(0), encoding="utf-8")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    sys.path[:] = [str(Path.cwd()), *(p for p in sys.path if p != str(Path(__file__).parent)), str(Path.cwd() / "src")]
    _never_cache_own_sources()
    # One loop for all turns: clients that the module keeps are bound to it.
    loop = asyncio.new_event_loop()
    for line in requests:
        try:
            _answer(name, json.loads(line), channel, loop)
            channel.send("done", _sources())
        except Exception as error:
            channel.send("failed", _explain(error))


if __name__ == "__main__":
    main()
