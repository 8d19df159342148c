"""From launch until the page and the list of agents answer, and memory when idle, beside three other playgrounds."""

import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import GREENROOM, TOKEN, Result, free_port, python_peer, resident_mb, running, scratch, wait_for

_RUNS = 9
_SETTLE_S = 2
_FILES = {
    "greenroom.yaml": "agents:\n  echo:\n    url: http://127.0.0.1:9/v1\n",
    "adk/echo/__init__.py": "from . import agent\n",
    "adk/echo/agent.py": "from google.adk.agents import Agent\nroot_agent = Agent(name='echo', model='none')\n",
    "devui/echo/__init__.py": "from agent_framework import Agent\nagent = Agent(client=None, name='echo')\n",
    "app.py": "import chainlit as cl\n@cl.on_message\nasync def echo(m):\n    await cl.Message(m.content).send()\n",
}


@dataclass(frozen=True)
class _Program:
    #: The port is added at the end.
    command: Sequence[object]
    paths: Sequence[str]
    #: Asked for before memory is read, so that what loads late is counted.
    later: Sequence[str] = ()


def _programs() -> dict[str, _Program]:
    devui = python_peer("devui", "agent-framework-devui==1.0.0b261112") / "devui"
    adk = python_peer("adk", "google-adk==2.17.1") / "adk"
    chainlit = python_peer("chainlit", "chainlit==2.12.0") / "chainlit"
    return {
        "Greenroom": _Program(
            [*GREENROOM, "--no-browser", "--port"], ["/", "/api/v1/agents"], ["/api/v1/conversations"]
        ),
        "DevUI": _Program([devui, "devui", "--no-open", "--auth-token", TOKEN, "--port"], ["/", "/v1/entities"]),
        "adk web": _Program([adk, "web", "adk", "--no-reload", "--port"], ["/dev-ui/", "/list-apps"]),
        "Chainlit": _Program([chainlit, "run", "app.py", "--headless", "--port"], ["/", "/project/settings"]),
    }


def _launch(program: _Program, folder: Path) -> tuple[float, float]:
    port, started = free_port(), time.perf_counter()
    with running([*program.command, port], folder) as child:
        for path in program.paths:
            wait_for(f"http://127.0.0.1:{port}{path}")
        seconds = time.perf_counter() - started
        for path in program.later:
            wait_for(f"http://127.0.0.1:{port}{path}")
        time.sleep(_SETTLE_S)
        return seconds, resident_mb(child.pid)


def measure() -> Iterator[Result]:
    programs = _programs()
    with scratch() as folder:
        for name, text in _FILES.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        # Taking turns spreads the machine's drift evenly. The first round warms the caches.
        rounds = [{name: _launch(program, folder) for name, program in programs.items()} for _ in range(_RUNS + 1)][1:]
    for index, what, unit, goal in ((0, "launch", "s", 0.7), (1, "idle memory", "MB", 1.0)):
        medians = {name: statistics.median(each[name][index] for each in rounds) for name in programs}
        ratio = medians["Greenroom"] / min(value for name, value in medians.items() if name != "Greenroom")
        figures = ", ".join(f"{name} {value:.3g} {unit}" for name, value in medians.items())
        yield Result(what, f"{ratio:.2f} of the best peer ({figures})", f"at most {goal}", ratio <= goal)
