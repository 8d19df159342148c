"""Processes that have imported an agent's libraries, and wait to load its code after the next edit."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from greenroom.core.errors import TurnError
from greenroom.core.values import JsonObject
from greenroom.processes.host import Host, Launch

_MOST_SPARES = 3
#: Turns of a test run follow each other closely, and the page fetches a turn just after its end.
_QUIET_S = 0.3


@dataclass
class _Agent:
    start: Callable[[], Host]
    #: The `imports` of a `loaded` message, with what turns have imported since.
    steps: list[JsonObject]
    spare: Host | None = None
    #: The imports up to the step at which the latest spare gave up, and whether the one before did so too.
    refused: list[list[str]] = field(default_factory=list)
    refused_twice: bool = False
    preloads: list[JsonObject] = field(default_factory=list)

    @property
    def later(self) -> list[str]:
        return list(self.steps[-1]["modules"])

    def usable_steps(self) -> list[JsonObject]:
        if self.refused_twice and _names(self.steps)[: len(self.refused)] == self.refused:
            return self.steps[: len(self.refused) - 1]
        return self.steps


class Spares:
    """One for each of the agents that were loaded last. They outlast a test run, whose processes do not."""

    def __init__(self) -> None:
        self._agents: dict[object, _Agent] = {}
        self._replies_awaited = 0
        self._resuming: asyncio.Task[None] | None = None
        self._stopping: set[asyncio.Task[None]] = set()
        self._is_closed = False

    @contextmanager
    def held(self) -> Iterator[None]:
        """While a user waits, no spare starts or goes on importing."""
        if self._resuming:
            self._resuming.cancel()
        if not self._replies_awaited:
            self._tell_all("hold")
        self._replies_awaited += 1
        try:
            yield
        finally:
            self._replies_awaited -= 1
            if self._agents and not (self._replies_awaited or self._is_closed):
                self._resuming = asyncio.create_task(self._resume())

    def take(self, launch: Launch) -> Host | None:
        """None unless the spare was started just as a new process would be now."""
        if (agent := self._agents.get(launch.agent)) is None or (spare := agent.spare) is None:
            return None
        if spare.launch != launch:
            self._stop_spare(agent)
            return None
        agent.spare = None
        return spare

    def note_load(self, launch: Launch, steps: list[JsonObject], start: Callable[[], Host]) -> None:
        agent = self._agents.pop(launch.agent, None) or _Agent(start, [])
        if _names(agent.steps) == _names(steps):
            steps[-1]["modules"] = agent.later
        agent.start, agent.steps, self._agents[launch.agent] = start, steps, agent
        if len(self._agents) > _MOST_SPARES:
            self._stop_spare(self._agents.pop(next(iter(self._agents))))

    def note_turn(self, launch: Launch, modules: list[str]) -> None:
        if (agent := self._agents.get(launch.agent)) and (new := [m for m in modules if m not in agent.later]):
            agent.steps[-1] = {**agent.steps[-1], "modules": [*agent.later, *dict.fromkeys(new)]}

    def note_outcome(self, launch: Launch, refused_step: int | None) -> None:
        """A step that fails twice in a row is left to the load, which is then not begun twice each time."""
        if agent := self._agents.get(launch.agent):
            if refused_step is not None:
                refused = _names(agent.preloads)[: refused_step + 1]
                agent.refused, agent.refused_twice = refused, refused == agent.refused
            elif not agent.refused_twice:
                agent.refused = []

    def forget(self, launch: Launch) -> None:
        if agent := self._agents.pop(launch.agent, None):
            self._stop_spare(agent)

    async def aclose(self) -> None:
        self._is_closed = True
        if self._resuming:
            self._resuming.cancel()
        while self._agents:
            self._stop_spare(self._agents.popitem()[1])
        await asyncio.gather(*self._stopping)

    async def _resume(self) -> None:
        await asyncio.sleep(_QUIET_S)
        for agent in self._agents.values():
            if agent.preloads != (steps := agent.usable_steps()):
                self._stop_spare(agent)
            if agent.spare is None and any(step["modules"] for step in steps):
                with suppress(TurnError):  # The next load meets that too, and tells the user.
                    agent.spare, agent.preloads = agent.start(), list(steps)
                    agent.spare.tell({"kind": "preload", "steps": steps})
        self._tell_all("go_on")

    def _tell_all(self, kind: str) -> None:
        for agent in self._agents.values():
            if agent.spare:
                agent.spare.tell({"kind": kind})

    def _stop_spare(self, agent: _Agent) -> None:
        if agent.spare:
            self._stopping.add(task := asyncio.create_task(agent.spare.stop()))
            task.add_done_callback(self._stopping.discard)
            agent.spare = None


def _names(steps: list[JsonObject]) -> list[list[str]]:
    return [[] if step.get("after_load") else step["modules"] for step in steps]
