"""Reads one turn for the inspector, from a conversation or from a test's result."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from greenroom.core.errors import NotFoundError
from greenroom.core.json import jsontext
from greenroom.core.repeats import LARGE, HeldTexts
from greenroom.core.scope import Scope
from greenroom.core.turn import Step, Turn
from greenroom.core.turn.step_content import loaded, with_deferred
from greenroom.models.call import ModelCall
from greenroom.operations.group import OperationGroup
from greenroom.operations.inspection import views
from greenroom.operations.inspection.lineage import call_of
from greenroom.operations.inspection.search import StepMatch, search
from greenroom.operations.live.running import RunningTurns
from greenroom.store.testing import test_runs
from greenroom.testing.results import CaseResult

#: How far back an agent's last call is looked for. Other agents may have answered in between.
_EARLIER_TURNS = 5


class TurnPlace(NamedTuple):
    scope: Scope
    turn_id: str
    #: The run and the position of the test result that holds it, unless a conversation does.
    result: tuple[str, int] | None = None


@dataclass
class Inspection(OperationGroup):
    running: RunningTurns
    whole_result: Callable[[Scope, str, int], Awaitable[CaseResult]]
    #: A result is stored whole and never changes, so the last one is kept for the next click, with its repeats shared.
    _last_result: tuple[tuple[str, int], CaseResult] | None = field(default=None, init=False)

    async def step(self, place: TurnPlace, step_id: str) -> Step:
        """Whole, without unpacking any other."""
        return (await asyncio.to_thread(loaded, [_step(await self._turn(place), step_id)]))[0]

    async def call(self, place: TurnPlace, step_id: str) -> ModelCall:
        return await asyncio.to_thread(call_of, _step(await self._turn(place), step_id, "model"))

    async def call_summary(self, place: TurnPlace, step_id: str) -> views.CallSummary:
        turns = [await self._turn(place)]
        step = _step(turns[0], step_id, "model")
        while True:
            summary = await asyncio.to_thread(views.call_summary, turns, step)
            parent_id = turns[-1].parent_id
            if summary.earlier or not (summary.has_request and parent_id) or len(turns) > _EARLIER_TURNS:
                return summary
            try:
                turns.append(await self._turn(place._replace(turn_id=parent_id)))
            except NotFoundError:  # A test's result lacks the turns of an attempt that was given up.
                return summary

    async def outcomes(self, place: TurnPlace) -> dict[str, str]:
        return await asyncio.to_thread(views.outcomes, await self._turn(place))

    async def search(self, place: TurnPlace, sought: str) -> list[StepMatch]:
        return await asyncio.to_thread(search, await self._turn(place), sought)

    async def brief_result(self, scope: Scope, run_id: str, position: int) -> CaseResult:
        result = await self._result(scope, run_id, position)
        return result.model_copy(update={"turns": [turn.brief() for turn in result.turns]})

    async def _turn(self, place: TurnPlace) -> Turn:
        if place.result is None:
            return await self.running.deferred(place.scope, place.turn_id)
        for turn in (await self._result(place.scope, *place.result)).turns:
            if turn.id == place.turn_id:
                return turn
        raise NotFoundError("This result has no such turn. Open the report again.")

    async def _result(self, scope: Scope, run_id: str, position: int) -> CaseResult:
        await self.database.read(test_runs.get, scope, run_id)
        if self._last_result and self._last_result[0] == (run_id, position):
            return self._last_result[1]
        result = await asyncio.to_thread(_with_held_requests, await self.whole_result(scope, run_id, position))
        self._last_result = (run_id, position), result
        return result


def _step(turn: Turn, step_id: str, kind: str | None = None) -> Step:
    for step in turn.steps:
        if step.id == step_id and kind in (None, step.kind):
            return step
    what = f"{kind} step" if kind else "step"
    raise NotFoundError(f"This turn has no such {what}. It may have been joined with another: choose it again.")


def _with_held_requests(result: CaseResult) -> CaseResult:
    texts = HeldTexts()

    def held(step: Step) -> Step:
        text = jsontext.dumps(step.request)
        return with_deferred(step, {"request": texts.hold(text)}) if len(text) >= LARGE else step

    turns = [turn.model_copy(update={"steps": list(map(held, turn.steps))}) for turn in result.turns]
    return result.model_copy(update={"turns": turns})
