"""From a saved edit to the next reply, in each framework, beside a fresh run of the script and other reloaders."""

import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

import httpx

from benchmarks.harness import (
    GREENROOM,
    SIGNED,
    Result,
    environment,
    free_port,
    python_peer,
    running,
    scratch,
    wait_for,
)
from tests.inside.hosting import EXAMPLES, FRAMEWORKS, NO_TELEMETRY, interpreter_of
from tests.inside.scripted_model import ScriptedModel

_EDITS = 3
_GOAL = 0.2
_PEER_PATIENCE_S = 60
#: One message through the framework's own entry point.
_SCRIPTS = {
    "adk": "from google.adk.runners import InMemoryRunner\nasyncio.run(InMemoryRunner(agent).run_debug('Hi'))",
    "agent_framework": "async def ask(): await agent.run('Hi')\nasyncio.run(ask())",
    "agno": "agent.run('Hi')",
    "langchain": "agent.invoke({'messages': ['Hi']}, context=context())",
    "openai_agents": "from agents import Runner\nRunner.run_sync(agent, 'Hi', context=context())",
    "pydantic_ai": "agent.run_sync('Hi', deps=context())",
    "strands": "agent('Hi')",
}
_LANGGRAPH = ("langgraph-cli[inmem]==0.4.40", "langgraph-api==0.16.7", "langgraph-runtime-inmem==0.36.7")
_LANGGRAPH_OFFLINE = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "1"}
_numbers = count()


class _Project:
    """A framework's example, whose prompt gets a new number with each edit."""

    def __init__(self, framework: str, folder: Path, model: ScriptedModel, file: str = "agent.py") -> None:
        self.folder = folder
        self.variables = {**NO_TELEMETRY, "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "sk-test"}
        self.source = (EXAMPLES / framework / "agent.py").read_text()
        self._model = model
        self._file = folder / file
        self._file.parent.mkdir(parents=True, exist_ok=True)

    def edit(self) -> str:
        prompt = f"You are clerk {next(_numbers)}."
        self._file.write_text(self.source.replace("You are the clerk.", prompt))
        return prompt

    def seconds(self, ask: Callable[[], object], pause_s: float, *, may_lag: bool = False) -> float:
        """The median, each time until a reply for which the model has had the edited prompt."""
        times = []
        for _ in range(_EDITS):
            time.sleep(pause_s)
            self._model.requests.clear()
            started, prompt = time.perf_counter(), self.edit()
            while True:
                with suppress(*[httpx.HTTPError] * may_lag):
                    ask()
                    if prompt in str(self._model.requests):
                        break
                if not may_lag or time.perf_counter() > started + _PEER_PATIENCE_S:
                    raise RuntimeError(f"The edit did not reach the model. See {self.folder / 'output.log'}.")
                time.sleep(0.05)
            times.append(time.perf_counter() - started)
        return statistics.median(times)


def _post(client: httpx.Client, path: str, body: object) -> httpx.Response:
    return client.post(path, json=body).raise_for_status()


def _client(port: int, **headers: str) -> httpx.Client:
    return httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=120, trust_env=False)


def _afresh(framework: str, project: _Project) -> float:
    command = [str(interpreter_of(framework)), "-B", "-c", f"from agent import *\n{_SCRIPTS[framework]}"]
    variables = environment(project.folder) | project.variables
    return project.seconds(
        lambda: subprocess.run(command, cwd=project.folder, env=variables, check=True, capture_output=True), 0
    )


def _in_greenroom(framework: str, project: _Project, pause_s: float) -> float:
    (project.folder / ".venv").symlink_to(interpreter_of(framework).parents[1])
    port = free_port()
    command = [*GREENROOM, "agent:agent", "--context", "agent:context", "--no-browser", "--port", port]
    with running(command, project.folder, project.variables), _client(port, **SIGNED) as client:
        wait_for(f"http://127.0.0.1:{port}/api/v1/agents")
        agent_id = client.get("/api/v1/project").json()["agent_id"]
        conversation = _post(client, "/api/v1/conversations", {"agent_id": agent_id}).json()["id"]

        def ask() -> None:
            turn = _post(client, f"/api/v1/conversations/{conversation}/turns?wait=true", {"text": "Hi"}).json()
            if turn["error"]:
                raise RuntimeError(turn["error"]["message"])

        ask()
        return project.seconds(ask, pause_s)


def _adk_web(folder: Path, model: ScriptedModel) -> str:
    project, port = _Project("adk", folder, model, "agents/shop/agent.py"), free_port()
    project.source += "\nroot_agent = agent\n"
    project.edit()
    command = [interpreter_of("adk").with_name("adk"), "web", "agents", "--reload_agents", "--port", port]
    with running(command, folder, project.variables), _client(port) as client:
        wait_for(f"http://127.0.0.1:{port}/list-apps")
        session = _post(client, "/apps/shop/users/user/sessions", {}).json()["id"]
        message = {"role": "user", "parts": [{"text": "Hi"}]}
        body = {"appName": "shop", "userId": "user", "sessionId": session, "newMessage": message}
        _post(client, "/run", body)
        # Bytecode is checked by whole seconds, so a quicker edit would never be seen.
        seconds = project.seconds(lambda: _post(client, "/run", body), 1.1, may_lag=True)
    return f"; adk web --reload_agents {seconds:.2f} s"


def _langgraph_dev(folder: Path, model: ScriptedModel) -> str:
    project, port = _Project("langchain", folder, model), free_port()
    project.edit()
    (folder / "langgraph.json").write_text('{"dependencies": ["."], "graphs": {"shop": "./agent.py:agent"}}')
    peer = python_peer("langgraph-dev", *_LANGGRAPH, "-r", str(EXAMPLES / "langchain" / "requirements.txt"))
    command = [peer / "langgraph", "dev", "--no-browser", "--allow-blocking", "--port", port]
    with running(command, folder, project.variables | _LANGGRAPH_OFFLINE), _client(port) as client:
        wait_for(f"http://127.0.0.1:{port}/ok")
        body = {"assistant_id": "shop", "input": {"messages": ["Hi"]}, "context": {"name": "Ada"}}
        _post(client, "/runs/wait", body)
        seconds = project.seconds(lambda: _post(client, "/runs/wait", body), 1.1, may_lag=True)
    return f"; langgraph dev {seconds:.2f} s"


def measure() -> Iterator[Result]:
    peers = {"adk": _adk_web, "langchain": _langgraph_dev}
    with ScriptedModel() as model:
        for framework in FRAMEWORKS:
            with scratch() as folder, scratch() as peers_folder:
                project = _Project(framework, folder, model)
                afresh = _afresh(framework, project)
                # The time that a person takes to read a reply and make an edit, in which the spare gets ready.
                ours = _in_greenroom(framework, project, pause_s=0.5 + 2 * afresh)
                peer = peers[framework](peers_folder, model) if framework in peers else ""
            measured = f"{ours / afresh:.2f} of running the script afresh: {ours:.2f} s against {afresh:.2f}{peer}"
            yield Result(
                f"saved edit to the next reply, {framework}", measured, f"at most {_GOAL}", ours / afresh <= _GOAL
            )
