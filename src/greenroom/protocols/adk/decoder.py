"""ADK events in, a reply out."""

from dataclasses import dataclass, field

from greenroom.core.json import jsontext, loose
from greenroom.core.reply import Reply
from greenroom.core.reply.prose import ProseKind
from greenroom.core.turn import Usage
from greenroom.core.values import Json, JsonObject, short_id
from greenroom.models.usage import gemini_usage
from greenroom.net.http_errors import cut_short, error_text
from greenroom.net.response import agent_failure, note_unreadable
from greenroom.protocols.adk import pauses
from greenroom.protocols.common.late_steps import LateSteps

_KINDS: tuple[ProseKind, ...] = ("reasoning", "text")
_CODE_TOOL = "code_execution"


@dataclass
class _Author:
    name: str
    step_id: str
    model_step: str | None = None
    #: The blocks that partial events have begun, and that a whole event will restate.
    blocks: dict[ProseKind, str] = field(default_factory=dict)
    changes: JsonObject = field(default_factory=dict)
    #: A model that named itself or reported usage has begun a reply. ADK ends each of those with a whole event.
    model_is_speaking: bool = False
    #: Of the last whole event, if that did not end its model call.
    unfinished_usage: Usage | None = None


class EventDecoder:
    def __init__(self, reply: Reply, state: Json = None) -> None:
        #: File names and versions, for the adapter to fetch.
        self.artifacts: JsonObject = {}
        self.state = dict(loose.object_at(state))
        self._reply = reply
        self._root = reply.current_step
        self._steps = LateSteps(reply)
        #: By branch: parallel agents each have their own, and their events interleave.
        self._authors: dict[str, _Author] = {}
        self._unanswered: dict[str, str] = {}
        self._error: str | None = None
        self._has_events = False

    def feed(self, frame: Json) -> None:
        # ADK 1 pastes an exception's text into this frame without escaping it.
        if isinstance(frame, str) and frame.startswith('{"error":'):
            raise agent_failure(frame.removeprefix('{"error":').removesuffix("}").strip().strip('"'))
        note_unreadable(self._reply, frame)
        event = loose.camel_keys(frame)
        if event.get("error"):
            cause = error_text(event["error"])
            raise agent_failure(cause if not self._error or self._error in cause else f"{self._error} ({cause})")
        if not event.keys() & {"author", "content", "actions", "errorCode", "errorMessage"}:
            return
        self._has_events = True
        author = self._author(event)
        try:
            self._event(event, author)
        finally:
            self._reply.speak_as(self._root)
            self._steps.frame_done()

    def finish(self) -> None:
        if self._error:
            raise agent_failure(self._error)
        if not self._has_events or any(author.model_is_speaking for author in self._authors.values()):
            raise cut_short()
        if any("text" in author.blocks and author.model_step for author in self._authors.values()):
            self._reply.log(
                "The stream ended on partial events, whose text ADK does not keep in the session.", "warning"
            )
        self._steps.end_all()

    def _author(self, event: JsonObject) -> _Author:
        name, branch = loose.string(event.get("author")) or "agent", loose.string(event.get("branch"))
        author = self._authors.get(branch)
        if author is None or author.name != name:
            for step_id in (author.model_step, author.step_id) if author else ():
                self._steps.end(step_id or "", before_this_frame=True)
            author = self._authors[branch] = _Author(name, self._steps.start("agent", name, self._root))
        first = (self._reply.session_handle or {}).get("first_author", name)
        self._reply.session(first_author=first)
        self._reply.speak_as(author.step_id, None if name == first else name)
        return author

    def _event(self, event: JsonObject, author: _Author) -> None:
        content, partial = loose.object_at(event, "content"), bool(event.get("partial"))
        parts = [loose.camel_keys(part) for part in loose.objects(content.get("parts"))]
        actions = loose.camel_keys(event.get("actions"))
        if invocation := loose.string(event.get("invocationId")):
            self._reply.session(invocation=invocation, **({} if partial else {"event": event.get("id")}))
        prose = _prose(parts) if content.get("role") != "user" and author.name != "user" else {}
        if self._error and (prose or any(part.get("functionCall") for part in parts)):
            self._reply.log(f"The agent went on after an error: {self._error}", "warning")
            self._error = None
        self._model_output(event, author, prose, parts)
        if not partial:
            for part in parts:
                self._part(part, author, actions)
            self._actions(actions, author)
            if event.get("output") is not None:
                self._reply.update_step(author.step_id, response=event["output"])
        code = loose.identifier(event.get("errorCode"))
        if "MAX_TOKENS" in (code, event.get("finishReason")):
            self._reply.truncated()
        elif event.get("errorMessage") or code not in ("", "STOP"):
            self._error = loose.string(event.get("errorMessage")) or code
            self._reply.update_step(author.step_id, error=self._error)

    def _model_output(
        self, event: JsonObject, author: _Author, prose: dict[ProseKind, str], parts: list[JsonObject]
    ) -> None:
        usage, model = gemini_usage(event.get("usageMetadata")), loose.string(event.get("modelVersion"))
        # A workflow's own messages come whole and without usage: no model wrote them.
        if author.model_step is None and (usage or model or (prose and event.get("partial"))):
            author.model_step = self._steps.start("model", model or "model", author.step_id)
        step_id = author.model_step
        # ADK 1 splits a streamed model call in two whole events, and gives each the usage.
        if step_id and usage and usage != author.unfinished_usage:
            self._reply.usage(usage, step_id, model or None)
        if step_id and model:
            self._reply.model(model)
            self._reply.update_step(step_id, name=model, model=model)
        for kind, text in prose.items():
            key = author.blocks.setdefault(kind, short_id())
            if event.get("partial"):
                (self._reply.text if kind == "text" else self._reply.reasoning)(text, key)
            else:
                self._reply.restate(kind, text, key)
        if event.get("partial") and (usage or model or event.get("finishReason")):
            author.model_is_speaking = not event.get("finishReason")
        if event.get("partial") or not (parts or usage or event.get("finishReason")):
            return
        for kind in _KINDS if "text" in prose else prose:
            author.blocks.pop(kind, None)
        author.model_is_speaking = False
        author.unfinished_usage = None if event.get("finishReason") else usage
        if step_id:
            self._steps.end(step_id, response=event.get("content"))
            author.model_step = None

    def _part(self, part: JsonObject, author: _Author, actions: JsonObject) -> None:
        if call := loose.object_at(part, "functionCall"):
            self._call(call)
        elif result := loose.object_at(part, "functionResponse"):
            author.blocks.clear()
            author.unfinished_usage = None
            self._result(result, actions)
        elif code := loose.object_at(part, "executableCode"):
            self._call({"name": _CODE_TOOL, "args": code})
        elif outcome := loose.object_at(part, "codeExecutionResult"):
            self._result({"name": _CODE_TOOL, "response": outcome}, actions)
        else:
            write_file(self._reply, part)

    def _call(self, call: JsonObject) -> None:
        name = loose.string(call.get("name"))
        if pauses.is_pause(name):
            self._reply.pause(pauses.pending_for(call))
            return
        call_id = loose.identifier(call.get("id")) or short_id()
        self._unanswered[call_id] = name
        self._reply.tool_call(call_id, name, call.get("args"))

    def _result(self, result: JsonObject, actions: JsonObject) -> None:
        name, response = loose.string(result.get("name")), result.get("response")
        same_name = (call_id for call_id, called in self._unanswered.items() if called == name)
        call_id = loose.identifier(result.get("id")) or next(same_name, None) or short_id()
        # A call that waits for the user gets a placeholder for a result.
        waiting = {
            *loose.object_at(actions, "requestedToolConfirmations"),
            *loose.object_at(actions, "requestedAuthConfigs"),
        }
        if call_id not in waiting and not pauses.is_pause(name):
            self._unanswered.pop(call_id, None)
            self._reply.tool_result(call_id, response, error=tool_error(response), name=name or None)

    def _actions(self, actions: JsonObject, author: _Author) -> None:
        self.artifacts.update(loose.object_at(actions, "artifactDelta"))
        if changes := loose.object_at(actions, "stateDelta"):
            self.state.update(changes)
            author.changes.update(changes)
            self._reply.state(self.state)
            self._reply.update_step(author.step_id, state=author.changes)


def tool_error(response: Json) -> str | None:
    """ADK reports a tool's failure as a result with this one key."""
    fields = loose.object_at(response)
    return jsontext.as_text(fields["error"]) if fields.get("error") and len(fields) == 1 else None


def write_file(reply: Reply, part: JsonObject, name: str | None = None) -> None:
    file = loose.camel_keys(part.get("inlineData") or part.get("fileData"))
    media_type, data = loose.string(file.get("mimeType")), loose.string(file.get("data"))
    if url := loose.data_url(media_type, data) if data else loose.string(file.get("fileUri")):
        reply.file(url, media_type or None, name or loose.string(file.get("displayName")) or None)


def _prose(parts: list[JsonObject]) -> dict[ProseKind, str]:
    prose: dict[ProseKind, str] = {}
    for part in parts:
        if text := loose.string(part.get("text")):
            kind: ProseKind = "reasoning" if part.get("thought") else "text"
            prose[kind] = prose.get(kind, "") + text
    return prose
