import json

import pytest

from tests.support.fake_agent import says, whole
from tests.support.real_agents import LITELLM_KEY
from tests.support.teams import signed_in


def configure(project, **config):
    (project / "greenroom.yaml").write_text(json.dumps(config))


def providers(server):
    return {provider["id"]: provider for provider in server.get("/providers")["items"]}


def ask(server, agent="support", mode="model", **overrides):
    return server.say(server.conversation(agent, mode=mode, overrides=overrides), "hi")


@pytest.mark.xdist_group("litellm")
def test_the_real_gateway_lists_its_models_prices_an_override_and_explains_its_refusals(
    real_agent, project, start_server
):
    url = f"{real_agent('litellm')}/v1"
    agents = {"support": {"model": "small", "system_prompt": "Be brief."}}
    configure(project, agents=agents, gateway={"url": url, "api_key": "${LITELLM_KEY}"})
    server = start_server(env={"LITELLM_KEY": LITELLM_KEY})

    assert server.get("/agents/support/models")["items"] == ["large", "small"]
    assert ask(server)["text"] == "This is the small model."
    large = ask(server, model="large", system_prompt="")
    assert large["text"] == "This is the large model, with a longer answer."
    assert (large["usage"]["input_tokens"], large["usage"]["output_tokens"]) == (8, 11)
    assert (large["cost_usd"], large["cost_source"]) == (pytest.approx(0.00041), "reported")
    assert large["latency_ms"] > 0
    assert (
        "Check the model's name against those that this server lists" in ask(server, model="huge")["error"]["message"]
    )

    for key in ("sk-wrong-key", None):
        configure(project, agents=agents, gateway={"url": url, "api_key": key})
        refused = ask(server)["error"]
        assert refused["kind"] == "auth"
        assert "Check the provider's key: gateway.api_key in greenroom.yaml" in refused["message"]
    assert "gateway.api_key" in server.api.get("/agents/support/models").json()["detail"]


@pytest.mark.xdist_group("llama")
def test_an_edit_to_the_prompt_changes_the_real_models_next_request(real_agent, project, server):
    draft = {"url": real_agent("llama"), "protocol": "openai", "model": "smollm2", "parameters": {"max_tokens": 8}}
    configure(project, agents={"draft": {**draft, "system_prompt": "Be brief."}})
    conversation = server.conversation("draft", mode="model")

    def rerun():
        turn = server.say(conversation, "What is the capital of France?", parent_id=None)
        sent = next(step["request"] for step in turn["steps"] if step["kind"] == "model")
        return sent["messages"][0]["content"], turn["usage"]["input_tokens"]

    first = rerun()
    configure(project, agents={"draft": {**draft, "system_prompt": "Be brief and be kind."}})
    second = rerun()
    server.call(
        "PATCH", f"/conversations/{conversation}", {"overrides": {"system_prompt": "Be brief and be very kind."}}
    )
    third = rerun()

    assert [first[0], second[0], third[0]] == ["Be brief.", "Be brief and be kind.", "Be brief and be very kind."]
    # The model's own count shows that it got them.
    assert (second[1] - first[1], third[1] - second[1]) == (3, 1)


def test_the_gateway_and_the_runtime_never_get_each_others_credentials(project, fake_agent, start_server, cli):
    gateway, runtime = fake_agent(says("model")), fake_agent(says("runtime"))
    support = {
        "url": runtime.url,
        "protocol": "openai",
        "headers": {"X-Api-Key": "runtime-header-secret"},
        "params": {"token": "runtime-param-secret"},
        "body": {"tenant": "runtime-body"},
        "system_prompt": "Be brief.",
        "parameters": {"temperature": 1, "seed": 7},
    }
    agents = {"support": support, "draft": {"system_prompt": "Be terse."}, "broken": {"url": "${UNSET}", "model": "x"}}
    configure(project, agents=agents, gateway={"url": gateway.url, "api_key": "gateway-key-1234", "model": "usual"})
    cli("secret", "set", "support/auth-token", input="runtime-stored-secret")
    server = start_server()

    by_model = ask(server, parameters={"temperature": 0})
    by_runtime = ask(server, mode="agent", provider="gateway")

    assert (by_model["text"], by_runtime["text"]) == ("model", "runtime")
    sent = gateway.posts[0]
    assert sent.headers["authorization"] == "Bearer gateway-key-1234"
    assert (sent.json["model"], sent.json["temperature"], "seed" in sent.json) == ("usual", 0, False)
    assert "runtime" not in repr(gateway.requests)
    assert runtime.posts[0].headers["authorization"] == "Bearer runtime-stored-secret"
    assert "gateway-key" not in repr(runtime.requests)
    assert "gateway-key" not in json.dumps([by_model, providers(server), server.get(f"/turns/{by_model['id']}/wire")])

    assert ask(server, provider="agent")["text"] == "runtime"
    assert ask(server, "broken")["text"] == "model"
    assert ask(server, "draft", mode="agent")["text"] == "model"
    assert cli.turns("draft", "hi")[0]["text"] == "model"
    assert gateway.posts[-1].json["messages"][0] == {"role": "system", "content": "Be terse."}


def test_a_variables_key_is_offered_unseen_and_goes_only_to_its_own_address(fake_agent, start_server):
    own, other, third = (fake_agent(says("ok")) for _ in range(3))
    env = {"OPENAI_API_KEY": "sk-from-the-environment", "OPENAI_BASE_URL": f"{own.url}/v1"}
    server = start_server(env={**env, "AZURE_OPENAI_API_KEY": "azure-key-1234", "AZURE_OPENAI_ENDPOINT": third.url})
    server.add_agent("support", model="m")

    listed = providers(server)
    assert list(listed) == ["gateway", "openai", "anthropic", "gemini", "openrouter", "azure", "ollama", "llama.cpp"]
    assert (listed["openai"]["key_source"], listed["openai"]["key_variable"]) == ("variable", "OPENAI_API_KEY")
    assert "sk-from" not in json.dumps([listed, ask(server, provider="openai")])
    assert own.posts[0].headers["authorization"] == "Bearer sk-from-the-environment"
    ask(server, provider="azure")
    assert (third.posts[0].path, third.posts[0].headers["api-key"]) == ("/openai/v1/responses", "azure-key-1234")

    moved = server.call("PUT", "/providers/openai", {"url": other.url})
    assert moved["problem"] == "OpenAI needs a key. Enter one in Model mode, or set OPENAI_API_KEY."
    server.call("PUT", "/providers/openai", {"url": other.url, "api_key": "sk-typed-in-the-ui\n"})
    server.call("PUT", "/providers/openai", {"url": f"{other.url}/v1"})
    ask(server, provider="openai")
    assert [request.headers["authorization"] for request in other.requests] == ["Bearer sk-typed-in-the-ui"]
    assert server.call("PUT", "/providers/openai", {"url": third.url})["key_source"] is None

    server.call("DELETE", "/providers/openai")
    assert providers(server)["openai"]["key_source"] == "variable"


def test_a_team_server_offers_no_key_from_its_environment_and_keeps_teams_apart(office, start_server, fake_agent):
    model = fake_agent(says("ok"))
    ours, theirs = office.token("ada"), office.token("bob", team="other")
    server = start_server(env={"OPENAI_API_KEY": "sk-the-operators-own", "OPENAI_BASE_URL": model.url})
    ada, bob = signed_in(server, ours), signed_in(server, theirs)
    ada.add_agent("support", model="m")

    assert providers(ada)["openai"]["key_source"] is None
    ada.call("PUT", "/providers/openai", {"url": model.url, "api_key": "sk-the-teams-own"})

    assert (providers(ada)["openai"]["key_source"], providers(bob)["openai"]["key_source"]) == ("saved", None)
    assert ask(ada, provider="openai")["error"]["kind"] == "address_refused"
    viewer = signed_in(server, office.token("eve", role="viewer"))
    assert viewer.get(f"/agents/support/models?provider={model.url}")["items"] == []
    assert model.requests == []


def test_each_refusal_says_what_to_do_next_and_is_sent_once(project, fake_agent, server):
    model = fake_agent(
        whole({"error": {"message": "Incorrect API key provided"}}, 401),
        whole({"error": {"message": "Rate limit reached"}}, 429, **{"Retry-After": "7"}),
        whole({"error": {"message": "The model `m` does not exist"}}, 404),
        whole({"error": {"message": "Overloaded"}}, 503),
    )
    server.call("PUT", "/providers/openai", {"url": model.url, "api_key": "sk-not-accepted"})
    server.add_agent("support", model="m", provider="openai")

    messages = [ask(server)["error"]["message"] for _ in range(4)]

    assert messages[0].endswith("API key provided. Check the provider's key: in the provider's settings in Model mode.")
    assert messages[1].endswith("Wait 7 s and retry, or check the quota of this key.")
    assert messages[2].endswith("Check the model's name against those that this server lists.")
    assert len(model.posts) == 4


def test_model_mode_with_nowhere_to_go_says_so_and_never_runs_the_real_agent(fake_agent, server):
    runtime = fake_agent(whole({"output": "ran"}))
    server.add_agent("support", url=runtime.url, protocol="rest", system_prompt="Be brief.")
    draft = server.conversation(server.add_agent("draft", system_prompt="Be brief."), mode="model")

    refused = server.api.post(f"/conversations/{draft}/turns", json={"text": "hi"})

    assert refused.status_code == 422
    assert "Choose a provider in Model mode, or set gateway in greenroom.yaml." in refused.text
    assert "Choose a provider in Model mode" in ask(server)["error"]["message"]
    assert runtime.posts == []
