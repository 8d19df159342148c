from tests.support.fake_agent import Play, says, sse
from tests.support.processes import free_port

SETTINGS = {
    "protocol": "openai",
    "model": "m",
    "headers": {"X-Api-Key": "key-123456"},
    "params": {"token": "tok-123456"},
}


def redirect(location):
    return Play([], 307, {"Location": location})


async def test_a_redirect_keeps_the_body_and_keeps_credentials_on_their_own_origin(fake_agent, chat):
    elsewhere = fake_agent(says("Hi"))
    agent = fake_agent(redirect("/v1/chat/completions/"), redirect(f"{elsewhere.url}/moved"))

    turn = await chat(agent.url, **SETTINGS).say("Hi")

    own, foreign = agent.posts[1], elsewhere.posts[0]
    assert (turn.text, own.body, foreign.body) == ("Hi", agent.posts[0].body, agent.posts[0].body)
    assert (own.headers["x-api-key"], own.query) == ("key-123456", "token=tok-123456")
    assert ("x-api-key" in foreign.headers, foreign.query) == (False, "")


async def test_a_circle_of_redirects_ends(fake_agent, chat):
    turn = await chat(fake_agent(redirect("/again")).url, **SETTINGS).say("Hi")

    assert "redirects in a circle" in turn.error.message


async def test_loopback_goes_direct_and_other_hosts_through_the_proxy(fake_agent, chat, monkeypatch):
    proxy, local = fake_agent(says("By proxy")), fake_agent(says("Direct"))
    monkeypatch.setenv("http_proxy", proxy.url)
    monkeypatch.setenv("no_proxy", "unrelated.invalid")

    direct = await chat(local.url.replace("127.0.0.1", "localhost"), **SETTINGS).say("Hi")
    proxied = await chat(f"http://agent.invalid:{free_port()}", **SETTINGS).say("Hi")

    assert (direct.text, proxied.text) == ("Direct", "By proxy")


async def test_the_wire_log_has_each_frame_with_secrets_masked_and_the_trace_id(fake_agent, chat):
    stream = says("Hi")
    stream.chunks[:0] = [": hello\n\n", "event: novelty\n" + sse({"new": 1})]
    conversation = chat(fake_agent(stream).url, **SETTINGS)

    turn = await conversation.say("Hi")

    (exchange,) = conversation.wire
    assert (turn.text, exchange.status, exchange.url.partition("?")[2]) == ("Hi", 200, "token=[redacted:TOKEN]")
    assert dict(exchange.request_headers)["X-Api-Key"] == "[redacted:X_API_KEY]"
    assert dict(exchange.request_headers)["traceparent"] == f"00-{turn.trace_id}-{turn.steps[0].id}-01"
    assert [frame.data for frame in exchange.frames[:2]] == [": hello", 'event: novelty\ndata: {"new": 1}']


async def test_a_redirect_to_what_is_no_address_is_named(fake_agent, chat):
    turn = await chat(fake_agent(redirect("http://[")).url, **SETTINGS).say("Hi")

    assert turn.error.message == "The agent pointed to an address that is not valid: http://["
