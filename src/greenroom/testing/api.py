"""The Python API: what test files do, as calls."""

import os
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, closing
from pathlib import Path
from typing import Any, Self, TypeAlias, TypedDict, Unpack

from anyio.from_thread import BlockingPortal, start_blocking_portal

from greenroom.core.errors import InputError
from greenroom.core.turn import Turn
from greenroom.core.validation import validated
from greenroom.core.values import Json
from greenroom.testing.expectations import Expectations, given, require
from greenroom.testing.format import steps
from greenroom.testing.format.case import CaseSettings
from greenroom.testing.format.discovery import find_files, load_cases
from greenroom.testing.portal import call
from greenroom.testing.report import Report
from greenroom.testing.results import Check, Mode
from greenroom.testing.run import suite
from greenroom.testing.run.dialogue import Dialogue
from greenroom.testing.run.environment import local_environment
from greenroom.testing.run.plan import plan
from greenroom.testing.run.runner import default_jobs
from greenroom.workspace.workspace import Workspace

PathLike: TypeAlias = str | os.PathLike[str]


class ChatSettings(TypedDict, total=False):
    """As at the top of a test file."""

    connection: Mapping[str, Any]
    mocks: Mapping[str, Any]
    provider: str
    provider_protocol: str
    app: str
    user: str
    state: Mapping[str, Any]
    model: str
    system_prompt: str
    parameters: Mapping[str, Any]
    tools: Sequence[Mapping[str, Any]]
    limits: Mapping[str, Any]


class SendOptions(TypedDict, total=False):
    json_input: Json
    files: Sequence[PathLike]
    mocks: Mapping[str, Any]
    #: Without it, a failed turn raises AssertionError.
    may_fail: bool


class SimulateOptions(TypedDict, total=False):
    persona: str
    max_turns: int
    simulator: str
    #: The tools that it may approve, or "all".
    approve: str | Sequence[str]
    mocks: Mapping[str, Any]
    may_fail: bool


class RunOptions(TypedDict, total=False):
    #: Several are compared.
    agent: str | Sequence[str]
    jobs: int
    repeat: int
    #: For the files that have no `pass_rate`.
    pass_rate: float
    #: In US dollars.
    max_cost: float
    mode: Mode
    #: Where to look for greenroom.yaml. The default is the working directory.
    folder: PathLike


class _Chat(Expectations):
    def __init__(self, agent: str, *, folder: PathLike | None = None, **settings: Unpack[ChatSettings]) -> None:
        """`agent` is a name in greenroom.yaml, a URL, module:name, or "demo"."""
        self._settings = validated(CaseSettings, {"agent": agent, **settings})
        self._folder = Path(folder or Path.cwd())

    @asynccontextmanager
    async def _opened(self) -> AsyncIterator[Dialogue]:
        with closing(Workspace(self._folder)) as workspace:
            async with local_environment(workspace) as environment:
                target = await environment.target(self._settings)
                async with environment.watching(None, target) as watch:
                    yield Dialogue(environment, target, watch, self._settings.mocks, self._folder)

    async def _send(self, text: str | None, options: SendOptions) -> Check:
        fields = {**given(text=text), **options, "files": [os.fspath(file) for file in options.get("files", ())]}
        may_fail = bool(fields.pop("may_fail", False))
        return await self._dialogue().send(validated(steps.SendUserMessage, fields), may_fail=may_fail)

    async def _answer(self, answer: str | Sequence[Mapping[str, Any]], may_fail: bool) -> Check:
        step = validated(steps.SendAnswer, {"text" if isinstance(answer, str) else "calls": answer})
        return await self._dialogue().send(step, may_fail=may_fail)

    async def _simulate(self, goal: str, options: SimulateOptions) -> Check:
        fields = {"goal": goal, **options}
        may_fail = bool(fields.pop("may_fail", False))
        return await self._dialogue().send(validated(steps.SimulateUser, fields), may_fail=may_fail)

    async def _judge(self, rubric: str, judge: str | None) -> Check:
        step = validated(steps.ExpectJudge, given(rubric=rubric, judge=judge))
        return await self._dialogue(with_turn=True).expect(step)


class AsyncChat(_Chat):
    """One conversation with an agent. Use it in `async with`."""

    async def __aenter__(self) -> Self:
        self._stack, self._closed = AsyncExitStack(), False
        self._open = await self._stack.enter_async_context(self._opened())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closed = True
        await self._stack.aclose()

    async def send(self, text: str | None = None, **options: Unpack[SendOptions]) -> Turn:
        __tracebackhide__ = True
        require(await self._send(text, options))
        return self.turns[-1]

    async def answer(self, answer: str | Sequence[Mapping[str, Any]], *, may_fail: bool = False) -> Turn:
        """Answers a pause with "yes", "no" or text, or open calls with [{"tool": ..., "result": ...}]."""
        __tracebackhide__ = True
        require(await self._answer(answer, may_fail))
        return self.turns[-1]

    async def simulate_user(self, goal: str, **options: Unpack[SimulateOptions]) -> Sequence[Turn]:
        """Another agent plays a user with this goal until it is done. Gives the turns that it made."""
        __tracebackhide__ = True
        before = len(self.turns)
        require(await self._simulate(goal, options))
        return self.turns[before:]

    async def expect_judge(self, rubric: str, *, judge: str | None = None) -> None:
        __tracebackhide__ = True
        require(await self._judge(rubric, judge))


class Chat(_Chat):
    """One conversation with an agent. Use it in `with`."""

    _portal: BlockingPortal

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._portal = stack.enter_context(start_blocking_portal(name="greenroom"))
            self._open = stack.enter_context(self._portal.wrap_async_context_manager(self._opened()))
            self._stack, self._closed = stack.pop_all(), False
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._stack.close()

    def send(self, text: str | None = None, **options: Unpack[SendOptions]) -> Turn:
        __tracebackhide__ = True
        require(call(self._loop(), self._send(text, options)))
        return self.turns[-1]

    def answer(self, answer: str | Sequence[Mapping[str, Any]], *, may_fail: bool = False) -> Turn:
        """Answers a pause with "yes", "no" or text, or open calls with [{"tool": ..., "result": ...}]."""
        __tracebackhide__ = True
        require(call(self._loop(), self._answer(answer, may_fail)))
        return self.turns[-1]

    def simulate_user(self, goal: str, **options: Unpack[SimulateOptions]) -> Sequence[Turn]:
        """Another agent plays a user with this goal until it is done. Gives the turns that it made."""
        __tracebackhide__ = True
        before = len(self.turns)
        require(call(self._loop(), self._simulate(goal, options)))
        return self.turns[before:]

    def expect_judge(self, rubric: str, *, judge: str | None = None) -> None:
        __tracebackhide__ = True
        require(call(self._loop(), self._judge(rubric, judge)))

    def _loop(self) -> BlockingPortal:
        self._dialogue()
        return self._portal


async def run_tests_async(*paths: PathLike, **options: Unpack[RunOptions]) -> Report:
    """What `greenroom test` does, without printing. A bad file raises InputError; a failed test is in the report."""
    folder = Path(options.get("folder") or Path.cwd())
    repeat, mode = options.get("repeat", 1), options.get("mode", "live")
    jobs = options.get("jobs", default_jobs(mode))
    if unknown := options.keys() - RunOptions.__annotations__.keys():
        raise TypeError(f"run_tests takes no option {unknown.pop()!r}")
    if min(jobs, repeat) < 1 or mode not in ("live", "record", "replay"):
        raise InputError('jobs and repeat must be at least 1, and mode one of "live", "record" and "replay".')
    agent, pass_rate, max_cost = options.get("agent") or (), options.get("pass_rate", 1), options.get("max_cost")
    suite.check_gate(pass_rate, max_cost)
    with closing(Workspace(folder)) as workspace:
        files = find_files([folder / path for path in paths] or [folder])
        cases = load_cases(files, workspace.folder, workspace.config.strict().limits.nesting_depth)
        async with local_environment(workspace, mode=mode) as environment:
            columns = await suite.agent_columns(environment, [agent] if isinstance(agent, str) else agent)
            await suite.prepare(environment, cases, columns)
            return await suite.run_plan(environment, plan(cases, columns, repeat, pass_rate), jobs, max_cost)


def run_tests(*paths: PathLike, **options: Unpack[RunOptions]) -> Report:
    """What `greenroom test` does, without printing. A bad file raises InputError; a failed test is in the report."""
    with start_blocking_portal(name="greenroom") as portal:
        return call(portal, run_tests_async(*paths, **options))
