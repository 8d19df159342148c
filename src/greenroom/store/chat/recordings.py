"""Turns' recordings. They hold real values, so they are kept encrypted, and opened only for a conversation's owner."""

from dataclasses import replace

from sqlalchemy import Connection, insert, select

from greenroom.core.errors import InputError
from greenroom.core.json import jsontext
from greenroom.core.json.deferred import text_of, value_of
from greenroom.core.turn import Step
from greenroom.core.turn.recording import RecordedModelCall, TurnRecording
from greenroom.core.turn.step_content import loaded
from greenroom.store.chat import traces
from greenroom.store.chat.originals import key_lost
from greenroom.store.chat.step_saver import ids_of_latest
from greenroom.store.pieces.texts import Packer, Unpacker
from greenroom.store.tables.chat import turn_recordings, turns
from greenroom.store.vault import Vault


def add(connection: Connection, vault: Vault, turn_id: str, recording: TurnRecording) -> None:
    """A request is left out where its step has it for good."""
    steps = _model_steps(connection, turn_id) if recording.model_calls else []
    may_lose_it = ids_of_latest(connection, turn_id) if steps else set()
    requests = {step.id: step.request for step in steps if step.id not in may_lose_it}

    def stored(each: RecordedModelCall) -> RecordedModelCall:
        is_in_step = text_of(each.call.request) == text_of(requests.get(each.id))
        return replace(each, call=replace(each.call, request=None if is_in_step else value_of(each.call.request)))

    fields = recording.model_copy(update={"model_calls": list(map(stored, recording.model_calls))})
    packer = Packer()
    sealed = packer.pack(jsontext.dumps(jsontext.clean(fields.model_dump(mode="json"))), vault=vault)
    if packer:
        packer.save(connection, connection.execute(select(turns.c.conversation_id).filter_by(id=turn_id)).scalar_one())
    connection.execute(insert(turn_recordings), {"turn_id": turn_id, "sealed": sealed})


def get(connection: Connection, vault: Vault, turn_id: str, *, deferred: bool = False) -> TurnRecording | None:
    """The caller has checked that the turn is the user's own. `deferred` leaves large requests packed."""
    query = select(turn_recordings.c.sealed, turns.c.conversation_id).join(turns).where(turns.c.id == turn_id)
    if (row := connection.execute(query).first()) is None:
        return None
    try:
        text = Unpacker(connection, row.conversation_id).unpack(row.sealed, vault)
    except InputError:
        raise key_lost("This turn's recording holds values", "send the message again") from None
    recording = TurnRecording.model_validate(jsontext.loads(text, depth=1000))
    steps = _model_steps(connection, turn_id)
    requests = {step.id: step.request for step in (steps if deferred else loaded(steps))}
    for each in recording.model_calls:
        if each.call.request is None:
            each.call = replace(each.call, request=requests.get(each.id))
    return recording


def _model_steps(connection: Connection, turn_id: str) -> list[Step]:
    steps = traces.of_turns(connection, [turn_id], brief=False, deferred=True)[turn_id]
    return [step for step in steps if step.kind == "model"]
