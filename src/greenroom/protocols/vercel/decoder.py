"""Chunks of a UI message stream in, a reply out. Cloudflare's agents send the same chunks."""

import re
from dataclasses import dataclass, field

from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext, loose
from greenroom.core.reply import Reply
from greenroom.core.reply.prose import ProseKind
from greenroom.core.turn import Pending, Usage
from greenroom.core.values import Json, JsonObject, short_id
from greenroom.net.response import agent_failure, note_unreadable, read_frame
from greenroom.protocols.common.answers import REFUSED
from greenroom.protocols.common.late_steps import LateSteps

_PROSE: dict[str, ProseKind] = {"text": "text", "reasoning": "reasoning"}
_SENT_BACK = ("dynamic", "providerExecuted", "providerMetadata")
_MASKED = "An error occurred."
DATA_STREAM_LINE = re.compile(r'[0-9a-z]:\s?["\[{]')


@dataclass
class _Block:
    kind: ProseKind
    key: str = field(default_factory=short_id)
    native: JsonObject = field(default_factory=dict)


class ChunkDecoder:
    def __init__(self, reply: Reply) -> None:
        self.finished = False
        self.understood = False
        self._reply = reply
        self._steps = LateSteps(reply)
        self._model_step: str | None = None
        self._message_id: str | None = None
        self._metadata: JsonObject = {}
        self._open: dict[tuple[ProseKind, str], _Block] = {}
        self._calls: dict[str, JsonObject] = {}
        self._asked: dict[str, JsonObject] = {}
        self._step_blocks: list[_Block] = []
        self._step_calls: list[str] = []
        self._approvals: dict[str, Pending] = {}

    def feed(self, frame: Json) -> None:
        note_unreadable(self._reply, frame)
        chunk = loose.as_object(frame)
        kind = loose.string(chunk.get("type"))
        family, _, phase = kind.partition("-")
        if family in _PROSE:
            self._prose(_PROSE[family], phase, chunk)
        elif family == "tool":
            self._tool(phase, chunk)
        elif family in ("data", "source"):
            self._reply.log(f"{kind}: {jsontext.as_text(chunk.get('data', chunk.get('url', chunk.get('title'))))}")
        elif not self._framing(kind, chunk):
            return
        self.understood = True
        self._steps.frame_done()

    def finish(self) -> None:
        self._close_step()
        for pending in self._approvals.values():
            self._reply.pause(pending)

    def _framing(self, kind: str, chunk: JsonObject) -> bool:
        match kind:
            case "start":
                self._message_id = loose.identifier(chunk.get("messageId")) or self._message_id
                self._reply.alive()
            case "start-step":
                self._close_step()
                self._model_step = self._steps.start("model", "model", self._reply.current_step)
            case "finish-step":
                self._close_step()
            case "reset-step":
                self._reset_step()
            case "file":
                media_type, name = loose.string(chunk.get("mediaType")), loose.string(chunk.get("filename"))
                self._reply.file(loose.string(chunk.get("url")), media_type or None, name or None)
            case "finish":
                self.finished = True
            case "message-metadata":
                pass
            case "abort":
                reason = f" ({chunk['reason']})" if chunk.get("reason") else ""
                raise TurnError("agent", f"The agent aborted the run{reason}. Look at its own log, then retry.")
            case "error":
                raise stream_failure(chunk.get("errorText") or chunk.get("error") or chunk.get("message"))
            case "" if chunk.get("error"):
                raise agent_failure(chunk)
            case _:
                return False
        self._ending(chunk)
        return True

    def _ending(self, chunk: JsonObject) -> None:
        if metadata := loose.object_at(chunk, "messageMetadata"):
            self._metadata = jsontext.merge(self._metadata, metadata)
            model = loose.string(self._metadata.get("model") or self._metadata.get("modelId"))
            self._reply.model(model)
            if usage := _usage_in(self._metadata):
                self._reply.usage(usage, model=model or None)
        reason = chunk.get("finishReason") or metadata.get("finishReason")
        if reason == "length":
            self._reply.truncated()
        elif reason == "error" and self.finished:
            raise agent_failure(None)

    def _prose(self, kind: ProseKind, phase: str, chunk: JsonObject) -> None:
        name = (kind, loose.identifier(chunk.get("id")))
        if name not in self._open:
            self._reply.hold(name[1])
            self._open[name] = _Block(kind, native=loose.present(message=self._message_id))
            self._step_blocks.append(self._open[name])
        block = self._open[name]
        block.native.update(loose.present(providerMetadata=chunk.get("providerMetadata")))
        if phase == "end":
            del self._open[name]
        elif phase == "delta":
            write = self._reply.text if kind == "text" else self._reply.reasoning
            write(loose.string(chunk.get("delta") or chunk.get("textDelta") or chunk.get("text")), block.key)
        if kind == "reasoning" and phase in ("start", "end"):
            self._reply.thinking(phase == "start")

    def _tool(self, phase: str, chunk: JsonObject) -> None:
        if phase == "approval-response":
            self._approvals.pop(loose.identifier(chunk.get("approvalId")), None)
        if not (call_id := loose.identifier(chunk.get("toolCallId"))):
            return
        name, error = loose.string(chunk.get("toolName")) or None, loose.string(chunk.get("errorText"))
        if phase.startswith("output-"):
            self._end_model_step()
            self._approvals = {key: each for key, each in self._approvals.items() if each.call_id != call_id}
        match phase:
            case "input-start" | "input-available" | "input-error":
                self._announce(call_id, name, chunk)
                if phase == "input-error":
                    self._reply.tool_result(call_id, error=error or "The arguments were not valid.")
            case "input-delta":
                self._reply.tool_arguments(call_id, loose.string(chunk.get("inputTextDelta")))
            case "output-available":
                self._reply.tool_result(call_id, chunk.get("output"), name=name)
            case "output-error":
                self._reply.tool_result(call_id, error=error or "The tool failed.", name=name)
            case "output-denied":
                self._reply.tool_result(call_id, error=REFUSED, name=name)
            case "approval-request" if not chunk.get("isAutomatic"):
                approval_id = loose.identifier(chunk.get("approvalId"))
                proof: JsonObject = {key: chunk[key] for key in ("signature", "inputSchemaInput") if key in chunk}
                prompt = f"Run {self._asked.get(call_id, {}).get('name', 'this tool')}?"
                self._approvals[approval_id] = Pending(
                    kind="approval", call_id=call_id, prompt=prompt, native={"id": approval_id, **proof}
                )

    def _announce(self, call_id: str, name: str | None, chunk: JsonObject) -> None:
        if call_id not in self._calls:
            self._calls[call_id] = loose.present(message=self._message_id)
            self._step_calls.append(call_id)
        native = self._calls[call_id]
        native.update((key, chunk[key]) for key in _SENT_BACK if key in chunk)
        self._asked.setdefault(call_id, {}).update(loose.present(name=name, input=chunk.get("input")))
        self._reply.tool_call(call_id, name, chunk.get("input"), native=native or None)

    def _end_model_step(self) -> None:
        """The SDK's step goes on while its tools run; the model's part of it does not."""
        if self._model_step:
            content = [{"type": b.kind, "text": self._reply.received(b.kind, b.key)} for b in self._step_blocks]
            content += [{"type": "tool_call", **self._asked[call_id]} for call_id in self._step_calls]
            response = {"content": content}
            self._steps.end(self._model_step, before_this_frame=True, response=response)
            self._model_step = None

    def _close_step(self) -> None:
        self._end_model_step()
        for block in self._step_blocks:
            if block.native and (self._reply.received(block.kind, block.key) or "providerMetadata" in block.native):
                self._reply.annotate(block.kind, block.native, block.key)
        self._open, self._step_blocks, self._step_calls = {}, [], []

    def _reset_step(self) -> None:
        for block in self._step_blocks:
            self._reply.retract(block.kind, block.key)
        for call_id in self._step_calls:
            self._reply.retract_call(call_id)
            del self._calls[call_id]
        self._approvals = {key: each for key, each in self._approvals.items() if each.call_id not in self._step_calls}
        self._open, self._step_blocks, self._step_calls = {}, [], []


def stream_failure(cause: Json) -> TurnError:
    if cause == _MASKED:
        return agent_failure(f"{_MASKED} The AI SDK hides the cause: return it from onError, or see the agent's log.")
    return agent_failure(cause)


def _usage_in(metadata: JsonObject) -> Usage | None:
    """The stream has no field for usage, so apps put the SDK's usage object in a message's metadata."""
    for candidate in (metadata.get("totalUsage"), metadata.get("usage"), metadata):
        fields = loose.camel_keys(candidate)
        details = loose.object_at(fields, "inputTokenDetails")
        usage = Usage(
            input_tokens=loose.count(fields.get("inputTokens", fields.get("promptTokens"))),
            output_tokens=loose.count(fields.get("outputTokens", fields.get("completionTokens"))),
            cache_read_tokens=loose.count(details.get("cacheReadTokens", fields.get("cachedInputTokens"))),
            cache_write_tokens=loose.count(details.get("cacheWriteTokens")),
        )
        # AI SDK 4 writes zeros where it knows nothing.
        if usage.input_tokens or usage.output_tokens:
            return usage
    return None


def chunks_of_line(line: str) -> list[JsonObject]:
    """AI SDK 4's lines of `CODE:JSON`, respelt as the chunks of later versions."""
    code, _, rest = line.strip().partition(":")
    value = read_frame(rest)
    # A last line that was cut off comes back as it went in.
    if value == rest.strip():
        return []
    fields = loose.as_object(value)
    match code:
        case "0" | "g":
            return [{"type": "text-delta" if code == "0" else "reasoning-delta", "delta": value}]
        case "j":
            return [{"type": "reasoning-end", "providerMetadata": {"anthropic": fields}}]
        case "3":
            return [{"type": "error", "errorText": value}]
        case "b":
            return [{**fields, "type": "tool-input-start"}]
        case "c":
            return [{**fields, "type": "tool-input-delta", "inputTextDelta": fields.get("argsTextDelta")}]
        case "9":
            return [{**fields, "type": "tool-input-available", "input": fields.get("args")}]
        case "a":
            # Without step lines, nothing else tells the text after a result from the text before it.
            return [{"type": "text-end"}, {**fields, "type": "tool-output-available", "output": fields.get("result")}]
        case "f":
            return [{**fields, "type": "start"}, {"type": "start-step"}]
        case "e":
            return [] if fields.get("isContinued") else [{"type": "finish-step"}]
        case "d":
            return [{**fields, "type": "finish", "messageMetadata": loose.present(usage=fields.get("usage"))}]
        case "k":
            media_type = loose.string(fields.get("mimeType"))
            url = loose.data_url(media_type, loose.string(fields.get("data")))
            return [{"type": "file", "url": url, "mediaType": media_type}]
        case "h":
            return [{**fields, "type": "source-url"}]
        case "2" | "8":
            return [{"type": "data" if code == "2" else "data-annotations", "data": value}]
    return []
