"""A model on loopback that speaks Chat Completions and Responses, and obeys the words of the last user message.

    lookup N, refund N, stock N   calls that tool with {"order": "N"}
    whoami, fail, wait            calls that tool without arguments
    invalid                       calls lookup with wrong arguments
    delegate WORDS                calls the researcher's tool, and gives it WORDS as its task
    handoff                       calls the tool that hands over to billing
    think                         reasons "Let me think." first

All calls of a message are made at once, if their tools are offered. After their results it says "Done: " and the
results, else "You said: " and the message. Asked for structured output, it gives VERDICT. A call uses 10 + 5 tokens.
"""

import json
import re
import sys
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

VERDICT = {"approved": True, "reason": "fine"}
THOUGHT = "Let me think."


def text_of(content):
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return content or ""


def said(body):
    """A request of either API as [(role, text)]. The roles are system, user, assistant and tool."""
    items = body.get("messages") or body["input"]
    found = [("system", body["instructions"])] if body.get("instructions") else []
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        if item.get("type") == "function_call_output":
            found.append(("tool", text_of(item["output"])))
        elif "role" in item and (text_of(item.get("content")) or item["role"] != "assistant"):
            found.append((item["role"].replace("developer", "system"), text_of(item.get("content"))))
    return found


def _unanswered(body):
    items = [item for item in body.get("messages") or body["input"] if isinstance(item, dict)]
    calls = {call["id"] for item in items for call in item.get("tool_calls") or []}
    calls |= {item["call_id"] for item in items if item.get("type") == "function_call"}
    results = {item.get("tool_call_id") for item in items}
    return calls - results - {item["call_id"] for item in items if item.get("type") == "function_call_output"}


def _delegation(tools, member, task):
    """Frameworks name the tool after the member, or have one tool that takes the member's name."""
    general = ("delegate_task_to_member", "transfer_to_agent", "handoff_to_agent")
    names = [name for name in tools if member in name] or [name for name in tools if name in general]
    for name in names[:1]:
        parameters = tools[name].get("parameters") or {}
        needed = parameters.get("required") or parameters.get("properties", {})
        yield name, {key: member if key in ("member_id", "agent_name") else task for key in needed}


def _decide(body):
    """The reasoning, the text and the calls of the reply."""
    tools = {tool["name"]: tool for tool in (each.get("function", each) for each in body.get("tools") or [])}
    messages = said(body)
    last = max((index for index, (role, _) in enumerate(messages) if role == "user"), default=0)
    asked, results = messages[last][1], [text for role, text in messages[last:] if role == "tool"]
    words, _, task = asked.partition("delegate ")
    calls = [(name, {"order": order}) for name, order in re.findall(r"\b(lookup|refund|stock) (\w+)", words)]
    calls += [(name, {}) for name in re.findall(r"\b(whoami|fail|wait)\b", words)]
    calls += [("lookup", {"wrong": 1})] if "invalid" in words else []
    calls += _delegation(tools, "researcher", task) if task else []
    calls += _delegation(tools, "billing", "Take over.") if "handoff" in words else []
    calls = [] if results else [call for call in calls if call[0] in tools]
    calls = calls or [(name, VERDICT) for name in tools if name in ("final_result", "Verdict", "set_model_response")]
    shape = body.get("response_format") or (body.get("text") or {}).get("format") or {}
    text = f"Done: {'; '.join(results)}" if results else f"You said: {asked}"
    text = json.dumps(VERDICT) if shape.get("type", "text") != "text" else text
    made = [(f"call_{uuid.uuid4().hex[:12]}", name, json.dumps(arguments)) for name, arguments in calls]
    return THOUGHT if "think" in words else "", "" if calls else text, made


def _halves(text):
    return [text[:4], text[4:]] if text else []


def _chat(body, thought, text, calls):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15}
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 1, "model": body["model"]}
    end = "tool_calls" if calls else "stop"
    listed = [
        {"index": index, "id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for index, (call_id, name, arguments) in enumerate(calls)
    ]
    if not body.get("stream"):
        message = {"content": text or None, "reasoning_content": thought or None, "tool_calls": listed or None}
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": end}
        return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
    head["object"] = "chat.completion.chunk"
    deltas = [{"role": "assistant"}, *({"reasoning_content": piece} for piece in _halves(thought))]
    deltas += [*({"content": piece} for piece in _halves(text)), *({"tool_calls": [call]} for call in listed), {}]
    chunks = [{**head, "choices": [{"index": 0, "delta": d, "finish_reason": None if d else end}]} for d in deltas]
    return [*chunks, {**head, "choices": [], "usage": usage}, "[DONE]"]


def _responses(body, thought, text, calls):
    unique = uuid.uuid4().hex
    summary = {"type": "summary_text", "text": thought}
    part = {"type": "output_text", "text": text, "annotations": []}
    reasoning = {"type": "reasoning", "id": f"rs_{unique}", "summary": [summary], "encrypted_content": unique}
    items = [reasoning] if thought else []
    items += [{"type": "message", "id": f"msg_{unique}", "role": "assistant", "content": [part]}] if text else []
    items += [{"type": "function_call", "id": f"fc_{c}", "call_id": c, "name": n, "arguments": a} for c, n, a in calls]
    items = [{**item, "status": "completed"} for item in items]
    usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    head = {"id": f"resp_{unique}", "object": "response", "created_at": 1, "model": body["model"], "tools": []}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto"}
    whole = {**head, "status": "completed", "output": items, "usage": usage}
    if not body.get("stream"):
        return whole
    events = [("created", {"response": {**head, "status": "in_progress", "output": []}})]
    for index, item in enumerate(items):
        at = {"output_index": index, "item_id": item["id"]}
        empty = {key: type(item[key])() for key in ("summary", "content", "arguments") if key in item}
        events.append(("output_item.added", {"output_index": index, "item": {**item, **empty}}))
        if item["type"] == "reasoning":
            at["summary_index"] = 0
            events.append(("reasoning_summary_part.added", {**at, "part": {**summary, "text": ""}}))
            events += [("reasoning_summary_text.delta", {**at, "delta": piece}) for piece in _halves(thought)]
        elif item["type"] == "message":
            at |= {"content_index": 0, "logprobs": []}
            events.append(("content_part.added", {**at, "part": {**part, "text": ""}}))
            events += [("output_text.delta", {**at, "delta": piece}) for piece in _halves(text)]
            events.append(("output_text.done", {**at, "text": text}))
        else:
            events.append(("function_call_arguments.delta", {**at, "delta": item["arguments"]}))
            events.append(("function_call_arguments.done", {**at, "arguments": item["arguments"]}))
        events.append(("output_item.done", {"output_index": index, "item": item}))
    events.append(("completed", {"response": whole}))
    return [{"type": f"response.{kind}", "sequence_number": n, **fields} for n, (kind, fields) in enumerate(events)]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(body)
        if missing := _unanswered(body):
            return self._send(400, {"error": {"message": f"No tool output found for {missing}."}})
        return self._send(200, (_responses if self.path.endswith("/responses") else _chat)(body, *_decide(body)))

    def _send(self, status, answer):
        streamed = isinstance(answer, list)
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if streamed else "application/json")
        self.end_headers()
        if not streamed:
            self.wfile.write(json.dumps(answer).encode())
        for event in answer if streamed else []:
            self.wfile.write(f"data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass


class ScriptedModel(ThreadingHTTPServer):
    """A context manager. `requests` has the body of each call."""

    request_queue_size = 128

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


if __name__ == "__main__":
    ScriptedModel(int(sys.argv[1])).serve_forever()
