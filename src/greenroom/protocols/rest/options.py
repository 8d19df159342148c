"""A REST agent's `options`."""

from typing import Literal

from pydantic import Field

from greenroom.core.values import Json, Setting


class ReplyPaths(Setting):
    text: str | None = None
    reasoning: str | None = None
    session_id: str | None = None
    tool_calls: str | None = None
    error: str | None = None
    input_tokens: str | None = None
    output_tokens: str | None = None


class Options(Setting):
    method: Literal["POST", "PUT", "PATCH"] = "POST"
    request: Json = Field(default=None, description="A template that replaces the preset's request.")
    reply: ReplyPaths = Field(default_factory=ReplyPaths)
    history_in_metadata: bool = Field(default=False, description="For `invoke`: sends metadata.conversation_history.")
