"""How much of a span or a tapped call a turn still has room for."""

from greenroom.core.turn import Step

BULKY = {"request", "response", "attributes"}
_NOT_KEPT = {"greenroom.note": "This step's content was not kept. To keep more, raise limits.trace_bytes."}


def within_room(step: Step, used: int, room: int) -> tuple[Step, str] | None:
    """What to keep, and its JSON. Bare steps get some room beyond the limit, so that the outline stays whole."""
    if used > room + room // 8:
        return None
    if used + len(text := step.model_dump_json()) <= room:
        return step, text
    bare = step.model_copy(update={**dict.fromkeys(BULKY), "attributes": _NOT_KEPT})
    return bare, bare.model_dump_json()
