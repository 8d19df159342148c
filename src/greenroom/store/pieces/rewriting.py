"""Every column that may refer to pieces, and how to pass each text in it through a function."""

from collections.abc import Callable, Iterator
from typing import Any

from sqlalchemy import Column

from greenroom.core.json import jsontext
from greenroom.core.values import Json, JsonObject
from greenroom.store.pieces import labels
from greenroom.store.pieces.steps import SHARED
from greenroom.store.pieces.texts import Packer, is_reference
from greenroom.store.tables.chat import traced_steps, turn_events, turn_recordings, turn_wire, turns
from greenroom.store.vault import Vault

SEALED = {turns.c.sealed_originals, turns.c.sealed_requests, turn_recordings.c.sealed}
_STEPS = {turns.c.steps, traced_steps.c.brief, traced_steps.c.whole}
_LABELS = {turns.c.brief: labels.of_brief, turn_events.c.events: labels.of_events}
PACKED: set[Column[Any]] = {turns.c.brief, turn_events.c.events, turn_wire.c.records, *_STEPS, *SEALED}


def references(column: Column[Any], stored: str) -> Iterator[str]:
    if is_reference(stored):
        yield stored
    elif column in _STEPS:
        for step in _steps(jsontext.loads(stored, depth=1000)):
            yield from step.get(SHARED, {}).values()


def repacked(
    column: Column[Any], stored: str, text_for: Callable[[str], str], packer: Packer, vault: Vault | None = None
) -> str:
    """`text_for` is given each stored text or reference in it, and gives the text to keep in its place."""
    if column not in _STEPS:
        return packer.pack(text_for(stored), label=_LABELS.get(column), vault=vault)
    value = jsontext.loads(text_for(stored), depth=1000)
    for step in _steps(value):
        for name, reference in step.pop(SHARED, {}).items():
            if is_reference(packed := packer.pack(text_for(reference))):
                step.setdefault(SHARED, {})[name] = packed
            else:
                step[name] = jsontext.loads(packed, depth=1000)
    return jsontext.dumps(value)


def _steps(value: Json) -> list[JsonObject]:
    return value if isinstance(value, list) else [value]
