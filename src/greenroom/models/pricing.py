"""Cost from the price table that `genai-prices` maintains. It works offline."""

import asyncio
import re
from functools import cache
from itertools import product

from greenroom.core.turn import Usage

_FREE = re.compile(
    r":free$"  # OpenRouter
    r"|\.gguf$|-gguf(:|$)"  # llama.cpp and LM Studio
    r"|^ollama(_chat)?/(?!.*cloud$)"  # LiteLLM's name for an Ollama model
    # Ollama's tags, such as :8b and :latest. Those that end in "cloud" run on its own servers.
    r"|^(?!ft:)[^:]+:(latest|(\d+x|e)?[\d.]+b|\d{2,}m|i?q\d\w*|fp16|instruct)(?!.*cloud$)([-_][\w.-]*)?$",
    re.IGNORECASE,
)
#: The table would take these for free, or for ordinary tokens, where a model has no price for them.
_PRICE_OF = {
    "web_searches": "web_searches_kcount",
    "storage_searches": "storage_searches_kcount",
    "cache_write_1h_tokens": "cache_write_1h_mtok",
}
_NEVER_LISTED = {"cache_write_12h_tokens", "generated_images"}


def price(model: str | None, usage: Usage | None) -> float | None:
    """US dollars, or None where the table lists no price for the model, its tier or something that it used."""
    if model and _FREE.search(model):
        return 0.0
    if not model or usage is None or usage.input_tokens is None or usage.output_tokens is None:
        return None
    details = usage.details or {}
    if details.keys() & _NEVER_LISTED:
        return None
    import genai_prices

    read = usage.cache_read_tokens or 0
    # OpenAI does not say how much of the cached input was audio, so it is taken to be as little as it can.
    least_cached = {
        f"cache_{modality}_read_tokens": max(read + sent - usage.input_tokens, 0)
        for modality in ("audio", "image", "video")
        if (sent := details.get(f"input_{modality}_tokens"))
    }
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=read,
        cache_write_tokens=usage.cache_write_tokens or 0,
        **(least_cached | details),
    )
    # Each provider has its own word for a tier.
    context = dict.fromkeys(("service_tier", "speed", "processing"), usage.tier) if usage.tier else None
    # Gateways put the provider first, as in "openai/gpt-4o".
    names = dict.fromkeys((model, model.rpartition("/")[2]))
    # The table cannot tell by their names alone whose OpenAI's embeddings and fine-tunes, and Bedrock's models, are.
    owner = "openai" if re.search("text-embedding-|^ft:", model) else "aws" if "." in model else None
    for provider, name in product(dict.fromkeys((None, owner)), names):
        try:
            found = genai_prices.calc_price(tokens, model_ref=name, provider_id=provider, price_context=context)
        except (LookupError, ValueError):
            continue
        tiers = {tier for variant in found.model.price_variants or () for tier in variant.when.values()}
        prices = [getattr(found.model_price, _PRICE_OF[unit], None) for unit in details.keys() & _PRICE_OF]
        return float(found.total_price) if usage.tier in (None, *tiers) and None not in prices else None
    return None


async def price_soon(model: str | None, usage: Usage | None) -> float | None:
    if usage:
        await load_prices()
    return price(model, usage)


async def load_prices() -> None:
    """The table takes a moment to load, and other turns must stream on meanwhile."""
    if not _load_table.cache_info().currsize:
        await asyncio.to_thread(_load_table)


@cache
def _load_table() -> None:
    price("gpt-4o", Usage(input_tokens=0, output_tokens=0))
