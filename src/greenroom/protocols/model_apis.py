"""The adapters for agents that speak a model API. Each finds its route and model, and makes one call as one step."""

import re
from collections.abc import Sequence
from urllib.parse import urlsplit

from pydantic import Field

from greenroom.core import addresses
from greenroom.core.agent import Target
from greenroom.core.errors import TurnError
from greenroom.core.json.loose import as_object, number, objects, string
from greenroom.core.reply import Reply
from greenroom.core.secrets import credentials
from greenroom.core.values import JsonObject, Setting
from greenroom.models import families
from greenroom.models.api import AskedApi, Decoder
from greenroom.models.apis.anthropic import AnthropicMessages, MessagesDecoder
from greenroom.models.apis.chat_completions import ChatCompletions
from greenroom.models.apis.responses import Responses
from greenroom.models.editing import with_field
from greenroom.models.prompt import STATELESS
from greenroom.net.response import Response
from greenroom.net.transport import Transport
from greenroom.protocols.adapter import Abilities, Adapter, Match, Request
from greenroom.protocols.model_requests import RequestWriter, with_advice

_ROUTE = re.compile(r"/(chat/completions|responses|messages|models)/?$")
_VERSIONED = re.compile(r"/v\d[\w.]*(/|$)|/deployments/")
_NOT_FOR_CHAT = re.compile(r"embed|whisper|tts|dall-e|moderation|rerank|davinci|babbage|image|audio|realtime|\*", re.I)
#: OpenAI, Azure and Ollama answer an unknown model with a 404 too.
_UNKNOWN_MODEL = re.compile(r"\b(model|deployment)\b", re.I)
#: OpenAI and Azure serve a few models, such as those for audio, by Chat Completions alone.
_NOT_BY_RESPONSES = re.compile(r"not supported (with|in|by) the Responses API|operation is unsupported", re.I)
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/webp", "image/gif")


class ModelAdapter(Adapter):
    api: AskedApi

    def __init__(self, target: Target, transport: Transport) -> None:
        super().__init__(target, transport)
        self._requests = RequestWriter(target)

    def usual_fields(self, model: str) -> JsonObject:
        """What a request has beside its content, unless the agent's settings say otherwise."""
        return {}

    def headers(self) -> dict[str, str]:
        return {}

    @property
    def names_route(self) -> bool:
        return self.api.serves(urlsplit(self.url).path)

    def bases(self) -> list[str]:
        """Where the API may be, the likeliest first. The address may be the origin, the base or a full route."""
        path = urlsplit(self.url).path
        base = _ROUTE.sub("", path).rstrip("/")
        settled = _ROUTE.search(path) or _VERSIONED.search(base)
        return [addresses.with_path(self.url, each) for each in ([base] if settled else [f"{base}/v1", base])]

    async def listing(self, *, own_headers: bool = True) -> tuple[str, list[JsonObject]] | None:
        """The base that lists models, and its list."""
        headers = self.headers() if own_headers else {}
        for base in self.bases():
            try:
                found = await self.transport.json("GET", addresses.join(base, "models"), headers=headers)
            except TurnError as error:
                if error.kind in ("connection", "address_refused"):
                    raise
                continue
            listed = found if isinstance(found, list) else as_object(found).get("data")
            models = [model for model in objects(listed) if string(model.get("id"))]
            # Any web app may have a list called "models".
            marked = as_object(found).get("object") == "list" or any(m.get("object") == "model" for m in models)
            if marked or (models and isinstance(found, dict)):
                return base, models
        return None

    async def run(self, request: Request, reply: Reply) -> None:
        decoder, stamp = await self._ask(request, reply)
        decoder.keep_native(stamp)

    async def _ask(
        self, request: Request, reply: Reply, begun: Sequence[JsonObject] = ()
    ) -> tuple[Decoder, JsonObject]:
        """Gives the reply, and the stamp for its native pieces. `begun` is what the model is to go on from."""
        base, model = await self._base_and_model()
        step = ""
        while True:
            url = self.url if self.names_route else addresses.join(base, self.api.route)
            written = self._requests.write(self.api, url, model, request, self.usual_fields(model), begun)
            body = written.body
            reply.model(string(body.get("model")))
            if step:
                reply.update_step(step, request=body)
            else:
                step = reply.start_step(
                    "model", string(body.get("model")) or "model", request=body, model=model or None
                )
            decoder, is_last = self.api.decoder(reply, step), True
            try:
                await self._post(url, body, decoder, reply, step)
                break
            except TurnError as error:
                # A request that was refused has run nothing, so a corrected one may take its place.
                if not self._corrects(error, request, body):
                    raise with_advice(error) from None
                is_last = False
                reply.log(f"{error.cause} Greenroom corrected the request and sent it again.", "warning")
            finally:
                reply.update_step(step, response=decoder.response(), model=reply.model_name)
                # What a refused request lacked may be in the corrected one.
                if is_last and written.notice:
                    reply.notice(written.notice)
        reply.end_step(step)
        return decoder, written.stamp

    def _corrects(self, refusal: TurnError, request: Request, body: JsonObject) -> bool:
        return self._requests.learns_from(refusal, request, body)

    async def _base_and_model(self) -> tuple[str, str]:
        bases, model = self.bases(), self.agent.model or string(self.agent.body.get("model"))
        if (not model or (len(bases) > 1 and not self.agent.protocol)) and (listing := await self.listing()):
            names = [entry["id"] for entry in listing[1]]
            usual = next((name for name in names if not _NOT_FOR_CHAT.search(name)), next(iter(names), ""))
            return listing[0], model or usual
        return bases[0], model

    async def _post(self, url: str, body: JsonObject, decoder: Decoder, reply: Reply, step: str) -> None:
        async with self.transport.open("POST", url, json=body, headers=self.headers()) as response:
            await _read(response, decoder, pings_count=self._requests.is_for_provider)
            # LiteLLM prices a whole reply in a header.
            if (cost := number(response.headers.get("x-litellm-response-cost"))) is not None and (
                cost or not body.get("stream")
            ):
                reply.cost(cost, step)


class OpenAiOptions(Setting):
    include_usage: bool = Field(default=True, description="A few servers reject a request for usage.")
    fall_back: bool = Field(default=False, description="Of Responses: use Chat Completions if the route is missing.")


class OpenAiAdapter(ModelAdapter):
    label = "OpenAI Chat Completions"
    api: AskedApi = ChatCompletions()
    # PDFs go as text: few of the servers that speak this protocol take them.
    abilities = Abilities(
        client_tools=True,
        declares_tools=True,
        is_model=True,
        message_form="openai",
        file_types=_IMAGE_TYPES,
        reasoning=True,
        tool_calls=True,
        usage=True,
    )

    async def probe(self) -> Match | None:
        if listing := await self.listing():
            return Match(evidence="it lists models", models=[model["id"] for model in listing[1]])
        if self.names_route:
            return Match(evidence="the address names the route")
        if urlsplit(self.url).path.rstrip("/").endswith("/v1"):
            return Match(certain=False, evidence="the address ends in /v1")
        route = addresses.join(self.bases()[0], self.api.route)
        async with self.transport.open("GET", route, check=False) as response:
            if response.status != 405:
                return None
        # A server that refuses every GET has shown nothing.
        async with self.transport.open("GET", addresses.join(self.bases()[0], "models"), check=False) as response:
            return None if response.status == 405 else Match(certain=False, evidence="its route takes only POST")

    def usual_fields(self, model: str) -> JsonObject:
        asks = self.agent.body.get("stream", self.agent.stream) and self.options(OpenAiOptions).include_usage
        return {"stream_options": {"include_usage": True}} if asks else {}


class ResponsesAdapter(OpenAiAdapter):
    label = "OpenAI Responses"
    api: AskedApi = Responses()
    abilities = OpenAiAdapter.abilities.model_copy(
        update={"message_form": "responses", "file_types": (*_IMAGE_TYPES, "application/pdf"), "approval": True}
    )

    async def probe(self) -> Match | None:
        if not self.names_route:
            return None
        _, models = await self.listing() or ("", [])
        return Match(evidence="the address names the route", models=[model["id"] for model in models])

    def usual_fields(self, model: str) -> JsonObject:
        if self.api.form != "responses":
            return super().usual_fields(model)
        needs_store = {"previous_response_id", "conversation", "background"} & {
            *self.agent.parameters,
            *self.agent.body,
        }
        if needs_store or not self._requests.is_for_provider:
            return {}
        # OpenAI has refused a request for reasoning from a model that has none.
        may_reason = families.is_openai_reasoner(model) or not families.is_openai(model)
        return STATELESS if may_reason else with_field(STATELESS, "include", None)

    def _corrects(self, refusal: TurnError, request: Request, body: JsonObject) -> bool:
        lacks_route = refusal.status in (404, 405, 501) and not _UNKNOWN_MODEL.search(refusal.cause.partition(" ")[2])
        lacks_model = refusal.status == 400 and _NOT_BY_RESPONSES.search(refusal.cause)
        if (lacks_route or lacks_model) and self.api.form == "responses" and self.options(OpenAiOptions).fall_back:
            self.api = OpenAiAdapter.api
            return not self.names_route
        return super()._corrects(refusal, request, body)


class AnthropicAdapter(ModelAdapter):
    label = "Anthropic Messages"
    api = AnthropicMessages()
    abilities = OpenAiAdapter.abilities.model_copy(
        update={"message_form": "anthropic", "file_types": (*_IMAGE_TYPES, "application/pdf")}
    )

    async def probe(self) -> Match | None:
        address = urlsplit(self.url)
        if re.search(r"/(chat/completions|responses)/?$", address.path):
            return None
        _, models = await self.listing() or ("", [])
        names = [model["id"] for model in models]
        if re.search(r"/v1/messages/?$", address.path) or address.hostname == "api.anthropic.com":
            return Match(evidence="the address names it", models=names)
        if not models or any(model.get("type") != "model" or "object" in model for model in models):
            return None
        # A gateway answers in Anthropic's way only when it is asked so, and reports more over Chat Completions.
        _, plainly = await self.listing(own_headers=False) or ("", [])
        if not self.agent.protocol and any("object" in model for model in plainly):
            return None
        return Match(evidence="it lists models as Anthropic does", models=names)

    def headers(self) -> dict[str, str]:
        # A stored auth-token is a bearer token, but Anthropic takes its API keys only in a header of their own.
        given = {name.lower(): credentials.without_scheme(value) for name, value in self.agent.headers.items()}
        key = given.get("authorization", "")
        return {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key.startswith("sk-ant-api") else {})}

    def usual_fields(self, model: str) -> JsonObject:
        if not model:
            raise TurnError(
                "config", "Anthropic Messages needs a model's name. Set the agent's model, or pass --model."
            )
        return {}

    async def run(self, request: Request, reply: Reply) -> None:
        """Anthropic pauses a long run of its own tools, and goes on when it is sent the reply so far."""
        decoder, stamp = await self._ask(request, reply)
        assert isinstance(decoder, MessagesDecoder)
        pauses, most = 0, self.agent.limits.tool_rounds
        while decoder.stop_reason == "pause_turn":
            if (pauses := pauses + 1) > most:
                raise TurnError(
                    "limit", f"The model still uses its own tools after {most} pauses. Raise limits.tool_rounds."
                )
            paused = decoder
            decoder, _ = await self._ask(request, reply, [{"role": "assistant", "content": paused.to_send_back()}])
            assert isinstance(decoder, MessagesDecoder)
            decoder.continues(paused)
        if decoder.stop_reason == "schema_enforcement_failed":
            raise TurnError(
                "agent",
                "The model's output did not match the schema of its format or of a strict tool, so none of its calls "
                "was run. Send the message again, or simplify the schema.",
            )
        decoder.keep_native(stamp)


async def _read(response: Response, decoder: Decoder, *, pings_count: bool) -> None:
    if await response.framing() != "sse":
        decoder.whole(await response.json())
        return
    try:
        async for event in response.events(pings_count=pings_count):
            decoder.read_event(event)
            if decoder.closed:
                break
    except TurnError as error:
        if not (decoder.finished and error.kind == "incomplete_reply"):
            raise
    decoder.end_stream()
