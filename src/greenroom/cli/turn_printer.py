"""Shows a turn in the terminal: the answer on standard output as it streams, and all else on standard error."""

import asyncio
import json
import sys
from collections import Counter
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from itertools import takewhile
from typing import TYPE_CHECKING

from greenroom.core.errors import StorageError
from greenroom.core.json import jsontext
from greenroom.core.terminal import printable
from greenroom.core.turn import Turn
from greenroom.core.turn.events import Event, PartSet, TextAppended, TurnSet
from greenroom.core.turn.parts import Part, ToolCallPart
from greenroom.core.values import JsonObject

if TYPE_CHECKING:
    from greenroom.engine.run import TurnRun
    from greenroom.testing.run.watch import Watch

_LOOK_EVERY_S = 0.5


class TurnPrinter:
    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self._events: asyncio.Queue[Event | None] = asyncio.Queue()
        self._parts: dict[str, JsonObject] = {}
        self._open_part: str | None = None
        # Calls are counted by name and arguments, since one call has another id in each source that sees it.
        self._shown_calls: Counter[str] = Counter()
        self._reported_calls: Counter[str] = Counter()
        self._answered_parts: set[str] = set()
        # An event that adds a notice has the earlier ones too.
        self._shown_notices: set[str] = set()

    def on_event(self, event: Event) -> None:
        if not self._as_json:
            self._events.put_nowait(event)

    @asynccontextmanager
    async def following(self, run: "TurnRun", watch: "Watch | None") -> AsyncIterator[None]:
        """Prints the run's events, with the calls that only tracing sees before the text that follows them."""
        from greenroom.testing.run.traced_turn import masked_steps_of
        from greenroom.tracing.merge import with_traced

        async def show_traced_calls() -> None:
            if watch and not self._as_json:
                with suppress(StorageError):
                    await watch.exchange()
                for_now = run.fold.turn().model_copy(update={"status": "running"})
                parts = with_traced(for_now, masked_steps_of(run, watch)).parts
                # The run is ahead of what has been printed.
                shown = takewhile(lambda part: _is_traced(part) or part.id in self._parts, parts)
                self._show_calls(p for p in shown if isinstance(p, ToolCallPart) and p.seen_by and p.answered)

        async def follow() -> None:
            while True:
                try:
                    async with asyncio.timeout(_LOOK_EVERY_S):
                        event = await self._events.get()
                except TimeoutError:
                    await show_traced_calls()
                    continue
                if event is None:
                    return
                if isinstance(event, PartSet) and event.fields.get("kind") == "text":
                    await show_traced_calls()
                self._show(event)

        printing = asyncio.create_task(follow())
        try:
            yield
        finally:
            self._events.put_nowait(None)
            await printing

    def _show(self, event: Event) -> None:
        if isinstance(event, PartSet):
            part = self._parts.setdefault(event.part_id, {"text": ""})
            part.update(event.fields)
            if event.fields.get("answered_by") and event.part_id not in self._answered_parts:
                self._answered_parts.add(event.part_id)
                self._show_calls([ToolCallPart.model_validate({**part, "id": event.part_id})], self._reported_calls)
            elif event.fields.get("kind") == "file":
                self._note(f"[file] {part['name'] or part['media_type'] or part['url'][:80]}")
        elif isinstance(event, TurnSet):
            for notice in event.fields.get("notices", ()):
                if notice not in self._shown_notices:
                    self._shown_notices.add(notice)
                    self._note(notice)
        elif isinstance(event, TextAppended):
            part = self._parts[event.part_id]
            if part["kind"] in ("text", "reasoning"):
                self._stream(event.part_id, event.text)
            else:
                part["text"] += event.text

    def on_end(self, turn: Turn) -> None:
        if self._as_json:
            # Escaped, so that no character in a reply can end the line or drive the terminal.
            print(turn.model_dump_json(ensure_ascii=True), flush=True)
            return
        self._show_calls(part for part in turn.parts if isinstance(part, ToolCallPart))
        for part in turn.parts:
            if part.kind == "log" and (part.level != "info" or turn.error):
                self._note(part.text.rstrip())
        for pending in turn.pending:
            how = "Answer yes or no" if pending.kind == "approval" else "Answer"
            self._note(f"[waiting] {pending.prompt} {pending.url or ''}".rstrip() + f" {how} in the next message.")
        if turn.truncated:
            self._note("The model's token limit cut this reply short.")
        if turn.error:
            self._note(f"Failed: {turn.error.message}")
        self._note(_figures(turn))

    def _stream(self, part_id: str, text: str) -> None:
        is_answer = self._parts[part_id]["kind"] == "text"
        if part_id != self._open_part:
            self._end_line()
            self._open_part = part_id
            text = text if is_answer else f"[reasoning] {text}"
        print(printable(text), end="", file=sys.stdout if is_answer else sys.stderr, flush=True)

    def _show_calls(self, calls: Iterable[ToolCallPart], before: Counter[str] | None = None) -> None:
        """Those that have not been shown. `before` counts the calls that came before these, and is added to."""
        counted = Counter[str]() if before is None else before
        for call in calls:
            key = json.dumps([call.name, call.arguments], sort_keys=True, default=str)
            counted[key] += 1
            if counted[key] > self._shown_calls[key]:
                self._shown_calls[key] += 1
                outcome = f"error: {call.error}" if call.error is not None else call.result or "no result"
                flag = " (malformed arguments)" if call.text.strip() and not jsontext.is_json(call.text) else ""
                self._note(f"[tool] {call.name}({call.text}){flag} -> {outcome}")

    def _note(self, text: str) -> None:
        self._end_line()
        print(printable(text), file=sys.stderr, flush=True)

    def _end_line(self) -> None:
        if self._open_part:
            print(file=sys.stdout if self._parts[self._open_part]["kind"] == "text" else sys.stderr, flush=True)
            self._open_part = None


def _is_traced(part: Part) -> bool:
    return isinstance(part, ToolCallPart) and part.seen_by is not None


def _figures(turn: Turn) -> str:
    def duration(ms: float | None) -> str:
        return "unknown" if ms is None else f"{ms:.0f} ms" if ms < 1000 else f"{ms / 1000:.1f} s"

    def count(tokens: int | None) -> str:
        return "unknown" if tokens is None else f"{tokens:,}"

    usage = turn.usage
    tokens = f"{count(usage.input_tokens)} tokens in, {count(usage.output_tokens)} out" if usage else "tokens unknown"
    cost = "cost unknown" if turn.cost_usd is None else f"${turn.cost_usd:.6f}".rstrip("0").rstrip(".")
    if any(gap.about == "usage" for gap in turn.gaps):
        tokens, cost = (text if "unknown" in text else f"at least {text}" for text in (tokens, cost))
    return f"({duration(turn.latency_ms)}, first token {duration(turn.first_token_ms)}, {tokens}, {cost})"
