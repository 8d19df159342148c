"""A step as it is stored: its fields, with the references of the large ones under `shared`."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache, partial

from greenroom.core.json import jsontext
from greenroom.core.json.deferred import Deferred, text_of, value_of
from greenroom.core.turn import Step
from greenroom.core.turn.step_content import CONTENT, step_fields, with_deferred
from greenroom.core.turn.trace_room import bulky_fields
from greenroom.core.values import Json, JsonObject
from greenroom.store.pieces.texts import Packer, Unpacker, is_reference

SHARED = "shared"


def pack_step(step: Step, packer: Packer) -> JsonObject:
    fields = step_fields(step)
    for name in (name for name in CONTENT if fields[name] is not None):
        text = text_of(fields[name])
        if is_reference(stored := packer.pack(text)):
            fields.setdefault(SHARED, {})[name], fields[name] = stored, None
        elif isinstance(fields[name], Deferred):
            fields[name] = value_of(fields[name])
    return fields


def pack_steps(steps: Iterable[Step], packer: Packer) -> str:
    return jsontext.dumps([pack_step(step, packer) for step in steps])


def without(fields: JsonObject, names: Collection[str]) -> JsonObject:
    kept = {name: value for name, value in fields.items() if name not in names}
    return {**kept, SHARED: without(kept[SHARED], names)} if SHARED in kept else kept


def unpack_steps(stored: Sequence[JsonObject], unpacker: Unpacker) -> list[Step]:
    """What a brief step has is loaded, and the rest is deferred. It needs no connection after this."""
    unpacker.fetch(reference for fields in stored for reference in fields.get(SHARED, {}).values())

    @cache
    def load(reference: str) -> Json:
        return value_of(Deferred(partial(unpacker.unpack, reference)))

    def unpack(fields: JsonObject) -> Step:
        step = Step.model_validate(fields)
        if not (shared := fields.get(SHARED)):
            return step
        bulky = bulky_fields(step)
        step = step.model_copy(update={name: load(each) for name, each in shared.items() if name not in bulky})
        later = {name: Deferred(partial(unpacker.unpack, each)) for name, each in shared.items() if name in bulky}
        return with_deferred(step, later)

    return list(map(unpack, stored))
