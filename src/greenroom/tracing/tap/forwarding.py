"""Forwards an agent's request to its model's provider, and the answer back as each piece arrives."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from greenroom.core.errors import TurnError
from greenroom.core.secrets import credentials
from greenroom.core.turn.recorded_call import RecordedCall
from greenroom.core.turn.script import CallRefused
from greenroom.models.reader import offered_tools
from greenroom.net.network import RawResponse
from greenroom.tracing.calls.observed_call import ObservedCall
from greenroom.tracing.calls.sent_request import SentRequest
from greenroom.tracing.tap_context import REPORTED, TapContext
from greenroom.tracing.upstream import upstream_url

_HOP_BY_HOP = {"connection", "keep-alive", "proxy-authorization", "te", "trailer", "transfer-encoding", "upgrade"}
# Cookies here are Greenroom's own, and must neither reach the upstream nor be set by it.
_NOT_SENT = _HOP_BY_HOP | {"host", "content-length", "expect", "cookie", "accept-encoding"}
_NOT_RETURNED = _HOP_BY_HOP | {"content-length", "content-encoding", "set-cookie", "date", "server", "clear-site-data"}
# The upstream's pages are served from Greenroom's origin, so they may not run.
_ADDED = [("content-security-policy", "sandbox"), ("x-content-type-options", "nosniff"), ("x-accel-buffering", "no")]


class Forwarding:
    """The answer to one tapped request, as an ASGI app."""

    def __init__(self, request: Request, body: bytes, tap_context: TapContext, path: str) -> None:
        self._method = request.method
        self._query: str = request.scope["query_string"].decode("latin-1")
        self._headers = {name: ", ".join(request.headers.getlist(name)) for name in request.headers}
        self._tap_context = tap_context
        self._path = path.removeprefix(REPORTED) if path.startswith(f"{REPORTED}/") else path
        self._body = body
        self._answered = False
        sent = SentRequest(self._method, self._path, self._query, self._headers, body, self._headers.get("traceparent"))
        self._is_reported = self._path != path
        self._call = ObservedCall(tap_context, sent, is_step=not self._is_reported)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # StreamingResponse notices a hang-up only once it streams, but an agent may go before the upstream answers.
        work = asyncio.create_task(self._forward(send))
        # The body has been read, so the only message left is the disconnect.
        gone = asyncio.ensure_future(receive())
        try:
            await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
        finally:
            gone.cancel()
            # Leaving the upstream's request hangs up on it, so a model stops writing for an agent that has gone.
            work.cancel()
            await asyncio.wait([work])
        if not work.cancelled():
            work.result()

    async def _forward(self, send: Send) -> None:
        error: str | None = "The agent hung up before the reply ended."
        try:
            recorded = None if self._is_reported else await self._call.begin()
            self._check_tools_can_be_stopped()
            async with _replayed(recorded) if recorded else self._open() as response:
                await self._answer(response).stream_response(send)
        except CallRefused as refused:
            raise HTTPException(400, error := str(refused)) from None
        except HTTPException as refusal:
            error = refusal.detail
            raise
        except TurnError as failure:
            error = failure.about("upstream")
            if not self._answered:
                raise HTTPException(502, f"Greenroom's tap could not forward this request. {error}") from None
            # Returning with the body unfinished drops the connection, as the upstream did.
        finally:
            await self._call.end(error)

    def _check_tools_can_be_stopped(self) -> None:
        script = self._call.script
        if not (self._tap_context.reported and script and script.decides_tools):
            return
        if any(tool.is_function for tool in offered_tools(self._call.request.value)):
            raise CallRefused(
                "Greenroom did not make this model call, because it came from a process or client that it cannot "
                "see inside, so a mocked or replayed tool might have run. Make the call from Python or Node, "
                "or run the agent without mocks and replay."
            )

    def _open(self) -> AbstractAsyncContextManager[RawResponse]:
        url = upstream_url(self._tap_context.upstreams, self._call.provider, self._path, self._query)
        self._tap_context.secrets.saw(credentials.url_secrets(url))
        headers = {name: value for name, value in self._headers.items() if name not in _NOT_SENT}
        headers["accept-encoding"] = "identity"
        return self._tap_context.network.request(self._method, url, headers, self._body or None)

    def _answer(self, response: RawResponse) -> StreamingResponse:
        self._answered = True
        self._call.answered(response.status, {name.lower(): value for name, value in response.headers})
        answer = StreamingResponse(self._pieces(response), response.status)
        kept = [(name, value) for name, value in response.headers if name.lower() not in _NOT_RETURNED]
        answer.raw_headers = [(name.lower().encode(), value.encode(errors="replace")) for name, value in kept + _ADDED]
        return answer

    async def _pieces(self, response: RawResponse) -> AsyncIterator[bytes]:
        async for piece in response.body:
            if self._call.feed(piece):
                await self._call.end()
            yield piece
        await self._call.end()


@asynccontextmanager
async def _replayed(recorded: RecordedCall) -> AsyncIterator[RawResponse]:
    async def body() -> AsyncIterator[bytes]:
        for piece in recorded.pieces():
            yield piece

    yield RawResponse(recorded.status, [("content-type", recorded.content_type)], body())
