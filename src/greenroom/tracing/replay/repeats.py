"""JSON in which repeated content stands once, where it first occurs. docs/ci.md describes the three markers."""

import json
import re
import sys
from itertools import chain

from greenroom.core.values import Json

#: Anything shorter reads better than a pointer to it.
_SHORTEST_SHARED = 100
_SHORTEST_SPLIT = 200
#: In characters. A few pointers to pointers could otherwise spell more than memory holds.
_LARGEST = 2_000_000_000
_LONGEST_LIST = 1_000_000
_LINE = re.compile(r"[^\n]{0,200}\n|[^\n]{80,2000}?[.!?] |[^\n]{1,2000}\n?")
_MARKER = re.compile(r"\$+(same|items|text)")


def without_repeats(value: Json) -> Json:
    return _Writer().write(value, "")


def with_repeats(value: Json) -> Json:
    """Repeated values are one object. Raises ValueError, TypeError or KeyError for a marker that leads nowhere."""
    return _Reader().read(value, "")[0]


class _Contents:
    """Gives equal values the same number. One that is met again as the same object is not gone through again."""

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}
        #: Holding the value keeps its id from being given to another.
        self._met: dict[int, tuple[Json, int, int]] = {}

    def of(self, value: Json) -> tuple[int, int]:
        """Its number, and its length as JSON."""
        if (met := self._met.get(id(value))) is None:
            if isinstance(value, dict | list):
                items = chain.from_iterable(value.items()) if isinstance(value, dict) else value
                parts = [self.of(item) for item in items]
                key: object = type(value), *(number for number, _ in parts)
                length = max(sum(length + 2 for _, length in parts), 2)
            else:
                key = text = json.dumps(value)
                length = len(text)
            met = self._met[id(value)] = value, self._numbers.setdefault(key, len(self._numbers)), length
        return met[1:]


class _Writer:
    def __init__(self) -> None:
        self._contents = _Contents()
        self._first: dict[int, str] = {}
        #: The latest list that has an item, and where. A history that grows is then one range of the one before.
        self._latest: dict[int, tuple[str, list[int], int]] = {}

    def write(self, value: Json, pointer: str) -> Json:
        number, length = self._contents.of(value)
        if length >= _SHORTEST_SHARED:
            if (first := self._first.setdefault(number, pointer)) != pointer:
                return {"$same": first}
            if isinstance(value, str) and len(value) > _SHORTEST_SPLIT and len(lines := _LINE.findall(value)) > 1:
                return {"$text": self._items(list(map(sys.intern, lines)), pointer)}
        if isinstance(value, dict):
            return {
                f"${key}" if _MARKER.fullmatch(key) else key: self.write(item, _child(pointer, key))
                for key, item in value.items()
            }
        return self._items(value, pointer) if isinstance(value, list) else value

    def _items(self, items: list[Json], pointer: str) -> list[Json]:
        contents = list(map(self._contents.of, items))
        numbers = [number for number, _ in contents]
        written: list[Json] = []
        index = 0
        while index < len(items):
            source, others, start = self._latest.get(numbers[index], ("", [], 0))
            count, most = 0, min(len(items) - index, len(others) - start)
            while count < most and numbers[index + count] == others[start + count]:
                count += 1
            if count > 1 and sum(length for _, length in contents[index : index + count]) >= _SHORTEST_SHARED:
                written.append({"$items": f"{source} {start}-{start + count - 1}"})
                index += count
            else:
                written.append(self.write(items[index], _child(pointer, index)))
                index += 1
        self._latest |= {numbers[index]: (pointer, numbers, index) for index in reversed(range(len(items)))}
        return written


class _Reader:
    """Each value comes with its size."""

    def __init__(self) -> None:
        self._values: dict[str, tuple[Json, int]] = {}
        self._lists: dict[str, list[tuple[Json, int]]] = {}

    def read(self, value: Json, pointer: str) -> tuple[Json, int]:
        if isinstance(value, dict) and "$same" in value:
            return self._values[value["$same"]]
        if isinstance(value, dict) and "$text" in value:
            lines, size = self._items(value["$text"], pointer)
            value = "".join(lines)
        elif isinstance(value, dict):
            names = {key[1:] if _MARKER.fullmatch(key) else key: item for key, item in value.items()}
            fields = {key: self.read(item, _child(pointer, key)) for key, item in names.items()}
            value = {key: item for key, (item, _) in fields.items()}
            size = _checked(sum(size for _, size in fields.values()))
        elif isinstance(value, list):
            value, size = self._items(value, pointer)
        else:
            size = len(str(value))
        self._values[pointer] = value, size + 8
        return self._values[pointer]

    def _items(self, written: list[Json], pointer: str) -> tuple[list[Json], int]:
        items: list[tuple[Json, int]] = []
        for item in written:
            if isinstance(item, dict) and "$items" in item:
                source, _, span = str.rpartition(item["$items"], " ")
                first, last = map(int, span.split("-"))
                items += self._lists[source][first : last + 1]
                _checked(len(items), _LONGEST_LIST)
            else:
                items.append(self.read(item, _child(pointer, len(items))))
        self._lists[pointer] = items
        return [item for item, _ in items], _checked(sum(size for _, size in items))


def _checked(size: int, most: int = _LARGEST) -> int:
    if size > most:
        raise ValueError("too large")
    return size


def _child(pointer: str, key: str | int) -> str:
    return f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}"
