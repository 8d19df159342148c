"""One user message and all that the agent did about it."""

from collections import Counter
from operator import not_
from typing import Literal, TypeAlias

from pydantic import Field

from greenroom.core.tools import Mocks
from greenroom.core.turn.parts import AnsweredBy, Part
from greenroom.core.values import Json, JsonObject, Setting, Value, is_empty

Status: TypeAlias = Literal["running", "completed", "failed", "cancelled", "input_required"]
StepKind: TypeAlias = Literal["agent", "model", "tool", "guardrail", "other"]
GapCause: TypeAlias = Literal["not_reported", "unassigned", "unread", "server_down", "not_authorized"]
NOT_IN_A_BRIEF = ("request", "response", "attributes")
_HIDDEN = "The agent never saw this tool call, or this reply of its model: Greenroom answered the model itself."


class Usage(Value):
    input_tokens: int | None = Field(default=None, description="Cached tokens included.")
    output_tokens: int | None = Field(default=None, description="Reasoning tokens included.")
    cache_read_tokens: int | None = Field(default=None, exclude_if=is_empty)
    cache_write_tokens: int | None = Field(default=None, exclude_if=is_empty)
    details: dict[str, int] | None = Field(
        default=None,
        exclude_if=is_empty,
        description="What has a price of its own, such as output_audio_tokens, cache_write_1h_tokens or web_searches.",
    )
    tier: str | None = Field(default=None, exclude_if=is_empty, description="Unless standard: flex, priority, fast.")

    def __add__(self, other: "Usage") -> "Usage":
        pairs = {name: (getattr(self, name), getattr(other, name)) for name in Usage.model_fields if "tokens" in name}
        return Usage(
            **{name: None if a is None and b is None else (a or 0) + (b or 0) for name, (a, b) in pairs.items()},
            details=dict(Counter(self.details) + Counter(other.details)) or None,
            tier=self.tier if self.tier == other.tier else None,
        )


class Gap(Value):
    """Something that the agent may have done without Greenroom seeing it. No verdict may take it for nothing."""

    about: Literal["tool_calls", "usage"]
    cause: GapCause
    tool: str | None = Field(default=None, description="Set where only calls of this tool can be missing.")
    message: str = Field(description="What was not seen, and what would let Greenroom see it.")


class ToolCall(Value):
    id: str
    name: str
    arguments: Json = Field(default=None, description="Null where the source that saw the call left them out.")
    result: Json = None
    malformed: bool = False
    error: str | None = None
    duration_ms: float | None = None
    estimated: bool = Field(default=False, exclude_if=not_, description="It took at most that long.")
    answered_by: AnsweredBy | None = Field(default=None, description="Null while it has no answer.")
    hidden: bool = Field(default=False, exclude_if=not_, description=_HIDDEN)


class Step(Value):
    id: str
    parent_id: str | None = None
    kind: StepKind = "other"
    name: str = ""
    started_at: str
    duration_ms: float | None = Field(default=None, description="Null while it runs.")
    estimated: bool = Field(
        default=False, exclude_if=not_, description="A tool timed by the model calls around it. It took no longer."
    )
    unfinished: bool = Field(
        default=False, exclude_if=not_, description="Open when its turn was stopped or failed; timed to then."
    )
    request: Json = None
    response: Json = None
    error: str | None = None
    call_id: str | None = Field(default=None, description="Of a tool step: the id of its call.")
    model: str | None = None
    usage: Usage | None = None
    cost_usd: float | None = None
    state: Json = Field(default=None, description="What this step changed in the agent's state.")
    attributes: JsonObject | None = None
    source: Literal["protocol", "tap", "span", "process"] = "protocol"
    answered_by: AnsweredBy | None = Field(
        default=None, exclude_if=is_empty, description="Of a traced tool that did not run: who gave its outcome."
    )
    embeds: bool | None = Field(default=None, exclude_if=is_empty, description="True for a call that makes embeddings.")
    reused: bool = Field(default=False, description="Its outcome came from an earlier run.")
    edited: bool = Field(default=False, description="The user set its outcome, or changed its request.")
    hidden: bool = Field(default=False, exclude_if=not_, description=_HIDDEN)
    content_dropped: bool = Field(
        default=False, exclude_if=not_, description="Some of its content came past limits.trace_bytes, and is not here."
    )
    gaps: list[Gap] = Field(
        default_factory=list, exclude_if=is_empty, description="Set on a stand-in, which merging removes from its turn."
    )


class Pending(Value):
    """Something that the agent waits for. The answer is a child turn."""

    kind: Literal["approval", "input", "authorization"]
    call_id: str | None = None
    prompt: str = ""
    editable: bool = Field(default=False, exclude_if=not_, description="An approval may give the call other arguments.")
    url: str | None = Field(default=None, exclude_if=is_empty, description="Where to authorise.")
    native: JsonObject | None = Field(default=None, exclude_if=is_empty, description="What resuming needs.")


class Answer(Setting):
    """To a pause (`approved` or `text`), or to a tool call that was left to the client (`result` or `error`)."""

    call_id: str | None = Field(default=None, description="May be left out to answer all that waits.")
    approved: bool | None = None
    arguments: JsonObject | None = Field(
        default=None,
        exclude_if=lambda value: value is None,
        description="With an approval that is `editable`: all the arguments that the call is to run with.",
    )
    text: str | None = None
    result: Json = None
    error: str | None = None


class FileRef(Value):
    id: str
    name: str
    media_type: str
    size: int
    sent_as: Literal["native", "text"] | None = None


class TurnInput(Value):
    text: str = ""
    is_json: bool | None = Field(default=None, exclude_if=is_empty, description="The text was sent as JSON input.")
    answers: list[Answer] = Field(default_factory=list, exclude_if=is_empty)
    files: list[FileRef] = Field(default_factory=list, exclude_if=is_empty)
    mocks: Mocks = Field(default_factory=dict, exclude_if=is_empty)


class RerunOf(Value):
    """The step that a turn was run again from."""

    turn_id: str
    step_id: str


class Failure(Value):
    kind: str
    message: str
    status: int | None = Field(default=None, exclude_if=is_empty, description="The agent's HTTP status.")


class Turn(Value):
    id: str
    conversation_id: str
    parent_id: str | None = None
    protocol: str | None = None
    status: Status = "running"
    input: TurnInput
    text: str = ""
    reasoning: str = ""
    tool_calls: list[ToolCall] = Field(default_factory=list)
    steps: list[Step] = Field(default_factory=list)
    pending: list[Pending] = Field(default_factory=list)
    gaps: list[Gap] = Field(default_factory=list, description="With one about usage, the totals are lower bounds.")
    usage: Usage | None = None
    cost_usd: float | None = None
    latency_ms: float | None = None
    first_token_ms: float | None = None
    trace_id: str
    error: Failure | None = None
    started_at: str
    parts: list[Part] = Field(
        default_factory=list, description="`text`, `reasoning` and `tool_calls` derive from these."
    )
    agent_name: str = ""
    agent: JsonObject = Field(default_factory=dict, description="The settings that this turn used, secrets masked.")
    model: str | None = None
    cost_source: Literal["reported", "price_table"] | None = None
    truncated: bool = Field(default=False, description="The model's token limit cut the reply short.")
    session: JsonObject | None = Field(default=None, description="The agent's session after this turn; `id` names it.")
    state: Json = Field(default=None, description="The agent's state after this turn, where it reports one.")
    rerun_of: RerunOf | None = None
    process_id: str | None = Field(default=None, description="Of an agent that Greenroom started. A reload changes it.")
    notices: list[str] = Field(default_factory=list, description="What the user should know about how it was run.")
    last_event_id: int = Field(default=0, description="The last event that this object includes.")

    def brief(self) -> "Turn":
        """Without the steps' requests and responses, which repeat the whole history in every turn."""
        bare = dict.fromkeys(NOT_IN_A_BRIEF)
        return self.model_copy(update={"steps": [step.model_copy(update=bare) for step in self.steps]})
