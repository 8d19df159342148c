"""Reads a request and its reply as a ModelCall.

Each API reads its own kinds of part. This module reads what they share, and the forms that only spans have:
OpenTelemetry GenAI, OpenInference, LangChain and Google's ADK.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from greenroom.core.json.loose import as_object, objects, string
from greenroom.core.values import Json, JsonObject
from greenroom.models.apis import APIS
from greenroom.models.call import (
    Block,
    CallBlock,
    ModelCall,
    ModelMessage,
    OfferedTool,
    OtherBlock,
    ResultBlock,
    TextBlock,
)

_MESSAGE_FIELDS = (*dict.fromkeys(api.messages_field for api in APIS), "prompt")
_SPAN_SYSTEM_FIELDS = ("system_instructions", "system_instruction")
_SYSTEM_FIELDS = (*(api.system_field for api in APIS if api.system_field), *_SPAN_SYSTEM_FIELDS)
_REASONING_FIELDS = ("reasoning_content", "reasoning", "thinking")
_ROLES = {"human": "user", "ai": "assistant", "model": "assistant", "function": "tool"}
_LANGCHAIN_TYPES = ("human", "ai", "system", "tool")
_TEXT_TYPE = re.compile(r"(\w+_)?text|refusal")


class RequestFields(NamedTuple):
    """A request taken apart, each piece as it was sent."""

    system: Json
    messages: Json
    tools: Json
    parameters: JsonObject


def read_call(request: Json, response: Json = None) -> ModelCall:
    fields = request_fields(request)
    system = read_system(fields.system)
    return ModelCall(
        messages=[*([system] if system.blocks else []), *read_messages(fields.messages)],
        tools=offered_tools(request),
        parameters=fields.parameters,
        replies=read_messages(_reply_messages(response), "assistant"),
    )


def offered_tools(request: Json) -> list[OfferedTool]:
    fields = request_fields(request)
    return list(read_tools(fields.tools or fields.parameters.get("functions")))


def request_fields(request: Json) -> RequestFields:
    if not isinstance(request, dict):
        return RequestFields(None, request, None, {})
    rest = dict(request)
    # Google's ADK keeps the system prompt and the tools under `config`.
    if isinstance(rest.get("config"), dict):
        rest = {**rest.pop("config"), **rest}
    rest = {name: value for name, value in rest.items() if value or name not in (*_SYSTEM_FIELDS, *_MESSAGE_FIELDS)}
    system = next((rest.pop(name) for name in _SYSTEM_FIELDS if name in rest), None)
    messages = next((rest.pop(name) for name in _MESSAGE_FIELDS if name in rest), None)
    if messages is None and (found := next(filter(None, (api.other_prompt(rest) for api in APIS)), None)):
        name, messages = found
        del rest[name]
    tools = rest.pop("tools", None)
    # Converse keeps them beside the choice of tool.
    if tools is None and "tools" in as_object(rest.get("toolConfig")):
        tools = (config := dict(rest.pop("toolConfig"))).pop("tools")
        rest |= config
    return RequestFields(system, messages, tools, rest)


def read_system(system: Json) -> ModelMessage:
    parts = [part for each in _listed(system) for part in _listed(as_object(each).get("parts", each))]
    return ModelMessage(role="system", blocks=_blocks(parts))


def read_messages(items: Json, usual_role: str = "user") -> list[ModelMessage]:
    messages: list[ModelMessage] = []
    for item in _listed(items):
        fields = as_object(item)
        kind = string(fields.get("type"))
        named = string(fields.get("role")) or (kind if kind in _LANGCHAIN_TYPES else "")
        role = _ROLES.get(named, named)
        is_message = role or kind in ("", "message")
        blocks = (_message_blocks(fields, role) if is_message else []) or ([] if role else _blocks([item]))
        kinds = {block.type for block in blocks}
        if kinds == {"result"}:
            role = "tool"
        elif not role and kinds & {"call", "reasoning"}:
            role = "assistant"
        elif not is_message and kinds == {"other"} and usual_role == "user":
            role = "item"  # such as the record of a web search, which the user did not say
        role = role or usual_role
        # The Responses API spreads one reply over several items.
        if kind and messages and messages[-1].role == role == "assistant":
            messages[-1].blocks.extend(blocks)
        elif blocks or named:
            messages.append(ModelMessage(role=role, blocks=blocks))
    return messages


def read_tools(tools: Json) -> Iterator[OfferedTool]:
    for listed in _listed(tools):
        tool = as_object(listed)
        if declared := objects(_first(tool, "function_declarations", "functionDeclarations")):
            yield from read_tools(_with_json_types(declared))
            continue
        definition = dict(as_object(_first(tool, "function", "toolSpec")) or tool)
        if schema := as_object(definition.pop("inputSchema", None)):
            definition["parameters"] = schema.get("json", schema)
        name, description = (string(definition.pop(key, None)) for key in ("name", "description"))
        yield OfferedTool(
            name=name or string(tool.get("type")) or string(listed) or "tool",
            description=description,
            definition=definition,
            is_function=bool(name) and tool.get("type", "function") in ("function", "custom"),
        )


def with_inline_reasoning(call: ModelCall) -> ModelCall:
    """For display: a leading `<think>` section becomes a reasoning block. A request that is sent again keeps it."""

    def split(block: Block) -> list[Block]:
        if block.type != "text" or not block.text.lstrip().startswith("<think>") or "</think>" not in block.text:
            return [block]
        thought, _, said = block.text.lstrip().removeprefix("<think>").partition("</think>")
        return [TextBlock(type="reasoning", text=thought.strip()), *_blocks([said.lstrip()])]

    def shown(messages: list[ModelMessage]) -> list[ModelMessage]:
        return [ModelMessage(role=m.role, blocks=[new for old in m.blocks for new in split(old)]) for m in messages]

    return call.model_copy(update={"messages": shown(call.messages), "replies": shown(call.replies)})


def _reply_messages(response: Json) -> Json:
    if not isinstance(response, dict):
        return response
    said = _first(response, "content", "parts", "text")
    found = (response.get("messages"), *(api.reply_messages(response) for api in APIS))
    return next(filter(None, found), said if said is None or isinstance(said, dict) else {"content": said})


def _message_blocks(message: JsonObject, role: str) -> list[Block]:
    content = _first(message, "content", "parts", "contents", "refusal")
    blocks = _blocks(_listed(content))
    if role == "tool" and not any(block.type == "result" for block in blocks):
        return [ResultBlock.of(_first(message, "tool_call_id", "id", "tool_name", "name"), content)]
    if reasoning := next(filter(None, (string(message.get(name)) for name in _REASONING_FIELDS)), ""):
        blocks.insert(0, TextBlock(type="reasoning", text=reasoning))
    # LangChain repeats in `tool_calls` the calls that its content has.
    if calls := objects(_listed(_first(message, "tool_calls", "function_call"))):
        return [*(block for block in blocks if block.type != "call"), *map(_call, calls)]
    return blocks


def _blocks(parts: list[Json]) -> list[Block]:
    blocks = [_block(part) for part in parts if part is not None]
    return [block for block in blocks if block.type != "text" or block.text]


def _block(part: Json) -> Block:
    if not isinstance(part, dict):
        return TextBlock(text=part) if isinstance(part, str) else OtherBlock(label="value", value=part)
    for api in APIS:
        if block := api.read_part(part):
            return block
    kind = string(part.get("type"))
    if kind == "tool_call":
        return _call(part)
    if kind == "tool_call_response":
        return ResultBlock.of(_first(part, "id", "name"), _first(part, "response", "result", "content", "output"))
    text = next(filter(None, (string(part.get(key)) for key in ("text", "content", kind, "refusal"))), "")
    if kind in ("thinking", "reasoning") or part.get("thought"):
        return TextBlock(type="reasoning", text=text or "(not disclosed by the provider)")
    if _TEXT_TYPE.fullmatch(kind) or (text and not kind):
        return TextBlock(text=text)
    return OtherBlock(label=kind or next(iter(part), "part"), value=part)


def _call(call: JsonObject) -> CallBlock:
    inner = as_object(_first(call, "function", "custom")) or call
    return CallBlock.of(_first(call, "call_id", "id"), inner.get("name"), _first(inner, "arguments", "input", "args"))


def _with_json_types(value: Json, key: str = "") -> Json:
    """Gemini spells a schema's types in capitals, which other providers refuse."""
    if isinstance(value, dict):
        return {name: _with_json_types(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_json_types(item) for item in value]
    return value.lower() if key == "type" and isinstance(value, str) else value


def _first(value: JsonObject, *keys: str) -> Json:
    return next((value[key] for key in keys if value.get(key) is not None), None)


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]
