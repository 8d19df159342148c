"""A tapped model call as a step: placed and saved when it begins, and saved again when it ends."""

import asyncio
import logging
import time
from collections.abc import Mapping, Sequence

from greenroom.core import jsontext
from greenroom.core.errors import StorageError
from greenroom.core.pricing import price
from greenroom.core.turn import Step, Usage
from greenroom.core.values import Json, JsonObject, short_id, timestamp
from greenroom.tracing.inlet import Inlet, Traced
from greenroom.tracing.model_reply import ModelReply
from greenroom.tracing.placing import place_call, read_traceparent
from greenroom.tracing.tool_results import tool_steps

log = logging.getLogger("greenroom")
_HEAD_START_S = 0.005
_SHOWN_HEADERS = ("x-request-id", "request-id", "retry-after")


class TappedStep:
    def __init__(self, inlet: Inlet, path: str, request: Json) -> None:
        self._inlet = inlet
        self._path = path
        self._request = request
        self._redactor = inlet.secrets.redactor()
        model = str(request.get("model") or "")[:200] if isinstance(request, dict) else ""
        self._step = Step(
            id=short_id(),
            kind="model",
            name=model or "model",
            started_at=timestamp(),
            request=self._redactor.value(request),
            model=model or None,
            source="tap",
        )
        self._start = time.perf_counter()
        self._attributes: JsonObject = {"route": path}
        self._turn_id: str | None = None
        self._reply: ModelReply | None = None
        self._gateway_cost: Json = None
        self._saving: asyncio.Task[None] | None = None
        self._ended = False

    def begin(self, traceparent: str | None) -> None:
        self._saving = asyncio.create_task(self._save_opening(traceparent))

    async def _place(self, traceparent: str | None) -> None:
        trace_id, parent_id = read_traceparent(traceparent) or (None, None)
        turns = await self._inlet.ledger.candidates([trace_id] if trace_id else [], None)
        self._turn_id = place_call(self._step.request, trace_id, turns, shared=self._inlet.shared)
        self._step = self._step.model_copy(update={"parent_id": parent_id})

    def answered(self, status: int, headers: Mapping[str, str]) -> None:
        self._reply = ModelReply(self._path, status, headers.get("content-type", ""))
        self._gateway_cost = jsontext.parse_or_text(headers.get("x-litellm-response-cost", ""))
        self._attributes |= {"status": status, **{name: headers[name] for name in _SHOWN_HEADERS if name in headers}}

    def feed(self, data: bytes) -> bool:
        """Whether that was the end of the reply."""
        assert self._reply
        self._attributes.setdefault("first_byte_ms", self._elapsed_ms())
        self._reply.feed(data)
        return self._reply.ended

    async def end(self, error: str | None = None) -> None:
        if not self._ended:
            self._ended = True
            self._saving = asyncio.create_task(self._save_ending(self._saving, self._elapsed_ms(), error))
        # A client that hangs up must not leave the step running for ever.
        if self._saving:
            await asyncio.shield(self._saving)

    def _elapsed_ms(self) -> float:
        return round((time.perf_counter() - self._start) * 1000, 1)

    async def _save_opening(self, traceparent: str | None) -> None:
        # The request goes out first, so that looking for its turn holds up no first token.
        await asyncio.sleep(_HEAD_START_S)
        try:
            await self._place(traceparent)
        except StorageError as error:
            log.warning("A tapped model call was forwarded but not placed. %s", error)
        tools = tool_steps(self._step.request, self._step.started_at) if self._turn_id else []
        await self._save([*tools, self._step])
        # The price table takes a moment to load, and the model is busy anyway.
        await asyncio.to_thread(price, self._step.model, Usage(input_tokens=0, output_tokens=0))

    async def _save_ending(self, opening: asyncio.Task[None] | None, duration_ms: float, error: str | None) -> None:
        if opening:
            await opening
        fields: JsonObject = {"duration_ms": duration_ms, "error": error, "attributes": self._attributes}
        if reply := self._reply:
            reply.finish()
            model = reply.model or self._step.model
            # LiteLLM sends its header before a stream's cost is known, as 0.
            gateway = self._gateway_cost if type(self._gateway_cost) is float and self._gateway_cost else None
            cost = gateway if reply.cost_usd is None else reply.cost_usd
            fields |= {
                "response": reply.response,
                "error": error or reply.error,
                "model": model,
                "usage": reply.usage,
                "cost_usd": await asyncio.to_thread(price, model, reply.usage) if cost is None else cost,
            }
        await self._save([self._step.model_copy(update=self._redactor.value(fields))])

    async def _save(self, steps: Sequence[Step]) -> None:
        try:
            await self._inlet.ledger.add([Traced(self._turn_id, step) for step in steps])
        except StorageError as error:
            log.warning("A tapped model call was forwarded but not saved. %s", error)
