"""Records or replays the model calls that Greenroom makes itself, as in Model mode."""

from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from urllib.parse import urlsplit

from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.turn.recorded_call import RecordedCall
from greenroom.core.turn.script import CallRefused, CallSite, ModelAnswer, Script
from greenroom.core.values import short_id
from greenroom.models.apis import api_of
from greenroom.net.network import Network, RawResponse, RawSocket
from greenroom.tracing.replay.recorded_secrets import with_secrets, without_secrets
from greenroom.tracing.replay.recording import Recording

_CHAT, _RESPONSES, _MESSAGES = "POST /chat/completions", "POST /responses", "POST /messages"
_ONLY_CHAT = b'{"error": "The recording was made by Chat Completions. To go by Responses, run --record."}'
#: Greenroom's own limits on a reply of Claude's, and the one that its earlier releases recorded.
_USUAL_MAX_TOKENS, _EARLIER_MAX_TOKENS = (32_000, 64_000), 4096


class ScriptedNetwork:
    def __init__(self, network: Network, script: Script, redactor: Redactor, replayed: Recording | None) -> None:
        self._replayed = replayed
        self._network = network
        self._script = script
        self._redactor = redactor

    @asynccontextmanager
    async def request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None
    ) -> AsyncIterator[RawResponse]:
        api = api_of(method, path := urlsplit(url).path)
        request = self._redactor.value(jsontext.parse_or_text(body.decode(errors="replace"))) if body else None
        # What stands before the route differs between gateways.
        asked = RecordedCall("model", f"{method} {f'/{api.route}' if api else path}", request)
        site = CallSite(short_id())
        if self._replayed:
            routes = {call.route for call in self._replayed.calls}
            if asked.route == _RESPONSES and routes & {_CHAT, _RESPONSES} == {_CHAT}:
                # As a server without that route answers, so that Chat Completions takes its place.
                yield RawResponse(404, [("content-type", "application/json")], _pieces([_ONLY_CHAT]))
                return
            asked = _with_recorded_limit(asked, self._replayed)
        try:
            if self._replayed and not api:
                # Detection tries many addresses, and only those that answered are recorded.
                answer: object = ModelAnswer(self._replayed.play(asked) or replace(asked, status=404))
            else:
                answer = await self._script.model_call(asked, site)
        except CallRefused as refused:
            raise TurnError("config", str(refused)) from None
        if isinstance(answer, ModelAnswer):
            call = with_secrets(answer.call, self._redactor)
            yield RawResponse(call.status, [("content-type", call.content_type)], _pieces(call.pieces()))
            return
        async with self._network.request(method, url, headers, body) as raw:
            kept, is_whole = bytearray(), True

            async def keeping() -> AsyncIterator[bytes]:
                nonlocal is_whole
                is_whole = False
                async for piece in raw.body:
                    kept.extend(piece)
                    is_whole = True  # A reader hangs up on the last frame.
                    yield piece
                    is_whole = False
                is_whole = True

            try:
                yield RawResponse(raw.status, raw.headers, keeping())
            finally:
                if is_whole and not 300 <= raw.status < 400 and (api or raw.status != 404):
                    content_type = next((value for name, value in raw.headers if name.lower() == "content-type"), "")
                    call = asked.answered(raw.status, content_type, bytes(kept))
                    await self._script.model_call_ended(without_secrets(call, self._redactor), site)

    def connect(
        self, url: str, headers: Mapping[str, str], subprotocols: Sequence[str], max_bytes: int
    ) -> AbstractAsyncContextManager[RawSocket]:
        raise TurnError("config", "A WebSocket cannot be recorded or replayed. Leave this test out.")

    async def close(self) -> None:
        """The network is its owner's to close."""


def _with_recorded_limit(asked: RecordedCall, recording: Recording) -> RecordedCall:
    """A change in Greenroom's own default is no change in the agent."""
    request = as_object(asked.request)
    if asked.route != _MESSAGES or request.get("max_tokens") not in _USUAL_MAX_TOKENS:
        return asked
    limits = [as_object(call.request).get("max_tokens") for call in recording.calls if call.route == _MESSAGES]
    if _EARLIER_MAX_TOKENS not in limits or request["max_tokens"] in limits:
        return asked
    return replace(asked, request=request | {"max_tokens": _EARLIER_MAX_TOKENS})


async def _pieces(pieces: Iterable[bytes]) -> AsyncIterator[bytes]:
    for piece in pieces:
        yield piece
