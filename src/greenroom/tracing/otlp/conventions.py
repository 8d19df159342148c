"""A span as a step, by the OpenTelemetry GenAI, OpenInference and AI SDK conventions. Any other is a plain step."""

from greenroom.core.json import jsontext
from greenroom.core.json.loose import objects, strings
from greenroom.core.secrets import credentials
from greenroom.core.secrets.redaction import Redactor, mask
from greenroom.core.turn import Step, StepKind, Usage
from greenroom.core.values import Json, JsonObject, timestamp
from greenroom.models.pricing import price
from greenroom.models.usage import tier_named
from greenroom.tracing.otlp.export import Span

_OPERATIONS: dict[str, StepKind] = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "embeddings"), "model"),
    **dict.fromkeys(("invoke_agent", "invoke_workflow"), "agent"),
    **dict.fromkeys(("execute_tool", "retrieval"), "tool"),
    "apply_guardrail": "guardrail",
}
_OPENINFERENCE_KINDS: dict[str, StepKind] = {
    **dict.fromkeys(("LLM", "EMBEDDING"), "model"),
    **dict.fromkeys(("AGENT", "CHAIN"), "agent"),
    **dict.fromkeys(("TOOL", "RETRIEVER", "RERANKER"), "tool"),
    **dict.fromkeys(("GUARDRAIL", "EVALUATOR"), "guardrail"),
}
#: By the end of `ai.operationId`. The span around these stands for the whole loop, and repeats their tokens.
_AI_SDK_KINDS: dict[str, StepKind] = {
    **dict.fromkeys(("doGenerate", "doStream", "doEmbed"), "model"),
    **dict.fromkeys(("generateText", "streamText"), "agent"),
    "toolCall": "tool",
}
_MODEL = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "embedding.model_name")
_NAMES = {
    "model": (*_MODEL, "ai.model.id"),
    "agent": ("gen_ai.agent.name", "agent.name", "ai.telemetry.functionId"),
    "tool": ("gen_ai.tool.name", "tool.name", "ai.toolCall.name"),
}
_CALL_ID = ("gen_ai.tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id")
_INPUT = (
    "gen_ai.tool.call.arguments",
    "gcp.vertex.agent.tool_call_args",
    "tool_arguments",
    "input.value",
    "ai.toolCall.args",
    "ai.prompt",
)
_OUTPUT = (
    "gen_ai.tool.call.result",
    "gcp.vertex.agent.tool_response",
    "tool_response",
    "output.value",
    "final_result",
    "ai.toolCall.result",
    "ai.response.text",
)
_TOKENS = {
    "input_tokens": (
        "gen_ai.usage.input_tokens",
        "gen_ai.usage.prompt_tokens",
        "llm.token_count.prompt",
        "ai.usage.tokens",
    ),
    "output_tokens": ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    "cache_read_tokens": (
        "gen_ai.usage.cache_read.input_tokens",
        "llm.token_count.prompt_details.cache_read",
        "ai.usage.cachedInputTokens",
    ),
    "cache_write_tokens": (
        "gen_ai.usage.cache_creation.input_tokens",
        "llm.token_count.prompt_details.cache_write",
        "ai.usage.inputTokenDetails.cacheWriteTokens",
    ),
    "input_audio_tokens": ("llm.token_count.prompt_details.audio",),
    "output_audio_tokens": ("llm.token_count.completion_details.audio",),
}
_EMBEDDING_MARKS = {
    "gen_ai.operation.name": "embeddings",
    "openinference.span.kind": "EMBEDDING",
    "ai.operationId": "doEmbed",
}
_DEEPEST_KEY = 12
_MOST_TOKENS = 10**12


def step_of(span: Span, redactor: Redactor) -> Step:
    rest = _masked(span.attributes, redactor)
    events = [(name, _masked(fields, redactor)) for name, fields in span.events]
    for name, fields in events:
        if name == "gen_ai.client.inference.operation.details":
            rest = {**fields, **rest}
    kind = _kind(rest)
    usage = _usage(rest) if kind == "model" else None
    model = _text(rest, _NAMES["model"]) if kind == "model" else None
    embeds = kind == "model" and any(str(rest.get(name)).endswith(value) for name, value in _EMBEDDING_MARKS.items())
    if embeds and usage and usage.output_tokens is None:
        usage = usage.model_copy(update={"output_tokens": 0})
    request, response = _exchange(rest, kind)
    reported = next((rest[n] for n in ("llm.cost.total", "gen_ai.usage.cost") if type(rest.get(n)) is float), None)
    return Step(
        id=span.id,
        parent_id=span.parent_id,
        kind=kind,
        name=_text(rest, _NAMES.get(kind, ())) or redactor.url(span.name)[:200],
        started_at=timestamp(span.start_ns / 1e9),
        duration_ms=round((span.end_ns - span.start_ns) / 1e6, 1),
        request=request,
        response=response,
        error=None if span.failure is None else redactor.text(span.failure) or _exception(events),
        call_id=_text(rest, _CALL_ID) if kind == "tool" else None,
        model=model,
        usage=usage,
        cost_usd=price(model, usage) if reported is None else reported,
        attributes={**rest, **({"events": [{"name": name, **fields} for name, fields in events]} if events else {})},
        source="span",
        embeds=embeds or None,
    )


def unmasked_tool(span: Span, step: Step) -> Step:
    """The span's step, with the tool's real arguments and result."""
    request, response = _exchange(dict(span.attributes), "tool")
    return step.model_copy(update={"request": request, "response": response})


def _masked(attributes: JsonObject, redactor: Redactor) -> JsonObject:
    def masked(name: str, value: Json) -> Json:
        last = name.rpartition(".")[2]
        if isinstance(value, str | list) and credentials.is_credential_name(last):
            return mask(last)
        return redactor.url(value) if isinstance(value, str) and "url" in name else redactor.value(value)

    return {name: masked(name, value) for name, value in attributes.items()}


def _kind(attributes: JsonObject) -> StepKind:
    named = _OPENINFERENCE_KINDS.get(str(attributes.get("openinference.span.kind")).upper())
    named = named or _OPERATIONS.get(str(attributes.get("gen_ai.operation.name")))
    named = named or _AI_SDK_KINDS.get(str(attributes.get("ai.operationId")).rpartition(".")[2])
    # Instrumentations older than `gen_ai.operation.name` name only the model or the tool.
    return named or ("tool" if "gen_ai.tool.name" in attributes else "model" if _text(attributes, _MODEL) else "other")


def _text(attributes: JsonObject, names: tuple[str, ...]) -> str | None:
    return next((str(attributes[name])[:200] for name in names if attributes.get(name)), None)


def _usage(attributes: JsonObject) -> Usage | None:
    counts = {}
    for field, names in _TOKENS.items():
        text = (_text(attributes, names) or ("0" if any(name in attributes for name in names) else "")).split(".")[0]
        if text.isdecimal() and int(text) < _MOST_TOKENS:
            counts[field] = int(text)
    details = {unit: number for unit in counts.keys() - Usage.model_fields if (number := counts.pop(unit))}
    tier = tier_named(_text(attributes, ("openai.response.service_tier", "gen_ai.openai.response.service_tier")))
    return Usage(**counts, details=details or None, tier=tier) if counts else None


def _exception(events: list[tuple[str, JsonObject]]) -> str:
    raised = next((fields for name, fields in events if name == "exception"), {})
    said = [str(raised[name]) for name in ("exception.type", "exception.message") if raised.get(name)]
    return ": ".join(said) or "The span's status is an error."


def _exchange(rest: JsonObject, kind: StepKind) -> tuple[Json, Json]:
    """Takes what it uses out of `rest`, so that a prompt is stored once."""
    messages = _take(rest, "gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "ai.prompt.messages")
    replies = _take(rest, "gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
    if replies is None and kind == "model":
        replies = _ai_sdk_reply(rest)
    system = _take(rest, "gen_ai.system_instructions") if kind == "model" else None
    if messages is None and system is None:
        request = _take(rest, *(("gcp.vertex.agent.llm_request", "input.value") if kind == "model" else _INPUT))
    else:
        invocation = _take(rest, "llm.invocation_parameters")
        prefix = "gen_ai.request."
        fields = {
            **{name.removeprefix(prefix): value for name, value in rest.items() if name.startswith(prefix)},
            **(invocation if isinstance(invocation, dict) else {}),
            "system": system,
            "messages": _unwrapped(messages),
        }
        fields["tools"] = (
            _unwrapped(_take(rest, "gen_ai.tool.definitions", "llm.tools"))
            or _ai_sdk_tools(rest)
            or fields.get("tools")
        )
        request = {name: value for name, value in fields.items() if value is not None}
    if replies is not None:
        return request, {"messages": _unwrapped(replies)}
    return request, _take(rest, *(("gcp.vertex.agent.llm_response", "output.value") if kind == "model" else _OUTPUT))


def _ai_sdk_reply(rest: JsonObject) -> Json:
    names = {"ai.response.reasoning": "reasoning", "ai.response.text": "text", "ai.response.object": "text"}
    parts = [{"type": kind, "text": rest.pop(name)} for name, kind in names.items() if rest.get(name)]
    parts += [{**call, "type": "tool-call"} for call in objects(_take(rest, "ai.response.toolCalls"))]
    return [{"role": "assistant", "content": parts}] if parts else None


def _ai_sdk_tools(rest: JsonObject) -> list[Json]:
    return [jsontext.parse_or_text(tool) for tool in strings(_take(rest, "ai.prompt.tools"))]


def _take(attributes: JsonObject, *names: str) -> Json:
    """The first of these that is there, either whole or flattened into `name.0.role` and the like."""
    for name in names:
        if name in attributes:
            value = attributes.pop(name)
            return jsontext.parse_or_text(value) if isinstance(value, str) else value
        if flat := [key for key in attributes if key.startswith(f"{name}.0.")]:
            flat = [key for key in attributes if key.startswith(f"{name}.")]
            return _nested({key.removeprefix(f"{name}."): attributes.pop(key) for key in flat})
    return None


def _nested(flat: JsonObject) -> Json:
    root: JsonObject = {}
    for key, value in flat.items():
        *path, last = key.split(".", _DEEPEST_KEY)
        holder = root
        for name in path:
            if not isinstance(holder.get(name), dict):
                holder[name] = {}
            holder = holder[name]
        holder[last] = value
    return _with_lists(root)


def _with_lists(value: Json) -> Json:
    if not isinstance(value, dict):
        return value
    if value and all(key.isdecimal() and len(key) < 9 for key in value):
        return [_with_lists(value[key]) for key in sorted(value, key=int)]
    return {key: _with_lists(item) for key, item in value.items()}


def _unwrapped(value: Json) -> Json:
    """OpenInference wraps each item in its own name. Without that, its messages are those of Chat Completions."""
    if isinstance(value, list):
        return [_unwrapped(item) for item in value]
    if not isinstance(value, dict):
        return value
    if len(value) == 1 and (only := next(iter(value))) in ("message", "message_content", "tool_call", "tool"):
        return _unwrapped(value[only])
    if value.keys() == {"json_schema"} and isinstance(value["json_schema"], str):
        return jsontext.parse_or_text(value["json_schema"])
    return {key: _unwrapped(item) if key in ("contents", "tool_calls") else item for key, item in value.items()}
