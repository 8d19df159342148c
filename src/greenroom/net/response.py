"""A response's body in the shape that an adapter wants, within the limits and copied to the wire log."""

import asyncio
import codecs
import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Literal

from greenroom.core import encodings
from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext
from greenroom.core.limits import Limits
from greenroom.core.reply import Reply
from greenroom.core.reply.event_writer import reply_too_large
from greenroom.core.values import Json
from greenroom.net.framing import EventStream, FrameT, Framing, Lines, ServerEvent, parse_frame
from greenroom.net.http_errors import error_text, looks_like_html, page_name, status_error, unexpected_page
from greenroom.net.network import RawResponse

_ERROR_BODY_BYTES = 200_000
_SNIFF_BYTES = 16
_FLOOD_BYTES = 16_384
_SSE_START = re.compile(r"(data|event|id|retry|message)?:|message\s")


class Response:
    def __init__(
        self,
        url: str,
        raw: RawResponse,
        limits: Limits,
        on_frame: Callable[[str], None],
        on_progress: Callable[[], None],
    ) -> None:
        self.url = url
        self.status = raw.status
        #: Names are in lower case.
        self.headers = {name.lower(): value for name, value in raw.headers}
        self.media_type = self.headers.get("content-type", "").partition(";")[0].strip().lower()
        self._body = raw.body
        self._limits = limits
        self._on_frame = on_frame
        self._on_progress = on_progress
        self._peeked = b""

    async def framing(self) -> Literal["sse", "json", "text"]:
        """Judged by the first bytes, since servers mislabel their replies. An HTML page fails here."""
        while len(self._peeked.lstrip()) < _SNIFF_BYTES and b"\n" not in self._peeked.lstrip():
            chunk = await anext(self._body, b"")
            if not chunk:
                break
            self._peeked = self._peeked[-4096:] + chunk
        start = self._peeked[:8192].decode("utf-8-sig", "ignore").lstrip()
        if looks_like_html(start):
            raise unexpected_page(self.url, await self._start_of_body())
        if start.startswith(("{", "[")):
            return "json"
        return "sse" if _SSE_START.match(start) or (not start and self.media_type == "text/event-stream") else "text"

    async def chunks(self) -> AsyncIterator[bytes]:
        """The raw body. The caller bounds it, and nothing goes to the wire log."""
        if self._peeked:
            peeked, self._peeked = self._peeked, b""
            yield peeked
        async for chunk in self._body:
            yield chunk
            # A compressed body can unpack for minutes without a wait, and the clock and other turns must go on.
            if len(chunk) >= _FLOOD_BYTES:
                await asyncio.sleep(0)

    async def read(self, max_bytes: int | None = None) -> bytes:
        """A binary body; the wire log gets only its size."""
        data = bytearray()
        await self._read_into(data, max_bytes)
        self._on_frame(f"[{len(data):,} bytes]")
        return bytes(data)

    async def text(self, max_bytes: int | None = None) -> str:
        data = bytearray()
        try:
            await self._read_into(data, max_bytes)
        finally:
            text = self._logged_text(data)
        return text

    async def json(self, max_bytes: int | None = None) -> Json:
        text = await self.text(max_bytes)
        if looks_like_html(text):
            raise unexpected_page(self.url, text)
        if not text.strip():
            raise TurnError("invalid_reply", "The agent's reply was empty, not the expected JSON. Look at its own log.")
        return parse_frame(text)

    async def pieces(self) -> AsyncIterator[str]:
        """A plain text stream."""
        decoder = codecs.getincrementaldecoder("utf-8-sig")("replace")
        async for chunk in self.chunks():
            if piece := decoder.decode(chunk):
                self._on_frame(piece)
                yield piece

    async def lines(self) -> AsyncIterator[str]:
        """The lines that are not blank."""
        async for line in self._split(Lines()):
            if line.strip():
                self._on_frame(line)
                yield line

    async def events(self, *, pings_count: bool = False) -> AsyncIterator[ServerEvent]:
        """The server-sent events that have data. With `pings_count`, any event or comment is a sign of life."""
        async for event in self._split(EventStream()):
            if pings_count:
                self._on_progress()
            self._on_frame(event.raw)
            if event.data and event.data.strip():
                yield event

    async def raise_for_status(self) -> None:
        if self.status >= 300:
            body = await self._start_of_body()
            cause = page_name(body) if looks_like_html(body) else error_text(jsontext.parse_or_text(body))
            raise status_error(self.url, self.status, cause, self.headers.get("retry-after"))

    async def _split(self, framing: Framing[FrameT]) -> AsyncIterator[FrameT]:
        async for chunk in self.chunks():
            for frame in framing.feed(chunk):
                yield frame
            if framing.held > self._limits.frame_bytes:
                raise reply_too_large(self._limits)
        for frame in framing.finish():
            yield frame

    async def _read_into(self, data: bytearray, max_bytes: int | None) -> None:
        async for chunk in self.chunks():
            data += chunk
            if len(data) > (max_bytes or self._limits.frame_bytes):
                del data[self._limits.frame_bytes :]  # What is left goes to the wire log.
                raise reply_too_large(self._limits)
            # Some gateways send white space to keep a slow whole reply open.
            if not chunk.isspace():
                self._on_progress()

    async def _start_of_body(self) -> str:
        data = bytearray()
        with suppress(TurnError):  # the status or the page is the error to report, even if the body breaks off
            await self._read_into(data, _ERROR_BODY_BYTES)
        return self._logged_text(data)

    def _logged_text(self, data: bytearray) -> str:
        charset = re.search(r'charset="?([\w-]+)', self.headers.get("content-type", ""), re.I)
        declared = charset[1] if charset else "utf-8" if self.media_type.endswith("json") else None
        self._on_frame(text := jsontext.clean_text(encodings.decode(bytes(data), declared)))
        return text


async def json_frames(response: Response) -> AsyncIterator[tuple[str, Json]]:
    """Each value with its event name, or "". The data of an event that is not JSON comes as its text."""
    if await response.framing() == "sse":
        async for event in response.events():
            yield event.name or "", read_frame(event.data or "")
    elif "ndjson" in response.media_type or "jsonl" in response.media_type:
        async for line in response.lines():
            yield "", read_frame(line)
    else:
        for value in _values((await response.text()).strip()):
            yield "", value


def read_frame(text: str) -> Json:
    try:
        return parse_frame(text)
    except TurnError as error:
        if error.kind == "limit":
            raise
        return text.strip()


def note_unreadable(reply: Reply, frame: Json) -> None:
    """Broken JSON may have held part of the reply. Any other text is a keep-alive or an end mark."""
    if isinstance(frame, str) and frame.startswith("{"):
        reply.log(f"A frame that is not valid JSON was skipped: {frame}", "warning")


def agent_failure(cause: Json) -> TurnError:
    text = error_text(cause) if cause else ""
    return TurnError("agent", f"The agent failed: {text}" if text else "The agent failed, and gave no cause.")


def _values(body: str) -> list[Json]:
    if not body:
        return []
    first, *others = body.split("\n")
    if others and jsontext.is_json(first):
        return [read_frame(line) for line in (first, *others) if line.strip()]
    whole = parse_frame(body)
    return whole if isinstance(whole, list) else [whole]
