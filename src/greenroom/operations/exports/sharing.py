"""Version 2 of the export, in which a large value names numbered pieces of its JSON, and each piece is written once.

An object lists such values under `shared`, each as runs of numbers, and has the pieces that are new under `pieces`.
"""

from collections import Counter
from collections.abc import Collection, Iterator

from pydantic import Field

from greenroom.core.errors import InputError
from greenroom.core.json import jsontext
from greenroom.core.json.deferred import Deferred, text_of
from greenroom.core.repeats import LARGE, cut, digest
from greenroom.core.validation import validated
from greenroom.core.values import Json, JsonObject, Value

#: The fields that may be shared. A step's are its bulky ones.
OF_TURN, OF_EXCHANGE, OF_FRAME = ("agent", "session", "state"), ("request_body",), ("data",)
DAMAGED = "The export is damaged"
#: An export wraps what an agent sent in levels of its own.
DEEPEST = jsontext.DEEPEST + 30
#: This much is written out first, so that an ordinary export needs no joining to be read.
_WRITTEN_OUT = 10_000_000
_MOST_JOINED = 20_000_000_000
#: Joining a piece takes about as long as copying this many characters.
_LEAST_PIECE = 256


class Sharer:
    def __init__(self) -> None:
        self._numbers: dict[tuple[bytes, int], int] = {}
        self._written = 0

    @property
    def version(self) -> int:
        """Of what has been written so far."""
        return 2 if self._numbers else 1

    def shared(self, fields: JsonObject, names: Collection[str]) -> JsonObject:
        fields = dict(fields)
        for name in sorted(name for name in names if fields[name] is not None):
            if len(text := text_of(fields[name])) >= LARGE:
                self._written += len(text)
            if len(text) >= LARGE and self._written > _WRITTEN_OUT:
                del fields[name]
                fields.setdefault("shared", {})[name] = self._runs(text, fields.setdefault("pieces", {}))
            else:
                fields[name] = Deferred(text.__str__)
        return fields

    def _runs(self, text: str, new: dict[str, str]) -> list[list[int]]:
        """A piece that a value has twice gets two numbers, so an import knows that no value is larger than the file."""
        runs, uses = list[list[int]](), Counter[bytes]()
        for piece in cut(text.encode()):
            uses[name := digest(piece)] += 1
            if (number := self._numbers.get((name, uses[name]))) is None:
                number = self._numbers[name, uses[name]] = len(self._numbers)
                new[str(number)] = piece.decode()
            if runs and runs[-1][1] == number - 1:
                runs[-1][1] = number
            else:
                runs.append([number, number])
        return runs


class _Holder(Value):
    shared: dict[str, list[tuple[int, int]]] = Field(default_factory=dict)
    pieces: dict[int, str] = Field(default_factory=dict)


class Joiner:
    def __init__(self, export: JsonObject) -> None:
        holders = (validated(_Holder, each, DAMAGED) for each in _holders(export) if "pieces" in each)
        self._pieces = {number: text for holder in holders for number, text in holder.pieces.items()}
        self._largest = sum(max(len(text), _LEAST_PIECE) for text in self._pieces.values())
        #: About how many characters it has joined so far.
        self.size = 0

    def joined(self, fields: JsonObject, names: Collection[str]) -> JsonObject:
        shared = validated(_Holder, {"shared": fields.get("shared", {})}, DAMAGED).shared
        if not shared.keys() <= set(names):
            raise InputError(f"{DAMAGED}: it shares a field that cannot be shared. Export it again.")
        return {**fields, **{name: self._value(runs) for name, runs in shared.items()}}

    def _value(self, runs: list[tuple[int, int]]) -> Json:
        found, size = [], 0
        for number in (number for first, last in runs for number in range(first, last + 1)):
            if (text := self._pieces.get(number)) is None:
                raise InputError(f"{DAMAGED}: piece {number} is missing. Export it again.")
            found.append(text)
            if (size := size + max(len(text), _LEAST_PIECE)) > self._largest:
                raise InputError(f"{DAMAGED}: a value is larger than all its pieces. Export it again.")
        self.size += size
        if self.size > _MOST_JOINED:
            raise InputError(f"With its repeats, the export is over {_MOST_JOINED // 10**9} GB. Import a shorter one.")
        try:
            return jsontext.clean(jsontext.loads("".join(found), DEEPEST))
        except ValueError:
            raise InputError(f"{DAMAGED}: some pieces do not join into JSON. Export it again.") from None


def objects_in(value: Json, key: str) -> list[JsonObject]:
    """Whatever else is there is left for validation to report."""
    items = value.get(key) if isinstance(value, dict) else None
    return [each for each in items if isinstance(each, dict)] if isinstance(items, list) else []


def exchanges_in(export: JsonObject) -> list[JsonObject]:
    wire = export.get("wire")
    return [each for turn_id in (wire if isinstance(wire, dict) else ()) for each in objects_in(wire, turn_id)]


def _holders(export: JsonObject) -> Iterator[JsonObject]:
    for outer, key in ((objects_in(export, "turns"), "steps"), (exchanges_in(export), "frames")):
        for each in outer:
            yield from (each, *objects_in(each, key))
