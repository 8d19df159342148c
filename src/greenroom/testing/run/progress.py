"""How far a run has come, so that it has a report at any moment."""

import time
from collections.abc import Sequence
from functools import cached_property

from greenroom.core.secrets.redaction import Redactor
from greenroom.core.turn import Turn
from greenroom.core.values import timestamp
from greenroom.testing.format.case import stem
from greenroom.testing.rates import Rate
from greenroom.testing.report import Report
from greenroom.testing.results import CaseResult, CaseSummary
from greenroom.testing.run.plan import Plan, plan
from greenroom.testing.run.runner import could_not_run, not_run
from greenroom.testing.run.spend import Spend
from greenroom.testing.run.spool import LazyList, Spool

WHOLE_RUN = "greenroom test"


class _SpooledReport(Report):
    """Reads its results from the run's temporary files, and so lasts only until those are closed."""

    _summaries: Sequence[CaseSummary]

    @property
    def summaries(self) -> Sequence[CaseSummary]:
        return self._summaries

    @cached_property
    def rates(self) -> list[Rate]:
        """Every report asks for them, and working them out reads each result again."""
        return super().rates


class Progress:
    def __init__(self, ceiling_usd: float | None = None) -> None:
        #: Of the files that are bad, and so never start.
        self.refused: list[CaseResult] = []
        #: A message may quote what a variable was filled in with.
        self.redactor = Redactor()
        self.spend = Spend(ceiling_usd)
        #: False where only the terminal reports the run, which shows no turn.
        self.keeps_turns = True
        #: The agent of each test, by its path and column, for the attempts that are never reached.
        self.agents: dict[tuple[str, int], str] = {}
        self.plan = plan([])
        self._summaries, self._turns = Spool[CaseSummary](0), Spool[list[Turn]](0)
        self._started_at, self._started = timestamp(), time.monotonic()

    def begin(self, planned: Plan) -> None:
        self.close()
        self.plan, self._summaries, self._turns = planned, Spool(len(planned)), Spool(len(planned))

    def close(self) -> None:
        self._summaries.close()
        self._turns.close()

    def refuse(self, path: str, why: str, name: str | None = None) -> None:
        self.refused.append(self._not_run(path, name or stem(path), why))

    def add(self, position: int, result: CaseResult) -> None:
        self._turns[position] = result.turns if self.keeps_turns else []
        self._summaries[position] = CaseSummary.model_construct(**{**dict(result), "turns": None})

    def has(self, position: int) -> bool:
        return position in self._summaries

    def summary(self, position: int, why_not: str = "") -> CaseSummary:
        if self.has(position):
            return self._summaries[position]
        attempt = self.plan[position]
        agent = self.agents.get((attempt.case.path, attempt.column_index), "")
        return could_not_run(attempt, why_not, reached=False, agent=agent)

    def report(self, cut_short: str | None = None) -> Report:
        """`cut_short` says why the run ended early. Such a report is never green, even if every test has passed."""
        why = self.redactor.text(cut_short or self.spend.why_stop or "The test gave no result.")
        extra = list(self.refused)
        if cut_short and all(map(self.has, range(len(self.plan)))):
            extra.append(self._not_run(WHOLE_RUN, WHOLE_RUN, cut_short))

        def summary(index: int) -> CaseSummary:
            return extra[index] if index < len(extra) else self.summary(index - len(extra), why)

        def result(index: int) -> CaseResult:
            if isinstance(found := summary(index), CaseResult):
                return found
            return CaseResult.model_construct(**dict(found), turns=self._turns[index - len(extra)])

        length, duration_ms = len(extra) + len(self.plan), round((time.monotonic() - self._started) * 1000, 1)
        cases: list[CaseResult] = LazyList(length, result)  # type: ignore[assignment]
        report = _SpooledReport.model_construct(started_at=self._started_at, duration_ms=duration_ms, cases=cases)
        report._summaries = LazyList(length, summary)
        return report

    def _not_run(self, path: str, name: str, why: str) -> CaseResult:
        steps = [not_run(self.redactor.text(why))]
        return CaseResult(
            path=path, name=name, agent="", status="error", duration_ms=0, cost_usd=0, steps=steps, turns=[]
        )
