"""What every protocol implements. The engine and the UI ask about abilities, never about a protocol's name."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from typing import TYPE_CHECKING, ClassVar, Literal, TypeVar

from pydantic import Field

from greenroom.core.agent import Agent, Target
from greenroom.core.errors import InputError, TurnError
from greenroom.core.reply import Reply
from greenroom.core.tools import ToolDefinition
from greenroom.core.turn import Answer, Pending
from greenroom.core.turn.parts import ToolCallPart
from greenroom.core.turn.transcript import Message, UserMessage
from greenroom.core.validation import validated
from greenroom.core.values import Json, JsonObject, Setting, Value, new_conversation_id

if TYPE_CHECKING:
    from greenroom.net.transport import Transport
    from greenroom.processes.started_agents import Started

CANCEL_TIMEOUT_S = 0.8
OptionsT = TypeVar("OptionsT", bound=Setting)


class Abilities(Value):
    history: Literal["client", "agent"] = Field(default="client", description="Who holds the conversation.")
    forks: bool = Field(default=True, description="A branch needs no earlier message to be sent again.")
    client_tools: bool = Field(default=False, description="A call without a result is left for the client to answer.")
    declares_tools: bool = Field(default=False, description="The client may offer tools.")
    is_model: bool = Field(default=False, description="Takes a system prompt and parameters, so Model mode can use it.")
    file_types: tuple[str, ...] = Field(default=(), description="Media types that go natively, such as image/*.")
    message_form: str | None = Field(
        default=None, description="Of a model: the form that `Agent.messages` should have."
    )
    streaming: bool = True
    reasoning: bool = False
    tool_calls: bool = False
    tool_calls_optional: bool = Field(default=False, description="An agent may run tools and not report them.")
    sub_agents: bool = False
    usage: bool = False
    approval: bool = False
    state: bool = False
    lists_conversations: bool = False

    def carries(self, media_type: str) -> bool:
        return any(fnmatch(media_type, pattern) for pattern in self.file_types)


class Match(Value):
    """What a probe found."""

    certain: bool = Field(default=True, description="False for a hint, which the first reply confirms.")
    evidence: str = Field(description="What answered, in a few words.")
    name: str | None = Field(default=None, description="What the agent calls itself.")
    preset: str | None = Field(default=None, description="Of a REST agent: the shape that it seems to have.")
    apps: list[str] = Field(default_factory=list, description="Apps or graphs to choose from.")
    models: list[str] = Field(default_factory=list)
    examples: list[str] = Field(default_factory=list, description="Messages that the agent suggests.")


class HeldConversation(Value):
    """A conversation that the agent keeps itself."""

    id: str
    title: str | None = None
    updated_at: str | None = None
    details: Json = None


@dataclass(frozen=True)
class Request:
    """One request to the agent. A turn makes several when Greenroom answers tool calls itself."""

    conversation_id: str
    #: The whole conversation, ending in the new message or in the calls that are now answered.
    messages: Sequence[Message]
    #: The new message, or None when this request only carries `answers`.
    message: UserMessage | None
    #: Each has its `call_id`, where what it answers has one.
    answers: Sequence[Answer] = ()
    #: What the previous turn paused for. With a new `message`, the user has passed it over.
    pending: Sequence[Pending] = ()
    #: Calls that were still without a result before this request, by call id. Close those that `answers` leaves out.
    open_calls: Sequence[ToolCallPart] = ()
    #: What `Reply.session` was last given on this branch; None starts a new session.
    session: JsonObject | None = None
    #: The agent's session has moved on to another branch: start from `session` without what came after it.
    fork: bool = False
    #: The state that the agent last reported, or else the one that the user set.
    state: Json = None
    tools: Sequence[ToolDefinition] = ()
    #: For a model: messages in its own form, which go unchanged before `messages`.
    earlier: Sequence[JsonObject] = ()
    #: The session after each earlier turn of this branch, oldest first.
    sessions: Sequence[JsonObject | None] = ()
    #: Of the stopped turns at the end of this branch. An agent that holds the history may have kept none of them.
    stopped: Sequence[Message] = ()
    #: What Greenroom has started for this agent.
    started: "Started | None" = None

    def new_session_id(self) -> str:
        """For protocols where the client names the session: the conversation's id, unless a branch has used it."""
        return new_conversation_id() if self.fork else self.conversation_id


class Adapter(ABC):
    """Made afresh for each turn or probe. All network traffic goes through `transport`."""

    label: ClassVar[str]
    abilities: ClassVar[Abilities]

    def __init__(self, target: Target, transport: "Transport") -> None:
        self.target = target
        self.agent: Agent = target.agent
        self.transport = transport

    @classmethod
    def abilities_of(cls, agent: Agent) -> Abilities:
        """Override where they depend on the agent's settings."""
        return cls.abilities

    @property
    def url(self) -> str:
        if not self.agent.url:
            raise TurnError("config", f'The agent "{self.target.name}" has no address. Give it a url.')
        return self.agent.url

    def options(self, model: type[OptionsT]) -> OptionsT:
        """The agent's `options`, checked against this protocol's own settings."""
        try:
            return validated(model, self.agent.options, f"{self.target.name}.options")
        except InputError as error:
            raise TurnError("config", str(error)) from None

    async def probe(self) -> Match | None:
        """Whether the address speaks this protocol. It only reads, and never starts a run."""
        return None

    async def probe_by_posting(self) -> Match | None:
        """The last resort of detection: one empty POST to the exact address."""
        return None

    @abstractmethod
    async def run(self, request: Request, reply: Reply) -> None:
        """Returns when the reply is whole; raises TurnError otherwise. Stop cancels the task that runs this."""

    async def apps(self) -> list[str]:
        """The apps or graphs that the server was started with."""
        return []

    async def conversations(self) -> list[HeldConversation]:
        """For adapters that have `lists_conversations`."""
        return []

    async def recall(self, held_id: str, begin_turn: Callable[[str], Reply]) -> None:
        """Plays back a held conversation: `begin_turn` takes each user message, and gives the Reply for its answer."""
        raise TurnError("config", "This agent does not give back the conversations that it holds.")


@asynccontextmanager
async def on_abandon(cancel: Callable[[], Awaitable[object]]) -> AsyncIterator[None]:
    """For protocols where hanging up does not stop the agent: calls `cancel` on Stop, a time-out or a limit."""
    try:
        yield
    except (asyncio.CancelledError, TurnError) as error:
        if not isinstance(error, TurnError) or error.kind == "limit":
            with suppress(TurnError, TimeoutError):
                await asyncio.wait_for(cancel(), CANCEL_TIMEOUT_S)
        raise
