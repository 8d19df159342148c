"""Waits out a model provider's rate limit. A call that got HTTP 429 has run nothing, so it can be sent again."""

import asyncio
import logging
import math
import re
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime

from greenroom.core.json.loose import as_object
from greenroom.core.values import Json

LONGEST_WAIT_S = 180
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 20
_SMALLEST_GAP_S, _LARGEST_GAP_S = 0.02, 5
_LOOK_EVERY_S = 0.25
_TELL_EVERY_S = 30
_NO_CREDIT = re.compile(
    r"insufficient.(quota|balance|credit)|billing_(hard_limit|not_active)|credit balance|budget.{0,20}exceeded"
    r"|exceeded.budget|request too large",
    re.I,
)
_DAILY = re.compile(r"per.?(day|month)|(daily|monthly) (quota|limit)", re.I)
#: Gemini has no header for it.
_RETRY_DELAY = re.compile(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"')


@dataclass
class _Pace:
    """Of all calls to one model. A refusal pauses them and widens the gap between them; an answer narrows it."""

    queue: asyncio.Lock = field(default_factory=asyncio.Lock)
    next_at: float = 0
    gap_s: float = 0
    pause_s: float = _FIRST_PAUSE_S
    refused_at: float = 0
    refusing_since: float | None = None
    told_at: float = -math.inf


class Pacer:
    """What the tests of one run share."""

    def __init__(self) -> None:
        self.paces: dict[tuple[str, str], _Pace] = defaultdict(_Pace)


class Patience:
    """One conversation's waits. Times are those of `time.monotonic`."""

    def __init__(self, pacer: Pacer, *, may_be_agent: bool = False) -> None:
        #: An agent can stand behind a model's API, and may have run a tool before it answers 429.
        self.may_be_agent = may_be_agent
        #: False for a turn that is expected to fail, which gets the provider's refusal as it is.
        self.retries = True
        #: Why a refusal was passed on in the latest turn.
        self.gave_up: str | None = None
        self._pacer = pacer
        #: The start and end of each. A wait that goes on has no end yet.
        self.waits: list[list[float]] = []

    def begin_turn(self) -> None:
        self.gave_up, self.waits = None, []

    def call(self, url: str, request: Json, is_wanted: Callable[[], bool] = lambda: True) -> "PacedCall":
        model = as_object(request).get("model")
        return PacedCall(self, self._pacer.paces[url.partition("?")[0], str(model)], is_wanted)

    def waited_s(self, since: float, until: float) -> float:
        """Waits that overlap count once."""
        total = 0.0
        for start, end in sorted(self.waits):
            start, end = max(start, since), min(end, until)
            if end > start:
                total, since = total + end - start, end
        return total


#: Of the turn that this task runs.
current_patience: ContextVar[Patience | None] = ContextVar("patience", default=None)


class PacedCall:
    def __init__(self, patience: Patience, pace: _Pace, is_wanted: Callable[[], bool]) -> None:
        self._patience = patience
        self._pace = pace
        self._is_wanted = is_wanted
        self._sent_at: float | None = None
        self._first_refused_at: float | None = None

    async def wait_to_send(self) -> bool:
        """False if its turn has ended meanwhile."""
        pace = self._pace
        # The time of a refused try is no work of the agent's either.
        wait = [self._sent_at or time.monotonic(), math.inf]
        if self._sent_at or pace.queue.locked() or pace.next_at > time.monotonic():
            self._patience.waits.append(wait)
        try:
            async with pace.queue:
                while (left := pace.next_at - time.monotonic()) > 0 and self._is_wanted():
                    await asyncio.sleep(min(left, _LOOK_EVERY_S))
                pace.next_at = max(pace.next_at, time.monotonic() + pace.gap_s)
        finally:
            self._sent_at = wait[1] = time.monotonic()
        return self._is_wanted()

    def accepted(self) -> None:
        pace = self._pace
        pace.gap_s = 0.95 * pace.gap_s if pace.gap_s > _SMALLEST_GAP_S / 2 else 0
        if (self._sent_at or 0) >= pace.refused_at:
            pace.pause_s, pace.refusing_since = _FIRST_PAUSE_S, None

    def may_retry(self, headers: Mapping[str, str], body: bytes) -> bool:
        """After a 429. Header names are in lower case."""
        pace, now, text = self._pace, time.monotonic(), body[:20_000].decode(errors="replace")
        if not self._patience.retries:
            return False
        asked = _asked_pause(headers)
        if _NO_CREDIT.search(text) or (asked is None and _DAILY.search(text)):
            return self._give_up("The provider's quota is used up or too small, so Greenroom did not wait.")
        if asked is None and (found := _RETRY_DELAY.search(text)):
            asked = float(found[1])
        if asked is None and self._patience.may_be_agent:
            return self._give_up(
                "The request was not sent again: the answer has no Retry-After, and an agent at this address may "
                'have run a tool. If it is a plain model, give the test "provider: agent".'
            )
        if asked and asked > LONGEST_WAIT_S:
            return self._give_up(f"The provider asks for {asked:.0f} s. Greenroom waits {LONGEST_WAIT_S} s at most.")
        pause = asked or pace.pause_s
        pace.refusing_since = pace.refusing_since or now
        self._first_refused_at = self._first_refused_at or now
        # Until the provider answers a call again, later tests are tried once, and do not each wait as long.
        if now + pause - min(pace.refusing_since, self._first_refused_at) > LONGEST_WAIT_S:
            pace.gap_s = 0
            return self._give_up(
                f"The provider's rate limit did not lift within {LONGEST_WAIT_S} s, so Greenroom gave up. "
                "Run the test later, or with a key that has a higher limit."
            )
        # Calls that were under way together are refused together, and slow the run only once.
        if (self._sent_at or 0) >= pace.refused_at:
            pace.refused_at, pace.pause_s = now, min(2 * pace.pause_s, _LONGEST_PAUSE_S)
            pace.gap_s = min(max(2 * pace.gap_s, _SMALLEST_GAP_S), _LARGEST_GAP_S)
        elif not asked:
            return True
        pace.next_at = max(pace.next_at, now + pause)
        if pause >= 2 and now > pace.told_at + _TELL_EVERY_S:
            pace.told_at = now
            logging.getLogger("greenroom").warning("A provider's rate limit was reached. Waiting %.0f s.", pause)
        return True

    def _give_up(self, why: str) -> bool:
        self._patience.gave_up = why
        return False


def _asked_pause(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if 0 <= (seconds := float(headers[name]) * unit) < math.inf:
                return seconds
    with suppress(KeyError, ValueError, OverflowError):
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0)
    return None
