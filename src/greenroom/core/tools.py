"""Tools that Greenroom offers to an agent, and mocks that answer for them."""

from typing import Self, TypeAlias

from pydantic import Field, model_validator

from greenroom.core.json import jsontext
from greenroom.core.values import Json, JsonObject, Setting


class ToolDefinition(Setting):
    name: str = Field(min_length=1)
    description: str = ""
    parameters: JsonObject = Field(default_factory=lambda: {"type": "object", "properties": {}})


class OAuthClient(Setting):
    """A client that was registered by hand, for an authorization server where none can register itself."""

    issuer: str = Field(min_length=1, description="That authorization server. The secret is sent to no other.")
    client_id: str = Field(min_length=1)
    client_secret: str | None = None


class McpServer(Setting):
    """Reached at `url` (streamable HTTP), or started with `command` (stdio)."""

    url: str | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    oauth: OAuthClient | None = None
    command: str | None = None
    args: list[str] = Field(default_factory=list)
    env: dict[str, str] = Field(default_factory=dict)
    approve: bool = Field(default=False, description="Ask before each call.")
    timeout_s: float = Field(default=600, gt=0, description="For one call. If set, also for the server's start.")

    @model_validator(mode="after")
    def _has_one_way_in(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError("an MCP server needs either a url or a command")
        if self.url and not self.url.lower().startswith(("http://", "https://", "${")):
            raise ValueError("write an MCP server's url like http://localhost:8000/mcp")
        if self.oauth and not self.uses_oauth:
            raise ValueError("oauth is for an MCP server that has a url and no Authorization header")
        return self

    @property
    def uses_oauth(self) -> bool:
        """If the server asks for it."""
        return bool(self.url) and "authorization" not in map(str.lower, self.headers)


class Mock(Setting):
    """What a tool answers in place of running."""

    when: JsonObject | None = Field(default=None, description="Applies only to calls that have these arguments.")
    result: Json = None
    error: str | None = None
    delay_ms: float = Field(default=0, ge=0)


#: By tool name. Of a list, the first that applies is used.
Mocks: TypeAlias = dict[str, Mock | list[Mock]]


def find_mock(mocks: Mocks, tool: str, *arguments: Json) -> Mock | None:
    """The first that fits the call's arguments, in any of the forms given."""
    entry = mocks.get(tool, [])
    candidates = entry if isinstance(entry, list) else [entry]
    for mock in candidates:
        if mock.when is None or any(jsontext.contains(form, mock.when) for form in arguments):
            return mock
    return None
