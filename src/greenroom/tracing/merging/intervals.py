"""When steps were under way."""

from collections.abc import Mapping
from typing import TypeAlias

from greenroom.core.turn import Step
from greenroom.core.values import seconds

#: Sources time one event in different places, perhaps by different clocks.
SLACK_S = 0.05
Interval: TypeAlias = tuple[float, float]


def interval(step: Step) -> Interval:
    start = seconds(step.started_at)
    return start, float("inf") if step.duration_ms is None else start + step.duration_ms / 1000


def last_moment(step: Step) -> float:
    """Its end, or its start while it runs."""
    return seconds(step.started_at) + (step.duration_ms or 0) / 1000


class IntervalSweep:
    """Finds the steps that were under way at a moment, without going through all of them each time."""

    def __init__(self, intervals: Mapping[str, Interval]) -> None:
        self._intervals = intervals
        self._ahead = sorted(intervals, key=lambda name: intervals[name][0])[::-1]
        self._open: list[str] = []

    def around(self, moment: float) -> list[str]:
        """Moments must be asked for in order."""
        while self._ahead and self._intervals[self._ahead[-1]][0] <= moment:
            self._open.append(self._ahead.pop())
        self._open = [name for name in self._open if moment <= self._intervals[name][1]]
        return self._open
