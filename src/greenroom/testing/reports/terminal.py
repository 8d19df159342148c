"""Progress while tests run, and the failures once they have."""

import os
import sys
import textwrap

from greenroom.core.terminal import printable
from greenroom.testing.reports.text import failure_text
from greenroom.testing.results import CaseResult, Report, duration

_MARKS = {"passed": ("PASS ", "32"), "failed": ("FAIL ", "31"), "error": ("ERROR", "33")}


class Terminal:
    def __init__(self, total: int, *, repeated: bool) -> None:
        self._total = total
        self._repeated = repeated
        self._done = 0
        self._colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")

    def on_result(self, case: CaseResult) -> None:
        self._done += 1
        count = f"[{self._done:>{len(str(self._total))}}/{self._total}]"
        detail = self._painted(f"{printable(case.path)}, {duration(case.duration_ms)}", "2")
        print(f"{count} {self._heading(case)}  {detail}", flush=True)

    def on_end(self, report: Report) -> None:
        shown = set()
        for case in report.cases:
            # Repeats that fail in the same way are told once.
            if case.status != "passed" and (text := failure_text(case)) not in shown:
                shown.add(text)
                print(f"\n{self._heading(case)}\n{textwrap.indent(text, '  ')}")
        if self._repeated:
            print("\nPass rates:")
            for path, (passed, total) in report.pass_rates.items():
                print(f"  {passed}/{total}  {100 * passed // total:>3}%  {printable(path)}")
        print(f"\n{self._painted(report.summary, '32' if report.passed else '31')}")

    def _heading(self, case: CaseResult) -> str:
        attempt = f" (run {case.attempt})" if self._repeated else ""
        return f"{self._painted(*_MARKS[case.status])} {printable(' '.join(case.name.split()))}{attempt}"

    def _painted(self, text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self._colour else text
