"""The OpenAI Agents SDK."""

from __future__ import annotations

import asyncio
import functools
import sys
import typing
from contextlib import nullcontext, suppress
from contextvars import Context, ContextVar
from typing import Any

from .. import turns
from ..host.reply import Reply
from ..host.turn import DECLINED, Turn
from .delegation import agents_named_by, reachable
from .openai_agents_tools import as_told
from .openai_agents_tools import watch_tools as watch_tools

_reply: ContextVar[Reply | None] = ContextVar("greenroom_openai_reply", default=None)
_root: ContextVar[str | None] = ContextVar("greenroom_openai_root", default=None)
_connections: dict[int, tuple[asyncio.Future[None], asyncio.Task[None]]] = {}


def is_agent(value: Any) -> bool:
    # The project may have a package of its own called `agents`.
    return "agents.run_context" in sys.modules and isinstance(value, sys.modules["agents"].Agent)


def members(agent: Any) -> list[Any]:
    handoffs = [each._agent_ref() if getattr(each, "_agent_ref", None) else each for each in agent.handoffs]
    as_tools = [getattr(tool, "_agent_instance", None) for tool in agent.tools]
    guardrails = [each.guardrail_function for each in (*agent.input_guardrails, *agent.output_guardrails)]
    functions = [*guardrails, *(getattr(tool, "__wrapped__", None) for tool in agent.tools)]
    return [*filter(is_agent, handoffs + as_tools), *agents_named_by(functions, is_agent)]


def describe(agent: Any) -> dict[str, Any]:
    tools = [tool for each in reachable(agent, members) for tool in each.tools if hasattr(tool, "params_json_schema")]
    listed = {t.name: {"name": t.name, "description": t.description, "parameters": t.params_json_schema} for t in tools}
    declared = [*typing.get_args(getattr(agent, "__orig_class__", None))]
    for tool in tools:
        with suppress(AttributeError, NameError, TypeError):
            hints = typing.get_type_hints(tool.__wrapped__).values()
            contexts = (hint for hint in hints if getattr(hint, "__name__", "") in ("RunContextWrapper", "ToolContext"))
            declared += [argument for hint in contexts for argument in typing.get_args(hint)]
    needed = (each for each in declared if isinstance(each, type) and each not in (type(None), Any, object))
    return {"name": agent.name, "tools": list(listed.values()), "context_type": next(needed, None)}


async def run(agent: Any, turn: Turn, reply: Reply) -> None:
    from agents.run import get_default_agent_runner

    run_streamed = _follow_nested_runs()
    team, history = reachable(agent, members), turn.history or {}
    await asyncio.gather(*(_connected(server) for each in team for server in each.mcp_servers))
    _reply.set(reply)
    _root.set(turns.current())
    first = speaker = next((each for each in team if each.name == history.get("agent")), agent)
    if turn.answers and "paused" in history:
        first = next((each for each in team if each.name == history["first_agent"]), agent)
        given = await _resumed(first, turn, history)
    else:
        given = _input(turn)
    earlier = _responses_in(given)
    options = {"context": turn.context} if isinstance(given, list) else {}
    result = run_streamed(get_default_agent_runner(), first, given, max_turns=turn.most_model_calls, **options)
    try:
        await _stream(result, agent, speaker, reply)
    finally:
        _write_usage(result.raw_responses[earlier:], "", reply)
    rest = {"agent": result.last_agent.name}
    items = result.to_input_list()
    for waiting in result.interruptions:
        reply.tool_call(waiting.call_id, waiting.name, waiting.arguments)
        reply.pause("approval", waiting.call_id)
    if result.interruptions:
        rest.update(first_agent=first.name, paused=_paused(result, items))
    elif not isinstance(result.final_output, (str, type(None))):
        reply.output(result.final_output)
    elif result.new_items and result.new_items[-1].type == "tool_call_output_item":
        # With tool_use_behavior, a tool's result is the answer.
        reply.text(result.final_output or "")
    reply.history(items, **rest)


def _input(turn: Turn) -> list[Any]:
    items: list[Any] = turn.history["items"] if turn.history else turn.messages
    answered = {item["call_id"] for item in items if item.get("type") == "function_call_output"}
    left = [
        item["call_id"] for item in items if item.get("type") == "function_call" and item["call_id"] not in answered
    ]
    declined = [{"type": "function_call_output", "call_id": call_id, "output": DECLINED} for call_id in left]
    files = [
        {"type": "input_image", "image_url": file.url, "detail": "auto"}
        if file.media_type.startswith("image/")
        else {"type": "input_file", "filename": file.name, "file_data": file.url}
        for file in turn.files
    ]
    content = [{"type": "input_text", "text": turn.text}, *files] if files else turn.text
    return [*items, *declined, {"role": "user", "content": content}]


def _paused(result: Any, items: list[Any]) -> dict[str, Any]:
    """The run's state, without the context, which may hold secrets, and without a second copy of the history."""
    state: dict[str, Any] = result.to_state().to_json(context_serializer=lambda _: {})
    state["context"]["context"] = {}
    earlier = state["original_input"]
    return {**state, "original_input": len(earlier)} if earlier == items[: len(earlier)] else state


async def _resumed(agent: Any, turn: Turn, history: dict[str, Any]) -> Any:
    from agents import RunState

    saved = dict(history["paused"])
    if isinstance(saved["original_input"], int):
        saved["original_input"] = history["items"][: saved["original_input"]]
    # Unlike context_override, this also reaches the paused runs of sub-agents.
    state = await RunState.from_json(agent, saved, context_deserializer=lambda _: turn.context)
    for waiting in state.get_interruptions():
        answer = turn.answer_to(waiting.call_id)
        if answer.approved:
            state.approve(waiting)
        else:
            state.reject(waiting, rejection_message=answer.text or DECLINED)
    return state


async def _stream(result: Any, root: Any, speaker: Any, reply: Reply) -> None:
    step, streamed = None, False

    def hand_to(agent: Any) -> str | None:
        if step:
            reply.end_step(step)
        reply.speak_as(None)
        if agent is root:
            return None
        started = reply.start_step("agent", agent.name)
        reply.speak_as(started, agent.name)
        return started

    step = hand_to(speaker)
    async for event in result.stream_events():
        if event.type == "agent_updated_stream_event" and event.new_agent is not speaker:
            step, speaker = hand_to(event.new_agent), event.new_agent
        elif event.type == "run_item_stream_event" and event.item.type == "message_output_item":
            if not streamed:
                reply.text("".join(getattr(part, "text", "") for part in event.item.raw_item.content))
        elif event.type == "run_item_stream_event":
            _write_item(event.item, reply)
        elif event.type == "raw_response_event":
            kind = event.data.type
            if kind in ("response.output_text.delta", "response.refusal.delta"):
                streamed = True
                reply.text(event.data.delta)
            elif kind in ("response.reasoning_summary_text.delta", "response.reasoning_text.delta"):
                reply.reasoning(event.data.delta)
            elif kind == "response.created":
                streamed = False


def _write_item(item: Any, reply: Reply) -> None:
    raw = item.raw_item if isinstance(item.raw_item, dict) else item.raw_item.model_dump(exclude_none=True)
    call_id: Any = raw.get("call_id") or raw.get("id")
    if item.type in ("tool_call_item", "handoff_call_item"):
        name = raw.get("name") or raw["type"].removesuffix("_call")
        reply.tool_call(call_id, name, raw.get("arguments", raw.get("action", raw.get("input"))))
        if raw["type"] == "image_generation_call" and raw.get("result"):
            media_type = f"image/{raw.get('output_format', 'png')}"
            reply.file(f"data:{media_type};base64,{raw.pop('result')}", media_type)
        if "call_id" not in raw:
            # The provider has run it.
            reply.tool_result(call_id, raw.get("output", raw.get("results", raw.get("status"))), error=raw.get("error"))
    elif item.type in ("tool_call_output_item", "handoff_output_item"):
        reply.tool_result(call_id, as_told(getattr(item, "output", raw.get("output"))))


def _write_usage(responses: list[Any], step: str, reply: Reply) -> None:
    for number, usage in enumerate(response.usage for response in responses):
        # The SDK gives zeros where the provider reported nothing.
        if usage.total_tokens:
            cached = usage.input_tokens_details.cached_tokens
            reply.usage(usage.input_tokens, usage.output_tokens, cache_read_tokens=cached, key=f"{step}#{number}")


@functools.cache
def _follow_nested_runs() -> Any:
    """An agent that a tool or guardrail runs sends nothing to the outer stream. Returns the unpatched run_streamed."""
    from agents.run import AgentRunner

    plain_run, streamed_run = AgentRunner.run, AgentRunner.run_streamed

    def begin(agent: Any, given: Any) -> Any:
        outer = _reply.get()
        if outer is None:
            return nullcontext(), lambda *_: None
        step, inner = outer.sub_agent(agent.name, request=given if isinstance(given, str) else None)
        earlier = _responses_in(given)
        _reply.set(inner)

        def end(result: Any, error: BaseException | None) -> None:
            for item in result.new_items if result else ():
                _write_item(item, inner)
            if result:
                _write_usage(result.raw_responses[earlier:], step, inner)
            outer.end_step(step, response=result and result.final_output, error=error and repr(error))

        # Guardrails run beside the agent, so their model calls cannot be told apart by time. Those of a tool name it.
        is_beside = turns.current() == _root.get()
        return turns.within(turns.in_step(turns.current(), step)) if is_beside else nullcontext(), end

    async def run(self: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        outer, (inside, end) = _reply.get(), begin(starting_agent, input)
        try:
            with inside:
                result = await plain_run(self, starting_agent, input, **options)
        except Exception as error:
            end(None, error)
            raise
        finally:
            _reply.set(outer)
        end(result, None)
        return result

    def run_streamed(self: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        outer, (inside, end) = _reply.get(), begin(starting_agent, input)
        with inside:
            result = streamed_run(self, starting_agent, input, **options)
        _reply.set(outer)
        result.run_loop_task.add_done_callback(lambda task: end(result, None if task.cancelled() else task.exception()))
        return result

    AgentRunner.run, AgentRunner.run_streamed = run, run_streamed
    return streamed_run


def _responses_in(given: Any) -> int:
    """A resumed run also lists the responses from before its pause."""
    return len(getattr(given, "_model_responses", ()))


async def _connected(server: Any) -> None:
    """The script that would have connected an MCP server does not run here. One task must hold the connection."""

    async def hold(ready: asyncio.Future[None]) -> None:
        try:
            await server.connect()
        except Exception as error:
            del _connections[id(server)]
            ready.set_exception(error)
        else:
            ready.set_result(None)
            await asyncio.Event().wait()

    if id(server) not in _connections and getattr(server, "session", True) is None:
        ready = asyncio.get_running_loop().create_future()
        _connections[id(server)] = ready, Context().run(asyncio.create_task, hold(ready))
    if id(server) in _connections:
        await asyncio.shield(_connections[id(server)][0])
