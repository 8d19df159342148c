"""The judge's answers, recorded beside a test so that a replay needs no judge."""

import json
from collections.abc import Sequence
from pathlib import Path

from greenroom.core.errors import InputError
from greenroom.core.values import Value
from greenroom.project import textfile
from greenroom.testing import patterns
from greenroom.testing.case import stem


class _Verdict(Value):
    rubric: str
    reply: str
    answer: str


class _File(Value):
    version: int = 1
    verdicts: list[_Verdict]


class Verdicts:
    def __init__(self, test: Path, ignore: Sequence[str], *, replaying: bool) -> None:
        self.path = test.with_name(f"{stem(test.name)}.verdicts.json")
        self.replaying = replaying
        self._ignore = ignore
        self._verdicts = self._read() if replaying and self.path.exists() else []

    def find(self, rubric: str, reply: str) -> str | None:
        wanted = patterns.without(self._ignore, reply)
        same = (v for v in self._verdicts if v.rubric == rubric and patterns.without(self._ignore, v.reply) == wanted)
        return next((verdict.answer for verdict in same), None)

    def add(self, rubric: str, reply: str, answer: str) -> None:
        self._verdicts.append(_Verdict(rubric=rubric, reply=reply, answer=answer))

    def save(self) -> None:
        if self._verdicts:
            text = json.dumps(_File(verdicts=self._verdicts).model_dump(), ensure_ascii=False, indent=2)
            textfile.write_text(self.path, text + "\n")

    def _read(self) -> list[_Verdict]:
        try:
            return _File.model_validate_json(textfile.read_text(self.path)).verdicts
        except ValueError:
            raise InputError(f"{self.path} is not a file of verdicts. Make it again with --record.") from None
