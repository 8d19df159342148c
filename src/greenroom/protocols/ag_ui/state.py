"""JSON Patch on the agent's state."""

from collections.abc import Sequence
from copy import copy

from greenroom.core.values import Json, JsonObject


def patched(state: Json, patch: Sequence[JsonObject]) -> Json:
    """A new state that shares with the old all that the patch leaves alone. Raises ValueError."""
    import jsonpatch
    import jsonpointer

    try:
        for operation in patch:
            for pointer in (operation[name] for name in ("path", "from") if name in operation):
                state = _copied_along(state, jsonpointer.JsonPointer(pointer).parts[:-1])
            state = jsonpatch.apply_patch(state, [operation], in_place=True)
    except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError, LookupError) as error:
        raise ValueError(str(error)) from None
    return state


def _copied_along(state: Json, path: Sequence[str]) -> Json:
    """Where the path leads nowhere, applying the patch says so."""
    holder = state = copy(state)
    for name in path:
        try:
            key = int(name) if isinstance(holder, list) else name
            holder[key] = copy(holder[key])
        except (LookupError, TypeError, ValueError):
            break
        holder = holder[key]
    return state
