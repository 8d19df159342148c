"""The requests of one turn: the first, and one more each time Greenroom answers the agent's tool calls itself."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from itertools import pairwise, takewhile

from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext
from greenroom.core.limits import Limits
from greenroom.core.reply import Reply
from greenroom.core.reply.event_writer import EventWriter
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.tools import Mock, find_mock
from greenroom.core.turn import Answer, Turn
from greenroom.core.turn.parts import ToolCallPart
from greenroom.core.turn.recording import is_rerun_question
from greenroom.core.turn.transcript import UNANSWERED, AgentMessage, Message, UserMessage, latest, transcript
from greenroom.engine import earlier
from greenroom.engine.model_mode import advice_for_provider, check_is_model
from greenroom.engine.plan import Plan, open_calls
from greenroom.engine.services import Services
from greenroom.engine.tools.mcp.access import McpAccess
from greenroom.engine.tools.mcp.calls import RealCalls, is_own_pause, refusal, skipped_servers
from greenroom.engine.tools.mcp.pool import Pool
from greenroom.engine.tools.mcp.toolbox import open_toolbox
from greenroom.engine.tools.mocks import check_mocks_can_hold
from greenroom.net.framing import frames_no_deeper_than
from greenroom.processes.started_agents import Started
from greenroom.protocols.adapter import Adapter, Request


class Rounds:
    def __init__(
        self,
        plan: Plan,
        services: Services,
        adapter: Adapter,
        writer: EventWriter,
        reply: Reply,
        so_far: Callable[[], Turn],
        hide: Callable[[str, str], None],
        started: Started | None,
    ) -> None:
        """`hide` is given each secret that becomes known while the turn runs, with its name."""
        self._plan = plan
        self._services = services
        self._adapter = adapter
        self._agent = plan.target.agent
        self._abilities = adapter.abilities_of(self._agent)
        self._writer = writer
        self._reply = reply
        self._so_far = so_far
        self._hide = hide
        self._started = started
        self._limits = self._agent.limits
        self._real: RealCalls | None = None
        self._real_rounds = 0
        self.mocked_rounds = 0

    async def run(self) -> None:
        check_is_model(self._plan.target, self._adapter)
        if not (self._services.mocks_hold_inside or (self._started and self._started.link.reported)):
            check_mocks_can_hold(self._plan.target, self._plan.input.mocks, self._plan.history, self._adapter)
        async with AsyncExitStack() as stack:
            await self._connect_tools(stack)
            request = None if self._reply.pending else await self._first_request()
            while request:
                await self._send(request)
                request = await self._next_request(request) if self._reply.has_calls else None

    async def _connect_tools(self, stack: AsyncExitStack) -> None:
        plan = self._plan
        if not self._agent.mcp:
            return
        if not self._abilities.declares_tools:
            self._reply.log("This protocol takes no tools from the client, so the MCP servers serve Model mode only.")
            return
        # Starting a server takes seconds, which must not pass for the model's.
        step = self._reply.start_step("other", "List MCP tools", request={"servers": list(self._agent.mcp)})
        with self._writer.not_waiting():
            # Without shared access, the servers are connected for this turn alone.
            access = self._services.mcp or McpAccess(Pool(), self._services.network)
            if self._services.mcp is None:
                stack.push_async_callback(access.pool.close)
            opening = open_toolbox(plan.target, access, plan.turn.conversation_id, self._writer, self._hide)
            toolbox = await stack.enter_async_context(opening)
        failures = " ".join(map(str, toolbox.failures.values()))
        self._reply.end_step(step, response={"tools": list(toolbox.tools)}, error=failures or None)
        skipped = skipped_servers(plan.history, plan.input.answers)
        self._real = RealCalls(toolbox, self._reply, self._agent.tools, skipped)
        # Calls that wait for an answer get their own pause, which keeps them open.
        self._real.check_servers(may_pause=not (plan.input.answers and open_calls(plan.parent)))

    async def _send(self, request: Request) -> None:
        _check_length(request.messages, self._limits)
        self._reply.begin_request(to_model=self._abilities.is_model)
        with advice_for_provider(self._plan.target), frames_no_deeper_than(self._limits.nesting_depth):
            await self._adapter.run(request, self._reply)
        self._reply.end_request()

    async def _first_request(self) -> Request | None:
        """None if calls that were paused must wait on."""
        plan, parent = self._plan, self._plan.parent
        pending = parent.pending if parent else []
        answers = plan.answers
        if answers and parent and any(map(is_own_pause, pending)):
            answers = await self._resume(parent)
            if self._reply.pending:
                return None
        elif answers and parent:
            answers = self._with_client_results(answers, parent)
        messages = self._messages(keep_open=frozenset(answer.call_id or "" for answer in answers))
        last = messages[-1] if messages else None
        tools = self._real.offered if self._real else self._agent.tools
        return Request(
            conversation_id=plan.turn.conversation_id,
            earlier=self._agent.messages if self._earlier_fits else (),
            messages=messages,
            message=last if not answers and isinstance(last, UserMessage) else None,
            answers=answers,
            pending=[item for item in pending if not (is_own_pause(item) or is_rerun_question(item))],
            open_calls=open_calls(parent),
            session=self._reply.session_handle,
            sessions=[turn.session for turn in plan.history],
            started=self._started,
            stopped=_stopped_messages(plan),
            fork=plan.fork,
            state=self._reply.agent_state,
            tools=tools if self._abilities.declares_tools else (),
        )

    async def _next_request(self, request: Request) -> Request | None:
        """None unless Greenroom could answer every call that the agent handed over."""
        handed_over = self._handed_over()
        real = [call for call in handed_over if self._is_real(call)]
        await self._mock(handed_over)
        await self._run_real(real)
        waiting = {call.id for call in open_calls(self._so_far())}
        # Only now, since a call that runs or waits for approval must not offer a box for a result typed by hand.
        for call in (call for call in real if call.id not in waiting):
            self._writer.set_part(call.id, left_to_client=True)
        if self._reply.pending or not handed_over or any(call.id in waiting for call in handed_over):
            return None
        messages, ids = self._messages(), {call.id for call in handed_over}
        calls = [part for part in self._so_far().parts if isinstance(part, ToolCallPart) and part.id in ids]
        return replace(
            request,
            messages=messages,
            message=None,
            answers=[_answer(call) for call in calls],
            pending=(),
            open_calls=handed_over,
            session=self._reply.session_handle,
            state=self._reply.agent_state,
            fork=False,
        )

    async def _run_real(self, calls: Sequence[ToolCallPart], approved: frozenset[str] = frozenset()) -> None:
        if not (calls and self._real):
            return
        if self._real_rounds >= self._limits.tool_rounds:
            raise TurnError(
                "limit",
                f"The model still calls tools after the limit of {self._limits.tool_rounds} rounds. "
                "Check that their results give what it needs, or raise limits.tool_rounds.",
            )
        self._real_rounds += 1
        with self._writer.not_waiting():
            await self._real.run(calls, approved)

    async def _resume(self, parent: Turn) -> list[Answer]:
        """Settles the round that paused for the user, and gives all its results. Unanswered pauses stay."""
        given = {answer.call_id: answer for answer in self._plan.input.answers}
        pauses = {item.call_id: item for item in parent.pending}
        calls, allowed = self._plan.resumed_calls, []
        for call in calls:
            self._reply.tool_call(call.call_id)
            answer, pause = given.get(call.call_id), pauses.get(call.call_id)
            if pause is None:
                answer = answer or Answer(error=UNANSWERED)
                self._reply.tool_result(call.call_id, answer.result, error=answer.error, by="user")
            elif answer is None:
                self._reply.pause(pause)
            elif answer.approved and self._real:
                allowed.append(call)
            else:
                self._reply.tool_result(call.call_id, error=refusal(pause), by="user")
        await self._run_real(allowed, frozenset(call.call_id for call in allowed))
        last = self._messages()[-1]
        return [_answer(call) for call in last.calls] if calls and isinstance(last, AgentMessage) else []

    def _with_client_results(self, answers: list[Answer], parent: Turn) -> list[Answer]:
        """Agents want a round's results together: those typed by hand, the mocked ones, and an error for the rest."""
        given = {answer.call_id: answer for answer in answers}
        calls = [part for part in parent.parts if isinstance(part, ToolCallPart) and part.left_to_client]
        for call in (call for call in calls if call.round == calls[-1].round):
            if call.answered:
                answers.append(_answer(call))
                continue
            answer = given.get(call.call_id)
            if answer is None:
                answers.append(answer := Answer(call_id=call.call_id, error=UNANSWERED))
            self._reply.tool_result(call.call_id, answer.result, error=answer.error, by="user")
        return answers

    def _messages(self, keep_open: frozenset[str] = frozenset()) -> list[Message]:
        plan = self._plan
        # Until a tool is called, a turn has nothing to add to its message but the form in which its files go.
        turn = self._so_far() if self._reply.has_calls or plan.input.files else plan.turn
        # In a new session, the plan's answers name other calls than the turn's do.
        turn = turn.model_copy(
            update={"input": plan.input.model_copy(update={"files": turn.input.files or plan.input.files})}
        )
        turns = [*plan.history, turn]
        messages = transcript(turns, plan.documents, keep_open)
        if not (turns[0].input.text or turns[0].input.files):  # It ran the earlier messages, and added none.
            messages = messages[1:]
        before = earlier.translated(self._agent.messages) if self._abilities.is_model and not self._earlier_fits else []
        return [*before, *latest(messages, self._limits.history_messages)]

    @property
    def _earlier_fits(self) -> bool:
        return earlier.fits(self._agent.messages, self._abilities.message_form)

    def _handed_over(self) -> list[ToolCallPart]:
        paused = {item.call_id for item in self._reply.pending}
        handed_over = []
        for call in self._so_far().parts:
            if not isinstance(call, ToolCallPart) or call.left_to_client or call.call_id in paused:
                continue
            if not call.answered and self._abilities.client_tools:
                handed_over.append(call)
                if not self._is_real(call):
                    self._writer.set_part(call.id, left_to_client=True)
            elif call.answered_by in (None, "agent") and (mock := self._mock_for(call)):
                self._writer.set_part(call.id, unused_mock=mock.model_dump(exclude_defaults=True))
        return handed_over

    def _is_real(self, call: ToolCallPart) -> bool:
        return self._real is not None and self._real.handles(call) and not self._mock_for(call)

    def _mock_for(self, call: ToolCallPart) -> Mock | None:
        mocks = self._plan.input.mocks
        if call.name not in mocks:
            return None
        # A `when` may have been copied from the page, which shows the arguments masked.
        return find_mock(mocks, call.name, call.arguments, Redactor.for_target(self._plan.target).value(call.arguments))

    async def _mock(self, calls: Sequence[ToolCallPart]) -> None:
        mocked = [(call, mock) for call in calls if (mock := self._mock_for(call))]
        if not mocked:
            return
        if self.mocked_rounds >= self._limits.mock_rounds:
            raise TurnError(
                "limit",
                f"The agent still calls tools after the limit of {self._limits.mock_rounds} rounds of mocked results. "
                "Check that the mock gives what it needs, or raise limits.mock_rounds.",
            )
        self.mocked_rounds += 1
        waited_ms = 0.0
        with self._writer.not_waiting():
            # Parallel calls wait side by side, as real ones would.
            for call, mock in sorted(mocked, key=lambda pair: pair[1].delay_ms):
                await asyncio.sleep((mock.delay_ms - waited_ms) / 1000)
                waited_ms = mock.delay_ms
                self._reply.tool_result(call.call_id, mock.result, error=mock.error, by="mock")


def _stopped_messages(plan: Plan) -> list[Message]:
    unfinished = takewhile(lambda turn: turn.status in ("cancelled", "failed"), reversed(plan.history))
    return transcript([turn for turn in unfinished if turn.status == "cancelled"][::-1], plan.documents)


def _answer(call: ToolCallPart) -> Answer:
    result = None if call.result is None else jsontext.parse_or_text(call.result)
    return Answer(call_id=call.call_id, result=result, error=call.error)


def _check_length(messages: Sequence[Message], limits: Limits) -> None:
    # The rounds of one reply are one message to the user.
    rounds = sum(isinstance(a, AgentMessage) and isinstance(b, AgentMessage) for a, b in pairwise(messages))
    if len(messages) - rounds > limits.conversation_messages:
        raise _too_long(f"{limits.conversation_messages:,} messages", "conversation_messages")
    if sum(map(_characters, messages)) > limits.conversation_chars:
        raise _too_long(f"{limits.conversation_chars:,} characters", "conversation_chars")


def _characters(message: Message) -> int:
    if isinstance(message, UserMessage):
        return len(message.text)
    return len(message.text) + sum(len(call.text) + len(call.outcome) for call in message.calls)


def _too_long(limit: str, setting: str) -> TurnError:
    return TurnError(
        "limit",
        f"The conversation has passed the limit of {limit}, so it was not sent. Start a new chat, raise "
        f"limits.{setting}, or set limits.history_messages to send only the latest messages.",
    )
