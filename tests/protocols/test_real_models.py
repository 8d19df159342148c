"""The three model APIs against llama.cpp serving a real model, and against the LiteLLM proxy."""

import pytest

from tests.support.real_agents import LITELLM_KEY

QUESTION = "What is the capital of France?"
SHORT = {"openai": {"max_tokens": 12}, "anthropic": {"max_tokens": 12}, "responses": {"max_output_tokens": 12}}
PATIENT = {"detection_timeout_s": 30}


@pytest.mark.xdist_group("llama")
def test_send_needs_only_the_address_of_a_real_model(real_agent, cli):
    (turn,) = cli.turns(real_agent("llama"), QUESTION, "--body", '{"max_tokens": 12}')

    assert (turn["protocol"], turn["status"], turn["model"]) == ("openai", "completed", "smollm2")
    assert "Paris" in turn["text"]
    assert (turn["usage"]["input_tokens"], turn["usage"]["output_tokens"], turn["cost_usd"]) == (37, 12, None)
    assert 0 < turn["first_token_ms"] < turn["latency_ms"]
    assert turn["truncated"]


@pytest.mark.xdist_group("llama")
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("path", "protocol"), [("/v1", "openai"), ("/v1/responses", "responses"), ("/v1/messages", "anthropic")]
)
async def test_each_api_is_detected_and_takes_its_history_back(path, protocol, stream, real_agent, chat):
    conversation = chat(real_agent("llama") + path, stream=stream, parameters=SHORT[protocol], limits=PATIENT)

    first, second = await conversation.say(QUESTION), await conversation.say("And of Italy?")

    assert (first.protocol, first.status, second.status) == (protocol, "completed", "completed")
    assert (first.text.count("Paris"), first.usage.input_tokens) in ((1, 37), (2, 37))
    assert second.usage.input_tokens > 37 + 12


@pytest.mark.xdist_group("litellm")
async def test_a_gateways_address_means_chat_completions(real_agent, chat):
    headers = {"Authorization": f"Bearer {LITELLM_KEY}"}

    turn = await chat(real_agent("litellm"), headers=headers, limits=PATIENT).say("hi")

    assert (turn.protocol, turn.cost_source) == ("openai", "reported")


@pytest.mark.xdist_group("litellm")
@pytest.mark.parametrize(
    ("protocol", "stream", "cost"),
    [("openai", True, 0.00002), ("openai", False, 0.00005), ("responses", False, None), ("anthropic", False, None)],
)
async def test_the_gateways_own_cost_is_used(protocol, stream, cost, real_agent, chat):
    headers = {"Authorization": f"Bearer {LITELLM_KEY}"}

    turn = await chat(real_agent("litellm"), protocol=protocol, model="small", stream=stream, headers=headers).say("hi")

    assert (turn.text, turn.cost_source) == ("This is the small model.", "reported")
    assert turn.cost_usd == pytest.approx(
        cost or turn.usage.input_tokens * 0.000001 + turn.usage.output_tokens * 0.000002
    )
