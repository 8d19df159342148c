"""Lines masked settings up with the real ones, to tell which text each mask stands for."""

import re
from collections.abc import Callable, Iterator
from itertools import count
from typing import TypeAlias

from greenroom.core.secrets import originals
from greenroom.core.secrets.redaction import MASK, Redactor
from greenroom.core.values import Json, JsonObject

#: The way to a value, such as ("mcp", "notes", "headers", "Authorization").
Place: TypeAlias = tuple[str | int, ...]
#: Returned for a value that `mapped` is to leave out.
LEFT_OUT = object()


def spelled(place: Place) -> str:
    return ".".join(map(str, place))


def leaves(value: Json, at: Place = ()) -> Iterator[tuple[Place, Json]]:
    if not isinstance(value, dict | list):
        yield at, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(item, (*at, key))


def mapped(value: Json, change: Callable[[Place, Json], Json], at: Place = ()) -> Json:
    """The same shape, with each leaf changed."""
    if isinstance(value, dict):
        pairs = ((key, mapped(item, change, (*at, key))) for key, item in value.items())
        return {key: item for key, item in pairs if item is not LEFT_OUT}
    if isinstance(value, list):
        items = (mapped(item, change, (*at, index)) for index, item in enumerate(value))
        return [item for item in items if item is not LEFT_OUT]
    return change(at, value)


def has_mask(leaf: Json) -> bool:
    return isinstance(leaf, str) and bool(MASK.search(leaf))


def masked_places(fields: JsonObject) -> list[str]:
    return [spelled(place) for place, leaf in leaves(fields) if has_mask(leaf)]


def setting_of(place: Place) -> Place:
    """Each MCP server and each upstream of the tap is a setting of its own, since it has an address of its own.

    So is each field of an OAuth client: its secret goes to the issuer, and its id also to the browser.
    """
    if place[0] == "mcp" and place[2:3] == ("oauth",):
        return place
    return place[:2] if place[0] in ("mcp", "tap") else place[:1]


def numbered(shown: JsonObject) -> JsonObject:
    """No two masks of one setting have the same name, so a mask can be moved within it and still be told apart."""
    written = {mask for _, leaf in leaves(shown) if has_mask(leaf) for mask in MASK.findall(leaf)}
    numbers: dict[tuple[Place, str], Iterator[int]] = {}

    def renamed(place: Place, match: re.Match[str]) -> str:
        key = setting_of(place), match[1]
        if key not in numbers:
            numbers[key] = count(2)
            return match[0]
        return f"[redacted:{next(name for n in numbers[key] if (name := f'{match[1]}_{n}') not in written)}]"

    result: JsonObject = mapped(
        shown, lambda place, leaf: MASK.sub(lambda match: renamed(place, match), leaf) if has_mask(leaf) else leaf
    )
    return result


def hidden(shown: str, real: Json) -> list[tuple[str, Json]]:
    """The name of each mask in `shown`, with the piece of `real` that it covers, spelt as it is there."""
    covered = {each.start: each.value for each in originals.between(shown, real, Redactor()) if each.mask}
    # A mask that is in both stands for itself.
    return [(match[1], covered.get(match.start(), match[0])) for match in MASK.finditer(shown)]
