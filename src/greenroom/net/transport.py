"""The one way out to an agent. Credentials, redirects, limits and the wire log live here, not in adapters."""

import asyncio
import base64
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from urllib.parse import quote, unquote, urlencode, urljoin, urlsplit, urlunsplit

from greenroom.core import addresses
from greenroom.core.agent import Agent
from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext
from greenroom.core.reply.event_writer import EventWriter
from greenroom.core.turn.wire import Direction, ExchangeSet, FrameAdded
from greenroom.core.values import Json, JsonObject, short_id
from greenroom.net.network import Network, RawSocket
from greenroom.net.response import Response

_MOST_REDIRECTS = 5
_KEEPS_METHOD = (301, 307, 308)
_BECOMES_GET = (302, 303)


class Transport:
    def __init__(
        self, network: Network, agent: Agent, writer: EventWriter | None = None, traceparent: str | None = None
    ) -> None:
        """Without a `writer`, nothing is recorded."""
        self._network = network
        self._agent = agent
        self._writer = writer or EventWriter(agent.limits, lambda _: None, lambda _: None)
        self.traceparent = traceparent
        self._own_headers = {"User-Agent": "greenroom", **({"traceparent": traceparent} if traceparent else {})}

    @asynccontextmanager
    async def open(
        self,
        method: str,
        url: str,
        *,
        json: Json = None,
        data: bytes | None = None,
        headers: Mapping[str, str] | None = None,
        check: bool = True,
    ) -> AsyncIterator[Response]:
        """With `check`, an error status raises. Leaving the block hangs up."""
        body = jsontext.dumps(json).encode() if json is not None else data
        extra = {**({"Content-Type": "application/json"} if json is not None else {}), **(headers or {})}
        for _ in range(_MOST_REDIRECTS + 1):
            address, sent = self._with_credentials(url, extra)
            with self._exchange(method, address, sent, body) as log:
                async with self._network.request(method, address, sent, body) as raw:
                    log.answered(raw.status, raw.headers)
                    response = Response(
                        url, raw, self._agent.limits, partial(log.frame, "received"), self._writer.progress
                    )
                    if raw.status not in _KEEPS_METHOD + _BECOMES_GET or "location" not in response.headers:
                        if check:
                            await response.raise_for_status()
                        yield response
                        return
            try:
                url = urljoin(url, response.headers["location"])
            except ValueError:
                raise _not_valid(response.headers["location"]) from None
            if raw.status in _BECOMES_GET:
                method, body = "GET", None
            if not self._is_own(url):
                extra = {name: value for name, value in extra.items() if name.lower() in ("accept", "content-type")}
        raise TurnError("http", f"{addresses.display(url)} redirects in a circle. Check the address.")

    async def json(
        self,
        method: str,
        url: str,
        json: Json = None,
        *,
        headers: Mapping[str, str] | None = None,
        max_bytes: int | None = None,
    ) -> Json:
        sent = {"Accept": "application/json", **(headers or {})}
        async with self.open(method, url, json=json, headers=sent) as response:
            return jsontext.clean(await response.json(max_bytes))

    @asynccontextmanager
    async def websocket(
        self, url: str, *, subprotocols: Sequence[str] = (), max_bytes: int | None = None
    ) -> AsyncIterator["Socket"]:
        address, sent = self._with_credentials(url, {})
        with self._exchange("WS", address, sent, None) as log:
            limit = max_bytes or self._agent.limits.frame_bytes
            async with self._network.connect(address, sent, subprotocols, limit) as raw:
                log.answered(101, [])
                yield Socket(raw, log)

    def _is_own(self, url: str) -> bool:
        """Credentials go only to the agent's own origin, or to the same host over TLS."""
        try:
            own, other = addresses.origin(self._agent.url or ""), addresses.origin(url)
        except ValueError:
            raise _not_valid(url) from None
        return other == own or (own.endswith(":80") and other == f"https{own[4:-3]}:443")

    def _with_credentials(self, url: str, extra: Mapping[str, str]) -> tuple[str, dict[str, str]]:
        layers = [self._own_headers, extra]
        if self._is_own(url):
            own, parts = urlsplit(self._agent.url or ""), urlsplit(url)
            if own.username:
                login = f"{unquote(own.username)}:{unquote(own.password or '')}".encode()
                layers.append({"Authorization": f"Basic {base64.b64encode(login).decode()}"})
            layers.append(self._agent.headers)
            query = _with_parameters(parts.query, own.query, self._agent.params)
            url = urlunsplit(parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query, fragment=""))
        return url, dict({name.lower(): (name, value) for layer in layers for name, value in layer.items()}.values())

    @contextmanager
    def _exchange(self, method: str, url: str, headers: Mapping[str, str], body: bytes | None) -> Iterator["_Log"]:
        log = _Log(self._writer)
        text = None if body is None else body.decode(errors="replace")
        log.set(method=method, url=url, at_ms=log.at_ms, request_headers=list(headers.items()), request_body=text)
        try:
            yield log
        except TurnError as error:
            log.set(error=error.message)
            raise
        except asyncio.CancelledError:
            log.set(error="Greenroom hung up.")
            raise
        finally:
            log.set(duration_ms=self._writer.since(log.at_ms))


class _Log:
    def __init__(self, writer: EventWriter) -> None:
        self._writer = writer
        self._id = short_id()
        self.at_ms = writer.now_ms()

    def set(self, **fields: Json) -> None:
        self._writer.wire(ExchangeSet(self._id, fields))

    def answered(self, status: int, headers: list[tuple[str, str]]) -> None:
        self.set(status=status, response_headers=headers, headers_ms=self._writer.since(self.at_ms))

    def frame(self, direction: Direction, data: str) -> None:
        if data:
            self._writer.wire(FrameAdded(self._id, self._writer.now_ms(), direction, data))


class Socket:
    def __init__(self, raw: RawSocket, log: _Log) -> None:
        self._raw = raw
        self._log = log
        #: The connection ended without the closing handshake.
        self.was_dropped = False

    async def send(self, message: JsonObject | str) -> None:
        text = jsontext.as_text(message)
        self._log.frame("sent", text)
        await self._raw.send(text)

    async def receive(self) -> str | None:
        """None once the agent has closed the socket."""
        try:
            text = await self._raw.receive()
        except TurnError as error:
            if error.kind != "incomplete_reply":
                raise
            text, self.was_dropped = None, True
        self._log.frame("received", text or "")
        return text


def _not_valid(url: str) -> TurnError:
    return TurnError("invalid_reply", f"The agent pointed to an address that is not valid: {url}")


def _with_parameters(query: str, own_query: str, params: Mapping[str, str]) -> str:
    """Keeps the user's own spelling of each pair; `params` win over the address."""
    pairs = [pair for pair in query.split("&") if pair]
    present = {pair.partition("=")[0] for pair in pairs}
    pairs += [pair for pair in own_query.split("&") if pair and pair.partition("=")[0] not in present]
    kept = [pair for pair in pairs if unquote(pair.partition("=")[0]) not in params]
    return "&".join([*kept, *([urlencode(params, quote_via=quote)] if params else [])])
