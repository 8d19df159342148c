"""Tests of an agent that Greenroom starts behind the model tap: live, recorded or replayed."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from greenroom.core.agent import Target
from greenroom.core.turn import Turn
from greenroom.engine.conversation import Conversation
from greenroom.engine.plan import NewMessage
from greenroom.protocols.network import Network
from greenroom.testing.case import Case
from greenroom.testing.results import Check, Mode
from greenroom.testing.stage import Observer
from greenroom.testing.verdicts import Verdicts
from greenroom.tracing.harness import Case as HarnessCase
from greenroom.tracing.harness import Harness
from greenroom.tracing.recording import Recording


def check_recordable(case: Case, target: Target, mode: Mode) -> None:
    if not target.agent.command:
        raise case.error(
            ("agent",),
            f'--{mode} starts the agent behind the model tap, and "{target.name}" has no command. '
            'Give it a "command" in greenroom.yaml, or leave this test out.',
        )
    _recording(case, mode)


def harness_for(target: Target, network: Network, mode: Mode, cases: Sequence[Case]) -> Harness:
    recordings = [found for case in cases if mode == "replay" and (found := _recording(case, mode)) is not None]
    return Harness(target, network, mode=mode, recordings=recordings)


@asynccontextmanager
async def observing(harness: Harness | None, case: Case | None, mode: Mode) -> AsyncIterator[Observer]:
    verdicts = None
    if case and case.file and mode != "live":
        verdicts = Verdicts(case.file, case.settings.replay.ignore, replaying=mode == "replay")
    if harness is None:
        yield _Keeping(verdicts)
        return
    recording = _recording(case, mode) if case else None
    async with harness.case(recording) as tapped:
        save_to = Recording.path_for(case.file) if case and case.file and mode == "record" else None
        yield _Tapped(harness, tapped, verdicts, recording, save_to)


def _recording(case: Case, mode: Mode) -> Recording | None:
    ignore = case.settings.replay.ignore
    if mode == "live" or case.file is None:
        return None
    return (
        Recording.load(Recording.path_for(case.file), ignore=ignore) if mode == "replay" else Recording(ignore=ignore)
    )


class _Keeping(Observer):
    def __init__(self, verdicts: Verdicts | None) -> None:
        self.verdicts = verdicts

    def finish(self) -> str | None:
        if self.verdicts and not self.verdicts.replaying:
            self.verdicts.save()
        return None


class _Tapped(_Keeping):
    def __init__(
        self,
        harness: Harness,
        tapped: HarnessCase,
        verdicts: Verdicts | None,
        recording: Recording | None,
        save_to: Path | None,
    ) -> None:
        super().__init__(verdicts)
        self._harness = harness
        self._tapped = tapped
        self._recording = recording
        self._save_to = save_to

    async def send(self, conversation: Conversation, message: NewMessage) -> Turn:
        run = conversation.prepare(message)
        async with self._tapped.turn(run.plan.turn):
            turn = await conversation.finish(run)
        return await self._tapped.traced(turn)

    def problem(self, turn: Turn) -> Check | None:
        if self._tapped.mismatches:
            message = "The agent's request to its model is not the recorded one. If that is intended, run --record."
            return Check(status="failed", message=message, diff=self._tapped.mismatches[0])
        if turn.error and (ended := self._harness.exit_report()):
            return Check(status="error", message=f"{turn.error.message}\n{ended}")
        return None

    def finish(self) -> str | None:
        if self._save_to is None or self._recording is None:
            return None
        if not len(self._recording):
            return (
                "No model call went through the tap, so nothing was recorded. "
                "Have the agent take its model's address from OPENAI_BASE_URL or ANTHROPIC_BASE_URL."
            )
        self._recording.save(self._save_to)
        return super().finish()
