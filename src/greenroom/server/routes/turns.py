from typing import Annotated

from fastapi import APIRouter, Header, Request, WebSocket
from starlette.responses import Response, StreamingResponse

from greenroom.core.json.deferred import in_blocks, json_stream
from greenroom.core.turn import Turn
from greenroom.core.turn.events import Event
from greenroom.core.turn.step_content import turn_stream
from greenroom.core.turn.wire import Exchange
from greenroom.core.values import Value
from greenroom.operations.one_shot import SimulatedMessage, UserToPlay
from greenroom.operations.reruns import NewRerun
from greenroom.operations.turns import NewTurn
from greenroom.server.auth.callers import Caller, Member
from greenroom.server.context import Ops, Shared
from greenroom.server.file_transfer import json_response
from greenroom.server.live.event_stream import TurnEventsResponse
from greenroom.server.live.viewer import Viewer
from greenroom.server.schemas import Page
from greenroom.store.chat import turns, wire

router = APIRouter(tags=["turns"])


class NumberedEvent(Value):
    """One server-sent event: `id` is its id line and `event` its data."""

    id: int
    event: Event


@router.post("/conversations/{conversation_id}/turns", response_model=Turn)
async def create_turn(
    conversation_id: str, new: NewTurn, caller: Member, ops: Ops, wait: bool = False
) -> Turn | Response:
    """Answers at once with the running turn, or with `wait` the ended one. An agent's failure is a failed turn."""
    turn = await ops.turns.send(caller, conversation_id, new, wait=wait)
    return await _streamed(turn) if wait else turn


@router.post("/conversations/{conversation_id}/simulated-message")
async def simulate_message(conversation_id: str, user: UserToPlay, caller: Member, ops: Ops) -> SimulatedMessage:
    """Asks another agent what a user with this goal would say next. It costs a credit, and stores nothing."""
    return await ops.one_shots.play_user(caller, conversation_id, user)


@router.get("/turns/{turn_id}", response_model=Turn)
async def get_turn(turn_id: str, caller: Caller, ops: Ops, brief: bool = False) -> Turn | Response:
    if brief:
        return await ops.turns.get(caller, turn_id, brief)
    return await _streamed(await ops.running.deferred(caller, turn_id))


@router.post("/turns/{turn_id}/rerun", response_model=Turn)
async def rerun_turn(turn_id: str, new: NewRerun, caller: Member, ops: Ops, wait: bool = False) -> Response:
    """A new turn with the same parent, in which all before the step is reused. It answers as sending a message does."""
    return await _streamed(await ops.turns.rerun(caller, turn_id, new, wait=wait))


@router.post("/turns/{turn_id}/cancel", response_model=Turn)
async def cancel_turn(turn_id: str, caller: Member, ops: Ops, brief: bool = False) -> Response:
    """Answers with the ended turn. One that had ended already stays as it was."""
    turn = await ops.turns.cancel(caller, turn_id)
    return await _streamed(turn.brief() if brief else turn)


@router.get("/turns/{turn_id}/events", response_class=StreamingResponse, responses={200: {"model": NumberedEvent}})
async def stream_turn_events(
    turn_id: str,
    request: Request,
    caller: Caller,
    context: Shared,
    last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0,
) -> StreamingResponse:
    """Server-sent events, from the start or after `Last-Event-ID`. It closes when the turn or access to it ends."""
    live = context.ops.running.get(turn_id)
    if not (live and live.scope == caller):
        await context.database.read(turns.get, caller, turn_id, brief=True)
    return TurnEventsResponse(context, request, caller, turn_id, last_event_id)


@router.get("/turns/{turn_id}/wire", response_model=Page[Exchange])
async def get_turn_wire(turn_id: str, caller: Caller, context: Shared) -> Response:
    """Every request and frame exchanged with the agent, with secrets masked."""
    await context.database.read(turns.get, caller, turn_id, brief=True)
    page = {"items": await context.database.read(wire.of_turn, turn_id), "next_cursor": None}
    return await json_response(in_blocks(json_stream(page)))


@router.websocket("/live")
async def live_socket(socket: WebSocket, caller: Caller, context: Shared) -> None:
    await socket.accept()
    await Viewer(context, caller, socket).serve()


async def _streamed(turn: Turn) -> Response:
    return await json_response(in_blocks(turn_stream(turn)))
