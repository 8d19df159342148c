"""Short messages by topic, between the processes that share a PostgreSQL database. On SQLite they stay in this one."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

from greenroom.core.errors import StorageError
from greenroom.core.values import short_id
from greenroom.server.context import Context
from greenroom.store import notifications

_RECONNECT_S = 1
_LOOK_ANYWAY_S = 1
_SQLITE_POLL_S = 0.1


class Bus:
    def __init__(self, context: Context) -> None:
        self.id = short_id()
        self._database = context.database
        self._listeners: dict[str, set[Callable[[str], None]]] = {}
        self._outgoing: list[str] = []
        self._has_outgoing = asyncio.Event()
        if not self._database.is_sqlite:
            context.spawn(self._keep_listening())
            context.spawn(self._keep_sending())

    def publish(self, topic: str, message: str = "") -> None:
        self._deliver(topic, message)
        if not self._database.is_sqlite:
            self._outgoing.append(json.dumps([self.id, topic, message]))
            self._has_outgoing.set()

    @contextmanager
    def listening(self, topic: str, listener: Callable[[str], None]) -> Iterator[None]:
        listeners = self._listeners.setdefault(topic, set())
        listeners.add(listener)
        try:
            yield
        finally:
            listeners.discard(listener)
            if not listeners:
                del self._listeners[topic]

    @contextmanager
    def watching(self, topic: str) -> Iterator[Callable[[], Awaitable[None]]]:
        """Gives a function that waits until the database is worth another look. A lost message only delays that."""
        changed = asyncio.Event()

        async def wait() -> None:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SQLITE_POLL_S if self._database.is_sqlite else _LOOK_ANYWAY_S):
                    await changed.wait()
            changed.clear()

        with self.listening(topic, lambda _: changed.set()):
            yield wait

    def _deliver(self, topic: str, message: str) -> None:
        for listener in list(self._listeners.get(topic, ())):
            listener(message)

    async def _keep_listening(self) -> None:
        while True:
            with suppress(StorageError):
                async for payload in notifications.listen(self._database.conninfo):
                    with suppress(ValueError):
                        sender, topic, message = json.loads(payload)
                        if sender != self.id:
                            self._deliver(topic, message)
            await asyncio.sleep(_RECONNECT_S)

    async def _keep_sending(self) -> None:
        while await self._has_outgoing.wait():
            self._has_outgoing.clear()
            batch, self._outgoing = self._outgoing, []
            with suppress(StorageError):
                await self._database.write(notifications.notify, batch)
