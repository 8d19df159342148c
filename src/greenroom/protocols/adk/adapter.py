import asyncio
import base64
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from urllib.parse import parse_qs, quote, unquote, urlsplit

from greenroom.core import addresses
from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext, loose
from greenroom.core.reply import Reply
from greenroom.core.values import Json, JsonObject
from greenroom.net.response import json_frames
from greenroom.protocols.adapter import HeldConversation, Match, Request
from greenroom.protocols.adk import pauses
from greenroom.protocols.adk.decoder import EventDecoder, write_file
from greenroom.protocols.common import held
from greenroom.protocols.common.options import (
    ANY_MEDIA,
    FileOptions,
    FrameworkAdapter,
    framework_abilities,
)

#: The one that ADK's developer UI uses.
_DEFAULT_USER = "user"
# People paste the address of the developer UI, or of a route.
_OWN_ROUTE = re.compile(r"(/(dev-ui|docs|list-apps|run|run_sse)|/apps/(?P<app>[^/]+)(/users/.*)?)?/*$")
_SHARED_PREFIXES = ("app:", "user:", "temp:")


class AdkAdapter(FrameworkAdapter):
    label = "Google ADK"
    abilities = framework_abilities(
        history="agent", client_tools=True, file_types=ANY_MEDIA, sub_agents=True, state=True, lists_conversations=True
    )

    async def probe(self) -> Match | None:
        apps = await self.apps()
        return Match(evidence="GET /list-apps", name=apps[0] if len(apps) == 1 else None, apps=apps) if apps else None

    async def run(self, request: Request, reply: Reply) -> None:
        self.options(FileOptions)
        handle, state = request.session, request.state
        if handle is None or request.fork:
            handle, state = await self._new_session(request, reply)
            reply.session(**handle)
            reply.state(state)
        body = {
            "appName": handle["app"],
            "userId": handle["user"],
            "sessionId": handle["id"],
            "streaming": self.agent.stream,
            "newMessage": {"role": "user", "parts": _parts(request)},
        }
        decoder = EventDecoder(reply, state)
        # Whole replies use this route too, since /run hides the cause of a failure.
        running = self.transport.open(
            "POST",
            self._route("run_sse"),
            json=jsontext.merge(body, self.agent.body),
            headers={"Accept": "text/event-stream"},
        )
        with held.expiry(handle["id"], "session not found"):
            async with running as response:
                async for _, frame in json_frames(response):
                    decoder.feed(frame)
        await self._fetch_artifacts(handle, decoder.artifacts, reply)
        decoder.finish()

    async def conversations(self) -> list[HeldConversation]:
        owner = await self._owner()
        listed = loose.objects(await self._call("GET", self._sessions(owner)))
        listed.sort(key=lambda session: loose.number(session.get("lastUpdateTime")) or 0, reverse=True)
        return await asyncio.gather(*(self._described(owner, session) for session in listed[: held.MOST_LISTED]))

    async def recall(self, held_id: str, begin_turn: Callable[[str], Reply]) -> None:
        handle = {**await self._owner(), "id": held_id}
        play_back(await self._read(handle), handle, begin_turn)

    async def _call(self, method: str, url: str, body: Json = None) -> Json:
        return await self.transport.json(method, url, body, max_bytes=held.history_bytes(self.agent.limits))

    async def apps(self) -> list[str]:
        return loose.strings(await self.transport.json("GET", self._route("list-apps")))

    def _route(self, path: str) -> str:
        return addresses.with_path(self.url, f"{_OWN_ROUTE.sub('', urlsplit(self.url).path, count=1)}/{path}")

    def _sessions(self, owner: JsonObject, *rest: str) -> str:
        segments = ("apps", owner["app"], "users", owner["user"], "sessions", *rest)
        return self._route("/".join(quote(segment, safe="", errors="replace") for segment in segments))

    async def _owner(self) -> JsonObject:
        address = urlsplit(self.url)
        route = _OWN_ROUTE.search(address.path)
        named = self.agent.app or parse_qs(address.query).get("app", [""])[0] or unquote((route and route["app"]) or "")
        return {"app": named or held.only_app(await self.apps(), "app"), "user": self.agent.user or _DEFAULT_USER}

    async def _read(self, handle: JsonObject) -> JsonObject:
        with held.expiry(handle["id"]):
            url = self._sessions(handle, handle["id"])
            return loose.object_at(await self._call("GET", url))

    async def _new_session(self, request: Request, reply: Reply) -> tuple[JsonObject, JsonObject]:
        if earlier := request.session:
            if request.pending and request.answers:
                raise TurnError(
                    "agent",
                    "ADK cannot copy a pause into a branch, so this one cannot be answered a second time. "
                    "Rerun the message that led to it.",
                )
            owner = {"app": earlier["app"], "user": earlier["user"]}
            original = await self._read(earlier)
            body = branch_of(original, earlier, request.state)
        else:
            owner, body = await self._owner(), loose.present(state=request.state)
        created = loose.object_at(await self._call("POST", self._sessions(owner), body))
        if not (session_id := loose.identifier(created.get("id"))):
            raise TurnError("invalid_reply", "The agent made a session without an id. Check the address and protocol.")
        handle = {**owner, "id": session_id}
        if earlier:
            later = saved_after(original, earlier)
            try:
                await self._copy_artifacts(earlier, handle, later)
            except TurnError as error:  # a server may have no artifact service
                reply.log(f"The session's files could not be copied to this branch. {error.message}", "warning")
        return handle, {**loose.object_at(request.state), **loose.object_at(created, "state")}

    async def _copy_artifacts(self, source: JsonObject, branch: JsonObject, saved_later: Mapping[str, int]) -> None:
        """Copies every version, oldest first, so that each keeps its number."""
        old, new = (partial(self._sessions, each, each["id"], "artifacts") for each in (source, branch))
        for name in loose.strings(await self._call("GET", old())):
            if name.startswith("user:"):  # these belong to all of the user's sessions already
                continue
            listed = await self._call("GET", old(name, "versions"))
            for version in sorted(n for n in (listed if isinstance(listed, list) else []) if isinstance(n, int)):
                if name in saved_later and version >= saved_later[name]:
                    break
                artifact = await self._call("GET", old(name, "versions", str(version)))
                await self._call("POST", new(), {"filename": name, "artifact": artifact})

    async def _described(self, owner: JsonObject, listed: JsonObject) -> HeldConversation:
        session_id, title = loose.identifier(listed.get("id")), None
        with suppress(TurnError):  # the list has no events, and a missing title must not fail it
            title = first_message(await self._read({**owner, "id": session_id}))
        return HeldConversation(id=session_id, title=title, updated_at=held.moment(listed.get("lastUpdateTime")))

    async def _fetch_artifacts(self, handle: JsonObject, saved: JsonObject, reply: Reply) -> None:
        for name in saved:
            try:
                part = loose.camel_keys(
                    await self.transport.json("GET", self._sessions(handle, handle["id"], "artifacts", name))
                )
            except TurnError as error:
                reply.log(f'The file "{name}" could not be fetched. {error.message}', "warning")
                continue
            if text := loose.string(part.get("text")):
                data = base64.b64encode(jsontext.clean_text(text).encode()).decode()
                part = {"inlineData": {"mimeType": "text/plain", "data": data}}
            write_file(reply, part, name)


def _parts(request: Request) -> list[JsonObject]:
    if not (message := request.message):
        return [{"functionResponse": response} for response in pauses.function_responses(request)]
    files = [{"inlineData": {"mimeType": file.media_type, "data": file.base64}} for file in message.files]
    return [*([{"text": message.text}] if message.text else []), *files]


def branch_of(session: JsonObject, handle: JsonObject, state: Json) -> JsonObject:
    """The body that creates a copy of the session as it stood when `handle` was taken."""
    events = loose.objects(session.get("events"))
    own_state = {key: value for key, value in loose.object_at(state).items() if not key.startswith(_SHARED_PREFIXES)}
    return {"state": own_state, "events": list(_acceptable(events[: _end_of_turn(events, handle)]))}


def saved_after(session: JsonObject, handle: JsonObject) -> dict[str, int]:
    """The first version of each artifact that was saved after `handle` was taken."""
    events = loose.objects(session.get("events"))
    return {
        name: version
        for event in reversed(events[_end_of_turn(events, handle) :])
        for name, version in loose.object_at(event, "actions", "artifactDelta").items()
        if isinstance(version, int)
    }


def first_message(session: JsonObject) -> str | None:
    return next(filter(None, map(_user_text, loose.objects(session.get("events")))), None)


def play_back(session: JsonObject, handle: JsonObject, begin_turn: Callable[[str], Reply]) -> None:
    turns: list[tuple[str, list[JsonObject]]] = []
    for event in loose.objects(session.get("events")):
        if (text := _user_text(event)) is not None:
            turns.append((text, [event]))
        elif turns:
            turns[-1][1].append(event)
    state: JsonObject = {}
    for number, (text, (asked, *events)) in enumerate(turns, 1):
        reply = begin_turn(text)
        reply.session(**handle, event=asked.get("id"), invocation=asked.get("invocationId"))
        decoder = EventDecoder(reply, state)
        for event in events:
            if event.get("author") == "user":
                reply.pending.clear()
            else:
                decoder.feed(event)
        state = loose.object_at(session, "state") if number == len(turns) else decoder.state
        reply.state(state)
        with suppress(TurnError):  # the step that failed shows the error
            decoder.finish()


def _parts_of(event: JsonObject) -> list[JsonObject]:
    return loose.objects(loose.object_at(event, "content").get("parts"))


def _user_text(event: JsonObject) -> str | None:
    parts = _parts_of(event)
    if event.get("author") != "user" or not parts or any(part.get("functionResponse") for part in parts):
        return None
    return "".join(loose.string(part.get("text")) for part in parts)


def _end_of_turn(events: list[JsonObject], handle: JsonObject) -> int:
    """A turn that was stopped early has no whole event, so it is known only by its invocation."""
    invocation = handle.get("invocation")
    last_seen = next((i for i, event in enumerate(events) if event.get("id") == handle.get("event")), -1)
    begun = next((i for i, event in enumerate(events) if invocation and event.get("invocationId") == invocation), -1)
    later = range(max(last_seen, begun) + 1, len(events))
    return next((index for index in later if events[index].get("author") == "user"), len(events))


def _acceptable(events: list[JsonObject]) -> Iterator[JsonObject]:
    """ADK refuses events that claim to be its own: those with actions, and its requests to the user."""
    for event in events:
        placeholders = loose.object_at(event, "actions", "requestedToolConfirmations")
        parts = []
        for part in _parts_of(event):
            function = loose.object_at(part, "functionCall") or loose.object_at(part, "functionResponse")
            is_placeholder = "functionResponse" in part and loose.identifier(function.get("id")) in placeholders
            if not (pauses.is_pause(function.get("name")) or is_placeholder):
                parts.append(part)
        if parts:
            kept = {name: value for name, value in event.items() if name not in ("actions", "longRunningToolIds")}
            yield {**kept, "content": {**event["content"], "parts": parts}}
