"""Whether the server that owns a turn is still alive."""

import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from greenroom.core.values import short_id
from greenroom.server.context import Context


class Presence:
    """On one machine a file lock tells at once, and a laptop's sleep fools no one. Across machines a lease must do."""

    def __init__(self, context: Context) -> None:
        self.id = short_id()
        self._folder: Path | None = None
        if context.database.is_sqlite:
            self._folder = context.workspace.path("servers")
            self._folder.mkdir(exist_ok=True)
            self._lock = FileLock(self._folder / self.id, thread_local=False)
            self._lock.acquire()

    def is_gone(self, owner: str, lease_until: float) -> bool:
        if self._folder is None:
            return lease_until < time.time()
        path = self._folder / owner
        try:
            with FileLock(path, timeout=0):
                pass
        except Timeout:
            return False
        with suppress(OSError):
            path.unlink()
        return True

    async def close(self) -> None:
        if self._folder:
            self._lock.release()
            with suppress(OSError):
                (self._folder / self.id).unlink()
