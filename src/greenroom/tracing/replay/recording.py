"""Recorded model calls and tool outcomes, which a replay looks up by their content."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path

from greenroom.core.errors import InputError
from greenroom.core.json import jsontext
from greenroom.core.turn.recorded_call import RecordedCall, RecordedTool, now
from greenroom.core.values import Json
from greenroom.models.api import ModelApi
from greenroom.models.apis import api_of
from greenroom.models.reader import offered_tools
from greenroom.project import textfile
from greenroom.tracing.replay import recording_file, row_file, streams
from greenroom.tracing.replay.clock import Clock
from greenroom.tracing.replay.outline import Outline, Outliner, diff, fits, frames
from greenroom.tracing.replay.tool_outcomes import outcomes_in
from greenroom.tracing.replay.varying import Comparison


class Recording:
    """One is for one replay: it remembers what has answered, and which fresh id stands for which recorded one."""

    def __init__(
        self, calls: Sequence[RecordedCall] = (), tools: Sequence[RecordedTool] = (), *, ignore: Sequence[str] = ()
    ) -> None:
        """`ignore` holds regular expressions for text that varies, and `$.paths` of fields that do."""
        self.calls = list(calls)
        self.tools = list(tools)
        #: The places in `calls` of those that have answered.
        self.played: set[int] = set()
        #: The places in `calls` of those that were made inside a tool that did not have to run.
        self.spared: set[int] = set()
        #: The names of the tools that got a recorded outcome.
        self.tools_stopped: list[str] = []
        #: Set once Greenroom writes tool messages into the requests, which it does not spell as the agent did.
        self.is_spliced = False
        self._clock = Clock([now()])
        moments = [*(call.at for call in calls), *(tool.at for tool in tools)]
        self._comparison = Comparison(Clock(moments), self._clock)
        self._outliner = Outliner(ignore, self._comparison)
        self._outcomes_played: set[int] = set()

    @staticmethod
    def path_for(test_path: Path) -> Path:
        return test_path.with_name(re.sub(r"(\.greenroom)?\.\w+$", "", test_path.name) + ".recording.json")

    @classmethod
    def load(cls, path: Path, *, ignore: Sequence[str] = (), row: str | None = None) -> "Recording":
        """`row` is the key of a row, for a test with a table."""
        again = "Record it with `greenroom test --record`."
        try:
            if row is None:
                return cls(*_read(path, recording_file.state_of(path)), ignore=ignore)
            _check_version(path, (rows := row_file.read(path)).version)
            if (part := rows.part(row)) is None:
                raise InputError(
                    f"{path} has nothing for {'the table' if row == row_file.ANY_ROW else 'this row'}. {again}"
                )
            return cls(*recording_file.from_json(part), ignore=ignore)
        except FileNotFoundError:
            raise InputError(f"There is no recording at {path}. {again}") from None
        except OSError as error:
            raise InputError(f"{path} cannot be read ({error.strerror}).") from None
        except json.JSONDecodeError as error:
            raise InputError(f"{path}:{error.lineno}: this is not valid JSON. {again}") from None
        except row_file.UNREADABLE:
            raise InputError(f"{path} is not a recording. {again}") from None

    def save(self, path: Path) -> None:
        textfile.write_text(path, recording_file.written(self.calls, self.tools))

    @property
    def uses_tools(self) -> bool:
        return any(tool.is_function for call in self.calls for tool in offered_tools(call.request)) or bool(
            self._outcomes
        )

    def tools_inside(self, tool: RecordedTool) -> list[RecordedTool]:
        """At any depth."""
        steps, found = {tool.step} - {None}, []
        # A tool is recorded when it ends, and so after those inside it.
        for each in reversed(self.tools):
            if each.inside in steps and each.step != tool.step:
                steps |= {each.step} - {None}
                found.append(each)
        return found[::-1]

    def hold_ids(self, text: str) -> None:
        """The ids in this text were chosen, as by a user who typed them, so they stand for no others."""
        self._comparison.know(text)

    def play(self, asked: RecordedCall) -> RecordedCall | None:
        """The answer, with this run's ids. Equal requests get theirs in the recorded order, and then the last again."""
        if (index := self.find(asked)) is None:
            return None
        call = self.calls[index]
        if call.form == "events":
            body: Json = streams.with_texts(call.body, self._given_pieces)
        else:
            body = call.body if call.form == "base64" else self._given(call.body)
        return call if body == call.body else replace(call, body=body)

    def find(self, asked: RecordedCall) -> int | None:
        """Its place in `calls`, which then counts as played."""
        self._clock.add(now())
        index = self._requests.find(self._outline(asked), self.played)
        if index is None and self.is_spliced:
            index = self._requests_as_read.find(self._outline(asked, as_read=True), self.played)
        if index is not None:
            self.played.add(index)
        return index

    def play_tool(self, name: str, arguments: Json, call_id: str | None = None) -> RecordedTool | None:
        """The outcome of the call with these arguments, which are masked. Equal calls are answered as in `play`."""
        self._clock.add(now())
        outcomes, played = self._outcomes, self._outcomes_played
        same_id = [
            n for n, (tool, _) in enumerate(outcomes) if call_id and (tool.name, tool.call_id) == (name, call_id)
        ]
        index = self._arguments.find(self._outliner.outline(name, arguments), played, prefer=same_id)
        if index is None:
            # A request has the arguments as the model wrote them, before the framework added defaults.
            as_written = (n for n in same_id if n >= len(self.tools))
            index = next((n for n in as_written if jsontext.contains(arguments, outcomes[n][0].arguments)), None)
        if index is None:
            return None
        tool, between = outcomes[index]
        steps = {each.step for each in (tool, *self.tools_inside(tool)) if each.step}
        played.add(index)
        self.spared.update(between, (n for n, call in enumerate(self.calls) if call.inside in steps))
        self.tools_stopped += [] if name in self.tools_stopped else [name]
        return replace(tool, result=self._given(tool.result), error=self._given(tool.error))

    def mismatch(self, asked: RecordedCall) -> str:
        """How the request differs from the recorded one that is most like it."""
        if not self.calls:
            return f"The agent sent {asked.route}, but the recording has no calls."
        wanted = self._outline(asked, as_read=self.is_spliced)
        nearest = (self._requests_as_read if self.is_spliced else self._requests).nearest(wanted, self.played)
        lines = diff(nearest, wanted, self._comparison)
        return "\n".join([f"No recorded call matches this {asked.route}. The nearest differs:", *lines])

    @cached_property
    def _requests(self) -> "_Index":
        return _Index(len(self.calls), lambda n: self._outline(self.calls[n]), self._comparison)

    @cached_property
    def _requests_as_read(self) -> "_Index":
        return _Index(len(self.calls), lambda n: self._outline(self.calls[n], as_read=True), self._comparison)

    @cached_property
    def _arguments(self) -> "_Index":
        tools = [tool for tool, _ in self._outcomes]
        return _Index(len(tools), lambda n: self._outliner.outline(tools[n].name, tools[n].arguments), self._comparison)

    @cached_property
    def _outcomes(self) -> list[tuple[RecordedTool, Iterable[int]]]:
        """Each with the calls that were made while it ran, where no framework told which those are."""
        reported = {tool.name for tool in self.tools if tool.step}
        read = [outcome for outcome in outcomes_in(self.calls) if outcome[0].name not in reported]
        between = {(tool.name, tool.call_id): calls for tool, calls in read}
        known = {(tool.name, tool.call_id) for tool in self.tools}
        others = [(tool, calls) for tool, calls in read if (tool.name, tool.call_id) not in known]
        return [*((tool, between.get((tool.name, tool.call_id), ())) for tool in self.tools), *others]

    def _outline(self, call: RecordedCall, *, as_read: bool = False) -> Outline:
        # Clients disagree on whether `/v1` belongs to the base URL or to the route.
        title = f"{call.provider} {call.route.replace(' /v1/', ' /', 1)}"
        return self._outliner.outline(title, call.request, as_read=as_read)

    def _given(self, value: Json) -> Json:
        if isinstance(value, dict):
            return {self._given(key): self._given(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._given(item) for item in value]
        return self._comparison.give(value) if isinstance(value, str) else value

    def _given_pieces(self, pieces: list[str]) -> list[str]:
        """An id may be spelt over several pieces, or be a whole field of each event."""
        whole = streams.cut(self._comparison.give("".join(pieces)), list(map(len, pieces)))
        return whole if whole != pieces else list(map(self._comparison.give, pieces))


# A test reads its file when it is checked, at its first call and at its end.
@lru_cache(maxsize=8)
def _read(path: Path, _state: object) -> tuple[list[RecordedCall], list[RecordedTool]]:
    file = recording_file.parsed(path)
    _check_version(path, file["version"])
    return recording_file.read(file)


def _check_version(path: Path, version: int) -> None:
    if version > recording_file.VERSION:
        raise InputError(f"{path} was recorded by a later Greenroom. Upgrade, or record it again.")


def api_of_call(call: RecordedCall) -> ModelApi | None:
    """None for a request that is no model call, such as for the list of models."""
    method, _, route = call.route.partition(" ")
    return api_of(method, route.partition("?")[0])


class _Index:
    """It keeps no outlines: those of a growing history would take far more memory than the recording."""

    def __init__(self, count: int, outline: Callable[[int], Outline], comparison: Comparison) -> None:
        self._count = count
        self._outline = outline
        self._comparison = comparison
        self._by_frames: dict[int, list[int]] = defaultdict(list)
        self._by_paths: dict[int, list[int]] = defaultdict(list)
        for index in range(count):
            lines = outline(index)
            self._by_frames[_frames(lines)].append(index)
            self._by_paths[_paths(lines)].append(index)
            for _, value in lines:
                for text in value.with_ids:
                    comparison.know(text.whole)

    def find(self, wanted: Outline, played: set[int], prefer: Sequence[int] = ()) -> int | None:
        # Where a secret is absent or has another value, only the paths are the same.
        for alike in (self._by_frames.get(_frames(wanted)), self._by_paths.get(_paths(wanted))):
            for index in sorted(alike or (), key=lambda n: (n in played, n not in prefer, -n if n in played else n)):
                if fits(self._outline(index), wanted, self._comparison):
                    return index
        return None

    def nearest(self, wanted: Outline, played: set[int]) -> Outline:
        lines = set(frames(wanted))
        distances = {n: (len(lines ^ set(frames(self._outline(n)))), n in played) for n in range(self._count)}
        return self._outline(min(distances, key=distances.__getitem__))


def _paths(outline: Outline) -> int:
    return hash(tuple([(path, len(lines.texts)) for path, lines in outline]))


def _frames(outline: Outline) -> int:
    return hash(tuple([(path, lines.frame) for path, lines in outline]))
