"""An agent on a real socket that plays whatever a test scripts, including what no SDK would send."""

import json
import select
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

#: As a chunk: say nothing more until the client hangs up.
HANG = object()
#: As a chunk: drop the connection without ending the body.
DROP = object()


@dataclass
class Play:
    """`chunks` may also hold seconds to sleep, and threading.Events to wait for."""

    chunks: object
    status: int = 200
    headers: dict = field(default_factory=lambda: {"Content-Type": "text/event-stream"})


@dataclass
class Seen:
    method: str
    path: str
    query: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def whole(value, status=200, **headers):
    return Play([json.dumps(value)], status, {"Content-Type": "application/json", **headers})


def sse(value):
    return f"data: {json.dumps(value)}\n\n"


def delta(content=None, finish=None, **fields):
    """One Chat Completions chunk."""
    return sse({"choices": [{"index": 0, "delta": {"content": content, **fields}, "finish_reason": finish}]})


END = delta(finish="stop") + "data: [DONE]\n\n"


def says(*pieces):
    """A Chat Completions stream. Strings are text; anything else is passed on as a chunk."""
    return Play([*(delta(piece) if isinstance(piece, str) else piece for piece in pieces), END])


def calls(*tools):
    """A Chat Completions stream that calls tools, each given as (name, arguments)."""
    fragments = [
        {"index": index, "id": f"call_{index}", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for index, (name, arguments) in enumerate(tools)
    ]
    return Play([delta(tool_calls=fragments), delta(finish="tool_calls"), "data: [DONE]\n\n"])


class FakeAgent(ThreadingHTTPServer):
    """POSTs get `plays` in order, the last one again and again. A play may be a function of the request."""

    request_queue_size = 256

    def __init__(self, plays, get, port):
        super().__init__(("127.0.0.1", port), _Handler)
        self.plays, self.get = list(plays), get
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.hung_up = threading.Event()
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def posts(self):
        return [request for request in self.requests if request.method == "POST"]

    def play_for(self, request):
        self.requests.append(request)
        if request.method == "POST":
            play = self.plays[min(len(self.posts), len(self.plays)) - 1]
        else:
            play = self.get.get(request.path, whole({"detail": "Not Found"}, 404))
        return play(request) if callable(play) else play

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self):
        address = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        headers = {name.lower(): value for name, value in self.headers.items()}
        play = self.server.play_for(Seen(self.command, address.path, address.query, headers, body))
        self.close_connection = True
        try:
            if play is HANG:
                self.wait_for(threading.Event())
            self.send_response(play.status)
            for name, value in {**play.headers, "Transfer-Encoding": "chunked", "Connection": "close"}.items():
                self.send_header(name, value)
            self.end_headers()
            self.send_chunks(play.chunks)
        except OSError:
            self.server.hung_up.set()

    do_GET = do_POST = do_OPTIONS = do_DELETE = do_PUT = answer

    def send_chunks(self, chunks):
        for chunk in chunks:
            if chunk is DROP or self.server.closed.is_set():
                return
            if chunk is HANG or isinstance(chunk, threading.Event):
                self.wait_for(threading.Event() if chunk is HANG else chunk)
            elif isinstance(chunk, int | float):
                self.server.closed.wait(chunk)
            elif data := chunk.encode() if isinstance(chunk, str) else chunk:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def wait_for(self, event):
        while not event.is_set():
            if select.select([self.connection], [], [], 0.01)[0] or self.server.closed.is_set():
                raise ConnectionResetError


@pytest.fixture
def fake_agent():
    """By default it lists one model, so it is detected as OpenAI-compatible. `get` maps other paths to plays."""
    agents = []

    def start(*plays, get=None, port=0):
        models = {"/v1/models": whole({"object": "list", "data": [{"id": "fake-model", "object": "model"}]})}
        agents.append(FakeAgent(plays, models if get is None else get, port))
        return agents[-1]

    yield start
    for agent in agents:
        agent.close()
