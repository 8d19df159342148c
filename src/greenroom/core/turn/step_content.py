"""Steps whose bulky content is deferred. They merge as any others do, and are then written or loaded one by one."""

from collections.abc import Iterable, Iterator, Mapping
from functools import partial

from greenroom.core.json import jsontext
from greenroom.core.json.deferred import Deferred, json_stream, json_text, value_of
from greenroom.core.repeats import SharedStrings
from greenroom.core.turn import Step, Turn
from greenroom.core.values import JsonObject, short_id

#: The fields of a step that can be large.
CONTENT = ("request", "response", "state", "attributes")


def with_deferred(step: Step, content: Mapping[str, Deferred]) -> Step:
    fields: JsonObject = dict(content)
    if "attributes" in fields:
        # Merging joins two steps' attributes by key, so they stand under a key that no others have.
        fields["attributes"] = {short_id(): fields["attributes"]}
    return step.model_copy(update=fields) if fields else step


def step_fields(step: Step) -> JsonObject:
    """As `model_dump`, with one `Deferred` for each field that is."""
    return {**step.model_dump(), "attributes": _attributes(step)}


def turn_stream(turn: Turn) -> Iterator[str]:
    """Its JSON, written a step and a part at a time, since each whole copy costs as much memory as the turn."""
    steps = [Deferred(partial(_step_text, step)) for step in turn.steps]
    parts = [Deferred(partial(json_text, part)) for part in turn.parts]
    rest = turn.model_copy(update={"steps": [], "parts": []}).model_dump()
    yield from json_stream({**rest, "steps": steps, "parts": parts})


def loaded(steps: Iterable[Step], shared_with: SharedStrings | None = None) -> list[Step]:
    strings = shared_with or SharedStrings()

    def load(step: Step) -> Step:
        fields = {**{name: getattr(step, name) for name in CONTENT}, "attributes": _attributes(step)}
        content = {name: value_of(value) for name, value in fields.items() if isinstance(value, Deferred)}
        return step.model_copy(update=strings.share(content)) if content else step

    return list(map(load, steps))


def _step_text(step: Step) -> str:
    return json_text(step_fields(step))


def _attributes(step: Step) -> JsonObject | Deferred | None:
    given = step.attributes or {}

    def joined() -> str:
        found: JsonObject = {}
        for key, value in given.items():
            found |= value_of(value) if isinstance(value, Deferred) else {key: value}
        return jsontext.dumps(found)

    return Deferred(joined) if any(isinstance(each, Deferred) for each in given.values()) else step.attributes
