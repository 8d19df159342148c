"""Too much that is sent to the server itself: requests, sockets, spans, tapped calls, files and tests."""

import json
import select
import socket
import struct
from contextlib import suppress

import httpx
import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from greenroom.core.values import short_id
from tests.support.bombs import bomb, docx_bomb, pdf_bomb, png_bomb
from tests.support.fake_agent import END, Play, delta, says
from tests.support.processes import TOKEN, eventually
from tests.support.sample_files import zipped
from tests.support.tracing import HeldAgent, asking, completion, of_kind, post
from tests.support.uploads import files_of, upload

pytestmark = pytest.mark.xdist_group(__name__)
MEGABYTE = b"x" * 1_000_000
DEEP = "[" * 100_000 + "]" * 100_000
JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "multipart/form-data; boundary=b"}
FILE_START = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'


def answer_to_endless(server, head, filler=MEGABYTE):
    """What the server says while the request is still being sent, which an HTTP client would not read."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as client:
        client.sendall(head)
        with suppress(ConnectionError):
            for _ in range(1000):
                if select.select([client], [], [], 0)[0]:
                    break
                client.sendall(filler)
        answer = b""
        while not answer.endswith((b"}", b".")):
            answer += client.recv(4096) or b"."
        return answer.decode()


def request_head(path, headers):
    sent = {"Host": "localhost", "Authorization": f"Bearer {TOKEN}", "Content-Length": 10**10, **headers}
    return "".join(
        [f"POST {path} HTTP/1.1\r\n", *(f"{name}: {value}\r\n" for name, value in sent.items()), "\r\n"]
    ).encode()


@pytest.fixture
def tapped(bench):
    """`tapped(play)` is an agent whose tap leads to a model that plays this."""
    return lambda play: HeldAgent.add(
        bench.server, bench.fake_agent, short_id(), tap={"openai": bench.fake_agent(play).url}
    )


@pytest.mark.parametrize(
    ("path", "headers", "words"),
    [
        ("/api/v1/conversations", JSON, "over 64,000,000 bytes. Send less"),
        ("/api/v1/conversations", FORM, "over 64,000,000 bytes. Send less"),
        ("/api/v1/conversations/{chat}/attachments", FORM, "raise limits.attachment_bytes"),
        ("{tap}/chat/completions", JSON, "over 64,000,000 bytes"),
        ("{tap}/v1/traces", JSON, "Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE"),
    ],
    ids=["JSON", "JSON called a form", "upload", "tap", "spans"],
)
def test_an_endless_body_is_refused(path, headers, words, bench, tapped):
    path = path.format(chat=bench.server.conversation(), tap=tapped(completion()).tap.removeprefix(bench.server.url))

    assert words in answer_to_endless(bench.server, request_head(path, headers) + FILE_START)


@pytest.mark.parametrize("start", [b"GET /", b"GET / HTTP/1.1\r\nCookie: "], ids=["address", "header"])
def test_an_endless_head_is_refused(start, bench):
    assert "headers are over 1,000,000 bytes" in answer_to_endless(bench.server, start, b"x" * 50_000)


def test_a_bomb_on_the_live_socket_closes_only_that(bench):
    address, headers = f"ws://127.0.0.1:{bench.server.port}/api/v1/live", {"Authorization": f"Bearer {TOKEN}"}
    with connect(address, additional_headers=headers) as tab:
        assert [each.name for each in tab.protocol.extensions] == ["permessage-deflate"]
        packed = bomb(encoding="raw")
        # A final, compressed text frame, masked with zeros.
        tab.socket.sendall(struct.pack("!BBQI", 0xC1, 0xFF, len(packed), 0) + packed)
        with pytest.raises(ConnectionClosed, match="1009"):
            tab.recv(60)

    assert bench.server.get("/health")


@pytest.mark.parametrize("encoding", ["gzip", "deflate"])
def test_a_bomb_of_spans_is_refused(encoding, tapped):
    headers = {**JSON, "Content-Encoding": encoding}

    answer = post(f"{tapped(completion()).tap}/v1/traces", content=bomb(encoding=encoding), headers=headers)

    assert (answer.status_code, "Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE" in answer.text) == (413, True)


def test_the_tap_passes_a_bomb_on_and_keeps_only_its_start(tapped):
    body = bomb(f"{delta('So')}data: ".encode(), megabytes=100)
    agent = tapped(Play([body], headers={"Content-Type": "text/event-stream", "Content-Encoding": "gzip"}))
    turn = agent.begin("Hi")

    with httpx.stream("POST", f"{agent.tap}/chat/completions", json=asking("Hi"), trust_env=False, timeout=60) as reply:
        size = sum(map(len, reply.iter_raw()))

    (call,) = of_kind(agent.finish(turn), "model")
    assert (size > 100_000_000, call["response"]["choices"][0]["message"]["content"]) == (True, "So")
    assert "only its first 32,000,000 bytes were read" in call["error"]


def test_the_tap_passes_on_deep_json_and_a_packed_request_untouched(bench):
    model = bench.fake_agent(Play([DEEP], headers=JSON))
    agent = HeldAgent.add(bench.server, bench.fake_agent, short_id(), tap={"openai": model.url})
    turn = agent.begin("Hi")

    answer = post(f"{agent.tap}/chat/completions", content=DEEP, headers=JSON)
    post(f"{agent.tap}/chat/completions", content=bomb(), headers={**JSON, "Content-Encoding": "gzip"})

    assert (answer.text, [request.body for request in model.posts]) == (DEEP, [DEEP.encode(), bomb()])
    assert of_kind(agent.finish(turn), "model")[0]["request"] == DEEP


def test_json_far_too_deep_is_refused_wherever_it_comes_in(bench, tapped):
    server = bench.server
    messages = [
        server.api.post("/conversations", content=DEEP, headers=JSON).json()["detail"],
        server.api.post("/conversations/import", files={"file": DEEP}).json()["detail"],
        post(f"{tapped(completion()).tap}/v1/traces", content=DEEP, headers=JSON).json()["detail"],
        server.post("/tests/preview", {"path": "a.greenroom.yaml", "text": "- " * 100_000})["problem"],
        bench.raw_turn("openai", [DEEP])["error"]["message"],
        bench.raw_turn("rest", [DEEP], headers={"Content-Type": "text/plain"})["error"]["message"],
    ]

    assert ["limits.nesting_depth" in message for message in messages] == [True] * 6


FILE_BOMBS = {
    "PNG": (png_bomb, "raise limits.attachment_megapixels"),
    "DOCX": (lambda: docx_bomb(10**9), "raise limits.extraction_memory_mb"),
    "DOCX that hides its size": (lambda: docx_bomb(1000), "raise limits.extraction_memory_mb"),
    "DOCX of entities": (lambda: zipped({"word/document.xml": _ENTITIES}), "damaged DOCX"),
    "PDF": (pdf_bomb, "raise limits.extraction_memory_mb"),
}
_ENTITIES = (
    '<!DOCTYPE a [<!ENTITY e0 "xxxxxxxxxx">'
    + "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))
    + "]><a>&e9;</a>"
)


@pytest.mark.parametrize("name", FILE_BOMBS)
def test_a_file_that_unpacks_to_too_much_is_refused(name, bench):
    make, words = FILE_BOMBS[name]
    chat = bench.chat(says("Yes"), limits={"extraction_memory_mb": 150})

    answer = upload(bench.server, chat, "file", make())

    assert (answer.status_code, words in answer.text, files_of(bench.server, chat)) == (422, True, []), answer.text


def _doubling(first, again):
    return "".join(
        [f"  k0: &k0 {first}\n", *(f"  k{n + 1}: &k{n + 1} {again.replace('*', f'*k{n}')}\n" for n in range(40))]
    )


ALIASES = {
    "values": (_doubling("[x]", "[*, *]"), "200,000 values once aliases are expanded"),
    "merges": (_doubling("{}", "{<<: [*, *]}"), "200,000 values once aliases are expanded"),
    "one long text": (_doubling("x" * 100_000, "[*, *]"), "aliases add more than 10,000,000 characters"),
    "itself": ("  k: &k [*k]\n", "limits.nesting_depth"),
}


@pytest.mark.parametrize("name", ALIASES)
def test_aliases_that_expand_to_too_much_are_refused(name, bench):
    state, words = ALIASES[name]
    text = f"agent: demo\nsteps: [send_user_message: Hi]\nstate:\n{state}"

    assert words in bench.server.post("/tests/preview", {"path": "a.greenroom.yaml", "text": text})["problem"]


SLOW = "^(a|aa)+$"


def test_a_slow_pattern_ends_its_own_test_as_an_error(bench):
    almost = "a" * 80 + "!"
    agent = bench.fake_agent(Play([delta(json.dumps({almost: almost})), END]))
    bench.server.add_agent("matched", url=agent.url, protocol="openai", model="m")
    assertions = [
        {"expect_text": {"matches": '"(a|aa)+"'}},
        {"expect_json": {"path": f'$["{almost}"]', "value": {"$matches": SLOW}}},
        {"expect_json": {"schema": {"additionalProperties": {"pattern": SLOW}}}},
        {"expect_json": {"schema": {"propertyNames": {"pattern": SLOW}}}},
    ]
    runs = []
    for assertion in assertions:
        text = json.dumps({"agent": "matched", "steps": [{"send_user_message": "Hi"}, assertion]})
        runs.append(bench.server.post("/test-runs", {"draft": {"path": "slow.greenroom.yaml", "text": text}})["id"])

    for run in runs:
        (ended,) = eventually(lambda run=run: bench.server.get(f"/test-runs/{run}")["cases"], 90)
        assert ended["status"] == "error"
        assert "was still matching after 2 s. Simplify it." in ended["steps"][1]["message"]


@pytest.mark.parametrize(
    ("assertion", "words"),
    [
        ({"expect_text": {"matches": "((a{999}){999}){999}"}}, "repeat counts are too large"),
        ({"expect_json": {"schema": {"patternProperties": {SLOW: {}}}}}, "Use propertyNames"),
    ],
)
def test_a_pattern_that_no_clock_could_stop_is_refused(assertion, words, bench):
    text = json.dumps({"agent": "demo", "steps": [{"send_user_message": "Hi"}, assertion]})

    assert words in bench.server.post("/tests/preview", {"path": "a.greenroom.yaml", "text": text})["problem"]
