"""Whether tests passed often enough. Every report takes its verdict from here."""

import math
from collections import defaultdict
from collections.abc import Iterable

from pydantic import Field

from greenroom.core.values import JsonObject, Value
from greenroom.testing.results import CaseSummary

#: For 95% confidence.
_Z = 1.959964


class Share(Value):
    passed: int
    total: int = Field(description="With the attempts that could not run or were not reached.")
    low: float = Field(description="The lower end of the 95% Wilson interval.")
    high: float

    @property
    def text(self) -> str:
        return f"{self.passed}/{self.total}, {100 * self.passed // self.total}% ({self.interval_text})"

    @property
    def interval_text(self) -> str:
        return f"95% interval {self.low * 100:.0f} to {self.high:.0%}"


class Rate(Share):
    """One test with one agent, over its rows and repeats."""

    path: str
    name: str
    agent: str
    column: int
    required: float
    not_reached: int
    met: bool
    has_rows: bool
    flaky: int = Field(description="How many rows both passed and did not. A test without a table is one row.")
    broken: int = Field(description="How many rows ran several times, and failed without ever passing.")


class ColumnTotals(Share):
    """One agent, over all tests."""

    agent: str = Field(description="Empty where the tests have different agents.")
    column: int
    latency_ms: float | None = Field(description="The median time that the agent took for a test.")
    cost_usd: float | None = Field(description="The agent's own. Null unless that of every attempt is known.")
    judge_cost_usd: float | None
    simulator_cost_usd: float | None


def wilson(passed: int, total: int) -> tuple[float, float]:
    centre = (passed + _Z**2 / 2) / (total + _Z**2)
    spread = _Z * math.sqrt(passed * (total - passed) / total + _Z**2 / 4) / (total + _Z**2)
    return centre - spread if passed else 0.0, centre + spread if passed < total else 1.0


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Unknown if any part is."""
    known = 0.0
    for cost in costs:
        if cost is None:
            return None
        known += cost
    return known


def rates(cases: Iterable[CaseSummary]) -> list[Rate]:
    """The gate: a run passes if each of these is `met`. Give it every planned attempt, reached or not."""
    return [tally.rate() for tally in _tallies(cases, by_test=True)]


def column_totals(cases: Iterable[CaseSummary]) -> list[ColumnTotals]:
    return sorted((tally.totals() for tally in _tallies(cases, by_test=False)), key=lambda totals: totals.column)


def _tallies(cases: Iterable[CaseSummary], *, by_test: bool) -> Iterable["_Tally"]:
    tallies: dict[tuple[str, int], _Tally] = {}
    for case in cases:
        if (key := (case.path if by_test else "", case.column)) not in tallies:
            tallies[key] = _Tally(case)
        tallies[key].add(case)
    return tallies.values()


class _Tally:
    def __init__(self, first: CaseSummary) -> None:
        self._test: JsonObject = {"path": first.path, "name": first.name}
        self._required = first.pass_rate
        self._column = first.column
        self._agents: dict[str, None] = {}
        self._counts = dict.fromkeys(("passed", "failed", "error", "not_reached"), 0)
        #: For each row, how often it passed, failed and could not run.
        self._rows: dict[int | None, list[int]] = defaultdict(lambda: [0, 0, 0])
        self._latencies: list[float] = []
        self._costs: JsonObject = dict.fromkeys(("cost_usd", "judge_cost_usd", "simulator_cost_usd"), 0.0)

    def add(self, case: CaseSummary) -> None:
        self._counts[case.status if case.reached else "not_reached"] += 1
        if case.agent:
            self._agents[case.agent] = None
        if not case.reached:
            return
        self._rows[case.row][("passed", "failed", "error").index(case.status)] += 1
        if case.latency_ms is not None:
            self._latencies.append(case.latency_ms)
        self._costs = {name: total_cost((cost, getattr(case, name))) for name, cost in self._costs.items()}

    def rate(self) -> Rate:
        counts, rows = self._counts, self._rows.values()
        passed, total = counts["passed"], sum(counts.values())
        # A quotient is rounded to the nearest float, as the written rate is, so 8 of 10 equals 0.8. A product is not.
        is_enough = passed / total >= self._required
        return Rate(
            **self._test,
            **self._share(),
            agent=next(iter(self._agents), ""),
            required=self._required,
            not_reached=counts["not_reached"],
            met=is_enough and not counts["not_reached"] and counts["error"] < total,
            has_rows=any(self._rows),
            flaky=sum(0 < row[0] < sum(row) for row in rows),
            broken=sum(row[0] == 0 and row[1] > 0 and sum(row) > 1 for row in rows),
        )

    def totals(self) -> ColumnTotals:
        from statistics import median

        return ColumnTotals(
            **self._share(),
            **self._costs,
            agent=next(iter(self._agents)) if len(self._agents) == 1 else "",
            latency_ms=median(self._latencies) if self._latencies else None,
        )

    def _share(self) -> JsonObject:
        passed, total = self._counts["passed"], sum(self._counts.values())
        low, high = wilson(passed, total)
        return {"column": self._column, "passed": passed, "total": total, "low": low, "high": high}
