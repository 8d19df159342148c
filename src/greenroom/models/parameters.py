"""Spells a prompt's parameters as one API wants them, whichever API they were written for."""

import copy
from collections.abc import Callable

from greenroom.core.agent import Form
from greenroom.core.json.loose import as_object, count, objects, present, string
from greenroom.core.values import Json, JsonObject
from greenroom.models import families

#: Parameters that mean the same, each with its place in Chat Completions, Responses and Anthropic Messages.
_PLACES: tuple[dict[Form, str], ...] = (
    {"openai": "max_completion_tokens", "responses": "max_output_tokens", "anthropic": "max_tokens"},
    {"openai": "reasoning_effort", "responses": "reasoning.effort", "anthropic": "output_config.effort"},
    {"openai": "response_format", "responses": "text.format", "anthropic": "output_config.format"},
    {"openai": "verbosity", "responses": "text.verbosity"},
    {"openai": "stop", "anthropic": "stop_sequences"},
)
#: Responses has nothing like these.
CHAT_ONLY = frozenset(
    {"seed", "stop", "n", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "prediction"}
    | {"audio", "modalities", "functions", "function_call", "web_search_options"}
)
_RESPONSES_ONLY = frozenset({"reasoning", "text", "include", "truncation", "max_tool_calls", "background"})
_ANTHROPIC_ONLY = frozenset({"thinking", "top_k", "output_config", "stop_sequences", "cache_control", "speed"})
_OPENAI_ONLY = frozenset(
    {"store", "user", "verbosity", "top_logprobs", "parallel_tool_calls", "safety_identifier"}
    | {"prompt_cache_key", "prompt_cache_retention", "prompt_cache_options"}
)
_FOREIGN: dict[Form, frozenset[str]] = {
    "openai": _RESPONSES_ONLY | _ANTHROPIC_ONLY,
    "responses": CHAT_ONLY | _ANTHROPIC_ONLY,
    "anthropic": CHAT_ONLY | _RESPONSES_ONLY | _OPENAI_ONLY,
}
#: Most models refuse these while they reason.
SAMPLING = ("temperature", "top_p", "top_k")
#: Before Claude 4.6, thinking takes a number of tokens in place of an effort.
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16384}


def spelled(parameters: JsonObject, form: Form, model: str, *, strict: bool) -> tuple[JsonObject, list[str]]:
    """With the names of those that were left out, because the model would refuse the request for them.

    `strict` is for a model at its own provider. Gateways and local servers take parameters of several APIs.
    """
    given = copy.deepcopy(parameters)
    if form == "anthropic":
        _ask_for_thinking(given, model)
    for places in _PLACES:
        _move(given, places, form, strict=strict)
    # Ollama and most other imitations know only the older name, which OpenAI's reasoning models refuse.
    if form == "openai" and "max_completion_tokens" not in parameters and not families.is_openai_reasoner(model):
        given = {"max_tokens" if name == "max_completion_tokens" else name: value for name, value in given.items()}
    _spell_tools(given, form)
    if form != "openai" and "include_usage" in as_object(given.get("stream_options")):
        del given["stream_options"]
    refused = {*(_FOREIGN[form] if strict else ()), *(SAMPLING if _refuses_sampling(given, model) else ())}
    if families.claude_version(model) >= (4, 1) and "temperature" in given:
        refused.add("top_p")  # Anthropic takes only one of the two.
    kept = {name: value for name, value in given.items() if name not in refused}
    return kept, [name for name in given if name in refused]


def effort_of(parameters: JsonObject) -> Json:
    return parameters.get("reasoning_effort") or as_object(parameters.get("reasoning")).get("effort")


def _refuses_sampling(parameters: JsonObject, model: str) -> bool:
    claude, thinks = families.claude_version(model), as_object(parameters.get("thinking")).get("type")
    if any(claude):
        return claude >= (4, 7) or thinks in ("enabled", "adaptive")
    return families.openai_reasons(model, effort_of(parameters))


def _move(given: JsonObject, places: dict[Form, str], form: Form, *, strict: bool) -> None:
    if (own := places.get(form)) is None:
        return
    # OpenRouter takes `reasoning` in Chat Completions.
    stays = {own, *(["reasoning.effort"] if form == "openai" and not strict else [])}
    for place in (place for place in places.values() if place not in stays):
        if (value := _take(given, place)) is not None:
            _put(given, own, _CONVERSIONS.get(own, lambda same: same)(value))


def _take(given: JsonObject, place: str) -> Json:
    holder, _, name = place.rpartition(".")
    value = (as_object(given.get(holder)) if holder else given).pop(name, None)
    if value is not None and given.get(holder) == {}:
        del given[holder]
    return value


def _put(given: JsonObject, place: str, value: Json) -> None:
    """What is already there, in the API's own spelling, stays."""
    holder, _, name = place.rpartition(".")
    (as_object(given.setdefault(holder, {})) if holder else given).setdefault(name, value)


def _flat_format(value: Json) -> Json:
    if (kind := as_object(value).get("type")) != "json_schema":
        return value
    return {"type": kind, "name": "reply", **as_object(value.get("json_schema") or value)}


def _chat_format(value: Json) -> Json:
    if "schema" not in (flat := dict(as_object(_flat_format(value)))):
        return value
    return {"type": flat.pop("type"), "json_schema": flat}


def _anthropic_format(value: Json) -> Json:
    flat = as_object(_flat_format(value))
    return present(type=flat.get("type"), schema=flat.get("schema"))


_CONVERSIONS: dict[str, Callable[[Json], Json]] = {
    "response_format": _chat_format,
    "text.format": _flat_format,
    "output_config.format": _anthropic_format,
    "stop_sequences": lambda value: [value] if isinstance(value, str) else value,
}


def _ask_for_thinking(given: JsonObject, model: str) -> None:
    """Anthropic has no single setting for how hard a model reasons."""
    effort = string(_take(given, "reasoning_effort") or _take(given, "reasoning.effort"))
    if effort == "none":
        given.setdefault("thinking", {"type": "disabled"})
    elif effort and families.claude_version(model) >= (4, 6):
        given.setdefault("thinking", {"type": "adaptive", "display": "summarized"})
        _put(given, "output_config.effort", "low" if effort == "minimal" else effort)
    elif effort:
        # The budget must be below the limit on the whole reply, and no less than 1,024.
        limits = (count(given.get(name)) for name in _PLACES[0].values())
        budget = min([_BUDGETS.get(effort, _BUDGETS["high"]), *(limit // 2 for limit in limits if limit)])
        given.setdefault("thinking", {"type": "enabled", "budget_tokens": max(budget, _BUDGETS["minimal"])})


def _spell_tools(given: JsonObject, form: Form) -> None:
    choice = given.get("tool_choice")
    fields = as_object(choice)
    kind, name = fields.get("type", choice), as_object(fields.get("function") or fields).get("name")
    if form == "anthropic":
        if kind == "function":
            given["tool_choice"] = {"type": "tool", "name": name}
        elif isinstance(choice, str):
            given["tool_choice"] = {"type": "any" if choice == "required" else choice}
        if given.pop("parallel_tool_calls", None) is False and kind != "none":
            given["tool_choice"] = {"type": "auto", **as_object(given.get("tool_choice"))}
            given["tool_choice"]["disable_parallel_tool_use"] = True
    elif kind in ("function", "tool"):
        named = {"function": {"name": name}} if form == "openai" else {"name": name}
        given["tool_choice"] = {"type": "function", **named}
    elif kind in ("auto", "any", "none"):
        given["tool_choice"] = "required" if kind == "any" else kind
        if fields.get("disable_parallel_tool_use"):
            given.setdefault("parallel_tool_calls", False)
    for tool in objects(given.get("tools")) if form == "responses" else ():
        if isinstance(tool.get("function"), dict):
            tool |= {"strict": False, **tool.pop("function")}
