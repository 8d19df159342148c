"""Agents whose turns stay open while a test plays their model calls and spans."""

import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import httpx

from tests.support.fake_agent import Play, whole
from tests.support.processes import eventually

PLAIN_AGENT = Path(__file__).parents[2] / "examples/agents/plain-openai/agent.py"
PLAIN_PROMPT = "You are a geography tutor. Answer in one short sentence."
PYTHON = sys.executable


def completion(text="Paris.", model="gpt-4o-mini", tokens=(20, 4), **message):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": text, **message}}
    usage = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1], "total_tokens": sum(tokens)}
    return whole({"id": "c1", "object": "chat.completion", "model": model, "choices": [choice], "usage": usage})


def asking(message, system="Be brief.", **fields):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": message}]
    return {"model": "gpt-4o-mini", "messages": messages, **fields}


def post(url, **options):
    with httpx.Client(trust_env=False, verify=False, timeout=60) as client:
        return client.post(url, **options)


def of_kind(turn, kind):
    return [step for step in turn["steps"] if step["kind"] == kind]


@dataclass
class HeldAgent:
    """A REST agent that answers only once `finish` is called."""

    server: object
    fake: object
    gate: threading.Event
    id: str
    tap: str

    @classmethod
    def add(cls, server, fake_agent, name="bot", **settings):
        gate = threading.Event()
        fake = fake_agent(Play([gate, '{"output": "Done."}'], headers={"Content-Type": "application/json"}))
        agent_id = server.add_agent(name, url=fake.url, protocol="rest", **settings)
        return cls(server, fake, gate, agent_id, server.get(f"/agents/{agent_id}/tracing")["url"])

    def begin(self, text):
        self.gate.clear()
        before = len(self.fake.posts)
        turn = self.server.say(self.server.conversation(self.id), text, wait=False)
        eventually(lambda: len(self.fake.posts) > before)
        return {**turn, "traceparent": self.fake.posts[-1].headers["traceparent"]}

    def finish(self, turn):
        self.gate.set()
        return eventually(lambda: (now := self.server.get(f"/turns/{turn['id']}"))["status"] != "running" and now)

    def turn(self, text):
        turn = self.begin(text)
        return {**self.finish(turn), "traceparent": turn["traceparent"]}


def span(trace_id, number, name, parent=None, attributes=None, start=None, seconds=0.001, **fields):
    """In OTLP's JSON. `number` and `parent` are small integers, or ids."""
    start = time.time() if start is None else start
    values = {str: "stringValue", int: "intValue", float: "doubleValue"}
    return {
        "traceId": trace_id,
        "spanId": span_id(number),
        "parentSpanId": span_id(parent) if parent else "",
        "name": name,
        "startTimeUnixNano": str(int(start * 1e9)),
        "endTimeUnixNano": str(int((start + seconds) * 1e9)),
        "attributes": [{"key": k, "value": {values[type(v)]: v}} for k, v in (attributes or {}).items()],
        **fields,
    }


def span_id(number):
    return f"{number:016x}" if isinstance(number, int) else number


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}
