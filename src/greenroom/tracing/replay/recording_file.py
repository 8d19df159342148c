"""A recording as JSON that a reviewer can read and diff."""

import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

from pydantic import TypeAdapter

from greenroom.core.json import jsontext
from greenroom.core.turn.recorded_call import RecordedCall, RecordedTool
from greenroom.core.values import Json, JsonObject
from greenroom.tracing.replay import streams
from greenroom.tracing.replay.repeats import with_repeats, without_repeats

VERSION = 2
_WIDTH = 120
_USUAL: JsonObject = {"status": 200, "content_type": "application/json", "form": "json", "shared": False}
_CALLS, _TOOLS = TypeAdapter(list[RecordedCall]), TypeAdapter(list[RecordedTool])


def written(calls: Sequence[RecordedCall], tools: Sequence[RecordedTool]) -> str:
    return as_text({"version": VERSION, **as_json(calls, tools)})


def as_text(file: JsonObject) -> str:
    return jsontext.clean_text(_indented(jsontext.clean(without_repeats(file)), "")) + "\n"


def as_json(calls: Sequence[RecordedCall], tools: Sequence[RecordedTool]) -> JsonObject:
    # Steps' ids are new in every run, and would clutter a diff.
    numbers = {tool.step: str(number) for number, tool in enumerate(tools, 1) if tool.step}
    calls = [replace(call, inside=numbers.get(call.inside or "")) for call in calls]
    tools = [replace(t, step=numbers.get(t.step or ""), inside=numbers.get(t.inside or "")) for t in tools]
    minutes: set[int] = set()

    def fields(each: RecordedCall | RecordedTool) -> JsonObject:
        # Times are new too. A replay needs each minute once, and the order of what happened inside a tool.
        if each.at and (minute := int(each.at.timestamp() // 60)) not in minutes:
            minutes.add(minute)
        elif not each.inside:
            each = replace(each, at=None)
        return _fields(each)

    return {"calls": list(map(fields, calls)), "tools": list(map(fields, tools))}


def parsed(path: Path) -> Json:
    data = path.read_bytes()
    return jsontext.loads(data.decode(json.detect_encoding(data)), depth=2 * jsontext.DEFAULT_DEPTH + 2)


def state_of(path: Path) -> object:
    """Changes whenever the file does."""
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size


def read(file: JsonObject) -> tuple[list[RecordedCall], list[RecordedTool]]:
    """Raises ValueError, TypeError or KeyError for anything but a recording."""
    file = jsontext.clean(file)
    return from_json(file if file["version"] == 1 else with_repeats(file))


def from_json(file: JsonObject) -> tuple[list[RecordedCall], list[RecordedTool]]:
    calls = _CALLS.validate_python([_with_events({"at": None, **call}) for call in file["calls"]])
    for call in calls:
        call.pieces()
    return calls, _TOOLS.validate_python([{"at": None, **tool} for tool in file.get("tools", [])])


def _fields(recorded: RecordedCall | RecordedTool) -> JsonObject:
    fields = {
        name: value.isoformat(timespec="seconds") if isinstance(value, datetime) else value
        for name, value in vars(recorded).items()
        if name == "arguments" or value != _USUAL.get(name)
    }
    if fields.get("form") == "events":
        del fields["form"]
        fields["events"] = streams.joined(fields.pop("body"))
    return fields


def _with_events(call: JsonObject) -> JsonObject:
    return {**call, "form": "events", "body": list(streams.split(call["events"]))} if "events" in call else call


def _indented(value: Json, indent: str, key: str = "") -> str:
    """What fits on a line stays on one, and so does each stream event."""
    line, inner = json.dumps(value, ensure_ascii=False), indent + "  "
    is_event = key == "events" and isinstance(value, dict) and "data" in value
    if not isinstance(value, dict | list) or not value or len(indent) + len(line) <= _WIDTH or is_event:
        return line
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + _indented(item, inner, key) for item in value) + f"\n{indent}]"
    fields = (
        f"{inner}{json.dumps(name, ensure_ascii=False)}: {_indented(item, inner, name)}" for name, item in value.items()
    )
    return "{\n" + ",\n".join(fields) + f"\n{indent}}}"
