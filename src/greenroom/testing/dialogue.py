"""One conversation of a test, a step at a time. Test files and the Python API both come through here."""

import asyncio
import mimetypes
from collections.abc import Sequence
from pathlib import Path

from greenroom.core import jsontext
from greenroom.core.agent import Target
from greenroom.core.errors import InputError
from greenroom.core.tools import Mocks
from greenroom.core.transcript import Document
from greenroom.core.turn import Answer, Turn
from greenroom.core.values import new_id
from greenroom.engine.conversation import Conversation
from greenroom.engine.plan import NewMessage, waiting_ids
from greenroom.testing import checks, judge
from greenroom.testing.patterns import UncheckableError
from greenroom.testing.results import Check
from greenroom.testing.stage import Observer, Stage
from greenroom.testing.steps import (
    CallAnswer,
    ExpectJudge,
    ExpectText,
    InlineFile,
    SendAnswer,
    Sending,
    SendUserMessage,
    Step,
)
from greenroom.testing.traced_calls import with_traced_calls


class Dialogue:
    def __init__(self, stage: Stage, target: Target, observer: Observer, mocks: Mocks, folder: Path | None) -> None:
        #: With the steps and tool calls that only tracing saw.
        self.turns: list[Turn] = []
        self._stage = stage
        self._observer = observer
        self._mocks = mocks
        self._folder = folder
        self._conversation = Conversation(target, stage.services(target))

    async def send(self, step: Sending, *, may_fail: bool) -> Check:
        if isinstance(step, SendAnswer) and not (self.turns and waiting_ids(self._conversation.turns[-1])):
            reply = self.turns[-1].text if self.turns else ""
            return checks.failed("The agent waits for no answer.", "a pause or an open call", reply or "(no text)")
        try:
            message = await self._message(step) if isinstance(step, SendUserMessage) else self._answer(step)
            mocked = message.model_copy(update={"mocks": {**self._mocks, **step.mocks}})
            turn = with_traced_calls(await self._observer.send(self._conversation, mocked))
        except _NotWaitingError as error:
            return error.check
        except InputError as error:
            return Check(status="error", message=str(error))
        self.turns.append(turn)
        if problem := self._observer.problem(turn):
            return problem
        if turn.status == "cancelled" or (turn.error and not may_fail):
            return Check(status="error", message=turn.error.message if turn.error else "The turn was stopped.")
        ran = dict.fromkeys(
            part.name for part in turn.parts if part.kind == "tool_call" and part.unused_mock is not None
        )
        return Check(message=f"Mock not applied, as the tool ran inside the agent: {', '.join(ran)}." if ran else None)

    def check(self, step: Step) -> Check:
        """For any assertion but the judge's."""
        try:
            return checks.check(step, self.turns[-1])
        except UncheckableError as error:
            return Check(status="error", message=str(error))

    async def expect(self, step: Step) -> Check:
        if isinstance(step, ExpectText) and not step.matches:
            return self.check(step)
        if not isinstance(step, ExpectJudge):
            # A pattern may take seconds, and other turns must stream on meanwhile.
            return await asyncio.to_thread(self.check, step)
        try:
            return judge.verdict(await self._ask_judge(step), step.rubric, self.turns[-1].text)
        except (UncheckableError, InputError) as error:
            return Check(status="error", message=str(error))

    async def _ask_judge(self, step: ExpectJudge) -> str:
        verdicts, reply = self._observer.verdicts, self.turns[-1].text
        if verdicts and verdicts.replaying:
            if (answer := verdicts.find(step.rubric, reply)) is None:
                raise UncheckableError(f"{verdicts.path.name} has no verdict on this rubric and reply. Run --record.")
            return answer
        target = await self._stage.judge(step.judge)
        turn = await Conversation(target, self._stage.services(target)).send(judge.question(step.rubric, self.turns))
        if turn.error:
            raise UncheckableError(f'The judge "{target.name}" failed: {turn.error.message}')
        if verdicts:
            verdicts.add(step.rubric, reply, turn.text)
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

            return (await read_documents(self._stage.workspace, [self._stage.file(self._folder, file)], limits))[0]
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
