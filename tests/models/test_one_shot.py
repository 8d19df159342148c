import httpx

from tests.support.fake_agent import DROP, Play, calls, delta, says, sse, whole
from tests.support.processes import free_port
from tests.support.teams import signed_in

USAGE = sse({"model": "large", "choices": [], "usage": {"prompt_tokens": 30, "completion_tokens": 5, "cost": 0.002}})
HISTORY = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]


def test_playground_chat_answers_in_the_envelope_and_fails_as_a_502(server, fake_agent, http_mcp):
    priced = Play([delta("Paris."), delta(finish="stop"), USAGE, "data: [DONE]\n\n"])
    refusal = whole({"error": {"message": "no such model"}}, 400)
    model = fake_agent(priced, calls(("read_note", {"title": "a"})), says("Milk."), refusal)
    server.call("PUT", "/providers/gateway", {"url": model.url})
    agent = server.add_agent("support", model="small", system_prompt="Be brief.", mcp={"n": {"url": http_mcp().url}})
    overrides = {"model_override": "large", "system_prompt_override": "", "conversation_history": HISTORY, "extra": 1}

    first = server.post("/playground/chat", {"agent_id": "support", "message": "Capital?", **overrides})
    second = server.post("/playground/chat", {"agent_id": agent, "message": "Read", "model_override": None})["data"]
    failed = server.api.post("/playground/chat", json={"agent_id": agent, "message": "Again"})

    data = first.pop("data")
    assert first == {"meta": {"page": 1, "per_page": 20, "total": 0}, "errors": []}
    assert isinstance(data.pop("latency_ms"), int)
    assert data.pop("conversation_id") != second["conversation_id"]
    assert data == {
        "response": "Paris.",
        "model_used": "large",
        "token_count": 35,
        "cost_estimate": 0.002,
        "tool_calls": [],
    }
    assert [message["content"] for message in model.posts[0].json["messages"]] == [
        "Be brief.",
        "Hello",
        "Hi",
        "Capital?",
    ]
    assert [post.json["model"] for post in model.posts] == ["large", "small", "small", "small"]
    assert (second["token_count"], second["cost_estimate"]) == (0, 0)
    call = second["tool_calls"][0]
    assert (call["tool_input"], call["tool_output"]) == ({"title": "a"}, {"result": "The note a says: buy milk."})
    assert (failed.status_code, list(failed.json())) == (502, ["detail"])
    assert "no such model" in failed.json()["detail"]
    assert server.get("/conversations")["items"] == []

    body = {"agent_id": "nobody", "message": "hi"}
    assert server.api.post("/playground/chat", json=body).status_code == 404
    assert server.api.post("/playground/chat", json={"agent_id": agent}).status_code == 422
    assert httpx.post(f"{server.url}/api/v1/playground/chat", json=body, trust_env=False).status_code == 401


def test_invoke_carries_the_session_and_keeps_the_stored_token_to_the_agents_own_address(server, fake_agent, cli):
    lookup = {"name": "lookup", "args": {"id": 7}, "result": "found"}
    runtime = fake_agent(whole({"output": "Done.", "session_id": "s-1", "history": [lookup]}), get={})
    elsewhere = fake_agent(whole({"output": "Elsewhere."}), get={})
    agent = server.add_agent("support", url=runtime.url, headers={"X-Api-Key": "header-secret-1"})
    cli("secret", "set", "support/auth-token", input="stored-secret-1")

    def invoke(**fields):
        return server.post(f"/agents/{agent}/invoke", {"input": "hi", **fields})["data"]

    first = invoke(session_id=None)
    invoke(session_id=first["session_id"], auth_token="for-this-call")
    moved = invoke(endpoint_url=elsewhere.url)

    assert [first[key] for key in ("output", "session_id", "status_code", "error")] == ["Done.", "s-1", 200, None]
    assert {key: first["history"][0][key] for key in lookup} == lookup
    assert [(post.path, post.json, post.headers["authorization"]) for post in runtime.posts] == [
        ("/invoke", {"input": "hi"}, "Bearer stored-secret-1"),
        ("/invoke", {"input": "hi", "session_id": "s-1"}, "Bearer for-this-call"),
    ]
    assert runtime.posts[0].headers["idempotency-key"]
    assert (moved["output"], moved["session_id"]) == ("Elsewhere.", None)
    assert "secret" not in repr(elsewhere.requests)

    missing = server.api.post("/agents/nobody/invoke", json={"input": "hi"})
    assert (missing.status_code, missing.json()) == (404, {"detail": "Agent not found"})
    assert (
        server.api.post(f"/agents/{server.add_agent('draft', model='m')}/invoke", json={"input": "hi"}).status_code
        == 400
    )


def test_a_failed_invocation_is_a_200_sent_once_and_costs_no_credit(team_server, office, fake_agent):
    runtime = fake_agent(whole({"detail": "boom"}, 500), Play(['{"out', DROP]), whole({"output": "ok"}), get={})
    agent = team_server.add_agent(url=runtime.url, preset="invoke")
    office.set_credits(1)

    def invoke(**fields):
        return team_server.api.post(f"/agents/{agent}/invoke", json={"input": "hi", **fields})

    broken, cut = invoke().json()["data"], invoke().json()["data"]
    refused = invoke(endpoint_url=f"http://127.0.0.1:{free_port()}").json()["data"]

    assert [(each["output"], each["status_code"]) for each in (broken, cut, refused)] == [("", 500), ("", 0), ("", 0)]
    assert "boom" in broken["error"]
    assert len(runtime.posts) == 2
    assert invoke().json()["data"]["output"] == "ok"
    assert (invoke().status_code, len(runtime.posts)) == (402, 3)


def test_endpoint_url_passes_the_private_address_check(office, start_server, fake_agent):
    private, token = fake_agent(whole({"output": "reached"})), office.token("ada")
    ada = signed_in(start_server(), token)
    agent = ada.add_agent(model="m", mcp={"private": {"url": private.url}})

    result = ada.post(f"/agents/{agent}/invoke", {"input": "hi", "endpoint_url": private.url})["data"]
    tools = ada.api.post(f"/agents/{agent}/mcp-servers/private/tools")

    assert "GREENROOM_ALLOW_HOSTS" in result["error"]
    assert "GREENROOM_ALLOW_HOSTS" in tools.json()["detail"]
    assert private.requests == []
