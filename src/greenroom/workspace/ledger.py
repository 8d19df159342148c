"""Where running tests meet what their agents report. `stored_ledger` also serves chats and other processes."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from pydantic import Field

from greenroom.core.secrets.redaction import Redactor
from greenroom.core.tools import Mocks
from greenroom.core.turn import Step
from greenroom.core.turn.script import Script
from greenroom.core.values import Value
from greenroom.tracing.replay.recording import Recording
from greenroom.tracing.tap_context import TestNews, Traced
from greenroom.tracing.turn_matcher import Candidate
from greenroom.workspace.recorded_scripts import RecordingScript, ReplayScript, RunningTest, RunTools

#: A recording's file, the patterns to ignore in it, and the key of a table's row.
RecordingFile = tuple[Path, tuple[str, ...], str | None]
Listener = Callable[[TestNews], None]
#: A test exchanges at least this often, which shows that it still runs.
EXCHANGE_EVERY_S = 2


class WatchedTest(Value):
    """What a running test makes known to its agent's tap."""

    turn: Candidate | None = None
    mode: Literal["live", "record", "replay"] = "live"
    recordings: tuple[RecordingFile, ...] = ()
    run_tools: RunTools = ()
    #: Of the turn.
    mocks: Mocks = Field(default_factory=dict)
    is_run: bool = Field(default=False, description="It takes the calls that are made outside any test.")

    def load_recordings(self) -> list[Recording]:
        return [Recording.load(path, ignore=ignore, row=row) for path, ignore, row in self.recordings]


def watched_turn_id(test_id: str, turn_id: str) -> str:
    return f"{test_id}/{turn_id}"


def news_of(turn_id: str, traced: Sequence[Traced], secrets: Mapping[str, str]) -> TestNews:
    return TestNews(turn_id=turn_id, steps=[each.unmasked or each.step for each in traced], secrets=dict(secrets))


@dataclass(frozen=True, kw_only=True)
class Ledger(ABC):
    #: The only agent whose turns may be added to. None is any.
    agent_id: str | None = None
    redactor: Callable[[], Redactor] = Redactor
    #: By test, since a recording remembers what has answered.
    _recordings: dict[str, list[Recording]] = field(default_factory=dict, init=False)

    @abstractmethod
    async def exchange(self, agent_id: str, test_id: str, test: WatchedTest, listener: Listener) -> None:
        """Makes known where the test stands. On return, `listener` has had all of its news so far, each once."""

    @abstractmethod
    async def forget(self, test_id: str) -> None: ...

    @abstractmethod
    async def tell(self, test_id: str, news: TestNews) -> None:
        """News for a test that has ended is dropped."""

    @abstractmethod
    async def tests(self) -> dict[str, WatchedTest]:
        """Those of the agent that run now."""

    @abstractmethod
    async def candidates(self, trace_ids: Collection[str], since: float | None) -> list[Candidate]: ...

    @abstractmethod
    async def add(self, traced: Sequence[Traced], secrets: Mapping[str, str]) -> None: ...

    async def hidden_before(self, turn_id: str, known: Sequence[str]) -> dict[str, list[Step]]:
        return {other: [] for other in known if other.startswith(f"{turn_id.partition('/')[0]}/")}

    async def test_script(self, turn_id: Callable[[], Awaitable[str | None]]) -> Script | None:
        """A call that no turn claims belongs to the recorded tests that run, or else to their run."""
        tests = await self.tests()
        scripted = {key: test for key, test in tests.items() if test.mode != "live" or any(test.mocks.values())}
        if not scripted:
            return None
        test_id, _, turn_of_test = (await turn_id() or "").partition("/")
        if test_id:
            own = {test_id: scripted[test_id]} if test_id in scripted else {}
        else:
            recorded = {key: test for key, test in scripted.items() if test.mode != "live"}
            own = {key: test for key, test in recorded.items() if not test.is_run} or recorded
        if not own:
            return None

        async def tell(news: TestNews) -> None:
            for key in own:
                await self.tell(key, news)

        mocks = {name: of for test in own.values() for name, of in test.mocks.items()}
        running = RunningTest(mocks, self.redactor(), tell, turn_of_test or None, is_shared=len(own) > 1)
        modes, run_tools = {test.mode for test in own.values()}, {test.run_tools for test in own.values()}
        if "replay" not in modes:
            return RecordingScript(running) if "record" in modes else Script(mocks)
        for ended in self._recordings.keys() - tests.keys():
            del self._recordings[ended]
        recordings = [recording for key, test in own.items() for recording in await self._recordings_of(key, test)]
        return ReplayScript(running, recordings, run_tools.pop() if len(run_tools) == 1 else ())

    async def add_output(self, lines: list[str]) -> None:
        """Lines that the agent printed go to each test that runs."""
        for test_id, test in (await self.tests() if lines else {}).items():
            if not test.is_run:
                await self.tell(test_id, TestNews(output=lines))

    async def _recordings_of(self, test_id: str, test: WatchedTest) -> list[Recording]:
        if (recordings := self._recordings.get(test_id)) is None:
            recordings = self._recordings.setdefault(test_id, await asyncio.to_thread(test.load_recordings))
        for recording in recordings:
            recording.hold_ids(test.turn.message if test.turn else "")
        return recordings


@dataclass
class _Watched:
    agent_id: str
    test: WatchedTest
    listener: Listener
    #: Those whose spans have been placed in the test's turns.
    traces: frozenset[str] = frozenset()


@dataclass(frozen=True, kw_only=True)
class MemoryLedger(Ledger):
    """For agents that report to the process that tests them. What belongs to no test is dropped."""

    watched: dict[str, _Watched] = field(default_factory=dict)

    async def exchange(self, agent_id: str, test_id: str, test: WatchedTest, listener: Listener) -> None:
        self.watched.setdefault(test_id, _Watched(agent_id, test, listener)).test = test

    async def forget(self, test_id: str) -> None:
        self.watched.pop(test_id, None)

    async def tell(self, test_id: str, news: TestNews) -> None:
        if watched := self.watched.get(test_id):
            watched.listener(news)

    async def tests(self) -> dict[str, WatchedTest]:
        return {key: each.test for key, each in self.watched.items() if self.agent_id in (None, each.agent_id)}

    async def candidates(self, trace_ids: Collection[str], since: float | None) -> list[Candidate]:
        return [
            test.turn if since is None else replace(test.turn, adopted=self.watched[key].traces)
            for key, test in (await self.tests()).items()
            if test.turn
        ]

    async def add(self, traced: Sequence[Traced], secrets: Mapping[str, str]) -> None:
        for each in traced:
            test_id, _, turn_id = (each.turn_id or "").partition("/")
            if watched := self.watched.get(test_id):
                if each.trace_id and each.trace_id not in watched.traces:
                    watched.traces |= {each.trace_id}
                watched.listener(news_of(turn_id, [each], secrets))
