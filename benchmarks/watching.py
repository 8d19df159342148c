"""What an agent's model call takes longer because the code inside its process reports it to a chat."""

import json
import statistics
import urllib.request
from collections.abc import Iterator
from typing import Any

from benchmarks.harness import SIGNED, Result, greenroom, scratch, scripted_model

_TURNS = 20
_CALLS = 10
_AGENT = """
import json, time, httpx

client = httpx.Client(trust_env=False)

def timed(url):
    body = {{"model": "gpt-4o-mini", "stream": True, "messages": [{{"role": "user", "content": "2x10"}}]}}
    started = time.perf_counter()
    client.post(url, json=body).raise_for_status()
    taken = (time.perf_counter() - started) * 1000
    time.sleep(0.01)
    return taken

def reply(message):
    return json.dumps([[timed("{model}/chat/completions"), timed("{model}/unwatched")] for _ in range({calls})])
"""


def _post(url: str, body: object) -> Any:
    request = urllib.request.Request(url, json.dumps(body).encode(), {**SIGNED, "Content-Type": "application/json"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        return json.load(response)


def measure() -> Iterator[Result]:
    with scratch() as folder, scripted_model(folder) as model:
        (folder / "timer.py").write_text(_AGENT.format(model=model, calls=_CALLS))
        (folder / "greenroom.yaml").write_text("agents:\n  bot: {python: 'timer:reply'}\n")
        with greenroom(folder) as (server, _):
            chat = _post(f"{server}/api/v1/conversations", {"agent_id": "bot"})["id"]
            url = f"{server}/api/v1/conversations/{chat}/turns?wait=true"
            turns = [_post(url, {"text": "Go"}) for _ in range(_TURNS)]
    watched, unwatched = map(statistics.median, zip(*(p for t in turns for p in json.loads(t["text"])), strict=True))
    seen = sum(step["kind"] == "model" and bool(step.get("duration_ms")) for turn in turns for step in turn["steps"])
    added, calls = watched - unwatched, _TURNS * _CALLS
    measured = f"{added:.1f} ms ({watched:.1f} against {unwatched:.1f}), {seen} of {calls} calls seen"
    yield Result("added by watching a model call", measured, "at most 2 ms", added <= 2 and seen == calls)
