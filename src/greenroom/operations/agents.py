"""What is at an agent's address: whether it answers, in which protocol, and with which models and tools."""

import asyncio
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import Field

from greenroom.core.errors import InputError, TurnError
from greenroom.core.scope import Scope
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.values import Value
from greenroom.engine.tools.mcp.access import load_sdk
from greenroom.net.transport import Transport
from greenroom.operations.group import OperationGroup
from greenroom.operations.networks import Networks
from greenroom.operations.tool_servers import ToolServers
from greenroom.processes.command import Command
from greenroom.processes.hosted_agent import HostedAgent, LoadError
from greenroom.protocols import detection, registry
from greenroom.protocols.adapter import Abilities
from greenroom.protocols.detection import Detection
from greenroom.workspace.agents.conversation_target import model_mode_target, tools_target
from greenroom.workspace.provider_presets import OWN_ADDRESS, PRESETS

_LISTING_S = 20
_STOPPED = "The agent is stopped. The next message starts it again."


class Protocol(Value):
    name: str
    label: str
    abilities: Abilities


class AgentStatus(Value):
    state: Literal["connected", "disconnected"]
    message: str | None = Field(default=None, description="Why it is disconnected.")
    log: str | None = Field(default=None, description="Of an agent that cannot be imported: its traceback.")
    python: str | None = Field(default=None, description="The object or callable that serves it now.")
    process: Literal["starting", "running", "stopped", "failed"] | None = Field(
        default=None, description="Null unless Greenroom starts this agent."
    )
    protocol: Protocol | None = Field(default=None, description="The one that is set, or else the one detected.")
    detection: Detection | None = Field(default=None, description="What the probes found.")


@dataclass
class Agents(OperationGroup):
    """`Directory` lists, adds and changes agents."""

    networks: Networks

    async def status(self, scope: Scope, agent_id: str, fresh: bool = False) -> AgentStatus:
        entry = await self.database.read(self.directory.find, scope, agent_id)
        try:
            target = await self.database.read(self.directory.target, scope, entry)
        except InputError as error:
            return AgentStatus(state="disconnected", message=str(error))
        down = AgentStatus(state="disconnected", python=target.agent.python)
        try:
            started = await self.networks.processes.open(target) if scope.is_local else None
        except TurnError as error:
            mask, log = Redactor.for_target(target).text, error.log if isinstance(error, LoadError) else ""
            return down.model_copy(
                update={"message": mask(error.message), "log": mask(log) or None, "process": "failed"}
            )
        if started and started.stopped:
            return down.model_copy(update={"message": _STOPPED, "process": "stopped"})
        if isinstance(started, HostedAgent):
            target = replace(target, agent=target.agent.with_changes(preset=started.framework))
        network = self.networks.reaching(scope, target.agent)
        connection = await detection.check_connection(target, network)
        name, found = detection.named_protocol(target), None
        if name == "demo":
            adapter = registry.adapter_class(name)(target, Transport(network, target.agent))
            found = Detection(protocol=name, match=await adapter.probe())
        elif connection.state == "connected" and not target.agent.python:
            found = await detection.detect(target, network, fresh=fresh)
            name = found.protocol or name
        protocol = None
        if name:
            named = registry.adapter_class(name)
            protocol = Protocol(name=name, label=named.label, abilities=named.abilities_of(target.agent))
        process: Literal["starting", "running", "failed"] | None = "running" if started else None
        if isinstance(started, Command) and connection.state == "disconnected":
            process = "starting" if started.is_running else "failed"
        return AgentStatus(
            state=connection.state,
            message=connection.message,
            python=target.agent.python,
            process=process,
            protocol=protocol,
            detection=found,
        )

    async def models(self, scope: Scope, agent_id: str, provider: str | None = None) -> list[str]:
        from greenroom.engine.model_mode import model_names

        if scope.role == "viewer" and provider not in (None, OWN_ADDRESS, *PRESETS):
            return []  # A viewer may not make the server call an address of their choice.
        directory = self.directory
        target = await self.database.read(
            lambda c: model_mode_target(c, scope, directory, directory.find(c, scope, agent_id), {"provider": provider})
        )
        network = self.networks.reaching(scope, target.agent)
        try:
            return await asyncio.wait_for(model_names(target, network), _LISTING_S)
        except TimeoutError:
            raise TurnError("timeout", f"No list of models came in {_LISTING_S} s. Type the model's name.") from None
        except TurnError as error:
            raise TurnError(error.kind, Redactor.for_target(target).text(error.message)) from None

    async def tool_servers(self, scope: Scope, agent_id: str) -> ToolServers:
        target = await self.database.read(tools_target, scope, self.directory, agent_id)
        if target.agent.mcp:
            await load_sdk()
        return ToolServers(target, self.networks.mcp_access(scope, target.tools_runner))
