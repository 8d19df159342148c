"""Model mode against stand-ins that refuse what the providers refuse."""

import asyncio
import json
import shutil
from pathlib import Path

import httpx
import pytest

from greenroom.core.turn.transcript import Document
from tests.support import strict_providers
from tests.support.fake_agent import END, Play, calls, delta, says, sse, whole

BY_CITY = {"type": "object", "properties": {"city": {"type": "string"}, "by": {"const": "name"}}, "required": ["by"]}
BY_PLACE = {"type": "object", "properties": {"lat": {"type": "number"}, "by": {"const": "place"}}, "required": ["by"]}
EITHER = {"$defs": {"City": BY_CITY}, "anyOf": [{"$ref": "#/$defs/City"}, BY_PLACE]}
LOOK = {"name": "look", "description": "The weather.", "parameters": EITHER}
PLAIN = {"name": "look", "description": "", "parameters": {"type": "object", "properties": {}}}
MOCKS = {"look": {"result": "sunny"}}
HI = {"role": "user", "content": "Hi"}
GPT, CLAUDE, GEMINI = "gpt-5.6-sol", "claude-opus-5-5", "gemini-3.5-flash"


@pytest.fixture
def hosts(fake_agent):
    """By provider: its stand-in, and the server that plays it."""
    kinds = {"openai": "OpenAi", "azure": "OpenAi", "anthropic": "Anthropic", "gemini": "Gemini"}
    plays = {name: getattr(strict_providers, kind)() for name, kind in kinds.items()}
    return {name: (play, fake_agent(play)) for name, play in plays.items()}


@pytest.fixture
def model(chat):
    """A conversation as Model mode has it."""

    def start(server, provider, protocol, name, **settings):
        conversation = chat(f"{server.url}/v1", provider=provider, protocol=protocol, model=name, **settings)
        object.__setattr__(conversation.target, "as_model", True)
        return conversation

    return start


def set_up(server, hosts):
    for name, (_, host) in hosts.items():
        server.call("PUT", f"/providers/{name}", {"url": f"{host.url}/v1", "api_key": f"key-of-{name}"})


@pytest.mark.slow
def test_one_conversation_goes_through_every_provider_with_tools_and_edited_prompts(server, hosts):
    set_up(server, hosts)
    parameters = {"max_tokens": 3000, "reasoning_effort": "low", "tool_choice": "auto"}
    server.add_agent("draft", system_prompt="Be brief.", tools=[LOOK], parameters=parameters)
    conversation = server.conversation("draft", mode="model")
    stops = [("openai", GPT), ("anthropic", CLAUDE), ("gemini", GEMINI), ("gemini", "gemini-3.8-flash")]
    stops += [("anthropic", CLAUDE), ("azure", GPT), ("openai", "gpt-6-sol"), ("openai", GPT)]

    def say(provider, name, prompt, **fields):
        overrides = {"provider": provider, "model": name, "system_prompt": prompt}
        server.call("PATCH", f"/conversations/{conversation}", {"overrides": overrides})
        return server.say(conversation, **fields)

    for provider, name in stops:
        for prompt in ("Be brief.", "Be kind."):
            turn = say(provider, name, prompt, text="Weather?", mocks=MOCKS)
            assert (turn["error"], turn["text"], turn["notices"], turn["gaps"]) == (None, "sunny", [], [])
            assert turn["cost_usd"] > 0
    # A call of one provider is answered by hand, and the result goes to the next.
    for (provider, name), (following, its_model) in (stops[:2], stops[1:3], [stops[2], stops[0]]):
        [call] = say(provider, name, "Be brief.", text="And now?")["tool_calls"]
        turn = say(following, its_model, "Be kind.", text="", answers=[{"call_id": call["id"], "result": "rain"}])
        assert (turn["error"], turn["text"]) == (None, "rain")

    assert [refusal for play, _ in hosts.values() for refusal in play.refusals] == []
    # Reasoning does go back where it is valid. Claude's is not after an edit, and is again once that is undone.
    assert hosts["openai"][0].reasoning[:12] == [0, 1, 2, 3, 0, 1, 2, 3, 4, 5, 6, 7]
    assert hosts["anthropic"][0].reasoning[:8] == [0, 1, 0, 1, 2, 3, 2, 3]
    assert hosts["gemini"][0].reasoning[:8] == [0, 1, 1, 2, 0, 1, 1, 2]
    first, last = (hosts["openai"][1].posts[index] for index in (0, 2))
    assert (first.path, first.json["store"], first.json["max_output_tokens"]) == ("/v1/responses", False, 3000)
    assert [item["phase"] for item in last.json["input"] if item.get("role") == "assistant"] == ["final_answer"]
    claude = hosts["anthropic"][1].posts[0].json
    assert (claude["thinking"]["type"], claude["output_config"]) == ("adaptive", {"effort": "low"})
    offered = claude["tools"][0]
    assert offered["input_schema"]["required"] == ["by"]
    assert offered["input_schema"]["properties"] == {
        "city": {"type": "string"},
        "by": {"anyOf": [{"const": "name"}, {"const": "place"}]},
        "lat": {"type": "number"},
    }
    assert '"anyOf"' in offered["description"]


@pytest.mark.slow
def test_the_stand_ins_refuse_requests_that_break_each_rule(hosts):
    def post(provider, route, **body):
        return httpx.post(f"{hosts[provider][1].url}/v1/{route}", json=body, trust_env=False, timeout=60).json()

    def refusal(*place, **body):
        return post(*place, **body)["error"]["message"]

    chat, responses, messages = ("openai", "chat/completions"), ("openai", "responses"), ("anthropic", "messages")
    tools = [{"type": "function", "function": PLAIN}]
    claude = {"model": CLAUDE, "max_tokens": 9}
    thought = {"role": "assistant", "content": post(*messages, **claude, system="A", messages=[HI])["content"]}
    reasoning, said = post(*responses, model=GPT, input=[HI])["output"]
    call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    unsigned = [HI, {"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c", "content": ""}]

    assert "/v1/responses" in refusal(*chat, model=GPT, messages=[HI], tools=tools)
    assert "max_completion_tokens" in refusal(*chat, model=GPT, messages=[HI], max_tokens=9)
    assert "max_tokens" in refusal(*responses, model=GPT, input=[HI], max_tokens=9)
    without_id = {key: value for key, value in reasoning.items() if key != "id"}
    assert ".id" in refusal(*responses, model=GPT, input=[HI, without_id, said, HI])
    assert "verified" in refusal(*responses, model="gpt-6-sol", input=[HI, reasoning, said, HI])
    assert "thinking" in refusal(*responses, model=GPT, input=[HI, thought["content"][0], HI])
    assert "content" in post(*messages, **claude, system="A", messages=[HI, thought, HI])
    assert "signature" in refusal(*messages, **claude, system="B", messages=[HI, thought, HI])
    assert "reasoning" in refusal(*messages, **claude, messages=[HI, {"role": "assistant", "content": [reasoning]}, HI])
    assert "anyOf" in refusal(*messages, **claude, messages=[HI], tools=[{"name": "look", "input_schema": EITHER}])
    assert "thought_signature" in refusal("gemini", "chat/completions", model=GEMINI, messages=unsigned)


@pytest.mark.slow
def test_the_api_follows_the_settings_and_parameters_for_chat_completions_keep_working(server, hosts, fake_agent):
    set_up(server, hosts)
    play, host = hosts["openai"]
    schema = {"name": "answer", "schema": {"type": "object"}}

    def sent(overrides=None, **settings):
        agent = server.add_agent(f"agent-{len(server.get('/agents')['items'])}", provider="openai", **settings)
        turn = server.say(server.conversation(agent, mode="model", overrides=overrides or {}), "Hi", mocks=MOCKS)
        assert turn["error"] is None
        return host.posts[-1].path.removeprefix("/v1/"), host.posts[-1].json, turn["notices"]

    route, body, notices = sent(model=GPT, protocol="openai", parameters={"max_tokens": 9, "temperature": 0})
    assert (route, body["max_completion_tokens"]) == ("chat/completions", 9)
    assert notices == [f"Sent without temperature, which {GPT} does not take here."]
    route, body, notices = sent(model="gpt-4o", tools=[PLAIN], parameters={"seed": 7, "max_tokens": 9})
    assert (route, body["seed"], body["max_tokens"], notices) == ("chat/completions", 7, 9, [])
    written = {
        "seed": 7,
        "response_format": {"type": "json_schema", "json_schema": schema},
        "verbosity": "low",
        "tool_choice": {"type": "function", "function": {"name": "look"}},
    }
    route, body, notices = sent(model=GPT, tools=[PLAIN], parameters=written)
    assert (route, body["tool_choice"], "seed" in notices[0]) == (
        "responses",
        {"type": "function", "name": "look"},
        True,
    )
    assert body["text"] == {"format": {"type": "json_schema", **schema}, "verbosity": "low"}
    assert sent(model="gpt-4o", parameters={"temperature": 0, "store": True})[1].items() >= {("store", True)}
    offered = sent(model=GPT, tools=[PLAIN], parameters={"tools": [{"type": "web_search"}]})[1]["tools"]
    assert [tool["type"] for tool in offered] == ["web_search", "function"]
    assert sent(model="gpt-4o", url=host.url, protocol="openai")[0] == "responses"
    assert sent({"provider_protocol": "openai"}, model="gpt-4o")[0] == "chat/completions"
    assert sent(model="gpt-4o", url=host.url, provider_protocol="openai")[0] == "chat/completions"
    sent({"provider": "anthropic", "model": CLAUDE}, protocol="responses", parameters={**written, "stop": "x"})
    body = hosts["anthropic"][1].posts[-1].json
    assert (body["stop_sequences"], body["max_tokens"]) == (["x"], 64_000)
    assert body["output_config"] == {"format": {"type": "json_schema", "schema": {"type": "object"}}}
    assert play.refusals == hosts["anthropic"][0].refusals == []

    host = fake_agent(lambda seen: whole({"detail": "Not Found"}, 404) if "responses" in seen.path else says("Hi"))
    server.call("PUT", "/providers/openai", {"url": host.url, "api_key": "key-of-openai"})
    route, body, _ = sent(model="local", parameters={"max_tokens": 9})
    assert (route, body["max_tokens"], "store" in body) == ("chat/completions", 9, False)
    named = server.add_agent("named", provider="openai", protocol="responses", model="local")
    assert server.say(server.conversation(named, mode="model"), "Hi")["error"]["status"] == 404


@pytest.mark.slow
def test_an_exported_test_goes_by_the_apis_that_its_chat_chose(project, start_server, hosts, cli):
    host = hosts["openai"][1]
    env = {"OPENAI_BASE_URL": f"{host.url}/v1", "OPENAI_API_KEY": "key-of-openai"}
    (project / "greenroom.yaml").write_text("agents: {draft: {provider: openai, model: gpt-4o}}")
    server = start_server(env=env)
    conversation = server.conversation("draft", mode="model")
    for api in ("openai", None, "openai"):
        server.call("PATCH", f"/conversations/{conversation}", {"overrides": {"provider_protocol": api}})
        server.say(conversation, "Hi")
    exported = server.api.get(f"/conversations/{conversation}/export?format=test")
    (project / "chat.greenroom.yaml").write_bytes(exported.content)

    done = cli("test", env=env)

    assert done.returncode == 0, done.stdout
    assert [post.path for post in host.posts] == ["/v1/chat/completions", "/v1/responses", "/v1/chat/completions"] * 2


@pytest.mark.slow
def test_what_a_release_recorded_with_other_defaults_still_replays(project, cli, closed_port):
    agents = {
        "openai": {"model": "gpt-4o", "parameters": {"temperature": 0, "max_tokens": 50}},
        "anthropic": {"model": "claude-haiku-4-5"},
    }
    steps = [{"send_user_message": "Hi"}, {"send_user_message": "Again"}, {"expect_text": "sunny"}]
    for name, agent in agents.items():
        agent |= {"provider": name, "system_prompt": "Be brief.", "tools": [{"name": "look"}]}
        (project / f"{name}.greenroom.yaml").write_text(json.dumps({"agent": name, "mocks": MOCKS, "steps": steps}))
        released = Path(__file__).parents[1] / "fixtures" / "released" / f"recording-2-{name}.json"
        shutil.copy(released, project / f"{name}.recording.json")
    (project / "greenroom.yaml").write_text(json.dumps({"agents": agents}))
    env = dict.fromkeys(("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"), f"http://127.0.0.1:{closed_port}/v1")

    assert "2 passed" in cli("test", "--replay", env=env).stdout
    agents["openai"]["provider_protocol"], agents["anthropic"]["parameters"] = "responses", {"max_tokens": 9}
    (project / "greenroom.yaml").write_text(json.dumps({"agents": agents}))
    changed = cli("test", "--replay", env=env).stdout
    assert all(words in changed for words in ("0 passed", "made by Chat Completions", "+$.max_tokens: 9"))


def test_a_tapped_call_opens_at_the_server_that_it_went_to(server, hosts, fake_agent):
    set_up(server, hosts)
    other = fake_agent(says("Hi"))

    def destination(url):
        prompt = server.post("/prompts", {"request": {"messages": [HI]}, "url": url})
        return prompt.get("provider"), prompt.get("provider_protocol")

    openai, azure, anthropic, gemini = (host.url for _, host in hosts.values())
    server.call("PUT", "/providers/azure", {"url": azure, "api_key": "key-of-azure"})
    assert destination(f"{openai}/v1/chat/completions") == ("openai", "openai")
    assert destination(f"{azure}/openai/deployments/mine/chat/completions?api-version=1") == ("azure", "openai")
    assert destination(f"{anthropic}/v1/messages") == ("anthropic", "anthropic")
    assert destination(f"{gemini}/v1beta/models/{GEMINI}:generateContent") == ("gemini", None)
    assert destination(f"{other.url}/model/m/converse") == (None, None)
    address = f"{other.url}/team/v1"
    assert destination(f"{address}/chat/completions") == (address, "openai")

    agent = server.add_agent("draft", model="m", provider=address)
    server.say(server.conversation(agent, mode="model"), "Hi")
    server.call("PUT", f"/providers/{address}", {"api_key": "key-of-its-own"})
    server.say(server.conversation(agent, mode="model"), "Hi")
    assert [(post.path, post.headers.get("authorization")) for post in other.posts] == [
        ("/team/v1/chat/completions", key) for key in (None, "Bearer key-of-its-own")
    ]
    chosen = server.conversation(agent, mode="model", overrides={"provider": address, "model": "n"})
    server.say(chosen, "Hi")
    exported = server.api.get(f"/conversations/{chosen}/export?format=json").content
    assert server.api.post("/conversations/import", files={"file": exported}).json()["overrides"] == {"model": "n"}


async def test_claude_gets_no_thinking_back_whose_earlier_messages_were_cut_off(hosts, model):
    play, host = hosts["anthropic"]
    conversation = model(host, "anthropic", "anthropic", CLAUDE, tools=[PLAIN], limits={"history_messages": 6})

    texts = [(await conversation.say(f"Weather {number}?", mocks=MOCKS)).text for number in range(4)]

    assert (texts, play.refusals, play.reasoning) == (["sunny"] * 4, [], [0, 1, 2, 3, 0, 1, 0, 1])


@pytest.mark.parametrize(
    ("provider", "protocol", "name"),
    [("openai", "responses", GPT), ("anthropic", "anthropic", CLAUDE), ("gemini", "openai", GEMINI)],
)
async def test_reasoning_that_another_account_refuses_is_left_out_from_then_on(provider, protocol, name, hosts, model):
    play, host = hosts[provider]
    conversation = model(host, provider, protocol, name, tools=[PLAIN])
    await conversation.say("Weather?", mocks=MOCKS)
    play.account = "second"

    texts = [(await conversation.say("And now?", mocks=MOCKS)).text for _ in range(2)]

    assert (texts, len(play.refusals), play.reasoning[2:4]) == (["sunny"] * 2, 1, [0, 1])


async def test_loaded_messages_lose_their_thinking_once_the_prompt_is_edited(hosts, model):
    play, host = hosts["anthropic"]
    await model(host, "anthropic", "anthropic", CLAUDE, tools=[PLAIN]).say("Weather?", mocks=MOCKS)
    loaded = {"tools": [PLAIN], "messages": host.posts[1].json["messages"]}

    same = await model(host, "anthropic", "anthropic", CLAUDE, **loaded).say()
    edited = model(host, "anthropic", "anthropic", CLAUDE, system_prompt="Be kind.", **loaded)
    texts = [same.text, (await edited.say()).text, (await edited.say("Again", mocks=MOCKS)).text]

    assert (texts, len(play.refusals), play.reasoning[2:]) == (["sunny"] * 3, 1, [1, 0, 1, 2])


async def test_a_deployment_whose_name_hides_its_model_is_learnt_from_its_refusals(hosts, model):
    _, host = hosts["azure"]
    parameters = {"max_tokens": 9, "temperature": 0}

    turn = await model(host, "azure", "openai", "prod", parameters=parameters).say("Hi")
    with_tools = await model(host, "azure", "openai", "prod", tools=[PLAIN]).say("Hi")

    [step] = [step for step in turn.steps if step.kind == "model"]
    assert (turn.text, turn.gaps, step.request["max_completion_tokens"]) == ("Hi", [], 9)
    assert turn.notices == ["Sent without temperature, which prod does not take here."]
    assert "Set the agent's protocol to responses" in with_tools.error.message


async def test_a_corrected_request_names_each_parameter_that_it_lost_and_counts_once(fake_agent, model):
    def answer(request):
        for name in ("temperature", "stream_options"):
            if name in request.json:
                return whole({"error": {"message": f"Unsupported parameter: '{name}'."}}, 400)
        return whole(
            {"choices": [{"message": {"content": "Hi"}}], "usage": {"prompt_tokens": 5, "completion_tokens": 1}}
        )

    parameters = {"temperature": 0, "stream_options": {"include_usage": True}}
    conversation = model(fake_agent(answer), "azure", "openai", "prod", parameters=parameters)
    conversation.documents = [Document("d", "bill.pdf", "application/pdf", b"%PDF", "Total: 7", "pictures")]

    turn = await conversation.say("Hi")

    assert turn.notices == [
        'Left out of the text of "bill.pdf": pictures.',
        "Sent without temperature, stream_options, which prod does not take here.",
    ]
    assert (turn.text, turn.usage.input_tokens, turn.gaps) == ("Hi", 5, [])
    assert [exchange.status for exchange in conversation.wire] == [400, 400, 200]
    assert ["sent it again" in part.text for part in turn.parts if part.kind == "log"] == [True, True]


async def test_a_pdf_that_one_model_took_natively_goes_to_the_next_as_its_text(hosts, model):
    first = model(hosts["anthropic"][1], "anthropic", "anthropic", CLAUDE)
    second = model(hosts["gemini"][1], "gemini", "openai", GEMINI)
    first.documents = second.documents = [Document("d", "bill.pdf", "application/pdf", b"%PDF", "Total: 7")]
    await first.say("Read this")
    second.turns, second.unmasked_turns = first.turns, first.unmasked_turns

    await second.say("And the total?")

    assert hosts["anthropic"][1].posts[0].json["messages"][0]["content"][0]["type"] == "document"
    assert "Total: 7" in hosts["gemini"][1].posts[0].json["messages"][0]["content"]


THINKING = {"type": "thinking", "index": 0}
DETAIL = {"type": "reasoning.text", "index": 0}


@pytest.mark.parametrize(
    ("deltas", "returned"),
    [
        pytest.param([{"reasoning": "H"}, {"reasoning": "m"}], {"reasoning": "Hm"}, id="Ollama"),
        pytest.param([{"reasoning_content": "Hm"}], {"reasoning_content": "Hm"}, id="DeepSeek"),
        pytest.param(
            [
                {"thinking_blocks": [{**THINKING, **f}]}
                for f in ({"thinking": "H"}, {"thinking": "m"}, {"signature": "s"})
            ],
            {"thinking_blocks": [{**THINKING, "thinking": "Hm", "signature": "s"}]},
            id="LiteLLM",
        ),
        pytest.param(
            [{"reasoning_details": [{**DETAIL, **f}]} for f in ({"text": "H"}, {"text": "m"}, {"signature": "s"})],
            {"reasoning_details": [{**DETAIL, "text": "Hm", "signature": "s"}]},
            id="OpenRouter",
        ),
    ],
)
async def test_each_server_gets_the_reasoning_of_a_tool_round_back_in_its_own_field(deltas, returned, fake_agent, chat):
    server = fake_agent(Play([*(delta(**each) for each in deltas), *calls(("look", {})).chunks]), says("Done"))

    await chat(server.url, protocol="openai", model="m").say("Go", mocks=MOCKS)

    said = server.posts[1].json["messages"][1]
    assert {name: said[name] for name in said.keys() - {"role", "content", "tool_calls"}} == returned


def claude_says(stop_reason, *content):
    usage = {"input_tokens": 1000, "output_tokens": 100}
    return whole({"content": content, "stop_reason": stop_reason, "usage": usage})


async def test_a_paused_turn_of_claudes_goes_on_and_is_sent_back_whole(fake_agent, chat):
    search = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "q"}}
    begun = [{"type": "thinking", "thinking": "", "signature": "s"}, {"type": "text", "text": "Half."}, search]
    found = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []}
    rest = [found, {"type": "text", "text": "Whole."}]
    server = fake_agent(claude_says("pause_turn", *begun), claude_says("end_turn", *rest))
    conversation = chat(server.url, protocol="anthropic", model=CLAUDE)

    turn = await conversation.say("Search")
    await conversation.say("Thanks")
    endless = fake_agent(claude_says("pause_turn", *begun))
    stopped = await chat(endless.url, protocol="anthropic", model=CLAUDE, limits={"tool_rounds": 2}).say("Search")

    assert (turn.status, turn.text, turn.usage.input_tokens) == ("completed", "Half.\n\nWhole.", 2000)
    assert [post.json["messages"][1]["content"] for post in server.posts[1:]] == [begun, [*begun, *rest]]
    assert (stopped.error.kind, len(endless.posts)) == ("limit", 3)


async def test_no_call_is_answered_after_a_reply_that_broke_its_schema(fake_agent, chat):
    server = fake_agent(claude_says("schema_enforcement_failed", {"type": "tool_use", "id": "t", "name": "look"}))

    turn = await chat(server.url, protocol="anthropic", model=CLAUDE).say("Go", mocks=MOCKS)

    assert (turn.status, turn.tool_calls[0].answered_by, len(server.posts)) == ("failed", None, 1)
    assert turn.cost_usd > 0


@pytest.mark.slow
async def test_the_pings_of_a_model_are_no_silence(fake_agent, model, chat):
    limits = {"idle_timeout_s": 2}
    ending = sse({"type": "message_delta", "delta": {"stop_reason": "end_turn"}})
    claude = fake_agent(Play([*[sse({"type": "ping"}), 0.1] * 25, ending]))
    router = fake_agent(Play([*[": OPENROUTER PROCESSING\n\n", 0.1] * 25, END]))

    turns = await asyncio.gather(
        chat(claude.url, protocol="anthropic", model=CLAUDE, limits=limits).say("Think"),
        model(router, "openrouter", "openai", "m", limits=limits).say("Think"),
    )

    assert [turn.error for turn in turns] == [None, None]
