"""What a call costs, from each API's own account of it. The prices are those that the providers list."""

import json

import pytest

from greenroom.core.turn import Step, Turn, TurnInput, Usage
from greenroom.models.apis import api_of
from greenroom.models.pricing import price
from greenroom.models.usage import gemini_usage, langchain_usage
from greenroom.tracing.calls.model_reply import ModelReply
from greenroom.tracing.merge import with_traced

M = 1_000_000


def chat(sent, written, tier=None, **usage):
    usage = {"prompt_tokens": sent, "completion_tokens": written, **usage}
    return "/chat/completions", {"choices": [{"message": {"content": "Hi"}}], "service_tier": tier, "usage": usage}


def responses(sent, written, *output, tier=None, **of_input):
    usage = {"input_tokens": sent, "output_tokens": written, "input_tokens_details": of_input}
    return "/responses", {"output": output, "service_tier": tier, "usage": usage}


def messages(sent, written, **usage):
    return "/messages", {"content": [], "usage": {"input_tokens": sent, "output_tokens": written, **usage}}


def gemini(version, sent, written, queries=(), **usage):
    usage = {"promptTokenCount": sent, "candidatesTokenCount": written, **usage}
    candidate = {"groundingMetadata": {"webSearchQueries": queries}}
    return "/models/m:generateContent", {"modelVersion": version, "candidates": [candidate], "usageMetadata": usage}


def search(kind):
    return {"type": "web_search_call", "id": kind, "status": "completed", "action": {"type": kind}}


GPT, CLAUDE, FLASH = "gpt-5.6-sol", "claude-opus-5", "gemini-3-flash-preview"
WRITES = {"cache_creation_input_tokens": 3000, "cache_creation": {"ephemeral_1h_input_tokens": 2000}}
AUDIO = [{"modality": "AUDIO", "tokenCount": 600}]
#: Each cost is in millionths of a dollar, so that it reads as tokens times the price of a million.
COSTS = {
    "thinking in the total alone": (FLASH, chat(1000, 100, total_tokens=1600), 1000 * 0.5 + 600 * 3),
    "cache writes": (
        GPT,
        chat(100_000, 100, prompt_tokens_details={"cache_write_tokens": 100_000}),
        100_000 * 6.25 + 100 * 30,
    ),
    "cache writes and reads": (GPT, responses(900, 0, cache_write_tokens=400, cached_tokens=200), 1500 + 2500 + 100),
    "a duration with no listed price": (GPT, responses(9, 1, cache_write_tokens_details={"ttl_12h_tokens": 9}), None),
    "audio": (
        "gpt-audio",
        chat(100, 50, prompt_tokens_details={"audio_tokens": 60}, completion_tokens_details={"audio_tokens": 40}),
        40 * 2.5 + 60 * 32 + 10 * 10 + 40 * 64,
    ),
    "a long context": (GPT, responses(300_000, 100), 300_000 * 10 + 100 * 45),
    "the default tier": (GPT, chat(100, 10, "default"), 800),
    "flex": (GPT, chat(100, 10, "flex"), 400),
    "priority": (GPT, responses(100, 10, tier="priority"), 1600),
    "a tier with no listed price": (GPT, responses(100, 10, tier="scale"), None),
    "a search, and a page that is opened": (GPT, responses(100, 10, search("search"), search("open_page")), 10_800),
    "a search with no listed price": ("gpt-3.5-turbo", responses(100, 10, search("search")), None),
    "an image": (GPT, responses(100, 10, {"type": "image_generation_call", "id": "i"}), None),
    "writes of both durations": (CLAUDE, messages(100, 10, **WRITES), 500 + 250 + 1000 * 6.25 + 2000 * 10),
    "Claude's searches": (CLAUDE, messages(100, 10, server_tool_use={"web_search_requests": 2}), 20_750),
    "fast": (CLAUDE, messages(100, 10, speed="fast", service_tier="standard"), 1500),
    "a compaction": (CLAUDE, messages(100, 10, iterations=[{"type": "compaction", "input_tokens": 900}]), 5250),
    "thoughts and a tool's prompt": (
        FLASH,
        gemini(FLASH, 100, 10, thoughtsTokenCount=90, toolUsePromptTokenCount=900),
        1000 * 0.5 + 100 * 3,
    ),
    "audio beside a cache": (
        FLASH,
        gemini(FLASH, 1000, 0, promptTokensDetails=AUDIO, cachedContentTokenCount=200),
        600 * 1 + 200 * 0.05 + 200 * 0.5,
    ),
    "each query": (FLASH, gemini(FLASH, 100, 0, ["a", "b"]), 50 + 2 * 14_000),
    "one grounded request": ("gemini-2.5-flash", gemini("gemini-2.5-flash", 100, 0, ["a", "b"]), 30 + 35_000),
}


@pytest.mark.parametrize(("model", "call", "cost"), COSTS.values(), ids=COSTS)
def test_each_billed_kind_has_its_own_price(model, call, cost):
    reply = ModelReply(api_of("POST", call[0]), 200, "application/json")
    reply.feed(json.dumps(call[1]).encode())
    reply.finish()

    assert reply.error is None
    assert price(model, reply.usage) == (cost and pytest.approx(cost / M))


def test_frameworks_pass_on_what_is_billed():
    adk = gemini_usage({"prompt_token_count": 100, "tool_use_prompt_token_count": 900, "candidates_token_count": 10})
    details = {"priority": 60, "priority_cache_read": 40}
    langchain = langchain_usage({"input_tokens": 100, "output_tokens": 10, "input_token_details": details})

    assert adk == Usage(input_tokens=1000, output_tokens=10)
    assert price(GPT, langchain) == pytest.approx((60 * 10 + 40 * 1 + 10 * 60) / M)


def test_the_providers_own_account_wins_over_a_frameworks_two_counts():
    at, counts = "2026-01-01T00:00:00.000Z", {"input_tokens": 100, "output_tokens": 10}
    coarse = {"usage": Usage(**counts), "cost_usd": 1.0, "cost_source": "price_table"}
    turn = Turn(id="t", conversation_id="c", input=TurnInput(), trace_id="", started_at=at, **coarse)
    fine = {"usage": Usage(**counts, tier="priority"), "cost_usd": 2.0}
    step = Step(id="s", kind="model", source="tap", started_at=at, duration_ms=1, **fine)

    assert with_traced(turn, [step]).cost_usd == 2.0
    assert with_traced(turn.model_copy(update={"cost_source": "reported"}), [step]).cost_usd == 1.0


def test_a_local_or_free_model_is_told_by_its_name():
    free = ["deepseek-r1:8b", "deepseek-r1:latest", "deepseek-r1:7b-qwen-distill-q4_K_M", "ollama/deepseek-r1"]
    free += ["deepseek/deepseek-r1:free", "DeepSeek-R1-Distill-Q4_K_M.gguf", "mixtral:8x7b", "gemma3:270m"]
    hosted = ["deepseek-r1", "us.anthropic.claude-haiku-4-5-20251001-v1:0", "ft:gpt-4o-2024-08-06:acme::8b"]
    used = Usage(input_tokens=1000, output_tokens=100)

    assert [price(name, used) for name in free] == [0] * len(free)
    assert all(price(name, used) for name in hosted)
    assert [price(name, used) for name in ("gpt-oss:120b-cloud", "deepseek-v3.1:671b-cloud")] == [None, None]
