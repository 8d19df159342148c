"""Finds a text in a turn's steps. What later prompts only repeat is found at the step that introduced it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from pydantic import Field

from greenroom.core.json import jsontext
from greenroom.core.json.deferred import text_of
from greenroom.core.turn import Step, Turn
from greenroom.core.values import Json, Value
from greenroom.models.call import ModelMessage
from greenroom.models.reader import read_call, read_messages, read_system, read_tools, request_fields
from greenroom.tracing.merging.intervals import interval

_BEFORE, _AFTER = 24, 100
#: JSON spells these as they are, so a text without them need not be read.
_PLAIN = re.compile(r"[a-z0-9 _.-]+")


class StepMatch(Value):
    step_id: str
    where: str = Field(description="Such as name, arguments, result, reply, or the role of a message in the prompt.")
    before: str
    text: str
    after: str


class _Content(NamedTuple):
    at: float
    step: Step
    where: str
    value: Json
    #: It may repeat what came before, as a prompt does.
    is_history: bool = False


def search(turn: Turn, sought: str) -> list[StepMatch]:
    """The first match of each step, in any case of letters."""
    needle, pattern = sought.lower(), re.compile(re.escape(sought), re.IGNORECASE)
    is_plain = bool(_PLAIN.fullmatch(needle))
    found: dict[str, StepMatch] = {}
    seen: set[str] = set()
    sent: list[Json] = []
    for content in sorted(_contents(turn), key=lambda content: content.at):
        text = text_of(content.value)
        if is_plain and needle not in text.lower():
            continue
        for where, value in _pieces(content, jsontext.loads(text, depth=1000), sent):
            lines = [line for piece in _texts(value) if needle in piece.lower() for line in piece.splitlines()]
            for line in [line for line in lines if line not in seen] if content.is_history else lines:
                if content.step.id not in found and (match := pattern.search(line)):
                    found[content.step.id] = _match(content.step.id, where, match)
            seen.update(lines)
    return list(found.values())


def _contents(turn: Turn) -> Iterator[_Content]:
    parts = defaultdict(list)
    for part in turn.parts:
        parts[part.step_id].append(part)
    for step in turn.steps:
        start, end = interval(step)
        if step.kind == "tool":  # Its result is timed by the prompt that brought it, and must come first.
            end = start
        own = [_Content(start, step, "name", step.name), _Content(end, step, "error", step.error)]
        if step is turn.steps[0]:
            own.append(_Content(start, step, "message", turn.input.text))
        for part in parts[step.id]:
            if part.kind == "tool_call":
                own += [_Content(start, step, "arguments", part.text), _Content(end, step, "result", part.result)]
            elif part.kind in ("text", "reasoning"):
                own.append(_Content(end, step, "reply", part.text))
        sent, got = {"tool": ("arguments", "result"), "model": ("prompt", "reply")}.get(step.kind, ("input", "output"))
        own += [
            _Content(start, step, sent, step.request, is_history=step.kind != "tool"),
            _Content(end, step, got, step.response, is_history=got == "output"),
            _Content(end, step, "state", step.state, is_history=True),
        ]
        yield from (content for content in own if content.value is not None)


def _pieces(content: _Content, value: Json, sent: list[Json]) -> Iterator[tuple[str, Json]]:
    """`sent` has the messages of the last prompt that was read, which need no reading again."""
    if content.where == "prompt":
        fields = request_fields(value)
        messages = fields.messages if isinstance(fields.messages, list) else [fields.messages]
        fresh = [each for at, each in enumerate(messages) if sent[at : at + 1] != [each]]
        sent[:] = messages
        for message in (read_system(fields.system), *read_messages(fresh)):
            yield "system prompt" if message.is_system else f"{message.role} message", _values(message)
        yield "tool definition", [[tool.name, tool.description, tool.definition] for tool in read_tools(fields.tools)]
    elif content.where == "reply" and not isinstance(value, str):
        yield "reply", list(map(_values, read_call(None, value).replies))
    else:
        yield content.where, value


def _values(message: ModelMessage) -> Json:
    """Files are left out, since any short word occurs in Base64."""
    return [
        [block.name, block.value] if block.type == "call" else block.value if block.type == "result" else block.text
        for block in message.blocks
        if block.type != "other"
    ]


def _texts(value: Json, key: str = "") -> Iterator[str]:
    """The same for a value and for its JSON, since a tool's result reaches the next prompt as text."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        value = jsontext.parse_or_text(value)
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, f"{name}: ")
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, key)
    elif value is not None:
        yield key + jsontext.as_text(value)


def _match(step_id: str, where: str, match: re.Match[str]) -> StepMatch:
    start, end = match.span()
    before = match.string[:start].lstrip() if start <= _BEFORE else f"…{match.string[start - _BEFORE : start]}"
    return StepMatch(step_id=step_id, where=where, before=before, text=match[0], after=match.string[end : end + _AFTER])
