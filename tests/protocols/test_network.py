"""What the machine's own network set-up, and the libraries' defaults, must not get in the way of."""

import asyncio
import datetime
import ssl
from pathlib import Path

import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.fake_agent import says
from tests.support.isolation import unavailable
from tests.support.processes import free_port

MODEL = {"protocol": "openai", "model": "m"}


async def greet(_):
    return web.json_response({"output": "Hi"})


@pytest.fixture
async def listen():
    """`await listen(handler, host)` gives the port."""
    runners = []

    async def start(handler, host="127.0.0.1", **options):
        runners.append(web.ServerRunner(web.Server(handler)))
        await runners[-1].setup()
        try:
            await web.TCPSite(runners[-1], host, 0, **options).start()
        except OSError:
            unavailable(f"This machine has no {host}.")
        return runners[-1].addresses[0][1]

    yield start
    for runner in runners:
        await runner.cleanup()


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
async def test_localhost_reaches_an_agent_on_either_loopback_address(host, listen, chat):
    turn = await chat(f"http://localhost:{await listen(greet, host)}", protocol="rest").say("Hello")

    assert (turn.error, turn.text) == (None, "Hi")


@pytest.mark.parametrize("in_container", [True, False])
async def test_a_refusal_in_a_container_says_what_localhost_is(in_container, chat, monkeypatch):
    exists = Path.exists
    monkeypatch.setattr(Path, "exists", lambda path: in_container if path.name == ".dockerenv" else exists(path))

    turn = await chat(f"http://localhost:{free_port()}", **MODEL).say("Hello")

    assert "refused the connection" in turn.error.message
    assert ("localhost is the container itself" in turn.error.message) == in_container


async def test_a_host_in_no_proxy_goes_past_the_proxy(fake_agent, chat, monkeypatch):
    proxy, agent = fake_agent(says("By proxy")), fake_agent(says("Direct"))
    # This spelling of 127.0.0.1 is not taken for loopback, and needs no name server.
    url = agent.url.replace("127.0.0.1", "0x7f000001")
    monkeypatch.setenv("http_proxy", proxy.url)

    async def answer(no_proxy):
        monkeypatch.setenv("no_proxy", no_proxy)
        return (await chat(url, **MODEL).say("Hello")).text

    assert (await answer("other.invalid"), await answer("other.invalid, 0x7f000001")) == ("By proxy", "Direct")


def own_certificate(path):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=localhost")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    names = x509.SubjectAlternativeName([x509.DNSName("localhost")])
    certificate = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(path)
    return context


async def test_a_companys_own_authority_is_trusted_once_it_is_named(listen, chat, cli, tmp_path, monkeypatch):
    authority = tmp_path / "authority.pem"
    url = f"https://localhost:{await listen(greet, ssl_context=own_certificate(authority))}"
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)

    untrusted = await chat(url, protocol="rest").say("Hello")
    arguments = (url, "Hello", "--protocol", "rest")
    [by_python] = await asyncio.to_thread(cli.turns, *arguments, env={"SSL_CERT_FILE": str(authority)})
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(authority))
    by_requests = await chat(url, protocol="rest").say("Hello")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "gone.pem"))
    missing = await chat(url, protocol="rest").say("Hello")

    assert "is not trusted. Point SSL_CERT_FILE" in untrusted.error.message
    assert (by_python["text"], by_requests.text) == ("Hi", "Hi")
    assert "REQUESTS_CA_BUNDLE" in missing.error.message


async def test_a_base_address_keeps_its_prefix_and_query(fake_agent, chat):
    agent = fake_agent(says("Hi"))

    await chat(f"{agent.url}/team/v1/?api-version=2", **MODEL).say("Hello")

    assert [(post.path, post.query) for post in agent.posts] == [("/team/v1/chat/completions", "api-version=2")]


async def test_one_line_may_be_as_long_as_a_reply(fake_agent, chat):
    turn = await chat(fake_agent(says("x" * 1_900_000)).url, **MODEL).say("Hello")

    assert (turn.error, len(turn.text)) == (None, 1_900_000)


async def test_one_socket_message_may_be_larger_than_the_librarys_default(listen, chat):
    async def worker(request):
        if request.path.endswith("get-messages"):
            return web.json_response([])
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        frame = {"type": "cf_agent_use_chat_response", "id": (await socket.receive_json())["id"], "done": True}
        await socket.send_json({**frame, "body": '{"type": "text-delta", "delta": "Hi"}', "more": "x" * 5_000_000})
        await socket.receive()
        return socket

    turn = await chat(f"ws://127.0.0.1:{await listen(worker)}/agents/a", protocol="cloudflare").say("Hello")

    assert (turn.error, turn.text) == (None, "Hi")


async def test_more_than_a_hundred_turns_reach_one_agent_at_once(listen, chat):
    everyone = asyncio.Barrier(120)

    async def once_all_are_here(request):
        await everyone.wait()
        return await greet(request)

    url = f"http://127.0.0.1:{await listen(once_all_are_here)}"

    turns = await asyncio.gather(*(chat(url, protocol="rest").say("Hello") for _ in range(120)))

    assert {turn.text for turn in turns} == {"Hi"}
