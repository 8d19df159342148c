"""A2A results in, a reply out."""

import re
from collections.abc import Collection

from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext, loose
from greenroom.core.reply import Reply
from greenroom.core.turn import Pending
from greenroom.core.values import Json, JsonObject, short_id
from greenroom.models.usage import gemini_usage
from greenroom.net.http_errors import error_text
from greenroom.net.response import agent_failure, note_unreadable
from greenroom.protocols.a2a.parts import AnswerText, Content, Effects, content_of
from greenroom.protocols.adk import pauses
from greenroom.protocols.common import held

TASK_NOT_FOUND = -32001
_PAUSES = ("input-required", "auth-required")
_FAILURES = {"failed": "failed", "canceled": "was cancelled", "cancelled": "was cancelled", "rejected": "was rejected"}
_WRAPPERS = ("task", "message", "msg", "statusUpdate", "artifactUpdate")
_LINK = re.compile(r"""https?://[^\s"'<>\\]*[^\s"'<>\\.,;:)]""")


class TaskDecoder:
    def __init__(self, reply: Reply, resumed_task: str | None = None, old_artifacts: Collection[str] = ()) -> None:
        self.task_id = resumed_task
        self.finished = False
        self.stream_is_over = False
        #: An agent may answer with messages alone, and then only the end of the stream ends the reply.
        self.has_message = False
        self._reply = reply
        self.text = AnswerText(reply)
        self._effects = Effects(reply)
        self._is_resumed = resumed_task is not None
        self._old_artifacts = set(old_artifacts)
        self._artifacts = set(old_artifacts)
        self._seen: set[int] = set()
        self._has_event_usage = False
        self._cause = ""
        self._state = ""

    def feed(self, frame: Json, *, may_be_stale: bool = False) -> None:
        """`may_be_stale`: a resumed task can first be shown as it was, still waiting."""
        note_unreadable(self._reply, frame)
        envelope = loose.as_object(frame)
        if error := envelope.get("error"):
            raise self._failure(error)
        result = loose.camel_keys(envelope.get("result", envelope))
        result = next((loose.camel_keys(result[key]) for key in _WRAPPERS if loose.object_at(result, key)), result)
        is_task = "id" in result and "status" in result and "final" not in result
        if context_id := loose.identifier(result.get("contextId")):
            self._reply.session(id=context_id)
        if "status" in result or "artifact" in result:
            self.task_id = loose.identifier(result.get("taskId") or result.get("id")) or self.task_id
        self.stream_is_over = bool(result.get("final"))
        if is_task:
            self._task(result, may_be_stale and self._is_resumed and not self._state)
        elif "status" in result:
            self._usage(result)
            self._status(loose.object_at(result, "status"), result, is_snapshot=False)
        elif artifact := loose.camel_keys(result.get("artifact")):
            self._usage(result, artifact)
            self._artifact(artifact, append=bool(result.get("append")))
        elif "role" in result and not _is_users(result):
            self.has_message = True
            self._usage(result)
            key = loose.identifier(result.get("messageId")) or short_id()
            content = self._content(result, key)
            self.text.answer(key, content.text, append=not self._reply.has_said("text", content.text, key))

    def _failure(self, error: Json) -> TurnError:
        fields = loose.as_object(error)
        if self._is_resumed and not self._state and fields.get("code") == TASK_NOT_FOUND:
            return held.expired(self.task_id or "")
        details = f" ({jsontext.as_text(fields['data'])})" if fields.get("data") else ""
        return agent_failure(error_text(error) + details)

    def _task(self, task: JsonObject, may_be_stale: bool) -> None:
        status = loose.object_at(task, "status")
        if may_be_stale and _state_of(status) in _PAUSES:
            return
        history = loose.objects(task.get("history"))
        start = max((index + 1 for index, message in enumerate(history) if _is_users(message)), default=0)
        for message in history[start:]:
            if message != status.get("message") and self._is_new(message, is_snapshot=True):
                self._progress(message)
        for index, artifact in enumerate(map(loose.camel_keys, loose.objects(task.get("artifacts")))):
            if loose.identifier(artifact.get("artifactId")) not in self._old_artifacts:
                self._artifact({"index": index, **artifact}, append=False)
        # A task's metadata is that of its events merged, so it has only their last count.
        usage = gemini_usage(loose.object_at(task, "metadata", "adk_usage_metadata"))
        if usage and not self._has_event_usage and _state_of(status) not in ("submitted", "working"):
            self._reply.usage(usage)
        self._status(status, task, is_snapshot=True)

    def _artifact(self, artifact: JsonObject, *, append: bool) -> None:
        artifact_id = loose.identifier(artifact.get("artifactId") or artifact.get("index") or 0)
        if artifact_id not in self._artifacts:
            self._reply.hold(artifact_id)
            self._artifacts.add(artifact_id)
        key, content = f"artifact {artifact_id}", content_of(artifact)
        if append:
            self._reply.reasoning(content.reasoning, key)
        elif content.reasoning and content.reasoning not in self._reply.received("reasoning", "status"):
            self._reply.restate("reasoning", content.reasoning, key)
        self.text.answer(key, content.text, append=append)
        self.text.data(key, content.data, append=append)
        self._effects.write(artifact)

    def _status(self, status: JsonObject, event: JsonObject, *, is_snapshot: bool) -> None:
        state, message = _state_of(status), loose.object_at(status, "message")
        message = {} if _is_users(message) else message
        if state != self._state:
            self._state = state
            self._reply.log(f"Task {state}" if state else "")
        content = content_of(message)
        if state in _FAILURES:
            cause = self._cause or content.text or " ".join(map(error_text, content.data))
            self.text.withdraw(cause)
            raise agent_failure(cause if state == "failed" and cause else f"the task {_FAILURES[state]}. {cause}")
        if state == "completed":
            self.finished = True
            self.text.last_word(self._content(message, short_id()).text)
        elif state in _PAUSES:
            self.finished = True
            self.text.withdraw(content.text)
            self._pause(state, message, content)
        elif message and self._is_new(message, is_snapshot=is_snapshot):
            # ADK's bridge gives a failure's cause here, and a stock sentence with the failed state.
            if any("adk_error_code" in loose.object_at(holder, "metadata") for holder in (event, message)):
                self._cause = content.text
            else:
                self._progress(message)

    def _is_new(self, message: JsonObject, *, is_snapshot: bool) -> bool:
        """A snapshot repeats what the stream, or the poll before it, has brought."""
        identity = hash(loose.identifier(message.get("messageId")) or jsontext.dumps(message))
        is_new = not (is_snapshot and identity in self._seen)
        self._seen.add(identity)
        return is_new

    def _progress(self, message: JsonObject) -> None:
        content = content_of(message)
        if not self._reply.has_said("reasoning", content.reasoning, "status"):
            self._reply.reasoning(content.reasoning, "status")
        self.text.progress(content.text, loose.identifier(message.get("messageId")))
        for value in content.data:
            self._reply.log(f"Data: {jsontext.dumps(value)}")
        self._effects.write(message)

    def _content(self, message: JsonObject, key: str) -> Content:
        content = content_of(message)
        if content.reasoning and content.reasoning not in self._reply.received("reasoning", "status"):
            self._reply.reasoning(content.reasoning, key)
        self.text.data(key, content.data)
        self._effects.write(message)
        return content

    def _usage(self, *holders: JsonObject) -> None:
        counts = (gemini_usage(loose.object_at(holder, "metadata", "adk_usage_metadata")) for holder in holders)
        if usage := next(filter(None, counts), None):
            self._has_event_usage = True
            self._reply.usage(usage, short_id())

    def _pause(self, state: str, message: JsonObject, content: Content) -> None:
        self._reply.session(task=self.task_id, artifacts=sorted(self._artifacts))
        before = set(self._effects.open_calls)
        self._effects.write(message)
        calls = self._effects.open_calls
        prompt = content.text or "\n".join(map(jsontext.dumps, content.data))
        if waiting := [call for call in calls.values() if call["long_running"] or pauses.is_pause(call.get("name"))]:
            for call in waiting:
                self._reply.pause(pauses.pending_for(call))
        elif state == "auth-required":
            link = _LINK.search(f"{content.text} {jsontext.dumps(content.data)}")
            prompt = prompt or "The agent needs authorization."
            self._reply.pause(Pending(kind="authorization", prompt=prompt, url=link[0] if link else None))
        else:
            call_id = next((call_id for call_id in calls if call_id not in before), next(iter(calls), None))
            self._reply.pause(Pending(kind="approval" if call_id else "input", call_id=call_id, prompt=prompt))


def _state_of(status: JsonObject) -> str:
    return loose.string(status.get("state")).removeprefix("TASK_STATE_").lower().replace("_", "-")


def _is_users(message: JsonObject) -> bool:
    return message.get("role") in ("user", "ROLE_USER")
