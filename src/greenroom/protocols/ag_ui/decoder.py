"""AG-UI events in, a reply out."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial

from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext, loose
from greenroom.core.reply import Reply
from greenroom.core.reply.prose import ProseKind
from greenroom.core.turn import Pending, Usage
from greenroom.core.values import Json, JsonObject, short_id
from greenroom.net.response import agent_failure, note_unreadable
from greenroom.protocols.ag_ui.messages import RunMessages
from greenroom.protocols.common.answers import is_yes_or_no
from greenroom.protocols.common.late_steps import state_changes

_PROSE: dict[str, ProseKind] = {
    "TEXT_MESSAGE": "text",
    "REASONING_MESSAGE": "reasoning",
    "THINKING_TEXT_MESSAGE": "reasoning",
}
_MOST_STATE_STEPS = 100


@dataclass
class _Step:
    id: str
    name: str
    state_before: Json


@dataclass
class _Speaker:
    """The agent itself, or one run of a sub-agent."""

    step_id: str | None
    name: str | None = None
    steps: list[_Step] = field(default_factory=list)

    @property
    def innermost(self) -> str | None:
        return self.steps[-1].id if self.steps else self.step_id


class RunDecoder:
    def __init__(self, reply: Reply, sent: JsonObject) -> None:
        self.finished = False
        self._reply = reply
        self._messages = RunMessages(reply, loose.objects(sent.get("messages")))
        self._state: Json = sent.get("state")
        self._state_steps = 0
        self._later_changes: _Step | None = None
        self._root = _Speaker(reply.current_step)
        self._speakers: dict[str, _Speaker] = {}

    def feed(self, frame: Json, name: str = "") -> None:
        if name == "error" and not loose.object_at(frame).get("type"):
            raise agent_failure(frame)
        note_unreadable(self._reply, frame)
        event = loose.camel_keys(frame)
        speaker = self._speaker(event.get("subagentRunId"))
        self._reply.speak_as(speaker.innermost, speaker.name)
        try:
            self._dispatch(loose.string(event.get("type")) or name, event, speaker)
        finally:
            self._reply.speak_as(self._root.step_id)

    def _dispatch(self, kind: str, event: JsonObject, speaker: _Speaker) -> None:
        family, _, phase = kind.rpartition("_")
        if family in ("REASONING", "THINKING") and phase in ("START", "END"):
            self._reply.thinking(phase == "START")
        if family in _PROSE:
            handle = {"START": self._messages.start, "END": self._messages.end}.get(phase, self._messages.append)
            handle(_PROSE[family], event)
            return
        match kind:
            case "TOOL_CALL_START" | "TOOL_CALL_ARGS" | "TOOL_CALL_CHUNK":
                self._messages.call(event)
            case "TOOL_CALL_RESULT":
                self._messages.result(event, event.get("messageId"))
            case "REASONING_ENCRYPTED_VALUE":
                self._messages.encrypted(event)
            case "MESSAGES_SNAPSHOT":
                self._messages.snapshot(loose.objects(event.get("messages")))
            case "STATE_SNAPSHOT":
                self._set_state(event.get("snapshot"), speaker)
            case "STATE_DELTA":
                try:
                    state = _patched(self._state, loose.objects(event.get("delta")))
                except ValueError as error:
                    self._reply.log(f"A change of state could not be applied: {error}", "warning")
                else:
                    self._set_state(state, speaker)
            case "STEP_STARTED":
                name = loose.string(event.get("stepName"))
                speaker.steps.append(_Step(self._reply.start_step("other", name), name, self._state))
            case "STEP_FINISHED":
                if step := next((s for s in reversed(speaker.steps) if s.name == event.get("stepName")), None):
                    speaker.steps.remove(step)
                    self._reply.end_step(step.id)
            case "SUBAGENT_STARTED":
                name, parent = loose.string(event.get("name")), self._speaker(event.get("parentSubagentRunId"))
                step_id = self._reply.start_step("agent", name, parent_id=parent.innermost)
                self._speakers[loose.identifier(event.get("subagentRunId")) or step_id] = _Speaker(step_id, name)
            case "SUBAGENT_FINISHED" | "SUBAGENT_ERROR" if speaker is not self._root and speaker.step_id:
                cause = loose.string(event.get("message")) or None
                self._reply.end_step(speaker.step_id, response=event.get("result"), error=cause)
            case "CUSTOM":
                self._reply.log(f"{event.get('name')}: {jsontext.as_text(event.get('value'))}")
            case "ACTIVITY_SNAPSHOT" | "ACTIVITY_DELTA":
                self._reply.log(
                    f"{event.get('activityType')}: {jsontext.dumps(event.get('content', event.get('patch')))}"
                )
            case "RUN_STARTED":
                self._reply.alive()
            case "RUN_FINISHED":
                self._finish(event)
            case "RUN_ERROR":
                self._usage(event.get("usage"))
                raise agent_failure(event.get("message") or event.get("error") or event.get("code"))
            case "" if event.get("error") or event.get("detail"):
                raise agent_failure(event)

    def _speaker(self, run_id: Json) -> _Speaker:
        return self._speakers.get(loose.identifier(run_id), self._root)

    def _set_state(self, state: Json, speaker: _Speaker) -> None:
        before, self._state = self._state, state
        self._reply.state(state)
        if step := speaker.steps[-1] if speaker.steps else self._later_changes:
            self._reply.update_step(step.id, state=partial(state_changes, step.state_before, state))
        elif (changes := state_changes(before, state)) is not None:
            step_id = self._reply.start_step("other", "state", state=changes)
            self._reply.end_step(step_id)
            self._state_steps += 1
            # A step shows each changed key whole, so a list that grows with every token shares one in the end.
            if self._state_steps == _MOST_STATE_STEPS:
                self._later_changes = _Step(step_id, "state", before)

    def _usage(self, usage: Json) -> None:
        for entry in map(loose.camel_keys, loose.objects([usage] if isinstance(usage, dict) else usage)):
            used = Usage(
                input_tokens=loose.count(entry.get("inputTokens")),
                output_tokens=loose.count(entry.get("outputTokens")),
                cache_read_tokens=loose.count(entry.get("cachedInputTokens")),
                cache_write_tokens=loose.count(entry.get("cacheWriteInputTokens")),
            )
            if used != Usage():
                model = loose.string(entry.get("model"))
                self._reply.usage(used, short_id(), model or None)
                self._reply.model(model)

    def _finish(self, event: JsonObject) -> None:
        self.finished = True
        self._messages.finish()
        self._usage(event.get("usage"))
        if event.get("result") is not None:
            self._reply.log(f"The run's result: {jsontext.as_text(event['result'])}")
        outcome = loose.object_at(event, "outcome")
        if outcome.get("type") == "cancelled":
            raise TurnError("agent", "The agent cancelled the run. Look at its own log, then retry.")
        for interrupt in map(loose.camel_keys, loose.objects(outcome.get("interrupts"))):
            self._reply.pause(_pending(interrupt))


def _pending(interrupt: JsonObject) -> Pending:
    call_id, schema = loose.identifier(interrupt.get("toolCallId")), loose.object_at(interrupt, "responseSchema")
    is_approval = is_yes_or_no(schema) if schema else bool(call_id) or interrupt.get("reason") == "confirmation"
    return Pending(
        kind="approval" if is_approval else "input",
        call_id=call_id or loose.identifier(interrupt.get("id")),
        prompt=loose.string(interrupt.get("message")) or loose.string(interrupt.get("reason")),
        editable=is_approval and bool(call_id) and "editedArgs" in loose.object_at(schema, "properties"),
        native=loose.present(id=interrupt.get("id"), schema=schema or None),
    )


def _patched(state: Json, patch: Sequence[JsonObject]) -> Json:
    """Applies a JSON Patch. The new state shares its unchanged parts with the old. Raises ValueError."""
    import jsonpatch
    import jsonpointer

    try:
        for operation in patch:
            for pointer in (operation[name] for name in ("path", "from") if name in operation):
                state = _copied_along(state, jsonpointer.JsonPointer(pointer).parts[:-1])
            state = jsonpatch.apply_patch(state, [operation], in_place=True)
    except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError, LookupError) as error:
        raise ValueError(str(error)) from None
    return state


def _copied_along(state: Json, path: Sequence[str]) -> Json:
    """Where the path leads nowhere, applying the patch says so."""
    holder = state = copy(state)
    for name in path:
        try:
            key = int(name) if isinstance(holder, list) else name
            holder[key] = copy(holder[key])
        except (LookupError, TypeError, ValueError):
            break
        holder = holder[key]
    return state
