"""The processes that hold one callable or agent object. They are kept until the project's files are edited."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager, nullcontext
from functools import partial

from greenroom.core.agent import Target
from greenroom.core.errors import TurnError
from greenroom.core.values import JsonObject, short_id
from greenroom.processes.edits import EditWatch
from greenroom.processes.environment import Link
from greenroom.processes.host import Host, HostOptions, Launch
from greenroom.processes.spares import Spares

#: Up to this many turns at once have a process each, so that one that crashes takes no other with it.
_MOST_SHARED_HOSTS = 4
_MOST_IDLE_HOSTS = 8
_TRY_AGAIN_AFTER_S = 15


class LoadError(TurnError):
    def __init__(self, error: TurnError, log: str) -> None:
        super().__init__(error.kind, error.message)
        #: The traceback, and what the project printed.
        self.log = log
        self.at = time.monotonic()


class HostedAgent:
    def __init__(self, name: str, options: HostOptions, link: Link, spares: Spares | None = None) -> None:
        self.name = name
        #: By the user, until the next turn.
        self.stopped = False
        self.link = link
        #: Changes whenever the project's code is loaded anew.
        self.process_id = short_id()
        #: The files whose edit caused that.
        self.edited: list[str] = []
        #: The host's `loaded` message: the framework, and the agent's tools.
        self.loaded: JsonObject | None = None
        self.failure: LoadError | None = None
        #: What the project printed while it was imported, until a turn takes it.
        self.printed: list[str] = []
        self._options = options
        self._spares = spares
        self._launch: Launch | None = None
        self._hosts: list[Host] = []
        self._edits: EditWatch | None = None
        self._loading = asyncio.Lock()

    @property
    def framework(self) -> str | None:
        """None for a callable."""
        return self.loaded["framework"] if self.loaded else None

    async def open(self, target: Target) -> None:
        """For a look at its state, which comes often."""
        await self.load(target, may_repeat_failure=True)

    async def restart(self) -> None:
        self.stopped = False
        self.forget_spare()
        await self.stop()

    def forget_spare(self) -> None:
        if self._spares and self._launch:
            self._spares.forget(self._launch)

    async def load(self, target: Target, *, may_repeat_failure: bool = False) -> None:
        """Imports the agent, unless the code that is loaded is still the project's. Raises LoadError."""
        async with self._loading:
            if edited := await asyncio.to_thread(self._edits.edited) if self._edits else []:
                await self.unload()
                self.edited = edited
            failure = self.failure
            if failure and may_repeat_failure and time.monotonic() - failure.at < _TRY_AGAIN_AFTER_S:
                raise LoadError(failure, failure.log)
            if self.loaded is None:
                self._edits = await asyncio.to_thread(EditWatch, target.folder or ".", with_code=False)
                with self._spares.held() if self._spares else nullcontext():
                    self.loaded, self.failure = await self._import(target), None

    @asynccontextmanager
    async def host(self, target: Target) -> AsyncIterator[Host]:
        """For one turn."""
        usable = [host for host in self._hosts if not host.retired]
        host = min(usable, key=lambda each: each.turns, default=None)
        may_share = bool(self.loaded and self.loaded["concurrent"]) and len(usable) >= _MOST_SHARED_HOSTS
        if host is None or (host.turns and not may_share):
            self._hosts.append(host := Host(target, self._options, self.link))
        host.turns += 1
        try:
            yield host
        finally:
            host.turns -= 1
            host.retired |= not host.turns and sum(not each.turns for each in self._hosts) > _MOST_IDLE_HOSTS
            await asyncio.shield(self._stop_retired())

    async def note_sources(self, paths: list[str]) -> None:
        if edits := self._edits:
            edits.add_sources(paths)
            await asyncio.to_thread(edits.accept_data)

    async def unload(self) -> None:
        """Turns that are running go on with the old code."""
        self.process_id, self.edited, self.loaded, self.failure, self._edits = short_id(), [], None, None, None
        for host in self._hosts:
            host.retired = True
        await self._stop_retired()

    async def stop(self) -> None:
        await asyncio.gather(*(host.stop() for host in self._hosts))
        await self.unload()

    async def _import(self, target: Target) -> JsonObject:
        if (spares := self._spares) is None:
            return await self._import_with(target, {})
        launch = self._launch = Launch.of(target, self._options, self.link)
        loaded = None
        if spare := spares.take(launch):
            spare.assign(target, self.link)
            self._hosts.insert(0, spare)
            loaded = await self._import_with(target, {"link": self.link.inside_url, "note_imports": True})
            spares.note_outcome(launch, loaded.get("step"))
        if loaded is None or loaded["kind"] != "loaded":
            if loaded:
                logging.getLogger("greenroom").debug("%s starts cold: %s.", self.name, loaded.get("reason", "exit"))
            loaded = await self._import_with(target, {"note_imports": True})
        spares.note_load(launch, loaded.pop("imports"), partial(Host, target, self._options, self.link))
        return loaded

    async def _import_with(self, target: Target, fields: JsonObject) -> JsonObject:
        """The `loaded` message, or the last one of a spare that is of no use. Raises LoadError."""
        seconds, self.printed = target.agent.limits.idle_timeout_s, []
        request = {"kind": "load", "id": short_id(), **fields}
        async with self.host(target) as host:
            host.retired = True  # unless it loads
            try:
                async with asyncio.timeout(seconds), aclosing(host.ask(request)) as messages:
                    async for message in messages:
                        self.printed = [*self.printed[-200:], message["text"]] if "text" in message else self.printed
            except TimeoutError:
                text = f"Importing {host.name} took over {seconds:g} s. To wait longer, raise limits.idle_timeout_s."
                error, trace = TurnError("timeout", text), await host.abandon(request["id"])
                host.retired = True
            else:
                if "link" in fields and message["kind"] in ("stale", "exit"):
                    return message
                await self.note_sources([*message.get("sources", ()), *filter(None, [message.get("file")])])
                if message["kind"] == "loaded":
                    host.retired = False
                    if self._spares:
                        host.on_imported = partial(self._spares.note_turn, host.launch)
                    return message
                error, trace = host.failure(message), message.get("traceback")
            self.failure = LoadError(error, "\n".join([*self.printed, *host.process.new_output(), trace or ""]).strip())
        raise self.failure

    async def _stop_retired(self) -> None:
        done = [host for host in self._hosts if host.retired and not host.turns]
        self._hosts = [host for host in self._hosts if host not in done]
        await asyncio.gather(*(host.stop() for host in done))
