"""A run's results in a temporary file, so that a long run needs no more memory than a short one."""

import pickle
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import Any, Generic, TypeVar

T = TypeVar("T")
_IN_MEMORY_BYTES = 1 << 20
_UNWRITTEN_BYTES = 1 << 18


class Spool(Generic[T]):
    """A value for each position, set in any order. The file has no name, so only this process can read or change it."""

    def __init__(self, length: int) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._offsets = array("q", [-1]) * length
        self._end = 0
        self._room = _UNWRITTEN_BYTES
        #: The first values, which reports read many times; also what is nested too deeply to write, or met a full disk.
        self._unwritten: dict[int, T] = {}

    def __contains__(self, position: int) -> bool:
        return self._offsets[position] >= 0 or position in self._unwritten

    def __setitem__(self, position: int, value: T) -> None:
        try:
            data = pickle.dumps(value)
            if len(data) <= self._room or position in self._unwritten:
                self._unwritten[position], self._room = value, self._room - len(data)
                return
            self._file.seek(self._end)
            self._file.write(data)
            self._file.flush()
        except (RecursionError, OSError):
            self._unwritten[position] = value
        else:
            self._offsets[position], self._end = self._end, self._end + len(data)

    def __getitem__(self, position: int) -> T:
        if position in self._unwritten:
            return self._unwritten[position]
        self._file.seek(self._offsets[position])
        value: T = pickle.load(self._file)
        return value

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()


class LazyList(Sequence[T]):
    """Makes each item when it is asked for."""

    def __init__(self, length: int, item: Callable[[int], T]) -> None:
        self._positions = range(length)
        self._item = item

    def __len__(self) -> int:
        return len(self._positions)

    def __iter__(self) -> Iterator[T]:
        return map(self._item, self._positions)

    def __getitem__(self, index: Any) -> Any:
        found = self._positions[index]
        return list(map(self._item, found)) if isinstance(found, range) else self._item(found)
