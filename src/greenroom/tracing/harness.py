"""An agent's command behind a tap of its own, for a test run: live, recording or replaying."""

import asyncio
import logging
import secrets
import socket
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, contextmanager
from typing import Literal, Self
from urllib.parse import urlsplit

import uvicorn

from greenroom.core import addresses
from greenroom.core.agent import Target
from greenroom.core.errors import InputError
from greenroom.core.turn import Turn
from greenroom.protocols.network import Network
from greenroom.tracing import environment
from greenroom.tracing.app import TracingApp
from greenroom.tracing.inlet import Inlet, Secrets
from greenroom.tracing.memory import MemoryLedger
from greenroom.tracing.process import AgentProcess, describe_exit
from greenroom.tracing.recorded_call import RecordedCall
from greenroom.tracing.recording import Recording
from greenroom.tracing.upstream import KEY_PREFIX

_ALREADY_RUNS = (
    "%s is already running, so tests will not see its model calls. Stop it, and it is started behind the tap."
)
# The SDKs refuse to start without a key.
_REPLAY_KEYS = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "unused")


class Case:
    """One test's use of the agent."""

    def __init__(self, ledger: MemoryLedger, recording: Recording | None) -> None:
        self._ledger = ledger
        self.recording = recording
        #: For each replayed request that matched no recorded one, how it differs.
        self.mismatches: list[str] = []

    def turn(self, turn: Turn) -> AbstractAsyncContextManager[None]:
        return self._ledger.running(turn)

    async def traced(self, turn: Turn) -> Turn:
        return await self._ledger.traced(turn)


class Harness:
    def __init__(
        self,
        target: Target,
        network: Network,
        mode: Literal["live", "record", "replay"] = "live",
        recordings: Sequence[Recording] = (),
    ) -> None:
        """`recordings` answer what a replayed agent asks outside any test, as when it starts."""
        self._target = target
        self._mode = mode
        self._recordings = recordings
        self._ledger = MemoryLedger()
        self._key = KEY_PREFIX + secrets.token_urlsafe(24)
        inherited = environment.inherited(target.folder)
        masked = Secrets({**environment.secrets_in(inherited), self._key: "TAP_KEY"})
        masked.know(target)
        self._inlet = Inlet(
            self._ledger,
            masked,
            environment.upstreams_of(target.agent.tap, inherited),
            self._play if mode == "replay" else network,
            recorder=self._record if mode == "record" else None,
        )
        self._process: AgentProcess | None = None
        self._case: Case | None = None
        self._one_at_a_time = asyncio.Lock()
        self._starting = True
        self._start_up_calls: list[RecordedCall] = []
        self._start_up_mismatches: list[str] = []
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        try:
            await self._start()
        except BaseException:
            await self._stack.aclose()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    @asynccontextmanager
    async def case(self, recording: Recording | None = None) -> AsyncIterator[Case]:
        """Recorded cases take turns, so that every call, whatever it says, is known to be this one's."""
        case = Case(self._ledger, recording)
        if self._mode == "live":
            yield case
            return
        async with self._one_at_a_time:
            self._starting, self._case = False, case
            case.mismatches += self._start_up_mismatches
            if recording is not None:
                recording.calls += self._start_up_calls
            try:
                yield case
            finally:
                self._case = None

    def exit_report(self) -> str | None:
        process = self._process
        if process is None or process.exit_status is None:
            return None
        return f"`{process.command}` {describe_exit(process.exit_status)}. Its last output:\n{process.last_output()}"

    async def _start(self) -> None:
        name, agent = self._target.name, self._target.agent
        running = agent.url is not None and await listens(agent.url)
        if self._mode == "live" and (running or not agent.command):
            if agent.command:
                logging.getLogger("greenroom").warning(_ALREADY_RUNS, name)
            return
        if not agent.command:
            raise InputError(f"--{self._mode} starts the agent behind the tap. Set agents.{name}.command to do that.")
        if running:
            where = addresses.display(agent.url or "")
            raise InputError(f"Something already listens at {where}. Stop it: --{self._mode} must start {name} itself.")
        base = await self._stack.enter_async_context(_serving(TracingApp(self._open)))
        variables = environment.traced_environment(f"{base}/tap/{self._key}")
        if self._mode == "replay":
            variables |= {key: variables.get(key) or value for key, value in _REPLAY_KEYS.items()}
        self._process = AgentProcess(agent.command, variables, self._target.folder, self._inlet.secrets)
        self._stack.push_async_callback(asyncio.to_thread, self._process.stop)
        if agent.url:
            await self._wait_for(agent.url, self._process)

    async def _wait_for(self, url: str, process: AgentProcess) -> None:
        seconds = self._target.agent.limits.idle_timeout_s
        deadline = time.monotonic() + seconds
        while not await listens(url):
            if report := self.exit_report():
                raise InputError("\n".join([report, *self._start_up_mismatches]))
            if time.monotonic() > deadline:
                raise InputError(
                    f"`{process.command}` did not listen at {addresses.display(url)} within {seconds:g} s. Check the "
                    f"agent's url, or raise limits.idle_timeout_s. Its last output:\n{process.last_output()}"
                )
            await asyncio.sleep(0.05)

    async def _open(self, key: str, _: object) -> Inlet | None:
        return self._inlet if secrets.compare_digest(key.encode(), self._key.encode()) else None

    def _record(self, call: RecordedCall) -> None:
        if self._case and self._case.recording is not None:
            self._case.recording.calls.append(call)
        elif self._starting:
            self._start_up_calls.append(call)

    def _play(self, asked: RecordedCall) -> RecordedCall | str:
        case = self._case
        recordings = [case.recording] if case and case.recording is not None else self._recordings or [Recording()]
        for recording in recordings:
            if found := recording.play(asked):
                return found
        mismatch = recordings[0].mismatch(asked)
        noted = case.mismatches if case else self._start_up_mismatches if self._starting else []
        if mismatch not in noted:
            noted.append(mismatch)
        return mismatch


async def listens(url: str) -> bool:
    parts = urlsplit(url)
    try:
        async with asyncio.timeout(2):
            port = parts.port or (443 if parts.scheme in ("https", "wss") else 80)
            _, writer = await asyncio.open_connection(parts.hostname, port)
    except OSError:
        return False
    writer.close()
    return True


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Ctrl+C is for the test run, which this server is only a part of."""
        yield


@asynccontextmanager
async def _serving(app: TracingApp) -> AsyncIterator[str]:
    config = uvicorn.Config(
        app, lifespan="off", ws="none", log_config=None, access_log=False, timeout_graceful_shutdown=1
    )
    server = _Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await serving
