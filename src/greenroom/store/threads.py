"""The threads that keep queries off the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")

_BRIEF_WAIT_S = 0.005


class Threads:
    """Most work on SQLite is `brief`: a millisecond alone, but many when each statement must win the interpreter back
    from a busy event loop. So the loop stands still for a moment, and only work that takes longer goes on beside it.
    """

    def __init__(self, count: int, name: str, *, brief: bool) -> None:
        self._pool = ThreadPoolExecutor(count, name)
        self._brief = brief
        self._slow = 0

    async def run(self, function: Callable[[], T]) -> T:
        work = self._pool.submit(function)
        if self._brief and not self._slow:
            with suppress(TimeoutError):
                work.exception(_BRIEF_WAIT_S)
        if work.done():
            await asyncio.sleep(0)  # so that a run of queries starves no one
            return work.result()
        self._slow += 1
        try:
            return await asyncio.wrap_future(work)
        finally:
            self._slow -= 1

    def close(self) -> None:
        self._pool.shutdown()
