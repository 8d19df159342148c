"""What each model API implements. To add one, write a module in `apis/` and list it in `apis.APIS`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal
from urllib.parse import unquote

from greenroom.core.agent import Form
from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object, string
from greenroom.core.reply import Reply
from greenroom.core.tools import ToolDefinition
from greenroom.core.turn import Answer
from greenroom.core.turn.transcript import Message
from greenroom.core.values import Json, JsonObject
from greenroom.models.call import Block
from greenroom.models.natives import AS_SENT, stamped
from greenroom.net.framing import EventStream, Framing, ServerEvent
from greenroom.net.http_errors import cut_short, reported


class Decoder(ABC):
    """Writes a model's reply to a Reply, for the adapters and the tap alike. It does no I/O, and raises TurnError."""

    #: The reply is whole if the stream ends here. An agent that relays several model calls may still go on.
    finished = False
    #: Nothing can follow, so there is no need to wait for the stream to end.
    closed = False
    #: A bare [DONE] would now show that the reply is whole.
    ends_at_done = False

    def __init__(self, reply: Reply, step: str = "") -> None:
        self._reply = reply
        self._step = step

    def read_event(self, event: ServerEvent) -> None:
        data = (event.data or "").strip()
        if data == "[DONE]":
            self.closed, self.finished = True, self.finished or self.ends_at_done
        elif data and event.name == "error":
            self.closed = True
            raise reported(jsontext.parse_or_text(data))
        # Keep-alives and events added later need not be JSON.
        elif data and (data[0] in "{[" or (event.name in (None, "message") and not _is_keep_alive(data))):
            frame = event.json()
            if isinstance(frame, dict):
                # Some gateways give an event's type only on its `event:` line.
                frame = {"type": event.name, **frame} if event.name else frame
                self.closed = self.closed or frame.get("type") == "error"
            self.feed(frame)

    def end_stream(self) -> None:
        if not self.finished:
            raise cut_short()

    @abstractmethod
    def feed(self, frame: Json) -> None: ...

    @abstractmethod
    def whole(self, body: Json) -> None: ...

    @abstractmethod
    def response(self) -> JsonObject:
        """What has arrived, in the shape of a whole reply."""

    def kept(self, body: Json) -> Json:
        """What a step keeps of the body that `whole` was given."""
        return body

    def keep_native(self, stamp: JsonObject) -> None:  # noqa: B027
        """Once the reply is whole: keeps with its parts what the model wants back in later requests."""

    def _keep_as_sent(
        self,
        sent: list[JsonObject],
        parts: Sequence[tuple[Literal["text", "call"], str]],
        stamp: JsonObject,
        *,
        bound: bool = False,
    ) -> None:
        """`parts` are the keys of the texts and the ids of the calls that `sent` stands for, in their order."""
        for kind, key in dict.fromkeys(parts):
            native = stamped({AS_SENT: sent}, stamp, bound=bound)
            if kind == "call":
                self._reply.tool_call(key, native=native)
                sent = []
            elif self._reply.received("text", key).strip():
                self._reply.annotate("text", native, key)
                sent = []


@dataclass(frozen=True)
class RequestContent:
    """What Greenroom itself asks a model."""

    model: str
    system_prompt: str | None
    #: Already in the API's own form. They go unchanged before `messages`.
    earlier: Sequence[JsonObject]
    messages: Sequence[Message]
    answers: Sequence[Answer]
    tools: Sequence[ToolDefinition]


class ModelApi(ABC):
    #: What follows the base URL, or the name of the method.
    route: ClassVar[str]
    #: Finds the end of a call's path. What stands before it differs between gateways.
    path: ClassVar[re.Pattern[str]]
    #: Its group is the model's name. On Azure, a deployment stands for the model.
    model_in_path: ClassVar[re.Pattern[str]] = re.compile(r"/openai/deployments/([^/]+)/")
    model_header: ClassVar[str] = ""
    decoder: ClassVar[type[Decoder]]
    #: False where models run on the user's own machines, under names that the price table has for hosted ones.
    is_priced: ClassVar[bool] = True
    embeds: ClassVar[bool] = False
    #: Where a request holds its messages and, unless it is one of them, its system prompt.
    messages_field: ClassVar[str] = "messages"
    system_field: ClassVar[str | None] = None

    def serves(self, path: str) -> bool:
        return self.path.search(path.rstrip("/")) is not None

    def model_name(self, path: str, request: Json) -> str:
        named = self.model_in_path.search(path)
        return string(as_object(request).get("model")).removeprefix("models/") or (unquote(named[1]) if named else "")

    def framing(self, media_type: str) -> Framing[ServerEvent] | None:
        """Cuts a streamed reply into named events whose data is JSON. None for a reply that is not streamed."""
        return EventStream() if "event-stream" in media_type else None

    def other_prompt(self, request: JsonObject) -> tuple[str, Json] | None:
        """For a request with none of the usual fields: the one that holds its prompt, and that as messages."""
        return None

    def read_part(self, part: JsonObject) -> Block | None:
        """None for plain text and for another API's part. A span has no URL, so each API is asked in turn."""
        return None

    def reply_messages(self, response: JsonObject) -> Json:
        """The message or messages in a whole reply, or None if the reply is not this API's."""
        return None


class AskedApi(ModelApi):
    """An API that Greenroom itself can talk to."""

    form: ClassVar[Form]
    #: The ids of tool calls that its provider takes.
    call_id: ClassVar[re.Pattern[str]]

    @abstractmethod
    def write_request(self, content: RequestContent) -> JsonObject:
        """The body, without the model's name and the parameters."""

    @abstractmethod
    def without_reasoning(self, messages: Sequence[JsonObject]) -> list[JsonObject]:
        """Messages in the API's own form, without what is valid only for the model that wrote them."""


def wrong_shape(api: str, body: Json) -> TurnError:
    cause = f"The reply is not the expected JSON for {api}. It begins: {jsontext.excerpt(body)}"
    return TurnError("invalid_reply", f"{cause} Check the address and the protocol.")


def _is_keep_alive(data: str) -> bool:
    return data.lower().lstrip(": ").startswith(("ping", "keep", "heartbeat"))
