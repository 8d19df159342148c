"""A stand-in for Greenroom's side of the link. It keeps every message, and answers as a test tells it to."""

import json
import os
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

INSIDE = Path(__file__).parents[2] / "src/greenroom/processes/inside"

Message = dict[str, Any]


class LoopbackServer(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, handler: type[BaseHTTPRequestHandler]) -> None:
        super().__init__(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class FakeLink(LoopbackServer):
    """`answers[kind]` is an answer, or a function from the message to one. None makes the message fail."""

    def __init__(self) -> None:
        super().__init__(_Handler)
        self.messages: list[tuple[str, Message]] = []
        self.answers: dict[str, Message | Callable[[Message], Message | None] | None] = {}
        self._arrived = threading.Condition()
        self._ends: set[tuple[str, float]] = set()

    def environment(self, **more: str) -> dict[str, str]:
        """The environment of a child that reports here."""
        return {
            **os.environ,
            "GREENROOM_LINK": f"{self.url}/link",
            "PYTHONPATH": str(INSIDE / "python"),
            "NODE_OPTIONS": f"--require {json.dumps(str(INSIDE / 'node/preload.cjs'))}",
            **more,
        }

    def of(self, kind: str) -> list[Message]:
        return [message for its_kind, message in self.messages if its_kind == kind]

    def wait_for(self, kind: str, count: int = 1) -> list[Message]:
        with self._arrived:
            assert self._arrived.wait_for(lambda: len(self.of(kind)) >= count, 30), f"Too few {kind} messages came."
        return self.of(kind)

    def receive(self, kind: str, message: Message) -> Message | None:
        with self._arrived:
            if kind == "model-end":
                # A task that is cancelled while it reports an end sends it again, and Greenroom takes only the first.
                if (end := (message["id"], message["at"])) in self._ends:
                    return {}
                self._ends.add(end)
            self.messages.append((kind, message))
            self._arrived.notify_all()
        answer = self.answers.get(kind, {})
        return answer(message) if callable(answer) else answer


class _Handler(BaseHTTPRequestHandler):
    server: FakeLink
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = self.server.receive(self.path.removeprefix("/link/"), message)
        body = json.dumps(answer).encode()
        self.send_response(500 if answer is None else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass
