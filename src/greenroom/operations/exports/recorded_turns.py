"""What a conversation's recordings add to the test that is saved from it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from greenroom.core.errors import InputError
from greenroom.core.json.deferred import value_of
from greenroom.core.repeats import SharedStrings
from greenroom.core.secrets.redaction import MASK, Redactor
from greenroom.core.tools import Mock, Mocks
from greenroom.core.turn import Turn
from greenroom.core.turn.recording import RecordedModelCall, RecordedToolRun, TurnRecording, waits_in_rerun
from greenroom.core.values import Json
from greenroom.engine.rerun.lookup import without_retries
from greenroom.engine.rerun.questions import without_pauses
from greenroom.tracing.replay.recorded_secrets import without_secrets
from greenroom.tracing.replay.recording import Recording


def as_tested(shown: Sequence[Turn], recordings: Mapping[str, TurnRecording]) -> list[Turn]:
    """A test meets no question of a rerun, and gets each outcome that the user set from a mock."""
    turns = [turn for turn in without_pauses(shown) if not waits_in_rerun(turn)]
    if waits_in_rerun(shown[-1]):
        raise InputError("This rerun waits for your approval. Answer it first, or export the turn before it.")
    redactor = _redactor(recordings)
    inputs = [
        turn.input.model_copy(update={"mocks": _mocks(turn, recordings.get(turn.id), redactor)}) for turn in turns
    ]
    return [turn.model_copy(update={"input": given}) for turn, given in zip(turns, inputs, strict=True)]


def edits_beyond_a_test(turns: Sequence[Turn], recordings: Mapping[str, TurnRecording]) -> str | None:
    """What the user changed that a test cannot, in a few words."""
    own = [recordings[turn.id] for turn in turns if turn.id in recordings]
    calls = [call for recording in own for call in recording.model_calls]
    kinds = {
        "system prompt": any(call.change and call.change.system_prompt is not None for call in calls),
        "model": any(call.change and call.change.model for call in calls),
        "reply": any(call.edited for call in calls),
        "outcome of a call that the agent repeated": any(
            _is_the_users(run) and not _becomes_a_mock(run, each) for each in own for run in each.tool_runs
        ),
    }
    has_edits = any(step.edited and step.kind == "model" for turn in turns for step in turn.steps)
    return " and ".join(kind for kind, is_edited in kinds.items() if is_edited) or ("model call" if has_edits else None)


def can_replay(turns: Sequence[Turn], recordings: Mapping[str, TurnRecording]) -> bool:
    """Whether each turn has its recording, and some model was called."""
    is_complete = all(turn.id in recordings for turn in turns)
    return is_complete and any(each.ended for turn in turns for each in recordings[turn.id].model_calls)


def replay_recording(turns: Sequence[Turn], recordings: Mapping[str, TurnRecording]) -> Recording | None:
    """Masked. The recordings' requests may be deferred."""
    if not can_replay(turns, recordings):
        return None
    own, redactor = [recordings[turn.id] for turn in turns], _redactor(recordings)
    strings = SharedStrings()

    def loaded(each: RecordedModelCall) -> RecordedModelCall:
        return replace(each, call=replace(each.call, request=strings.share(value_of(each.call.request))))

    made = [
        each for recording in own for each in without_retries(list(map(loaded, recording.model_calls))) if each.ended
    ]
    calls = [replace(each.call, inside=each.parent_id) for each in made]
    runs = [
        run.as_replayed()
        for recording in own
        for run in sorted(recording.tool_runs, key=lambda run: run.ended or 0)
        if run.outcome and run.outcome.answered_by != "mock" and not (run.delegates or _becomes_a_mock(run, recording))
    ]
    masked_calls = [replace(without_secrets(call, redactor), request=redactor.value(call.request)) for call in calls]
    masked_runs = [
        replace(run, **redactor.fields({"arguments": run.arguments, "result": run.result, "error": run.error}))
        for run in runs
    ]
    return Recording(masked_calls, masked_runs) if calls else None


def _redactor(recordings: Mapping[str, TurnRecording]) -> Redactor:
    return Redactor({value: name for recording in recordings.values() for value, name in recording.secrets.items()})


def _is_the_users(run: RecordedToolRun) -> bool:
    return run.outcome is not None and run.outcome.answered_by == "user"


def _becomes_a_mock(run: RecordedToolRun, recording: TurnRecording) -> bool:
    """A mock answers every equal call, so it cannot stand for a call that the agent tried again with success."""
    return _is_the_users(run) and all(_is_the_users(other) for other in recording.tool_runs if other.key == run.key)


def _mocks(turn: Turn, recording: TurnRecording | None, redactor: Redactor) -> Mocks:
    # A step has the outcome as the framework worded it for the model, and the recording as the user gave it.
    given = [
        (run.name, *redactor.value([run.arguments, run.outcome.result, run.outcome.error]))
        for run in (recording.tool_runs if recording else ())
        if recording and run.outcome and _becomes_a_mock(run, recording)
    ]
    of_steps = [(s.name, s.request, s.response, s.error) for s in turn.steps if s.kind == "tool" and s.edited]
    mocks = dict(turn.input.mocks)
    for name, arguments, result, error in given if recording else of_steps:
        called_otherwise = sum(call.name == name for call in turn.tool_calls) > 1
        when = _unmasked_fields(arguments) if called_otherwise else None
        mock, others = Mock(when=when, result=None if error else result, error=error), mocks.get(name, [])
        mocks[name] = [mock, *(others if isinstance(others, list) else [others])] if when else mock
    return mocks


def _unmasked_fields(arguments: Json) -> Json:
    fields = arguments.items() if isinstance(arguments, dict) else ()
    return {name: value for name, value in fields if not MASK.search(str(value))} or None
