"""An OpenAI server with no model.

To Chat Completions, the message "100x50" streams 100 pieces, 50 ms apart. To Responses, "Orders 1 2, in 200 ms" calls
the tool `lookup` for each order in turn and then answers, and each of those replies takes 200 ms.
"""

import asyncio
import json
import re
import sys
from collections.abc import Iterator
from typing import Any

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
    message = str(body["messages"][-1]["content"])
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


async def _respond(request: web.Request) -> web.StreamResponse:
    body = await request.json()
    *orders, pause_ms = re.findall(r"\d+", body["input"][0]["content"])
    results = [item["output"] for item in body["input"] if item.get("type") == "function_call_output"]
    item: dict[str, Any] = {"id": f"item_{len(results)}", "status": "completed"}
    if waiting := orders[len(results) :]:
        arguments = json.dumps({"order": waiting[0]})
        item |= {"type": "function_call", "name": "lookup", "call_id": f"call_{len(results)}", "arguments": arguments}
    else:
        text = {"type": "output_text", "text": " ".join(results[-2:]), "annotations": []}
        item |= {"type": "message", "role": "assistant", "content": [text]}
    usage = {"input_tokens": 90, "output_tokens": 10, "total_tokens": 100}
    response = {"id": "r", "object": "response", "model": body["model"], "output": [item], "usage": usage}
    await asyncio.sleep(int(pause_ms) / 1000)
    if not body.get("stream"):
        return web.json_response(response)
    events = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in _events(response))
    return web.Response(text="".join(events), content_type="text/event-stream")


def _events(response: dict[str, Any]) -> Iterator[dict[str, Any]]:
    [item] = response["output"]
    place = {"output_index": 0, "item_id": item["id"]}
    if item["type"] == "message":
        empty, kind, text = {"content": []}, "output_text", item["content"][0]["text"]
        place["content_index"] = 0
    else:
        empty, kind, text = {"arguments": ""}, "function_call_arguments", item["arguments"]
    yield {"type": "response.created", "response": {**response, "output": [], "usage": None}}
    yield {"type": "response.output_item.added", "output_index": 0, "item": {**item, **empty}}
    for piece in re.findall(r"\S+\s*", text):
        yield {"type": f"response.{kind}.delta", **place, "delta": piece}
    yield {"type": "response.output_item.done", "output_index": 0, "item": item}
    yield {"type": "response.completed", "response": {**response, "status": "completed"}}


async def _models(_: web.Request) -> web.Response:
    return web.json_response({"object": "list", "data": [{"id": "scripted"}]})


if __name__ == "__main__":
    app = web.Application(client_max_size=10**8)
    app.add_routes([web.post("/v1/chat/completions", _complete), web.get("/v1/models", _models)])
    # Greenroom takes no call to /unwatched for a model's.
    app.add_routes([web.post("/v1/responses", _respond), web.post("/v1/unwatched", _complete)])
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, backlog=1024)
