"""One request of an agent to its model's provider, seen by the tap or from inside: placed, kept, recorded, replayed."""

import base64
import re
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException

from greenroom.core.errors import InputError, TurnError
from greenroom.core.json import jsontext
from greenroom.core.secrets import credentials, originals
from greenroom.core.turn import Step
from greenroom.core.turn.recorded_call import RecordedCall
from greenroom.core.turn.script import CallRefused, CallSite, ModelAnswer, RequestChange, Script
from greenroom.core.values import short_id
from greenroom.models.apis import api_of, chat_api_of
from greenroom.models.reader import read_call
from greenroom.tracing.calls.model_reply import LARGEST_KEPT, ModelReply
from greenroom.tracing.calls.sent_request import SentRequest
from greenroom.tracing.calls.stand_ins import stand_ins, unread_route
from greenroom.tracing.calls.tapped_step import TappedStep
from greenroom.tracing.replay.recorded_secrets import with_secrets, without_secrets
from greenroom.tracing.tap_context import TapContext
from greenroom.tracing.turn_matcher import AFTERMATH_S, Place, is_quoted_in, place_call, read_traceparent, trace_of
from greenroom.tracing.upstream import is_tap_address, upstream_url


class ObservedCall:
    def __init__(
        self, tap_context: TapContext, request: SentRequest, step_id: str | None = None, *, is_step: bool = True
    ) -> None:
        named = {name: value for name, value in request.headers.items() if credentials.is_credential_name(name)}
        named.pop("idempotency-key", None)
        address = request.url or f"?{request.query}"
        tap_context.secrets.saw([*credentials.header_secrets(named), *credentials.url_secrets(address)])
        # One tap address serves both providers' clients. Anthropic's always send their version.
        is_anthropic = "anthropic-version" in request.headers or re.match(r"(/v1)?/messages", request.path)
        self.provider = "anthropic" if is_anthropic else "openai"
        self._tap_context = tap_context
        self.request = request
        self._kept = bytearray()
        self._status = 0
        self._content_type = ""
        self._ended = False
        self._place: Place | None = None
        self.script: Script | None = None
        self._step: TappedStep | None = None
        _, parent_id = read_traceparent(request.traceparent) or (None, None)
        self.site = CallSite(step_id or short_id(), parent_id)
        if is_step and (api := api_of(request.method, request.path)):
            path = urlsplit(request.url).path if request.url else request.path
            model = api.model_name(path, request.value) or request.headers.get(api.model_header, "")
            self._step = TappedStep(tap_context, api, request, model, self.site, self._destination())

    def _destination(self) -> str | None:
        """The provider's address for this call, also where the agent called the tap."""
        request = self.request
        if request.url and not is_tap_address(request.url):
            return request.url
        try:
            return upstream_url(self._tap_context.upstreams, self.provider, request.path, "")
        except (HTTPException, InputError):
            return None

    def put_in(self, place: Place, script: Script | None) -> None:
        """Before `begin`, which otherwise looks for them."""
        self._place, self.script = place, script

    async def refuse(self, reason: str) -> None:
        """In place of `begin`."""
        if self._step:
            self._step.begin(self._find_place)
        await self.end(reason)

    async def begin(self) -> RecordedCall | None:
        """The call that answers in place of the provider. Raises CallRefused."""
        if self._place is None:
            self.script = await find_script(self._tap_context, self.request.traceparent, self._find_place)
        if self.script and not self.script.makes_steps:
            self._step = None
        elif self._step:
            self._step.begin(self._find_place)
        elif gaps := unread_route(self.request.method, self.request.path):
            await self._tap_context.ledger.add(stand_ins(await self._find_place(), gaps, "tap"), {})
        answer = await self.script.model_call(self._as_recorded(), self.site) if self.script else None
        if isinstance(answer, RequestChange):
            self._change(answer)
        if not (self.script and isinstance(answer, ModelAnswer)):
            return None
        if self._step:
            self._step.mark(reused=answer.reused, edited=answer.edited, costs_nothing=answer.costs_nothing)
        if self.script.keeps_secrets:
            return answer.call
        return with_secrets(answer.call, self._tap_context.secrets.redactor())

    def answered(self, status: int, headers: Mapping[str, str], first_byte_ms: float | None = None) -> None:
        self._status, self._content_type = status, headers.get("content-type", "")
        if self._step:
            self._step.answered(status, headers, first_byte_ms)

    def feed(self, piece: bytes) -> bool:
        """Whether that was the end of the reply. Raises TurnError for one that is too large to record."""
        if self._is_recorded:
            self._kept += piece
            if len(self._kept) > LARGEST_KEPT:
                raise TurnError("limit", f"A reply over {LARGEST_KEPT:,} bytes cannot be recorded. Ask for less.")
        return bool(self._step and not self._ended and self._step.feed(piece))

    async def end(self, error: str | None = None) -> None:
        """Before the agent has the last of the reply, so that its turn cannot end without this call in it."""
        is_first, self._ended = not self._ended, True
        if is_first and self.script and self._is_recorded and error is None:
            recorded = self._as_recorded().answered(self._status, self._content_type, bytes(self._kept))
            if not self.script.keeps_secrets:
                recorded = without_secrets(recorded, self._tap_context.secrets.redactor())
            await self.script.model_call_ended(recorded, self.site)
        if self._step:
            await self._step.end(error)

    async def hide(self) -> None:
        if self._step:
            await self._step.hide()

    @property
    def requested(self) -> list[Step]:
        """The steps of the tool calls in its reply, once it has ended."""
        return self._step.requested if self._step else []

    @property
    def reply(self) -> ModelReply | None:
        """Once it has ended, if it is a step."""
        return self._step.reply if self._step else None

    def _change(self, change: RequestChange) -> None:
        url, api = self.request.url, chat_api_of(self.request.method, self.request.path)
        if not (url and api and self._step):
            raise CallRefused("Greenroom cannot change a call that goes through its model tap.")
        body = self.request.value
        if change.system_prompt is not None:
            own = [message.text for message in read_call(body).messages if message.role in ("system", "developer")]
            try:
                prompt = originals.kept_in(change.system_prompt, own, self._tap_context.secrets.redactor())
            except InputError as error:
                raise CallRefused(str(error)) from None
            body = api.with_system_prompt(body, prompt)
        if change.model:
            url, body = api.with_model(url, body, change.model)
        self.request = replace(self.request, url=url, body=jsontext.dumps(body).encode())
        self._step.change(body, change.model)

    @property
    def _is_recorded(self) -> bool:
        return self.script is not None and self.script.records

    async def _find_place(self) -> Place:
        if self._place is None:
            # The turns' messages are masked too.
            body = self._step.request if self._step else None
            request = self.request
            self._place = await find_place(self._tap_context, body, request.traceparent, request.has_context)
        return self._place

    def _as_recorded(self) -> RecordedCall:
        request, redactor = self.request, self._tap_context.secrets.redactor()
        route = redactor.url(f"{request.method} {request.path}?{request.query}".removesuffix("?"))
        if isinstance(request.value, dict):
            return RecordedCall(self.provider, route, request.masked(redactor))
        try:
            text = request.body.decode()
        except UnicodeDecodeError:
            text = base64.b64encode(request.body).decode()
        # A form's boundary is random.
        if boundary := request.headers.get("content-type", "").partition("boundary=")[2].strip('"'):
            text = request.body.replace(boundary.encode(), b"BOUNDARY").decode(errors="backslashreplace")
        return RecordedCall(self.provider, route, redactor.value(jsontext.parse_or_text(text)) if text else None)


async def find_script(
    tap_context: TapContext, traceparent: str | None, place: Callable[[], Awaitable[Place]]
) -> Script | None:
    """A test's comes first, since it holds the turn's mocks too."""

    async def turn_id() -> str | None:
        return (await place()).turn_id

    if tap_context.stored_turn(trace_id := trace_of(traceparent)):
        return tap_context.scripts[trace_id]
    script = await tap_context.ledger.test_script(turn_id) or tap_context.scripts.get(trace_id)
    if script is None and tap_context.scripts:
        return tap_context.scripts.get(await turn_id() or "")
    return script


async def find_place(tap_context: TapContext, body: object, traceparent: str | None, has_context: bool) -> Place:
    trace_id, _ = read_traceparent(traceparent) or (None, None)
    if stored := tap_context.stored_turn(trace_id):
        return Place(stored.id, mock_rounds=stored.mock_rounds)
    turns = await tap_context.ledger.candidates([trace_id] if trace_id else [], None)
    place = place_call(body, trace_id, turns, shared=tap_context.shared, has_context=has_context)
    if any(t.turn_id == place.turn_id and t.trace_id != trace_id and not is_quoted_in(body, t) for t in turns):
        # That was a guess, which a turn that has just ended may speak against.
        turns = await tap_context.ledger.candidates([trace_id] if trace_id else [], time.time() - AFTERMATH_S)
        place = place_call(body, trace_id, turns, shared=tap_context.shared, has_context=has_context)
    own = next((turn for turn in turns if turn.turn_id == place.turn_id), None)
    return place._replace(mock_rounds=own.mock_rounds) if own else place
