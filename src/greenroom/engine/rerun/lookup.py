"""Finds what a turn's recording has for a call that the agent makes now."""

from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from greenroom.core.turn.recorded_call import RecordedCall
from greenroom.core.turn.recording import RecordedModelCall, RecordedStep, RecordedToolRun
from greenroom.core.turn.script import ModelAnswer, ToolOutcome


class Lookup:
    """Each call and run is taken once."""

    def __init__(self, calls: Sequence[RecordedModelCall], runs: Sequence[RecordedToolRun]) -> None:
        from greenroom.tracing.replay.recording import Recording

        self.tool_names = {run.name for run in runs}
        self._recording = Recording([each.call for each in calls], [run.as_replayed() for run in runs if run.outcome])
        # A hand-written loop's history has Greenroom's own tool messages, also from earlier turns that were rebuilt.
        self._recording.is_spliced = not runs or any(run.from_reply for run in runs)
        self._calls: dict[str, deque[RecordedModelCall]] = defaultdict(deque)
        for each in calls:
            self._calls[each.call.digest].append(each)
        self._runs: dict[str, list[RecordedToolRun]] = defaultdict(list)
        for run in runs:
            self._runs[run.key].append(run)
        self._taken: set[str] = set()

    def take_call(self, asked: RecordedCall) -> RecordedModelCall | None:
        """Its reply has this run's ids in place of the recorded ones."""
        played = self._recording.play(asked)
        left = self._calls[played.digest] if played else None
        return replace(left.popleft(), call=played) if played and left else None

    def take_run(self, asked: RecordedToolRun) -> RecordedToolRun | None:
        """Of equal calls, the one with the same id or else the next."""
        # Only a call from a reused reply may differ in the clock's reading and in fresh ids.
        played = self._recording.play_tool(asked.name, asked.arguments, asked.call_id)
        if played and asked.call_id and played.call_id == asked.call_id and not self._runs[asked.key]:
            asked = replace(asked, arguments=played.arguments)
        left = [run for run in self._runs[asked.key] if run.id not in self._taken]
        if found := min(left, key=lambda run: run.call_id != asked.call_id, default=None):
            self._taken.add(found.id)
        return found

    def last_like(self, asked: RecordedToolRun) -> RecordedToolRun | None:
        return next((run for run in reversed(self._runs[asked.key]) if run.outcome), None)

    def difference(self, asked: RecordedCall) -> str:
        return self._recording.mismatch(asked).partition("\n")[2]


def enclosing(step: RecordedStep, runs: Mapping[str, RecordedToolRun]) -> Iterator[RecordedToolRun]:
    """The tools that it happened inside, innermost first."""
    while step.parent_id:
        step = runs[step.parent_id]
        yield step


def without_retries(calls: Sequence[RecordedModelCall], keep_id: str | None = None) -> list[RecordedModelCall]:
    """Leaves out each failed call that the agent's client made again."""
    last = {each.call.digest: each for each in calls}
    return [
        each
        for each in calls
        if (each.ended and each.call.status < 400) or last[each.call.digest] is each or each.id == keep_id
    ]


def reused_reply(found: RecordedModelCall) -> ModelAnswer:
    return ModelAnswer(found.call, reused=True, edited=found.edited or bool(found.change), costs_nothing=True)


def reused_outcome(outcome: ToolOutcome) -> ToolOutcome:
    answered_by = outcome.answered_by if outcome.answered_by in ("mock", "user") else "recording"
    return replace(outcome, answered_by=answered_by, delay_ms=0, reused=True)
