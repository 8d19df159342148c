"""The time limits of a turn. An agent that is seen to work may be silent for longer than one that is not."""

import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from greenroom.core.errors import StorageError, TurnError
from greenroom.core.pacing import Patience
from greenroom.core.reply import Reply
from greenroom.core.reply.event_writer import EventWriter
from greenroom.core.turn import Step
from greenroom.tracing.merging.intervals import last_moment

#: Gives the steps that hooks, the tap and spans have reported of the turn so far.
TracedSteps = Callable[[], Awaitable[Sequence[Step]]]

_LOOK_EVERY_S = 5


class Deadlines:
    def __init__(
        self,
        writer: EventWriter,
        reply: Reply,
        patience: Patience | None,
        traced_steps: TracedSteps | None,
        *,
        asks_model: bool,
    ) -> None:
        """With `asks_model` the turn's own requests are model calls."""
        self._writer = writer
        self._limits = writer.limits
        self._reply = reply
        self._patience = patience
        self._traced_steps = traced_steps
        self._asks_model = asks_model
        self._started = self._looked = self._last_traced = time.monotonic()
        #: How many traced steps had begun and ended at the last look.
        self._counts = (0, 0)
        self._traced_work: str | None = None

    async def remaining_s(self, *, has_mocked: bool) -> float:
        """Until the next deadline. Raises TurnError once one has passed."""
        # Traced steps may be in another process, so they are fetched only while the agent says nothing itself.
        quiet_s = time.monotonic() - max(self._writer.last_progress, self._looked)
        if quiet_s >= _LOOK_EVERY_S or self._next(has_mocked)[0] <= 0:
            await self._look()
        remaining, setting, what = self._next(has_mocked)
        if remaining > 0:
            return remaining
        limit_s: float = getattr(self._limits, setting)
        message = f"{what} {limit_s:g} s. Its reply so far is kept. To wait longer, raise limits.{setting}."
        raise TurnError("timeout", message)

    def _next(self, has_mocked: bool) -> tuple[float, str, str]:
        limits, now = self._limits, time.monotonic()
        clocks = [(self._started, "turn_timeout_s", "The turn was still running after")]
        if has_mocked:
            clocks.append((self._started, "mock_timeout_s", "The turn with mocked tools was still running after"))
        if self._writer.idle_clock_runs:
            since = max(self._writer.last_progress, self._last_traced)
            if work := self._work():
                setting = "work_timeout_s" if limits.work_timeout_s >= limits.idle_timeout_s else "idle_timeout_s"
                clocks.append((since, setting, f"No answer in time: {work} had not ended after"))
            else:
                clocks.append((since, "idle_timeout_s", "No answer in time: the agent sent nothing for"))

        def remaining(since: float, setting: str) -> float:
            waited = self._patience.waited_s(since, now) if self._patience else 0
            return float(since + waited + getattr(limits, setting) - now)

        return min((remaining(since, setting), setting, what) for since, setting, what in clocks)

    def _work(self) -> str | None:
        reply = self._reply
        if self._traced_work:
            return self._traced_work
        if tools := reply.running_tools():
            return _tools(tools)
        if reply.is_thinking:
            return "the agent's thinking"
        return "the model call" if reply.calls_model(own_requests_count=self._asks_model) else None

    async def _look(self) -> None:
        if self._traced_steps:
            with suppress(StorageError):
                steps = [step for step in await self._traced_steps() if not step.gaps]
                counts = len(steps), sum(step.duration_ms is not None for step in steps)
                if counts != self._counts:
                    self._counts, self._last_traced, self._traced_work = counts, time.monotonic(), _work_in(steps)
        self._looked = time.monotonic()


def _work_in(steps: Sequence[Step]) -> str | None:
    # The tap reads of a tool in a model's reply, and sees neither its start nor its end.
    timed = [step for step in steps if (step.source, step.kind) != ("tap", "tool")]
    if running := [step for step in timed if step.duration_ms is None]:
        innermost = max(running, key=last_moment)
        return _tools([innermost.name]) if innermost.kind == "tool" else f'the call to the model "{innermost.name}"'
    if (latest := max(timed, key=last_moment, default=None)) is None:
        return None
    if latest.source == "span":  # A span is exported when it ends, so the one that runs now is not known.
        return f'the step after "{latest.name}"'
    asked = [step.name for step in steps if (step.source, step.kind, step.parent_id) == ("tap", "tool", latest.id)]
    return _tools(asked) if asked else None


def _tools(names: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(names))
    listed = ", ".join(f'"{name[:200]}"' for name in distinct[:5])
    return f"the tool{'s' * (len(distinct) > 1)} {listed}"
