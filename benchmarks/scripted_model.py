"""A Chat Completions server with no model. The message "100x50" streams 100 pieces, 50 ms apart."""

import asyncio
import json
import re
import sys

from aiohttp import web

CODE = (
    "Here it is:\n\n```python\n"
    + "".join(f"def step_{n}(value):\n    return value + {n}\n" for n in range(8))
    + "```\n\nDone.\n\n"
)


def _chunk(content: str | None, finish: str | None = None) -> bytes:
    choice = {"index": 0, "delta": {"content": content}, "finish_reason": finish}
    chunk = {"id": "c", "object": "chat.completion.chunk", "model": "scripted", "choices": [choice]}
    return f"data: {json.dumps(chunk)}\n\n".encode()


async def _complete(request: web.Request) -> web.StreamResponse:
    body = await request.json()
    message = body["messages"][-1]["content"]
    paced = re.match(r"(\d+)x(\d+)", message)
    count, pause_ms = (int(paced[1]), int(paced[2])) if paced else (1, 0)
    pieces = re.findall(r"\S+\s*", CODE * count) if "code" in message else [f"w{number} " for number in range(count)]
    if not body.get("stream"):
        reply = {"role": "assistant", "content": "".join(pieces)}
        return web.json_response({"choices": [{"index": 0, "message": reply, "finish_reason": "stop"}]})
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for piece in pieces:
        await response.write(_chunk(piece))
        await asyncio.sleep(pause_ms / 1000)
    await response.write_eof(_chunk(None, "stop") + b"data: [DONE]\n\n")
    return response


async def _models(_: web.Request) -> web.Response:
    return web.json_response({"object": "list", "data": [{"id": "scripted"}]})


if __name__ == "__main__":
    app = web.Application(client_max_size=10**8)
    app.add_routes([web.post("/v1/chat/completions", _complete), web.get("/v1/models", _models)])
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, backlog=1024)
