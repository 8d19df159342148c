"""The script of an ordinary chat turn: mocks apply, all else goes ahead, and everything is recorded."""

from dataclasses import replace
from itertools import count

from greenroom.core.json.deferred import text_of
from greenroom.core.repeats import LARGE, HeldTexts
from greenroom.core.tools import Mocks
from greenroom.core.turn.recorded_call import RecordedCall
from greenroom.core.turn.recording import RecordedModelCall, RecordedToolRun, TurnRecording
from greenroom.core.turn.script import CallSite, ModelAnswer, RequestChange, Script, ToolOutcome, ToolRequest
from greenroom.core.values import short_id


class Recorder(Script):
    keeps_secrets = True

    def __init__(self, mocks: Mocks) -> None:
        super().__init__(mocks)
        #: Some model call got its reply from here, so the agent's own count of tokens was not all paid for.
        self.answered_a_model = False
        self._positions = count()
        self._requests = HeldTexts()
        self._calls: list[RecordedModelCall] = []
        self._runs: dict[str, RecordedToolRun] = {}

    @property
    def records(self) -> bool:
        return True

    def recording(self) -> TurnRecording:
        """The large request of a call that has ended is deferred, since each repeats most of the one before."""
        return TurnRecording(model_calls=self._calls, tool_runs=list(self._runs.values()))

    async def model_call(self, asked: RecordedCall, site: CallSite) -> ModelAnswer | RequestChange | None:
        call = RecordedModelCall(id=site.step_id, parent_id=self._parent(site), began=next(self._positions), call=asked)
        self._calls.append(call)
        answer = await self._decide_call(call)
        if isinstance(answer, ModelAnswer):
            self.answered_a_model = True
        return answer

    async def model_call_ended(self, call: RecordedCall, site: CallSite) -> None:
        for begun in reversed(self._calls):
            if begun.id == site.step_id:
                text = text_of(begun.call.request)
                request = self._requests.hold(text) if len(text) >= LARGE else begun.call.request
                begun.call = replace(call, route=begun.call.route, request=request, at=begun.call.at)
                begun.ended = next(self._positions)
                return

    async def tool_run(self, asked: ToolRequest) -> ToolOutcome | None:
        return await self._decide_run(self._begin_run(asked), await super().tool_run(asked))

    async def tool_run_ended(self, asked: ToolRequest, outcome: ToolOutcome) -> None:
        # A tool of a hand-written loop may be heard of only by its result.
        run = (asked.site and self._runs.get(asked.site.step_id)) or self._begin_run(asked)
        run.outcome, run.ended = outcome, next(self._positions)

    async def _decide_call(self, call: RecordedModelCall) -> ModelAnswer | RequestChange | None:
        return None

    async def _decide_run(self, run: RecordedToolRun, mocked: ToolOutcome | None) -> ToolOutcome | None:
        return mocked

    def _begin_run(self, asked: ToolRequest) -> RecordedToolRun:
        site = asked.site or CallSite(short_id())
        run = self._runs[site.step_id] = RecordedToolRun(
            id=site.step_id,
            parent_id=self._parent(site),
            began=next(self._positions),
            name=asked.name,
            arguments=asked.arguments,
            call_id=asked.call_id,
            delegates=asked.delegates,
            from_reply=asked.from_reply,
        )
        return run

    def _parent(self, site: CallSite) -> str | None:
        return site.parent_id if site.parent_id in self._runs else None
