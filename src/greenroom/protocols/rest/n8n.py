"""An n8n Chat Trigger, in each of its response modes: when the last node finishes, streaming, and response nodes."""

import asyncio
import re
from functools import cached_property
from urllib.parse import urlencode, urlsplit

from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object, objects, present, string
from greenroom.core.turn import Answer, Pending
from greenroom.core.values import Json, JsonObject, short_id
from greenroom.net.http_errors import cut_short, reported
from greenroom.net.response import agent_failure
from greenroom.net.transport import Socket, Transport
from greenroom.protocols.common import shapes
from greenroom.protocols.common.answers import answer_text
from greenroom.protocols.rest.generic import HOLDS_HISTORY, Conversational

_CHUNKS = ("begin", "item", "end", "error", "keepalive")
_HEARTBEAT, _HEARTBEAT_ACK, _CONTINUE = "n8n|heartbeat", "n8n|heartbeat-ack", "n8n|continue"
_REJECTED = "Connection rejected"
_OWN_PART = re.compile(r"https?://[^/]+(/[^?]*)\?(.*)")
#: So that no link preview approves anything, n8n ignores a button's link unless the client is named like a browser.
_AS_A_PERSON = {"User-Agent": "Mozilla/5.0 (Greenroom)"}
#: n8n marks no question. It sends _CONTINUE together with each message that is none.
_CONTINUE_S = 1.0


class N8n(Conversational):
    abilities = HOLDS_HISTORY.model_copy(update={"tool_calls": True, "tool_calls_optional": True, "approval": True})
    path_pattern = r"/webhook(-test)?/[^/]+/chat$"
    #: Set in the mode "Using Response Nodes", whose messages come over a socket.
    _execution: JsonObject | None = None
    #: Of the last node that failed, until the workflow shows that it went on.
    _failure = ""
    _text_key = ""

    @cached_property
    def _running(self) -> dict[str, str]:
        """The step of each run of a node that has begun to stream and not ended."""
        return {}

    def body(self) -> JsonObject:
        return self._message(self.text)

    async def send(self, transport: Transport) -> None:
        if resumed := self.answered_pauses():
            await self._resume(transport, *resumed[0])
            return
        await super().send(transport)
        if self._execution:
            await self._listen(transport)

    def whole(self, value: Json) -> None:
        fields = as_object(value[0] if isinstance(value, list) and len(value) == 1 else value)
        if fields.get("type") in _CHUNKS and ("metadata" in fields or len(fields) == 1):
            self.frame(fields)
        elif fields.get("executionStarted") is True:
            self._execution = present(executionId=fields.get("executionId"), token=fields.get("resumeToken"))
        else:
            self._intermediate_steps(fields.get("intermediateSteps"))
            super().whole(value)

    def frame(self, value: Json) -> None:
        event = as_object(value)
        kind, node = event.get("type"), as_object(event.get("metadata"))
        name = string(node.get("nodeName")) or "node"
        # The items of one run stream side by side.
        run = f"{name} {node.get('runIndex', 0)} {node.get('itemIndex', 0)}"
        if kind == "begin":
            self._running[run] = self._text_key = self.reply.start_step("other", name)
            self._failure = ""
        elif kind == "item" or isinstance(value, str):
            self.reply.text(string(event.get("content")) or string(value), self._running.get(run, self._text_key))
            self._failure = ""
        elif kind == "end" and run in self._running:
            self.reply.end_step(self._running.pop(run))
        elif kind == "error":
            cause = jsontext.as_text(event.get("content") or "n8n gave no cause. Open the execution there.")
            steps = [self._running.pop(each) for each in list(self._running) if each.rsplit(" ", 2)[0] == name]
            for step in steps or [self.reply.start_step("other", name)]:
                self.reply.end_step(step, error=cause)
            self._failure = f'The node "{name}" failed: {cause}'

    def finish(self) -> None:
        if self._failure:
            raise reported(self._failure)
        if self._running:
            raise cut_short()

    def _message(self, text: str) -> JsonObject:
        return {"action": "sendMessage", "sessionId": self.own_session(), "chatInput": text}

    def _intermediate_steps(self, steps: Json) -> None:
        if steps == []:
            self.reply.no_tool_calls()
        for step in objects(steps):
            self.tool_call({**as_object(step.get("action")), "result": step.get("observation", "")})

    async def _resume(self, transport: Transport, pending: Pending, answer: Answer) -> None:
        native = as_object(pending.native)
        self._execution, question = as_object(native.get("execution")), string(native.get("question"))
        if link := _link(_buttons(question), approves=bool(answer.approved)):
            await self._press(transport, link)
            await self._listen(transport)
        elif as_object(jsontext.parse_or_text(question)).get("blockUserInput"):
            self.reply.text("This question has no button to refuse, and takes no message. The workflow still waits.")
            self.reply.pause(pending)
        else:
            await self._listen(transport, question, answer_text(answer))

    async def _press(self, transport: Transport, link: str) -> None:
        path, _, query = link.partition("?")
        url = urlsplit(self.url())._replace(path=path, query=query).geturl()
        async with transport.open("GET", url, headers=_AS_A_PERSON) as response:
            if not await response.text():
                raise agent_failure("n8n took the answer for a link preview. Remove the agent's User-Agent header.")

    async def _listen(self, transport: Transport, question: str | None = None, answer: str = "") -> None:
        address = urlsplit(self.url())
        query = urlencode({"sessionId": self.own_session(), **as_object(self._execution), "isPublic": "true"})
        path = re.sub(r"(/[^/]+){3}/?$", "", address.path) + "/chat"
        async with transport.websocket(address._replace(path=path, query=query).geturl()) as socket:
            if question is not None:
                # A new socket is told the open question again, which shows that the answer still belongs to it.
                if await _receive(socket) != question:
                    raise agent_failure("the workflow no longer waits for this answer. Open its execution in n8n.")
                await socket.send(self._message(answer))
            await self._read_messages(socket)
        if socket.was_dropped:
            raise agent_failure("the workflow did not end well. n8n does not send the cause: open the execution there.")

    async def _read_messages(self, socket: Socket) -> None:
        said: str | None = None
        while True:
            try:
                async with asyncio.timeout(None if said is None else _CONTINUE_S):
                    text = await _receive(socket)
            except TimeoutError:
                self._pause(said or "")
                return
            if text is None:
                return
            said = None if text == _CONTINUE else text
            self.reply.text(_text_of(said or ""), short_id())

    def _pause(self, question: str) -> None:
        buttons = _buttons(question)
        labels = " or ".join(f'"{button.get("text")}"' for button in buttons)
        self.reply.pause(
            Pending(
                kind="approval" if buttons else "input",
                call_id=short_id(),
                prompt=f"The workflow waits for {labels}." if buttons else "",
                native={"execution": self._execution, "question": question},
            )
        )


async def _receive(socket: Socket) -> str | None:
    while (text := await socket.receive()) == _HEARTBEAT:
        await socket.send(_HEARTBEAT_ACK)
    if text == _REJECTED:
        raise TurnError("session_expired", "n8n no longer has this execution. Start a new chat.")
    return text


def _text_of(message: str) -> str:
    value = jsontext.parse_or_text(message)
    return shapes.reply_text(value) if isinstance(value, dict) else message


def _buttons(message: str) -> list[JsonObject]:
    fields = as_object(jsontext.parse_or_text(message))
    return objects(fields.get("buttons")) if fields.get("type") == "with-buttons" else []


def _link(buttons: list[JsonObject], *, approves: bool) -> str | None:
    """Its path and query. n8n writes it with the host that it believes it has, so that is left out."""
    found = (_OWN_PART.fullmatch(string(button.get("link"))) for button in buttons)
    wanted = f"approved={str(approves).lower()}"
    return next((f"{link[1]}?{link[2]}" for link in found if link and wanted in link[2].split("&")), None)
