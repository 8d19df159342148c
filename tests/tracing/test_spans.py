import gzip
import json

import pytest
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import extract
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from tests.support.processes import TOKEN, eventually, free_port
from tests.support.real_agents import running
from tests.support.tracing import asking, completion, export, of_kind, post, span, span_id

JSON = {"Content-Type": "application/json"}
PROTOBUF = {"Content-Type": "application/x-protobuf"}


def tree(turn):
    names = {step["id"]: step["name"] for step in turn["steps"]}
    return [(step["kind"], step["name"], names.get(step["parent_id"])) for step in turn["steps"][1:]]


def test_late_spans_of_the_real_sdk_nest_under_their_own_turn_children_first(shared_server, held):
    agent = held(tap={"openai": "http://127.0.0.1:1"})
    turn, later = agent.turn("One"), agent.turn("Two")
    root = turn["agent_name"]
    headers = {"Authorization": f"Bearer {agent.tap.rpartition('/')[2]}"}
    exporter = OTLPSpanExporter(f"{shared_server.url}/v1/traces", headers=headers, compression=Compression.Gzip)
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    start = provider.get_tracer("test").start_as_current_span
    usage = {"gen_ai.usage.input_tokens": 31, "gen_ai.usage.output_tokens": 9}

    planner = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "planner", **usage}
    with start("invoke_agent planner", extract({"traceparent": turn["traceparent"]}), attributes=planner):
        with start("chat", attributes={"gen_ai.operation.name": "chat", "gen_ai.request.model": "m", **usage}):
            pass
        assert tree(shared_server.get(f"/turns/{turn['id']}")) == [("model", "m", root)]
        with pytest.raises(KeyError), start("read the cache"):
            raise KeyError("city")
    provider.shutdown()

    merged = shared_server.get(f"/turns/{turn['id']}")
    assert tree(merged) == [
        ("agent", "planner", root),
        ("model", "m", "planner"),
        ("other", "read the cache", "planner"),
    ]
    assert merged["steps"][3]["error"] == "KeyError: 'city'"
    assert merged["usage"] == {"input_tokens": 31, "output_tokens": 9}
    assert tree(shared_server.get(f"/turns/{later['id']}")) == []


@pytest.mark.xdist_group("ag-ui")
@pytest.mark.slow
def test_an_instrumented_agents_tool_is_one_step_and_its_tokens_count_once(shared_server, tmp_path):
    port = free_port()
    agent_id = shared_server.add_agent("pydantic", url=f"http://127.0.0.1:{port}", protocol="ag-ui")
    endpoint = shared_server.get(f"/agents/{agent_id}/tracing")["url"]

    with running("ag-ui", tmp_path, {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint}, port):
        sent = shared_server.say(shared_server.conversation(agent_id), "What is the weather?")
        turn = eventually(lambda: len(of_kind(now := shared_server.get(f"/turns/{sent['id']}"), "agent")) > 1 and now)

    assert tree(turn) == [
        ("agent", "reference", "pydantic"),
        ("model", "scripted", "reference"),
        ("tool", "get_weather", "reference"),
        ("model", "scripted", "reference"),
    ]
    assert of_kind(turn, "tool")[0]["id"] == next(p["step_id"] for p in turn["parts"] if p["kind"] == "tool_call")
    assert "You are a scripted reference agent." in json.dumps(of_kind(turn, "model")[0]["request"]["system"])
    assert turn["usage"] == {"input_tokens": 31, "output_tokens": 9}
    assert tree(shared_server.get(f"/turns/{sent['id']}", brief=True)) == tree(turn)


def test_openinference_spans_read_as_a_conversation(shared_server, held):
    turn = held().turn("Hello")
    llm = {
        "openinference.span.kind": "LLM",
        "llm.model_name": "gpt-4o-mini",
        "llm.invocation_parameters": '{"temperature": 0.2}',
        "llm.input_messages.0.message.role": "system",
        "llm.input_messages.0.message.content": "Be brief.",
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "look",
        "llm.tools.0.tool.json_schema": '{"name": "look"}',
        "llm.token_count.prompt": 1000,
        "llm.token_count.completion": 100,
        "http.request.header.authorization": "Bearer abc",
    }
    tool = {"openinference.span.kind": "TOOL", "tool.name": "look", "input.value": '{"a": 1}', "output.value": "seen"}
    check = {"openinference.span.kind": "GUARDRAIL"}
    spans = [span(turn["trace_id"], n, "x", attributes=each) for n, each in enumerate([llm, tool, check], 1)]

    for _ in range(2):  # as an exporter that missed the answer would
        body = gzip.compress(json.dumps(export(*spans)).encode())
        headers = {**JSON, "Content-Encoding": "gzip", "Authorization": f"Bearer {TOKEN}"}
        assert post(f"{shared_server.url}/v1/traces", content=body, headers=headers).json() == {}

    merged = shared_server.get(f"/turns/{turn['id']}")
    _, model, look, guardrail = merged["steps"]
    assert model["request"] == {
        "temperature": 0.2,
        "messages": [{"role": "system", "content": "Be brief."}],
        "tools": [{"name": "look"}],
    }
    assert model["response"] == {"messages": [{"role": "assistant", "tool_calls": [{"function": {"name": "look"}}]}]}
    assert model["attributes"]["http.request.header.authorization"] == "[redacted:AUTHORIZATION]"
    assert (look["kind"], look["request"], look["response"], guardrail["kind"]) == (
        "tool",
        {"a": 1},
        "seen",
        "guardrail",
    )
    assert merged["cost_usd"] == 0.00021


def test_a_call_seen_by_the_tap_and_in_spans_is_one_step(held, fake_agent):
    agent = held(tap={"openai": fake_agent(completion()).url})
    turn = agent.begin("Hello")
    chat = {"gen_ai.request.model": "gpt-4o-mini", "gen_ai.usage.input_tokens": 20, "gen_ai.usage.output_tokens": 4}
    spans = [
        span(turn["trace_id"], 1, "worker", attributes={"gen_ai.operation.name": "invoke_agent"}, seconds=60),
        span(turn["trace_id"], 2, "call_llm", 1, chat, seconds=60),
        span(turn["trace_id"], 3, "chat", 2, chat, seconds=60),
    ]

    post(f"{agent.tap}/chat/completions", json=asking("Hello"))
    post(f"{agent.tap}/v1/traces", json=export(*spans))

    ended = agent.finish(turn)
    assert tree(ended)[1:] == [("model", "gpt-4o-mini", "worker")]
    assert of_kind(ended, "model")[0]["request"] == asking("Hello")
    assert ended["usage"] == {"input_tokens": 20, "output_tokens": 4}


def test_an_agents_own_trace_is_placed_by_its_message(held):
    agent = held()
    paris, rome = agent.begin("About Paris"), agent.begin("About Rome")
    asked = {"gen_ai.operation.name": "chat", "gen_ai.input.messages": '[{"role": "user", "content": "About Rome"}]'}
    batches = [
        [span("a" * 32, 2, "chat", 1, asked), span("b" * 32, 3, "GET /health")],
        [span("a" * 32, 1, "handle"), span("c" * 32, 4, "unsure", attributes={"gen_ai.operation.name": "chat"})],
    ]
    paris, rome = agent.finish(paris), agent.finish(rome)

    for batch in batches:
        post(f"{agent.tap}/v1/traces", json=export(*batch))

    assert tree(agent.server.get(f"/turns/{paris['id']}")) == []
    assert tree(agent.server.get(f"/turns/{rome['id']}")) == [
        ("model", "chat", "handle"),
        ("other", "handle", rome["agent_name"]),
    ]


def test_spans_that_are_their_own_ancestors_hang_on_the_root(held):
    agent = held()
    turn = agent.turn("Hello")
    model = {"gen_ai.request.model": "m", "gen_ai.usage.input_tokens": 1}
    links = [(1, 1), (2, 3), (3, 2), (4, 5), (5, 6), (6, 4)]
    spans = [span(turn["trace_id"], own, "s", parent, model if own < 4 else None) for own, parent in links]
    impostor = span(turn["trace_id"], turn["steps"][0]["id"], "impostor", 1)

    assert post(f"{agent.tap}/v1/traces", json=export(*spans, impostor)).status_code == 200

    steps = agent.server.get(f"/turns/{turn['id']}")["steps"]
    parents = {step["id"]: step["parent_id"] for step in steps}
    assert steps[0] == turn["steps"][0]
    assert {span_id(1), span_id(4), span_id(5), span_id(6)} <= parents.keys()
    for at in parents:
        for _ in steps:
            at = parents.get(at)
        assert at is None


def test_past_the_trace_limit_the_latest_steps_are_whole_and_those_between_keep_their_outline(held):
    agent = held(limits={"trace_bytes": 20_000})
    turn = agent.turn("Hello")
    spans = [span(turn["trace_id"], n, f"s{n}", attributes={"input.value": f"{n}" * 12_000}) for n in range(1, 6)]

    for some in (spans[:2], spans[2:], spans[4:]):
        post(f"{agent.tap}/v1/traces", json=export(*some))

    steps = {step["name"]: step for step in agent.server.get(f"/turns/{turn['id']}")["steps"][1:]}
    assert [steps[f"s{n}"]["request"] for n in range(1, 6)] == ["1" * 12_000, None, None, None, "5" * 12_000]
    assert "raise limits.trace_bytes" in steps["s2"]["attributes"]["greenroom.note"]


BAD_EXPORTS = {
    "not protobuf": (PROTOBUF, lambda: b"\xff\xff\xff", 400),
    "not JSON": (JSON, lambda: b"{", 400),
    "not UTF-8": (JSON, lambda: b'"\xff"', 400),
    "a list": (JSON, lambda: b"[]", 400),
    "wrong types": (JSON, lambda: b'{"resourceSpans": [{"scopeSpans": [{"spans": [7]}]}]}', 400),
    "no ids": (JSON, lambda: json.dumps(export({"name": "x"})), 400),
    "too deep": (JSON, lambda: b"[" * 100_000, 400),
    "not gzip": ({**JSON, "Content-Encoding": "gzip"}, lambda: b"{}", 400),
    "gzip cut short": ({**JSON, "Content-Encoding": "gzip"}, lambda: gzip.compress(b"{}")[:-4], 400),
    "oversized": (PROTOBUF, lambda: bytes(16_000_001), 413),
    "oversized once inflated": (
        {**PROTOBUF, "Content-Encoding": "gzip"},
        lambda: gzip.compress(bytes(17_000_000)),
        413,
    ),
    "another type": ({"Content-Type": "text/plain"}, lambda: b"", 415),
    "a wrong key": ({**JSON, "Authorization": "Bearer wrong"}, lambda: b"{}", 401),
}


@pytest.mark.parametrize("case", BAD_EXPORTS)
def test_a_bad_export_is_refused_with_a_reason(shared_server, case):
    headers, body, status = BAD_EXPORTS[case]

    headers = {"Authorization": f"Bearer {TOKEN}", **headers}
    reply = post(f"{shared_server.url}/v1/traces", content=body(), headers=headers)

    assert reply.status_code == status
    assert reply.json()["detail"].endswith(".")
