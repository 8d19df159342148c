"""A recorded stream of server-sent events: the texts that it spells out in pieces, and its short form in a file."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from itertools import accumulate, pairwise
from typing import TypeAlias

from greenroom.core.json import jsontext
from greenroom.core.values import Json, JsonObject

_DATA = re.compile(r"^(?:data: ?)?(\{[^\r\n]*)", re.M)
_PLAIN_EVENT = re.compile(r"(?:event: ([^\r\n]+)\r?\n)?data: ?(\{[^\r\n]*)\r?\n\r?\n|(\{[^\r\n]*)\n")
#: The fields that tell apart texts whose pieces arrive interleaved, such as the arguments of parallel calls.
_STREAM_NAMES = ("index", "output_index", "contentBlockIndex")
_DELTAS = ("content", "text", "delta", "arguments", "partial_json", "thinking", "reasoning", "reasoning_content")
#: Padding and counters, which differ in every event and say nothing.
_NOISE = ("obfuscation", "sequence_number", "created", "created_at")

#: An object, and the key under which it holds a piece of text.
_Piece: TypeAlias = tuple[JsonObject, str]


def with_texts(events: Sequence[str], change: Callable[[list[str]], list[str]]) -> list[str]:
    """The pieces of one text stand at the same place in each event. An event that needs no change keeps its bytes."""
    frames = [jsontext.parse_or_text(found[1]) if (found := _DATA.search(event)) else None for event in events]
    texts: dict[str, list[tuple[int, _Piece]]] = defaultdict(list)
    for index, frame in enumerate(frames):
        for place, piece in _pieces(frame, ""):
            texts[place].append((index, piece))
    changed = set()
    for pieces in texts.values():
        wanted = change([holder[key] for _, (holder, key) in pieces])
        for (index, (holder, key)), text in zip(pieces, wanted, strict=True):
            if text != holder[key]:
                holder[key] = text
                changed.add(index)
    return [_with_data(event, jsontext.dumps(frames[n])) if n in changed else event for n, event in enumerate(events)]


def cut(text: str, lengths: Sequence[int]) -> list[str]:
    """The last piece takes what is left."""
    return [text[start:end] for start, end in pairwise([0, *accumulate(lengths[:-1]), len(text)])]


def joined(events: Sequence[str]) -> list[Json]:
    """Events that differ only in the next piece of a text become one. `pieces` has their lengths, for `split`."""
    short: list[Json] = []
    last: tuple[object, _Piece] | None = None
    for event in events:
        found = _PLAIN_EVENT.fullmatch(event)
        if not found or not isinstance(frame := jsontext.parse_or_text(found[2] or found[3]), dict):
            short.append(event)
            last = None
            continue
        kind = None
        if delta := _delta(frame):
            holder, key = delta
            text, holder[key] = holder[key], None
            kind = found[1], jsontext.dumps({name: value for name, value in frame.items() if name not in _NOISE})
            holder[key] = text
            if last and last[0] == kind:
                first = last[1][0]
                short[-1]["pieces"] = f"{short[-1].get('pieces', len(first[key]))} {len(text)}"
                first[key] += text
                continue
        short.append({**({"event": found[1]} if found[1] else {}), "data" if found[2] else "line": frame})
        last = (kind, delta) if delta else None
    return short


def split(short: Sequence[Json]) -> Iterator[str]:
    for event in short:
        if isinstance(event, str):
            yield event
            continue
        if "line" in event:
            start, frame, end = "", event["line"], "\n"
        else:
            name = f"event: {event['event']}\n" if "event" in event else ""
            start, frame, end = f"{name}data: ", event["data"], "\n\n"
        if "pieces" not in event or not (delta := _delta(frame := deepcopy(frame))):
            yield f"{start}{jsontext.dumps(frame)}{end}"
            continue
        holder, key = delta
        for piece in cut(holder[key], [int(length) for length in str.split(event["pieces"])]):
            holder[key] = piece
            yield f"{start}{jsontext.dumps(frame)}{end}"
            if "sequence_number" in frame:
                frame["sequence_number"] += 1


def _delta(frame: JsonObject) -> _Piece | None:
    found = [(holder, key) for _, (holder, key) in _pieces(frame, "") if key in _DELTAS and holder[key]]
    return found[0] if len(found) == 1 else None


def _pieces(value: Json, place: str) -> Iterator[tuple[str, _Piece]]:
    if isinstance(value, list):
        for item in value:
            yield from _pieces(item, place)
    elif isinstance(value, dict):
        place += "".join(f"[{value[name]}]" for name in _STREAM_NAMES if name in value)
        for key, item in value.items():
            inner = f"{place}.{key}"
            yield from [(inner, (value, key))] if isinstance(item, str) else _pieces(item, inner)


def _with_data(event: str, data: str) -> str:
    return _DATA.sub(lambda found: found[0].removesuffix(found[1]) + data, event, count=1)
