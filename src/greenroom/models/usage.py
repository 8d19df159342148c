"""Reads each provider's account of what a call used. Every kind that is billed at a price of its own is kept."""

from collections import Counter
from collections.abc import Mapping, Sequence

from greenroom.core.json.loose import as_object, camel_keys, count, object_at, objects, string
from greenroom.core.turn import Usage
from greenroom.core.values import Json, JsonObject

#: What providers call their ordinary service.
_STANDARD = ("", "auto", "default", "standard", "on_demand", "unspecified", "traffic_type_unspecified")
#: Google bills a document's pages as images.
_MODALITIES = {"AUDIO": "audio", "IMAGE": "image", "DOCUMENT": "image", "VIDEO": "video"}


def openai_usage(usage: JsonObject, tier: Json = None, output: Sequence[JsonObject] = ()) -> Usage | None:
    """Of Chat Completions, or of Responses with its `output`. None for zeros, which mean that nothing was counted."""
    sent = count(usage.get("prompt_tokens", usage.get("input_tokens")))
    written = count(usage.get("completion_tokens", usage.get("output_tokens")))
    if not (sent or written):
        return None
    # Gemini's compatible route and xAI count thinking in the total alone.
    unlisted = (
        0 if sent is None or written is None else max((count(usage.get("total_tokens")) or 0) - sent - written, 0)
    )
    of_input = as_object(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    of_output = as_object(usage.get("completion_tokens_details") or usage.get("output_tokens_details"))
    items = Counter(map(_billed_item, output))
    details = {
        "output_reasoning_tokens": of_output.get("reasoning_tokens") or unlisted,
        "input_audio_tokens": of_input.get("audio_tokens"),
        "output_audio_tokens": of_output.get("audio_tokens"),
        "output_image_tokens": of_output.get("image_tokens"),
        "cache_write_12h_tokens": object_at(of_input, "cache_write_tokens_details").get("ttl_12h_tokens"),
        # LiteLLM passes on what Anthropic and Google report.
        "cache_write_1h_tokens": object_at(of_input, "cache_creation_token_details").get("ephemeral_1h_input_tokens"),
        "web_searches": items["web_search_call"] or _searches(usage) or of_input.get("web_search_requests"),
        "storage_searches": items["file_search_call"],
        "generated_images": items["image_generation_call"],
    }
    # DeepSeek has a name of its own for cache reads, and LiteLLM for writes.
    read = of_input.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
    stored = of_input.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
    return _usage(sent, None if written is None else written + unlisted, read, stored, details, tier)


def anthropic_usage(usage: JsonObject) -> Usage:
    # A compaction is billed, but only the list of iterations has its tokens.
    parts = [usage, *(each for each in objects(usage.get("iterations")) if each.get("type") == "compaction")]

    def total(name: str) -> int:
        return sum(count(part.get(name)) or 0 for part in parts)

    read, stored = total("cache_read_input_tokens"), total("cache_creation_input_tokens")
    details = {
        "output_reasoning_tokens": object_at(usage, "output_tokens_details").get("thinking_tokens"),
        "cache_write_1h_tokens": object_at(usage, "cache_creation").get("ephemeral_1h_input_tokens"),
        "web_searches": _searches(usage),
    }
    # Inference that is kept within the US costs more than the listed price.
    tiers = (usage.get("speed"), usage.get("service_tier"), "us" if usage.get("inference_geo") == "us" else None)
    tier = ", ".join(filter(None, map(tier_named, tiers)))
    return _usage(
        total("input_tokens") + read + stored or None, total("output_tokens") or None, read, stored, details, tier
    )


def gemini_usage(metadata: Json, web_searches: int = 0) -> Usage | None:
    """Google leaves out a count that is zero."""
    usage = camel_keys(metadata)
    names = ("prompt", "toolUsePrompt", "candidates", "thoughts", "total")
    prompt, for_tools, answer, thoughts, total = (count(usage.get(f"{name}TokenCount")) or 0 for name in names)
    if not (prompt or answer):
        return None
    details = Counter({"output_reasoning_tokens": thoughts, "web_searches": web_searches})
    for name, unit in (
        ("prompt", "input_{}_tokens"),
        ("toolUsePrompt", "input_{}_tokens"),
        ("cache", "cache_{}_read_tokens"),
        ("candidates", "output_{}_tokens"),
    ):
        for share in map(camel_keys, objects(usage.get(f"{name}TokensDetails"))):
            if modality := _MODALITIES.get(string(share.get("modality"))):
                details[unit.format(modality)] += count(share.get("tokenCount")) or 0
    # Gemini counts thoughts apart from the answer. Through LiteLLM they are part of it, which the total shows.
    written = answer if total == prompt + for_tools + answer else answer + thoughts
    tier = usage.get("serviceTier") or string(usage.get("trafficType")).removeprefix("ON_DEMAND_")
    return _usage(prompt + for_tools or None, written, usage.get("cachedContentTokenCount"), None, details, tier)


def langchain_usage(usage: JsonObject) -> Usage:
    of_input, of_output = object_at(usage, "input_token_details"), object_at(usage, "output_token_details")
    # For OpenAI, LangChain puts the tier before the names of the counts.
    tier = next((name for name in ("flex", "priority") if name in of_input), None)
    prefix = f"{tier}_" if tier else ""
    # For Anthropic, it may give the writes to the cache only by their duration.
    brief, lasting = (count(of_input.get(f"ephemeral_{time}_input_tokens")) or 0 for time in ("5m", "1h"))
    details = {
        "output_reasoning_tokens": of_output.get(f"{prefix}reasoning"),
        "input_audio_tokens": of_input.get("audio"),
        "output_audio_tokens": of_output.get("audio"),
        "cache_write_1h_tokens": lasting,
    }
    read, stored = of_input.get(f"{prefix}cache_read"), of_input.get(f"{prefix}cache_creation") or brief + lasting
    return _usage(count(usage.get("input_tokens")), count(usage.get("output_tokens")), read, stored, details, tier)


def _billed_item(item: JsonObject) -> str:
    """OpenAI bills a search, and not the opening of a page that it found."""
    is_free = item.get("type") == "web_search_call" and object_at(item, "action").get("type", "search") != "search"
    return "" if is_free else string(item.get("type"))


def _searches(usage: JsonObject) -> Json:
    return object_at(usage, "server_tool_use").get("web_search_requests")


def tier_named(name: Json) -> str | None:
    """None for the ordinary service."""
    return None if (tier := string(name).lower()[:50]) in _STANDARD else tier


def _usage(
    sent: int | None, written: int | None, read: Json, stored: Json, details: Mapping[str, Json], tier: Json
) -> Usage:
    return Usage(
        input_tokens=sent,
        output_tokens=written,
        cache_read_tokens=count(read) or None,
        cache_write_tokens=count(stored) or None,
        details={name: number for name, value in details.items() if (number := count(value))} or None,
        tier=tier_named(tier),
    )
