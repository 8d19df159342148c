"""Builds every group of operations from what it depends on, and starts and stops their background work."""

from functools import cached_property
from typing import TYPE_CHECKING

from greenroom.core.errors import StorageError
from greenroom.operations.agents import Agents
from greenroom.operations.conversations import Conversations
from greenroom.operations.credits import UnstoredCharges
from greenroom.operations.held_conversations import HeldConversations
from greenroom.operations.live.bus import Bus
from greenroom.operations.live.presence import Presence
from greenroom.operations.live.running import RunningTurns
from greenroom.operations.networks import Networks
from greenroom.operations.one_shot import OneShots
from greenroom.operations.providers import Providers
from greenroom.operations.runners.switchboard import Switchboard
from greenroom.operations.tasks import Tasks, log
from greenroom.operations.team_mode import TeamMode
from greenroom.operations.turns import Turns
from greenroom.operations.upkeep import Upkeep
from greenroom.workspace.agents.directory import Directory

if TYPE_CHECKING:
    from greenroom.operations.attachments.attachments import Attachments
    from greenroom.operations.attachments.extraction import Extractions
    from greenroom.operations.exports.exporting import Exports
    from greenroom.operations.exports.importing import Imports
    from greenroom.operations.inspection.inspection import Inspection
    from greenroom.operations.tests.execution import RunExecutor
    from greenroom.operations.tests.runs import SuiteRuns
    from greenroom.operations.tests.saved import SavedTests
    from greenroom.operations.tests.tables import SavedTables


class Operations:
    """Several may exist at once, in one process or in many. Whoever opened the workspace closes it after `stop`."""

    def __init__(self, directory: Directory) -> None:
        self.directory = directory
        self.workspace = workspace = directory.workspace
        self.database = workspace.database
        self.tasks = Tasks()
        self.bus = Bus(self.database)
        self.team_mode = TeamMode(workspace)
        self.switchboard = Switchboard(workspace, self.bus)
        self.networks = Networks(workspace, self.team_mode, self.switchboard, self.bus)
        self.agent_processes = self.networks.processes
        self._presence = Presence(workspace)
        self._charges = UnstoredCharges(self.database, self._presence, self.team_mode)
        self._upkeep = Upkeep(directory, self._presence)
        self.running = RunningTurns(workspace, self.tasks, self.bus, self._presence)
        self.agents = Agents(directory, self.networks)
        self.providers = Providers(directory)
        self.conversations = Conversations(directory, self.running)
        self.held_conversations = HeldConversations(directory, self.networks)
        self.turns = Turns(directory, self.running, self.networks)
        self.one_shots = OneShots(directory, self.networks, self._charges)

    async def start(self, *, test_runs: int = 0, upkeep: bool = True) -> None:
        """`test_runs` is how many queued runs to take at once. Without `upkeep`, another process does the chores."""
        try:
            await self.running.reap()
            await self._upkeep.end_orphaned_test_runs()
        except StorageError as error:  # A full disk must not keep anyone from reading their history.
            log.warning("What a stopped server left running was not ended. %s", error)
        self.bus.start(self.tasks)
        self.switchboard.mail.start(self.tasks)
        self.running.start()
        if upkeep:
            self._upkeep.start(self.tasks)
            self.tasks.spawn(self._charges.keep_returning_lost_credits())
        if test_runs and not self.database.is_sqlite:
            self.tasks.spawn(self.run_executor.queue().work(test_runs))

    async def stop(self) -> None:
        """Turns that still run are saved as interrupted."""
        await self.running.close()
        await self._upkeep.stop()
        await self.tasks.cancel_all()
        await self.networks.close()
        self._presence.close()

    # These groups need libraries for documents and tests, which are slow to import.

    @cached_property
    def attachments(self) -> "Attachments":
        from greenroom.operations.attachments.attachments import Attachments

        return Attachments(self.directory, self._extractions)

    @cached_property
    def exports(self) -> "Exports":
        from greenroom.operations.exports.exporting import Exports

        return Exports(self.directory, self.running)

    @cached_property
    def imports(self) -> "Imports":
        from greenroom.operations.exports.importing import Imports

        return Imports(self.directory, self._extractions)

    @cached_property
    def inspection(self) -> "Inspection":
        from greenroom.operations.inspection.inspection import Inspection

        return Inspection(self.directory, self.running, lambda *which: self.test_runs.result(*which))

    @cached_property
    def tests(self) -> "SavedTests":
        from greenroom.operations.tests.saved import SavedTests

        return SavedTests(self.directory, self.exports)

    @cached_property
    def tables(self) -> "SavedTables":
        from greenroom.operations.tests.tables import SavedTables

        return SavedTables(self.directory, self.tests)

    @cached_property
    def test_runs(self) -> "SuiteRuns":
        from greenroom.operations.tests.grid import RunGrids
        from greenroom.operations.tests.runs import SuiteRuns

        return SuiteRuns(self.directory, self.tests, self.run_executor, RunGrids(self.directory), self._presence)

    @cached_property
    def run_executor(self) -> "RunExecutor":
        from greenroom.operations.tests.execution import RunExecutor

        return RunExecutor(self.directory, self.tests, self.networks, self.tasks)

    @cached_property
    def _extractions(self) -> "Extractions":
        from greenroom.operations.attachments.extraction import Extractions

        return Extractions(self.workspace, self.tasks, self.bus)
