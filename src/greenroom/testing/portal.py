"""An event loop on a thread of its own, so that the synchronous API also works where one already runs."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import Any, TypeVar

T = TypeVar("T")


class Portal:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop

    def call(self, work: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result()
        finally:
            future.cancel()


@contextmanager
def entered(make: Callable[[], AbstractAsyncContextManager[T]]) -> Iterator[tuple[Portal, T]]:
    """Holds the context open in one task, which is what task groups inside it need."""
    ready: Future[tuple[Portal, T]] = Future()
    leave: Future[None] = Future()

    async def hold() -> None:
        try:
            async with make() as value:
                ready.set_result((Portal(asyncio.get_running_loop()), value))
                await asyncio.wrap_future(leave)
        except BaseException as error:
            if ready.done():
                raise
            ready.set_exception(error)

    thread = threading.Thread(target=lambda: asyncio.run(hold()), name="greenroom", daemon=True)
    thread.start()
    try:
        yield ready.result()
    finally:
        leave.set_result(None)
        thread.join()
