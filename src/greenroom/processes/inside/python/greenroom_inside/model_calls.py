"""One model call, whichever client makes it: ask Greenroom, obey, and report the reply.

A client's module supplies `send`, which makes the real request, and turns the `Reply` back into its own response.
"""

from __future__ import annotations

import atexit
import os
import sys
import threading
import time
import weakref
from base64 import b64decode, b64encode
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator
from typing import Any, NamedTuple

from . import link, turns
from .clients.aws_signing import signed_again
from .dispatch import dispatched_tools
from .reply_copy import ReplyCopy

_CLOSED_EARLY = "The agent stopped reading before the reply ended."
_FRAMING = ("content-length", "transfer-encoding")


class Refused(Exception):
    """Greenroom does not allow the call. Each client raises its own connection error instead."""


class Request(NamedTuple):
    method: str
    url: str
    headers: dict[str, str]
    body: bytes

    def changed(self, change: dict[str, Any]) -> Request:
        """This same object, unless Greenroom gave another body or address."""
        if "body" not in change and "url" not in change:
            return self
        body = b64decode(change["body"]) if "body" in change else self.body
        url = change.get("url") or self.url
        stale = _FRAMING if url.split("/")[2] == self.url.split("/")[2] else (*_FRAMING, "host")
        headers = {name: value for name, value in self.headers.items() if name not in stale}
        headers["content-length"] = str(len(body))
        return Request(self.method, url, signed_again(self.method, url, headers, body), body)


class Reply(NamedTuple):
    """`pieces` and `close` are asynchronous for such a client. `response` is the client's own, if it made one."""

    status: int
    headers: list[tuple[str, str]]
    pieces: Any
    close: Callable[[], Any]
    response: Any = None
    decompressed: bool = False


def header_dict(pairs: Iterable[tuple[Any, Any]]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for pair in pairs:
        name, value = (part.decode("latin-1") if isinstance(part, bytes) else str(part) for part in pair)
        name = name.lower()
        headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def call(request: Request, send: Callable[[Request], Reply]) -> Reply:
    report = _Report(request)
    order = link.ask("model-begin", report.beginning())
    hold, hold_429 = order.get("hold"), order.get("hold_429")
    link.REQUIRED |= bool(hold)
    while (given := _given(order)) is None:
        request = request.changed(order)
        report.sending()
        reply, pieces, failure, held = None, [], None, hold
        try:
            reply = report.replied(send(request))
            held = hold or (hold_429 and reply.status == 429)
            if not held:
                return _watched(reply, report)
            for piece in reply.pieces:
                report.copy.add(piece)
                pieces.append(piece)
        except Exception as error:
            failure = error
        except BaseException as error:
            report.end(error)
            raise
        if reply:
            reply.close()
        order = report.end(failure)
        if not held or not _is_replaced(order):
            if reply is None:
                raise failure  # type: ignore[misc]
            return reply._replace(pieces=_replayed(pieces, failure), close=lambda: None)
        order = order.get("again", order)
    return given._replace(pieces=iter(given.pieces))


async def call_async(request: Request, send: Callable[[Request], Awaitable[Reply]]) -> Reply:
    report = _Report(request)
    try:
        return await _call_async(request, send, report)
    except BaseException as error:
        report.abandon(error)
        raise


async def _call_async(request: Request, send: Callable[[Request], Awaitable[Reply]], report: _Report) -> Reply:
    # Greenroom must also hear of a call that is cancelled while it waits for the answer.
    report.sending()
    order = await link.ask_async("model-begin", report.beginning())
    report.open = False
    hold, hold_429 = order.get("hold"), order.get("hold_429")
    link.REQUIRED |= bool(hold)
    while (given := _given(order)) is None:
        request = request.changed(order)
        report.sending()
        reply, pieces, failure, held = None, [], None, hold
        try:
            reply = report.replied(await send(request))
            held = hold or (hold_429 and reply.status == 429)
            if not held:
                return _watched_async(reply, report)
            async for piece in reply.pieces:
                report.copy.add(piece)
                pieces.append(piece)
        except Exception as error:
            failure = error
        finally:
            if held and reply:
                await reply.close()
        order = await report.end_async(failure)
        if not held or not _is_replaced(order):
            if reply is None:
                raise failure  # type: ignore[misc]
            return reply._replace(pieces=_replayed_async(pieces, failure), close=_nothing)
        order = order.get("again", order)
    return given._replace(pieces=_replayed_async(given.pieces, None), close=_nothing)


def _is_replaced(order: dict[str, Any]) -> bool:
    return "again" in order or "answer" in order or "fail" in order


def _given(order: dict[str, Any]) -> Reply | None:
    if "fail" in order:
        raise Refused(order["fail"])
    if "answer" not in order:
        return None
    answer = order["answer"]
    stale = (*_FRAMING, "content-encoding")
    headers = [(name, value) for name, value in header_dict(answer["headers"].items()).items() if name not in stale]
    return Reply(answer["status"], headers, [b64decode(piece) for piece in answer["pieces"]], lambda: None)


def _replayed(pieces: list[bytes], failure: Exception | None) -> Iterator[bytes]:
    yield from pieces
    if failure:
        raise failure


async def _replayed_async(pieces: list[bytes], failure: Exception | None) -> AsyncIterator[bytes]:
    for piece in _replayed(pieces, failure):
        yield piece


async def _nothing() -> None:
    pass


def _watched(reply: Reply, report: _Report) -> Reply:
    def pieces() -> Iterator[bytes]:
        try:
            for piece in reply.pieces:
                if report.open and report.copy.add(piece):
                    report.end()
                yield piece
        except Exception as error:
            report.end(error)
            raise
        report.end()

    def close() -> None:
        reply.close()
        report.end(_CLOSED_EARLY)

    if report.copy.missing == 0:
        report.end()
    return reply._replace(pieces=pieces(), close=close)


def _watched_async(reply: Reply, report: _Report) -> Reply:
    async def pieces() -> AsyncIterator[bytes]:
        try:
            async for piece in reply.pieces:
                if report.open and report.copy.add(piece):
                    await report.end_async()
                yield piece
        except Exception as error:
            await report.end_async(error)
            raise
        await report.end_async()

    async def close() -> None:
        try:
            await reply.close()
            await report.end_async(_CLOSED_EARLY)
        finally:
            report.abandon()

    return reply._replace(pieces=pieces(), close=close)


class _Report:
    """What Greenroom is told of one call. While it is `open`, a model-end is owed."""

    def __init__(self, request: Request) -> None:
        self.open = False
        self._id = link.new_id()
        self._pid = os.getpid()
        self._request = request
        _reports.add(self)

    def beginning(self) -> dict[str, Any]:
        where = {"id": self._id, "traceparent": turns.current(), "at": time.time(), "dispatched": dispatched_tools()}
        return {**where, **self._request._asdict(), "body": b64encode(self._request.body).decode()}

    def sending(self) -> None:
        self._status: int | None = None
        self._headers: dict[str, str] = {}
        self.copy = ReplyCopy({})
        self.open = True

    def replied(self, reply: Reply) -> Reply:
        self._status, self._headers = reply.status, header_dict(reply.headers)
        if self._request.method == "HEAD" or reply.status in (204, 304):
            self.copy = ReplyCopy({"content-length": "0"})
        else:
            self.copy = ReplyCopy({} if reply.decompressed and "content-encoding" in self._headers else self._headers)
        return reply

    def end(self, error: BaseException | str | None = None) -> dict[str, Any]:
        return link.ask("model-end", self._ending(error)) if self.open else {}

    async def end_async(self, error: BaseException | str | None = None) -> dict[str, Any]:
        if not self.open:
            return {}
        ending = self._ending(error)
        try:
            return await link.ask_async("model-end", ending)
        except BaseException:
            _tell_without_waiting(ending)
            raise

    def abandon(self, error: BaseException | str = _CLOSED_EARLY) -> None:
        """Ends the call where nothing can be awaited: in a cancelled task, or when the reply is dropped."""
        if self.open and self._pid == os.getpid():
            _tell_without_waiting(self._ending(error))

    def __del__(self) -> None:
        self.abandon()

    def _ending(self, error: BaseException | str | None) -> dict[str, Any]:
        self.open = False
        if isinstance(error, BaseException):
            error = f"{type(error).__name__}: {error}".rstrip(": ")
        elif self.copy.missing == 0:
            error = None
        elif self.copy.missing:
            error = error or "The connection closed before the reply ended."
        return {
            "id": self._id,
            "at": time.time(),
            "status": self._status,
            "headers": self._headers,
            "body": b64encode(self.copy.body).decode(),
            "first_byte_at": self.copy.first_byte_at,
            "error": error or self.copy.error,
            "cut": self.copy.cut,
        }


def _tell_without_waiting(ending: dict[str, Any]) -> None:
    """Waits only where no event loop is running."""
    try:
        sys.modules["asyncio"].get_running_loop()
        threading.Thread(target=link.ask, args=("model-end", ending), daemon=False).start()
    except (KeyError, RuntimeError):
        link.ask("model-end", ending)


_reports: weakref.WeakSet[_Report] = weakref.WeakSet()


@atexit.register
def _abandon_all() -> None:
    for report in list(_reports):
        report.abandon()
