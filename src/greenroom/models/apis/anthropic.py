"""Anthropic's Messages API."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object, count, objects, string
from greenroom.core.reply import Reply
from greenroom.core.turn import Usage
from greenroom.core.turn.parts import TextPart, ToolCallPart
from greenroom.core.turn.transcript import AgentMessage, Message, UserMessage
from greenroom.core.values import Json, JsonObject, short_id
from greenroom.models import families
from greenroom.models.api import AskedApi, Decoder, RequestContent, wrong_shape
from greenroom.models.call import Block, CallBlock, OtherBlock, ResultBlock
from greenroom.models.editing import ChatApi, WrittenReply, event_stream, parsed_arguments, with_field
from greenroom.models.natives import AS_SENT
from greenroom.models.usage import anthropic_usage
from greenroom.net.http_errors import error_text, reported


@dataclass
class _OpenBlock:
    opening: JsonObject
    key: str
    pieces: list[str] = field(default_factory=list)
    signature: list[str] = field(default_factory=list)
    citations: list[Json] = field(default_factory=list)

    @property
    def kind(self) -> str:
        return string(self.opening.get("type"))

    @property
    def is_call(self) -> bool:
        return self.kind.endswith("tool_use")

    @property
    def is_cited(self) -> bool:
        return self.opening.get("citations") is not None

    def as_sent(self) -> JsonObject:
        text = "".join(self.pieces)
        if self.is_call:
            return {**self.opening, "input": jsontext.parse_or_text(text)} if text else self.opening
        if self.kind == "thinking":
            return {**self.opening, "thinking": text, "signature": "".join(self.signature)}
        cited = {"citations": self.citations} if self.citations else {}
        return {**self.opening, "text": text, **cited} if self.kind == "text" else self.opening


class MessagesDecoder(Decoder):
    def __init__(self, reply: Reply, step: str = "") -> None:
        super().__init__(reply, step)
        self._message: JsonObject = {}
        self._blocks: list[_OpenBlock] = []
        self._by_index: dict[int | None, _OpenBlock] = {}
        self._before_pause: list[_OpenBlock] = []

    def feed(self, frame: Json) -> None:
        frame = as_object(frame)
        kind, index = frame.get("type"), count(frame.get("index"))
        if kind == "error" or frame.get("error"):
            raise reported(frame)
        if kind == "message_start":
            self._whole_message(as_object(frame.get("message")))
        elif kind == "content_block_start":
            self._by_index[index] = self._start(as_object(frame.get("content_block")))
        elif kind == "content_block_delta":
            self._delta(index, as_object(frame.get("delta")))
        elif kind == "content_block_stop" and index in self._by_index:
            self._stop(self._by_index[index])
        elif kind == "message_delta":
            self._update({**as_object(frame.get("delta")), "usage": frame.get("usage")})
        elif kind == "message_stop":
            self.finished = self.closed = True
        elif kind == "ping":
            self._reply.alive()  # Claude may think for minutes, and send nothing else.

    def whole(self, body: Json) -> None:
        message = as_object(body)
        if message.get("type") == "error" or message.get("error"):
            raise reported(message)
        if not isinstance(message.get("content"), list):
            raise wrong_shape("Anthropic Messages", body)
        self._whole_message(message)

    def response(self) -> JsonObject:
        return {**self._message, "content": [block.as_sent() for block in self._blocks]}

    @property
    def stop_reason(self) -> str:
        return string(self._message.get("stop_reason"))

    def continues(self, paused: "MessagesDecoder") -> None:
        self._before_pause = [*paused._before_pause, *paused._blocks]

    def to_send_back(self) -> list[JsonObject]:
        """A request may not hold what a reply may: an empty text, unsigned thinking, or arguments that were cut off."""
        blocks = (block.as_sent() for block in (*self._before_pause, *self._blocks))
        return [
            {**block, "input": as_object(block["input"])} if "input" in block else block
            for block in blocks
            if block.get("text") != "" and block.get("signature") != ""
        ]

    def keep_native(self, stamp: JsonObject) -> None:
        """Thinking goes back with all that stood around it, unchanged, or not at all."""
        blocks, sent = [*self._before_pause, *self._blocks], self.to_send_back()
        if any(block.get("type") not in ("text", "tool_use") for block in sent):
            parts: list[tuple[Literal["text", "call"], str]] = [
                ("call" if block.is_call else "text", block.key) for block in blocks
            ]
            self._keep_as_sent(sent, parts, stamp, bound=True)

    def _whole_message(self, message: JsonObject) -> None:
        for block in objects(message.get("content")):
            self._stop(self._start(block))
        self._update(message)

    def _update(self, fields: JsonObject) -> None:
        # Later figures restate earlier ones, and may leave some out or give them as zero.
        newer = {name: value for name, value in as_object(fields.get("usage")).items() if value}
        usage = {**as_object(self._message.get("usage")), **newer}
        self._message |= {**fields, "usage": usage}
        self._reply.model(string(fields.get("model")))
        if newer:
            self._reply.usage(anthropic_usage(usage), self._step)
        if reason := fields.get("stop_reason"):
            self.finished = True
            if reason in ("max_tokens", "model_context_window_exceeded"):
                self._reply.truncated()
            elif reason == "refusal":
                self._reply.log("The model refused to go on.", "warning")

    def _start(self, opening: JsonObject) -> _OpenBlock:
        self._reply.hold(opening)
        previous = self._blocks[-1] if self._blocks else None
        block = _OpenBlock(
            opening, string(opening.get("id")) or short_id(), signature=[string(opening.get("signature"))]
        )
        self._blocks.append(block)
        # A citation splits one sentence into several blocks.
        if previous and previous.kind == block.kind == "text" and (previous.is_cited or block.is_cited):
            block.key = previous.key
        if block.is_call:
            self._reply.tool_call(block.key, string(opening.get("name")))
        elif block.kind.endswith("tool_result"):
            content = opening.get("content")
            failed = opening.get("is_error") or string(as_object(content).get("type")).endswith("error")
            self._reply.tool_result(
                string(opening.get("tool_use_id")),
                None if failed else content,
                error=error_text(content) if failed else None,
            )
        else:
            self._write(block, string(opening.get(block.kind)))
        if block.kind == "thinking":
            self._reply.thinking(True)
        return block

    def _delta(self, index: int | None, delta: JsonObject) -> None:
        field_name = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}.get(
            string(delta.get("type"))
        )
        if index not in self._by_index and field_name in ("text", "thinking"):
            self._by_index[index] = self._start({"type": field_name})
        if block := self._by_index.get(index):
            if signature := string(delta.get("signature")):
                self._reply.hold(signature)
                block.signature.append(signature)
            if citation := delta.get("citation"):
                self._reply.hold(citation)
                block.citations.append(citation)
            self._write(block, string(delta.get(field_name or "")))

    def _write(self, block: _OpenBlock, piece: str) -> None:
        if not piece:
            return
        block.pieces.append(piece)
        if block.is_call:
            self._reply.tool_arguments(block.key, piece)
        elif block.kind == "thinking":
            self._reply.reasoning(piece, block.key)
        elif block.kind == "text":
            self._reply.text(piece, block.key)
        else:
            self._reply.hold(piece)

    def _stop(self, block: _OpenBlock) -> None:
        if block.is_call and not block.pieces:
            self._reply.tool_call(block.key, arguments=block.opening.get("input") or {})
        if block.kind.endswith("thinking"):
            self._reply.thinking(False)


def _messages(messages: Sequence[Message]) -> list[JsonObject]:
    """Roles must alternate, so neighbours with one role are joined."""
    found: list[JsonObject] = []
    for message in messages:
        if isinstance(message, UserMessage):
            sides = [("user", _user_blocks(message))]
        else:
            results = [_result(call) for call in message.calls if call.answered_by != "agent"]
            sides = [("assistant", list(_assistant_blocks(message))), ("user", results)]
        for role, blocks in sides:
            if found and found[-1]["role"] == role:
                found[-1]["content"] += blocks
            elif blocks:
                found.append({"role": role, "content": blocks})
    for each in found:
        if [block.keys() for block in each["content"]] == [{"type", "text"}]:
            each["content"] = each["content"][0]["text"]
    return found


def _user_blocks(message: UserMessage) -> list[JsonObject]:
    blocks: list[JsonObject] = [
        {
            "type": "image" if file.media_type.startswith("image/") else "document",
            "source": {"type": "base64", "media_type": file.media_type, "data": file.base64},
        }
        for file in message.files
    ]
    return [*blocks, {"type": "text", "text": message.text}] if message.text else blocks


def _assistant_blocks(message: AgentMessage) -> Iterator[JsonObject]:
    for part in message.parts:
        if AS_SENT in (part.native or {}):
            yield from objects(as_object(part.native)[AS_SENT])
        elif isinstance(part, TextPart) and part.text.strip():
            yield {"type": "text", "text": part.text}
        # What the provider's own tools found is in the text that follows them.
        elif isinstance(part, ToolCallPart) and part.answered_by != "agent":
            yield {"type": "tool_use", "id": part.call_id, "name": part.name, "input": as_object(part.arguments)}


def _result(call: ToolCallPart) -> JsonObject:
    return _result_block(call.call_id, call.outcome, call.error is not None)


def _result_block(call_id: str | None, content: str, failed: bool) -> JsonObject:
    return with_field({"type": "tool_result", "tool_use_id": call_id, "content": content}, "is_error", failed)


def stream_frames(response: JsonObject) -> Iterator[JsonObject]:
    usage = {"input_tokens": 0, "output_tokens": 0, **as_object(response.get("usage"))}
    ending = {name: response.get(name) for name in ("stop_reason", "stop_sequence")}
    yield {"type": "message_start", "message": {**response, "content": [], "usage": usage, **dict.fromkeys(ending)}}
    for index, block in enumerate(objects(response.get("content"))):
        emptied, deltas = _as_deltas(block)
        yield {"type": "content_block_start", "index": index, "content_block": {**block, **emptied}}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": ending, "usage": usage}
    yield {"type": "message_stop"}


def _as_deltas(block: JsonObject) -> tuple[JsonObject, list[JsonObject]]:
    """The fields that a block opens empty, and the deltas that fill them."""
    kind = string(block.get("type"))
    if kind.endswith("tool_use"):
        return {"input": {}}, [{"type": "input_json_delta", "partial_json": jsontext.as_text(block.get("input") or {})}]
    names = {"text": ["text"], "thinking": ["thinking", "signature"]}.get(kind, [])
    return dict.fromkeys(names, ""), [{"type": f"{name}_delta", name: string(block.get(name))} for name in names]


class AnthropicMessages(AskedApi, ChatApi):
    route = "messages"
    path = re.compile("(/v1)?/messages$")
    decoder = MessagesDecoder
    system_field = "system"
    form = "anthropic"
    call_id = re.compile("[a-zA-Z0-9_-]+")

    def read_part(self, part: JsonObject) -> Block | None:
        kind = string(part.get("type"))
        if kind.endswith("tool_use"):
            return CallBlock.of(part.get("id"), part.get("name"), part.get("input"))
        if kind.endswith("tool_result"):
            return ResultBlock.of(part.get("tool_use_id"), part.get("content"), failed=bool(part.get("is_error")))
        if kind == "image" and (source := as_object(part.get("source"))):
            url = source.get("url") or f"data:{source.get('media_type')};base64,{source.get('data')}"
            return OtherBlock(label=kind, value=part, image_url=str(url))
        return None

    def reply_messages(self, response: JsonObject) -> Json:
        return {"content": response["content"]} if isinstance(response.get("content"), list) else None

    def write_request(self, content: RequestContent) -> JsonObject:
        # The API has no default for `max_tokens`, which covers thinking too. The agent's parameters replace this one.
        version = families.claude_version(content.model)
        body: JsonObject = {"max_tokens": 64_000 if version >= (4, 5) else 32_000 if version >= (3, 7) else 4096}
        body = with_field(body, "system", content.system_prompt)
        body["messages"] = [*content.earlier, *_messages(content.messages)]
        if content.tools:
            body["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in content.tools
            ]
        return body

    def without_reasoning(self, messages: Sequence[JsonObject]) -> list[JsonObject]:
        def plain(content: Json) -> Json:
            blocks = [block for block in objects(content) if not string(block.get("type")).endswith("thinking")]
            return blocks if isinstance(content, list) else content

        return [{**message, "content": content} for message in messages if (content := plain(message.get("content")))]

    def new_response(
        self, request: JsonObject, text: str, calls: Sequence[CallBlock] = (), usage: Usage | None = None
    ) -> JsonObject:
        sent, written = (usage.input_tokens or 0, usage.output_tokens or 0) if usage else (0, 0)
        content: list[JsonObject] = [{"type": "text", "text": text}] if text else []
        for call in calls:
            call_id = call.call_id or f"toolu_{short_id()}"
            content.append(
                {"type": "tool_use", "id": call_id, "name": call.name, "input": parsed_arguments(call.value)}
            )
        return {
            "id": f"msg_{short_id()}",
            "type": "message",
            "role": "assistant",
            "model": string(request.get("model")),
            "content": content,
            "stop_reason": "tool_use" if calls else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": sent, "output_tokens": written},
        }

    def with_system_prompt(self, request: JsonObject, text: str) -> JsonObject:
        return with_field(request, "system", text)

    def _streamed(self, request: JsonObject, response: JsonObject) -> WrittenReply:
        return event_stream(stream_frames(response), named=True)

    def _call_items(self, response: JsonObject) -> list[JsonObject]:
        return [block for block in objects(response.get("content")) if block.get("type") == "tool_use"]

    def _read_call(self, item: JsonObject) -> CallBlock:
        return CallBlock.of(item.get("id"), item.get("name"), item.get("input"))

    def _without(self, response: JsonObject, dropped: set[int]) -> JsonObject:
        kept = {**response, "content": [block for block in response["content"] if id(block) not in dropped]}
        return kept if self._call_items(kept) else {**kept, "stop_reason": "end_turn"}

    def _exchange(self, response: JsonObject, answered: Sequence[tuple[CallBlock, ResultBlock]]) -> list[Json]:
        # A request may not hold an empty text block, although a reply may.
        said = [block for block in objects(response.get("content")) if block.get("text") != ""]
        results = [_result_block(call.call_id, jsontext.as_text(told.value), told.failed) for call, told in answered]
        return [{"role": "assistant", "content": said}, *([{"role": "user", "content": results}] if results else [])]
