"""Writes the messages of a host process to a Reply."""

from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object
from greenroom.core.limits import Limits
from greenroom.core.reply import Reply
from greenroom.core.reply.event_writer import reply_too_large
from greenroom.core.turn import Pending, Usage
from greenroom.core.values import JsonObject
from greenroom.protocols.common import shapes


class HostDecoder:
    def __init__(self, reply: Reply, limits: Limits) -> None:
        self.history: JsonObject | None = None
        self._reply = reply
        self._limits = limits
        #: Steps keep the host's ids, by which model calls name their parents. None is the turn's root.
        self._steps: dict[str | None, str | None] = {None: reply.current_step}
        #: Of the text since the last tool result.
        self._text_keys: set[str] = set()

    def feed(self, message: JsonObject) -> None:
        reply = self._reply
        match message:
            case {"kind": "piece", "value": value} if value is not None:
                reply.text(shapes.reply_text(value))
            case {"kind": "text", "piece": piece, "key": key}:
                self._text_keys.add(key)
                reply.text(piece, key)
            case {"kind": "reasoning", "piece": piece, "key": key}:
                reply.reasoning(piece, key)
            case {"kind": "restate", "part": part, "whole": whole, "key": key}:
                reply.restate(part, whole, key)
            case {"kind": "output", "value": value}:
                for key in self._text_keys:
                    reply.retract("text", key)
                reply.text(jsontext.as_text(value), "output")
            case {"kind": "tool_call", "call_id": call_id, "name": name, "arguments": arguments}:
                reply.tool_call(call_id, name, arguments)
            case {"kind": "tool_result", "call_id": call_id, "result": result, "error": error, "name": name}:
                self._text_keys.clear()
                reply.tool_result(call_id, result, error=error, name=name)
            case {"kind": "file", "url": url, "media_type": media_type, "name": name}:
                reply.file(url, media_type, name)
            case {"kind": "print" | "log", "text": text}:
                reply.log(text, message.get("level", "info"))
            case {"kind": "worker", "fields": fields}:
                self._worker(dict(as_object(fields)))
            case {"kind": "start_step", "step_id": step_id, "step_kind": kind, "name": name, "fields": fields}:
                parent = {"parent_id": self._steps.get(fields["parent_id"])} if "parent_id" in fields else {}
                self._steps[step_id] = reply.start_step(kind, name, **{**fields, **parent, "id": step_id})
            case {"kind": "end_step", "step_id": step_id, "fields": fields}:
                reply.end_step(self._steps.get(step_id) or "", **fields)
            case {"kind": "speak_as", "step_id": step_id, "author": author}:
                reply.speak_as(self._steps.get(step_id), author)
            case {"kind": "usage", "usage": usage, "key": key, "model": model}:
                reply.usage(Usage(**usage), key, model)
                reply.model(model or "")
            case {"kind": "pause", "waits_for": kind, "call_id": call_id, "prompt": prompt}:
                reply.pause(Pending(kind=kind, call_id=call_id, prompt=prompt, editable=bool(message.get("editable"))))
            case {"kind": "state", "state": state}:
                reply.state(state)
            case {"kind": "history", "history": history}:
                self.history = history
            case {"kind": "too_long"}:
                raise reply_too_large(self._limits)
            case {"kind": "too_deep"}:
                raise TurnError("limit", "The agent's reply is nested too deeply. Raise limits.nesting_depth.")

    def _worker(self, settings: JsonObject) -> None:
        name, state, error = (settings.pop(key, None) for key in ("type", "state", "error"))
        request = settings.get("settings", settings) or None
        step = self._reply.start_step("other", jsontext.as_text(name), request=request)
        self._reply.end_step(step, response=state, state=state, error=error)
