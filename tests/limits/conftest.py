import json
import threading
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from greenroom.core.values import short_id
from tests.support.dialects import CLOUDFLARE, DIALECTS
from tests.support.fake_agent import Play, whole


class Bench:
    """The capped server, and agents that play to it."""

    def __init__(self, server, fake_agent, http_mcp):
        self.server = server
        self.fake_agent = fake_agent
        self.sockets = []
        self._http_mcp = http_mcp

    @cached_property
    def notes(self):
        """An MCP server."""
        return self._http_mcp()

    def conversation(self, url, **settings):
        return self.server.conversation(self.server.add_agent(short_id(), url=url, **settings))

    def chat(self, *plays, **settings):
        """A conversation with a Chat Completions agent."""
        return self.conversation(self.fake_agent(*plays).url, protocol="openai", model="m", **settings)

    def turn(self, way, frames, **settings):
        """The turn in which an agent of this dialect sends the frames, and then ends its reply."""
        dialect = CLOUDFLARE if way == "cloudflare" else DIALECTS[way]
        return self.raw_turn(way, map(dialect.wrap, chain(frames, dialect.end)), **settings)

    def raw_turn(self, way, chunks, status=200, headers=None, **settings):
        """On Cloudflare a chunk is a frame's body, or else the fragments of one WebSocket message."""
        if way == "cloudflare":
            return self.server.say(self.conversation(self._worker(chunks), protocol=way, **settings), "Hi")
        dialect = DIALECTS[way]

        def answer(request):
            known = dialect.routes.get(request.path.rpartition("/")[2])
            if known is not None or b"tasks/cancel" in request.body:
                return whole(known)
            return Play(chunks, status, {"Content-Type": dialect.media_type, **(headers or {})})

        agent = self.fake_agent(answer, get=_Everywhere(answer))
        return self.server.say(self.conversation(agent.url, **dialect.settings, **settings), "Hi")

    def evaluated(self, expression):
        """The turn in which the Python callable returns this."""
        return self.server.say(self.server.conversation("callable"), expression)

    @contextmanager
    def config(self, more):
        """Lines for the end of the config file, which is within its `agents`."""
        file = self.server.folder / "greenroom.yaml"
        before = file.read_text()
        file.write_text(before + more)
        try:
            yield
        finally:
            file.write_text(before)

    def _worker(self, chunks):
        def history(connection, request):
            return connection.respond(200, "[]") if request.path.endswith("/get-messages") else None

        def run(connection):
            frame = {"type": "cf_agent_use_chat_response", "id": json.loads(connection.recv())["id"]}
            with suppress(ConnectionClosed):
                for chunk in chunks:
                    connection.send(json.dumps({**frame, "body": chunk}) if isinstance(chunk, str) else chunk)
                connection.send(json.dumps({**frame, "done": True}))
                connection.recv()

        self.sockets.append(worker := serve(run, "127.0.0.1", 0, process_request=history, close_timeout=0.1))
        threading.Thread(target=worker.serve_forever, daemon=True).start()
        return f"ws://127.0.0.1:{worker.socket.getsockname()[1]}/agents/a"


class _Everywhere:
    def __init__(self, play):
        self.get = lambda *_: play


@pytest.fixture
def bench(capped_server, fake_agent, http_mcp):
    bench = Bench(capped_server, fake_agent, http_mcp)
    yield bench
    for worker in bench.sockets:
        worker.shutdown()
    # A MemoryError shows here even where the server lives on.
    assert "Traceback" not in capped_server.output, capped_server.output[-3000:]
