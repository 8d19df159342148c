"""One block of text or reasoning, which `<think>` tags may split into several parts."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from greenroom.core.reply.event_writer import EventWriter, Overhead, byte_size
from greenroom.core.values import JsonObject

ProseKind: TypeAlias = Literal["text", "reasoning"]
OPEN, CLOSE = "<think>", "</think>"
_MID_SENTENCE = re.compile(r"""([\w,] |[\s(]["']|\()\Z""")
_LONGEST_FENCE = 100
_MARK = re.compile(r"`+|</?think>")

#: `orphan_close` ends reasoning whose opening tag was in the prompt, as some chat templates put it.
Token: TypeAlias = tuple[Literal["text", "open", "close", "orphan_close"], str]


@dataclass
class _Run:
    part_id: str
    kind: ProseKind
    at_ms: float
    pieces: list[str] = field(default_factory=list)
    timed: bool = False


class Prose:
    def __init__(self, writer: EventWriter, kind: ProseKind, overhead: Overhead) -> None:
        self._writer = writer
        self._overhead = overhead
        self._kind = kind
        self._reset()

    def _reset(self) -> None:
        self._tags = ThinkTags()
        self._received: list[str] = []
        self.length = 0
        self._runs: list[_Run] = []
        self._current: _Run | None = None
        self._after_tag = False
        self._in_tags = False
        self._half_pair = ""

    @property
    def received(self) -> str:
        self._received = ["".join(self._received)]
        return self._received[0]

    def append(self, piece: str) -> None:
        self._received.append(piece)
        self.length += len(piece)
        piece, self._half_pair = self._half_pair + piece, ""
        # JavaScript servers cut strings between the two halves of an emoji.
        if "\ud800" <= piece[-1:] <= "\udbff":
            piece, self._half_pair = piece[:-1], piece[-1]
        self._write(self._tags.feed(piece) if self._kind == "text" else [("text", piece)])

    def replace(self, text: str) -> None:
        received = self.received
        if text.startswith(received):
            self.append(text[len(received) :])
            return
        # The first part is reused, so that the block keeps its place among the others.
        first = self._runs[0] if self._runs and self._runs[0].kind == self._kind and "think>" not in text else None
        self.remove(keep=first)
        if first:
            first.pieces.clear()
            self._writer.set_part(first.part_id, text="")
            self._runs, self._current = [first], first
        self.append(text)

    def remove(self, keep: _Run | None = None) -> None:
        self._overhead.add(self.length)
        for run in self._runs:
            self._writer.spend(-sum(map(byte_size, run.pieces)))
            if run is not keep:
                self._writer.remove_part(run.part_id)
        self._reset()

    def annotate(self, native: JsonObject) -> None:
        self._overhead.keep(native)
        self._writer.set_part((self._current or self._open(self._kind)).part_id, native=native)

    @property
    def is_reasoning(self) -> bool:
        return self._kind == "reasoning" or self._in_tags

    def stop_clock(self) -> None:
        run = self._current
        if run and run.kind == "reasoning" and not run.timed:
            run.timed = True
            self._writer.set_part(run.part_id, duration_ms=self._writer.since(run.at_ms))

    def finish(self) -> None:
        half, self._half_pair = self._half_pair, ""
        self._write([*self._tags.finish(), ("text", half)])
        self.stop_clock()

    def _write(self, tokens: Iterable[Token]) -> None:
        for token, text in tokens:
            if token != "text":
                self._overhead.add()
                self._cross_tag(token)
                continue
            if self._after_tag:
                self._overhead.add(len(text) - len(text := text.lstrip()))
            if text:
                self._after_tag = False
                run = self._current or self._open("reasoning" if self._in_tags else self._kind)
                run.pieces.append(text)
                self._writer.append(run.part_id, text)

    def _open(self, kind: ProseKind) -> _Run:
        self._current = _Run(self._writer.new_part(kind), kind, self._writer.now_ms())
        self._runs.append(self._current)
        return self._current

    def _cross_tag(self, token: str) -> None:
        if run := self._current:
            text = "".join(run.pieces)
            if token == "orphan_close":
                run.kind = "reasoning"
                self._writer.set_part(run.part_id, kind="reasoning", text=text.strip())
            elif not text.strip():
                self._writer.remove_part(run.part_id)
                self._runs.pop()
            elif text != text.rstrip():
                self._writer.set_part(run.part_id, text=text.rstrip())
            self.stop_clock()
        self._current, self._after_tag, self._in_tags = None, True, token == "open"


class ThinkTags:
    """A tag inside Markdown code is being talked about, so it stays text."""

    def __init__(self) -> None:
        self.thinking = False
        self._held = ""
        self._code_fence = 0
        self._seen_tag = False
        self._before = ""

    def feed(self, piece: str) -> Iterator[Token]:
        text, self._held = self._held + piece, ""
        if "<" in text or "`" in text:
            cut = _undecided_from(text)
            text, self._held = text[:cut], text[cut:]
            yield from self._scan(text)
        elif text:
            self._before = (self._before + text[-2:])[-2:]
            yield "text", text

    def finish(self) -> Iterator[Token]:
        text, self._held = self._held, ""
        yield from self._scan(text)

    def _scan(self, text: str) -> Iterator[Token]:
        start = 0
        for mark in _MARK.finditer(text):
            kind = self._meaning(mark[0], (self._before + text[max(0, mark.start() - 2) : mark.start()])[-2:])
            if kind != "text":
                if mark.start() > start:
                    yield "text", text[start : mark.start()]
                self.thinking, self._seen_tag, start = kind == "open", True, mark.end()
                yield kind, ""
        self._before = (self._before + text[-2:])[-2:]
        if start < len(text):
            yield "text", text[start:]

    def _meaning(self, mark: str, before: str) -> Literal["text", "open", "close", "orphan_close"]:
        if self.thinking:
            return "close" if mark == CLOSE else "text"
        if mark[0] == "`":
            self._code_fence = 0 if self._code_fence == len(mark) else self._code_fence or len(mark)
        elif not self._code_fence:
            # In the middle of a sentence, as in "models write <think> first", it is a word.
            if mark == OPEN and not _MID_SENTENCE.search(before):
                return "open"
            if mark == CLOSE and not self._seen_tag and not _MID_SENTENCE.search(before):
                return "orphan_close"
            self._seen_tag = True
        return "text"


def _undecided_from(text: str) -> int:
    """Where a tag or a run of backticks may still be growing."""
    if text.endswith("`"):
        start = len(text.rstrip("`"))
        return start if len(text) - start <= _LONGEST_FENCE else len(text)
    start = text.rfind("<", -len(CLOSE))
    tail = text[start:]
    growing = start >= 0 and tail not in (OPEN, CLOSE) and (OPEN.startswith(tail) or CLOSE.startswith(tail))
    return start if growing else len(text)
