"""What the benchmarks share: results, child processes and peers."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

TOKEN = "token-for-benchmarks"
SIGNED = {"Authorization": f"Bearer {TOKEN}"}
GREENROOM = [sys.executable, "-m", "greenroom"]
CACHE = Path(os.environ.get("GREENROOM_AGENT_CACHE", Path.home() / ".cache" / "greenroom-agents")) / "peers"
_NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "NO_GCE_CHECK": "true",
    "PROMPTFOO_DISABLE_TELEMETRY": "1",
    "PROMPTFOO_DISABLE_UPDATE": "1",
    "PROMPTFOO_DISABLE_SHARING": "1",
    "PROMPTFOO_DISABLE_REMOTE_GENERATION": "1",
}
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Result:
    what: str
    measured: str
    goal: str
    met: bool


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def environment(folder: Path) -> dict[str, str]:
    """A home of its own, where ADK also finds its refusal of telemetry."""
    (folder / ".adk").mkdir(exist_ok=True)
    (folder / ".adk" / "config.json").write_text('{"telemetry": false}')
    kept = {
        name: value for name, value in os.environ.items() if not name.startswith(("GREENROOM_", "OTEL_", "GOOGLE_"))
    }
    return {
        **kept,
        **_NO_TELEMETRY,
        "HOME": str(folder),
        "GREENROOM_HOME": str(folder / "data"),
        "GREENROOM_TOKEN": TOKEN,
    }


@contextmanager
def running(
    command: Sequence[object], folder: Path, env: Mapping[str, str] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    with (folder / "output.log").open("ab") as log:
        child = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env={**environment(folder), **(env or {})},
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield child
    finally:
        with suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def wait_for(url: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError), _direct.open(urllib.request.Request(url, headers=SIGNED), timeout=seconds) as response:
            response.read()
            return
        time.sleep(0.01)
    raise TimeoutError(f"{url} did not answer")


@contextmanager
def greenroom(folder: Path) -> Iterator[tuple[str, int]]:
    """Its address and its process id."""
    port = free_port()
    with running([*GREENROOM, "--no-browser", "--port", port], folder) as child:
        wait_for(f"http://127.0.0.1:{port}/api/v1/agents")
        yield f"http://127.0.0.1:{port}", child.pid


@contextmanager
def scripted_model(folder: Path) -> Iterator[str]:
    port = free_port()
    with running([sys.executable, Path(__file__).with_name("scripted_model.py"), port], folder):
        wait_for(f"http://127.0.0.1:{port}/v1/models")
        yield f"http://127.0.0.1:{port}/v1"


def resident_mb(pid: int) -> float:
    """Of the process and all that it started."""
    rows = subprocess.check_output(["ps", "-A", "-o", "pgid=,rss="], text=True).splitlines()
    return sum(int(row.split()[1]) for row in rows if int(row.split()[0]) == pid) / 1024


def python_peer(name: str, *packages: str) -> Path:
    """The bin folder of an environment that has them, installed once."""
    home = CACHE / name
    if not (home / "installed").exists():
        shutil.rmtree(home, ignore_errors=True)
        subprocess.run(["uv", "venv", "--quiet", "--no-project", "--python", sys.executable, home], check=True)
        subprocess.run(
            ["uv", "pip", "install", "--quiet", "--compile-bytecode", "--python", home, *packages], check=True
        )
        (home / "installed").touch()
    return home / "bin"
