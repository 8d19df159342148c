"""An agent as the user describes it, and the same agent made ready to call."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from pydantic import Field, field_serializer, field_validator

from greenroom.core.limits import Limits
from greenroom.core.tools import McpServer, ToolDefinition
from greenroom.core.values import JsonObject, Setting

#: The model APIs that Greenroom itself can ask: Chat Completions, Responses and Anthropic Messages.
Form: TypeAlias = Literal["openai", "responses", "anthropic"]


class Tap(Setting):
    """Where the model tap forwards this agent's model calls."""

    openai: str | None = Field(default=None, description="Base URL of the real OpenAI-compatible server.")
    anthropic: str | None = Field(default=None, description="Base URL of the real Anthropic server.")


class Agent(Setting):
    """One entry of `agents` in greenroom.yaml."""

    url: str | None = Field(default=None, description="The agent's address.")
    protocol: str | None = Field(default=None, description="Detected when left out.")
    python: str | None = Field(default=None, description="An agent object or a callable, as module:name.")
    command: str | None = Field(default=None, description="Starts the agent's server when it is needed.")
    headers: dict[str, str] = Field(default_factory=dict, description="Sent with every request.")
    params: dict[str, str] = Field(default_factory=dict, description="Query parameters of every request.")
    body: JsonObject = Field(default_factory=dict, description="Merged into the body of every message.")
    stream: bool = Field(default=True, description="False asks for whole replies.")
    model: str | None = None
    system_prompt: str | None = None
    provider: str | None = Field(default=None, description="Where Model mode goes: gateway, openai and so on.")
    provider_protocol: Form | None = Field(default=None, description="The provider's API. Left out: its usual one.")
    messages: list[JsonObject] = Field(default_factory=list, description="Every request to a model starts with these.")
    parameters: JsonObject = Field(default_factory=dict, description="Model parameters, such as temperature.")
    tools: list[ToolDefinition] = Field(default_factory=list, description="Client-side tools to offer.")
    mcp: dict[str, McpServer] = Field(default_factory=dict, description="MCP servers whose tools are offered.")
    app: str | None = Field(default=None, description="The app or graph, on a server that has several.")
    user: str | None = Field(default=None, description="The user id that the agent sees.")
    state: JsonObject | None = Field(default=None, description="The state that a new conversation starts with.")
    preset: str | None = Field(default=None, description="The shape of a REST agent's requests and replies.")
    options: JsonObject = Field(default_factory=dict, description="Settings of this agent's protocol alone.")
    reports_tools: bool | None = Field(
        default=None, description="Whether its replies list every tool call. Left out, its protocol decides."
    )
    tap: Tap | None = None
    runner: str | None = Field(default=None, description="On a team server, the runner that reaches this agent.")
    limits: Limits = Field(default_factory=Limits)
    secret: list[str] = Field(default_factory=list, description="Places to mask, such as body.tenant or env.CUSTOMER.")
    plain: list[str] = Field(default_factory=list, description="Places, or values, to show although they look secret.")
    secret_values: dict[str, str] = Field(default_factory=dict, description="More values to mask. They are never sent.")

    @field_validator("secret")
    @classmethod
    def _only_places(cls, marks: list[str]) -> list[str]:
        # The message does not quote the entry, which may be the secret itself.
        if any(mark.partition(".")[0] not in (*cls.model_fields, "env") or mark == "env" for mark in marks):
            raise ValueError("name where each secret is, as in headers.X-Tenant, body.account or env.CUSTOMER")
        return marks

    @field_serializer("limits")
    def _only_overrides(self, limits: Limits) -> dict[str, Any]:
        return limits.model_dump(exclude_unset=True)

    def with_changes(self, **changes: Any) -> "Agent":
        return self.model_copy(update=changes)


@dataclass(frozen=True, eq=False)
class Target:
    """An agent ready to call: variables filled in, stored credentials added, limits complete.

    It holds secrets, so it never leaves the process.
    """

    name: str
    agent: Agent = field(repr=False)
    #: The secrets of the environment, the project's .env files and the secret store, each with its name.
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    #: The project's folder, where a Python callable or a command runs.
    folder: str | None = None
    #: Model mode: only a protocol that is a model may be used.
    as_model: bool = False
    #: The runner that reaches the agent's MCP servers, when the model is reached without it.
    tools_runner: str | None = None
    #: Of its entry in the list of agents.
    id: str = ""
