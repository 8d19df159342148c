"""A Python callable or a framework's agent object, run in the project's own interpreter."""

import asyncio
from contextlib import aclosing

from greenroom.core.agent import Agent
from greenroom.core.errors import TurnError
from greenroom.core.reply import Reply
from greenroom.core.values import JsonObject, short_id
from greenroom.processes.hosted_agent import HostedAgent
from greenroom.protocols.adapter import Abilities, Adapter, Request
from greenroom.protocols.common import shapes
from greenroom.protocols.python import history
from greenroom.protocols.python.decoder import HostDecoder

_OF_OBJECTS = Abilities(
    file_types=("image/*", "application/pdf"),
    reasoning=True,
    tool_calls=True,
    sub_agents=True,
    usage=True,
    approval=True,
    state=True,
)


class PythonAdapter(Adapter):
    label = "Python"
    abilities = Abilities(reasoning=True, sub_agents=True)

    @classmethod
    def abilities_of(cls, agent: Agent) -> Abilities:
        """Once an agent is loaded, `preset` names its framework. A callable has none."""
        return _OF_OBJECTS if agent.preset else cls.abilities

    async def run(self, request: Request, reply: Reply) -> None:
        if not isinstance(started := request.started, HostedAgent):
            raise TurnError("config", "Name the agent as module:name, in greenroom.yaml or on the command line.")
        while started.printed:
            reply.log(started.printed.pop(0))
        before = history.restored(request.sessions, self.agent.preset)
        asked = {"kind": "turn", "id": short_id(), **self._turn(request, before)}
        decoder = HostDecoder(reply, self.agent.limits)
        async with started.host(self.target) as host:
            try:
                async with aclosing(host.ask(asked)) as messages:
                    async for message in messages:
                        decoder.feed(message)
            except (asyncio.CancelledError, TurnError):
                if stacks := await host.abandon(asked["id"]):
                    reply.log(f"When the turn was ended, the agent was here:\n{stacks}")
                raise
            finally:
                for line in host.process.new_output():
                    reply.log(line)
            host.retired |= message.get("cause", "agent") != "agent"
            await started.note_sources(message.get("sources", []))
        if message["kind"] != "done":
            reply.log(message.get("traceback") or "", "error")
            raise host.failure(message)
        if decoder.history is not None:
            reply.session(history=history.stored(decoder.history, before, self.agent.preset))

    def _turn(self, request: Request, before: JsonObject | None) -> JsonObject:
        message = request.message
        # The framework's history cannot be cut to the latest messages, so then those go as text.
        is_cut = self.agent.limits.history_messages is not None and not request.answers
        return {
            "text": shapes.message_text(request),
            "json": shapes.json_input(request) if message and message.is_json else None,
            "files": [
                {"name": file.name, "media_type": file.media_type, "data": file.base64}
                for file in (message.files if message else ())
            ],
            "answers": [answer.model_dump() for answer in request.answers],
            "history": None if is_cut else before,
            "messages": shapes.history(request),
            "state": request.state,
            "user": self.agent.user,
            "body": self.agent.body,
            "conversation_id": request.conversation_id,
            "traceparent": self.transport.traceparent,
            "most_model_calls": self.agent.limits.tool_rounds + 1,
        }
