"""JSON that every reader accepts: no bare NaN, no lone surrogates, no runaway nesting."""

from __future__ import annotations

import json
import math
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the command line loads this before it knows whether it needs pydantic
    from greenroom.core.values import Json

DEFAULT_DEPTH = 100
#: The most that `limits.nesting_depth` may be, and so what has to be read back.
DEEPEST = 150
_SURROGATE = re.compile("[\ud800-\udfff]")
_SPELT_SURROGATE = re.compile(r"\\u[dD]")
_DECODER = json.JSONDecoder(parse_constant=str)
_FINITE_DECODER = json.JSONDecoder(parse_constant=str, parse_float=lambda text: clean(float(text)))
_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)


class TooDeepError(ValueError):
    def __init__(self, depth: int) -> None:
        super().__init__(f"it is nested more than {depth} levels deep (limits.nesting_depth)")


def loads(text: str, depth: int = DEEPEST) -> Json:
    """Raises ValueError for anything but JSON. `NaN` and `Infinity` become strings."""
    return _decoded(_DECODER, text, depth)


def _decoded(decoder: json.JSONDecoder, text: str, depth: int) -> Json:
    try:
        value = decoder.decode(text)
    except RecursionError:
        raise TooDeepError(depth) from None
    if len(text) > 2 * depth and text.count("{") + text.count("[") > depth:
        check_depth(value, depth)
    return value


def dumps(value: Json) -> str:
    try:
        return clean_text(_ENCODER.encode(value))
    except (ValueError, TypeError):
        return dumps(clean(value))


def parse_or_text(text: str) -> Json:
    """The value that the text spells, or else the text itself."""
    try:
        value = _decoded(_FINITE_DECODER, text, DEEPEST)
    except ValueError:
        return text
    # Only half a character is left to clean, and most texts neither hold nor spell one.
    return clean(value) if _SPELT_SURROGATE.search(text) or clean_text(text) is not text else value


def is_json(text: str) -> bool:
    try:
        loads(text)
    except ValueError:
        return False
    return True


def as_text(value: Json) -> str:
    """A string as it is, and any other value as JSON."""
    return value if isinstance(value, str) else dumps(value)


def excerpt(value: Json, length: int = 160) -> str:
    """The start of it, cut between words: half a secret would get past the redactor."""
    text = as_text(value)
    return text if len(text) <= length else text[: max(map(text[: length + 1].rfind, ' \n"')) + 1].rstrip() + " …"


def check_depth(value: Json, depth: int) -> None:
    level = [value]
    for _ in range(depth + 1):
        containers = [
            item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)
        ]
        if not containers:
            return
        level = [child for children in containers for child in children]
    raise TooDeepError(depth)


def clean_text(text: str) -> str:
    """Joins surrogate pairs and replaces lone halves, which UTF-8 cannot hold."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def clean(value: Json, depth: int = 2 * DEFAULT_DEPTH) -> Json:
    """The same value with only what JSON can hold."""
    if isinstance(value, str):
        return clean_text(value)
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if value is None or isinstance(value, int):
        return value
    if depth == 0:
        return "[nested too deeply]"
    if isinstance(value, dict):
        # Every event comes through here, and nearly all keys and values are plain text.
        return {
            (key if type(key) is str and key.isascii() else clean_text(str(key))): (
                item if item is None or (type(item) is str and item.isascii()) else clean(item, depth - 1)
            )
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [clean(item, depth - 1) for item in value]
    return clean_text(str(value))


def merge(base: Json, extra: Json) -> Json:
    """Objects merge key by key; anything else in `extra` replaces what `base` has."""
    if not (isinstance(base, dict) and isinstance(extra, dict)):
        return extra
    return {**base, **{key: merge(base.get(key), value) for key, value in extra.items()}}


def contains(value: Json, wanted: Json) -> bool:
    """Whether `value` has all that `wanted` lists. `18` equals `18.0`, but `true` is not `1`."""
    if isinstance(wanted, dict):
        return isinstance(value, dict) and all(key in value and contains(value[key], v) for key, v in wanted.items())
    if isinstance(wanted, list):
        return isinstance(value, list) and len(value) == len(wanted) and all(map(contains, value, wanted))
    return bool(value == wanted) and isinstance(value, bool) == isinstance(wanted, bool)
