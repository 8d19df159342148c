"""A request as lines, one for each value and each line of a text: both what is compared and what a diff shows."""

import difflib
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TypeAlias

import regex

from greenroom.core.errors import InputError
from greenroom.core.json import jsontext, paths
from greenroom.core.json.loose import as_object
from greenroom.core.values import Json
from greenroom.models.reader import read_call
from greenroom.tracing.replay.varying import Comparison, Text

_DIFF_LINES = 60
_DIFF_WIDTH = 240
_PATTERN_TIMEOUT_S = 2
_CALL_IDS = ("tool_call_id", "tool_use_id", "toolUseId", "call_id", "id")
_RESULT_TYPES = ("tool_result", "function_call_output", "custom_tool_call_output")
_RESULT_HOLDERS = ("functionResponse", "function_response", "toolResult")


class Lines:
    """Of one value. Equal values share theirs, so a prompt that every request repeats is gone through once."""

    def __init__(self, texts: list[Text], *, is_text: bool) -> None:
        self.texts = texts
        self.is_text = is_text
        self.with_ids = [text for text in texts if text.ids]
        self.frame = hash((is_text, *(text.frame for text in texts)))


#: Each value with its path.
Outline: TypeAlias = list[tuple[str, Lines]]


class Outliner:
    def __init__(self, ignore: Sequence[str], comparison: Comparison) -> None:
        """`ignore` holds regular expressions for text that varies, and `$.paths` of fields that do."""
        self._patterns = [regex.compile(pattern) for pattern in ignore if not paths.is_path(pattern)]
        self._fields = [path for path in ignore if paths.is_path(path)]
        self._comparison = comparison
        self._lines: dict[str, Lines] = {}
        self._others: dict[str, Lines] = {}

    def outline(self, title: str, value: Json, *, as_read: bool = False) -> Outline:
        """`as_read` leaves out how a request spells its messages, and keeps what they say."""
        if ignored := {location for path in self._fields for location in paths.locate(value, path)}:
            value = _without(value, (), ignored)
        outline: Outline = []
        self._add(title, "to", outline, {})
        self._add(_as_read(value) if as_read else value, "$", outline, {})
        return outline

    def _add(self, value: Json, path: str, outline: Outline, order: dict[str, int]) -> None:
        """`order` has the place of each call id that has been met."""
        if isinstance(value, str):
            outline.append((path, self._lines_of(value)))
        elif isinstance(value, dict) and value:
            for key, item in sorted(value.items()):
                if key in _CALL_IDS and isinstance(item, str):
                    order.setdefault(item, len(order))
                self._add(item, f"{path}.{key}", outline, order)
        elif isinstance(value, list) and value:
            for index, item in enumerate(_in_order_of_calls(value, order)):
                self._add(item, f"{path}.{index}", outline, order)
        else:
            spelt = jsontext.dumps(int(value) if type(value) is float and value.is_integer() else value)
            if spelt not in self._others:
                self._others[spelt] = Lines([self._comparison.text(spelt)], is_text=False)
            outline.append((path, self._others[spelt]))

    def _lines_of(self, text: str) -> Lines:
        if text not in self._lines:
            blanked = text
            for pattern in self._patterns:
                try:
                    blanked = pattern.sub("<ignored>", blanked, timeout=_PATTERN_TIMEOUT_S)
                except TimeoutError:
                    raise InputError(f'The ignore pattern "{pattern.pattern}" takes too long. Simplify it.') from None
            self._lines[text] = Lines([self._comparison.text(line) for line in blanked.split("\n")], is_text=True)
        return self._lines[text]


def frames(outline: Outline) -> list[tuple[str, bool, str]]:
    """What no clock or fresh id can change."""
    return [(path, is_text, text.frame) for path, is_text, text in _each_line(outline)]


def fits(recorded: Outline, sent: Outline, comparison: Comparison) -> bool:
    """For two outlines with the same paths and numbers of lines."""
    pairs: list[tuple[Text, Text]] = []
    for (_, old), (_, new) in zip(recorded, sent, strict=True):
        if old is new:
            pairs += zip(old.with_ids, new.with_ids, strict=True) if old.with_ids else ()
        elif old.is_text != new.is_text and old.texts == new.texts:
            return False
        else:
            pairs += zip(old.texts, new.texts, strict=True)
    return comparison.accept(pairs)


def _each_line(outline: Outline) -> list[tuple[str, bool, Text]]:
    return [(path, lines.is_text, text) for path, lines in outline for text in lines.texts]


def diff(was: Outline, now: Outline, comparison: Comparison) -> list[str]:
    """A line that differs only as it may is no difference."""
    blocks = difflib.SequenceMatcher(None, frames(was), frames(now)).get_matching_blocks()
    aligned = [(a + n, b + n) for a, b, size in blocks for n in range(size)]
    recorded, sent = _each_line(was), _each_line(now)
    differing = comparison.differing((recorded[a][2], sent[b][2]) for a, b in aligned)
    for (a, b), differs in zip(aligned, differing, strict=True):
        recorded[a] = recorded[a] if differs else sent[b]
    old, new = (
        [f"{path}: {jsontext.dumps(text.whole) if is_text else text.whole}" for path, is_text, text in outline]
        for outline in (recorded, sent)
    )
    lines = [line for line in difflib.unified_diff(old, new, "recorded", "sent", lineterm="", n=1) if line[:2] != "@@"]
    more = [f"... and {len(lines) - _DIFF_LINES} more lines"] if len(lines) > _DIFF_LINES else []
    return [*_narrowed(lines[:_DIFF_LINES]), *more]


def _in_order_of_calls(items: list[Json], order: dict[str, int]) -> Iterator[Json]:
    """Parallel tools end in any order. Results that name no call keep their order among those of one tool."""

    def place(item: Json) -> tuple[int, str]:
        result = next((as_object(item[key]) for key in _RESULT_HOLDERS if key in item), item)
        call_id = next((str(result[key]) for key in _CALL_IDS if result.get(key)), "")
        return order.get(call_id, len(order)), str(result.get("name") or result.get("tool_name") or "")

    for are_results, group in groupby(items, _is_result):
        listed = list(group)
        yield from sorted(listed, key=place) if are_results and len(listed) > 1 else listed


def _is_result(item: Json) -> bool:
    return isinstance(item, dict) and (
        item.get("role") == "tool" or item.get("type") in _RESULT_TYPES or not item.keys().isdisjoint(_RESULT_HOLDERS)
    )


def _as_read(request: Json) -> Json:
    call = read_call(request)
    said: list[Json] = []
    for message in call.messages:
        # An agent that keeps only text has no tool messages of earlier turns, though Greenroom puts its own back.
        if message.role == "user" and message.text:
            said = [each for each in said if "value" not in each]
        for block in message.blocks:
            if block.type == "call" or block.type == "result":
                value = jsontext.parse_or_text(block.value) if isinstance(block.value, str) else block.value
                role = {"role": "tool"} if block.type == "result" else {"calls": block.name}
                said.append({**role, "id": block.call_id, "value": value})
            elif block.type != "reasoning":
                said.append({message.role: block.value if block.type == "other" else block.text})
    return {**call.parameters, "messages": said, "tools": [tool.model_dump() for tool in call.tools]}


def _without(value: Json, at: paths.Location, ignored: set[paths.Location]) -> Json:
    if isinstance(value, dict):
        return {key: _without(item, (*at, key), ignored) for key, item in value.items() if (*at, key) not in ignored}
    if isinstance(value, list):
        return [_without(item, (*at, n), ignored) for n, item in enumerate(value) if (*at, n) not in ignored]
    return value


def _narrowed(diff: Sequence[str]) -> Iterator[str]:
    """A prompt may be one long line, so a long line is cut down to where it first differs from the other side's."""
    for line in diff:
        label, _, text = line.partition(": ")
        if len(text) <= _DIFF_WIDTH:
            yield line
            continue
        opposite = {"-": "+", "+": "-"}.get(line[0], "?") + label[1:] + ": "
        others = [other.removeprefix(opposite) for other in diff if other.startswith(opposite)]
        start = max(max((_shared_length(text, other) for other in others), default=0) - _DIFF_WIDTH // 4, 0)
        end = start + _DIFF_WIDTH
        yield f"{label}: {'...' if start else ''}{text[start:end]}{'...' if end < len(text) else ''}"


def _shared_length(one: str, other: str) -> int:
    return next((i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
