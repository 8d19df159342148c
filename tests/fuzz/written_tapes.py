"""Tapes for what no example agent speaks: the model APIs, the REST presets and AI SDK 4."""

import json
from pathlib import Path

from tests.support.fake_agent import sse
from tests.support.products import dify_event, dify_node, flowise_action, flowise_node, flowise_run

CASES = json.loads((Path(__file__).parents[1] / "fixtures" / "streams.json").read_text("utf-8"))
ROUTES = {"openai": "/v1/chat/completions", "responses": "/v1/responses", "anthropic": "/v1/messages"}
USAGE = {"input_tokens": 3, "output_tokens": 4, "prompt_tokens": 3, "completion_tokens": 4}
CALL = {"id": "c", "type": "function", "function": {"name": "f", "arguments": '{"q": 1}'}}
WHOLE = {
    "openai": {"choices": [{"finish_reason": "stop", "message": {"content": "Hi", "tool_calls": [CALL]}}]},
    "responses": {
        "object": "response",
        "status": "completed",
        "output": [
            {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hm"}]},
            {"type": "message", "id": "m", "content": [{"type": "output_text", "text": "Hi"}]},
            {"type": "function_call", "id": "i", "call_id": "c", "name": "f", "arguments": "{}"},
            {"type": "mcp_approval_request", "id": "a", "name": "g", "arguments": "{}"},
        ],
    },
    "anthropic": {
        "type": "message",
        "stop_reason": "tool_use",
        "content": [
            {"type": "thinking", "thinking": "Hm", "signature": "s"},
            {"type": "text", "text": "Hi"},
            {"type": "tool_use", "id": "c", "name": "f", "input": {}},
        ],
    },
}
NODE = {"id": "n", "node_type": "llm", "title": "LLM", "inputs": {}, "outputs": {}}
REST = {
    "/invoke": [json.dumps({"output": "Hi", "session_id": "s", "history": [{**CALL, "result": 1}]})],
    "/chat": [sse({"delta": "H", "session_id": "s"}), sse({"delta": "i"}), "data: [DONE]\n\n"],
    "/webhook/a/chat": [
        json.dumps({"type": kind, "content": "Hi", "metadata": {"nodeName": "AI"}}) + "\n"
        for kind in ("begin", "item", "end")
    ],
    "/v1/chat-messages": [
        sse({"event": "node_started", "task_id": "t", "data": NODE}),
        sse({"event": "agent_thought", "id": "t", "tool": "f", "tool_input": '{"f": {}}', "observation": "1"}),
        sse({"event": "agent_message", "answer": "Hi", "conversation_id": "c"}),
        sse({"event": "node_finished", "data": NODE}),
        sse({"event": "message_end", "metadata": {"usage": {**USAGE, "total_price": "0.1", "currency": "USD"}}}),
    ],
    "/api/v1/prediction/a": [
        sse({"event": "token", "data": "Hi"}),
        sse({"event": "usedTools", "data": [{"tool": "f", "toolInput": {}, "toolOutput": "1"}]}),
        sse({"event": "usageMetadata", "data": USAGE}),
        sse({"event": "metadata", "data": {"chatId": "c"}}),
        sse({"event": "end", "data": "[DONE]"}),
    ],
    "/webhooks/rest/webhook": [json.dumps([{"text": "Hi", "image": "u", "buttons": [{"title": "A", "payload": "a"}]}])],
}
_WAITS = flowise_node("agent", "A", "STOPPED", usageMetadata=USAGE, calledTools=[{"name": "f", "args": {}}])
_ASKS = ("calledTools", [{"tool": "f", "toolInput": {}}])
_FORM = {"form_id": "f", "form_token": "k", "actions": [{"id": "yes"}], "inputs": [{"output_variable_name": "a"}]}
REST["/api/v1/prediction/paused"] = [
    sse({"event": event, "data": data})
    for event, data in (*flowise_run([_WAITS], _ASKS), ("action", flowise_action(_WAITS)), ("end", ""))
]
REST["/paused/chat-messages"] = [
    *map(sse, dify_node("f", "tool", inputs={}, outputs={})),
    sse(dify_event("agent_log", data={"id": "l", "label": "CALL f", "data": {"output": {"tool_response": "1"}}})),
    sse(dify_event("workflow_paused", workflow_run_id="r", data={"reasons": [_FORM]})),
]
DATA_STREAM = [
    'f:{"messageId":"m"}\n',
    'g:"Hm"\n',
    '9:{"toolCallId":"c","toolName":"f","args":{}}\n',
    'a:{"toolCallId":"c","result":1}\n',
    '0:"Hi"\n',
    'd:{"finishReason":"stop","usage":{"promptTokens":3,"completionTokens":4}}\n',
]


def _tape(protocol, path, frames, media_type=None, status=200):
    media_type = media_type or ("text/event-stream" if frames[0].startswith("data:") else "application/json")
    return {
        "agent": {"url": path, "protocol": protocol, "model": "gpt-4o-mini"},
        "script": ["Hello", "yes"],
        "exchanges": [{"route": f"POST {path}", "status": status, "type": media_type, "frames": frames}],
    }


def written_tapes():
    for case in CASES:
        if case["protocol"] in ROUTES and all(isinstance(chunk, str) for chunk in case["chunks"]) and case["chunks"]:
            media_type = {name.lower(): value for name, value in case["headers"].items()}.get("content-type")
            yield _tape(case["protocol"], ROUTES[case["protocol"]], case["chunks"], media_type, case["status"])
    for protocol, reply in WHOLE.items():
        yield _tape(protocol, ROUTES[protocol], [json.dumps({**reply, "model": "gpt-4o-mini", "usage": USAGE})])
    for path, frames in REST.items():
        yield _tape("rest", path, frames)
    yield _tape("vercel", "/api/chat", DATA_STREAM, "text/plain")
