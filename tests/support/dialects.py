"""The least that each streaming protocol needs for a reply, so that one case can be put to all of them."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field


def data(frame):
    return f"data: {json.dumps(frame)}\n\n"


@dataclass(frozen=True)
class Dialect:
    """The functions give frames, and `wrap` spells one as it is sent."""

    settings: dict
    text: Callable
    end: list
    #: The frames of a tool call, from its number and the pieces of its arguments.
    call: Callable | None = None
    wrap: Callable = data
    media_type: str = "text/event-stream"
    #: What it answers before and after the run, by the last part of the path.
    routes: dict = field(default_factory=dict)

    def spell(self, frames):
        return "".join(map(self.wrap, frames))


def chat_chunk(finish=None, **delta):
    return {"choices": [{"delta": delta, "finish_reason": finish}]}


def _chat_call(number, pieces):
    yield chat_chunk(tool_calls=[{"index": number, "id": f"c{number}", "function": {"name": "look"}}])
    for piece in pieces:
        yield chat_chunk(tool_calls=[{"index": number, "function": {"arguments": piece}}])


def _responses_call(number, pieces):
    item = {"type": "function_call", "id": f"c{number}", "name": "look"}
    yield {"type": "response.output_item.added", "item": item}
    for piece in pieces:
        yield {"type": "response.function_call_arguments.delta", "item_id": item["id"], "delta": piece}


def _anthropic_call(number, pieces):
    block = {"type": "tool_use", "id": f"c{number}", "name": "look"}
    yield {"type": "content_block_start", "index": number, "content_block": block}
    for piece in pieces:
        delta = {"type": "input_json_delta", "partial_json": piece}
        yield {"type": "content_block_delta", "index": number, "delta": delta}


def _vercel_call(number, pieces):
    yield {"type": "tool-input-start", "toolCallId": f"c{number}", "toolName": "look"}
    for piece in pieces:
        yield {"type": "tool-input-delta", "toolCallId": f"c{number}", "inputTextDelta": piece}
    yield {"type": "tool-output-available", "toolCallId": f"c{number}", "output": "found"}
    yield _vercel_text("And ")


def _vercel_text(piece):
    return {"type": "text-delta", "id": "t", "delta": piece}


def _ag_ui_call(number, pieces):
    yield {"type": "TOOL_CALL_START", "toolCallId": f"c{number}", "toolCallName": "look"}
    for piece in pieces:
        yield {"type": "TOOL_CALL_ARGS", "toolCallId": f"c{number}", "delta": piece}
    yield {"type": "TOOL_CALL_RESULT", "toolCallId": f"c{number}", "content": "found"}
    yield {"type": "TEXT_MESSAGE_CONTENT", "messageId": f"m{number}", "delta": "And "}


def adk_event(*parts, **fields):
    return {"author": "bot", "content": {"role": "model", "parts": list(parts)}, **fields}


def _adk_call(number, pieces):
    call = {"id": f"c{number}", "name": "look"}
    yield adk_event({"functionCall": {**call, "args": "".join(pieces)}}, usageMetadata={"promptTokenCount": 9})
    yield adk_event({"functionResponse": {**call, "response": {"result": "found"}}})


def _graph_chunk(message_id="m", **fields):
    return [{"type": "AIMessageChunk", "id": message_id, **fields}, {"langgraph_node": "agent"}]


def _graph_call(number, pieces):
    for piece in pieces:
        yield _graph_chunk(f"m{number}", tool_call_chunks=[{"id": f"c{number}", "name": "look", "args": piece}])
    yield _graph_chunk(f"m{number}", usage_metadata={"input_tokens": 9, "output_tokens": 1}, chunk_position="last")
    yield [{"type": "tool", "tool_call_id": f"c{number}", "content": "found"}, {"langgraph_node": "tools"}]


def a2a_status(state, text=None):
    message = {"message": {"role": "agent", "parts": [{"kind": "text", "text": text}]}} if text else {}
    return {"result": {"taskId": "t", "status": {"state": state, **message}, "final": state == "completed"}}


def a2a_artifact(part):
    return {"result": {"taskId": "t", "artifact": {"artifactId": "a", "parts": [part]}, "append": True}}


def _data_stream_line(frame):
    return f"0:{json.dumps(frame)}\n" if isinstance(frame, str) else f"d:{json.dumps(frame)}\n"


_A2A = {
    "settings": {"protocol": "a2a"},
    "end": [a2a_status("completed")],
    "routes": {"agent-card.json": {"name": "a", "url": "/", "capabilities": {"streaming": True}}},
}
DIALECTS = {
    "openai": Dialect(
        {"protocol": "openai", "model": "m"}, lambda piece: chat_chunk(content=piece), [chat_chunk("stop")], _chat_call
    ),
    "responses": Dialect(
        {"protocol": "responses", "model": "m"},
        lambda piece: {"type": "response.output_text.delta", "item_id": "m", "delta": piece},
        [{"type": "response.completed"}],
        _responses_call,
    ),
    "anthropic": Dialect(
        {"protocol": "anthropic", "model": "m"},
        lambda piece: {"type": "content_block_delta", "delta": {"type": "text_delta", "text": piece}},
        [{"type": "message_stop"}],
        _anthropic_call,
    ),
    "rest": Dialect({"protocol": "rest"}, lambda piece: {"delta": piece}, []),
    "rest lines": Dialect(
        {"protocol": "rest"},
        lambda piece: {"delta": piece},
        [{}],
        wrap=lambda frame: f"{json.dumps(frame)}\n",
        media_type="application/x-ndjson",
    ),
    "a2a": Dialect(text=lambda piece: a2a_artifact({"kind": "text", "text": piece}), **_A2A),
    "vercel": Dialect({"protocol": "vercel"}, _vercel_text, [{"type": "finish"}], _vercel_call),
    "vercel 4": Dialect(
        {"protocol": "vercel"}, str, [{"finishReason": "stop"}], wrap=_data_stream_line, media_type="text/plain"
    ),
    "ag-ui": Dialect(
        {"protocol": "ag-ui"},
        lambda piece: {"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": piece},
        [{"type": "RUN_FINISHED"}],
        _ag_ui_call,
    ),
    "adk": Dialect(
        {"protocol": "adk", "app": "app"},
        lambda piece: adk_event({"text": piece}, partial=True),
        [],
        _adk_call,
        routes={"sessions": {"id": "s"}},
    ),
    "langgraph": Dialect(
        {"protocol": "langgraph", "app": "app"},
        lambda piece: _graph_chunk(content=piece),
        [],
        _graph_call,
        wrap=lambda frame: f"event: messages\n{data(frame)}",
        routes={"search": [], "schemas": {}, "threads": {"thread_id": "t"}, "state": {}},
    ),
}
#: Some A2A agents stream their answer as status messages.
A2A_STATUSES = Dialect(text=lambda piece: a2a_status("working", piece), **_A2A)
#: Each string is the body of one WebSocket message.
CLOUDFLARE = Dialect({"protocol": "cloudflare"}, _vercel_text, [{"type": "finish"}], _vercel_call, wrap=json.dumps)
