"""Drives the host over its pipes, in Greenroom's interpreter or in a framework's own environment."""

import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
import uuid
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from tests.support import forks

ROOT = Path(__file__).parents[2]
INSIDE = ROOT / "src/greenroom/processes/inside/python"
EXAMPLES = ROOT / "examples/objects"
FRAMEWORKS = sorted(path.parent.name for path in EXAMPLES.glob("*/agent.py"))
LAST_KINDS = ("loaded", "stale", "done", "failed", "cancelled", "status")
NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "AGNO_TELEMETRY": "false",
    "OTEL_SDK_DISABLED": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
    "DO_NOT_TRACK": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
}


def interpreter_of(framework):
    """The Python of an environment with the example's requirements, made on first use and kept."""
    cache = Path(os.environ.get("GREENROOM_AGENT_CACHE") or Path.home() / ".cache/greenroom-agents")
    home, wanted = cache / f"object-{framework}", EXAMPLES / framework / "requirements.txt"
    python, installed = home / "bin/python", home / "requirements.txt"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{home}.lock"):
        if not (python.exists() and installed.exists() and installed.read_bytes() == wanted.read_bytes()):
            subprocess.run(["uv", "venv", "-q", "--clear", "--python", sys.executable, home], check=True)
            install = ["uv", "pip", "install", "-q", "--compile-bytecode", "--python", python, "-r", wanted]
            subprocess.run(install, check=True)
            shutil.copy(wanted, installed)
    return python


def environment(model=None, **extra):
    """Nothing of the developer's keys, proxies or tracing settings gets in."""
    kept = {name: os.environ[name] for name in ("PATH", "HOME", "LANG") if name in os.environ}
    address = {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "sk-test"} if model else {}
    return {**kept, **NO_TELEMETRY, **address, "PYTHONPATH": str(INSIDE), **extra}


def _pipe():
    reading, writing = os.pipe()
    return os.fdopen(reading), os.fdopen(writing, "w")


class Exchange:
    """One request, and the messages about it."""

    def __init__(self, host):
        self.id = uuid.uuid4().hex
        self.messages = []
        self.arriving = queue.SimpleQueue()
        self._host = host

    def until(self, *kinds):
        while not self.messages or self.messages[-1]["kind"] not in (*kinds, *LAST_KINDS, "exit"):
            try:
                self.messages.append(self.arriving.get(timeout=120))
            except queue.Empty:
                raise AssertionError(f"The host went silent after {self.messages}\n{self._host.output}") from None
        return self

    def of(self, kind):
        return [message for message in self.messages if message["kind"] == kind]

    @property
    def end(self):
        return self.until().messages[-1]

    def done(self):
        assert self.end["kind"] == "done", f"{self.end.get('traceback')}\n{self.end}\n{self._host.output}"
        return self

    @property
    def text(self):
        return "".join(message["piece"] for message in self.of("text"))

    @property
    def printed(self):
        return [message["text"] for message in self.of("print")]

    @property
    def history(self):
        return self.of("history")[-1]["history"]

    @property
    def tokens(self):
        usages = {message["key"]: message["usage"] for message in self.of("usage")}.values()
        return sum(usage["input_tokens"] for usage in usages), sum(usage["output_tokens"] for usage in usages)


class Host:
    """A context manager for one process. `output` is what it wrote outside any request.

    Given a `preloaded` interpreter, it is a fork of that, and does not import its framework again.
    """

    def __init__(self, target, folder, *, python=sys.executable, context=None, env=None, preloaded=None):
        self.output = ""
        self._exchanges = {}
        (stdin, self.requests), (self._messages, stdout), (self._output, stderr) = _pipe(), _pipe(), _pipe()
        names, env = [target, *([context] if context else [])], env or environment()
        with stdin, stdout, stderr:
            if preloaded and forks.CAN_FORK:
                command = [python, "-m", "greenroom_host", *names]
                self.process = forks.Fork(preloaded, command, folder, env, (stdin, stdout, stderr))
            else:
                command = [python, "-u", INSIDE / "greenroom_host.py", *names]
                self.process = subprocess.Popen(
                    command, cwd=folder, env=env, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
                )
        self._readers = [threading.Thread(target=read, daemon=True) for read in (self._read, self._read_output)]
        for reader in self._readers:
            reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        for reader in self._readers:
            reader.join(5)
        for pipe in (self.requests, self._messages, self._output):
            pipe.close()
        self.process.wait()

    def ask(self, kind, **fields):
        exchange = Exchange(self)
        self._exchanges[exchange.id] = exchange
        self._write({"kind": kind, "id": exchange.id, **fields})
        return exchange

    def load(self):
        return self.ask("load").end

    def start(self, text="", **fields):
        traceparent = f"00-{uuid.uuid4().hex}-{uuid.uuid4().hex[:16]}-01"
        return self.ask("turn", **{"text": text, "conversation_id": "c1", "traceparent": traceparent, **fields})

    def turn(self, text="", **fields):
        """A turn that must succeed."""
        return self.start(text, **fields).done()

    def cancel(self, exchange):
        self._write({"kind": "cancel", "id": exchange.id})
        return exchange.end

    def _write(self, request):
        print(json.dumps(request), file=self.requests, flush=True)

    def _read(self):
        for line in self._messages:
            if marked := line.partition("\x1e")[2]:
                message = json.loads(marked)
                self._exchanges[message.pop("id")].arriving.put(message)
        for exchange in list(self._exchanges.values()):
            exchange.arriving.put({"kind": "exit", "status": self.process.wait()})

    def _read_output(self):
        for line in self._output:
            self.output += line
