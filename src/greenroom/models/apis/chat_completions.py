"""OpenAI's Chat Completions, and the many servers that imitate it."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object, count, number, objects, present, string
from greenroom.core.reply import Reply
from greenroom.core.turn import Usage
from greenroom.core.turn.parts import ReasoningPart
from greenroom.core.turn.transcript import AgentMessage, Message, UserMessage, quoted
from greenroom.core.values import Json, JsonObject, short_id
from greenroom.models.api import AskedApi, Decoder, ModelApi, RequestContent, wrong_shape
from greenroom.models.apis.gemini import UNSIGNED
from greenroom.models.call import Block, CallBlock, OtherBlock, ResultBlock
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
from greenroom.models.natives import stamped
from greenroom.models.usage import openai_usage
from greenroom.net.http_errors import reported

_SIGNATURE_FIELDS = ("extra_content", "provider_specific_fields")
#: DeepSeek wants the first back in a tool round, Ollama the second, OpenRouter the third and LiteLLM the last.
_REASONING_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
_TEXT_OF = {"thinking": "thinking", "reasoning.text": "text", "reasoning.summary": "summary"}


@dataclass
class _Call:
    id: str
    sent_id: str
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    has_arguments: bool = False
    native: JsonObject = field(default_factory=dict)

    @property
    def arguments(self) -> str:
        return "".join(self.pieces)

    @property
    def is_whole(self) -> bool:
        return bool(self.pieces) and self.pieces[-1].rstrip().endswith("}") and jsontext.is_json(self.arguments)

    def is_repeated_by(self, piece: str) -> bool:
        # The count comes first, so that a long list of objects is not parsed again for each.
        return piece.startswith("{") and len(self.pieces) <= len(piece) and piece == self.arguments and self.is_whole

    def is_followed_by(self, name: str) -> bool:
        """Another name after arguments starts another call; before them, it is more of this one's name."""
        return bool(name and self.name) and name != self.name and self.has_arguments


class _CallFragments:
    """Sorts streamed fragments into tool calls. Servers may number them, name them, or do neither."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._calls: list[_Call] = []
        self._by_index: dict[int, _Call] = {}
        self._by_id: dict[str, _Call] = {}

    def feed(self, fragment: JsonObject, *, whole: bool = False) -> None:
        function = as_object(fragment.get("function") or fragment.get("custom"))
        name, sent_id, index = string(function.get("name")), string(fragment.get("id")), count(fragment.get("index"))
        arguments = function.get("arguments", function.get("input"))
        call = None if whole else self._continued(sent_id, index, name)
        if call is None:
            if not (name or sent_id or arguments):
                return
            call = self._start(sent_id, index)
        if name != call.name:
            call.name = name if name.startswith(call.name) else call.name + name
        if native := {key: fragment[key] for key in _SIGNATURE_FIELDS if fragment.get(key)}:
            self._reply.hold(native)
            call.native |= native
        self._reply.tool_call(call.id, call.name)
        call.has_arguments = call.has_arguments or arguments is not None
        if arguments is not None and arguments != "":
            self._add_arguments(call, jsontext.as_text(arguments), replace=not isinstance(arguments, str))

    def __bool__(self) -> bool:
        return bool(self._calls)

    def as_sent(self) -> list[JsonObject]:
        return [_function_call(call.id, call.name, call.arguments) | call.native for call in self._calls]

    def keep_native(self, stamp: JsonObject) -> None:
        for call in self._calls:
            if call.native:
                self._reply.tool_call(call.id, native=stamped(call.native, stamp))

    def _continued(self, sent_id: str, index: int | None, name: str) -> _Call | None:
        latest = self._calls[-1] if self._calls else None
        call = latest if index is None else self._by_index.get(index)
        if known := self._by_id.get(sent_id):
            if call and call.sent_id == sent_id:
                return None if call.is_followed_by(name) else call
            # A known id on a new index: with a name it is another call that shares the id, else a further fragment.
            return None if name and call is None and index is not None else known
        if call is None:
            return None if name or sent_id else latest
        if call.is_followed_by(name) or (name and call.name and ((sent_id and call.sent_id) or call.is_whole)):
            return None
        return call

    def _start(self, sent_id: str, index: int | None) -> _Call:
        call = _Call(sent_id if sent_id and sent_id not in self._by_id else f"call_{short_id()}", sent_id)
        self._calls.append(call)
        if sent_id:
            self._by_id[sent_id] = call
        if index is not None:
            self._by_index[index] = call
        return call

    def _add_arguments(self, call: _Call, piece: str, *, replace: bool) -> None:
        # Some open with "{}" before the real fragments, and some repeat the whole at the end.
        opened_empty = call.pieces == ["{}"] and piece.startswith("{")
        if replace or opened_empty or call.is_repeated_by(piece):
            call.pieces = [piece]
            self._reply.tool_call(call.id, arguments=piece)
        else:
            call.pieces.append(piece)
            self._reply.tool_arguments(call.id, piece)


class ChatDecoder(Decoder):
    def __init__(self, reply: Reply, step: str = "") -> None:
        super().__init__(reply, step)
        self._calls = _CallFragments(reply)
        self._head: JsonObject = {}
        self._whole: JsonObject | None = None
        self._finish_reason: str | None = None
        self._reasoning_to_return: JsonObject = {}

    def feed(self, frame: Json) -> None:
        frame = as_object(frame)
        choice = self._read(frame)
        # Some close a stream with the whole message, and some send nothing else.
        if choice.get("delta") or not choice.get("message"):
            self._message(as_object(choice.get("delta")), whole=False)
            self._reply.text(string(choice.get("text")))
        elif not self._calls:
            message = as_object(choice["message"])
            is_first = self._reply.has_said("text", "")
            self._message(message if is_first else {"tool_calls": message.get("tool_calls")}, whole=True)
        self._end(frame, choice)

    def whole(self, body: Json) -> None:
        self._whole = frame = as_object(body)
        choice = self._read(frame)
        self._message(as_object(choice.get("message") or choice.get("delta")), whole=True)
        self._reply.text(string(choice.get("text")))
        self._end(frame, choice)
        if not choice:
            raise wrong_shape("Chat Completions", body)

    def response(self) -> JsonObject:
        message: JsonObject = {"role": "assistant", "content": self._reply.received("text") or None}
        if reasoning := self._reply.received("reasoning"):
            message["reasoning_content"] = reasoning
        message |= {name: _joined(blocks) for name, blocks in self._reasoning_to_return.items() if blocks is not True}
        if calls := self._calls.as_sent():
            message["tool_calls"] = calls
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason}
        return self._whole or {**self._head, "choices": [choice]}

    def keep_native(self, stamp: JsonObject) -> None:
        self._calls.keep_native(stamp)
        if self._reasoning_to_return and self._calls:
            native = {name: kept if kept is True else _joined(kept) for name, kept in self._reasoning_to_return.items()}
            # A signature in the reasoning is Claude's, through LiteLLM or OpenRouter.
            is_signed = any(block.get("signature") for blocks in native.values() for block in objects(blocks))
            self._reply.annotate("reasoning", stamped(native, stamp, bound=is_signed or "thinking_blocks" in native))

    def _read(self, frame: JsonObject) -> JsonObject:
        """Takes what the frame says beside its content, and returns the first choice: with `n`, there are more."""
        choice = next((each for each in objects(frame.get("choices")) if not each.get("index")), {})
        self.ends_at_done = self.ends_at_done or "choices" in frame
        self._head |= {key: frame[key] for key in ("id", "model", "service_tier") if frame.get(key)}
        self._reply.model(string(frame.get("model")))
        # Moonshot puts the usage in the choice, and Groq under a key of its own.
        for holder in (choice, as_object(frame.get("x_groq")), frame):
            if usage := holder.get("usage"):
                self._usage(as_object(usage))
        return choice

    def _usage(self, usage: JsonObject) -> None:
        if openai_usage(usage):
            # A later frame may leave out what an earlier one gave.
            self._head["usage"] = known = {**as_object(self._head.get("usage")), **present(**usage)}
            if counted := openai_usage(known, self._head.get("service_tier")):
                self._reply.usage(counted, self._step)
        if (cost := number(usage.get("cost"))) is not None:
            self._reply.cost(cost, self._step)

    def _message(self, message: JsonObject, *, whole: bool) -> None:
        if len(message) == 1 and isinstance(message.get("content"), str):  # nearly every frame
            self._reply.text(message["content"])
            return
        self._reasoning(message)
        self._content(message.get("content"))
        self._reply.text(string(message.get("refusal")) or string(as_object(message.get("audio")).get("transcript")))
        self._content(message.get("images"))
        legacy = [{"index": 0, "function": message["function_call"]}] if message.get("function_call") else []
        for fragment in objects(message.get("tool_calls")) or legacy:
            self._calls.feed(fragment, whole=whole)

    def _reasoning(self, message: JsonObject) -> None:
        """It has several names, and a server that uses two sends the same text in both."""
        details = objects(message.get("reasoning_details"))
        self._reply.reasoning(
            string(message.get("reasoning_content"))
            or string(message.get("reasoning"))
            or string(message.get("reasoning_text"))
            or "".join(string(detail.get("text")) or string(detail.get("summary")) for detail in details)
        )
        if not details and (name := next((name for name in _REASONING_FIELDS[:2] if message.get(name)), None)):
            self._reasoning_to_return[name] = True  # stands for the part's text
        for name in _REASONING_FIELDS[2:]:
            if blocks := objects(message.get(name)):
                self._reply.hold(blocks)
                self._reasoning_to_return.setdefault(name, []).extend(blocks)

    def _content(self, content: Json) -> None:
        self._reply.text(string(content))
        for part in objects([content] if isinstance(content, dict) else content):
            if part.get("type") in ("thinking", "reasoning"):
                inner = part.get("thinking") or part.get("reasoning") or part.get("text")
                self._reply.reasoning(string(inner) or "".join(string(each.get("text")) for each in objects(inner)))
            elif url := string(as_object(part.get("image_url")).get("url")):
                self._reply.file(url, url[5:].partition(";")[0] if url.startswith("data:") else "image/*")
            else:
                self._reply.text(string(part.get("text")) or string(part.get("refusal")))

    def _end(self, frame: JsonObject, choice: JsonObject) -> None:
        reason = string(choice.get("finish_reason"))
        if (
            error := frame.get("error")
            or choice.get("error")
            or ("error" in (frame.get("object"), frame.get("type")) and frame)
        ):
            raise reported(error)
        if reason == "error":
            raise reported("it gave no cause")
        if not reason:
            delta = as_object(choice.get("delta"))
            self.finished = self.finished and not (delta.get("content") or delta.get("tool_calls"))
            return
        self.finished, self._finish_reason = True, reason
        if reason in ("length", "max_tokens"):
            self._reply.truncated()
        if reason == "content_filter":
            self._reply.log("The provider's content filter ended this reply.", "warning")


def _joined(fragments: list[JsonObject]) -> list[JsonObject]:
    """LiteLLM and OpenRouter stream a block of reasoning in pieces, with its signature last, and want it back whole."""
    blocks: list[tuple[JsonObject, str, list[str]]] = []
    for fragment in fragments:
        name = _TEXT_OF.get(string(fragment.get("type")), "")
        last = blocks[-1][0] if blocks else {}
        if name and not last.get("signature") and all(last.get(key) == fragment.get(key) for key in ("type", "index")):
            last |= {key: value for key, value in fragment.items() if value}
        else:
            blocks.append((dict(fragment), name, []))
        blocks[-1][2].append(string(fragment.get(name)))
    return [{**block, name: "".join(pieces)} if name else block for block, name, pieces in blocks]


def signed_for_gemini(messages: Sequence[JsonObject]) -> list[JsonObject]:
    """Gemini refuses a round since the user's last message unless its first call has a signature."""
    start = max((index for index, message in enumerate(messages) if message.get("role") == "user"), default=0)
    signed = list(messages)
    for index in range(start, len(messages)):
        if calls := objects(messages[index].get("tool_calls")):
            first = {"extra_content": {"google": {"thought_signature": UNSIGNED}}, **calls[0]}
            signed[index] = {**messages[index], "tool_calls": [first, *calls[1:]]}
    return signed


def chat_messages(messages: Sequence[Message]) -> list[JsonObject]:
    found: list[JsonObject] = []
    for message in messages:
        if isinstance(message, UserMessage):
            found.append(_user(message))
        else:
            found.append(_assistant(message))
            found += ({"role": "tool", "tool_call_id": call.call_id, "content": call.outcome} for call in message.calls)
    return found


def _user(message: UserMessage) -> JsonObject:
    """A PDF that an earlier model took natively goes as its text, since few of these servers take one."""
    images = [file for file in message.files if file.media_type.startswith("image/")]
    documents = (quoted(file) for file in message.files if not file.media_type.startswith("image/"))
    text = "\n\n".join(filter(None, (message.text, *documents)))
    if not images:
        return {"role": "user", "content": text}
    shown = [{"type": "image_url", "image_url": {"url": file.data_url}} for file in images]
    return {"role": "user", "content": [*([{"type": "text", "text": text}] if text else []), *shown]}


def _assistant(message: AgentMessage) -> JsonObject:
    sent: JsonObject = {"role": "assistant", "content": message.text or None}
    if not message.calls:
        return sent
    sent["tool_calls"] = [
        # Gemini refuses the next round without its thought signature.
        _function_call(call.call_id, call.name, call.text.strip() or "{}") | (call.native or {})
        for call in message.calls
    ]
    for part in message.parts:
        if isinstance(part, ReasoningPart) and part.native:
            sent |= {key: part.text if value is True else value for key, value in part.native.items()}
    return sent


def _function_call(call_id: str, name: str, arguments: str) -> JsonObject:
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _choice(response: JsonObject) -> JsonObject:
    return next(iter(objects(response.get("choices"))), {})


def _said(response: JsonObject) -> JsonObject:
    return as_object(_choice(response).get("message"))


class ChatCompletions(AskedApi, ChatApi):
    route = "chat/completions"
    path = re.compile("/chat/completions$")
    decoder = ChatDecoder
    form = "openai"
    call_id = re.compile(".{1,40}")

    def read_part(self, part: JsonObject) -> Block | None:
        if url := string(as_object(part.get("image_url")).get("url")):
            return OtherBlock(label="image_url", value=part, image_url=url)
        return None

    def reply_messages(self, response: JsonObject) -> Json:
        return [choice.get("message") or choice.get("text") for choice in objects(response.get("choices"))] or None

    def write_request(self, content: RequestContent) -> JsonObject:
        system = [{"role": "system", "content": content.system_prompt}] if content.system_prompt else []
        body: JsonObject = {"messages": [*system, *content.earlier, *chat_messages(content.messages)]}
        if content.tools:
            body["tools"] = [{"type": "function", "function": tool.model_dump()} for tool in content.tools]
        return body

    def without_reasoning(self, messages: Sequence[JsonObject]) -> list[JsonObject]:
        def plain(fields: JsonObject) -> JsonObject:
            kept = {key: value for key, value in fields.items() if key not in (*_REASONING_FIELDS, *_SIGNATURE_FIELDS)}
            return with_field(kept, "tool_calls", [plain(call) for call in objects(kept.get("tool_calls"))])

        return list(map(plain, messages))

    def new_response(
        self, request: JsonObject, text: str, calls: Sequence[CallBlock] = (), usage: Usage | None = None
    ) -> JsonObject:
        sent, written = (usage.input_tokens or 0, usage.output_tokens or 0) if usage else (0, 0)
        asked = [
            _function_call(call.call_id or f"call_{short_id()}", call.name, jsontext.as_text(call.value))
            for call in calls
        ]
        message = with_field({"role": "assistant", "content": text or (None if calls else "")}, "tool_calls", asked)
        return {
            **_head(request, {}),
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
            "usage": {"prompt_tokens": sent, "completion_tokens": written, "total_tokens": sent + written},
        }

    def write_reply(self, url: str, request: JsonObject, response: JsonObject) -> WrittenReply:
        return super().write_reply(url, request, {**response, **_head(request, response)})

    def with_system_prompt(self, request: JsonObject, text: str) -> JsonObject:
        messages = self.messages(request)
        role = messages[0]["role"] if messages and is_system_message(messages[0]) else "system"
        prompt = [{"role": role, "content": text}] if text else []
        return {**request, "messages": [*prompt, *after_system_prompt(messages)]}

    def _streamed(self, request: JsonObject, response: JsonObject) -> WrittenReply:
        head = {**_head(request, response), "object": "chat.completion.chunk"}
        calls = [{**call, "index": index} for index, call in enumerate(self._call_items(response))]
        deltas = [with_field(_said(response), "tool_calls", None), *({"tool_calls": [call]} for call in calls)]
        choices: list[JsonObject] = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
        choices.append({"index": 0, "delta": {}, "finish_reason": _choice(response).get("finish_reason") or "stop"})
        frames = [{**head, "choices": [choice]} for choice in choices]
        # A client that did not ask for the usage does not expect a frame without a choice.
        if usage := response.get("usage"):
            if as_object(request.get("stream_options")).get("include_usage"):
                frames.append({**head, "choices": []})
            frames[-1]["usage"] = usage
        return event_stream([*frames, "[DONE]"])

    def _call_items(self, response: JsonObject) -> list[JsonObject]:
        return objects(_said(response).get("tool_calls"))

    def _read_call(self, item: JsonObject) -> CallBlock:
        inner = as_object(item.get("function") or item.get("custom"))
        arguments = inner["input"] if "input" in inner else parsed_arguments(inner.get("arguments"))
        return CallBlock.of(item.get("id"), inner.get("name"), arguments)

    def _without(self, response: JsonObject, dropped: set[int]) -> JsonObject:
        calls = self._call_items(response)
        kept = [call for call in calls if id(call) not in dropped]
        # Of parallel calls Gemini signs only the first, and the first must be signed.
        signature = {key: calls[0][key] for key in _SIGNATURE_FIELDS if calls[0].get(key)}
        message = with_field(_said(response), "tool_calls", kept and [{**signature, **kept[0]}, *kept[1:]])
        ending = {} if kept else {"finish_reason": "stop"}
        return {**response, "choices": [{**_choice(response), "message": message, **ending}]}

    def _exchange(self, response: JsonObject, answered: Sequence[tuple[CallBlock, ResultBlock]]) -> list[Json]:
        # Some providers refuse in a request the empty fields and the annotations of their own replies.
        said = with_field(present(**_said(response)), "annotations", None)
        results = [
            {"role": "tool", "tool_call_id": call.call_id, "content": result_text(told)} for call, told in answered
        ]
        return [{"role": "assistant", "content": None, **said}, *results]


class LegacyCompletions(ModelApi):
    route = "completions"
    path = re.compile("/completions$")
    decoder = ChatDecoder


def _head(request: JsonObject, response: JsonObject) -> JsonObject:
    """What strict clients require, and an assembled stream may lack."""
    return {
        "id": response.get("id") or f"chatcmpl-{short_id()}",
        "object": "chat.completion",
        "created": response.get("created") or int(time.time()),
        "model": response.get("model") or string(request.get("model")),
    }
