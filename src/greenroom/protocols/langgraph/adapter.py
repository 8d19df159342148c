import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import zip_longest
from urllib.parse import quote, urlsplit

from pydantic import Field

from greenroom.core import addresses
from greenroom.core.agent import Agent
from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext, loose
from greenroom.core.reply import Reply
from greenroom.core.reply.event_writer import EventWriter
from greenroom.core.turn.parts import TextPart
from greenroom.core.turn.transcript import UNANSWERED, AgentMessage, Document, Message, UserMessage
from greenroom.core.values import Json, JsonObject, new_id
from greenroom.net.http_errors import cut_short
from greenroom.net.response import agent_failure, json_frames
from greenroom.protocols.adapter import HeldConversation, Match, Request, on_abandon
from greenroom.protocols.common import held
from greenroom.protocols.common.options import IMAGES_AND_PDFS, FileOptions, FrameworkAdapter, framework_abilities
from greenroom.protocols.langgraph import assistants, content, interrupts
from greenroom.protocols.langgraph.decoder import GraphDecoder, checkpoint_of, described, play_back
from greenroom.protocols.probing import body_fields

_OWN_ROUTE = re.compile(r"(/(docs|info|ok|runs/(stream|wait)|threads(/.*)?))?/*$")
_MOST_CHECKPOINTS = 1000
#: The stream closes a moment before the run's status is stored.
_STATUS_WAITS_S = (0, 0.05, 0.2, 0.5, 1, 2)
MESSAGES = "messages"


class LangGraphOptions(FileOptions):
    input_key: str | None = Field(default=None, description="The field of the graph's input that takes the text.")
    output_key: str | None = Field(default=None, description="The field of its state that is the reply.")


class LangGraphAdapter(FrameworkAdapter):
    label = "LangGraph server"
    abilities = framework_abilities(
        history="agent", file_types=IMAGES_AND_PDFS, sub_agents=True, state=True, lists_conversations=True
    )

    async def probe(self) -> Match | None:
        if not await self._is_langgraph():
            return None
        graphs, made = await self._described_graphs(), []
        # A long list of assistants must not use up the time in which the protocol has to be told.
        with suppress(TurnError, TimeoutError):
            listed = await asyncio.wait_for(self._assistants(), self.agent.limits.detection_timeout_s / 2)
            made = list(assistants.by_name(listed))
        apps = list(dict.fromkeys([*graphs, *made]))
        return Match(evidence="GET /info", name=graphs[0] if len(graphs) == 1 else None, apps=apps)

    async def apps(self) -> list[str]:
        if not await self._is_langgraph():
            return []
        return await self._described_graphs() or [loose.string(a.get("graph_id")) for a in await self._assistants()]

    async def run(self, request: Request, reply: Reply) -> None:
        options = self.options(LangGraphOptions)
        handle = request.session or await self._new_thread(options)
        reply.session(**handle)
        start, is_latest = await self._starting_point(handle) if request.session else ({}, True)
        earlier, checkpoint = content.messages_in(start.get("values")), checkpoint_of(start)
        if request.message:
            fresh = graph_input(
                request.message, options.input_key or handle.get("input_key", MESSAGES), earlier, request.stopped
            )
            given: JsonObject = {"input": fresh if checkpoint else {**loose.as_object(request.state), **fresh}}
            earlier += content.messages_in(fresh)
        else:
            if interrupts.holds_an_answer(request, start, is_latest):
                request, is_latest = await self._pause_again(handle, checkpoint, request), True
            given = interrupts.resume(request)
        given |= {} if is_latest else {"checkpoint_id": checkpoint}
        decoder = GraphDecoder(reply, earlier, request.state)
        try:
            await self._stream(handle, given, decoder)
        finally:
            # If the run does not end well, the next turn looks up how far it got.
            reply.session(checkpoint=checkpoint, unsettled_run=decoder.run_id or None)
        end = await self._ending(handle["id"], decoder)
        if last := checkpoint_of(end):
            reply.session(checkpoint=last, unsettled_run=None)
        decoder.finish(end.get("values"), options.output_key)

    async def conversations(self) -> list[HeldConversation]:
        """With no user set, those that name none: the threads of the user's own app are among them."""
        mine = loose.present(user_id=self.agent.user, graph_id=(await self._assistant())["graph_id"])
        search = {"metadata": mine, "limit": held.MOST_LISTED, "sort_by": "updated_at", "sort_order": "desc"}
        found = loose.objects(await self._call("POST", "threads", "search", body=search))
        return [
            described(thread)
            for thread in found
            if loose.object_at(thread, "metadata").get("user_id") == self.agent.user
        ]

    async def recall(self, held_id: str, begin_turn: Callable[[str], Reply]) -> None:
        try:
            history = await self._call("POST", "threads", held_id, "history", body={"limit": _MOST_CHECKPOINTS})
        except TurnError as error:
            # A thread's id is a UUID, and any other is a 422.
            raise held.expired(held_id) if error.status in (404, 422) else error from None
        if not (snapshots := loose.objects(history)):
            raise held.expired(held_id)
        # The server gives any thread to anyone, but each checkpoint names the user of its run.
        users = (loose.object_at(snapshot, "metadata").get("user_id") for snapshot in snapshots)
        if self.agent.user and any(user not in (None, self.agent.user) for user in users):
            raise held.expired(held_id)
        play_back(snapshots, {"id": held_id, "app": (await self._assistant())["assistant_id"]}, begin_turn)

    def _route(self, *segments: str) -> str:
        base = _OWN_ROUTE.sub("", urlsplit(self.url).path, count=1)
        return addresses.with_path(
            self.url, "/".join([base, *(quote(segment, safe="", errors="replace") for segment in segments)])
        )

    async def _call(self, method: str, *segments: str, body: Json = None) -> Json:
        most = held.history_bytes(self.agent.limits)
        return await self.transport.json(method, self._route(*segments), body, max_bytes=most)

    async def _is_langgraph(self) -> bool:
        info = loose.as_object(await self.transport.json("GET", self._route("info")))
        return "assistants" in loose.object_at(info, "flags") or "langgraph_py_version" in info

    async def _described_graphs(self) -> list[str]:
        """The Python server names its graphs to anyone, also where listing assistants needs credentials."""
        with suppress(TurnError):
            fields = body_fields(await self._call("GET", "openapi.json"), "/assistants/search")
            return loose.strings(loose.object_at(fields, "graph_id").get("enum"))
        return []

    async def _assistants(self) -> list[JsonObject]:
        return await assistants.every_page(lambda page: self._call("POST", "assistants", "search", body=page))

    async def _assistant(self) -> JsonObject:
        try:
            listed = await self._assistants()
        except TurnError as error:
            # A deployment may let its users run a graph that they cannot list.
            if not (self.agent.app and error.status):
                raise
            listed = []
        return assistants.chosen(listed, self.agent.app)

    async def _new_thread(self, options: LangGraphOptions) -> JsonObject:
        assistant_id, schemas = (await self._assistant())["assistant_id"], None
        if not options.input_key:
            with suppress(TurnError):  # without a schema, the graph is taken for a chat
                schemas = await self._call("GET", "assistants", assistant_id, "schemas")
        metadata = loose.present(user_id=self.agent.user)
        created = loose.as_object(await self._call("POST", "threads", body={"metadata": metadata}))
        if not (thread_id := loose.identifier(created.get("thread_id"))):
            raise TurnError("invalid_reply", "The agent made a thread without an id. Check the address and protocol.")
        return {"id": thread_id, "app": assistant_id, "input_key": input_key_in(schemas)}

    async def _starting_point(self, handle: JsonObject) -> tuple[JsonObject, bool]:
        """This branch's last checkpoint, and whether it is the thread's latest, where a run starts by default."""
        thread_id, wanted = handle["id"], handle.get("checkpoint")
        with held.expiry(thread_id):
            if run_id := handle.get("unsettled_run"):
                search = {"limit": 1, "metadata": {"run_id": run_id}}
                reached = loose.objects(await self._call("POST", "threads", thread_id, "history", body=search))
                wanted = checkpoint_of(reached[0]) if reached else wanted
            latest = loose.as_object(await self._call("GET", "threads", thread_id, "state"))
            if wanted in (None, checkpoint_of(latest)):
                return latest, True
            return loose.as_object(await self._call("GET", "threads", thread_id, "state", wanted)), False

    async def _pause_again(self, handle: JsonObject, checkpoint: str | None, request: Request) -> Request:
        """A checkpoint keeps the first answer that it got. Replaying it makes a fresh pause, on a branch of its own."""
        unseen = Reply(EventWriter(self.agent.limits, lambda _: None, lambda _: None))
        decoder = GraphDecoder(unseen)
        await self._stream(handle, {"input": None, "checkpoint_id": checkpoint}, decoder)
        await self._ending(handle["id"], decoder)
        decoder.finish()
        return interrupts.readdressed(request, unseen.pending)

    async def _stream(self, handle: JsonObject, given: JsonObject, decoder: GraphDecoder) -> None:
        thread_id, body = handle["id"], run_body(self.agent, handle["app"], given)

        async def cancel() -> None:
            if decoder.run_id:
                url = self._route("threads", thread_id, "runs", decoder.run_id, "cancel")
                async with self.transport.open("POST", url, check=False):
                    pass

        url = self._route("threads", thread_id, "runs", "stream")
        async with self.transport.open("POST", url, json=body) as response, on_abandon(cancel):
            decoder.run_id = response.headers.get("content-location", "").partition("/runs/")[2]
            async for name, data in json_frames(response):
                decoder.feed(name, data)
        if not decoder.has_events:
            raise cut_short()

    async def _ending(self, thread_id: str, decoder: GraphDecoder) -> JsonObject:
        """The stream has no end mark, and closes alike when the run ends, is cancelled, or is cut off by a proxy."""
        for seconds in _STATUS_WAITS_S:
            await asyncio.sleep(seconds)
            run = None
            with suppress(TurnError):
                run = decoder.run_id and await self._call("GET", "threads", thread_id, "runs", decoder.run_id)
            if (status := loose.as_object(run).get("status")) not in ("pending", "running"):
                break
        else:
            raise cut_short()
        if status in ("error", "timeout") or (status == "interrupted" and not decoder.is_paused):
            raise agent_failure(f'the run ended as "{status}". Look at the server\'s own log.')
        with suppress(TurnError):  # the reply is whole, and the next turn can look the checkpoint up
            return loose.as_object(await self._call("GET", "threads", thread_id, "state"))
        return {}


def run_body(agent: Agent, assistant_id: str, given: JsonObject) -> JsonObject:
    body = {
        "assistant_id": assistant_id,
        **given,
        **({"config": {"configurable": {"user_id": agent.user}}} if agent.user else {}),
        "stream_mode": [*(["messages-tuple"] if agent.stream else []), "updates", "custom"],
        "stream_subgraphs": True,
        "on_disconnect": "cancel",
    }
    # Any input at all would drop the pause that this run is to resume.
    extra = {name: value for name, value in agent.body.items() if name != "input" or given.get("input")}
    return loose.as_object(jsontext.merge(body, extra))


def input_key_in(schemas: Json) -> str | None:
    """Where a graph takes the user's text; None if it has no one such place."""
    schema = loose.object_at(schemas, "input_schema")
    fields = loose.object_at(schema, "properties")
    if not fields or MESSAGES in fields:
        return MESSAGES
    names = [name for name in loose.strings(schema.get("required")) or fields if name in fields]
    texts = [name for name in names if loose.object_at(fields, name).get("type") == "string"]
    return texts[0] if len(texts) == 1 else None


def graph_input(
    message: UserMessage, input_key: str | None, earlier: Sequence[JsonObject], stopped: Sequence[Message]
) -> JsonObject:
    if input_key == MESSAGES:
        return {MESSAGES: [*_closing_results(earlier), *_lost_by_stop(stopped, earlier), _human(message)]}
    if isinstance(value := jsontext.parse_or_text(message.text), dict):
        return value
    if input_key is None:
        raise TurnError(
            "config",
            "This graph takes no messages. Send its input as a JSON object, or name a field in options.input_key.",
        )
    return {input_key: message.text}


def _human(message: UserMessage) -> JsonObject:
    blocks = [*([{"type": "text", "text": message.text}] if message.text else []), *map(_block, message.files)]
    return {"id": message.id, "type": "human", "content": blocks if message.files else message.text}


def _lost_by_stop(stopped: Sequence[Message], earlier: Sequence[JsonObject]) -> Iterator[JsonObject]:
    """What the chat shows and the thread lacks. A graph saves its input once it runs, and a reply with its node."""
    ids = [message.get("id") for message in earlier]
    since = earlier
    for message, following in zip_longest(stopped, stopped[1:]):
        if isinstance(message, UserMessage):
            since = earlier[ids.index(message.id) + 1 :] if message.id in ids else ()
            if message.id not in ids:
                yield _human(message)
        elif message.id not in ids and not isinstance(following, AgentMessage):
            # Only the last text can have been cut off. A sub-agent's is no part of this thread.
            last = next((part for part in reversed(message.parts) if isinstance(part, TextPart)), None)
            if last and not last.author and not any(last.text.strip() in content.text_of(each) for each in since):
                yield {"id": message.id, "type": "ai", "content": last.text}


def _block(file: Document) -> JsonObject:
    if file.media_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": file.data_url}}
    return {"type": "file", "base64": file.base64, "mime_type": file.media_type, "filename": file.name}


def _closing_results(earlier: Sequence[JsonObject]) -> list[JsonObject]:
    """Providers refuse a history in which a Stop or an ignored pause has left a call without a result."""
    answered = [message.get("tool_call_id") for message in earlier]
    last = next((message for message in reversed(earlier) if message.get("type") != "tool"), {})
    failure = {"type": "tool", "content": UNANSWERED, "status": "error"}
    return [
        {**failure, "id": new_id(), "tool_call_id": call.get("id"), "name": call.get("name")}
        for call in loose.objects(last.get("tool_calls"))
        if call.get("id") not in answered
    ]
