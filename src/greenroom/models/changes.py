"""What one request to a model added to an earlier one, and what it removed or rewrote."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Literal

from pydantic import Field

from greenroom.core.reply.event_writer import byte_size
from greenroom.core.values import Value
from greenroom.models.call import ModelCall, ModelMessage

_MOST_EDITS = 50
_AROUND = 60
#: Matching takes quadratic time at worst. Longer stretches are shown as replaced whole.
_MOST_MATCHED = 20_000
_WORDS = re.compile(r"\w+|\W")


class Edit(Value):
    """One place where a text differs, with a little of what stands around it."""

    before: str
    removed: str
    added: str
    after: str


class MessageRun(Value):
    """Neighbouring messages that had the same fate."""

    change: Literal["same", "added", "removed", "rewritten"]
    start: int = Field(description="The index of its first message: in the earlier request if removed, else in this.")
    roles: list[str] = Field(description="One for each message.")
    size: int = Field(description="In bytes.")
    messages: list[ModelMessage] = Field(default_factory=list, description="Only those that were added.")
    edits: list[Edit] = Field(default_factory=list, description="Of a rewritten message, the first fifty.")
    edit_count: int = 0


class NamesChanged(Value):
    added: list[str]
    removed: list[str]
    changed: list[str]


class Changes(Value):
    runs: list[MessageRun]
    tools: NamesChanged
    parameters: NamesChanged


def changes(earlier: ModelCall | None, call: ModelCall) -> Changes:
    """With no earlier call, every message is added."""
    old = earlier.messages if earlier else []
    if call.continues_at_provider:  # The earlier messages are not sent again, and are not gone either.
        old = [message for message in old if message.is_system]
    base = earlier or call
    return Changes(
        runs=list(_runs(old, call.messages)),
        tools=_names_changed(*({tool.name: tool for tool in each.tools} for each in (base, call))),
        parameters=_names_changed(*({**each.parameters, "previous_response_id": None} for each in (base, call))),
    )


def are_alike(one: str, other: str) -> bool:
    """Whether half of the shorter text is in both, as lines or as their common start and end."""
    start, end = _common_ends(one, other)
    lines = sum(map(len, set(one.splitlines()) & set(other.splitlines())))
    return 2 * max(start + end, lines) >= min(len(one), len(other)) > 0


def _names_changed(old: Mapping[str, object], new: Mapping[str, object]) -> NamesChanged:
    return NamesChanged(
        added=[name for name in new if name not in old],
        removed=[name for name in old if name not in new],
        changed=[name for name in new if name in old and old[name] != new[name]],
    )


def _runs(old: list[ModelMessage], new: list[ModelMessage]) -> Iterator[MessageRun]:
    def run_of(change: Literal["same", "added", "removed"], start: int, end: int) -> Iterator[MessageRun]:
        if run := (old if change == "removed" else new)[start:end]:
            roles, size = [message.role for message in run], sum(byte_size(message.whole_text) for message in run)
            yield MessageRun(
                change=change, start=start, roles=roles, size=size, messages=run if change == "added" else []
            )

    keys = ([message.key for message in each] for each in (old, new))
    for is_same, gone, come in _aligned(*keys):
        if is_same:
            yield from run_of("same", come.start, come.stop)
            continue
        i, j = gone.start, come.start
        for was, now in _rewritten(old, new, gone, come):
            yield from run_of("removed", i, was)
            yield from run_of("added", j, now)
            edits = list(_edits(old[was].whole_text, new[now].whole_text))
            yield MessageRun(
                change="rewritten",
                start=now,
                roles=[new[now].role],
                size=byte_size(new[now].whole_text),
                edits=edits[:_MOST_EDITS],
                edit_count=len(edits),
            )
            i, j = was + 1, now + 1
        yield from run_of("removed", i, gone.stop)
        yield from run_of("added", j, come.stop)


def _rewritten(old: list[ModelMessage], new: list[ModelMessage], gone: range, come: range) -> Iterator[tuple[int, int]]:
    """Pairs them from the start, for as long as each new message is a form of the old one."""

    def is_form_of(pair: tuple[int, int]) -> bool:
        was, now = old[pair[0]], new[pair[1]]
        if was.role != now.role:
            return False
        return was.call_ids == now.call_ids and (
            was.is_system or bool(was.call_ids) or are_alike(was.whole_text, now.whole_text)
        )

    return takewhile(is_form_of, zip(gone, come, strict=False))


def _edits(old: str, new: str) -> Iterator[Edit]:
    old_lines, new_lines = old.splitlines(keepends=True), new.splitlines(keepends=True)
    for is_same, gone, come in _aligned(old_lines, new_lines, by_end=True):
        if not is_same:
            was, now = (
                _WORDS.findall("".join(lines[span.start : span.stop]))
                for lines, span in ((old_lines, gone), (new_lines, come))
            )
            start, end = _common_ends(was, now)
            before = "".join([*new_lines[max(come.start - 1, 0) : come.start], *now[:start]])
            after = "".join([*now[len(now) - end :], *new_lines[come.stop : come.stop + 1]])
            yield Edit(
                before=before if len(before) <= _AROUND else f"…{before[-_AROUND:]}",
                removed="".join(was[start : len(was) - end]),
                added="".join(now[start : len(now) - end]),
                after=after.rstrip() if len(after) <= _AROUND else f"{after[:_AROUND]}…",
            )


def _aligned(
    old: Sequence[object], new: Sequence[object], *, by_end: bool = False
) -> Iterator[tuple[bool, range, range]]:
    """Stretches of both, in order, and whether they are the same."""
    start, end = _common_ends(old, new)
    # A request grows at its end, where a repeated reply would be taken for the earlier one.
    end = end if by_end else 0
    gone, come = range(start, len(old) - end), range(start, len(new) - end)
    yield True, range(start), range(start)
    if max(len(gone), len(come)) > _MOST_MATCHED:
        yield False, gone, come
    else:
        for tag, i, i_end, j, j_end in SequenceMatcher(
            None, old[start : gone.stop], new[start : come.stop]
        ).get_opcodes():
            yield tag == "equal", range(start + i, start + i_end), range(start + j, start + j_end)
    yield True, range(gone.stop, len(old)), range(come.stop, len(new))


def _common_ends(one: Sequence[object], other: Sequence[object]) -> tuple[int, int]:
    def common_start(a: Sequence[object], b: Sequence[object]) -> int:
        return bisect_left(range(min(len(a), len(b))), True, key=lambda last: a[: last + 1] != b[: last + 1])

    start = common_start(one, other)
    return start, common_start(one[start:][::-1], other[start:][::-1])
