"""Amazon Bedrock's Converse and ConverseStream."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from greenroom.core.json.loose import as_object, count, data_url, object_at, objects, string
from greenroom.core.reply import Reply
from greenroom.core.turn import Usage
from greenroom.core.values import Json, JsonObject, short_id
from greenroom.models.api import Decoder, ModelApi, wrong_shape
from greenroom.models.call import Block, CallBlock, OtherBlock, ResultBlock, TextBlock
from greenroom.models.editing import parsed_arguments
from greenroom.net import aws_events
from greenroom.net.framing import Framing, ServerEvent

BEDROCK_MODEL = re.compile(r"/model/(.+)/(?:converse|invoke)[-a-z]*$")


def bedrock_framing(media_type: str) -> Framing[ServerEvent] | None:
    return aws_events.AwsEventStream() if aws_events.MEDIA_TYPE in media_type else None


@dataclass
class _OpenBlock:
    key: str = field(default_factory=short_id)
    call: JsonObject | None = None
    pieces: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))

    def as_sent(self) -> JsonObject:
        joined = {name: "".join(pieces) for name, pieces in self.pieces.items()}
        if self.call is not None:
            return {"toolUse": {**self.call, "input": parsed_arguments(joined.get("input", ""))}}
        if "redactedContent" in joined:
            return {"reasoningContent": joined}
        return {"text": joined["said"]} if "said" in joined else {"reasoningContent": {"reasoningText": joined}}


class ConverseDecoder(Decoder):
    def __init__(self, reply: Reply, step: str = "") -> None:
        super().__init__(reply, step)
        self._head: JsonObject = {}
        self._blocks: defaultdict[int | None, _OpenBlock] = defaultdict(_OpenBlock)

    def feed(self, frame: Json) -> None:
        frame = as_object(frame)
        kind, index = frame.get("type"), count(frame.get("contentBlockIndex"))
        if call := object_at(frame, "start", "toolUse"):
            block = self._blocks[index] = _OpenBlock(string(call.get("toolUseId")) or short_id(), call)
            self._reply.tool_call(block.key, string(call.get("name")))
        elif kind == "contentBlockDelta":
            self._delta(self._blocks[index], as_object(frame.get("delta")))
        elif kind == "contentBlockStop" and (ended := self._blocks.get(index)) and ended.call and not ended.pieces:
            self._reply.tool_call(ended.key, arguments={})
        elif kind in ("messageStop", "metadata"):
            # `p` is padding.
            self._head |= {name: value for name, value in frame.items() if name not in ("type", "p")}
            self._usage(as_object(frame.get("usage")))
            self.finished = "stopReason" in self._head
            self.closed = self.finished and "usage" in self._head

    def whole(self, body: Json) -> None:
        message = object_at(body, "output", "message")
        if not message:
            raise wrong_shape("Bedrock Converse", body)
        for part in objects(message.get("content")):
            self._reply.text(string(part.get("text")))
            if call := as_object(part.get("toolUse")):
                call_id = string(call.get("toolUseId")) or short_id()
                self._reply.tool_call(call_id, string(call.get("name")), call.get("input") or {})
        self._usage(object_at(body, "usage"))

    def response(self) -> JsonObject:
        content = [block.as_sent() for block in self._blocks.values() if block.call or block.pieces]
        return {"output": {"message": {"role": "assistant", "content": content}}, **self._head}

    def _delta(self, block: _OpenBlock, delta: JsonObject) -> None:
        fields = {"said": delta.get("text"), **object_at(delta, "toolUse"), **object_at(delta, "reasoningContent")}
        for name, piece in fields.items():
            if string(piece):
                block.pieces[name].append(piece)
        self._reply.text(string(fields["said"]), block.key)
        if block.call:
            self._reply.tool_arguments(block.key, string(fields.get("input")))

    def _usage(self, usage: JsonObject) -> None:
        names = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens", "outputTokens")
        fresh, read, written, output = (count(usage.get(name)) for name in names)
        lasting = (each for each in objects(usage.get("cacheDetails")) if each.get("ttl") == "1h")
        for_an_hour = sum(count(each.get("inputTokens")) or 0 for each in lasting)
        if sent := (fresh or 0) + (read or 0) + (written or 0):
            counted = Usage(
                input_tokens=sent,
                output_tokens=output,
                cache_read_tokens=read or None,
                cache_write_tokens=written or None,
                details={"cache_write_1h_tokens": for_an_hour} if for_an_hour else None,
            )
            self._reply.usage(counted, self._step)


class Converse(ModelApi):
    route = "converse"
    path = re.compile(r"/model/.+/converse(?:-stream)?$")
    model_in_path = BEDROCK_MODEL
    decoder = ConverseDecoder
    system_field = "system"

    def framing(self, media_type: str) -> Framing[ServerEvent] | None:
        return bedrock_framing(media_type)

    def read_part(self, part: JsonObject) -> Block | None:
        if call := as_object(part.get("toolUse")):
            return CallBlock.of(call.get("toolUseId"), call.get("name"), call.get("input"))
        if result := as_object(part.get("toolResult")):
            told = [each.get("json", each.get("text", each)) for each in objects(result.get("content"))]
            value = told[0] if len(told) == 1 else told
            return ResultBlock.of(result.get("toolUseId"), value, failed=result.get("status") == "error")
        if thought := string(object_at(part, "reasoningContent", "reasoningText").get("text")):
            return TextBlock(type="reasoning", text=thought)
        if data := string(object_at(part, "image", "source").get("bytes")):
            return OtherBlock(
                label="image", value=part, image_url=data_url(f"image/{part['image'].get('format')}", data)
            )
        return None

    def reply_messages(self, response: JsonObject) -> Json:
        return object_at(response, "output", "message") or None
