"""A REST agent's options, the presets that are only a shape, and the base of those for named products."""

import re
from collections.abc import AsyncIterator
from typing import ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import Field

from greenroom.core import addresses
from greenroom.core.agent import Agent
from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object, count, objects, string
from greenroom.core.json.paths import pick
from greenroom.core.reply import Reply
from greenroom.core.reply.event_writer import reply_too_large
from greenroom.core.turn import Answer, Pending, Usage
from greenroom.core.validation import suggestion
from greenroom.core.values import Json, JsonObject, Setting, new_id, short_id
from greenroom.net.framing import parse_frame
from greenroom.net.http_errors import cut_short, error_text, reported
from greenroom.net.response import Response, read_frame
from greenroom.net.transport import Transport
from greenroom.protocols.adapter import Abilities, Request
from greenroom.protocols.common import shapes
from greenroom.protocols.common.answers import answer_to

HOLDS_HISTORY = Abilities(history="agent", forks=False)
_PIECE_KEYS = (*shapes.TEXT_KEYS, "delta", "token", "content", "chunk")
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


class ReplyPaths(Setting):
    text: str | None = None
    reasoning: str | None = None
    session_id: str | None = None
    tool_calls: str | None = None
    error: str | None = None
    input_tokens: str | None = None
    output_tokens: str | None = None


class RestOptions(Setting):
    method: Literal["POST", "PUT", "PATCH"] = "POST"
    request: Json = Field(default=None, description="A template that replaces the preset's request.")
    reply: ReplyPaths = Field(default_factory=ReplyPaths)
    history_in_metadata: bool = Field(default=False, description="For `invoke`: sends metadata.conversation_history.")


class Conversational:
    """One request and its reply."""

    abilities: ClassVar[Abilities] = Abilities(reasoning=True, tool_calls=True, tool_calls_optional=True, usage=True)
    #: Matches the path of this product's route.
    path_pattern: ClassVar[str | None] = None
    #: The route under an address that is only an origin.
    default_path: ClassVar[str] = ""
    tool_calls_path: ClassVar[str | None] = None
    #: It is known to send server-sent events, whatever media type a proxy gives them.
    streams_events: ClassVar[bool] = False
    #: A product whose stream has an end mark starts with False.
    ended = True

    def __init__(self, agent: Agent, options: RestOptions, request: Request, reply: Reply) -> None:
        self.agent = agent
        self.options = options
        self.request = request
        self.reply = reply
        self.text = shapes.message_text(request)
        # The old session has heard the branch that is being left.
        self.session_id: Json = None if request.fork else as_object(request.session).get("id")
        if request.fork and request.session:
            reply.session(id=None)

    def url(self) -> str:
        url = self.agent.url or ""
        return (
            addresses.join(url, self.default_path) if self.default_path and not urlsplit(url).path.strip("/") else url
        )

    def headers(self) -> dict[str, str]:
        return {}

    def body(self) -> JsonObject:
        return {**shapes.conversational(self.request), **self.session_field()}

    def session_field(self) -> JsonObject:
        return {} if self.session_id is None else {"session_id": self.session_id}

    def own_session(self) -> Json:
        """For agents that let the client name the session."""
        self.session_id = self.request.new_session_id() if self.session_id is None else self.session_id
        self.reply.session(id=self.session_id)
        return self.session_id

    def templated_body(self) -> Json:
        names = placeholders(self.options.request)
        makes_session = "session_id" in names and not self.options.reply.session_id
        values = {
            "message": self.text,
            "input": shapes.json_input(self.request),
            "history": shapes.history(self.request),
            "messages": [*shapes.history(self.request), {"role": "user", "content": self.text}],
            "history_text": shapes.history_lines(self.request, "Assistant"),
            "session_id": self.own_session() if makes_session else self.session_id,
            "user": self.agent.user,
            "state": self.request.state,
            "model": self.agent.model,
        }
        return fill_template(self.options.request, values)

    def answered_pauses(self) -> list[tuple[Pending, Answer]]:
        request = self.request
        return [(pending, answer) for pending in request.pending if (answer := answer_to(pending, request.answers))]

    def payload(self) -> Json:
        body = self.body() if self.options.request is None else self.templated_body()
        return jsontext.merge(body, self.agent.body) if self.agent.body else body

    async def send(self, transport: Transport) -> None:
        opening = transport.open(self.options.method, self.url(), json=self.payload(), headers=self.headers())
        async with opening as response:
            await self.read(response)

    async def read(self, response: Response) -> None:
        framing = await response.framing()
        if framing == "sse" and (response.media_type == "text/event-stream" or self.streams_events):
            async for event in response.events():
                if (data := event.data or "") != "[DONE]" and event.name not in ("ping", "heartbeat"):
                    value = event.json() if data.lstrip().startswith(("{", '"')) else data
                    self.frame({"error": value} if event.name == "error" else value)
        elif "json" in response.media_type or (framing == "json" and response.media_type == "text/event-stream"):
            await self._read_json(response.lines())
        elif framing == "json":
            self.whole(jsontext.clean(read_frame(await response.text())))
        else:
            async for piece in response.pieces():
                self.reply.text(piece)
            if not (self.reply.received("text") or response.status == 204):
                raise TurnError("invalid_reply", "The agent's reply was empty. Look at its own log.")

    async def _read_json(self, lines: AsyncIterator[str]) -> None:
        """One value, or one a line: the media type does not tell which."""
        held: list[str] = []
        size, streaming = 0, False
        async for line in lines:
            if len(held) == 1 and held[0].startswith("{") and jsontext.is_json(held[0]):
                self.frame(parse_frame(held.pop()))
                streaming = True
            if streaming:
                self.frame(parse_frame(line) if line.startswith("{") else line)
                continue
            held.append(line)
            if (size := size + len(line)) > self.agent.limits.frame_bytes:
                raise reply_too_large(self.agent.limits)
        if not streaming:
            self.whole(parse_frame("\n".join(held)))

    def whole(self, value: Json) -> None:
        paths = self.options.reply
        self.details(value)
        if paths.text is None:
            self.reply.text(shapes.reply_text(value))
        elif found := pick(value, paths.text):
            self.reply.text("\n\n".join(jsontext.as_text(each) for each in found if each is not None))
        else:
            raise TurnError(
                "invalid_reply",
                f'The reply has nothing at "{paths.text}". It begins: {jsontext.excerpt(value)} '
                "Correct options.reply.text.",
            )

    def frame(self, value: Json) -> None:
        """One event or line of a streamed reply."""
        self.details(value)
        if self.options.reply.text:
            pieces = pick(value, self.options.reply.text)
        else:
            pieces = [value[key] for key in _PIECE_KEYS if key in value][:1] if isinstance(value, dict) else [value]
        self.reply.text("".join(jsontext.as_text(piece) for piece in pieces if piece is not None))

    def finish(self) -> None:
        """The body has ended."""
        if not self.ended:
            raise cut_short()

    async def cancel(self, transport: Transport) -> None:
        """Where hanging up is not enough."""

    def details(self, value: Json) -> None:
        def first(path: str | None) -> Json:
            return next(iter(pick(value, path)), None) if path else None

        paths = self.options.reply
        if (session_id := first(paths.session_id or "session_id")) is not None:
            self.reply.session(id=session_id)
        self.reply.reasoning(string(first(paths.reasoning)))
        listed = first(paths.tool_calls or self.tool_calls_path)
        if listed == []:
            self.reply.no_tool_calls()
        for call in objects(listed):
            self.tool_call(call)
        sent, written = count(first(paths.input_tokens)), count(first(paths.output_tokens))
        if sent is not None or written is not None:
            self.reply.usage(Usage(input_tokens=sent, output_tokens=written))
        has_text = any(as_object(value).get(key) for key in shapes.TEXT_KEYS) or paths.text
        if error := first(paths.error or (None if has_text else "error")):
            raise reported(error)

    def tool_call(self, call: JsonObject) -> None:
        def named(*keys: str) -> Json:
            return next((fields[key] for key in keys if key in fields), None)

        fields, call_id = {**call, **as_object(call.get("function"))}, string(call.get("id")) or short_id()
        arguments = named("arguments", "args", "input", "toolInput", "tool_input")
        self.reply.tool_call(call_id, string(named("name", "tool", "tool_name")), arguments)
        result, error = named("result", "output", "toolOutput", "tool_output"), named("error")
        if result is not None or error:
            self.reply.tool_result(call_id, result, error=error_text(error) if error else None)


class Question(Conversational):
    def body(self) -> JsonObject:
        return {**shapes.question(self.request), **self.session_field()}


class Invoke(Conversational):
    path_pattern = r"/invoke$"
    tool_calls_path = "history"

    def url(self) -> str:
        url = self.agent.url or ""
        return url if urlsplit(url).path.rstrip("/").endswith("/invoke") else addresses.join(url, "invoke")

    def headers(self) -> dict[str, str]:
        return {"Idempotency-Key": new_id()}

    def body(self) -> JsonObject:
        if self.options.history_in_metadata:
            metadata = {"conversation_history": shapes.history(self.request)}
            return {"input": self.text, **self.session_field(), "metadata": metadata}
        earlier = shapes.history_lines(self.request, "Assistant")
        return {"input": f"{earlier}\nUser: {self.text}" if earlier else self.text, **self.session_field()}


def fill_template(template: Json, values: JsonObject) -> Json:
    """A string that is one placeholder becomes its value, of whatever type; in longer strings it becomes text.

    Values go into parsed JSON, so no message can break its quoting.
    """
    if isinstance(template, dict):
        return {key: fill_template(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [fill_template(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if alone := _PLACEHOLDER.fullmatch(template):
        return _value(alone[1], values)
    return _PLACEHOLDER.sub(lambda match: jsontext.as_text(_value(match[1], values)), template)


def placeholders(template: Json) -> set[str]:
    return set(_PLACEHOLDER.findall(jsontext.dumps(template)))


def _value(name: str, values: JsonObject) -> Json:
    if name not in values:
        raise TurnError(
            "config", f'The request template has the unknown placeholder "{name}". {suggestion(name, values)}'
        )
    return values[name]
