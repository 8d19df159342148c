"""The network as this machine sees it, through aiohttp."""

import errno
import os
import socket
import ssl
import urllib.request
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
from aiohttp import ThreadedResolver
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from greenroom.core import addresses
from greenroom.core.errors import PeerError, TurnError
from greenroom.net.address_policy import AddressPolicy
from greenroom.net.http_errors import status_error
from greenroom.net.network import RawResponse, RawSocket

# Under the five seconds after which uvicorn and Node.js drop an idle connection: a POST is never retried.
_KEEP_ALIVE_S = 3
_CHUNK_BYTES = 65536
_LOOPBACKS = {"127.0.0.1": socket.AF_INET, "::1": socket.AF_INET6}


class DirectNetwork:
    def __init__(self, policy: AddressPolicy | None = None, resolver: AbstractResolver | None = None) -> None:
        self._policy = policy
        self._resolver = resolver
        self._session: aiohttp.ClientSession | None = None

    @property
    def _client(self) -> aiohttp.ClientSession:
        # The engine applies the documented time limits, so aiohttp's own are switched off.
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0,
                keepalive_timeout=_KEEP_ALIVE_S,
                resolver=self._resolver or BothLoopbacks(),
                socket_factory=_checked_socket if self._policy else None,
            ),
            timeout=aiohttp.ClientTimeout(total=None),
            cookie_jar=aiohttp.DummyCookieJar(),
            max_field_size=65536,
        )
        return self._session

    @asynccontextmanager
    async def request(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes | None
    ) -> AsyncIterator[RawResponse]:
        with _explained(url), self._route(url) as proxy:
            response = await self._client.request(
                method, URL(url), headers=headers, data=body, allow_redirects=False, proxy=proxy, ssl=_tls(url)
            )
        try:
            yield RawResponse(response.status, list(response.headers.items()), _body(response, url))
        finally:
            if response.content.is_eof():
                response.release()
            else:
                response.close()

    @asynccontextmanager
    async def connect(
        self, url: str, headers: Mapping[str, str], subprotocols: Sequence[str], max_bytes: int
    ) -> AsyncIterator[RawSocket]:
        with _explained(url), self._route(url) as proxy:
            connection = await self._client.ws_connect(
                url,
                headers=headers,
                protocols=subprotocols,
                max_msg_size=max_bytes,
                proxy=proxy,
                ssl=_tls(url),
                timeout=aiohttp.ClientWSTimeout(ws_close=0.3),
            )
        try:
            yield _Socket(connection, url)
        finally:
            await connection.close()

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    @contextmanager
    def _route(self, url: str) -> Iterator[str | None]:
        """Gives the proxy to use, and holds the sockets that the block opens to the policy."""
        if self._policy is None:
            yield _proxy(url)
            return
        parsed = URL(url)
        host, port = parsed.raw_host or "", parsed.port or 0
        # Greenroom cannot check the address that a proxy resolves, so only hosts allowed by name may use one.
        proxy = _proxy(url) if self._policy.names(host, port) else None
        attempt = _Attempt(self._policy, host, through_proxy=proxy is not None)
        token = _attempt.set(attempt)
        try:
            yield proxy
        except aiohttp.ClientConnectorError as error:
            if attempt.verdicts == {False}:
                raise TurnError("address_refused", self._policy.refusal(host, port)) from error
            raise
        finally:
            _attempt.reset(token)


@dataclass
class _Attempt:
    policy: AddressPolicy
    host: str
    through_proxy: bool
    verdicts: set[bool] = field(default_factory=set)


# aiohttp tells a socket factory the address but not the name, and calls it from tasks of its own.
_attempt: ContextVar[_Attempt] = ContextVar("attempt")


def _checked_socket(info: aiohttp.AddrInfoType) -> socket.socket:
    """After DNS, so no answer can change between the check and the connection. A resolver never sees an IP literal."""
    family, kind, protocol, _, address = info
    attempt = _attempt.get()
    permitted = attempt.through_proxy or attempt.policy.permits(attempt.host, address[0], address[1])
    attempt.verdicts.add(permitted)
    if not permitted:
        raise PermissionError(errno.EACCES, "the address is not allowed")
    return socket.socket(family, kind, protocol)


class _Socket:
    def __init__(self, connection: aiohttp.ClientWebSocketResponse, url: str) -> None:
        self._connection = connection
        self._url = url

    async def send(self, text: str) -> None:
        with _explained(self._url):
            await self._connection.send_str(text)

    async def receive(self) -> str | None:
        message = await self._connection.receive()
        if message.type is aiohttp.WSMsgType.TEXT:
            return str(message.data)
        if message.type is aiohttp.WSMsgType.BINARY:
            return bytes(message.data).decode(errors="replace")
        if message.type is aiohttp.WSMsgType.ERROR and getattr(message.data, "code", None) == 1009:
            raise PeerError("limit", "sent a frame that is too large. To allow it, raise limits.reply_bytes.")
        if message.type is aiohttp.WSMsgType.CLOSE and message.data == 1009:
            raise PeerError("agent", "closed the socket because the message was too large. Send a smaller one.")
        if message.type is not aiohttp.WSMsgType.CLOSE:
            raise PeerError("incomplete_reply", "broke the connection off.")
        return None


async def _body(response: aiohttp.ClientResponse, url: str) -> AsyncIterator[bytes]:
    try:
        while chunk := await response.content.read(_CHUNK_BYTES):
            yield chunk
    except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
        raise TurnError(
            "incomplete_reply",
            f"The connection to {addresses.display(url)} was lost before the reply ended. What had arrived is kept. "
            "Look at the agent's own log, then retry.",
        ) from error


def _proxy(url: str) -> str | None:
    parts = urlsplit(url)
    if addresses.is_loopback(parts.hostname or "") or urllib.request.proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    return urllib.request.getproxies().get("https" if parts.scheme in ("https", "wss") else "http")


def _tls(url: str) -> ssl.SSLContext | bool:
    """Python reads SSL_CERT_FILE by itself; companies often set only the variables of other tools."""
    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    return _trusting(bundle) if bundle and url.startswith(("https", "wss")) else True


@cache
def _trusting(bundle: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    try:
        context.load_verify_locations(bundle)
    except OSError:
        problem = f"{bundle} is not a file of certificates. Correct REQUESTS_CA_BUNDLE or CURL_CA_BUNDLE, or unset it."
        raise TurnError("config", problem) from None
    return context


@contextmanager
def _explained(url: str) -> Iterator[None]:
    try:
        yield
    except aiohttp.WSServerHandshakeError as error:
        raise status_error(url, error.status, "the WebSocket handshake was refused") from error
    except (aiohttp.ClientError, OSError) as error:
        raise _connection_error(url, error) from error
    except ValueError as error:
        raise TurnError("config", f"The request to {addresses.display(url)} cannot be sent: {error}") from error


def _connection_error(url: str, error: Exception) -> TurnError:
    host, where = urlsplit(url).hostname or "", addresses.display(addresses.with_path(url, ""))
    cause = getattr(error, "os_error", error)
    if isinstance(error, aiohttp.ClientProxyConnectionError | aiohttp.ClientHttpProxyError):
        text = f"The proxy did not connect to {where}. Check HTTP_PROXY and HTTPS_PROXY, or list the host in NO_PROXY."
    elif isinstance(error, aiohttp.ClientConnectorCertificateError):
        text = f"The certificate of {where} is not trusted. Point SSL_CERT_FILE at the authority that signed it."
    elif isinstance(error, aiohttp.ClientSSLError):
        text = f"The TLS handshake with {where} failed. If the agent serves plain HTTP, write http:// in its address."
    elif isinstance(cause, socket.gaierror) or isinstance(error, aiohttp.ClientConnectorDNSError):
        text = f'The host "{host}" was not found. Check the address.'
    elif isinstance(error, aiohttp.ClientResponseError):
        text = f"What answered at {where} does not speak HTTP. Check the address and the port."
    else:
        action = "closed the connection without answering. Look at its own log, then retry."
        # With both IPv4 and IPv6 tried, the refusals arrive as one error that has only their text.
        if isinstance(cause, ConnectionRefusedError) or f"Errno {errno.ECONNREFUSED}" in str(cause):
            action = "refused the connection. Start it, or correct its address."
            if addresses.is_loopback(host) and Path("/.dockerenv").exists():
                action += " In a container, localhost is the container itself; the host is often host.docker.internal."
        elif isinstance(error, aiohttp.ClientConnectorError):
            action = f"could not be reached ({error.strerror or cause}). Check the address."
        return PeerError("connection", f"at {where} {action}")
    return TurnError("connection", text)


class BothLoopbacks(ThreadedResolver):
    """Resolves `localhost` to both loopback addresses: an agent may listen on either, and hosts files may list one."""

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        if host != "localhost":
            return await super().resolve(host, port, family)
        return [
            ResolveResult(hostname=host, host=address, port=port, family=kind, proto=0, flags=socket.AI_NUMERICHOST)
            for address, kind in _LOOPBACKS.items()
        ]
