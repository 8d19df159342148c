"""Which steps were under way at a moment, without going through all of them for each."""

from collections.abc import Mapping
from typing import TypeAlias

Interval: TypeAlias = tuple[float, float]


class Sweep:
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
