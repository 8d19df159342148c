"""Reads requests and runs them.

The main thread runs all of the project's code, as it would in a script. It takes requests one at a time until it holds
an agent, and from then on it runs an event loop with a task for each turn.
"""

from __future__ import annotations

import asyncio
import contextvars
import json
import os
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NoReturn

from .. import frameworks, link, tools, turns
from . import callables, scripts, sources, stacks
from .failures import Failure, explain
from .library_imports import LibraryImports
from .pipes import Exchange, Pipes, current_exchange
from .reply import Reply
from .spare import Spare
from .target import Target
from .turn import Answer, File, Turn

# Python's default is a few threads for each core, and a waiting tool holds one.
_TOOL_THREADS = 256
_BLOCKED_AFTER_S = 2


class Server:
    def __init__(self, target: str, context: str | None = None) -> None:
        self._names = target, context
        self._target: Target | None = None
        self._pipes = Pipes()
        self._waiting: queue.SimpleQueue[Exchange] = queue.SimpleQueue()
        self._open: dict[str, Exchange] = {}
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._running: Exchange | None = None
        self._background_threads: set[int] = set()
        self._imports: LibraryImports | None = None
        self._spare: Spare | None = None
        # One loop for all turns: clients that the module keeps are bound to it.
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(_TOOL_THREADS))

    def serve(self) -> None:
        # The project's own arguments parser must not find the host's.
        del sys.argv[1:]
        sys.path[:] = [os.getcwd(), *(entry for entry in sys.path if entry != os.getcwd()), os.path.abspath("src")]
        sources.bypass_bytecode()
        threading.Thread(target=self._read, daemon=True).start()
        # Code at the top of a module may ask for the loop, and get_event_loop() must then give the turns' loop.
        asyncio.set_event_loop(self._loop)
        while not (self._target and self._target.framework):
            contextvars.copy_context().run(self._run_next)
        self._background_threads = stacks.busy_threads()
        self._loop.call_soon(self._start_waiting)
        while True:
            # A tool's sys.exit() leaves the loop, but it also fails its task, and so its turn.
            with suppress(SystemExit):
                self._loop.run_forever()

    def _read(self) -> None:
        for line in self._pipes.requests:
            exchange = Exchange(json.loads(line), self._pipes)
            kind = exchange.request["kind"]
            if self._spare and kind in ("hold", "go_on", "load"):
                self._spare.hear(kind)
            if kind == "status":
                exchange.end("status", **self._status())
            elif kind == "cancel":
                self._cancel(exchange.id)
            elif kind == "preload":
                self._imports = LibraryImports()
                self._spare = Spare(self._imports, self._end_stale)
                self._waiting.put(exchange)
            elif kind in ("load", "turn"):
                self._open[exchange.id] = exchange
                self._waiting.put(exchange)
                self._loop.call_soon_threadsafe(self._start_waiting)
        os._exit(0)

    def _end(self, exchange: Exchange, kind: str, **fields: Any) -> None:
        if self._open.pop(exchange.id, None):
            concurrent = bool(self._target and self._target.framework)
            imported = self._imports.take_later() if self._imports and kind == "done" else []
            exchange.end(kind, **fields, concurrent=concurrent, sources=sources.in_use(), imported=imported)

    def _end_stale(self, step: int | None, reason: str) -> NoReturn:
        assert self._running
        self._running.end("stale", step=step, reason=reason)
        os._exit(0)

    def _run_next(self) -> None:
        exchange = self._waiting.get()
        if self._spare and exchange.request["kind"] == "preload":
            self._spare.preload(exchange.request["steps"])
            exchange.end("preloaded")
            exchange = self._waiting.get()
        self._running = exchange
        self._run_alone(exchange)
        self._running = None

    def _run_alone(self, exchange: Exchange) -> None:
        """Loads the target, and answers for a callable. An agent's request goes on in the loop."""
        if exchange.ended:
            return
        current_exchange.set(exchange)
        is_turn, cause = exchange.request["kind"] == "turn", "import_error"
        try:
            target = self._target = self._target or self._load(exchange)
            if exchange.request.get("cancelled"):
                self._end(exchange, "cancelled", still_running=False)
                return
            if target.framework is None and not is_turn and target.may_make_agent():
                target.adopt(target.value(), self._loop)
            elif target.framework is None and is_turn:
                cause = "agent"
                with turns.within(exchange.request.get("traceparent")):
                    link.ask("turn-begin", _turn_beginning())
                    result = callables.call(target.value, exchange, self._loop)
                    if not (target.may_make_agent() and target.adopt(result, self._loop)):
                        callables.send_result(result, exchange, self._loop)
            if spare := self._spare:
                spare.end_load()
                self._spare = None
            if target.framework:
                self._start(exchange)
            elif is_turn:
                self._end(exchange, "done")
            else:
                self._end_load(exchange, target)
        except (Exception, Failure, SystemExit) as error:
            if isinstance(error, SystemExit) and cause == "agent":
                raise
            self._end(exchange, "failed", **explain(error, cause))

    def _load(self, exchange: Exchange) -> Target:
        def give_up(failure: Failure) -> NoReturn:
            self._end(exchange, "failed", **explain(failure, "import_error"))
            os._exit(1)

        if self._spare:
            link.connect_to(exchange.request["link"])
            self._spare.begin_load()
        elif exchange.request.get("note_imports"):
            self._imports = LibraryImports()
        with scripts.refused(give_up):
            return Target(*self._names)

    def _end_load(self, exchange: Exchange, target: Target) -> None:
        described = {key: target.description[key] for key in ("name", "tools")}
        if self._imports:
            described["imports"] = self._imports.end_load()
        self._end(exchange, "loaded", framework=target.framework, **described)

    def _start_waiting(self) -> None:
        while self._running is None and not self._waiting.empty():
            contextvars.Context().run(self._start, self._waiting.get())

    def _start(self, exchange: Exchange) -> None:
        current_exchange.set(exchange)
        self._loop.create_task(self._run_agent(exchange))

    async def _run_agent(self, exchange: Exchange) -> None:
        target, task = self._target, asyncio.current_task()
        assert target
        assert task
        self._tasks[exchange.id] = task
        try:
            if exchange.request.get("cancelled"):
                raise asyncio.CancelledError
            target.check_context()
            if exchange.request["kind"] == "load":
                self._end_load(exchange, target)
                return
            with turns.within(exchange.request.get("traceparent")):
                await link.ask_async("turn-begin", _turn_beginning())
                turn = await _turn_of(exchange.request, target)
                await frameworks.module(target.framework or "").run(target.value, turn, Reply(exchange.send))
            if exchange.request.get("cancelled"):
                # Some frameworks end a cancelled run as if it had finished.
                raise asyncio.CancelledError
            self._end(exchange, "done")
        except BaseException as error:
            if exchange.request.get("cancelled"):
                self._end(exchange, "cancelled", still_running=bool(stacks.busy_threads() - self._background_threads))
            else:
                self._end(exchange, "failed", **explain(error, "agent"))
        finally:
            del self._tasks[exchange.id]

    def _cancel(self, request_id: str) -> None:
        exchange = self._open.get(request_id)
        if exchange is None:
            return
        exchange.request["cancelled"] = True
        if task := self._tasks.get(request_id):
            self._loop.call_soon_threadsafe(task.cancel)
        elif exchange is not self._running:
            self._end(exchange, "cancelled", still_running=False)

    def _status(self) -> dict[str, Any]:
        culprit = self._running if self._running and not self._running.ended else None
        blocked = culprit is not None
        if not blocked and self._loop.is_running():
            answered = threading.Event()
            self._loop.call_soon_threadsafe(answered.set)
            blocked = not answered.wait(_BLOCKED_AFTER_S)
            culprit = stacks.exchange_in_loop() if blocked else None
        found = [*stacks.of_threads().values(), *stacks.of_tasks(self._loop)]
        return {"blocked": blocked, "blocked_by": culprit and culprit.id, "stacks": "\n".join(dict.fromkeys(found))}


def _turn_beginning() -> dict[str, Any]:
    return {"traceparent": turns.current(), "pid": os.getpid(), "tools_watched": sorted(tools.watched)}


async def _turn_of(request: dict[str, Any], target: Target) -> Turn:
    conversation_id = request.get("conversation_id", "")
    return Turn(
        text=request.get("text", ""),
        json=request.get("json"),
        files=[File(**file) for file in request.get("files", [])],
        answers=[Answer(**answer) for answer in request.get("answers", [])],
        history=request.get("history"),
        messages=request.get("messages", []),
        state=request.get("state"),
        user=request.get("user"),
        context=await target.context_for(conversation_id),
        traceparent=request.get("traceparent"),
        conversation_id=conversation_id,
        most_model_calls=request.get("most_model_calls"),
        new_agent=target.new_agent,
    )
