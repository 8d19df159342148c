"""Turns the events of a Google ADK run into a reply."""

from __future__ import annotations

import base64
import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .. import turns
from .speakers import Speakers

if TYPE_CHECKING:
    from ..host.reply import Reply
    from ..host.turn import Turn

CONFIRMATION = "adk_request_confirmation"
_REQUESTS = {CONFIRMATION: "approval", "adk_request_credential": "authorization", "adk_request_input": "input"}


class Writer:
    def __init__(self, reply: Reply, root: str, agents: list[Any]) -> None:
        self._reply = reply
        self._speakers = Speakers(reply, root)
        self._structured = {each.name for each in agents if getattr(each, "output_schema", None)}
        self._streamed: set[tuple[str, bool]] = set()
        self._waiting: dict[str, dict[str, Any]] = {}
        self._output: Any = None
        self._error: str | None = None

    def as_plugin(self, turn: Turn) -> Any:
        """An AgentTool runs its agent in a session of its own, whose events only plugins see."""
        from google.adk.plugins import BasePlugin

        async def on_event_callback(*, invocation_context: Any, event: Any) -> None:
            if invocation_context.session.id != turn.conversation_id:
                self._write_parts(event)

        async def before_model_callback(*, callback_context: Any, llm_request: Any) -> None:
            # An agent's first event comes only after its first model call, which must already be inside its step.
            if callback_context.session.id == turn.conversation_id:
                step = self._speakers.step_of(callback_context.agent_name)
                turns.within(turns.in_step(turn.traceparent, step) if step else turn.traceparent).__enter__()

        async def after_agent_callback(*, agent: Any, callback_context: Any) -> None:
            self._speakers.finish(agent.name)

        plugin = type("SubAgentEvents", (BasePlugin,), {})(name="greenroom")
        plugin.on_event_callback = on_event_callback
        plugin.before_model_callback, plugin.after_agent_callback = before_model_callback, after_agent_callback
        return plugin

    def write(self, event: Any) -> None:
        text = self._write_parts(event)
        if event.partial:
            return
        if event.error_code or event.error_message or event.content:
            self._error = None if event.content else event.error_message or event.error_code
        if text:
            self._output = None
            with suppress(ValueError):
                self._output = json.loads(text) if event.author in self._structured else None
        elif getattr(event, "output", None) is not None:
            self._output = event.output
        for call in event.get_function_calls():
            if call.id in (event.long_running_tool_ids or ()):
                asked = call.args or {}
                call_id = asked.get("originalFunctionCall", {}).get("id", call.id)
                prompt = "" if call.name == CONFIRMATION else asked.get("message") or ""
                self._waiting[call.id] = {"id": call.id, "name": call.name, "call_id": call_id, "prompt": str(prompt)}
        for response in event.get_function_responses():
            self._waiting.pop(response.id, None)

    def finish(self) -> list[dict[str, Any]]:
        """Returns the calls that wait for the user."""
        if self._error:
            raise RuntimeError(self._error)
        self._speakers.switch_to(None)
        for waiting in self._waiting.values():
            self._reply.pause(_REQUESTS.get(waiting["name"], "input"), waiting["call_id"], waiting["prompt"])
        if isinstance(self._output, str):
            self._reply.text(self._output)
        elif self._output is not None:
            self._reply.output(self._output)
        return list(self._waiting.values())

    def _write_parts(self, event: Any) -> str:
        """Returns the event's text. A whole event repeats what the partial ones before it said."""
        reply, author = self._reply, event.author
        parts = event.content.parts or [] if event.content and author != "user" else []
        for part in parts:
            call, response, kind = part.function_call, part.function_response, (author, bool(part.thought))
            if response:
                self._speakers.finish(response.name)
            key = self._speakers.switch_to(author)
            if part.text and (event.partial or kind not in self._streamed):
                (reply.reasoning if part.thought else reply.text)(part.text, key)
                self._streamed.update([kind] if event.partial else [])
            elif call and not event.partial and call.name not in _REQUESTS:
                reply.tool_call(call.id, call.name, call.args or {})
            elif response and response.id not in event.actions.requested_tool_confirmations:
                result = response.response or {}
                if set(result) == {"error"}:
                    reply.tool_result(response.id, error=str(result["error"]), name=response.name)
                else:
                    result = result["result"] if set(result) == {"result"} else result
                    reply.tool_result(response.id, result, name=response.name)
            elif not event.partial:
                write_file(reply, part, None)
        if not event.partial:
            self._streamed -= {(author, True), (author, False)}
            self._speakers.end_block(author)
            if usage := event.usage_metadata:
                sent, written = usage.prompt_token_count, usage.candidates_token_count
                if sent is not None:
                    sent += usage.tool_use_prompt_token_count or 0
                    # Gemini counts thoughts apart from the answer, and other models count them in it.
                    written = usage.total_token_count - sent if usage.total_token_count else written
                cached = usage.cached_content_token_count
                reply.usage(sent, written, cache_read_tokens=cached, key=event.id, model=event.model_version)
        return "".join(part.text or "" for part in parts if not part.thought)


def write_file(reply: Reply, part: Any, name: str | None) -> None:
    if part.inline_data or (name and part.text):
        blob = part.inline_data
        data, media_type = (blob.data, blob.mime_type) if blob else (part.text.encode(), "text/plain")
        reply.file(f"data:{media_type};base64,{base64.b64encode(data).decode()}", media_type, name)
    elif part.file_data:
        reply.file(part.file_data.file_uri, part.file_data.mime_type, name)
