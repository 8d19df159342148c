"""A turn in the portions that the inspector shows."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query

from greenroom.core.turn import Step
from greenroom.core.turn.wire import Frame
from greenroom.core.values import Value
from greenroom.models.call import ModelCall
from greenroom.operations.inspection.inspection import TurnPlace
from greenroom.operations.inspection.search import StepMatch
from greenroom.operations.inspection.views import CallSummary
from greenroom.server.auth.callers import Caller
from greenroom.server.context import Ops, Shared
from greenroom.server.schemas import Page
from greenroom.store.chat import turns, wire

router = APIRouter(tags=["inspector"])


async def _place(
    turn_id: str,
    caller: Caller,
    run_id: Annotated[str | None, Query(description="For a turn of a test's result, with `position`.")] = None,
    position: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> TurnPlace:
    return TurnPlace(caller, turn_id, None if run_id is None else (run_id, position))


async def _readable(turn_id: str, caller: Caller, context: Shared) -> str:
    return (await context.database.read(turns.get, caller, turn_id, brief=True)).id


Place = Annotated[TurnPlace, Depends(_place)]
ReadableTurn = Annotated[str, Depends(_readable)]


class WireBody(Value):
    text: str | None


@router.get("/turns/{turn_id}/steps")
async def search_steps(
    place: Place, ops: Ops, q: Annotated[str, Query(min_length=1, max_length=500)]
) -> Page[StepMatch]:
    """The steps that have this text. Where prompts repeat it, only the step that introduced it."""
    return Page(items=await ops.inspection.search(place, q))


@router.get("/turns/{turn_id}/steps/{step_id}")
async def get_step(place: Place, step_id: str, ops: Ops) -> Step:
    """One step whole. A brief turn leaves out each step's request, response and attributes."""
    return await ops.inspection.step(place, step_id)


@router.get("/turns/{turn_id}/steps/{step_id}/call")
async def get_model_call(place: Place, step_id: str, ops: Ops) -> ModelCall:
    """A model step in one shape for every API."""
    return await ops.inspection.call(place, step_id)


@router.get("/turns/{turn_id}/steps/{step_id}/summary")
async def get_model_call_summary(place: Place, step_id: str, ops: Ops) -> CallSummary:
    """What a model step's request added to the one before, and what fills it."""
    return await ops.inspection.call_summary(place, step_id)


@router.get("/turns/{turn_id}/outcomes")
async def get_outcomes(place: Place, ops: Ops) -> dict[str, str]:
    """The start of each step's response, by its id."""
    return await ops.inspection.outcomes(place)


@router.get("/turns/{turn_id}/exchanges")
async def list_exchanges(turn: ReadableTurn, context: Shared) -> Page[wire.BriefExchange]:
    """The wire log without its bodies and frames."""
    return Page(items=await context.database.read(wire.briefs, turn))


@router.get("/turns/{turn_id}/frames")
async def list_frames(
    turn: ReadableTurn,
    exchange_id: str,
    context: Shared,
    limit: Annotated[int | None, Query(ge=1, lt=2**31)] = None,
    chars: Annotated[int | None, Query(ge=1, description="Each frame is cut after so many.")] = None,
) -> Page[Frame]:
    return Page(items=await context.database.read(wire.frames, turn, exchange_id, 0, limit, chars))


@router.get("/turns/{turn_id}/body")
async def get_wire_body(
    turn: ReadableTurn, exchange_id: str, context: Shared, frame: Annotated[int | None, Query(ge=0, lt=2**31)] = None
) -> WireBody:
    """An exchange's request body, or with `frame` the data of the frame at that index."""
    if frame is None:
        return WireBody(text=await context.database.read(wire.request_body, turn, exchange_id))
    found = await context.database.read(wire.frames, turn, exchange_id, frame, frame + 1)
    return WireBody(text=found[0].data if found else None)
