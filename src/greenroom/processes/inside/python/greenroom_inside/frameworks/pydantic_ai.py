"""Pydantic AI."""

from __future__ import annotations

import functools
import json
import sys
from collections.abc import Container
from contextvars import ContextVar
from typing import Any

from ..host.reply import Reply
from ..host.turn import DECLINED, Turn
from .delegation import agents_named_by, reachable
from .pydantic_ai_tools import as_told
from .pydantic_ai_tools import watch_tools as watch_tools

# The event at which a part that the provider made is whole.
_WHOLE_AT = {"part_start": ("file", "builtin-tool-return"), "part_end": ("builtin-tool-call",)}
_reply: ContextVar[Reply | None] = ContextVar("greenroom_pydantic_reply", default=None)


def is_agent(value: Any) -> bool:
    return isinstance(value, sys.modules["pydantic_ai.agent"].AbstractAgent)


def members(agent: Any) -> list[Any]:
    return agents_named_by((tool.function for tool in _tools(agent)), is_agent)


def describe(agent: Any) -> dict[str, Any]:
    tools = {
        tool.name: {"name": tool.name, "description": tool.description, "parameters": tool.function_schema.json_schema}
        for each in reachable(agent, members)
        for tool in _tools(each)
    }
    needed = isinstance(agent.deps_type, type) and agent.deps_type not in (object, type(None), Any)
    return {"name": agent.name, "tools": list(tools.values()), "context_type": agent.deps_type if needed else None}


def _tools(agent: Any) -> list[Any]:
    toolsets: list[Any] = []
    for toolset in agent.toolsets:
        toolset.apply(toolsets.append)
    found = (getattr(toolset, "tools", None) for toolset in toolsets)
    return [tool for tools in found if isinstance(tools, dict) for tool in tools.values()]


async def run(agent: Any, turn: Turn, reply: Reply) -> None:
    from pydantic_ai import BinaryContent, DeferredToolRequests, UsageLimits

    _follow_nested_runs()
    _reply.set(reply)
    files = [BinaryContent(file.content, media_type=file.media_type) for file in turn.files]
    prompt = None if turn.answers else [turn.text, *files] if files else turn.text
    stream = _Stream(reply, {answer.call_id for answer in turn.answers if answer.arguments is not None})
    try:
        result = await agent.run(
            prompt,
            message_history=await _earlier(agent, turn),
            deferred_tool_results=_answers(turn),
            deps=turn.context,
            event_stream_handler=stream.write,
            infer_name=False,
            usage_limits=UsageLimits(request_limit=turn.most_model_calls),
        )
    finally:
        _write_usage(stream.messages(), "", reply)
    rest = {}
    if isinstance(waiting := result.output, DeferredToolRequests):
        for call in (*waiting.approvals, *waiting.calls):
            reply.tool_call(call.tool_call_id, call.tool_name, call.args)
        for call in waiting.approvals:
            reply.pause("approval", call.tool_call_id, editable=True)
        rest["paused"] = {
            "approvals": [call.tool_call_id for call in waiting.approvals],
            "calls": [call.tool_call_id for call in waiting.calls],
            "metadata": waiting.metadata,
        }
    elif not isinstance(result.output, str):
        reply.output(as_told(result.output))
    elif not result.response.text or result.output.strip() != result.response.text.strip():
        # An output function or validator has made the answer.
        reply.restate("text", result.output)
    reply.history(_stored(result), **rest)


def _stored(result: Any) -> list[Any]:
    """Without the prompts, which a later turn takes from the code as it is then."""
    items: list[Any] = json.loads(result.all_messages_json())
    items[0]["parts"] = [part for part in items[0]["parts"] if part["part_kind"] != "system-prompt"]
    return [{key: value for key, value in item.items() if key != "instructions"} for item in items]


async def _earlier(agent: Any, turn: Turn) -> list[Any]:
    from pydantic_ai import messages as m

    if turn.history:
        earlier: list[Any] = m.ModelMessagesTypeAdapter.validate_json(json.dumps(turn.history["items"]))
    else:
        earlier = [
            m.ModelRequest([m.UserPromptPart(each["content"])])
            if each["role"] == "user"
            else m.ModelResponse([m.TextPart(each["content"])])
            for each in turn.messages
        ]
    if earlier:
        # The framework adds system prompts only to an empty history.
        prompts = await agent.system_prompt_parts(deps=turn.context, message_history=earlier, prompt=turn.text)
        if earlier[0].kind == "request":
            earlier[0].parts = [*prompts, *earlier[0].parts]
        elif prompts:
            earlier.insert(0, m.ModelRequest(prompts))
    return earlier


def _answers(turn: Turn) -> Any:
    from pydantic_ai import DeferredToolResults, ModelRetry, ToolApproved, ToolDenied

    paused = (turn.history or {}).get("paused")
    if not paused:
        return None
    results = DeferredToolResults(metadata=paused["metadata"])
    for call_id in paused["approvals"]:
        answer = turn.answer_to(call_id)
        approval = ToolApproved(override_args=answer.arguments)
        results.approvals[call_id] = approval if answer.approved else ToolDenied(answer.text or DECLINED)
    for call_id in paused["calls"]:
        answer = turn.answer_to(call_id)
        given = DECLINED if answer.approved is False else answer.text if answer.result is None else answer.result
        results.calls[call_id] = ModelRetry(answer.error) if answer.error else given
    return results


class _Stream:
    def __init__(self, reply: Reply, edited: Container[str | None] = ()) -> None:
        """The framework announces the `edited` calls with the model's arguments, and runs them with the user's."""
        self._reply = reply
        self._edited = edited
        self._context: Any = None

    def messages(self) -> list[Any]:
        """Those of this run, even if it has failed."""
        context = self._context
        return [message for message in context.messages if message.run_id == context.run_id] if context else []

    async def write(self, context: Any, events: Any) -> None:
        self._context = context
        writers = {"text": self._reply.text, "thinking": self._reply.reasoning}
        async for event in events:
            kind = event.event_kind
            if kind == "function_tool_call" and event.part.tool_call_id in self._edited:
                continue
            if kind == "part_start" and event.part.part_kind in writers:
                writers[event.part.part_kind](event.part.content)
            elif kind == "part_delta" and event.delta.part_delta_kind in writers:
                writers[event.delta.part_delta_kind](event.delta.content_delta or "")
            elif kind in ("function_tool_call", "function_tool_result") or (
                kind in _WHOLE_AT and event.part.part_kind in _WHOLE_AT[kind]
            ):
                _write_part(event.part, self._reply)


def _write_part(part: Any, reply: Reply) -> None:
    if part.part_kind == "file":
        reply.file(part.content.data_uri, part.content.media_type)
    elif part.part_kind.endswith("tool-call"):
        reply.tool_call(part.tool_call_id, part.tool_name, part.args)
    elif part.part_kind.endswith("tool-return") and part.outcome == "success":
        reply.tool_result(part.tool_call_id, as_told(part.content), name=part.tool_name)
    elif part.part_kind.endswith("tool-return"):
        reply.tool_result(part.tool_call_id, error=part.model_response_str(wrap_if_error=False), name=part.tool_name)


def _write_usage(messages: list[Any], step: str, reply: Reply) -> None:
    for number, message in enumerate(messages):
        # The framework gives zeros where the provider reported nothing.
        if message.kind == "response" and message.usage.total_tokens:
            usage = message.usage
            cache = {"cache_read_tokens": usage.cache_read_tokens, "cache_write_tokens": usage.cache_write_tokens}
            key = f"{step}#{number}"
            reply.usage(usage.input_tokens, usage.output_tokens, **cache, key=key, model=message.model_name)


@functools.cache
def _follow_nested_runs() -> None:
    """An agent that a tool runs sends nothing to the outer stream."""
    from pydantic_ai.agent import AbstractAgent

    plain_run = AbstractAgent.run

    @functools.wraps(plain_run)
    async def run(self: Any, user_prompt: Any = None, **options: Any) -> Any:
        outer, handler = _reply.get(), options.get("event_stream_handler")
        if outer is None or isinstance(getattr(handler, "__self__", None), _Stream):
            return await plain_run(self, user_prompt, **options)
        # The framework names an agent after its caller's variable, and would take this function for the caller.
        if self.name is None and options.pop("infer_name", True):
            self._infer_name(sys._getframe())
        step, inner = outer.sub_agent(self.name or "agent", request=user_prompt)
        _reply.set(inner)
        try:
            result = await plain_run(self, user_prompt, **{**options, "infer_name": False})
        except Exception as error:
            outer.end_step(step, error=repr(error))
            raise
        finally:
            _reply.set(outer)
        for message in result.new_messages():
            for part in message.parts:
                _write_part(part, inner)
        _write_usage(result.new_messages(), step, inner)
        outer.end_step(step, response=as_told(result.output))
        return result

    AbstractAgent.run = run
