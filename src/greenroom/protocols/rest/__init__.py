"""Any JSON webhook: a request template and reply paths, or a preset."""

import re
from collections.abc import AsyncIterator
from urllib.parse import urlsplit

from greenroom.core.agent import Agent
from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object, objects
from greenroom.core.reply import Reply
from greenroom.core.reply.event_writer import reply_too_large
from greenroom.core.validation import suggestion
from greenroom.net.framing import parse_frame
from greenroom.net.http_errors import error_text
from greenroom.net.response import Response, read_frame
from greenroom.protocols.adapter import Abilities, Adapter, Match, Request, on_abandon
from greenroom.protocols.probing import body_fields, openapi_document, route_of
from greenroom.protocols.rest.generic import HOLDS_HISTORY, Conversational, Invoke, Question, RestOptions, placeholders
from greenroom.protocols.rest.products import Dify, Flowise, N8n, Rasa

PRESETS: dict[str, type[Conversational]] = {
    "conversational": Conversational,
    "question": Question,
    "invoke": Invoke,
    "n8n": N8n,
    "dify": Dify,
    "flowise": Flowise,
    "rasa": Rasa,
}
#: The field by which each plain shape is recognised.
_TELLING_FIELDS = {"message": "conversational", "question": "question"}
#: How a complaint that was written by hand names a field: in quotes, or as the one that is required.
_NAMED_FIELD = re.compile(r"""["'`](\w+)["'`]|^(\w+) is (?:required|missing)""")


class RestAdapter(Adapter):
    label = "REST"
    abilities = Conversational.abilities

    @classmethod
    def abilities_of(cls, agent: Agent) -> Abilities:
        names = placeholders(agent.options.get("request"))
        if "session_id" in names and not names & {"history", "history_text", "messages"}:
            return cls.abilities.model_copy(update=HOLDS_HISTORY.model_dump(include={"history", "forks"}))
        return PRESETS.get(_preset_name(agent), Conversational).abilities

    async def probe(self) -> Match | None:
        if name := _preset_by_path(self.url):
            return Match(evidence=f"the address has the form of the {name} preset", preset=name)
        path, document = route_of(self.url), await openapi_document(self.transport, self.url)
        for route, fields in ((path, _TELLING_FIELDS), (f"{path.rstrip('/')}/invoke", {"input": "invoke"})):
            if name := next((fields[key] for key in body_fields(document, route) if key in fields), None):
                return Match(evidence="its OpenAPI document describes the request", preset=name)
        return None

    async def probe_by_posting(self) -> Match | None:
        async with self.transport.open("POST", self.url, json={}, check=False) as response:
            answer = await response.json()
        if response.status < 300:
            return Match(certain=False, evidence="it answers JSON with JSON", preset="conversational")
        missing = {
            str(problem["loc"][-1]) for problem in objects(as_object(answer).get("detail")) if problem.get("loc")
        }
        if response.status in (400, 422):
            missing.update(first or second for first, second in _NAMED_FIELD.findall(error_text(answer)))
        name = next((name for key, name in _TELLING_FIELDS.items() if key in missing), None)
        return Match(certain=False, evidence="it named the field that it needs", preset=name) if name else None

    async def run(self, request: Request, reply: Reply) -> None:
        name, options = _preset_name(self.agent), self.options(RestOptions)
        if name not in PRESETS:
            raise TurnError("config", f'Unknown preset "{name}". {suggestion(name, PRESETS)}')
        preset = PRESETS[name](self.agent.with_changes(url=self.url), options, request, reply)
        body = preset.body() if options.request is None else preset.templated_body()
        body = jsontext.merge(body, self.agent.body) if self.agent.body else body
        try:
            async with (
                on_abandon(lambda: preset.cancel(self.transport)),
                self.transport.open(options.method, preset.url(), json=body, headers=preset.headers()) as response,
            ):
                await self._read(response, preset)
        except TurnError as error:
            if (
                error.status in (404, 410)
                and request.session
                and re.search("session|conversation", error.message, re.I)
            ):
                message = f"The agent no longer has this session. Start a new chat. {error.message}"
                raise TurnError("session_expired", message, status=error.status) from None
            raise
        preset.finish()

    async def _read(self, response: Response, preset: Conversational) -> None:
        framing = await response.framing()
        if framing == "sse" and (response.media_type == "text/event-stream" or type(preset) in (Dify, Flowise)):
            async for event in response.events():
                if (data := event.data or "") != "[DONE]" and event.name not in ("ping", "heartbeat"):
                    value = event.json() if data.lstrip().startswith(("{", '"')) else data
                    preset.frame({"error": value} if event.name == "error" else value)
        elif "json" in response.media_type or (framing == "json" and response.media_type == "text/event-stream"):
            await self._read_json(response.lines(), preset)
        elif framing == "json":
            preset.whole(jsontext.clean(read_frame(await response.text())))
        else:
            async for piece in response.pieces():
                preset.reply.text(piece)
            if not (preset.reply.received("text") or response.status == 204):
                raise TurnError("invalid_reply", "The agent's reply was empty. Look at its own log.")

    async def _read_json(self, lines: AsyncIterator[str], preset: Conversational) -> None:
        """One value, or one a line: the media type does not tell which."""
        held: list[str] = []
        size, streaming = 0, False
        async for line in lines:
            if len(held) == 1 and held[0].startswith("{") and jsontext.is_json(held[0]):
                preset.frame(parse_frame(held.pop()))
                streaming = True
            if streaming:
                preset.frame(parse_frame(line) if line.startswith("{") else line)
                continue
            held.append(line)
            if (size := size + len(line)) > self.agent.limits.frame_bytes:
                raise reply_too_large(self.agent.limits)
        if not streaming:
            preset.whole(parse_frame("\n".join(held)))


def _preset_name(agent: Agent) -> str:
    return (agent.preset or _preset_by_path(agent.url or "") or "conversational").lower()


def _preset_by_path(url: str) -> str | None:
    path = urlsplit(url).path.rstrip("/")
    return next(
        (name for name, each in PRESETS.items() if each.path_pattern and re.search(each.path_pattern, path)), None
    )
