"""Child processes: what they inherit, and how one is stopped with all that it started."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

_OWN_SECRETS = ("GREENROOM_TOKEN", "GREENROOM_SECRET_KEY", "GREENROOM_DATABASE_URL", "GREENROOM_OIDC_CLIENT_SECRET")


def child_environment() -> dict[str, str]:
    """This process's own, without Greenroom's secrets."""
    return {name: value for name, value in os.environ.items() if name not in _OWN_SECRETS}


def stop_tree(process: subprocess.Popen[bytes], grace_s: float = 0) -> None:
    """For a process that leads its own session. With `grace_s` it is asked first, which Windows cannot do."""
    with suppress(OSError):  # nothing is left of it
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(process.pid)], capture_output=True)
        else:
            deadline = time.monotonic() + grace_s
            if grace_s:
                os.killpg(process.pid, signal.SIGTERM)
            while time.monotonic() < deadline:
                time.sleep(0.02)
                os.killpg(process.pid, 0)
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


class Watchdog:
    """Stops the tree of a process that leads its own session, if Greenroom is killed outright: a pipe then closes."""

    def __init__(self, pid: int) -> None:
        self._shell: subprocess.Popen[bytes] | None = None
        if sys.platform != "win32":
            script = f"read _; kill -s TERM -- -{pid} && sleep 1 && kill -s KILL -- -{pid}"
            quiet = subprocess.DEVNULL
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", script], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
            )

    def dismiss(self) -> None:
        if self._shell:
            self._shell.kill()
            self._shell.communicate()
