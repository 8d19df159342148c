"""Compares a value with what a test lists. A mapping such as `{$contains: Par}` is a matcher, not a value."""

import json

from greenroom.core import jsontext
from greenroom.core.validation import suggestion
from greenroom.core.values import Json
from greenroom.testing import patterns

MATCHERS = ("$any", "$contains", "$equals", "$matches")
#: Keys of JSON Schema and of query languages, which are close enough to a matcher to be taken for a misspelt one.
_ORDINARY_KEYS = frozenset({"$and", "$eq", "$match", "$comment", "$anchor"})


def matcher_of(wanted: Json) -> tuple[str, Json] | None:
    if isinstance(wanted, dict) and len(wanted) == 1 and (name := next(iter(wanted))) in MATCHERS:
        return name, wanted[name]
    return None


def valid_expectation(wanted: Json) -> Json:
    """Raises ValueError for a matcher that cannot work."""
    if matcher := matcher_of(wanted):
        name, operand = matcher
        if name == "$matches":
            patterns.valid_pattern(jsontext.as_text(operand))
        if name == "$any" and operand is not True:
            raise ValueError("write {$any: true}.")
        if name in ("$contains", "$matches") and operand in ("", None):
            raise ValueError(f"{name} is empty, so it would match anything. Give it some text.")
    elif isinstance(wanted, dict):
        for key, item in wanted.items():
            if key in MATCHERS:
                raise ValueError(f"{key} must be the only key of its mapping.")
            if key.startswith("$") and key not in _ORDINARY_KEYS and _nearly_a_matcher(key):
                raise ValueError(f'unknown matcher "{key}". {suggestion(key, MATCHERS)}')
            valid_expectation(item)
    elif isinstance(wanted, list):
        for item in wanted:
            valid_expectation(item)
    return wanted


def differences(value: Json, wanted: Json, path: str = "") -> list[str]:
    """Empty when `value` has all that `wanted` lists. `18` equals `18.0`, but neither `"18"` nor `true` is a number."""
    here = path or "the value"
    if matcher := matcher_of(wanted):
        return [] if _satisfies(value, *matcher) else [f"{here} is {shown(value)}, expected {_described(*matcher)}"]
    if isinstance(wanted, dict) and isinstance(value, dict):
        found = []
        for key, item in wanted.items():
            inner = f"{path}.{key}" if path else key
            found += differences(value[key], item, inner) if key in value else [f"{inner} is missing"]
        return found
    if isinstance(wanted, list) and isinstance(value, list) and len(value) == len(wanted):
        pairs = enumerate(zip(value, wanted, strict=True))
        return [each for index, pair in pairs for each in differences(*pair, f"{path}[{index}]")]
    return [] if equal(value, wanted) else [f"{here} is {shown(value)}, expected {shown(wanted)}"]


def equal(one: Json, other: Json) -> bool:
    return jsontext.contains(one, other) and jsontext.contains(other, one)


def shown(value: Json) -> str:
    return json.dumps(jsontext.clean(value), ensure_ascii=False)


def _nearly_a_matcher(key: str) -> bool:
    import difflib

    return bool(difflib.get_close_matches(key.lower(), MATCHERS, cutoff=0.8))


def _satisfies(value: Json, name: str, operand: Json) -> bool:
    if name == "$equals":
        return equal(value, operand)
    if name == "$matches":
        return patterns.search(jsontext.as_text(operand), jsontext.as_text(value))
    if name == "$contains" and isinstance(value, list):
        return any(not differences(item, operand) for item in value)
    return name == "$any" or jsontext.as_text(operand) in jsontext.as_text(value)


def _described(name: str, operand: Json) -> str:
    return {"$equals": "exactly", "$matches": "it to match", "$contains": "it to contain"}[name] + f" {shown(operand)}"
