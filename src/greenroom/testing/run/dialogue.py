"""One conversation of a test, a step at a time. Test files and the Python API both come through here."""

import asyncio
import mimetypes
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from greenroom.core.agent import Target
from greenroom.core.errors import InputError, TurnError
from greenroom.core.json import jsontext
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.tools import Mocks
from greenroom.core.turn import Answer, Turn
from greenroom.core.turn.transcript import Document
from greenroom.core.values import new_id
from greenroom.engine.conversation import Conversation
from greenroom.engine.notices import LEFT_OUT
from greenroom.engine.plan import NewMessage, waiting_ids
from greenroom.engine.tools.mocks import mock_failure
from greenroom.processes.command import Command
from greenroom.testing import simulated_user
from greenroom.testing.assertions import checks, judge, several_turns
from greenroom.testing.format.patterns import UncheckableError
from greenroom.testing.format.steps import (
    CallAnswer,
    ExpectJudge,
    ExpectText,
    InlineFile,
    SendAnswer,
    Sending,
    SendUserMessage,
    SimulateUser,
    Step,
)
from greenroom.testing.results import Check
from greenroom.testing.run.environment import RunEnvironment
from greenroom.testing.run.traced_turn import traced_turn
from greenroom.workspace.linked_agents import RELAY_EVERY_S

if TYPE_CHECKING:
    from greenroom.testing.assertions.verdicts import Verdicts
    from greenroom.testing.run.watch import Watch

_LOG_LINES = 200
_CRASHED = "The agent crashed during this test. It is started again for the next one."


class Dialogue:
    """Assertions see real values. All that it gives out is masked."""

    def __init__(
        self,
        environment: RunEnvironment,
        target: Target,
        watch: "Watch | None",
        mocks: Mocks,
        folder: Path | None,
        verdicts: "Verdicts | None" = None,
    ) -> None:
        #: With the steps and tool calls that only tracing saw.
        self.turns: list[Turn] = []
        self.judge_turns: list[Turn] = []
        self.simulator_turns: list[Turn] = []
        #: The turns that assertions are about, unmasked: the latest, or all that a simulated user just made.
        self._checked: list[Turn] = []
        self._is_simulated = False
        self._simulator_answers = 0
        self.redactor = Redactor.for_target(target)
        self._environment = environment
        self._watch = watch
        self._verdicts = verdicts
        self._mocks = mocks
        self._folder = folder
        self._crashed = False
        self._conversation = Conversation(target, environment.services(target, watch, is_tested=True))

    def switch_to(self, target: Target) -> None:
        """The same conversation goes on with other settings."""
        self._conversation.switch_to(target, self._environment.services(target, self._watch, is_tested=True))

    async def send(self, step: Sending, *, may_fail: bool) -> Check:
        self._is_simulated = isinstance(step, SimulateUser)
        try:
            if isinstance(step, SimulateUser):
                return self._masked(await self._simulate(step, may_fail))
            return self._masked(await self._send(step, may_fail))
        except _NotWaitingError as error:
            return self._masked(error.check)
        except InputError as error:
            return self._masked(Check(status="error", message=str(error)))

    def check(self, step: Step) -> Check:
        """For any assertion but the judge's."""
        assert self._checked
        try:
            return self._masked(several_turns.check(step, self._checked))
        except UncheckableError as error:
            return self._masked(Check(status="error", message=str(error)))

    async def expect(self, step: Step) -> Check:
        if isinstance(step, ExpectText) and not step.matches:
            return self.check(step)
        if not isinstance(step, ExpectJudge):
            # A pattern may take seconds, and other turns must stream on meanwhile.
            return await asyncio.to_thread(self.check, step)
        try:
            earlier = [turn.text for turn in self.turns[:-1]] if self._is_simulated else []
            return self._masked(judge.verdict(await self._ask_judge(step), step.rubric, self.turns[-1].text, earlier))
        except (UncheckableError, InputError, TurnError) as error:
            return self._masked(Check(status="error", message=str(error)))

    def _masked(self, check: Check) -> Check:
        texts = {name: self.redactor.text(value) for name, value in check if name != "status" and type(value) is str}
        return check.model_copy(update=texts) if texts else check

    async def log(self) -> str | None:
        """The agent's tracebacks and what it printed while this conversation ran."""
        lines = [part.text.rstrip() for turn in self.turns for part in turn.parts if part.kind == "log"]
        of_tools = ((step.attributes or {}).get("traceback") for turn in self.turns for step in turn.steps)
        lines += [text.rstrip() for text in of_tools if isinstance(text, str)]
        if (watch := self._watch) and watch.agent.has_output:
            # A server often prints a traceback only after it has answered.
            await watch.wait_until(lambda: False, 3 * RELAY_EVERY_S)
            ended = started.exit_report() if isinstance(started := watch.agent.started, Command) else None
            lines += [ended] if ended else watch.output
        return self.redactor.text("\n".join(lines[-_LOG_LINES:])) or None

    async def _send(self, step: SendUserMessage | SendAnswer, may_fail: bool) -> Check:
        if isinstance(step, SendAnswer) and not (self.turns and waiting_ids(self._conversation.turns[-1])):
            reply = self.turns[-1].text if self.turns else ""
            return checks.failed("The agent waits for no answer.", "a pause or an open call", reply or "(no text)")
        message = await self._message(step) if isinstance(step, SendUserMessage) else self._answer(step)
        return await self._take_turn(step, message, may_fail)

    async def _simulate(self, step: SimulateUser, may_fail: bool) -> Check:
        withheld: dict[str, None] = {}
        sent, check = 0, checks.PASSED
        while True:
            answer = await self._ask_simulator(step, sent)
            move = simulated_user.move(step, answer, self.turns[-1] if self.turns else None, sent)
            if move.message is None:
                break
            if sent == step.max_turns:
                message = f"The simulated user was not done within max_turns, which is {sent}."
                check = checks.failed(message, "[DONE]", answer)
                break
            withheld |= dict.fromkeys(move.withheld)
            check = await self._take_turn(step, move.message, may_fail, continues=sent > 0)
            sent += 1
            if check.status != "passed" or self.turns[-1].error:
                break
        if not withheld:
            return check
        note = f'It was not allowed to approve {", ".join(withheld)}, and declined. List such a tool under "approve".'
        return check.model_copy(update={"message": f"{check.message or 'The simulated user is done.'} {note}"})

    async def _ask_simulator(self, step: SimulateUser, sent: int) -> str:
        """Its answers are recorded among the judge's, by their number, its role and the reply that each follows."""
        self._simulator_answers += 1
        verdicts, reply = self._verdicts, simulated_user.shown_reply(self.turns[-1]) if self.turns else ""
        role = self.redactor.text(f"simulate_user {self._simulator_answers}: {step.goal} ({step.persona or 'anyone'})")
        if verdicts and verdicts.replaying:
            if (answer := verdicts.find(role, reply)) is None:
                raise InputError(
                    f"{verdicts.path.name} has no simulated message for this goal, persona and reply. Run --record."
                )
            return answer
        try:
            target = await self._environment.simulator(step.simulator)
        except TurnError as error:
            raise InputError(f"The simulated user did not start: {error.message}") from None
        question = self.redactor.text(simulated_user.question(step, self.turns, sent))
        turn = await Conversation(target, self._environment.services(target)).send(question)
        self.simulator_turns.append(turn)
        answer = simulated_user.answer_of(target.name, turn)
        if verdicts:
            verdicts.add(role, reply, self.redactor.text(answer))
        return answer

    async def _take_turn(self, step: Sending, message: NewMessage, may_fail: bool, *, continues: bool = False) -> Check:
        mocks = {**self._mocks, **step.mocks}
        turn = await self._run(message.model_copy(update={"mocks": mocks}), may_fail)
        self._checked = [*self._checked, turn] if continues else [turn]
        if self._crashed:
            return Check(status="error", message=f"{turn.error.message} {_CRASHED}" if turn.error else _CRASHED)
        if self._watch:
            from greenroom.testing.run.recorded import mismatch

            if differs := mismatch(self._watch):
                return differs
        if turn.status == "cancelled" or (turn.error and not may_fail):
            return Check(status="error", message=turn.error.message if turn.error else "The turn was stopped.")
        down = next((gap.message for gap in turn.gaps if gap.cause == "server_down"), None)
        if problem := down or mock_failure(turn, mocks):
            return Check(status="error", message=problem)
        left_out = " ".join(notice for notice in self.turns[-1].notices if notice.startswith(LEFT_OUT))
        return Check(status="passed", message=left_out) if left_out else checks.PASSED

    async def _run(self, message: NewMessage, may_fail: bool) -> Turn:
        """Gives the turn unmasked."""
        run = self._conversation.prepare(message)
        if run.patience:
            run.patience.retries = not may_fail
        turn, unmasked = map(run.without_waits, await traced_turn(self._conversation, run, self._watch))
        # A command that was started again has lost the conversation so far.
        is_command = self._watch and isinstance(self._watch.agent.started, Command)
        earlier = {each.process_id for each in self.turns if is_command and turn.process_id} - {None, turn.process_id}
        self._crashed = run.crashed or bool(earlier)
        self.redactor = run.redactor
        self.turns.append(turn)
        return unmasked

    async def _ask_judge(self, step: ExpectJudge) -> str:
        verdicts, rubric, reply = self._verdicts, self.redactor.text(step.rubric), self.turns[-1].text
        if verdicts and verdicts.replaying:
            if (answer := verdicts.find(rubric, reply)) is None:
                raise UncheckableError(f"{verdicts.path.name} has no verdict on this rubric and reply. Run --record.")
            return answer
        target = await self._environment.judge(step.judge)
        conversation = Conversation(target, self._environment.services(target))
        turn = await conversation.send(judge.question(step.rubric, self.turns, whole=self._is_simulated))
        self.judge_turns.append(turn)
        if turn.error:
            raise UncheckableError(f'The judge "{target.name}" failed: {turn.error.message}')
        if verdicts:
            verdicts.add(rubric, reply, self.redactor.text(turn.text))
        return turn.text

    async def _message(self, step: SendUserMessage) -> NewMessage:
        for file in step.files:
            self._conversation.documents.append(await self._document(file))
        if step.json_input is not None:
            return NewMessage(text=jsontext.dumps(step.json_input), is_json=True)
        return NewMessage(text=step.text, is_json=False) if step.plain else NewMessage(text=step.text)

    async def _document(self, file: str | InlineFile) -> Document:
        limits = self._conversation.target.agent.limits
        if isinstance(file, str):
            from greenroom.workspace.local_files import read_documents

            return (
                await read_documents(self._environment.workspace, [self._environment.file(self._folder, file)], limits)
            )[0]
        data = file.data
        if len(data) > limits.attachment_bytes:
            raise InputError(f'"{file.name}" is too large. Use a smaller file, or raise limits.attachment_bytes.')
        guessed = "text/plain" if file.base64 is None else mimetypes.guess_type(file.name)[0]
        return Document(new_id(), file.name, file.media_type or guessed or "application/octet-stream", data, file.text)

    def _answer(self, step: SendAnswer) -> NewMessage:
        parent = self._conversation.turns[-1]
        if step.calls:
            return NewMessage(text=step.text, answers=_addressed(step.calls, parent))
        if not parent.pending:
            return NewMessage(answers=[Answer(result=jsontext.parse_or_text(step.text))])
        return NewMessage(text=step.text)


class _NotWaitingError(Exception):
    def __init__(self, check: Check) -> None:
        self.check = check


def _addressed(answers: Sequence[CallAnswer], parent: Turn) -> list[Answer]:
    """Call ids differ from run to run, so each answer goes to the first call of its tool that still waits."""
    names: dict[str | None, str] = {call.id: call.name for call in parent.tool_calls}
    waiting = list(dict.fromkeys(waiting_ids(parent)))
    actual = ", ".join(names.get(call_id, "a pause") for call_id in waiting)
    addressed = []
    for answer in answers:
        if not (fitting := [call_id for call_id in waiting if answer.tool in (None, names.get(call_id))]):
            tool = answer.tool or "another call"
            raise _NotWaitingError(checks.failed(f"The agent does not wait for an answer to {tool}.", tool, actual))
        waiting.remove(fitting[0])
        addressed.append(Answer(call_id=fitting[0], **answer.model_dump(exclude={"tool"})))
    return addressed
