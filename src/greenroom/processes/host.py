"""One process that holds a user's callable or agent object. `greenroom_inside.host` describes its messages."""

import asyncio
import os
import re
import sys
import threading
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from greenroom.core.agent import Target
from greenroom.core.errors import InputError, TurnError
from greenroom.core.json import jsontext
from greenroom.core.values import JsonObject, Setting, short_id
from greenroom.processes.agent_process import AgentProcess, describe_exit
from greenroom.processes.environment import INSIDE, Link, inside_environment
from greenroom.project.dotenv_files import unambiguous_variables

_ENDINGS = ("loaded", "stale", "done", "failed", "cancelled", "status", "exit")
_ANSWER_S = 1.2


class HostOptions(Setting):
    interpreter: str | None = Field(default=None, description="The Python to use, in place of the project's .venv.")
    context: str | None = Field(default=None, description="What the framework hands to tools, as module:name.")


def find_interpreter(folder: Path) -> str:
    """The project's own environment, else the active one, else Greenroom's."""
    homes = [
        folder / ".venv",
        folder / "venv",
        *(Path(os.environ[n]) for n in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(n)),
    ]
    programs = (home / name for home in homes for name in ("bin/python", "Scripts/python.exe", "python.exe"))
    return str(next((program for program in programs if program.is_file()), sys.executable))


class Launch(NamedTuple):
    """All that a process is started with, but for the address of its link."""

    folder: str
    command: tuple[str, ...]
    variables: dict[str, str]

    @classmethod
    def of(cls, target: Target, options: HostOptions, link: Link) -> "Launch":
        folder = target.folder or "."
        interpreter = options.interpreter or find_interpreter(Path(folder))
        script, names = str(INSIDE / "python" / "greenroom_host.py"), (target.agent.python, options.context)
        variables = {**inside_environment(link, unambiguous_variables(Path(folder))), "PYTHONIOENCODING": "utf-8"}
        del variables["GREENROOM_LINK"]
        return cls(folder, (interpreter, "-u", script, *filter(None, names)), variables)

    @property
    def agent(self) -> tuple[str, ...]:
        """Which agent it is, whatever the interpreter and the variables."""
        return self.folder, *self.command[1:]


class Host:
    def __init__(self, target: Target, options: HostOptions, link: Link) -> None:
        self.launch = launch = Launch.of(target, options, link)
        self.name, self.interpreter = target.agent.python or "", launch.command[0]
        #: Is given the libraries' modules that a turn was the first to import.
        self.on_imported: Callable[[list[str]], None] = lambda _: None
        #: How many turns it is serving.
        self.turns = 0
        #: It takes no more turns, and is stopped when its last one has ended.
        self.retired = False
        self._limits = target.agent.limits
        self._loop = asyncio.get_running_loop()
        self._waiting: dict[str, asyncio.Queue[JsonObject]] = {}
        self._in_transit = threading.Lock()
        environment = {**launch.variables, "GREENROOM_LINK": link.inside_url}
        try:
            self.process = AgentProcess(
                launch.command, environment, launch.folder, link.secrets, on_message=self._receive, on_exit=self._exited
            )
        except InputError:
            raise TurnError("config", f"{self.interpreter} cannot be run. Correct options.interpreter.") from None
        self.process.longest_message = self._limits.frame_bytes

    def assign(self, target: Target, link: Link) -> None:
        """A spare may have been started for an earlier test run, or under other limits."""
        self._limits, self.process.secrets = target.agent.limits, link.secrets
        self.process.longest_message = self._limits.frame_bytes

    def tell(self, request: JsonObject) -> None:
        """For a request whose answer is not needed."""
        self.process.send(jsontext.dumps({"id": short_id(), **request}).encode())

    async def ask(self, request: JsonObject) -> AsyncGenerator[JsonObject]:
        """The messages about a request, up to the one that ends it. That is `exit` if the process has died."""
        request = {"id": short_id(), **request}
        messages = self._waiting[request["id"]] = asyncio.Queue()
        line = jsontext.dumps(request).encode()
        # A turn's history comes back with what the turn added.
        self.process.longest_message = max(self.process.longest_message, 2 * len(line) + self._limits.frame_bytes)
        try:
            if self.process.exit_status is not None:
                messages.put_nowait({"kind": "exit", "status": self.process.exit_status})
            await asyncio.to_thread(self.process.send, line)
            while (message := await messages.get())["kind"] not in _ENDINGS:
                yield message
            if message["kind"] != "status":
                await asyncio.to_thread(self.process.read_all_output)
            if imported := message.get("imported"):
                self.on_imported(imported)
            yield message
        finally:
            del self._waiting[request["id"]]

    async def abandon(self, request_id: str) -> str | None:
        """Ends a request that is no longer waited for. Returns where the project's code was."""
        was_retired, self.retired = self.retired, True
        status = await self._last_message({"kind": "status"})
        if status and not status.get("blocked") and status["kind"] == "status":
            ended = await self._last_message({"kind": "cancel", "id": request_id})
            self.retired = was_retired or not ended or bool(ended.get("still_running"))
        elif not status or status.get("blocked_by") == request_id:
            await self.stop()
        return (status and status.get("stacks")) or None

    async def stop(self) -> None:
        """With all that it started. Turns that it still serves fail."""
        self.retired = True
        await asyncio.to_thread(self.process.stop, 0)
        self._tell_all({"kind": "exit", "status": self.process.exit_status or 0})

    def failure(self, message: JsonObject) -> TurnError:
        """For a `failed` or `exit` message."""
        if message["kind"] == "exit":
            ending = describe_exit(message["status"])
            error = TurnError("agent", f"{self.name} {ending} before it answered. It was run by {self.interpreter}.")
            error.crashed = True
            return error
        place = f"{os.path.relpath(message['file'], self.process.folder)}:{message['line']}" if message["file"] else ""
        if re.match(rf"(MaxTurns|UsageLimit)Exceeded\D*{self._limits.tool_rounds + 1}\b", message["message"]):
            problem = f"{self.name} still calls tools after the limit of {self._limits.tool_rounds} rounds."
            advice = "Check that their results give what it needs, or raise limits.tool_rounds."
            return TurnError("limit", f"{problem} {advice}")
        if message["cause"] == "agent":
            return TurnError("agent", f"{self.name} raised {message['message']}" + (f" ({place})" if place else ""))
        return TurnError("config", f"{place or self.name}: {message['message']}")

    async def _last_message(self, request: JsonObject) -> JsonObject | None:
        last = None
        with suppress(TimeoutError):
            async with asyncio.timeout(_ANSWER_S), aclosing(self.ask(request)) as messages:
                async for message in messages:
                    last = message
        return last if last and last["kind"] in _ENDINGS else None

    def _receive(self, line: bytes) -> None:
        """On the reader's thread, which waits until the event loop has the line before, so a flood cannot pile up."""
        self._in_transit.acquire()
        try:
            self._loop.call_soon_threadsafe(self._deliver, line)
        except RuntimeError:  # the loop has closed
            self._in_transit.release()

    def _deliver(self, line: bytes) -> None:
        self._in_transit.release()
        if len(line) >= self.process.longest_message:
            self._tell_all({"kind": "too_long"})
            return
        try:
            message = jsontext.loads(line.partition(b"\x1e")[2].decode(), 3 * self._limits.nesting_depth)
            # A framework's history and a tool's schema put levels of their own around the agent's values.
            if message["kind"] not in ("history", "loaded"):
                jsontext.check_depth(message, self._limits.nesting_depth)
        except jsontext.TooDeepError:
            self._tell_all({"kind": "too_deep"})
        except ValueError:  # the interpreter's own words
            return
        else:
            if waiting := self._waiting.get(message["id"]):
                waiting.put_nowait(message)

    def _exited(self, status: int) -> None:
        self.retired = True
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._tell_all, {"kind": "exit", "status": status})

    def _tell_all(self, message: JsonObject) -> None:
        for waiting in self._waiting.values():
            waiting.put_nowait(message)
