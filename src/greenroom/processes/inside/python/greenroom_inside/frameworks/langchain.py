"""LangGraph graphs, which include LangChain's agents, and LangChain's chains."""

from __future__ import annotations

import functools
import json
import sys
from typing import Any

from ..host.reply import Reply
from ..host.turn import DECLINED, Answer, Turn
from ..tools import as_json
from . import langchain_checkpoints
from .delegation import agents_named_by, reachable
from .langchain_events import Events
from .langchain_tools import watch_tools as watch_tools


def _is_a(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_agent(value: Any) -> bool:
    return _is_a(value, "langgraph.pregel", "Pregel") or _is_a(
        value, "langchain_core.runnables.base", "RunnableSequence"
    )


def members(agent: Any) -> list[Any]:
    nodes = getattr(agent, "nodes", {}).values()
    runnables = [*_tools(agent), *(node.bound for node in nodes)]
    functions = [getattr(each, name, None) for each in runnables for name in ("func", "afunc", "coroutine")]
    return [*(graph for node in nodes for graph in node.subgraphs), *agents_named_by(functions, is_agent)]


def describe(agent: Any) -> dict[str, Any]:
    from langchain_core.utils.function_calling import convert_to_openai_function

    found = {tool.name: convert_to_openai_function(tool) for each in reachable(agent, members) for tool in _tools(each)}
    schema = getattr(agent, "context_schema", None)
    # A TypedDict only lists the settings that a graph may read.
    needed = schema if isinstance(schema, type) and not issubclass(schema, dict) else None
    return {
        "name": None if agent.name == "LangGraph" else agent.name,
        "tools": [*found.values()],
        "context_type": needed,
    }


def _tools(agent: Any) -> list[Any]:
    nodes = getattr(agent, "nodes", {}).values()
    return [tool for node in nodes for tool in getattr(node.bound, "tools_by_name", {}).values()]


async def run(agent: Any, turn: Turn, reply: Reply) -> None:
    await (_run_graph if hasattr(agent, "nodes") else _run_chain)(agent, turn, reply)


async def _run_chain(chain: Any, turn: Turn, reply: Reply) -> None:
    """A chain has no history of its own, so it gets the earlier messages if its prompt has a place for them."""
    places = (getattr(each, "variable_name", None) for each in getattr(chain.first, "messages", ()))
    place = next(filter(None, places), None)
    fields = [name for name in getattr(chain.first, "input_variables", ()) if name != place]
    given: Any = turn.text if turn.json is None else turn.json
    if not isinstance(given, dict) and (fields or place):
        given = {fields[0]: turn.text} if fields else {place: [*turn.messages, _user_message(turn)]}
    if place:
        given = {place: turn.messages, **given}
    events = Events(reply, None, [])
    async for event in chain.astream_events(given, version="v2"):
        events.write(event)
    answer = sys.modules["langchain_core.messages"].AIMessage(events.output) if isinstance(events.output, str) else None
    answer = answer or (events.output if hasattr(events.output, "content_blocks") else None)
    events.finish([answer] if answer else [])
    if not answer:
        reply.output(events.output)


async def _run_graph(agent: Any, turn: Turn, reply: Reply) -> None:
    from langgraph.checkpoint.memory import InMemorySaver

    # The graph's own checkpointer is left alone: a branch must not see its sibling's turns.
    graph = agent.copy({"checkpointer": InMemorySaver(), "store": _store() if agent.store is None else agent.store})
    settings = turn.context if isinstance(turn.context, dict) else {}
    user = {"user_id": turn.user} if turn.user else {}
    config = {"configurable": {**user, **settings, "thread_id": turn.conversation_id}}
    if turn.history:
        await langchain_checkpoints.restore(graph.checkpointer, turn.conversation_id, turn.history)
    before = (await graph.aget_state(config)).values
    waiting = (turn.history or {}).get("waiting")
    resumes = bool(waiting and turn.answers and (waiting["interrupts"] or turn.answer_to(None).approved))
    open_calls = waiting["calls"] if waiting else []
    given = _resume(waiting, turn) if waiting and resumes else _input(graph, turn, before)
    events = Events(reply, graph.name, open_calls if resumes else [])
    async for event in graph.astream_events(given, config, version="v2", context=turn.context, durability="exit"):
        events.write(event)

    state = await graph.aget_state(config)
    values = dict(state.values) if isinstance(state.values, dict) else {"value": state.values}
    messages = _messages(values)
    known = {message.id for message in _messages(before) if message.id}
    asked = max((index for index, message in enumerate(messages) if message.type == "human"), default=-1)
    new = [message for message in messages[asked + 1 :] if message.id not in known]
    if not state.next or not events.open_calls:
        events.finish(new)
    values.pop("messages", None)
    structured = values.pop("structured_response", None)
    if values:
        reply.state(values)
    rest: dict[str, Any] = {"waiting": _pause(state, events.open_calls, reply)} if state.next else {}
    if not state.next and (structured is not None or not new):
        reply.output(values if structured is None else structured)
    reply.history(**await langchain_checkpoints.saved(graph, state), **rest)


@functools.cache
def _store() -> Any:
    """LangGraph's server gives a store to a graph that has none."""
    from langgraph.store.memory import InMemoryStore

    return InMemoryStore()


def _messages(values: Any) -> list[Any]:
    from langchain_core.messages import convert_to_messages

    return list(convert_to_messages(values.get("messages") or [])) if isinstance(values, dict) else []


def _user_message(turn: Turn) -> Any:
    from langchain_core.messages import HumanMessage

    files = [
        {"type": "image", "base64": file.data, "mime_type": file.media_type}
        if file.media_type.startswith("image/")
        else {"type": "file", "base64": file.data, "mime_type": file.media_type, "filename": file.name}
        for file in turn.files
    ]
    return HumanMessage([{"type": "text", "text": turn.text}, *files] if files else turn.text)


def _input(graph: Any, turn: Turn, before: Any) -> dict[str, Any]:
    from langchain_core.messages import ToolMessage, convert_to_messages

    # A reducer would add a value to itself, so only what differs from the graph's own state is given.
    wanted = turn.state if isinstance(turn.state, dict) else {}
    state = {key: value for key, value in wanted.items() if key not in before or as_json(before[key]) != value}
    if isinstance(turn.json, dict) and turn.json.keys() & graph.channels.keys():
        return {**state, **turn.json}
    if "messages" not in graph.channels:
        fields = graph.get_input_jsonschema().get("properties", {})
        field = next((name for name, schema in fields.items() if schema.get("type") == "string"), None)
        if field is None:
            raise ValueError(f"This graph takes no text. Send a JSON object with its fields: {', '.join(fields)}.")
        return {**state, field: turn.text}
    kept = _messages(before)
    answered = {message.tool_call_id for message in kept if message.type == "tool"}
    left = [call for message in kept for call in getattr(message, "tool_calls", ()) if call["id"] not in answered]
    earlier = [] if turn.history else convert_to_messages(turn.messages)
    if type(graph.channels["messages"]).__name__ == "LastValue":
        earlier += kept
    declined = [ToolMessage(DECLINED, tool_call_id=call["id"], status="error") for call in left]
    return {**state, "messages": [*earlier, *declined, *([] if turn.answers else [_user_message(turn)])]}


def _pause(state: Any, open_calls: dict[str, Any], reply: Reply) -> dict[str, Any]:
    """For each interrupt: the form of answer that it takes, and the ids of its pauses."""
    interrupts, free = {}, dict(open_calls)
    for each in state.interrupts:
        value = each.value if isinstance(each.value, dict) else {}
        if "action_requests" in value:
            ids = []
            reviews = value.get("review_configs", ())
            may_edit = [review["action_name"] for review in reviews if "edit" in review["allowed_decisions"]]
            for number, action in enumerate(value["action_requests"]):
                same = (
                    i for i, call in free.items() if (call["name"], call["args"]) == (action["name"], action["args"])
                )
                ids.append(next(same, f"{each.id}-{number}"))
                is_known = free.pop(ids[-1], None) is not None
                reply.pause("approval", ids[-1], editable=is_known and action["name"] in may_edit)
            interrupts[each.id] = ["decisions", ids]
        elif value.get("type") == "tool_approval":
            interrupts[each.id] = ["decision", [value["tool_call_id"]]]
            # Only the schema says which decisions this interrupt takes.
            editable = "edited_action" in json.dumps(as_json(getattr(each, "response_schema", None)))
            reply.pause("approval", value["tool_call_id"], editable=editable and value["tool_call_id"] in free)
        else:
            interrupts[each.id] = ["value", [each.id]]
            reply.pause(
                "input", each.id, each.value if isinstance(each.value, str) else json.dumps(as_json(each.value))
            )
    if not interrupts:
        reply.pause("approval", None, f"Go on with {', '.join(state.next)}?")
    return {"interrupts": interrupts, "calls": list(open_calls.values())}


def _decision(answer: Answer, tool: str | None) -> dict[str, Any]:
    if not answer.approved:
        return {"type": "reject", "message": answer.text or DECLINED}
    if answer.arguments is None:
        return {"type": "approve"}
    return {"type": "edit", "edited_action": {"name": tool, "args": answer.arguments}}


def _resume(waiting: dict[str, Any], turn: Turn) -> Any:
    from langgraph.types import Command

    values: dict[str, Any] = {}
    names = {call["id"]: call["name"] for call in waiting["calls"]}
    for interrupt_id, (form, ids) in waiting["interrupts"].items():
        answers = [turn.answer_to(each) for each in ids]
        decisions = [_decision(answer, names.get(call_id)) for call_id, answer in zip(ids, answers)]
        given = next((each for each in (answers[0].result, answers[0].text) if each is not None), answers[0].approved)
        values[interrupt_id] = {"decisions": {"decisions": decisions}, "decision": decisions[0], "value": given}[form]
    return Command(resume=values) if values else None
