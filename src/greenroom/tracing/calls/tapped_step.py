"""A tapped model call as a step: placed and saved when it begins, and saved again when it ends."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence

from greenroom.core.errors import StorageError
from greenroom.core.json import jsontext
from greenroom.core.turn import Step
from greenroom.core.turn.script import CallSite
from greenroom.core.values import Json, JsonObject, timestamp
from greenroom.models.api import ModelApi
from greenroom.models.pricing import load_prices, price_soon
from greenroom.tracing.calls.model_reply import ModelReply
from greenroom.tracing.calls.sent_request import SentRequest
from greenroom.tracing.calls.stand_ins import stand_ins, unassigned, unread_reply
from greenroom.tracing.calls.tool_results import masked_tool, requested_steps, tool_steps
from greenroom.tracing.tap_context import TapContext, Traced
from greenroom.tracing.turn_matcher import Place

log = logging.getLogger("greenroom")
_HEAD_START_S = 0.005
_FindPlace = Callable[[], Awaitable[Place]]
_SHOWN_HEADERS = ("x-request-id", "request-id", "retry-after")


class TappedStep:
    def __init__(
        self, tap_context: TapContext, api: ModelApi, sent: SentRequest, model: str, site: CallSite, url: str | None
    ) -> None:
        self._tap_context = tap_context
        self._api = api
        self._request = sent.value
        self._redactor = tap_context.secrets.redactor()
        model = model[:200]
        self._step = Step(
            id=site.step_id,
            parent_id=site.parent_id,
            kind="model",
            name=model or "model",
            started_at=timestamp(),
            request=sent.masked(self._redactor),
            model=model or None,
            source="tap",
            embeds=api.embeds or None,
        )
        self._start = time.perf_counter()
        self._attributes: JsonObject = {"route": sent.path} | ({"url": self._redactor.url(url)} if url else {})
        self._place = Place(None)
        self.reply: ModelReply | None = None
        self._gateway_cost: Json = None
        self._costs_nothing = False
        self._saving: asyncio.Task[None] | None = None
        self._unopened: tuple[asyncio.TimerHandle, _FindPlace] | None = None
        self._ended = False
        #: The steps of the tool calls in its reply, once it has ended.
        self.requested: list[Step] = []

    @property
    def request(self) -> Json:
        """With its secrets masked."""
        return self._step.request

    def begin(self, place: _FindPlace) -> None:
        def save_opening() -> None:
            self._unopened, self._saving = None, asyncio.create_task(self._save_opening(place))

        # The request goes out first, so that looking for its turn holds up no first token.
        self._unopened = asyncio.get_running_loop().call_later(_HEAD_START_S, save_opening), place

    def mark(self, *, reused: bool, edited: bool, costs_nothing: bool = False) -> None:
        self._costs_nothing = costs_nothing
        self._step = self._step.model_copy(update={"reused": reused, "edited": edited})

    def change(self, request: Json, model: str | None) -> None:
        """The user has edited what is sent."""
        named = {"name": model[:200], "model": model[:200]} if model else {}
        self._step = self._step.model_copy(update={"request": self._redactor.value(request), "edited": True, **named})

    def answered(self, status: int, headers: Mapping[str, str], first_byte_ms: float | None) -> None:
        if first_byte_ms is not None:
            self._attributes["first_byte_ms"] = first_byte_ms
        self.reply = ModelReply(self._api, status, headers.get("content-type", ""))
        self._gateway_cost = jsontext.parse_or_text(headers.get("x-litellm-response-cost", ""))
        self._attributes |= {"status": status, **{name: headers[name] for name in _SHOWN_HEADERS if name in headers}}

    def feed(self, data: bytes) -> bool:
        """Whether that was the end of the reply."""
        assert self.reply
        self._attributes.setdefault("first_byte_ms", self._elapsed_ms())
        self.reply.feed(data)
        return self.reply.ended

    async def end(self, error: str | None = None) -> None:
        if not self._ended:
            self._ended = True
            if self._unopened:
                self._unopened[0].cancel()
            self._saving = asyncio.create_task(self._save_ending(self._saving, self._elapsed_ms(), error))
        # A client that hangs up must not leave the step running for ever.
        if self._saving:
            await asyncio.shield(self._saving)

    async def hide(self) -> None:
        """After `end`: the agent gets none of this reply."""
        await self._save([Traced(self._place.turn_id, self._step.model_copy(update={"hidden": True}))])

    def _elapsed_ms(self) -> float:
        return round((time.perf_counter() - self._start) * 1000, 1)

    async def _open(self, place: _FindPlace) -> list[Traced]:
        """Places the call, and gives the tools whose results it carries."""
        try:
            self._place = await place()
        except StorageError as error:
            log.warning("A tapped model call was forwarded but not placed. %s", error)
        return self._placed_tools(tool_steps(self._request, self._step.started_at))

    async def _save_opening(self, place: _FindPlace) -> None:
        await self._save([*await self._open(place), Traced(self._place.turn_id, self._step)])
        # The price table takes a moment to load, and the model is busy anyway.
        await load_prices()

    async def _save_ending(self, opening: asyncio.Task[None] | None, duration_ms: float, error: str | None) -> None:
        ended_at = timestamp()
        results = await self._open(self._unopened[1]) if self._unopened else []
        if opening:
            await opening
        fields: JsonObject = {"duration_ms": duration_ms, "error": error, "attributes": self._attributes}
        tools: list[Step] = []
        if reply := self.reply:
            reply.finish()
            model = reply.model or self._step.model
            # LiteLLM sends its header before a stream's cost is known, as 0.
            gateway = self._gateway_cost if type(self._gateway_cost) is float and self._gateway_cost else None
            cost = 0.0 if self._costs_nothing else gateway if reply.cost_usd is None else reply.cost_usd
            if cost is None:
                cost = await price_soon(model, reply.usage if self._api.is_priced else None)
            fields |= {
                "response": reply.response,
                "error": error or reply.error,
                "model": model,
                "usage": reply.usage,
                "cost_usd": cost,
            }
            tools = self.requested = requested_steps(reply.tool_calls, self._step, ended_at)
        step = self._step = self._step.model_copy(update=self._redactor.fields(fields))
        traced = [*results, *self._placed_tools(tools), Traced(self._place.turn_id, step)]
        if reply and not reply.was_refused:
            if step.error:
                traced += stand_ins(self._place, unread_reply(step.error, embeds=self._api.embeds), "tap")
            traced += stand_ins(Place(None, self._place.rivals), unassigned(tool.name for tool in tools), "tap")
        await self._save(traced)

    def _placed_tools(self, steps: Sequence[Step]) -> list[Traced]:
        turn_id = self._place.turn_id
        return [Traced(turn_id, masked_tool(step, self._redactor), unmasked=step) for step in steps if turn_id]

    async def _save(self, traced: Sequence[Traced]) -> None:
        try:
            await self._tap_context.save(traced)
        except StorageError as error:
            log.warning("A tapped model call was forwarded but not saved. %s", error)
