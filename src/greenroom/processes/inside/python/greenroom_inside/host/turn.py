"""What a framework module gets for one turn."""

from __future__ import annotations

import base64
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

#: What the model is told about a call that the user did not approve.
DECLINED = "The user declined this call."


@dataclass
class File:
    name: str
    media_type: str
    #: The content, in base64.
    data: str

    @property
    def content(self) -> bytes:
        return base64.b64decode(self.data)

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"


@dataclass
class Answer:
    """To a pause (`approved` or `text`), or to a call that was left to the client (`result` or `error`)."""

    call_id: str | None = None
    approved: bool | None = None
    #: What an approved call is to run with, if its pause was editable and the user changed them.
    arguments: dict[str, Any] | None = None
    text: str | None = None
    result: Any = None
    error: str | None = None


@dataclass
class Turn:
    text: str
    #: The parsed text, if it was sent as JSON input.
    json: Any
    files: list[File]
    #: Not empty if this turn resumes a pause. A turn without answers after a pause declines all that waited.
    answers: list[Answer]
    #: What `reply.history` was given in the parent turn: {"items": [...], ...}.
    history: dict[str, Any] | None
    #: Earlier messages as [{"role": "user" or "assistant", "content": text}], for when `history` is None.
    messages: list[dict[str, str]]
    state: Any
    user: str | None
    #: The dependencies that the framework hands to tools, or None.
    context: Any
    traceparent: str | None
    conversation_id: str
    #: For a framework whose caller sets such a cap, and whose own default is small. None is no cap.
    most_model_calls: int | None
    #: Makes the agent anew, by calling its factory or running its module again. For agents that hold their history.
    new_agent: Callable[[], Awaitable[Any]]

    def answer_to(self, call_id: str | None) -> Answer:
        """An answer without a call id answers all that waits. What has no answer is declined."""
        by_id = {answer.call_id: answer for answer in self.answers}
        return by_id.get(call_id) or by_id.get(None) or Answer(call_id, approved=False)
