"""OpenAI's Responses API. The history is sent each time: few servers but OpenAI's own keep it."""

import re
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object, count, number, objects, present, string
from greenroom.core.reply import Reply
from greenroom.core.reply.prose import ProseKind
from greenroom.core.turn import Answer, Pending, Usage
from greenroom.core.turn.parts import TextPart, ToolCallPart
from greenroom.core.turn.transcript import AgentMessage, Message, UserMessage
from greenroom.core.values import Json, JsonObject, short_id
from greenroom.models.api import AskedApi, Decoder, RequestContent, wrong_shape
from greenroom.models.call import Block, CallBlock, OtherBlock, ResultBlock, TextBlock
from greenroom.models.editing import (
    ChatApi,
    WrittenReply,
    after_system_prompt,
    event_stream,
    is_system_message,
    parsed_arguments,
    result_text,
    with_field,
)
from greenroom.models.natives import AS_SENT
from greenroom.models.usage import openai_usage
from greenroom.net.http_errors import error_text, reported

#: The events that carry prose: its kind, and the field that numbers its blocks.
_PROSE: dict[str, tuple[ProseKind, str]] = {
    "output_text": ("text", "content_index"),
    "refusal": ("text", "content_index"),
    "reasoning_text": ("reasoning", "content_index"),
    "reasoning": ("reasoning", "content_index"),
    "reasoning_summary_text": ("reasoning", "summary_index"),
}
_ARGUMENTS = ("function_call_arguments", "custom_tool_call_input", "mcp_call_arguments")
_CLIENT_CALLS = ("function_call", "custom_tool_call")


@dataclass(eq=False)
class _Item:
    type: str
    key: str = field(default_factory=short_id)
    call_id: str = ""
    sent: JsonObject = field(default_factory=dict)
    done: bool = False


class ResponsesDecoder(Decoder):
    """The `done` and `completed` events restate the deltas, and some servers send only those."""

    def __init__(self, reply: Reply, step: str = "") -> None:
        super().__init__(reply, step)
        self._response: JsonObject = {}
        self._items: list[_Item] = []
        self._known: dict[tuple[str, object], _Item] = {}

    def feed(self, frame: Json) -> None:
        frame = as_object(frame)
        subject, _, stage = string(frame.get("type")).removeprefix("response.").rpartition(".")
        if stage == "error" or (frame.get("error") and not subject):
            raise reported(frame)
        if subject in _PROSE:
            self._prose(frame, subject, stage)
        elif subject in _ARGUMENTS:
            self._arguments(frame, stage, "mcp_call" if subject.startswith("mcp") else "function_call")
        elif subject == "output_item":
            self._item(as_object(frame.get("item")), frame.get("output_index"), done=stage == "done")
        elif subject == "content_part" and stage == "done" and as_object(frame.get("part")).get("type") in _PROSE:
            self._prose({**frame, **frame["part"]}, frame["part"]["type"], stage)
        elif not subject and stage in ("completed", "done", "incomplete", "failed", "cancelled"):
            self._end(
                {**as_object(frame.get("response")), **({} if stage in ("done", "completed") else {"status": stage})}
            )
        elif subject.endswith("_call"):
            self._reply.alive()

    def whole(self, body: Json) -> None:
        response = as_object(body)
        if "output" not in response and not response.get("error"):
            raise wrong_shape("the Responses API", body)
        self._end(response)

    def response(self) -> JsonObject:
        def so_far(item: _Item) -> JsonObject:
            text = self._reply.received("text", f"{item.key}/content_index/0")
            return (
                {**item.sent, "type": item.type, "content": [{"type": "output_text", "text": text}]}
                if text
                else item.sent
            )

        return {**self._response, "output": self._response.get("output") or [so_far(item) for item in self._items]}

    def keep_native(self, stamp: JsonObject) -> None:
        """OpenAI wants reasoning back with its id and the item that followed it, and a message with its phase."""
        items = [item for item in self._items if item.done]
        # A call whose result the server gave, or that takes no JSON, is written afresh from its part.
        if any(item.sent.get("type") in ("function_call_output", "custom_tool_call") for item in items):
            return
        sent: list[JsonObject] = []
        reasoning: list[JsonObject] = []
        parts: list[tuple[Literal["text", "call"], str]] = []
        for item in items:
            if item.type == "reasoning":
                # OpenAI refuses a reasoning item's own status, and one without content that it has not stored.
                if item.sent.get("encrypted_content"):
                    reasoning.append(with_field(present(**item.sent), "status", None))
                continue
            # The calls of OpenAI's own tools stay out, as it would look them up. What they found is in the text.
            if item.type in ("message", "function_call"):
                sent += [*reasoning, present(**item.sent)]
                places = range(len(objects(item.sent.get("content"))) or 1)
                texts = [f"{item.key}/content_index/{place}" for place in places]
                parts += [("call", item.call_id)] if item.call_id else [("text", key) for key in texts]
            reasoning = []
        if any(item.get("encrypted_content") or item.get("phase") for item in sent):
            self._keep_as_sent(sent, parts, stamp)

    def _find(self, item_type: str, item_id: Json, index: Json, *, restated: bool = True) -> _Item:
        """Gateways leave out ids or indexes, give one id to two types, or make up a new id for each event."""
        names = [(item_type, name) for name in (string(item_id) or None, count(index)) if name is not None]
        item = next((self._known[name] for name in (names if restated else names[:1]) if name in self._known), None)
        if item is None and not names:
            item = next((each for each in reversed(self._items) if each.type == item_type and not each.done), None)
        if item is None:
            self._reply.hold([item_type, item_id])
            self._items.append(item := _Item(item_type))
        self._known |= dict.fromkeys(names, item)
        return item

    def _prose(self, frame: JsonObject, subject: str, stage: str) -> None:
        kind, numbering = _PROSE[subject]
        item = self._find("message" if kind == "text" else "reasoning", frame.get("item_id"), frame.get("output_index"))
        key = f"{item.key}/{numbering}/{count(frame.get(numbering)) or 0}"
        if stage == "delta":
            (self._reply.text if kind == "text" else self._reply.reasoning)(string(frame.get("delta")), key)
        elif whole := string(frame.get("text")) or string(frame.get("refusal")):
            self._reply.restate(kind, whole, key)

    def _arguments(self, frame: JsonObject, stage: str, item_type: str) -> None:
        item = self._find(item_type, frame.get("item_id"), frame.get("output_index"))
        item.call_id = item.call_id or string(frame.get("call_id")) or string(frame.get("item_id")) or item.key
        if stage == "delta":
            self._reply.tool_arguments(item.call_id, string(frame.get("delta")))
        else:
            self._reply.tool_call(item.call_id, string(frame.get("name")), frame.get("arguments", frame.get("input")))

    def _item(self, sent: JsonObject, index: Json, *, done: bool) -> None:
        self._reply.hold(sent)
        item = self._find(_type_of(sent), sent.get("id") or sent.get("call_id"), index, restated=done)
        self._take(item, sent, done=done)

    def _take(self, item: _Item, sent: JsonObject, *, done: bool) -> None:
        first_end = done and not item.done
        item.sent, item.done = sent, done
        if item.type == "message":
            content = sent.get("content")
            self._blocks("text", f"{item.key}/content_index", [{"text": content}] if string(content) else content)
        elif item.type == "reasoning":
            self._reasoning(item, sent)
            self._reply.thinking(not done)
        elif item.type == "function_call_output":
            self._reply.tool_result(string(sent.get("call_id")), sent.get("output"))
        elif item.type.endswith("_call") or item.type == "mcp_approval_request":
            self._call(item, sent, first_end=first_end)

    def _blocks(self, kind: ProseKind, prefix: str, blocks: Json) -> None:
        for position, block in enumerate(objects(blocks)):
            if whole := string(block.get("text")) or string(block.get("refusal")):
                self._reply.restate(kind, whole, f"{prefix}/{position}")

    def _reasoning(self, item: _Item, sent: JsonObject) -> None:
        prefixes = {"summary": f"{item.key}/summary_index", "content": f"{item.key}/content_index"}
        streamed = [name for name, prefix in prefixes.items() if self._reply.received("reasoning", f"{prefix}/0")]
        # A server may stream reasoning under one name and restate it under the other.
        name = next(iter(streamed), "summary" if sent.get("summary") else "content")
        self._blocks("reasoning", prefixes[name], sent.get(name))

    def _call(self, item: _Item, sent: JsonObject, *, first_end: bool) -> None:
        own_id = string(sent.get("approval_request_id")) or string(sent.get("call_id")) or string(sent.get("id"))
        item.call_id = item.call_id or own_id or item.key
        name = string(sent.get("name")) or ("" if item.type == "function_call" else item.type.removesuffix("_call"))
        arguments = next((sent[key] for key in ("arguments", "input", "action") if sent.get(key)), None)
        if arguments is None and item.type != "function_call":
            arguments = {key: sent[key] for key in ("queries", "code") if sent.get(key)} or None
        # The opening item's arguments are a placeholder, unless nothing follows it.
        self._reply.tool_call(item.call_id, name, arguments if item.done or arguments not in ("{}", {}) else None)
        if not first_end or item.type == "function_call":
            return
        if item.type == "mcp_approval_request":
            self._reply.tool_call(item.call_id, native=sent)
            self._reply.pause(Pending(kind="approval", call_id=item.call_id, prompt=f"Run {name}?"))
            return
        if item.type == "image_generation_call" and string(sent.get("result")):
            media_type = f"image/{string(sent.get('output_format')) or 'png'}"
            self._reply.file(f"data:{media_type};base64,{sent['result']}", media_type)
        result = next((sent[key] for key in ("output", "results", "outputs", "status") if sent.get(key)), None)
        error = error_text(sent["error"]) if sent.get("error") else "failed" if sent.get("status") == "failed" else None
        self._reply.tool_result(item.call_id, None if error else result, error=error)

    def _end(self, response: JsonObject) -> None:
        self.finished, self.closed, self._response = True, True, response
        # The final list may have ids of its own, so it is matched by order within each type.
        unmatched: dict[str, OrderedDict[_Item, None]] = defaultdict(OrderedDict)
        for streamed in self._items:
            unmatched[streamed.type][streamed] = None
        for sent in objects(response.get("output")):
            candidates = unmatched[_type_of(sent)]
            item = self._known.get((_type_of(sent), string(sent.get("id")))) or next(iter(candidates), None)
            if item:
                candidates.pop(item, None)
            else:
                self._items.append(item := _Item(_type_of(sent)))
            self._take(item, sent, done=True)
        self._reply.model(string(response.get("model")))
        usage = as_object(response.get("usage"))
        if counted := openai_usage(usage, response.get("service_tier"), [item.sent for item in self._items]):
            self._reply.usage(counted, self._step)
        if (cost := number(usage.get("cost"))) is not None:
            self._reply.cost(cost, self._step)
        if response.get("error") or response.get("status") in ("failed", "cancelled"):
            raise reported(response.get("error") or f"the response is {response['status']}")
        if response.get("status") == "incomplete":
            reason = string(as_object(response.get("incomplete_details")).get("reason"))
            if reason == "content_filter":
                self._reply.log("The provider's content filter ended this reply.", "warning")
            else:
                self._reply.truncated()


def _type_of(item: JsonObject) -> str:
    return "function_call" if item.get("type") in _CLIENT_CALLS else string(item.get("type"))


def _input_items(messages: Sequence[Message], answers: Sequence[Answer]) -> list[JsonObject]:
    items: list[JsonObject] = []
    for message in messages:
        items += [_user(message)] if isinstance(message, UserMessage) else _agent(message)
    approvals = [
        {"type": "mcp_approval_response", "approval_request_id": answer.call_id, "approve": answer.approved}
        for answer in answers
        if any(item["type"] == "mcp_approval_request" and item["id"] == answer.call_id for item in items)
    ]
    return [*items, *approvals]


def _user(message: UserMessage) -> JsonObject:
    files = [
        {"type": "input_image", "image_url": file.data_url}
        if file.media_type.startswith("image/")
        else {"type": "input_file", "filename": file.name, "file_data": file.data_url}
        for file in message.files
    ]
    text = [{"type": "input_text", "text": message.text}] if message.text else []
    return {"type": "message", "role": "user", "content": [*text, *files] if files else message.text}


def _agent(message: AgentMessage) -> Iterator[JsonObject]:
    outputs: list[JsonObject] = []
    for part in message.parts:
        native = part.native or {}
        yield from objects(native.get(AS_SENT))
        if isinstance(part, TextPart) and part.text.strip() and not native:
            # llama.cpp refuses an assistant item without its type.
            yield {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": part.text}]}
        elif not isinstance(part, ToolCallPart):
            continue
        elif native.get("type") == "mcp_approval_request":
            # It is wanted back only while it is being answered.
            if not part.answered:
                yield native
        elif part.answered_by != "agent":
            if not native:
                yield {
                    "type": "function_call",
                    "call_id": part.call_id,
                    "name": part.name,
                    "arguments": part.text or "{}",
                }
            outputs.append({"type": "function_call_output", "call_id": part.call_id, "output": part.outcome})
    yield from outputs


def _stream_frames(response: JsonObject) -> Iterator[JsonObject]:
    opening: JsonObject = {**response, "status": "in_progress", "output": [], "usage": None}
    yield {"type": "response.created", "response": opening}
    yield {"type": "response.in_progress", "response": opening}
    for index, item in enumerate(objects(response.get("output"))):
        emptied: JsonObject = {
            "message": {"content": []},
            "reasoning": {"summary": []},
            "function_call": {"arguments": ""},
        }
        added = {**item, **emptied.get(string(item.get("type")), {})}
        yield {"type": "response.output_item.added", "output_index": index, "item": added}
        for kind, fields in _item_events(item):
            yield {"type": f"response.{kind}", "output_index": index, "item_id": item.get("id"), **fields}
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    ending = "incomplete" if response.get("status") == "incomplete" else "completed"
    yield {"type": f"response.{ending}", "response": response}


def _item_events(item: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    if item.get("type") == "function_call":
        yield "function_call_arguments.delta", {"delta": item.get("arguments")}
        yield "function_call_arguments.done", {"name": item.get("name"), "arguments": item.get("arguments")}
    for index, part in enumerate(objects(item.get("summary"))):
        yield from _part_events("reasoning_summary_part", "reasoning_summary_text", part, {"summary_index": index})
    for index, part in enumerate(objects(item.get("content")) if item.get("type") == "message" else []):
        yield from _part_events(
            "content_part", string(part.get("type")), part, {"content_index": index, "logprobs": []}
        )


def _part_events(holder: str, subject: str, part: JsonObject, place: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    name = "refusal" if subject == "refusal" else "text"
    yield f"{holder}.added", {**place, "part": {**part, name: ""}}
    yield f"{subject}.delta", {**place, "delta": part.get(name)}
    yield f"{subject}.done", {**place, name: part.get(name)}
    yield f"{holder}.done", {**place, "part": part}


class Responses(AskedApi, ChatApi):
    route = "responses"
    path = re.compile("/responses$")
    decoder = ResponsesDecoder
    messages_field = "input"
    system_field = "instructions"
    form = "responses"
    call_id = re.compile(".{1,64}")

    def read_part(self, part: JsonObject) -> Block | None:
        kind, call_id = string(part.get("type")), part.get("call_id", part.get("id"))
        if kind in (*_CLIENT_CALLS, "mcp_call"):
            return CallBlock.of(call_id, part.get("name"), part.get("arguments", part.get("input")))
        if kind.endswith("_call_output"):
            return ResultBlock.of(call_id, part.get("output"))
        if url := string(part.get("image_url")):
            return OtherBlock(label=kind or "image", value=part, image_url=url)
        if kind == "reasoning" and (inner := objects(part.get("summary")) + objects(part.get("content"))):
            return TextBlock(type="reasoning", text="\n\n".join(string(each.get("text")) for each in inner))
        return None

    def reply_messages(self, response: JsonObject) -> Json:
        return response.get("output")

    def write_request(self, content: RequestContent) -> JsonObject:
        body: JsonObject = {"instructions": content.system_prompt} if content.system_prompt else {}
        body["input"] = [*content.earlier, *_input_items(content.messages, content.answers)]
        if content.tools:
            # Here `strict` defaults to true, which rejects most hand-written schemas.
            body["tools"] = [{"type": "function", **tool.model_dump(), "strict": False} for tool in content.tools]
        return body

    def without_reasoning(self, messages: Sequence[JsonObject]) -> list[JsonObject]:
        """With an id, OpenAI would look for the reasoning that an item came with."""
        items = [item for item in messages if item.get("type") != "reasoning"]
        return [with_field(i, "id", None) if i.get("type") in ("message", "function_call") else i for i in items]

    def new_response(
        self, request: JsonObject, text: str, calls: Sequence[CallBlock] = (), usage: Usage | None = None
    ) -> JsonObject:
        sent, written = (usage.input_tokens or 0, usage.output_tokens or 0) if usage else (0, 0)
        content = [{"type": "output_text", "text": text, "annotations": []}]
        message: JsonObject = {"type": "message", "id": f"msg_{short_id()}", "role": "assistant", "content": content}
        asked: list[JsonObject] = [
            {
                "type": "function_call",
                "id": f"fc_{short_id()}",
                "call_id": call.call_id or f"call_{short_id()}",
                "name": call.name,
                "arguments": jsontext.as_text(call.value),
            }
            for call in calls
        ]
        return {
            "id": f"resp_{short_id()}",
            "object": "response",
            "created_at": int(time.time()),
            "status": "completed",
            "model": string(request.get("model")),
            "output": [{**item, "status": "completed"} for item in [*([message] if text or not calls else []), *asked]],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": sent,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": written,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": sent + written,
            },
        }

    def with_system_prompt(self, request: JsonObject, text: str) -> JsonObject:
        """It stays where it was: in `instructions`, or as the first of the messages."""
        messages = self.messages(request)
        if not messages or not is_system_message(messages[0]):
            return with_field(request, "instructions", text)
        prompt = [{"role": messages[0]["role"], "content": text}] if text else []
        return {**with_field(request, "instructions", None), "input": [*prompt, *after_system_prompt(messages)]}

    def _streamed(self, request: JsonObject, response: JsonObject) -> WrittenReply:
        frames = ({**frame, "sequence_number": index} for index, frame in enumerate(_stream_frames(response)))
        return event_stream(frames, named=True)

    def _call_items(self, response: JsonObject) -> list[JsonObject]:
        return [item for item in objects(response.get("output")) if item.get("type") in _CLIENT_CALLS]

    def _read_call(self, item: JsonObject) -> CallBlock:
        arguments = item["input"] if "input" in item else parsed_arguments(item.get("arguments"))
        return CallBlock.of(item.get("call_id"), item.get("name"), arguments)

    def _without(self, response: JsonObject, dropped: set[int]) -> JsonObject:
        return {**response, "output": [item for item in response["output"] if id(item) not in dropped]}

    def _exchange(self, response: JsonObject, answered: Sequence[tuple[CallBlock, ResultBlock]]) -> list[Json]:
        results = [
            {"type": f"{item['type']}_output", "call_id": call.call_id, "output": result_text(told)}
            for item, (call, told) in zip(self._call_items(response), answered, strict=True)
        ]
        return [*objects(response.get("output")), *results]
