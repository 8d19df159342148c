"""What a recording holds: a request to a model's provider with its answer, or a tool's outcome. No header is kept."""

import base64
import hashlib
import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Annotated, Literal

from pydantic import AwareDatetime, Field

from greenroom.core.json import jsontext
from greenroom.core.values import Json

_AFTER_EVENT = re.compile(r"(?<=\n\n)|(?<=\r\n\r\n)")


def now() -> datetime:
    """With this machine's offset, since agents read the clock in local time."""
    return datetime.now().astimezone()


@dataclass(frozen=True)
class RecordedTool:
    name: str
    arguments: Json
    result: Json = None
    error: str | None = None
    call_id: str | None = None
    #: Names this run for the calls and tools that happened `inside` it.
    step: str | None = None
    inside: str | None = None
    at: AwareDatetime | None = field(default_factory=now, compare=False)


@dataclass(frozen=True)
class RecordedCall:
    provider: str
    route: str
    request: Json = None
    status: Annotated[int, Field(ge=200, le=999)] = 200
    content_type: Annotated[str, Field(pattern=r"^[^\x00-\x08\x0a-\x1f\x7f]*$")] = "application/json"
    #: How `body` spells the answer: a JSON value, a list of server-sent events, text, or base64.
    form: Literal["json", "events", "text", "base64"] = "json"
    body: Json = None
    #: The `step` of the tool that made it.
    inside: str | None = None
    #: It named no turn while several tests ran, so it may be another's.
    shared: bool = False
    #: None where the file leaves it out.
    at: AwareDatetime | None = field(default_factory=now, compare=False)

    @property
    def digest(self) -> str:
        """The same for equal requests."""
        return hashlib.sha256(jsontext.dumps([self.route, self.request]).encode()).hexdigest()

    def answered(self, status: int, content_type: str, data: bytes) -> "RecordedCall":
        call = replace(self, status=status, content_type=content_type)
        try:
            text = data.decode()
        except UnicodeDecodeError:
            return replace(call, form="base64", body=base64.b64encode(data).decode())
        if "event-stream" in content_type:
            return replace(call, form="events", body=[event for event in _AFTER_EVENT.split(text) if event])
        if jsontext.is_json(text):
            return replace(call, form="json", body=jsontext.loads(text))
        return replace(call, form="text", body=text)

    def pieces(self) -> list[bytes]:
        """Raises TypeError or ValueError for a body that is not in its `form`."""
        if self.form == "base64":
            return [base64.b64decode(self.body)]
        if self.form == "events":
            return [str.encode(event) for event in self.body]
        return [str.encode(jsontext.dumps(self.body) if self.form == "json" else self.body)]
