"""Starts real processes cheaply: `python -m ...` is forked from an interpreter that has made its imports already."""

import atexit
import json
import os
import re
import select
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

_PROGRAM = Path(__file__).parents[1] / "preloaded.py"
_ENVIRONMENT = dict(os.environ)
#: Variables that take effect when Python starts or a library is imported, which is too early for a fork.
_READ_AT_START = re.compile(r"(PYTHON|LC_|SSL_).*|LANG|LANGUAGE|TZ")
#: The system libraries of macOS do not survive a fork.
CAN_FORK = sys.platform == "linux"


class Preloaded:
    """An interpreter to fork from. `imports` is source for it to run; the default imports all of Greenroom."""

    def __init__(self, python, env, *imports):
        self.requests, theirs = socket.socketpair()
        with theirs:
            # Pipes, because Python notes at its start whether a stream can seek, and a fork's may not.
            self.process = subprocess.Popen(
                [python, _PROGRAM, str(theirs.fileno()), *imports],
                env=env,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )

    def close(self):
        with self.process:
            self.requests.close()


class Fork:
    """The part of `subprocess.Popen` that tests use."""

    def __init__(self, parent, command, folder, env, streams):
        self.args, self.returncode = command, None
        ours, theirs = socket.socketpair()
        with ours, theirs:
            socket.send_fds(parent.requests, [b"."], [each.fileno() for each in (theirs, *streams)])
            job = {"module": command[2], "arguments": command[3:], "folder": folder, "env": env}
            ours.sendall(json.dumps(job, default=os.fspath).encode() + b"\n")
            self._reports = ours.makefile("rb", buffering=0)
        try:
            self.pid = int(self._reports.readline())
        except (ValueError, ConnectionError):
            raise RuntimeError(parent.process.communicate(timeout=10)[1].decode()) from None

    def wait(self, timeout=None):
        if self.returncode is None:
            if not select.select([self._reports], [], [], timeout)[0]:
                raise subprocess.TimeoutExpired(self.args, timeout)
            with self._reports:
                self.returncode = int(self._reports.readline())
        return self.returncode

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            self.wait(0)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def start(command, folder, env, log, *, fresh=False):
    """A process in a session of its own that writes to `log`. A `fresh` one makes its own imports."""
    with Path(os.devnull).open() as nothing, log.open("w") as output:
        return _start(command, folder, env, (nothing, output, output), fresh)


def run(command, folder, env, input=""):
    """Like `subprocess.run`, with the output captured as text."""
    with TemporaryFile() as stdin, _text_file() as stdout, _text_file() as stderr:
        stdin.write(input.encode())
        stdin.seek(0)
        process = _start(command, folder, env, (stdin, stdout, stderr), fresh=False)
        try:
            process.wait()
        finally:
            process.kill()
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, process.returncode, stdout.read(), stderr.read())


def _text_file():
    return TemporaryFile("w+", encoding="utf-8")


def _start(command, folder, env, streams, fresh):
    starts_alike = _read_at_start(env) == _read_at_start(_ENVIRONMENT)
    if CAN_FORK and command[:2] == [sys.executable, "-m"] and starts_alike and not fresh:
        return Fork(_greenroom(), command, folder, env, streams)
    stdin, stdout, stderr = streams
    return subprocess.Popen(
        command, cwd=folder, env=env, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
    )


def _read_at_start(env):
    return {name: value for name, value in env.items() if _READ_AT_START.fullmatch(name)}


@cache
def _greenroom():
    preloaded = Preloaded(sys.executable, _ENVIRONMENT)
    atexit.register(preloaded.close)
    return preloaded
