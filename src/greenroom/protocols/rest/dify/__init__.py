"""Dify's chat route, for chatbots, agents and chatflows."""

from functools import cached_property
from urllib.parse import quote, urlencode, urlsplit

from greenroom.core import addresses
from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object, object_at, objects, string
from greenroom.core.turn import Gap
from greenroom.core.values import Json, JsonObject
from greenroom.net.http_errors import reported
from greenroom.net.transport import Transport
from greenroom.protocols.rest.dify import forms
from greenroom.protocols.rest.dify.workflow import Workflow, tool_outcome
from greenroom.protocols.rest.generic import HOLDS_HISTORY, Conversational

_NOT_STREAMED = Gap(
    about="tool_calls",
    cause="not_reported",
    message="Dify reports tool calls only in a streamed reply. Remove the agent's `stream: false`.",
)


class Dify(Conversational):
    abilities = HOLDS_HISTORY.model_copy(update=dict.fromkeys(("reasoning", "tool_calls", "usage", "approval"), True))
    path_pattern = r"/chat-messages$"
    default_path = "v1/chat-messages"
    streams_events = True
    ended = False
    _task_id = ""
    #: Text is in one block between two rounds of an agent's calls.
    _block = 0
    _is_agent = False

    @cached_property
    def _workflow(self) -> Workflow:
        paused = next((pending.native for pending, _ in self.answered_pauses()), None)
        return Workflow(self.reply, object_at(paused, "counted"))

    @cached_property
    def _forms(self) -> dict[str, JsonObject]:
        return {}

    @property
    def _user(self) -> str:
        return string(self.agent.body.get("user")) or self.agent.user or "greenroom"

    def url(self) -> str:
        url = super().url()
        return addresses.join(url, "chat-messages") if urlsplit(url).path.rstrip("/").endswith("/v1") else url

    def body(self) -> JsonObject:
        return {
            "query": self.text,
            "inputs": self.agent.state or {},
            "user": self._user,
            "response_mode": "streaming" if self.agent.stream else "blocking",
            "conversation_id": self.session_id or "",
        }

    async def send(self, transport: Transport) -> None:
        if not (answered := self.answered_pauses()):
            await super().send(transport)
            return
        asked = [(object_at(pending.native, "form"), answer) for pending, answer in answered]
        filled = {string(form["form_token"]): forms.submission(form, a) for form, a in asked if form.get("form_token")}
        if None in filled.values():
            self._ask_again("That answer fits none of the form's buttons, so it was not sent.")
            return
        run_id = string(as_object(answered[0][0].native).get("run"))
        events = self._route("workflow", run_id, "events", query=urlencode({"user": self._user}))
        # Dify replays no text, so the stream is open before the run goes on.
        async with transport.open("GET", events) as response:
            for token, submission in filled.items():
                body = {**as_object(submission), "user": self._user}
                try:
                    await transport.json("POST", self._route("form", "human_input", token), body)
                except TurnError as error:
                    if error.status != 400 or len(filled) > 1:
                        raise
                    self._ask_again(f"Dify did not take that answer. {error.message}")
                    return
            await self.read(response)

    def whole(self, value: Json) -> None:
        event = as_object(value)
        self.reply.gaps.append(_NOT_STREAMED)
        self.frame({**event, "event": "message_end"})
        super().whole(value)
        if event.get("event") == "workflow_paused":
            self.frame(event)

    def frame(self, value: Json) -> None:
        event = as_object(value)
        kind, data = string(event.get("event")), object_at(event, "data")
        self._task_id = string(event.get("task_id")) or self._task_id
        if event.get("conversation_id"):
            self.reply.session(id=event["conversation_id"])
        if kind in ("message", "agent_message", "message_replace"):
            self._answer(kind, string(event.get("answer")))
        elif kind == "reasoning_chunk":
            self.reply.reasoning(string(data.get("reasoning")), f"{data.get('node_id')} {self._block}")
        elif kind == "agent_thought":
            self._thought(event)
        elif kind in ("node_started", "iteration_started", "loop_started"):
            self._workflow.start(data)
        elif kind in ("node_finished", "iteration_completed", "loop_completed"):
            self._workflow.end(data)
        elif kind == "node_retry":
            self.reply.log(f'The node "{data.get("title")}" is tried again: {data.get("error")}', "warning")
        elif kind == "agent_log":
            self._workflow.agent_log(data)
        elif kind == "message_file" and event.get("belongs_to") != "user":
            self.reply.file(string(event.get("url")), "image/*" if event.get("type") == "image" else None)
        elif kind == "human_input_required":
            self._forms[string(data.get("form_id"))] = data
        elif kind == "workflow_paused":
            self._pause(string(event.get("workflow_run_id") or data.get("workflow_run_id")), data)
        elif kind == "message_end":
            self._workflow.total(object_at(event, "metadata", "usage"))
            if sources := object_at(event, "metadata").get("retriever_resources"):
                self.reply.log(f"retriever_resources: {jsontext.as_text(sources)}")
        elif kind == "workflow_finished":
            self._finished(data)
        elif kind == "error":
            raise reported(event)
        self.ended = self.ended or kind in ("message_end", "workflow_finished", "workflow_paused")

    async def cancel(self, transport: Transport) -> None:
        if self._task_id:
            await transport.json("POST", addresses.join(self.url(), f"{self._task_id}/stop"), {"user": self._user})

    def _route(self, *segments: str, query: str = "") -> str:
        address = urlsplit(self.url())
        path = [address.path.rstrip("/").rpartition("/")[0], *(quote(segment, safe="") for segment in segments)]
        return address._replace(path="/".join(path), query=query).geturl()

    def _said(self) -> str:
        return "".join(self.reply.received("text", str(block)) for block in range(self._block + 1))

    def _answer(self, kind: str, text: str) -> None:
        key = str(self._block)
        if kind == "message_replace":
            for block in range(self._block):
                self.reply.retract("text", str(block))
            self.reply.restate("text", text, key)
        elif kind == "message" and self._is_agent:
            # The newer agents end with their final answer once more.
            if not self._said().rstrip().endswith(text.strip()):
                self.reply.restate("text", text, key)
        else:
            self._is_agent = self._is_agent or kind == "agent_message"
            self.reply.text(text, key)

    def _thought(self, thought: JsonObject) -> None:
        """It comes again each time it grows. The older agents repeat their text as `thought`; the newer think there."""
        key, text = string(thought.get("id")), string(thought.get("thought"))
        if text and (self.reply.received("reasoning", key) or text.strip() not in self._said()):
            self.reply.restate("reasoning", text, key)
        names = [name for name in string(thought.get("tool")).split(";") if name]
        inputs, outputs = (jsontext.parse_or_text(string(thought.get(name))) for name in ("tool_input", "observation"))
        for position, name in enumerate(names):
            call_id = f"{key}-{position}"
            self._block += not self.reply.has_call(call_id)
            # The older agents put each tool's part under its name.
            is_by_name = set(as_object(inputs)) == set(names) and (len(names) > 1 or isinstance(inputs[name], dict))
            self.reply.tool_call(call_id, name, inputs[name] if is_by_name else inputs)
            if outputs != "":
                tool_outcome(self.reply, call_id, outputs[name] if set(as_object(outputs)) == set(names) else outputs)
            if name in names[:position] and not any(gap.tool == name for gap in self.reply.gaps):
                message = f"Of the calls to {name} in one round, Dify reports only the last one's arguments and result."
                self.reply.gaps.append(Gap(about="tool_calls", cause="unread", tool=name, message=message))

    def _finished(self, run: JsonObject) -> None:
        if run.get("status") in ("failed", "stopped"):
            raise reported(run.get("error") or f"the workflow {run['status']}")
        # Of a run that had ended before its stream was opened again, this is the only event.
        if not (self.ended or self._said()):
            self.reply.gaps.append(Gap(about="tool_calls", cause="unread", message="The run had ended unseen."))
            self.reply.text(string(object_at(run, "outputs").get("answer")))

    def _pause(self, run_id: str, paused: JsonObject) -> None:
        for reason in objects(paused.get("reasons")):
            self._forms.setdefault(string(reason.get("form_id")), reason)
        if not (waiting := [form for form in self._forms.values() if form.get("actions")]):
            raise reported(f"the workflow paused without a form: {jsontext.excerpt(paused.get('reasons'))}")
        for form in waiting:
            self.reply.text(forms.content_of(form), f"form {form.get('form_id')}")
            self.reply.pause(forms.pause_for(form, {"run": run_id, "counted": self._workflow.counted}))

    def _ask_again(self, cause: str) -> None:
        self.ended = True
        for pending in self.request.pending:
            prompt = forms.pause_for(object_at(pending.native, "form"), {}).prompt
            self.reply.pause(pending.model_copy(update={"prompt": f"{cause} {prompt}"}))
