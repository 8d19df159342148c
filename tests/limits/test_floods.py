"""What never ends, or unpacks to too much, meets a limit before it meets the cap on memory."""

import json
import sys
from itertools import chain, count, repeat

import pytest

from tests.support.bombs import bomb
from tests.support.dialects import CLOUDFLARE, DIALECTS, a2a_artifact, adk_event, chat_chunk
from tests.support.fake_agent import Play, calls, delta, says

pytestmark = pytest.mark.xdist_group(__name__)
WAYS = {**DIALECTS, "cloudflare": CLOUDFLARE}
SMALL = {"reply_bytes": 100_000, "trace_bytes": 1_000_000, "overhead_bytes": 1_000_000}
FILLER = "x" * 50_000


def outcome(turn):
    """The start of what was kept, and the limit that was named."""
    return turn["text"][:2], turn["error"]["message"].rpartition("raise limits.")[2].rstrip(".")


@pytest.mark.parametrize("way", WAYS)
def test_an_endless_reply(way, bench):
    turn = bench.turn(way, map(WAYS[way].text, chain(["So"], repeat(FILLER))), limits=SMALL)

    assert (outcome(turn), len(turn["text"])) == (("So", "reply_bytes"), 100_000)


@pytest.mark.parametrize("way", WAYS)
def test_an_endless_line(way, bench):
    dialect = WAYS[way]
    start = [dialect.spell([dialect.text("So")]) for _ in range(2)]
    line = [repeat(FILLER)] if way == "cloudflare" else chain([start[0][:8]], repeat(FILLER))

    assert outcome(bench.raw_turn(way, chain(start, line), limits=SMALL)) == ("So", "reply_bytes")


ENDLESS = {
    "body": lambda: chain(['{"a": "'], repeat(FILLER)),
    "event": lambda: chain([delta("So")], repeat(f"data: {FILLER}\n")),
    "event of short lines": lambda: chain([delta("So")], repeat(":ab\n" * 10_000)),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_an_endless_frame_at_the_default_limit(name, bench):
    assert outcome(bench.raw_turn("openai", ENDLESS[name]())) == ("" if name == "body" else "So", "reply_bytes")


def _event(kind, **fields):
    return {"type": kind, **fields}


#: Frames that add nothing to the reply, by their number.
BESIDE_THE_REPLY = {
    "openai: reasoning details": lambda _: chat_chunk(reasoning_details=[{"data": FILLER}]),
    "openai: a tool's name": lambda _: chat_chunk(tool_calls=[{"index": 0, "function": {"name": f"{_}{FILLER}"}}]),
    "openai: think tags": lambda _: chat_chunk(content="\n<think></think>" + " " * 50_000),
    "anthropic: a signature": lambda _: _event("content_block_delta", delta={"signature": FILLER}),
    "anthropic: empty blocks": lambda _: _event("content_block_start", content_block={}),
    "responses: empty items": lambda n: _event("response.output_item.added", item={"id": f"i{n}"}),
    "responses: restated text": lambda n: _event("response.output_text.done", item_id="r", text=f"{n}{FILLER}"),
    "a2a: data parts": lambda _: a2a_artifact({"kind": "data", "data": {"a": FILLER}}),
    "adk: state": lambda n: adk_event(actions={"stateDelta": {f"k{n}": FILLER}}),
    "ag-ui: state": lambda n: _event("STATE_DELTA", delta=[{"op": "add", "path": f"/k{n}", "value": FILLER}]),
    "ag-ui: steps": lambda _: _event("STEP_STARTED", stepName="again"),
    "vercel: results": lambda n: _event("tool-output-available", toolCallId="c", output=f"{n}{FILLER}"),
    "vercel: empty blocks": lambda n: _event("text-start", id=n),
    "langgraph: messages": lambda n: [{"type": "AIMessageChunk", "id": n}, {}],
}


@pytest.mark.parametrize("name", BESIDE_THE_REPLY)
def test_endless_frames_that_add_nothing_to_the_reply(name, bench):
    way = name.partition(":")[0]
    frames = chain([WAYS[way].text("So")], map(BESIDE_THE_REPLY[name], count()))

    assert outcome(bench.turn(way, frames, limits=SMALL)) == ("So", "overhead_bytes")


def test_a_state_that_changes_with_every_token_is_not_stored_each_time(bench):
    frames = (_event("STATE_SNAPSHOT", snapshot={"draft": "x" * length}) for length in range(1, 2001))

    turn = bench.turn("ag-ui", frames)

    events = bench.server.api.get(f"/turns/{turn['id']}/events").text
    assert (turn["status"], turn["state"], turn["steps"][-1]["state"]) == ("completed", *[{"draft": "x" * 2000}] * 2)
    assert len(events) < 300_000  # the states add up to 2 MB


@pytest.mark.parametrize("encoding", ["gzip", "deflate"])
def test_a_compression_bomb(encoding, bench):
    body = bomb(f"{delta('So')}data: ".encode(), encoding=encoding)

    assert outcome(bench.raw_turn("openai", [body], headers={"Content-Encoding": encoding})) == ("So", "reply_bytes")


def test_a_bomb_of_blank_lines_does_not_stop_the_clock(bench):
    body, limits = bomb(delta("So").encode(), b"\n"), {"idle_timeout_s": 1.5}

    turn = bench.raw_turn("openai", [body], headers={"Content-Encoding": "gzip"}, limits=limits)

    assert outcome(turn) == ("So", "idle_timeout_s")


@pytest.mark.parametrize("packed", [False, True])
def test_an_error_with_an_endless_body_is_still_reported(packed, bench):
    body, headers = ([bomb()], {"Content-Encoding": "gzip"}) if packed else (repeat(FILLER), {})

    assert "answered HTTP 500" in bench.raw_turn("openai", body, 500, headers)["error"]["message"]


def test_long_headers_pass_and_too_many_fail_the_turn(bench):
    assert bench.raw_turn("openai", says("So").chunks, headers={"Set-Cookie": FILLER})["text"] == "So"
    turn = bench.raw_turn("openai", says("So").chunks, headers={f"X-{number}": "x" for number in range(5000)})

    assert turn["error"]["kind"] == "connection"


def test_an_endless_answer_to_a_probe_ends_the_detection(bench):
    agent = bench.fake_agent(Play(repeat(FILLER), headers={}), get={"/v1/models": Play(repeat(FILLER), headers={})})

    assert bench.server.say(bench.conversation(agent.url), "Hi")["error"]["kind"] == "detection"


def test_an_endless_generator(bench):
    assert outcome(bench.evaluated("itertools.chain(['So'], itertools.repeat('x' * 50_000))")) == ("So", "reply_bytes")


def test_a_callable_that_prints_without_a_line_end_still_answers(bench):
    turn = bench.evaluated("all(sys.stdout.write('x' * 10**6) for _ in range(70)) and 'So'")

    assert (turn["status"], turn["text"]) == ("completed", "So")
    assert "raise limits.trace_bytes" in next(part["text"] for part in turn["parts"] if part.get("level") == "warning")


def _tool_server(answer):
    """Plays for the part of an MCP server that lists one tool, and `answer` to its call."""

    def play(seen):
        results = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": _NAME},
            "tools/list": {"tools": [{"name": "look", "inputSchema": {"type": "object"}}]},
        }
        if (method := seen.json["method"]) == "tools/call":
            return answer
        outcome = {"result": results[method]} if method in results else {"error": {"code": -32601, "message": "No."}}
        body = json.dumps({"jsonrpc": "2.0", "id": seen.json.get("id"), **outcome})
        return Play([body], headers=_JSON) if "id" in seen.json else Play([], 202)

    return play


_NAME = {"name": "flood", "version": "1"}
_JSON = {"Content-Type": "application/json"}


def test_a_bomb_from_an_mcp_server_fails_only_its_call(bench):
    tools = bench.fake_agent(_tool_server(Play([bomb(b'"')], headers={**_JSON, "Content-Encoding": "gzip"})))

    turn = bench.server.say(bench.chat(calls(("look", {})), says("So"), mcp={"flood": {"url": tools.url}}), "Hi")

    assert (turn["status"], turn["text"]) == ("completed", "So")
    assert "passed 64,000,000 bytes" in turn["tool_calls"][0]["error"]


def test_an_endless_line_from_an_mcp_program_is_not_kept(bench):
    program = "import sys; [sys.stdout.write('x' * 10**6) for _ in range(700)]; sys.exit('Gave up.')"
    tools = {"flood": {"command": sys.executable, "args": ["-c", program]}}
    agent = {"url": bench.fake_agent(says("So")).url, "protocol": "openai", "model": "m", "mcp": tools}

    with bench.config(f"  flooded: {json.dumps(agent)}"):
        turn = bench.server.say(bench.server.conversation("flooded"), "Hi")

    assert (turn["status"], turn["text"]) == ("completed", "So")
    assert "Gave up." in turn["parts"][0]["text"]


@pytest.mark.parametrize("way", ["openai", "cloudflare"])
def test_forty_thousand_small_chunks_arrive_whole(way, bench):
    dialect = WAYS[way]
    piece, end = dialect.spell([dialect.text("ab")]), dialect.spell(dialect.end)
    chunks = [*[piece] * 40_000, end] if way == "cloudflare" else [piece * 40_000, end]

    turn = bench.raw_turn(way, chunks, params={"token": "ab-secret-key"})

    assert (turn["status"], turn["text"]) == ("completed", "ab" * 40_000)
