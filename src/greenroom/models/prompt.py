"""A model step's request as the settings of Model mode, so that it can be sent again."""

from collections.abc import Iterator, Sequence

from pydantic import Field

from greenroom.core.agent import Form
from greenroom.core.errors import InputError
from greenroom.core.json import jsontext
from greenroom.core.json.loose import objects, string
from greenroom.core.tools import ToolDefinition
from greenroom.core.values import Json, JsonObject, Value, is_empty
from greenroom.models.call import ModelMessage, OfferedTool
from greenroom.models.reader import read_messages, read_system, read_tools, request_fields

FORMS = frozenset({"openai", "responses", "anthropic"})
_BLOCK_FORMS = {
    "text": {"openai", "anthropic"},
    **{kind: {"openai"} for kind in ("image_url", "file", "input_audio", "refusal")},
    **{kind: {"responses"} for kind in ("input_text", "output_text", "input_image", "input_file")},
}
#: OpenAI keeps every response unless told not to. Azure then gives the reasoning only when asked for it.
STATELESS: JsonObject = {"store": False, "include": ["reasoning.encrypted_content"]}
_NOT_PARAMETERS = {"model", "stream", "stream_options"}
#: Of a request that was rebuilt from a trace, only these are sure to mean the same to a provider.
_COMMON_PARAMETERS = {"temperature", "top_p", "max_tokens", "seed", "stop", "frequency_penalty", "presence_penalty"}


class Destination(Value):
    provider: str | None = Field(default=None, exclude_if=is_empty, description="Where Model mode can reach it.")
    provider_protocol: Form | None = Field(default=None, exclude_if=is_empty)


class Prompt(Destination):
    model: str | None
    system_prompt: str
    messages: list[JsonObject]
    tools: list[ToolDefinition]
    parameters: JsonObject


def read_prompt(request: Json) -> Prompt:
    """Messages that a provider could take stay exactly as they are."""
    system, listed, tools, parameters = request_fields(request)
    messages = [{"role": "user", "content": listed}] if isinstance(listed, str) else objects(listed)
    is_native = bool(forms_of(messages))
    messages = messages if is_native else as_chat(messages)
    if not messages:
        raise InputError("This step did not record its messages. To get them, send its model calls through the tap.")
    if not system and messages[0].keys() == {"role", "content"} and messages[0]["role"] == "system":
        system, messages = messages[0]["content"], messages[1:]
    # Model mode adds these itself, and only for the API that has them.
    parameters = {name: value for name, value in parameters.items() if (name, value) not in STATELESS.items()}
    is_wire = is_native and "model" in parameters
    return Prompt(
        model=string(parameters.get("model")) or None,
        system_prompt=read_system(system).text,
        messages=messages,
        tools=[_definition(tool) for tool in read_tools(tools) if tool.is_function],
        parameters={
            name: value
            for name, value in parameters.items()
            if value is not None and (name not in _NOT_PARAMETERS if is_wire else name in _COMMON_PARAMETERS)
        },
    )


def forms_of(messages: Sequence[JsonObject]) -> frozenset[str]:
    """The protocols that take these messages as they are. A trace's own forms fit none."""
    forms = FORMS
    for message in messages:
        role, kind = message.get("role"), message.get("type")
        if "parts" in message or kind in ("human", "ai", "system", "tool") or role in ("human", "ai", "model"):
            return frozenset()
        if "contents" in message or any(call.get("type") != "function" for call in objects(message.get("tool_calls"))):
            return frozenset()
        if kind:
            forms &= {"responses"}
        elif role == "tool" or message.keys() - {"role", "content"}:
            forms &= {"openai"}
        elif role in ("system", "developer"):
            forms -= {"anthropic"}
        for block in objects(message.get("content")):
            forms &= _BLOCK_FORMS.get(str(block.get("type")), {"anthropic"})
    return forms


def as_chat(messages: Sequence[JsonObject]) -> list[JsonObject]:
    """Text, inline images and tool rounds carry over. Reasoning does not: its signature fits only its own provider."""
    return [each for message in read_messages(list(messages)) for each in _chat_messages(message)]


def _chat_messages(message: ModelMessage) -> Iterator[JsonObject]:
    calls, images = [], []
    for block in message.blocks:
        if block.type == "result":
            content = "" if block.value is None else jsontext.as_text(block.value)
            yield {"role": "tool", "tool_call_id": block.call_id or "", "content": content}
        elif block.type == "call":
            function = {"name": block.name, "arguments": jsontext.as_text(block.value)}
            calls.append({"id": block.call_id or block.name, "type": "function", "function": function})
        elif block.type == "other" and block.image_url:
            images.append({"type": "image_url", "image_url": {"url": block.image_url}})
    role, text = message.role, message.text
    if role not in ("user", "assistant", "system", "developer"):
        return
    if calls:
        yield {"role": role, "content": text or None, "tool_calls": calls}
    elif text or images:
        yield {"role": role, "content": [{"type": "text", "text": text}, *images] if images else text}


def _definition(tool: OfferedTool) -> ToolDefinition:
    schemas = (tool.definition.get(key) for key in ("parameters", "input_schema", "parameters_json_schema"))
    schema: JsonObject = next(({"parameters": schema} for schema in schemas if isinstance(schema, dict)), {})
    return ToolDefinition(name=tool.name, description=tool.description, **schema)
