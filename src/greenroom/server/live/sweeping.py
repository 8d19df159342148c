"""Frees ended turns. Python collects cycles by the count of objects, which a few very large strings hardly raise."""

import asyncio
import gc

from greenroom.server.context import Context

_SWEEP_BYTES = 1_000_000
#: The request that waited for the turn lets go of it meanwhile.
_DELAY_S = 0.05


class Sweeper:
    def __init__(self, _: Context) -> None:
        self._left_bytes = 0
        self._timer: asyncio.TimerHandle | None = None

    def turn_ended(self, size: int, *, passed_a_limit: bool) -> None:
        """What passed a limit is in no event, but the error's traceback holds it."""
        self._left_bytes += _SWEEP_BYTES if passed_a_limit else size
        if self._left_bytes >= _SWEEP_BYTES and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_DELAY_S, self._sweep)

    def _sweep(self) -> None:
        self._left_bytes, self._timer = 0, None
        gc.collect()
