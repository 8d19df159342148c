"""Where tests run. The command line and the server each supply their own agents, network and tracing."""

from abc import ABC, abstractmethod
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from greenroom.core.agent import Target
from greenroom.core.errors import InputError
from greenroom.core.turn import Turn
from greenroom.engine.conversation import Conversation
from greenroom.engine.plan import NewMessage
from greenroom.engine.services import Services
from greenroom.testing.case import Case, CaseSettings
from greenroom.testing.results import Check
from greenroom.testing.steps import ExpectJudge
from greenroom.testing.verdicts import Verdicts
from greenroom.workspace.workspace import Workspace


class Observer:
    """Follows the turns of one test. This one adds nothing to what the protocol says."""

    #: Set while recording or replaying.
    verdicts: Verdicts | None = None

    async def send(self, conversation: Conversation, message: NewMessage) -> Turn:
        return await conversation.send(message)

    def problem(self, turn: Turn) -> Check | None:
        """What is wrong with the turn, that the turn itself does not tell."""
        return None

    def finish(self) -> str | None:
        """Called after the last step. Returns what went wrong, if anything did."""
        return None


class Stage(ABC):
    workspace: Workspace

    @abstractmethod
    async def target(self, settings: CaseSettings) -> Target:
        """Raises InputError."""

    @abstractmethod
    async def judge(self, name: str | None) -> Target:
        """None means the configured one. Raises InputError."""

    @abstractmethod
    def services(self, target: Target) -> Services: ...

    @abstractmethod
    def observing(self, case: Case | None, target: Target) -> AbstractAsyncContextManager[Observer]: ...

    def needs_judges(self) -> bool:
        return True

    def file(self, folder: Path | None, path: str) -> Path:
        """A file that a message attaches. Raises InputError."""
        found = (folder or self.workspace.folder) / path
        if "\0" in path or not found.is_file():
            raise InputError(f'the file "{path}" does not exist. Its path starts at the folder of the test.')
        return found

    async def check(self, case: Case) -> Target:
        """Finds what would keep the test from running, and names its line. Raises InputError."""
        at: tuple[str | int, ...] = ("agent",)
        try:
            target = await self.target(case.settings)
            for index, path in case.local_files():
                at = ("steps", index)
                self.file(case.file and case.file.parent, path)
            for index, step in enumerate(case.steps):
                if isinstance(step, ExpectJudge) and self.needs_judges():
                    at = ("steps", index)
                    await self.judge(step.judge)
        except InputError as error:
            raise case.error(at, str(error)) from None
        return target

    def judge_name(self, name: str | None) -> str:
        if found := name or self.workspace.config.current().judge:
            return found
        raise InputError('no judge is set. Add "judge: NAME" to greenroom.yaml, or to this step.')
