"""The steps of a test, as a file spells them."""

import base64
from typing import Annotated, ClassVar, Literal, Self, TypeAlias

from pydantic import AfterValidator, ConfigDict, Field, field_validator, model_validator

from greenroom.core.agent import Form
from greenroom.core.json.paths import valid_path
from greenroom.core.tools import Mocks, ToolDefinition
from greenroom.core.values import Json, JsonObject, Setting
from greenroom.testing.format.patterns import Pattern, valid_expectation, valid_schema


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty. Write the text, in quotes if it starts with #.")
    return text


Text = Annotated[str, AfterValidator(_not_blank)]
Wanted = Annotated[Json, AfterValidator(valid_expectation)]
WantedObject = Annotated[JsonObject, AfterValidator(valid_expectation)]
Ceiling = Annotated[float | None, Field(ge=0)]


#: Each subclass of Step, by its kind, in the order in which they are defined.
STEP_TYPES: dict[str, type["Step"]] = {}


class Step(Setting):
    # A run builds the validators of only those kinds that its tests use.
    model_config = ConfigDict(defer_build=True)

    kind: ClassVar[str]
    #: The field that a bare value stands for, as in `send_user_message: Hello`.
    shorthand: ClassVar[str | None] = None
    #: The same for a list.
    list_shorthand: ClassVar[str | None] = None
    #: At least one of these must be given.
    needs: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def __pydantic_init_subclass__(cls, **_: object) -> None:
        STEP_TYPES[cls.kind] = cls

    def has(self, name: str) -> bool:
        """For fields where null is a value too."""
        return name in self.model_fields_set

    @model_validator(mode="after")
    def _has_what_it_needs(self) -> Self:
        if self.needs and not any(self.has(name) and getattr(self, name) not in (None, []) for name in self.needs):
            raise ValueError(f"needs one of: {', '.join(self.needs)}.")
        return self


class InlineFile(Setting):
    """A file that the test holds itself."""

    name: Text
    media_type: str | None = None
    text: str | None = Field(default=None, description="The content; with base64, the text that was read from it.")
    base64: str | None = None

    @property
    def data(self) -> bytes:
        if self.base64 is None:
            return (self.text or "").encode()
        return base64.b64decode("".join(self.base64.split()), validate=True)

    @model_validator(mode="after")
    def _has_content(self) -> Self:
        try:
            if self.data:
                return self
        except ValueError:
            raise ValueError("base64 cannot be decoded. Encode the file again.") from None
        raise ValueError("a file needs its text or base64. For one on disk, give just its path.")


class StepSettings(Setting):
    """Each replaces the test's own from this step on. Null goes back to the agent's."""

    provider: str | None = None
    provider_protocol: Form | None = None
    model: str | None = None
    system_prompt: str | None = None
    parameters: JsonObject | None = None
    messages: list[JsonObject] | None = None
    tools: list[ToolDefinition] | None = None


class SendUserMessage(Step):
    """Sends a message and waits for the turn to end."""

    kind = "send_user_message"
    shorthand = "text"
    needs = ("text", "json_input", "files")

    text: Text = ""
    json_input: Json = Field(default=None, description="Sent as JSON input, in place of text.")
    plain: bool = Field(default=False, description="Sends text that is a JSON object as text, not as JSON input.")
    files: list[InlineFile | str] = Field(default_factory=list, description="Paths start at the test's folder.")
    mocks: Mocks = Field(default_factory=dict, description="For this turn, over the test's own.")
    settings: StepSettings | None = None

    @model_validator(mode="after")
    def _text_or_json(self) -> Self:
        if self.text and self.json_input is not None:
            raise ValueError("has both text and json_input. Keep one.")
        return self


class CallAnswer(Setting):
    tool: str | None = Field(default=None, description="May be left out when one thing waits.")
    approved: bool | None = None
    arguments: JsonObject | None = Field(
        default=None, exclude_if=lambda value: value is None, description="What an approved call runs with instead."
    )
    text: str | None = None
    result: Json = None
    error: str | None = None


class SendAnswer(Step):
    """Answers a pause (yes, no or some text), or gives the results of calls that were left to the client."""

    kind = "send_answer"
    shorthand = "text"
    list_shorthand = "calls"
    needs = ("text", "calls")

    text: Text = ""
    calls: list[CallAnswer] = Field(default_factory=list)
    mocks: Mocks = Field(default_factory=dict, description="For this turn, over the test's own.")
    settings: StepSettings | None = None


class SimulateUser(Step):
    """Another agent plays the user, until it says [DONE]."""

    kind = "simulate_user"
    shorthand = "goal"

    goal: Text = Field(description="What the user wants. The agent under test is not told.")
    persona: str | None = Field(default=None, description="Who the user is, and how they write.")
    max_turns: int = Field(default=10, ge=1, le=100, description="The step fails if it needs more messages.")
    simulator: str | None = Field(default=None, description="In place of `simulator` or `judge` in greenroom.yaml.")
    approve: list[Text] | Literal["all"] = Field(
        default_factory=list, description="The tools that it may approve, or all. Any other is declined."
    )
    mocks: Mocks = Field(default_factory=dict, description="For these turns, over the test's own.")
    settings: StepSettings | None = None

    @field_validator("approve", mode="before")
    @classmethod
    def _one_name(cls, given: Json) -> Json:
        return [given] if isinstance(given, str) and given != "all" else given


class ExpectToolCall(Step):
    """The latest turn called this tool."""

    kind = "expect_tool_call"
    shorthand = "name"

    name: Text
    arguments: WantedObject = Field(
        default_factory=dict, description="Those listed must match: a value, $matches, $contains, $equals or $any."
    )
    result: Wanted = None
    count: int | None = Field(default=None, ge=0, description="Exactly this many such calls; unset is at least one.")


class ExpectNoToolCall(Step):
    """The latest turn did not call this tool; without a name, any tool."""

    kind = "expect_no_tool_call"
    shorthand = "name"

    name: Text | None = None
    arguments: WantedObject = Field(default_factory=dict, description="Forbids only calls with these arguments.")


class ExpectToolOrder(Step):
    """The latest turn called these tools in this order. Other calls may come between them."""

    kind = "expect_tool_order"
    list_shorthand = "names"
    needs = ("names",)

    names: list[Text] = Field(default_factory=list)


class ExpectText(Step):
    """The text of the latest reply."""

    kind = "expect_text"
    shorthand = "contains"
    needs = ("contains", "not_contains", "equals", "matches")

    contains: Text | list[Text] = Field(default_factory=list, description="Each of these.")
    not_contains: Text | list[Text] = Field(default_factory=list, description="None of these.")
    equals: str = Field(default="", description="The whole reply, apart from white space around it.")
    matches: Annotated[Pattern, AfterValidator(_not_blank)] = Field(default="", description="A regular expression.")
    ignore_case: bool = False


class ExpectJson(Step):
    """The latest reply is JSON, whole or in one fenced block."""

    kind = "expect_json"

    path: Annotated[str, AfterValidator(valid_path)] = Field(default="$", description="Such as $.items[0].name.")
    value: Wanted = Field(default=None, description="Compared like a tool's arguments.")
    json_schema: Annotated[JsonObject, AfterValidator(valid_schema)] | None = Field(default=None, alias="schema")


class ExpectState(ExpectJson):
    """The state that the agent reported after the latest turn."""

    kind = "expect_state"


class ExpectJudge(Step):
    """Another agent grades the latest reply."""

    kind = "expect_judge"
    shorthand = "rubric"

    rubric: Text
    judge: str | None = Field(default=None, description="In place of `judge` in greenroom.yaml.")


class ExpectBudget(Step):
    """Ceilings on the latest turn. One that cannot be measured fails."""

    kind = "expect_budget"
    needs = ("latency_ms", "first_token_ms", "tokens", "cost_usd")

    latency_ms: Ceiling = None
    first_token_ms: Ceiling = None
    tokens: Ceiling = Field(default=None, description="Input and output together.")
    cost_usd: Ceiling = None


class ExpectPause(Step):
    """The latest turn waits for the user."""

    kind = "expect_pause"
    shorthand = "waits_for"

    waits_for: Literal["approval", "input", "authorization"] | None = None
    tool: str | None = None


class ExpectError(Step):
    """The latest turn failed. Without this step, a failed turn ends the test."""

    kind = "expect_error"
    shorthand = "contains"

    error_kind: str | None = Field(default=None, alias="kind")
    contains: str | None = Field(default=None, description="Part of the error's message.")


Sending: TypeAlias = SendUserMessage | SendAnswer | SimulateUser
