"""Recording and replaying the tests of an OpenAI Agents SDK agent, and one very long turn."""

import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import GREENROOM, Result, environment, python_peer, scratch, scripted_model

_TESTS = 200
_REPLAYS = 3
_CALLS = 300
_PROMPT_BYTES = 300_000
_CLERK = '''
from agents import Agent, function_tool

@function_tool
def lookup(order: str) -> str:
    """Finds an order."""
    return f"Order {order} has shipped."

agent = Agent(name="clerk", instructions="You are a shop's clerk.", model="gpt-4o-mini", tools=[lookup])
'''
_WITH_VCRPY = f"""
import asyncio, os, pytest, vcr
from agents import Runner
from clerk import agent

loop = asyncio.new_event_loop()

def whole(message):
    return Runner.run_sync(agent, message)

def streamed(message):
    async def read():
        result = Runner.run_streamed(agent, message)
        async for _ in result.stream_events():
            pass
        return result
    return loop.run_until_complete(read())

run = globals()[os.environ["RUN"]]

@pytest.mark.parametrize("n", range({_TESTS}))
def test_orders(n):
    # Without the body, a changed prompt would pass.
    options = {{"record_mode": os.environ["RECORD_MODE"], "match_on": ["method", "uri", "body"]}}
    with vcr.use_cassette(f"{{run.__name__}}/{{n}}.yaml", **options):
        result = run(f"Orders {{n}} {{n + 1000}}, in 0 ms")
    assert [item.raw_item.name for item in result.new_items if item.type == "tool_call_item"] == ["lookup"] * 2
    assert f"Order {{n}} has shipped." in result.final_output
"""
_RESEARCHER = """
import json, os, pathlib, urllib.request

def reply(message):
    request = {"model": "gpt-4o-mini", "instructions": pathlib.Path("prompt.txt").read_text()}
    request["tools"] = [{"type": "function", "name": "lookup", "parameters": {"type": "object"}}]
    items = request["input"] = [{"role": "user", "content": message}]
    while True:
        url, headers = os.environ["OPENAI_BASE_URL"] + "/responses", {"Content-Type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(url, json.dumps(request).encode(), headers)) as response:
            [item] = json.load(response)["output"]
        if item["type"] == "message":
            return item["content"][0]["text"]
        output = f"Order {json.loads(item['arguments'])['order']} has shipped."
        items += [item, {"type": "function_call_output", "call_id": item["call_id"], "output": output}]
"""


class _Cost(NamedTuple):
    seconds: float
    #: Of the process and its children.
    cpu_seconds: float
    #: Of the largest of them.
    peak_mb: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} s of CPU"


def _run(command: Sequence[object], folder: Path, model: str, **variables: str) -> _Cost:
    """Both programs exit with an error unless every test passed."""
    variables |= {"OPENAI_BASE_URL": model, "OPENAI_API_KEY": "unused", "OPENAI_AGENTS_DISABLE_TRACING": "1"}
    with (log := folder / "run.log").open("wb") as output:
        started = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, command)), cwd=folder, env=environment(folder) | variables, stdout=output, stderr=output
        )
        _, child.returncode, usage = os.wait4(child.pid, 0)
    if child.returncode:
        raise RuntimeError(log.read_text()[-3000:])
    peak_mb = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return _Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, peak_mb)


def _write_test(path: Path, orders: Sequence[int], pause_ms: int, *more: str) -> None:
    steps = [
        f"send_user_message: Orders {' '.join(map(str, orders))}, in {pause_ms} ms",
        f"expect_text: {{contains: Order {orders[-2]} has shipped.}}",
        *more,
    ]
    path.write_text(f"name: {path.name}\nagent: bot\nsteps:\n" + "".join(f"  - {step}\n" for step in steps))


def _write_suite(folder: Path, pause_ms: int) -> Path:
    """Returns the Python that has the SDK."""
    python = python_peer("vcrpy", "openai-agents==0.30.0", "openai==3.76.1", "pytest", "vcrpy") / "python"
    (folder / "clerk.py").write_text(_CLERK)
    (folder / "greenroom.yaml").write_text(
        f"agents:\n  bot: {{python: 'clerk:agent', options: {{interpreter: '{python}'}}}}\n"
    )
    (folder / "suite").mkdir()
    for n in range(_TESTS):
        called = "expect_tool_call: {name: lookup, count: 2}"
        _write_test(folder / "suite" / f"{n}.greenroom.yaml", [n, n + 1000], pause_ms, called)
    return python


def _medians(rounds: Sequence[Sequence[_Cost]]) -> list[_Cost]:
    return [_Cost(*map(statistics.median, zip(*costs, strict=True))) for costs in zip(*rounds, strict=True)]


def replaying() -> Iterator[Result]:
    own = [*GREENROOM, "test", "suite"]
    ways = ("whole", "streamed")
    # Greenroom would take cassettes in its project for the agent's data, and look for edits to them at every turn.
    with scratch() as folder, scratch() as theirs:
        peer = [_write_suite(folder, 0), "-m", "pytest", "-q", "test_clerk.py"]
        (theirs / "clerk.py").write_text(_CLERK)
        (theirs / "test_clerk.py").write_text(_WITH_VCRPY)
        with scripted_model(folder) as model:
            _run([*own, "--record"], folder, model)
            for way in ways:
                _run(peer, theirs, model, RECORD_MODE="once", RUN=way)
        rounds = [
            (
                _run([*own, "--replay"], folder, model),
                *(_run(peer, theirs, model, RECORD_MODE="none", RUN=way) for way in ways),
            )
            for _ in range(_REPLAYS)
        ]
    ours, whole, streamed = _medians(rounds)
    ratio = whole.seconds / ours.seconds
    measured = (
        f"{ratio:.2f} times as fast as pytest with vcrpy ({ours}, against {whole}); "
        f"{streamed.seconds / ours.seconds:.2f} where that streams too ({streamed})"
    )
    yield Result(f"replaying {_TESTS} tests", measured, "at least 1.5 times", ratio >= 1.5)


def recording() -> Iterator[Result]:
    own = [*GREENROOM, "test", "suite", "--jobs", 8]
    with scratch() as folder, scripted_model(folder) as model:
        _write_suite(folder, 200)
        recorded, live = _run([*own, "--record"], folder, model), _run(own, folder, model)
    ratio = recorded.seconds / live.seconds
    measured = f"{ratio:.2f} times a live run ({recorded}, against {live})"
    yield Result(f"recording {_TESTS} tests", measured, "at most 1.3 times", ratio <= 1.3)


def _write_long_turn(folder: Path, calls: int) -> None:
    choose = random.Random(0).choices
    words = ["".join(choose("etaoinshrdlucmfwyp", k=length)) for length in choose(range(2, 10), k=5000)]
    lines = (" ".join(choose(words, k=12)) + ".\n" for _ in range(_PROMPT_BYTES // 50))
    (folder / "prompt.txt").write_text("".join(lines)[:_PROMPT_BYTES])
    (folder / "researcher.py").write_text(_RESEARCHER)
    (folder / "greenroom.yaml").write_text("agents:\n  bot: {python: 'researcher:reply'}\n")
    _write_test(folder / "long.greenroom.yaml", range(1, calls), 0)


def long_turn() -> Iterator[Result]:
    sizes, costs = [], []
    for calls in (_CALLS // 10, _CALLS):
        with scratch() as folder:
            _write_long_turn(folder, calls)
            with scripted_model(folder) as model:
                recorded = _run([*GREENROOM, "test", "--record"], folder, model)
            costs.append((recorded, _run([*GREENROOM, "test", "--replay"], folder, model)))
            sizes.append((folder / "long.recording.json").stat().st_size / 1e6)
    measured = f"{sizes[1]:.2f} MB, where the prompts alone are {_CALLS * _PROMPT_BYTES / 1e6:.0f} MB"
    yield Result(f"the recording of {_CALLS} calls", measured, "at most 2 MB", sizes[1] <= 2)
    for verb, short, long in zip(("recording", "replaying"), *costs, strict=True):
        slower, larger = long.cpu_seconds / short.cpu_seconds, long.peak_mb / short.peak_mb
        measured = f"{slower:.1f} times the CPU time ({long}), {larger:.1f} times the memory ({long.peak_mb:.0f} MB)"
        what = f"{verb} {_CALLS} calls, against {_CALLS // 10}"
        yield Result(what, measured, "at most 13 times", max(slower, larger) <= 13)
