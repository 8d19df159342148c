"""Messages to Greenroom.

Each has a plain socket of its own, so no proxy setting or patched client sees it, and threads and forks share nothing.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# Read once, because an agent may clear or replace its environment.
_URL = os.environ.get("GREENROOM_LINK", "")
REQUIRED = os.environ.get("GREENROOM_LINK_REQUIRED") == "1"
UNANSWERED = "Greenroom did not answer, and a replay makes no real call. Run the test again."

_REFUSALS = {"model-begin": "fail", "tool-begin": "error"}
# The answers to these may wait for a delay or for a person.
_MAY_TAKE_LONG = ("model-begin", "model-end", "tool-begin")
_TIMEOUT_S = 10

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
    """Greenroom's answer. Without one it is {}, or in a replay a refusal of the call that was to begin."""
    _tell_listeners(kind, body)
    try:
        import socket

        with socket.create_connection(_address(), _TIMEOUT_S) as connection:
            connection.settimeout(_timeout(kind))
            connection.sendall(_request(kind, _json(body)))
            return _answer(b"".join(iter(lambda: connection.recv(1 << 16), b"")))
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

    reader, writer = await asyncio.open_connection(*_address())
    try:
        writer.write(request)
        return _answer(await reader.read())
    finally:
        writer.close()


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
        f"POST /{path} HTTP/1.1\r\nHost: {authority}\r\nConnection: close\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


def _answer(response: bytes) -> dict[str, Any]:
    """Greenroom sends each answer whole, never in chunks."""
    import json

    head, _, body = response.partition(b"\r\n\r\n")
    if head.split()[1] != b"200":
        raise ConnectionError(head)
    return dict(json.loads(body))


def _unanswered(kind: str) -> dict[str, Any]:
    return {_REFUSALS[kind]: UNANSWERED} if REQUIRED and kind in _REFUSALS else {}
