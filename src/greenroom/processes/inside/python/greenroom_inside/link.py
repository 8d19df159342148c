"""Messages to Greenroom.

They use plain sockets, so no proxy setting or patched client sees them. A socket carries one message at a time.
"""

from __future__ import annotations

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Read once, because an agent may clear or replace its environment.
_URL = os.environ.get("GREENROOM_LINK", "")
#: Also set once a reply has been held, since the client would otherwise try a failed call again, unchecked.
REQUIRED = os.environ.get("GREENROOM_LINK_REQUIRED") == "1"
UNANSWERED = "Greenroom did not answer, so a mocked or replayed call might have really run. Try again."

_REFUSALS = {"model-begin": "fail", "model-end": "fail", "tool-begin": "error"}
# The answers to these may wait for a delay or for a person.
_MAY_TAKE_LONG = ("model-begin", "model-end", "tool-begin")
_TIMEOUT_S = 10
_IDLE_S = 60
_MOST_IDLE = 8

#: Connections to use again, each with whose it is, and since when it waits.
_idle: list[tuple[Any, object, float]] = []

#: Each is given every message before it is sent.
listeners: list[Callable[[str, dict[str, Any]], None]] = []


def connect_to(url: str) -> None:
    """A spare process may be taken by a later test run than the one that started it."""
    global _URL
    _URL = os.environ["GREENROOM_LINK"] = url
    say_hello()


def tap_address() -> str:
    return _URL.removesuffix("inside")


def new_id() -> str:
    return os.urandom(8).hex()


def ask(kind: str, body: dict[str, Any]) -> dict[str, Any]:
    """Greenroom's answer. Without one it is {}, or a refusal of the call where the link is `REQUIRED`."""
    _tell_listeners(kind, body)
    try:
        with _Exchange(None) as exchange:
            exchange.connection.settimeout(_timeout(kind))
            exchange.connection.sendall(_request(kind, _json(body)))
            while exchange.needs_more(exchange.connection.recv(1 << 16)):
                pass
            return exchange.answer()
    except Exception:
        return _unanswered(kind)


async def ask_async(kind: str, body: dict[str, Any]) -> dict[str, Any]:
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        answer: dict[str, Any] = await sys.modules["trio"].to_thread.run_sync(ask, kind, body)
        return answer
    _tell_listeners(kind, body)
    try:
        return await asyncio.wait_for(_exchange(_request(kind, _json(body))), _timeout(kind))
    except Exception:
        return _unanswered(kind)


def say_hello() -> None:
    """Written without `socket` and `json`, whose imports cost more than all the rest of start-up."""
    import _socket

    version = ".".join(map(str, sys.version_info[:3]))
    body = f'{{"runtime": "python", "pid": {os.getpid()}, "version": "{version}"}}'
    host, port = _address()
    connection = _socket.socket(_socket.AF_INET6 if ":" in host else _socket.AF_INET)
    try:
        connection.settimeout(2)
        connection.connect((host, port))
        connection.sendall(_request("hello", body.encode()))
        connection.recv(1 << 16)
    except OSError:
        pass
    finally:
        connection.close()


async def _exchange(request: bytes) -> dict[str, Any]:
    import asyncio

    loop = asyncio.get_running_loop()
    with _Exchange(loop) as exchange:
        exchange.connection.setblocking(False)
        await loop.sock_sendall(exchange.connection, request)
        while exchange.needs_more(await loop.sock_recv(exchange.connection, 1 << 16)):
            pass
        return exchange.answer()


class _Exchange:
    """One message and its answer, which Greenroom sends with its length. Only then is the connection used again."""

    def __init__(self, loop: object) -> None:
        # A fork shares its parent's sockets, and on Windows a socket stays with its first event loop.
        self._owner = os.getpid(), loop, _URL
        self._head = b""
        self._body = bytearray()
        self._length: int | None = None
        self.connection = _idle_connection(self._owner) or _connect()

    def __enter__(self) -> _Exchange:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        is_kept = self._head.startswith(b"http/1.1") and b"connection: close" not in self._head
        if failure is None and is_kept and len(_idle) < _MOST_IDLE:
            _idle.append((self.connection, self._owner, time.monotonic()))
        else:
            self.connection.close()

    def needs_more(self, piece: bytes) -> bool:
        if not piece:
            raise ConnectionError("Greenroom hung up.")
        self._body += piece
        if self._length is None and b"\r\n\r\n" in self._body:
            head, _, self._body = self._body.partition(b"\r\n\r\n")
            self._head = bytes(head).lower()
            self._length = int(self._head.partition(b"content-length:")[2].split()[0])
        return self._length is None or len(self._body) < self._length

    def answer(self) -> dict[str, Any]:
        import json

        if self._head.split()[1] != b"200":
            raise ConnectionError(self._head)
        return dict(json.loads(self._body))


def _idle_connection(owner: object) -> Any:
    while True:
        try:
            connection, its_owner, since = _idle.pop()
        except IndexError:
            return None
        if its_owner == owner and time.monotonic() - since < _IDLE_S and _is_open(connection):
            return connection
        connection.close()


def _is_open(connection: Any) -> bool:
    try:
        connection.setblocking(False)
        connection.recv(1)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _connect() -> Any:
    import socket

    connection = socket.create_connection(_address(), _TIMEOUT_S)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def _address() -> tuple[str, int]:
    host, _, port = _URL.split("/")[2].rpartition(":")
    return host.strip("[]"), int(port)


def _timeout(kind: str) -> int | None:
    return None if kind in _MAY_TAKE_LONG else _TIMEOUT_S


def _json(body: dict[str, Any]) -> bytes:
    import json

    return json.dumps(body, default=str).encode()


def _tell_listeners(kind: str, body: dict[str, Any]) -> None:
    for listener in listeners:
        listener(kind, body)


def _request(kind: str, body: bytes) -> bytes:
    _, _, authority, path = f"{_URL.rstrip('/')}/{kind}".split("/", 3)
    head = (
        f"POST /{path} HTTP/1.1\r\nHost: {authority}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


def _unanswered(kind: str) -> dict[str, Any]:
    return {_REFUSALS[kind]: UNANSWERED} if REQUIRED and kind in _REFUSALS else {}
