import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tests.support.fake_agent import DROP, END, HANG, Play, delta, says, sse, whole
from tests.support.processes import TOKEN, eventually, free_port
from tests.support.teams import signed_in
from tests.support.tracing import HeldAgent, asking, completion, export, of_kind, post, span

KEY = "sk-upstream-key-0123456789"


def unassigned(server):
    calls = server.get("/unassigned-calls")["items"]
    return [server.get(f"/unassigned-calls/{call['step']['id']}") for call in calls]


def test_six_turns_at_once_each_get_their_own_call_and_a_stray_one_is_unassigned(shared_server, held, fake_agent):
    model = fake_agent(lambda seen: completion(f"Re: {seen.json['messages'][1]['content']}"))
    agent = held(tap={"openai": f"{model.url}/v1"})
    messages = ["Order 1", "Order 10", "Order 1 again", "hi", "this", "天気"]
    turns = [agent.begin(message) for message in messages]

    with ThreadPoolExecutor(7) as pool:
        asked = [asking(f"Question: {message}") for message in [*messages, "nobody said so"]]
        list(pool.map(lambda body: post(f"{agent.tap}/chat/completions", json=body), asked))

    for message, turn in zip(messages, turns, strict=True):
        (call,) = of_kind(agent.finish(turn), "model")
        assert call["request"]["messages"][1]["content"] == f"Question: {message}"
        assert call["response"]["choices"][0]["message"]["content"] == f"Re: Question: {message}"
    assert [call["request"] for call in unassigned(shared_server)] == [asking("Question: nobody said so")]


def test_equal_messages_are_told_apart_only_by_traceparent(shared_server, held, fake_agent):
    agent = held(tap={"openai": fake_agent(completion()).url})
    first, second = agent.begin("Hello"), agent.begin("Hello")

    post(f"{agent.tap}/chat/completions", json=asking("Hello", "A"), headers={"traceparent": second["traceparent"]})
    post(f"{agent.tap}/chat/completions", json=asking("Hello", "B"))

    assert of_kind(agent.finish(first), "model") == []
    assert [call["request"] for call in of_kind(agent.finish(second), "model")] == [asking("Hello", "A")]
    assert [call["request"] for call in unassigned(shared_server)] == [asking("Hello", "B")]


def test_a_stream_goes_through_untouched_and_before_it_ends(held, fake_agent):
    rest = threading.Event()
    usage = sse({"choices": [], "model": "gpt-4o-mini", "usage": {"prompt_tokens": 1000, "completion_tokens": 100}})
    pieces = [": hello\r\n\r\n" + delta("Pa"), rest, delta("ris"), usage, END]
    model = fake_agent(Play(pieces, headers={"Content-Type": "text/event-stream", "X-Request-Id": "r1"}))
    agent = held(tap={"openai": f"{model.url}/v1?api-version=7"})
    turn = agent.begin("Capital?")
    body = b'{"model":  "gpt-4o-mini", "seed": 12345678901234567890,\n"messages": []}'

    headers = {"Authorization": f"Bearer {KEY}", "X-Own": "1", "Cookie": "greenroom_3000=token"}
    with httpx.stream("POST", f"{agent.tap}/chat/completions", content=body, headers=headers, trust_env=False) as reply:
        chunks = reply.iter_raw()
        received = next(chunks)
        assert of_kind(agent.server.get(f"/turns/{turn['id']}"), "agent")[0]["duration_ms"] is None
        rest.set()
        received += b"".join(chunks)

    assert received.decode() == "".join(piece for piece in pieces if piece is not rest)
    assert reply.headers["x-request-id"] == "r1"
    (seen,) = model.posts
    assert (seen.path, seen.query, seen.body) == ("/v1/chat/completions", "api-version=7", body)
    assert (seen.headers["authorization"], seen.headers["x-own"]) == (f"Bearer {KEY}", "1")
    assert "cookie" not in seen.headers
    ended = agent.finish(turn)
    assert of_kind(ended, "model")[0]["response"]["choices"][0]["message"]["content"] == "Paris"
    assert (ended["usage"], ended["cost_usd"]) == ({"input_tokens": 1000, "output_tokens": 100}, 0.00021)


@pytest.mark.xdist_group("llama")
@pytest.mark.slow
def test_one_address_serves_both_sdks_against_a_real_model(held, real_agent):
    import anthropic
    import openai

    llama = real_agent("llama")
    agent = held(tap={"openai": f"{llama}/v1", "anthropic": llama})
    question = "What is the capital of France?"
    messages = [{"role": "user", "content": question}]
    turn = agent.begin(question)

    with openai.OpenAI(base_url=agent.tap, api_key=KEY) as client:
        assert [model.id for model in client.models.list()] == ["smollm2"]
        list(client.responses.create(model="m", input=question, max_output_tokens=8, stream=True))
    with anthropic.Anthropic(base_url=agent.tap, api_key=KEY) as client:
        list(client.messages.create(model="m", messages=messages, max_tokens=8, stream=True))

    ended = agent.finish(turn)
    responses, anthropics = of_kind(ended, "model")
    assert "Paris" in responses["response"]["output"][0]["content"][0]["text"]
    assert "Paris" in anthropics["response"]["content"][0]["text"]
    assert [responses["error"], anthropics["error"], ended["usage"]["input_tokens"]] == [None, None, 74]


def test_an_error_passes_through_and_no_key_is_stored(shared_server, held, fake_agent):
    complaint = {"error": {"message": f"Incorrect API key provided: {KEY}"}}
    model = fake_agent(whole(complaint, 401, **{"Retry-After": "3", "Set-Cookie": "a=b"}))
    agent = held(tap={"openai": model.url}, headers={"Authorization": "Bearer agents-own-secret"})
    turn = agent.begin("Hello")

    body = asking("Hello", system="The token is agents-own-secret.")
    reply = post(f"{agent.tap}/chat/completions", json=body, headers={"Authorization": f"Bearer {KEY}"})
    post(f"{agent.tap}/v1/traces", json=export(span(turn["trace_id"], 1, "config", attributes={"note": KEY})))

    assert (reply.status_code, reply.json(), reply.headers["retry-after"]) == (401, complaint, "3")
    assert "set-cookie" not in reply.headers
    ended = agent.finish(turn)
    [call] = of_kind(ended, "model")
    assert call["request"]["messages"][0]["content"] == "The token is [redacted:AUTHORIZATION]."
    assert call["error"].startswith("HTTP 401: Incorrect API key provided: [redacted:AUTHORIZATION_2]")
    assert of_kind(ended, "other")[0]["attributes"] == {"note": "[redacted:AUTHORIZATION_2]"}
    on_disk = b"".join(path.read_bytes() for path in shared_server.home.glob("greenroom.db*"))
    assert b"Incorrect API key" in on_disk
    assert KEY.encode() not in on_disk
    assert b"agents-own-secret" not in on_disk


def test_a_broken_stream_breaks_for_the_agent_too_and_a_hang_up_reaches_the_model(held, fake_agent):
    model = fake_agent(Play([delta("Pa"), DROP]), says("Ly", HANG))
    agent = held(tap={"openai": model.url})
    turn = agent.begin("Hello")
    url = f"{agent.tap}/chat/completions"

    with pytest.raises(httpx.RemoteProtocolError):
        post(url, json=asking("Hello"))
    with httpx.stream("POST", url, json=asking("Hello"), trust_env=False) as reply:
        next(reply.iter_raw())

    assert model.hung_up.wait(30)
    eventually(lambda: sum(bool(step["error"]) for step in agent.server.get(f"/turns/{turn['id']}")["steps"]) == 2)
    broken, left = of_kind(agent.finish(turn), "model")
    assert "was lost before the reply ended" in broken["error"]
    assert broken["response"]["choices"][0]["message"]["content"] == "Pa"
    assert left["error"] == "The agent hung up before the reply ended."


def test_tools_of_an_agent_with_no_instrumentation_become_steps(held, fake_agent):
    call = {"id": "call_1", "type": "function", "function": {"name": "get_weather", "arguments": '{"city": "Pariss"}'}}
    agent = held(tap={"openai": fake_agent(completion(None, tool_calls=[call]), completion("Sorry.")).url})
    turn = agent.begin("Weather?")

    body = asking("Weather?")
    post(f"{agent.tap}/chat/completions", json=body)
    body["messages"] += [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_1", "content": '{"error": "unknown city"}'},
    ]
    post(f"{agent.tap}/chat/completions", json=body)

    ended = agent.finish(turn)
    assert [step["kind"] for step in ended["steps"]] == ["agent", "model", "tool", "model"]
    tool = ended["steps"][2]
    assert (tool["name"], tool["request"]) == ("get_weather", {"city": "Pariss"})
    assert tool["response"] == {"error": "unknown city"}
    assert ended["usage"] == {"input_tokens": 40, "output_tokens": 8}


def test_the_address_cannot_be_guessed_and_leads_only_to_the_upstream(shared_server, held, fake_agent):
    elsewhere = fake_agent(completion())
    model = fake_agent(Play([], 307, {"Location": f"{elsewhere.url}/v1/chat/completions"}))
    agent = held(tap={"openai": f"{model.url}/v1"})
    base, _, key = agent.tap.rpartition("/")
    forged = key[:6] + ("A" if key[6] != "A" else "B") + key[7:]

    for wrong in (forged, agent.id, TOKEN, "grt_%ff"):
        assert post(f"{base}/{wrong}/chat/completions", json={}).status_code == 404
    assert post(f"{agent.tap}/%2e%2e/admin", json={}).status_code == 400
    assert post(f"{agent.tap}/v1/metrics", content=b"").status_code == 200
    assert "Set tap.anthropic" in post(f"{agent.tap}/v1/messages", json={}).json()["error"]["message"]
    assert model.requests == []
    assert post(f"{agent.tap}/chat/completions", json={}).status_code == 307
    assert elsewhere.requests == []
    assert signed_in(shared_server, key).api.get("/conversations").status_code == 401


def test_a_key_adds_steps_only_to_its_own_agents_turns(held, fake_agent):
    one, other = held(tap={"openai": fake_agent(completion()).url}), held()
    turn = other.begin("Hello")

    post(f"{one.tap}/chat/completions", json=asking("Hello"), headers={"traceparent": turn["traceparent"]})
    post(f"{one.tap}/v1/traces", json=export(span(turn["trace_id"], 1, "intruder")))

    assert [step["source"] for step in other.finish(turn)["steps"]] == ["protocol"]


def test_an_upstream_that_is_down_is_named(held):
    port = free_port()
    agent = held(tap={"openai": f"http://127.0.0.1:{port}"})

    reply = post(f"{agent.tap}/chat/completions", json=asking("Hello"))

    assert reply.status_code == 502
    assert f"The upstream at http://127.0.0.1:{port} refused the connection" in reply.json()["error"]["message"]


def test_the_key_and_the_steps_outlive_a_restart(start_server, fake_agent, any_database):
    server = start_server(env=any_database)
    agent = HeldAgent.add(server, fake_agent, tap={"openai": fake_agent(completion("Nul \0 here")).url})
    turn = agent.begin("Hello")
    post(f"{agent.tap}/chat/completions", json=asking("Hello"))
    before = agent.finish(turn)
    server.stop()

    server = start_server(env=any_database)
    tap = server.get(f"/agents/{agent.id}")["tap_url"]
    post(f"{tap}/chat/completions", json=asking("Later"))

    assert tap.rpartition("/")[2] == agent.tap.rpartition("/")[2]
    assert server.get(f"/turns/{turn['id']}") == before
    assert "Nul \\u0000 here" in json.dumps(of_kind(before, "model"))
    assert [call["request"] for call in unassigned(server)] == [asking("Later")]
    server.call("DELETE", f"/conversations/{turn['conversation_id']}")


def test_on_a_team_server_a_strangers_call_is_not_placed_and_only_admins_see_it(team_server, office, fake_agent):
    agent = HeldAgent.add(team_server, fake_agent, tap={"openai": fake_agent(completion()).url})
    turn = agent.begin("Hello")
    stranger = asking("Hello")
    stranger["messages"] += [{"role": "assistant", "content": "Hi."}, {"role": "user", "content": "My card number"}]

    post(f"{agent.tap}/chat/completions", json=stranger)
    post(f"{agent.tap}/chat/completions", json=asking("Hello"))

    (own,) = of_kind(agent.finish(turn), "model")
    (stray,) = unassigned(team_server)
    assert (own["request"], stray["request"]) == (asking("Hello"), stranger)
    assert signed_in(team_server, office.token("bob")).api.get("/unassigned-calls").status_code == 403
    outsider = signed_in(team_server, office.token("eve", team="other", role="admin"))
    assert outsider.api.get(f"/unassigned-calls/{stray['id']}").status_code == 404
    assert outsider.api.get(f"/turns/{turn['id']}/steps/{own['id']}").status_code == 404


def test_a_laptops_key_stops_working_when_it_becomes_a_team_server(server, cli, fake_agent):
    model = fake_agent(completion())
    agent = HeldAgent.add(server, fake_agent, tap={"openai": model.url})

    assert cli("user", "add", "ann", "--team", "acme").returncode == 0

    assert post(f"{agent.tap}/chat/completions", json=asking("Hello")).status_code == 404
    assert model.requests == []
