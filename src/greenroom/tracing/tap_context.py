"""The agent, upstreams and secrets that a tap key belongs to, and where its steps go."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, Protocol

from pydantic import Field

from greenroom.core.agent import Tap
from greenroom.core.secrets.known import Secrets
from greenroom.core.turn import Step
from greenroom.core.turn.backlog import StoredTurn
from greenroom.core.turn.recorded_call import RecordedCall, RecordedTool
from greenroom.core.turn.script import Script
from greenroom.core.values import Value
from greenroom.net.network import Network
from greenroom.tracing.turn_matcher import Candidate

#: After the tap's address, for a call that the code inside the agent's process has reported.
REPORTED = "/reported"


class Traced(NamedTuple):
    """A step and its place. A later one with the same id replaces it."""

    #: None for a model call that could not be placed.
    turn_id: str | None
    step: Step
    #: Of a span: the trace that it came in, which may be the agent's own.
    trace_id: str | None = None
    #: Of a tool: the step with its real values, which only a test's assertions get.
    unmasked: Step | None = None


class Mismatch(Value):
    """The agent asked for something that the recording does not hold."""

    message: str
    diff: str | None = None


class TestNews(Value):
    """What reaches a running test from the process that serves its agent's tap."""

    turn_id: str | None = None
    steps: list[Step] = Field(default_factory=list)
    #: Those that were masked in the tools' steps, which come unmasked.
    secrets: dict[str, str] = Field(default_factory=dict)
    recorded: RecordedCall | None = None
    recorded_tool: RecordedTool | None = None
    #: The digests of recorded calls that answered, or that were made inside a tool that did not run.
    replayed: list[str] = Field(default_factory=list)
    #: The names of tools that got a recorded outcome.
    stopped: list[str] = Field(default_factory=list)
    mismatch: Mismatch | None = None
    output: list[str] = Field(default_factory=list)


class Ledger(Protocol):
    async def candidates(self, trace_ids: Collection[str], since: float | None) -> list[Candidate]:
        """The turns that these traces name, the running ones, and those that ended after `since`."""

    async def add(self, traced: Sequence[Traced], secrets: Mapping[str, str]) -> None: ...

    async def hidden_before(self, turn_id: str, known: Sequence[str]) -> dict[str, list[Step]]:
        """The earlier turns of its branch, oldest first, with the stored steps of calls that were kept from the agent.

        A test's turns are not stored, so they are picked from the `known` ones.
        """

    async def test_script(self, turn_id: Callable[[], Awaitable[str | None]]) -> Script | None:
        """Of the test that a call is part of. `turn_id` places the call, and is asked only if need be."""


@dataclass(frozen=True)
class TapContext:
    ledger: Ledger
    secrets: Secrets
    upstreams: Tap
    network: Network
    #: The agent serves other people too, so a call is placed only on evidence.
    shared: bool = False
    #: Of the turns that run in this process, by trace id.
    scripts: Mapping[str, Script] = field(default_factory=dict)
    #: The agent's processes whose code inside has reported in, so that its tools are expected to be stopped.
    reported: Collection[int] = ()

    def stored_turn(self, key: str | None) -> StoredTurn | None:
        """By its id or its trace's."""
        script = self.scripts.get(key or "")
        return script.stored_turn if script else None

    async def save(self, traced: Sequence[Traced]) -> None:
        """The first names the turn that the work was for."""
        add = partial(self.ledger.add, traced, self.secrets.all())
        if traced and (turn := self.stored_turn(traced[0].turn_id)):
            turn.saving.add(add)
        else:
            await add()
