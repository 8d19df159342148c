"""Every limit, at its value and past it, under a cap on memory. Where a case sets none, it is the default.

A case makes one attempt, checks what was kept, and returns the message of its failure, if it failed.
"""

import json
import re
from functools import partial
from itertools import chain, cycle

import pytest
from PIL import Image

from greenroom.core.limits import Limits
from greenroom.protocols import registry
from tests.support.dialects import CLOUDFLARE, DIALECTS
from tests.support.fake_agent import HANG, Play, calls, delta, says, whole
from tests.support.large_texts import prose
from tests.support.sample_files import docx, pages_of, saved, text_pdf
from tests.support.tracing import export, post, span
from tests.support.uploads import files_of, upload

pytestmark = pytest.mark.xdist_group(__name__)
WAYS = {**DIALECTS, "cloudflare": CLOUDFLARE}
CASES = []


def case(setting, *variants):
    def add(attempt):
        for variant in variants or [None]:
            name = f"{setting}: {attempt.__name__}{f', {variant}' if variant else ''}"
            CASES.append(pytest.param(setting, partial(attempt, variant) if variant else attempt, id=name))

    return add


def failure(turn):
    assert turn["status"] == ("failed" if turn["error"] else "completed")
    return turn["error"] and turn["error"]["message"]


def refusal(response):
    assert response.status_code < 500
    return None if response.is_success else response.json()["detail"]


def warning(turn):
    assert failure(turn) is None
    return next((part["text"] for part in turn["parts"] if part.get("level") == "warning"), None)


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


@case("reply_bytes", *WAYS)
def streamed(way, bench, past):
    turn = bench.turn(way, map(WAYS[way].text, ["é" * 5] * 100 + ["!"] * past), limits={"reply_bytes": 1000})
    assert turn["text"] == "é" * 500
    return failure(turn)


@case("reply_bytes")
def whole_and_escaped(bench, past):
    agent = bench.fake_agent(whole({"output": "\x01" * (300_000 + past)}))
    turn = bench.server.say(bench.conversation(agent.url, protocol="rest", limits={"reply_bytes": 300_000}), "Hi")
    assert turn["text"] == "\x01" * 300_000
    return failure(turn)


@case("reply_bytes")
def two_megabytes_from_a_callable(bench, past):
    turn = bench.evaluated(f"'x' * {2_000_000 + past}")
    assert turn["text"] == "x" * 2_000_000
    return failure(turn)


@case("reply_bytes")
def tool_arguments(bench, past):
    turn = bench.turn(
        "openai", DIALECTS["openai"].call(0, ['"', "x" * 998, '"' + " " * past]), limits={"reply_bytes": 1000}
    )
    assert turn["tool_calls"][0]["arguments"] == "x" * 998
    return failure(turn)


@case("reply_bytes")
def mcp_result(bench, past):
    arguments = {"title": "x" * 100}  # 113 bytes, and the result has 125
    settings = {"mcp": {"notes": {"url": bench.notes.url}}, "limits": {"reply_bytes": 238 - past}}
    turn = bench.server.say(bench.chat(calls(("read_note", arguments)), says(), **settings), "Hi")
    assert turn["tool_calls"][0]["arguments"] == arguments
    return failure(turn)


@case("idle_timeout_s")
def before_the_answer(bench, past):
    return failure(bench.server.say(bench.chat(HANG if past else says(0.3, "So"), limits=_short("idle", past)), "Hi"))


@case("idle_timeout_s")
def between_keep_alives(bench, past):
    play = Play(chain([delta("So")], cycle([": ping\n\n", delta(""), 0.02]))) if past else says("S", 0.3, "o")
    turn = bench.server.say(bench.chat(play, limits=_short("idle", past)), "Hi")
    assert turn["text"] == "So"
    return failure(turn)


@case("work_timeout_s")
def long_thought(bench, past):
    play = says("<think>Hm", HANG if past else 2.5, "</think>So")
    limits = {"work_timeout_s": 2.5 if past else 30, "idle_timeout_s": 2}
    return failure(bench.server.say(bench.chat(play, limits=limits), "Hi"))


@case("turn_timeout_s")
def still_streaming(bench, past):
    play = Play(cycle([delta("."), 0.02])) if past else says(".", 0.3, ".")
    turn = bench.server.say(bench.chat(play, limits=_short("turn", past)), "Hi")
    assert turn["text"].startswith("..")
    return failure(turn)


@case("mock_timeout_s")
def slow_mock(bench, past):
    chat = bench.chat(calls(("look", {})), says("So"), limits=_short("mock", past))
    turn = bench.server.say(chat, "Hi", mocks={"look": {"delay_ms": 60_000 if past else 300}})
    assert [call["name"] for call in turn["tool_calls"]] == ["look"]
    return failure(turn)


@case("detection_timeout_s")
def slow_list_of_models(bench, past):
    models = Play([HANG if past else 0.3, '{"object": "list", "data": []}'])
    agent = bench.fake_agent(lambda seen: says("So") if seen.json else whole({}, 404), get={"/v1/models": models})
    return failure(bench.server.say(bench.conversation(agent.url, limits=_short("detection", past)), "Hi"))


def _short(clock, past):
    """A busy machine cannot be timed to the moment, so what is to pass gets room."""
    return {f"{clock}_timeout_s": 1.5 if past else 30}


@case("mock_rounds")
def five_rounds(bench, past):
    chat = bench.chat(*[calls(("look", {}))] * (5 + past), says("So"), limits={"mock_rounds": 5})
    turn = bench.server.say(chat, "Hi", mocks={"look": {"result": "found"}})
    assert [call["result"] for call in turn["tool_calls"]] == ["found"] * 5 + [None] * past
    return failure(turn)


@case("tool_rounds")
def three_rounds(bench, past):
    plays = [calls(("wait", {"seconds": 0}))] * (3 + past)
    chat = bench.chat(*plays, says("So"), mcp={"notes": {"url": bench.notes.url}}, limits={"tool_rounds": 3})
    turn = bench.server.say(chat, "Hi")
    assert [call["result"] for call in turn["tool_calls"]] == ["waited"] * 3 + [None] * past
    return failure(turn)


@case("conversation_messages")
def two_hundred(bench, past):
    """The message of a failed turn has no reply, which makes the count even."""
    chat = bench.chat(whole({}, 500), says("Yes"), limits={"conversation_messages": 200})
    bench.server.say(chat, "Hi")
    bench.server.say(chat, "Hi")
    archive = bench.server.get(f"/conversations/{chat}/export")
    unanswered, answered = archive["turns"]
    archive["turns"] = [
        {**turn, "id": f"t{number}", "parent_id": f"t{number - 1}" if number else None}
        for number, turn in enumerate([unanswered] * (1 + past) + [answered] * 99)
    ]
    turn = bench.server.say(bench.server.post("/conversations/import", archive)["id"], "The last")
    assert turn["input"]["text"] == "The last"
    return failure(turn)


@case("conversation_chars")
def characters(bench, past):
    chat = bench.chat(says("é" * 199_999), limits={"conversation_chars": 400_000})
    bench.server.say(chat, "?")
    turn = bench.server.say(chat, "é" * (200_000 + past))
    assert len(turn["input"]["text"]) == 200_000 + past
    return failure(turn)


def _uploaded(bench, data, **settings):
    chat = bench.chat(says("Yes"), **settings)
    response = upload(bench.server, chat, "file", data, wait=False)
    stored = files_of(bench.server, chat)
    assert len(stored) == response.is_success
    for file in stored:
        bench.server.call("DELETE", f"/attachments/{file['id']}")
    return refusal(response)


@case("attachments")
def ten_files(bench, past):
    chat = bench.chat(says("Yes"))
    responses = [upload(bench.server, chat, "note", b"A note.") for _ in range(10 + past)]
    assert len(bench.server.say(chat, "Read these")["input"]["files"]) == 10
    return refusal(responses[-1])


@case("attachment_bytes")
def twenty_five_megabytes(bench, past):
    return _uploaded(bench, text_pdf("Hello").ljust(25_000_000 + past, b"\n"))


@case("attachment_pages", "PDF", "TIFF")
def two_hundred_pages(format, bench, past):
    count = 200 + past
    data = text_pdf(*["Hello"] * count) if format == "PDF" else pages_of(format, *[Image.new("1", (8, 8))] * count)
    return _uploaded(bench, data)


@case("attachment_megapixels")
def fifty(bench, past):
    return _uploaded(bench, saved(Image.new("1", (10_000, 5000 + past))))


@case("extraction_timeout_s")
def slow_reading(bench, past):
    return _uploaded(bench, docx("<w:p/>"), limits={"extraction_timeout_s": 0.01 if past else 60})


@case("extraction_memory_mb")
def large_reading(bench, past):
    """A Word file is reckoned to take sixteen times the size of its XML."""
    return _uploaded(bench, docx(" " * (2**23 - 113 + past)), limits={"extraction_memory_mb": 128})


def _deepened(frame, levels):
    return (
        [{**frame[0], "x": nested(levels - 2)}, frame[1]] if type(frame) is list else {**frame, "x": nested(levels - 1)}
    )


@case("nesting_depth", *(way for way in WAYS if way != "vercel 4"))
def in_a_frame(way, bench, past):
    text = WAYS[way].text
    turn = bench.turn(way, [text("So "), _deepened(text("deep"), 100 + past)])
    assert turn["text"] == ("So " if past else "So deep")
    return failure(turn)


@case("nesting_depth")
def raised_to_its_most_and_exported(bench, past):
    frame = {"type": "STATE_SNAPSHOT", "snapshot": nested(149 + past)}
    turn = bench.turn("ag-ui", [frame], limits={"nesting_depth": 150})
    archive = bench.server.api.get(f"/conversations/{turn['conversation_id']}/export").content
    copy = bench.server.call("POST", "/conversations/import", files={"file": archive})
    assert bench.server.get(f"/conversations/{copy['id']}")["turns"][0]["state"] == (None if past else nested(149))
    return failure(turn)


@case("nesting_depth")
def from_a_callable(bench, past):
    return failure(bench.evaluated(str(nested(99 + past))))  # its message is one level more


@case("nesting_depth")
def in_tool_arguments(bench, past):
    text = json.dumps(nested(100 + past))
    turn = bench.turn("openai", DIALECTS["openai"].call(0, [text]))
    assert [(call["arguments"], call["malformed"]) for call in turn["tool_calls"]] == [
        (text, True) if past else (nested(100), False)
    ]
    return warning(turn)


@case("nesting_depth")
def in_a_request(bench, past):
    body = {"text": "Hi", "mocks": {"look": {"result": nested(97 + past)}}}
    return refusal(bench.server.api.post(f"/conversations/{bench.chat(says('Yes'))}/turns?wait=true", json=body))


@case("nesting_depth")
def in_a_test_file(bench, past):
    text = f"agent: demo\nstate: {{a: {nested(98 + past)}}}\nsteps: [send_user_message: Hi]"
    return bench.server.post("/tests/preview", {"path": "deep.greenroom.yaml", "text": text})["problem"]


@case("nesting_depth")
def in_the_config_file(bench, past):
    with bench.config(f"  deep: {{url: x, state: {{a: {nested(116 + past)}}}}}\nlimits: {{nesting_depth: 120}}"):
        return bench.server.get("/project")["config_error"]


@case("trace_bytes")
def wire_frames(bench, past):
    """The limit has room for two of these frames from the start, and again for two from the end."""
    frames = [f":{prose(40_000, number).encode().hex()[:40_000]}\n\n" for number in range(4 + past)]
    turn = bench.raw_turn("openai", chain(frames, says("So").chunks), limits={"trace_bytes": 100_000})
    kept = "".join(frame["data"] for frame in bench.server.get(f"/turns/{turn['id']}/wire")["items"][-1]["frames"])
    assert (turn["text"], [frame[1:-2] in kept for frame in frames]) == (
        "So",
        [True, True, *[False] * past, True, True],
    )
    assert ("[DONE]" in kept, "frames were not kept here" in kept) == (True, bool(past))
    return warning(turn)


@case("trace_bytes")
def spans(bench, past):
    chat = bench.chat(says("So"), limits={"trace_bytes": 100_000})
    turn = bench.server.say(chat, "Hi")
    tap = bench.server.get(f"/agents/{bench.server.get(f'/conversations/{chat}')['agent_id']}/tracing")["url"]
    large = span(turn["trace_id"], 1, "large", attributes={"text": "x" * (99_000 + 1000 * past)})
    post(f"{tap}/v1/traces", json=export(large)).raise_for_status()
    (step,) = [step for step in bench.server.get(f"/turns/{turn['id']}")["steps"] if step["name"] == "large"]
    return step["attributes"].get("greenroom.note")


@case("overhead_bytes")
def text_taken_back(bench, past):
    drafts = [[{"type": "text-delta", "delta": "x" * 998_000}, {"type": "reset-step"}]] * (4 + past)
    frames = chain([DIALECTS["vercel"].text("So"), {"type": "start-step"}], *drafts)
    turn = bench.turn("vercel", frames, limits={"overhead_bytes": 4_000_000})
    assert turn["text"].startswith("So")
    return failure(turn)


@pytest.mark.parametrize(("setting", "attempt"), CASES)
def test_it_passes_at_the_limit_and_past_it_says_what_to_raise(setting, attempt, bench):
    assert attempt(bench, past=0) is None
    message = attempt(bench, past=1)

    assert re.search(rf"[Rr]aise limits\.{setting}\b|\(limits\.{setting}\)\..*(Flatten it|Raise)", message or ""), (
        message
    )


def test_the_history_that_is_sent_is_cut_only_past_its_limit(bench):
    agent = bench.fake_agent(says("Yes"))
    chat = bench.conversation(agent.url, protocol="openai", model="m", limits={"history_messages": 3})

    for text in ("One", "Two", "Three"):
        bench.server.say(chat, text)

    sent = [[message["content"] for message in request.json["messages"]] for request in agent.posts[1:]]
    assert sent == [["One", "Yes", "Two"], ["Two", "Yes", "Three"]]
    assert len(bench.server.get(f"/conversations/{chat}")["turns"]) == 3


def test_no_limit_and_no_protocol_is_without_a_case():
    assert {each.values[0] for each in CASES} | {"history_messages"} == set(Limits.model_fields)
    assert {way.settings["protocol"] for way in WAYS.values()} | {"python", "demo"} == set(registry.BUILT_IN)
