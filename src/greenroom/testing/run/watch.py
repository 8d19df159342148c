"""What one test learns about its agent beside the replies: traced steps, recorded calls and printed lines."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property

from greenroom.core.errors import StorageError
from greenroom.core.limits import Limits
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.tools import Mocks
from greenroom.core.turn import Step, Turn
from greenroom.core.turn.kept_steps import KeptSteps
from greenroom.core.turn.recorded_call import RecordedCall, RecordedTool
from greenroom.core.values import short_id
from greenroom.engine.services import Services
from greenroom.processes.started_agents import Started
from greenroom.testing.run.scripted_network import ScriptedNetwork
from greenroom.tracing.coverage import has_root_span
from greenroom.tracing.replay.recording import Recording
from greenroom.tracing.tap_context import Mismatch, TestNews
from greenroom.tracing.turn_matcher import Candidate
from greenroom.workspace.ledger import EXCHANGE_EVERY_S, Ledger, WatchedTest, watched_turn_id
from greenroom.workspace.recorded_scripts import RecordingScript, ReplayScript, RunningTest

_LOOK_EVERY_S = 0.025
_LATE_STEP_WAIT_S = 3
_FIRST_SPAN_WAIT_S = 0.5
_KEPT_LINES = 200


@dataclass
class RecordedCalls:
    recorded: list[RecordedCall] = field(default_factory=list)
    tools: list[RecordedTool] = field(default_factory=list)
    #: The digests of those that answered in a replay.
    replayed: set[str] = field(default_factory=set)
    stopped: list[str] = field(default_factory=list)
    mismatches: list[Mismatch] = field(default_factory=list)


@dataclass
class WatchedAgent:
    """What the tests of one agent share."""

    ledger: Ledger
    agent_id: str
    #: Where this run started it.
    started: Started | None = None
    #: Whether its output can reach a test: this run or `greenroom run` started it.
    has_output: bool = False
    #: What it asked of its model while it started, which belongs to every test.
    at_start: RecordedCalls = field(default_factory=RecordedCalls)
    #: Unknown until the first turn has waited for some.
    exports_spans: bool | None = None
    #: Greenroom makes its model calls itself.
    is_model: bool = False
    _recording: asyncio.Lock = field(default_factory=asyncio.Lock)
    #: Turns that say the same take turns, where their model calls could not be told apart.
    saying: dict[str, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    @asynccontextmanager
    async def in_turn(self) -> AsyncIterator[None]:
        """Until the agent's calls have been seen to name their turns, one recorded test runs at a time."""
        async with self._recording:
            if not (self.is_model or (self.started and self.started.link.has_context)):
                yield
                return
        yield


class Watch:
    def __init__(self, agent: WatchedAgent, state: WatchedTest) -> None:
        self.agent = agent
        #: Those that the tap has masked, and that tool steps may hold.
        self.secrets: dict[str, str] = {}
        self.calls = deepcopy(agent.at_start)
        self.output: deque[str] = deque(maxlen=_KEPT_LINES)
        self._id = short_id()
        self._state = state
        self._turn_id: str | None = None
        self._steps = KeptSteps(0)
        self._exchanging = asyncio.Lock()

    @asynccontextmanager
    async def opened(self) -> AsyncIterator["Watch"]:
        async def keep_renewing() -> None:
            while True:
                await asyncio.sleep(EXCHANGE_EVERY_S)
                with suppress(StorageError):
                    await self.exchange()

        await self.exchange()
        renewing = asyncio.create_task(keep_renewing())
        try:
            yield self
        finally:
            renewing.cancel()
            with suppress(StorageError):
                await self.agent.ledger.forget(self._id)

    @asynccontextmanager
    async def running(self, turn: Turn, mocks: Mocks) -> AsyncIterator[None]:
        candidate = replace(Candidate.of(turn), turn_id=watched_turn_id(self._id, turn.id), ended=None)
        has_context = self.agent.started and self.agent.started.link.has_context
        async with nullcontext() if has_context else self.agent.saying[candidate.message]:
            self._state = self._state.model_copy(update={"mocks": mocks})
            self._turn_id = turn.id
            self._steps = KeptSteps(Limits.model_validate(turn.agent.get("limits", {})).trace_bytes)
            await self._publish(candidate := replace(candidate, started=time.time()))
            yield
            await self._publish(replace(candidate, ended=time.time()))

    @property
    def steps(self) -> list[Step]:
        """Of the latest turn as of the last exchange, with tools unmasked."""
        return self._steps.all()

    def scripted(self, services: Services, redactor: Redactor, *, calls_model: bool) -> Services:
        """Greenroom's own calls to MCP tools, and to the model, are recorded or replayed with the agent's."""

        async def tell(news: TestNews) -> None:
            self._take(news)

        test, replays = RunningTest({}, redactor, tell), self._state.mode == "replay"
        script = ReplayScript(test, self._recordings, self._state.run_tools) if replays else RecordingScript(test)
        network = ScriptedNetwork(services.network, script, redactor, next(iter(self._recordings), None))
        mcp = services.mcp and replace(services.mcp, script=script)
        return replace(services, mcp=mcp, network=network if calls_model else services.network)

    @cached_property
    def _recordings(self) -> list[Recording]:
        return self._state.load_recordings()

    async def steps_of(self, turn: Turn) -> list[Step]:
        """Of the turn that has just ended, with tools unmasked. Exporters batch, so it waits briefly for spans."""

        def is_whole() -> bool:
            running = any(
                step.source == "tap" and step.kind == "model" and step.duration_ms is None for step in self.steps
            )
            return not running and (not agent.exports_spans or has_root_span(turn, self.steps))

        agent = self.agent
        if (known := self._state.turn) and known.sessions != (sessions := Candidate.of(turn).sessions):
            await self._publish(replace(known, sessions=sessions))
        if agent.exports_spans is None:
            await self.wait_until(lambda: agent.exports_spans is not None, _FIRST_SPAN_WAIT_S)
            agent.exports_spans = bool(agent.exports_spans)
        await self.wait_until(is_whole, _LATE_STEP_WAIT_S)
        return self.steps

    async def wait_until(self, holds: Callable[[], bool], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not holds() and time.monotonic() < deadline:
            await asyncio.sleep(_LOOK_EVERY_S)
            await self.exchange()

    async def exchange(self) -> None:
        """Tells the tap where this test stands, and takes what it has left."""
        async with self._exchanging:
            await self.agent.ledger.exchange(self.agent.agent_id, self._id, self._state, self._take)

    async def _publish(self, turn: Candidate) -> None:
        self._state = self._state.model_copy(update={"turn": turn})
        await self.exchange()

    def _take(self, news: TestNews) -> None:
        self.secrets |= news.secrets
        self.calls.recorded += filter(None, [news.recorded])
        self.calls.tools += filter(None, [news.recorded_tool])
        self.calls.replayed.update(news.replayed)
        self.calls.stopped += [name for name in news.stopped if name not in self.calls.stopped]
        self.calls.mismatches += filter(None, [news.mismatch])
        self.output += news.output
        for step in news.steps:
            if step.source == "span":
                self.agent.exports_spans = True
            if news.turn_id == self._turn_id:
                self._steps.add(step)
