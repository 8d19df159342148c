from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field
from starlette.types import Receive, Scope, Send

from greenroom.core.turn import Step
from greenroom.core.values import Value
from greenroom.operations.agent_processes import AgentInside, ProcessRecord
from greenroom.server.auth.callers import Admin, Caller, Member
from greenroom.server.auth.tap_keys import tap_url
from greenroom.server.context import Ops, Shared
from greenroom.server.schemas import Page
from greenroom.store.chat import traces

router = APIRouter(tags=["tracing"])
root = APIRouter()


class _Tracing:
    """An object, so that the router hands it the raw request."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        state = scope["app"].state
        if not hasattr(state, "tracing"):
            # Imported at the first traced call, which many servers never get.
            from greenroom.server.tap_contexts import TapContexts

            state.tracing = TapContexts(state.context).app
        await state.tracing(scope, receive, send)


for _path in ("/v1/traces", "/tap/{rest:path}"):
    root.add_route(_path, _Tracing(), ["GET", "POST", "PUT", "PATCH", "DELETE"], include_in_schema=False)  # type: ignore[arg-type]


class TracingAddress(Value):
    url: str = Field(description="The agent's OTEL_EXPORTER_OTLP_ENDPOINT, and once `tap` is set its model base URL.")


class LaunchedProcess(Value):
    process: ProcessRecord | None = Field(description="Null unless Greenroom started one.")


@router.get("/agents/{agent_id}/tracing")
async def get_tracing_address(agent_id: str, caller: Member, context: Shared) -> TracingAddress:
    entry = await context.database.read(context.directory.find, caller, agent_id)
    return TracingAddress(url=tap_url(context, caller.team_id, entry.id))


@router.get("/agents/{agent_id}/inside")
async def get_agent_inside(agent_id: str, caller: Caller, context: Shared) -> AgentInside:
    """Whether Greenroom is inside this agent's process, and the tools that it found there."""
    entry = await context.database.read(context.directory.find, caller, agent_id)
    target = await context.database.read(context.directory.target, caller, entry)
    return await context.ops.agent_processes.inside(caller, target)


@router.get("/unassigned-calls")
async def list_unassigned_calls(caller: Admin, context: Shared) -> Page[traces.UnassignedCall]:
    """Tapped model calls that could not be placed in a turn: the latest hundred, newest first, brief."""
    return Page(items=await context.database.read(traces.unassigned, caller))


@router.get("/unassigned-calls/{step_id}")
async def get_unassigned_call(step_id: str, caller: Admin, context: Shared) -> Step:
    return await context.database.read(traces.unassigned_step, caller, step_id)


@router.delete("/unassigned-calls", status_code=204)
async def clear_unassigned_calls(caller: Admin, context: Shared) -> None:
    await context.database.write(traces.clear_unassigned, caller)


@router.get("/agent-process")
async def get_agent_process(
    caller: Caller, ops: Ops, agent_id: str | None = None, lines: Annotated[int, Query(gt=0)] = 500
) -> LaunchedProcess:
    """What Greenroom started for this agent, with its latest output. Without an agent, that of `greenroom run`."""
    return LaunchedProcess(process=ops.agent_processes.record(caller, agent_id, lines))


@router.post("/agent-process/restart", status_code=204)
async def restart_agent_process(caller: Member, ops: Ops, agent_id: str | None = None) -> None:
    await ops.agent_processes.restart(caller, agent_id)


@router.post("/agent-process/stop", status_code=204)
async def stop_agent_process(caller: Member, ops: Ops, agent_id: str | None = None) -> None:
    """Turns that it is serving fail. The next message starts it again."""
    await ops.agent_processes.stop(caller, agent_id)
