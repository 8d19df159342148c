"""The requests of one turn: the first, and one more each time Greenroom answers the agent's tool calls itself."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace

from greenroom.core import jsontext
from greenroom.core.errors import TurnError
from greenroom.core.parts import ToolCallPart
from greenroom.core.reply import Reply
from greenroom.core.reply.outlet import Outlet
from greenroom.core.tools import Mock, find_mock
from greenroom.core.transcript import UNANSWERED, Message, UserMessage, latest, transcript
from greenroom.core.turn import Answer, Turn
from greenroom.engine.length import check_length
from greenroom.engine.plan import Plan, open_calls
from greenroom.engine.services import Services
from greenroom.protocols.adapter import Adapter, Request


class Rounds:
    def __init__(
        self,
        plan: Plan,
        services: Services,
        adapter: Adapter,
        outlet: Outlet,
        reply: Reply,
        so_far: Callable[[], Turn],
        hide: Callable[[str, str], None] = lambda *_: None,
    ) -> None:
        self._plan = plan
        self._services = services
        self._adapter = adapter
        self._abilities = adapter.abilities_of(plan.target.agent)
        self._outlet = outlet
        self._reply = reply
        self._so_far = so_far
        self._limits = plan.target.agent.limits
        self.mocked_rounds = 0

    async def run(self) -> None:
        request = self._first_request()
        while True:
            check_length(request.messages, self._limits)
            self._reply.begin_request()
            await self._adapter.run(request, self._reply)
            self._reply.end_request()
            handed_over = self._handed_over()
            answers = await self._mock(handed_over)
            if self._reply.pending or not answers or len(answers) < len(handed_over):
                return
            request = replace(
                request,
                messages=self._messages(),
                message=None,
                answers=answers,
                pending=(),
                open_calls=handed_over,
                session=self._reply.session_handle,
                state=self._so_far().state,
                fork=False,
            )

    def _first_request(self) -> Request:
        plan, parent = self._plan, self._plan.parent
        waiting = open_calls(parent)
        answers = list(plan.input.answers)
        if answers and parent:
            answers = self._with_client_results(answers, parent)
        messages = self._messages(keep_open=frozenset(answer.call_id or "" for answer in answers))
        return Request(
            conversation_id=plan.turn.conversation_id,
            messages=messages,
            message=messages[-1] if not answers and isinstance(messages[-1], UserMessage) else None,
            answers=answers,
            pending=parent.pending if parent else (),
            open_calls=waiting,
            session=self._reply.session_handle,
            fork=plan.fork,
            state=self._so_far().state,
            tools=plan.target.agent.tools if self._abilities.declares_tools else (),
        )

    def _with_client_results(self, answers: list[Answer], parent: Turn) -> list[Answer]:
        """Agents want a round's results together: those typed by hand, the mocked ones, and an error for the rest."""
        given = {answer.call_id: answer for answer in answers}
        calls = [part for part in parent.parts if isinstance(part, ToolCallPart) and part.left_to_client]
        for call in (call for call in calls if call.round == calls[-1].round):
            if call.answered:
                result = None if call.result is None else jsontext.parse_or_text(call.result)
                answers.append(Answer(call_id=call.call_id, result=result, error=call.error))
                continue
            answer = given.get(call.call_id)
            if answer is None:
                answers.append(answer := Answer(call_id=call.call_id, error=UNANSWERED))
            self._reply.tool_result(call.call_id, answer.result, error=answer.error, by="user")
        return answers

    def _messages(self, keep_open: frozenset[str] = frozenset()) -> list[Message]:
        plan, turn = self._plan, self._so_far()
        # The stored input has its secrets removed; the agent gets what the user wrote.
        turn = turn.model_copy(update={"input": plan.input.model_copy(update={"files": turn.input.files})})
        return latest(transcript([*plan.history, turn], plan.documents, keep_open), self._limits.history_messages)

    def _handed_over(self) -> list[ToolCallPart]:
        paused = {item.call_id for item in self._reply.pending}
        handed_over = []
        for call in self._so_far().parts:
            if not isinstance(call, ToolCallPart) or call.left_to_client or call.call_id in paused:
                continue
            if not call.answered and self._abilities.client_tools:
                self._outlet.set_part(call.id, left_to_client=True)
                handed_over.append(call)
            elif call.answered_by in (None, "agent") and (mock := self._mock_for(call)):
                self._outlet.set_part(call.id, unused_mock=mock.model_dump(exclude_defaults=True))
        return handed_over

    def _mock_for(self, call: ToolCallPart) -> Mock | None:
        return find_mock(self._plan.input.mocks, call.name, call.arguments)

    async def _mock(self, calls: Sequence[ToolCallPart]) -> list[Answer]:
        mocked = [(call, mock) for call in calls if (mock := self._mock_for(call))]
        if not mocked:
            return []
        if self.mocked_rounds >= self._limits.mock_rounds:
            raise TurnError(
                "limit",
                f"The agent still calls tools after the limit of {self._limits.mock_rounds} rounds of mocked results. "
                "Check that the mock gives what it needs, or raise limits.mock_rounds.",
            )
        self.mocked_rounds += 1
        waited_ms = 0.0
        with self._outlet.not_waiting():
            # Parallel calls wait side by side, as real ones would.
            for call, mock in sorted(mocked, key=lambda pair: pair[1].delay_ms):
                await asyncio.sleep((mock.delay_ms - waited_ms) / 1000)
                waited_ms = mock.delay_ms
                self._reply.tool_result(call.call_id, mock.result, error=mock.error, by="mock")
        return [Answer(call_id=call.call_id, result=mock.result, error=mock.error) for call, mock in mocked]
