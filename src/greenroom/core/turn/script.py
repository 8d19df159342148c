"""What Greenroom decides for the model calls and tool runs of a turn, in an agent that it started.

The code inside the agent's process asks before each. Mocks, replay and running again from a step are each a Script.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from greenroom.core.pacing import Patience
from greenroom.core.tools import Mocks, find_mock
from greenroom.core.turn.backlog import StoredTurn
from greenroom.core.turn.parts import AnsweredBy
from greenroom.core.turn.recorded_call import RecordedCall
from greenroom.core.values import Json


@dataclass(frozen=True)
class CallSite:
    """The traced step of a model call or a tool run, and the step that it happens inside."""

    step_id: str
    parent_id: str | None = None


@dataclass(frozen=True)
class ToolRequest:
    name: str
    arguments: Json
    call_id: str | None
    #: A handoff or sub-agent that the framework declares. It runs whatever is decided.
    delegates: bool = False
    site: CallSite | None = None
    #: Read from the model's reply, in a loop of the agent's own. The agent may take it as output, and run nothing.
    from_reply: bool = False


@dataclass(frozen=True)
class ToolOutcome:
    """What the agent gets in place of running the tool."""

    result: Json = None
    error: str | None = None
    answered_by: AnsweredBy = "mock"
    delay_ms: float = 0
    reused: bool = False
    edited: bool = False


@dataclass(frozen=True)
class ModelAnswer:
    """What the agent gets in place of calling its model."""

    call: RecordedCall
    reused: bool = False
    edited: bool = False
    #: A replayed test keeps the recorded cost, for its budgets.
    costs_nothing: bool = False


@dataclass(frozen=True)
class RequestChange:
    """The model is called, with these in place of the agent's own."""

    system_prompt: str | None = None
    model: str | None = None


class CallRefused(Exception):
    """The call must not be made. The agent gets the message as an HTTP 400 from its model, or as its tool's error."""


class Script:
    """This one answers mocked tools, and lets all else go ahead."""

    #: Replies come and go with real values, and not with their secrets masked.
    keeps_secrets = False
    #: False for an earlier turn that is sent again only for the agent to remember it.
    makes_steps = True
    #: The trace ids of such turns, where they are all that the agent's session has heard.
    repeated_traces: Sequence[str] = ()
    #: In a test, which waits out a provider's rate limit.
    patience: Patience | None = None
    #: In a chat, while the turn runs.
    stored_turn: StoredTurn | None = None

    def __init__(self, mocks: Mocks) -> None:
        self._mocks = mocks

    @property
    def decides_tools(self) -> bool:
        """Whether any tool may be kept from running."""
        return any(self._mocks.values())

    async def model_call(self, asked: RecordedCall, site: CallSite) -> ModelAnswer | RequestChange | None:
        """`asked` has its secrets masked. None lets the call go ahead. Raises CallRefused."""
        return None

    async def tool_run(self, asked: ToolRequest) -> ToolOutcome | None:
        """`asked` has real values. None lets the tool run. Raises CallRefused."""
        mock = None if asked.delegates else find_mock(self._mocks, asked.name, asked.arguments)
        return ToolOutcome(mock.result, mock.error, delay_ms=mock.delay_ms) if mock else None

    async def model_call_ended(self, call: RecordedCall, site: CallSite) -> None:
        """Called, with secrets masked, only where `records` is true."""

    async def tool_run_ended(self, asked: ToolRequest, outcome: ToolOutcome) -> None:
        """For every tool, with real values, whoever answered it."""

    @property
    def records(self) -> bool:
        return False
