"""The agents that this server has started: their output, Restart and Stop. Only a laptop starts any."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from pydantic import Field

from greenroom.core.agent import Target
from greenroom.core.errors import NotFoundError
from greenroom.core.scope import LOCAL, Scope
from greenroom.core.terminal import printable
from greenroom.core.values import Value
from greenroom.net.network import Network
from greenroom.operations.live.bus import Bus
from greenroom.processes.agent_process import OutputLine
from greenroom.processes.command import Command
from greenroom.processes.hosted_agent import HostedAgent
from greenroom.processes.spares import Spares
from greenroom.processes.started_agents import Started
from greenroom.workspace.linked_agents import LinkedAgents
from greenroom.workspace.workspace import Workspace

if TYPE_CHECKING:
    from greenroom.workspace.stored_ledger import StoredLedger


class ProcessRecord(Value):
    command: str = Field(description="The command, or the name of the callable or agent object.")
    exit_status: int | None = Field(description="Null while it runs; negative for the signal that ended it.")
    stopped: bool = Field(description="The user stopped it. The next message starts it again.")
    output: list[OutputLine] = Field(description="Of a command. What Python prints is in each turn's debug log.")


class OwnTool(Value):
    name: str
    description: str | None = None


class AgentInside(Value):
    started: bool = Field(description="Greenroom starts this agent, so it can keep the agent's tools from running.")
    tools: list[OwnTool] = Field(default_factory=list, description="Those that an agent object declares.")
    advice: str | None = Field(default=None, description="How to have Greenroom start it, if it does not.")
    needs_command: bool = Field(default=False, description="`greenroom run` would start it.")


class AgentProcesses:
    def __init__(self, workspace: Workspace, bus: Bus, network: Callable[[], Network]) -> None:
        self._workspace = workspace
        self._bus = bus
        self.spares = Spares()
        self._linked = LinkedAgents(workspace, network, server_ledger=self._ledger_of, echo=_echo, spares=self.spares)
        self.started = self._linked.started
        self._run_agent_id: str | None = None

    async def run(self, command: str | Sequence[str], folder: str, target: Target | None) -> None:
        """For `greenroom run`. No route can name a command."""
        self._run_agent_id = target.id if target else None
        await self.started.run(command, folder, target)

    async def open(self, target: Target) -> Started | None:
        """Starts an agent that the user has chosen, so that it is ready for the first message. Raises TurnError."""
        started = await self.started.find(target)
        if started and not started.stopped:
            await started.open(target)
        return started

    async def inside(self, scope: Scope, target: Target) -> AgentInside:
        if not scope.is_local:
            return AgentInside(started=False, advice="A team server starts no agent. Run Greenroom on your laptop.")
        if started := await self.started.find(target):
            loaded = started.loaded if isinstance(started, HostedAgent) else None
            return AgentInside(started=True, tools=loaded["tools"] if loaded else [])
        if target.agent.command:
            return AgentInside(started=False, advice="Stop your own copy, and Greenroom starts it with its `command`.")
        advice = "Greenroom can stop them in a Python or Node agent that it starts. Stop the agent, and start it with:"
        return AgentInside(started=False, advice=advice, needs_command=True)

    def record(self, scope: Scope, agent_id: str | None, lines: int) -> ProcessRecord | None:
        """Without an agent, that of `greenroom run`."""
        started = self._find(scope, agent_id)
        if isinstance(started, Command) and (process := started.process):
            status, output = process.exit_status, process.output(lines)
            return ProcessRecord(command=process.command, exit_status=status, stopped=started.stopped, output=output)
        if started is None or isinstance(started, Command):
            return None
        return ProcessRecord(command=started.name, exit_status=None, stopped=started.stopped, output=[])

    async def restart(self, scope: Scope, agent_id: str | None) -> None:
        await self._required(scope, agent_id).restart()

    async def stop(self, scope: Scope, agent_id: str | None) -> None:
        started = self._required(scope, agent_id)
        started.stopped = True
        if isinstance(started, HostedAgent):
            started.forget_spare()
        await started.stop()

    async def close(self) -> None:
        await self.spares.aclose()
        await self._linked.close()

    def ledger(self, team_id: str, agent_id: str | None, target: Target | None) -> "StoredLedger":
        """For steps in the turns of this agent, or with None of any. `target` is the agent that likely sends them."""
        from greenroom.workspace.stored_ledger import StoredLedger

        workspace = self._workspace
        limits = target.agent.limits if target else workspace.config.current().limits

        def announce(conversation_id: str, turn_id: str) -> None:
            self._bus.announce(conversation_id, "steps", turn_id)

        likely, name = (target.id, target.name) if target else (None, None)
        return StoredLedger(
            workspace.database, workspace.vault, team_id, likely, name, limits.trace_bytes, announce, agent_id=agent_id
        )

    def _ledger_of(self, target: Target | None) -> "StoredLedger":
        # The command of `greenroom run` may serve any address.
        is_known = target and target.id != self._run_agent_id
        return self.ledger(LOCAL.team_id, target.id if target and is_known else None, target)

    def _find(self, scope: Scope, agent_id: str | None) -> Started | None:
        if not scope.is_local:
            return None
        return self.started.of(agent_id or self._run_agent_id) or self.started.of(None)

    def _required(self, scope: Scope, agent_id: str | None) -> Started:
        if started := self._find(scope, agent_id):
            return started
        raise NotFoundError("Greenroom did not start this agent. Give it a `command`, or use `greenroom run`.")


def _echo(line: str) -> None:
    sys.stdout.write(f"{printable(line)}\n")
    sys.stdout.flush()
