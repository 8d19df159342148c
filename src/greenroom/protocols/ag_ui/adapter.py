import re
from collections.abc import Iterator
from contextlib import suppress

from greenroom.core.agent import Agent
from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext, loose
from greenroom.core.reply import Reply
from greenroom.core.turn.parts import ReasoningPart, TextPart, ToolCallPart
from greenroom.core.turn.transcript import AgentMessage, Document, UserMessage
from greenroom.core.values import JsonObject, new_id
from greenroom.net.http_errors import cut_short
from greenroom.net.response import json_frames
from greenroom.protocols.adapter import Match, Request
from greenroom.protocols.ag_ui.decoder import RunDecoder
from greenroom.protocols.common.answers import answer_to, answer_value
from greenroom.protocols.common.options import ANY_MEDIA, FileOptions, FrameworkAdapter, framework_abilities
from greenroom.protocols.probing import body_fields, openapi_document, route_of

#: Named after the protocol, or where its SDKs' own examples serve it.
_USUAL_PATH = re.compile(r"\bag[-_]?ui\b|^/(agent/?)?$", re.I)
_INPUT_FIELDS = (re.compile(r"thread_?id", re.I), re.compile(r"run_?id", re.I))


class AgUiAdapter(FrameworkAdapter):
    label = "AG-UI"
    abilities = framework_abilities(
        client_tools=True, declares_tools=True, file_types=ANY_MEDIA, sub_agents=True, state=True
    )

    async def probe(self) -> Match | None:
        route = route_of(self.url)
        if not await self._takes_only_posts():
            return None
        with suppress(TurnError):
            if _names_a_run(" ".join(body_fields(await openapi_document(self.transport, self.url), route))):
                return Match(evidence="its OpenAPI document asks for threadId and runId")
        if _USUAL_PATH.search(route):
            return Match(certain=False, evidence=f"a POST-only route at {route}")
        return None

    async def probe_by_posting(self) -> Match | None:
        if not await self._takes_only_posts():
            return None
        async with self.transport.open("POST", self.url, json={}, check=False) as response:
            complaint = await response.text() if response.status in (400, 422, 500) else ""
        if _names_a_run(complaint):
            return Match(evidence="an empty POST was refused for want of threadId and runId")
        return None

    async def run(self, request: Request, reply: Reply) -> None:
        self.options(FileOptions)
        session = request.session or {}
        # Some servers keep history by thread, so a branch gets a thread of its own.
        thread_id = request.new_session_id() if request.fork or "id" not in session else session["id"]
        reply.session(id=thread_id)
        binary_files = bool(session.get("binary_files"))
        try:
            await self._run(request, reply, thread_id, binary_files)
        except TurnError as error:
            has_files = any(isinstance(message, UserMessage) and message.files for message in request.messages)
            if error.status != 422 or binary_files or not has_files:
                raise
            # Before 1.0 a file was a `binary` part. The request failed validation, so nothing has run yet.
            await self._run(request, reply, thread_id, binary_files=True)
            reply.session(binary_files=True)

    async def _run(self, request: Request, reply: Reply, thread_id: str, binary_files: bool) -> None:
        body = run_input(request, self.agent, thread_id, binary_files)
        decoder = RunDecoder(reply, body)
        async with self.transport.open(
            "POST", self.url, json=body, headers={"Accept": "text/event-stream"}
        ) as response:
            async for name, frame in json_frames(response):
                decoder.feed(frame, name)
                if decoder.finished:
                    return
        raise cut_short()

    async def _takes_only_posts(self) -> bool:
        async with self.transport.open("GET", self.url, check=False) as response:
            return response.status == 405


def _names_a_run(text: str) -> bool:
    return all(field.search(text) for field in _INPUT_FIELDS)


def run_input(request: Request, agent: Agent, thread_id: str, binary_files: bool) -> JsonObject:
    messages: list[JsonObject] = []
    for message in request.messages:
        messages += [_user(message, binary_files)] if isinstance(message, UserMessage) else _round(message)
    body = {
        "threadId": thread_id,
        "runId": new_id(),
        "protocolVersion": "1.0",
        "state": {} if request.state is None else request.state,
        "messages": _with_distinct_ids(messages),
        "tools": [tool.model_dump() for tool in request.tools],
        "context": [],
        "forwardedProps": loose.present(userId=agent.user),
        **loose.present(resume=list(_resume(request)) or None),
    }
    return loose.object_at(jsontext.merge(body, agent.body))


def _user(message: UserMessage, binary_files: bool) -> JsonObject:
    text = [{"type": "text", "text": message.text}] if message.text else []
    parts = [*text, *(_file(file, binary_files) for file in message.files)]
    return {"id": message.id, "role": "user", "content": parts if message.files else message.text}


def _file(file: Document, as_binary: bool) -> JsonObject:
    if as_binary:
        return {"type": "binary", "data": file.base64, "mimeType": file.media_type, "filename": file.name}
    family = file.media_type.partition("/")[0]
    return {
        "type": family if family in ("image", "audio", "video") else "document",
        "source": {"type": "data", "value": file.base64, "mimeType": file.media_type},
    }


def _round(message: AgentMessage) -> Iterator[JsonObject]:
    """Under the agent's own ids, by which a server that keeps the thread recognises its messages."""
    spoken: list[JsonObject] = []
    for part in message.parts:
        native = part.native or {}
        secret = loose.present(encryptedValue=native.get("encrypted"))
        # Only a server that sent reasoning messages takes them back, and only those have an id.
        if isinstance(part, ReasoningPart) and "id" in native:
            yield {"id": native["id"], "role": "reasoning", "content": part.text, **secret}
        elif isinstance(part, TextPart) and part.text.strip():
            spoken.append({"id": native.get("id", message.id), "role": "assistant", "content": part.text, **secret})
    if calls := message.calls:
        if not spoken:
            spoken.append({"id": (calls[0].native or {}).get("parent", message.id), "role": "assistant"})
        spoken[-1]["toolCalls"] = [_call(call) for call in calls]
    yield from spoken
    for call in calls:
        if call.answered:
            result_id = (call.native or {}).get("result", f"result-{call.call_id}")
            result = {"id": result_id, "role": "tool", "toolCallId": call.call_id, "content": call.outcome}
            yield {**result, **loose.present(error=call.error)}


def _call(call: ToolCallPart) -> JsonObject:
    function = {"name": call.name, "arguments": call.text if jsontext.is_json(call.text) else "{}"}
    secret = loose.present(encryptedValue=(call.native or {}).get("encrypted"))
    return {"id": call.call_id, "type": "function", "function": function, **secret}


def _with_distinct_ids(messages: list[JsonObject]) -> list[JsonObject]:
    """Some servers use one id for every reply."""
    taken: set[str] = set()
    for index, message in enumerate(messages):
        if message["id"] in taken:
            message["id"] = f"{message['id']}-{index}"
        taken.add(message["id"])
    return messages


def _resume(request: Request) -> Iterator[JsonObject]:
    closed_in_history = {call.call_id for call in request.open_calls}
    for pending in request.pending:
        native, answer = pending.native or {}, answer_to(pending, request.answers)
        entry = {"interruptId": native.get("id")}
        if answer is not None:
            schema = native.get("schema")
            plain_approval = pending.kind == "approval" and not schema
            payload = {"approved": bool(answer.approved)} if plain_approval else answer_value(answer, schema)
            if answer.arguments is not None:
                payload = {**loose.as_object(payload), "editedArgs": answer.arguments}
            yield {**entry, "status": "resolved", "payload": payload}
        elif pending.call_id not in closed_in_history:
            yield {**entry, "status": "cancelled"}
