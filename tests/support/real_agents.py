"""The agents of examples/agents, each started once for the session. Mark their tests with its `xdist_group`."""

import os
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest

from tests.support.isolation import unavailable
from tests.support.processes import eventually, free_port

EXAMPLES = Path(__file__).parents[2] / "examples" / "agents"
LITELLM_KEY = "sk-greenroom-test"
READY_AT = {
    "a2a": "/.well-known/agent-card.json",
    "a2a-03": "/.well-known/agent-card.json",
    "adk": "/list-apps",
    "ag-ui": "/ready",
    "cloudflare": "/__stats",
    "langgraph": "/ok",
    "litellm": "/health/liveliness",
    "llama": "/health",
    "vercel": "/__stats",
}


def ai_sdk_packages():
    """The `node_modules` of the Vercel example, which also holds the Node.js that they need."""
    subprocess.run([EXAMPLES / "vercel" / "start", "--install"], check=True)
    cache = Path(os.environ.get("GREENROOM_AGENT_CACHE") or Path.home() / ".cache/greenroom-agents")
    return cache / "vercel" / "node_modules"


def running(name, folder, env=None, port=None):
    """An instance of the test's own, for when it needs other settings or must stop the agent."""
    return serving(EXAMPLES / name / "start", READY_AT[name], folder / f"{name}.log", env, port)


@contextmanager
def serving(start, ready_at, log, env=None, port=None):
    """Runs a `start` script, and gives its origin once it answers at `ready_at`."""
    url = f"http://127.0.0.1:{port or free_port()}"
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"} | (env or {})
    with log.open("w") as output:
        command = [start, url.rpartition(":")[2]]
        child = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )

    def ready():
        if child.poll() is not None:
            unavailable(f"{start.parent.name} did not start:\n{log.read_text()[-2000:]}")
        with suppress(httpx.HTTPError):
            return client.get(url + ready_at).is_success
        return False

    try:
        with httpx.Client(trust_env=False) as client:
            eventually(ready, 600)
        yield url
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(child.pid, signal.SIGTERM)
            child.wait(5)
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


@pytest.fixture(scope="session")
def real_agent(tmp_path_factory):
    """`real_agent("llama")` gives its origin, as in http://127.0.0.1:PORT."""
    urls = {}
    with ExitStack() as stack:

        def url_of(name):
            if name not in urls:
                urls[name] = stack.enter_context(running(name, tmp_path_factory.mktemp(name)))
            return urls[name]

        yield url_of
