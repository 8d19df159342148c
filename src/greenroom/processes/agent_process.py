"""Starts a user's program, keeps its output, and stops its whole tree."""

import os
import queue
import re
import shlex
import shutil
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from greenroom.core.errors import InputError
from greenroom.core.secrets.known import Secrets
from greenroom.core.secrets.lines import PrivateKeyLines
from greenroom.core.values import Value, timestamp
from greenroom.processes.children import Watchdog, stop_tree

_KEPT_LINES = 2000
_LONGEST_LINE = 65536
_SHOWN_CHARS = 4000
_GRACE_S = 3
_MARK = b"\0greenroom has read this far\n"
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class OutputLine(Value):
    at: str
    text: str


class AgentProcess:
    def __init__(
        self,
        command: str | Sequence[str],
        environment: Mapping[str, str],
        folder: str | None,
        secrets: Secrets,
        on_line: Callable[[str], None] = lambda _: None,
        on_exit: Callable[[int], None] = lambda _: None,
        on_message: Callable[[bytes], None] | None = None,
    ) -> None:
        """A string is run by the shell. `on_exit` is for an exit that `stop` did not cause.

        With `on_message`, standard input and output carry messages, a line each, and only standard error is output.
        """
        self.folder = folder
        self.longest_message = _LONGEST_LINE
        self._command = command if isinstance(command, str) else shlex.join(command)
        self.secrets = secrets
        self._lines: deque[tuple[str, str]] = deque(maxlen=_KEPT_LINES)
        self._unread: deque[str] = deque(maxlen=_KEPT_LINES)
        self._stopping = False
        self._stop_lock = threading.Lock()
        #: Null while it runs; negative for the signal that ended it.
        self.exit_status: int | None = None
        self._marks: queue.SimpleQueue[threading.Event] = queue.SimpleQueue()
        self._writing = threading.Lock()
        output, into_output = os.pipe()
        self._output, self._into_output = os.fdopen(output, "rb"), os.fdopen(into_output, "wb", buffering=0)
        try:
            self._process = subprocess.Popen(
                # On Windows `npm` is `npm.cmd`, which only a look-up finds.
                command if isinstance(command, str) else [shutil.which(command[0]) or command[0], *command[1:]],
                shell=isinstance(command, str),
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE if on_message else subprocess.DEVNULL,
                stdout=subprocess.PIPE if on_message else into_output,
                stderr=into_output,
                start_new_session=True,
            )
        except OSError as error:
            self._output.close()
            self._into_output.close()
            raise InputError(f"Cannot start `{self.command}` ({error.strerror}). Check the command.") from None
        self._watchdog = Watchdog(self._process.pid)
        self._readers = [threading.Thread(target=self._read, args=(on_line,), daemon=True)]
        if on_message:
            self._readers.append(threading.Thread(target=self._read_messages, args=(on_message,), daemon=True))
        for reader in self._readers:
            reader.start()
        threading.Thread(target=self._wait, args=(on_exit,), daemon=True).start()

    @property
    def command(self) -> str:
        return self.secrets.redactor().text(self._command)

    def output(self, lines: int) -> list[OutputLine]:
        """Masked on reading, since a key may be printed before the tap has seen it."""
        redactor = self.secrets.redactor()
        return [OutputLine(at=at, text=redactor.text(text)[:_SHOWN_CHARS]) for at, text in list(self._lines)[-lines:]]

    def new_output(self) -> list[str]:
        """The lines since the last time that this was asked."""
        redactor = self.secrets.redactor()
        return [redactor.text(self._unread.popleft())[:_SHOWN_CHARS] for _ in range(len(self._unread))]

    def last_output(self) -> str:
        return "\n".join(line.text for line in self.output(20)) or "(none)"

    def send(self, message: bytes) -> None:
        assert self._process.stdin
        with self._writing, suppress(OSError, ValueError):  # it has ended, which `on_exit` tells
            self._process.stdin.write(message + b"\n")
            self._process.stdin.flush()

    def read_all_output(self) -> None:
        """Returns once what the program has written so far is among its lines."""
        self._marks.put(reached := threading.Event())
        with suppress(OSError, ValueError):
            self._into_output.write(_MARK)
            reached.wait(1)

    def stop(self, grace_s: float = _GRACE_S) -> None:
        """Asks first, then insists. Children are stopped even if the command itself has ended."""
        with self._stop_lock:
            if self._stopping:
                return
            self._stopping = True
            stop_tree(self._process, grace_s)
            self.exit_status = self._process.returncode
            self._watchdog.dismiss()

    def _read(self, on_line: Callable[[str], None]) -> None:
        private_keys = PrivateKeyLines()
        with self._output as pipe:
            while whole_line := pipe.readline(_LONGEST_LINE):
                if line := whole_line.removesuffix(_MARK):
                    self._keep(
                        private_keys.masked(_COLOURS.sub("", line.decode(errors="replace")).rstrip("\r\n")), on_line
                    )
                if line != whole_line and not self._marks.empty():
                    self._marks.get().set()

    def _keep(self, text: str, on_line: Callable[[str], None]) -> None:
        self._lines.append((timestamp(), text[: 2 * _SHOWN_CHARS]))
        self._unread.append(self._lines[-1][1])
        with suppress(OSError):  # a closed terminal must not block the agent on a full pipe
            on_line(self.secrets.redactor().text(text))

    def _read_messages(self, on_message: Callable[[bytes], None]) -> None:
        """A message that is too long comes without its line end."""
        assert self._process.stdout
        with self._process.stdout as pipe:
            # The limit may be raised while this waits for the next message.
            while pipe.peek(1):  # type: ignore[attr-defined]
                on_message(pipe.readline(self.longest_message))

    def _wait(self, on_exit: Callable[[int], None]) -> None:
        status = self._process.wait()
        self._into_output.close()
        if self._process.stdin:
            with self._writing, suppress(OSError):
                self._process.stdin.close()
        # Its last words come first, unless a child of its own holds the pipe open.
        for reader in self._readers:
            reader.join(1)
        self.exit_status = status
        if not self._stopping:
            on_exit(status)


def describe_exit(status: int) -> str:
    return f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
