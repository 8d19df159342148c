"""Flowise's prediction route, for chatflows and agentflows."""

from functools import cached_property
from urllib.parse import quote, urlencode, urlsplit

from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object, count, object_at, objects, present, string, strings
from greenroom.core.turn import Answer, Pending
from greenroom.core.turn.parts import ToolCallPart
from greenroom.core.values import Json, JsonObject, short_id
from greenroom.net.http_errors import reported
from greenroom.net.response import agent_failure
from greenroom.net.transport import Transport
from greenroom.protocols.common.answers import REFUSED
from greenroom.protocols.langgraph.content import usage_of
from greenroom.protocols.rest.flowise.nodes import Nodes
from greenroom.protocols.rest.generic import HOLDS_HISTORY, Conversational

#: What an Agent node appends to its text, with the call as JSON, when a tool needs approval.
_ASKING = "\nAttempting to use tool:\n```json\n"
_STORED = "FILE-STORAGE::"


class Flowise(Conversational):
    abilities = HOLDS_HISTORY.model_copy(update=dict.fromkeys(("reasoning", "tool_calls", "usage", "approval"), True))
    path_pattern = r"/api/v1/prediction/[^/]+$"
    streams_events = True
    ended = False
    _has_text = False
    _action: JsonObject | None = None
    _has_resumed = False

    @cached_property
    def _decision(self) -> tuple[JsonObject, Answer] | None:
        """What the pause needs, and its answer. A message is a refusal with feedback, where the node takes that."""
        for pending, answer in self.answered_pauses():
            return as_object(pending.native), answer
        natives = (as_object(pending.native) for pending in self.request.pending)
        return next(((n, Answer(approved=False, text=self.text)) for n in natives if n.get("takes_feedback")), None)

    @cached_property
    def _nodes(self) -> Nodes:
        return Nodes(self.reply, count(self._decision[0].get("done")) or 0 if self._decision else 0)

    @property
    def _asked_calls(self) -> list[ToolCallPart]:
        """Those that the pause was about."""
        ids = strings(self._decision[0].get("calls")) if self._decision else []
        return [call for call in self.request.open_calls if call.call_id in ids]

    @cached_property
    def _shown(self) -> set[str]:
        return set()

    def body(self) -> JsonObject:
        # Named here, because Flowise tells its own id only after the last token, which a stopped turn never sees.
        return {"question": self.text, "streaming": self.agent.stream, "chatId": self.own_session()}

    def payload(self) -> Json:
        body = super().payload()
        if not self._decision:
            return body
        native, answer = self._decision
        if action := native.get("action"):  # Sequential Agents want their action back, with a button's label.
            label = object_at(action, "mapping").get("approve" if answer.approved else "reject")
            return {**as_object(body), "question": label, "action": action}
        kind = "proceed" if answer.approved else "reject"
        decision = present(type=kind, startNodeId=native.get("node"), feedback=answer.text or None)
        return {**as_object(body), "question": answer.text or kind.title(), "humanInput": decision}

    def whole(self, value: Json) -> None:
        fields, self.ended = as_object(value), True
        for node in self._nodes.unread(objects(fields.get("agentFlowExecutedData"))):
            self._start(node)
            self._nodes.end(node)
            self._nodes.describe(node)
        for event in ("agentReasoning", "usedTools", "sourceDocuments", "action"):
            if fields.get(event):
                self.frame({"event": event, "data": fields[event]})
        self.frame({"event": "metadata", "data": fields})
        text, self._has_text = fields.get("text", fields.get("json")), True
        super().whole(value if text is None else {**fields, "text": _without_call(text)})
        self._artifacts(fields.get("artifacts"))

    def frame(self, value: Json) -> None:
        event, data = as_object(value).get("event"), as_object(value).get("data")
        run = self._nodes.current
        listed = objects(jsontext.parse_or_text(data) if isinstance(data, str) and event != "token" else data)
        if event == "token":
            self._token(string(data))
        elif event == "thinking":
            run.has_thought = True
            self.reply.reasoning(string(data), run.key)
        elif event == "calledTools":
            # After a refusal, the refused calls are announced once more.
            if not (self._decision and not self._decision[1].approved and self._are_refused(listed)):
                run.called(listed)
        elif event == "usedTools":
            run.used(listed)
        elif event == "nextAgentFlow" and as_object(data).get("status") == "INPROGRESS":
            self._start(as_object(data))
        elif event == "nextAgentFlow":
            self._nodes.end(as_object(data))
        elif event == "agentFlowExecutedData":
            for node in self._nodes.unread(listed):
                self._nodes.describe(node)
        elif event == "agentReasoning":
            run.used([call for agent in listed for call in objects(agent.get("usedTools"))])
            self.reply.log(f"{event}: {jsontext.as_text(listed[-1:])}")
        elif event == "sourceDocuments":
            self.reply.log(f"{event}: {jsontext.as_text(data)}")
        elif event == "artifacts":
            self._artifacts(listed)
        elif event == "usageMetadata" and not run.step_id and (usage := usage_of({"usage_metadata": data})):
            self.reply.usage(usage, short_id())
        elif event == "action":
            self._action = as_object(jsontext.parse_or_text(data) if isinstance(data, str) else data)
        elif event == "metadata" and (chat_id := as_object(data).get("chatId")):
            self.reply.session(id=chat_id)
        elif event == "error":
            raise reported(data)
        elif event == "abort":
            raise agent_failure("the run was stopped in Flowise.")
        self.ended = self.ended or event == "end"

    def finish(self) -> None:
        super().finish()
        if not self._has_text:  # Some kinds of last node stream nothing.
            content = object_at(self._nodes.last_node, "data", "output").get("content")
            self.reply.text(jsontext.as_text(_without_call(content or "")))
        if self._action:
            self._pause(self._action)

    async def cancel(self, transport: Transport) -> None:
        chat_id = quote(str(self.session_id), safe="")
        await transport.json("PUT", self._route(f"chatmessage/abort/{self._flow_id}/{chat_id}"))

    @property
    def _flow_id(self) -> str:
        return urlsplit(self.url()).path.rstrip("/").rpartition("/")[2]

    def _route(self, route: str, query: str = "") -> str:
        address = urlsplit(self.url())
        base = address.path.rpartition("/prediction/")[0]
        host = address.netloc.rpartition("@")[2]
        return address._replace(netloc=host, path=f"{base}/{route}", query=query).geturl()

    def _start(self, node: JsonObject) -> None:
        run = self._nodes.start(node)
        if self._decision and not self._has_resumed:
            self._has_resumed = True
            for call in self._asked_calls:
                if self._decision[1].approved:
                    run.new_call(call.name, call.arguments, call.call_id)
                else:
                    self.reply.tool_result(call.call_id, error=REFUSED)

    def _are_refused(self, listed: list[JsonObject]) -> bool:
        announced = [(each.get("tool"), each.get("toolInput")) for each in listed]
        return any((call.name, call.arguments) in announced for call in self._asked_calls)

    def _token(self, piece: str) -> None:
        run = self._nodes.current
        if _ASKING in piece:
            piece = string(_without_call(piece))
            # The text before the call comes again, unless it was not streamed.
            if any(self.reply.has_said("text", piece, f"{run.step_id} {n}") for n in range(len(run.calls) + 1)):
                return
        self._has_text = self._has_text or bool(piece)
        self.reply.text(piece, run.key)

    def _artifacts(self, artifacts: Json) -> None:
        for artifact in objects(artifacts):
            kind, data = string(artifact.get("type")), string(artifact.get("data"))
            if data in self._shown:
                continue
            self._shown.add(data)
            if not data.startswith(_STORED):
                self.reply.text(data, short_id())
                continue
            name = data.removeprefix(_STORED)
            query = urlencode({"chatflowId": self._flow_id, "chatId": self.session_id, "fileName": name})
            self.reply.file(self._route("get-upload-file", query), "image/*" if kind in ("png", "jpeg") else None, name)

    def _pause(self, action: JsonObject) -> None:
        node, run = object_at(action, "data"), self._nodes.last
        asked = object_at(self._nodes.last_node, "data", "output").get("calledTools")
        if not run.open_calls:
            for call in objects(asked or object_at(action, "mapping").get("toolCalls")):
                run.new_call(string(call.get("name")), call.get("args"))
        calls, takes_feedback = run.open_calls, object_at(node, "input").get("humanInputEnableFeedback") is True
        prompt = f'Proceed past "{node.get("nodeLabel")}"?' if node else "Proceed?"
        prompt = f"Run {' and '.join(call.name for call in calls)}?" if calls else prompt
        native = {
            "node": node.get("nodeId"),
            "done": self._nodes.done_besides(node.get("nodeId")),
            "calls": [call.id for call in calls],
            "takes_feedback": takes_feedback,
        }
        self.reply.pause(
            Pending(
                kind="approval",
                call_id=calls[0].id if calls else short_id(),
                prompt=prompt + " To refuse with feedback, send that as a message." * takes_feedback,
                native=native if node else {**native, "action": action},
            )
        )


def _without_call(text: Json) -> Json:
    """The call has a place of its own in the reply."""
    return text.rpartition(_ASKING)[0] if isinstance(text, str) and _ASKING in text else text
