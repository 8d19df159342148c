"""Any JSON webhook: a request template and reply paths, or a preset."""

import re
from urllib.parse import urlsplit

from greenroom.core.agent import Agent
from greenroom.core.errors import TurnError
from greenroom.core.json.loose import as_object, objects
from greenroom.core.reply import Reply
from greenroom.core.validation import suggestion
from greenroom.net.http_errors import error_text
from greenroom.protocols.adapter import Abilities, Adapter, Match, Request, on_abandon
from greenroom.protocols.probing import body_fields, openapi_document, route_of
from greenroom.protocols.rest.dify import Dify
from greenroom.protocols.rest.flowise import Flowise
from greenroom.protocols.rest.generic import HOLDS_HISTORY, Conversational, Invoke, Question, RestOptions, placeholders
from greenroom.protocols.rest.n8n import N8n
from greenroom.protocols.rest.rasa import Rasa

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
        try:
            async with on_abandon(lambda: preset.cancel(self.transport)):
                await preset.send(self.transport)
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


def _preset_name(agent: Agent) -> str:
    return (agent.preset or _preset_by_path(agent.url or "") or "conversational").lower()


def _preset_by_path(url: str) -> str | None:
    path = urlsplit(url).path.rstrip("/")
    return next(
        (name for name, each in PRESETS.items() if each.path_pattern and re.search(each.path_pattern, path)), None
    )
