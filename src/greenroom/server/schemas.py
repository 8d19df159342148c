"""Shapes that several routes share."""

from typing import Generic, TypeVar

from greenroom.core.values import Value

T = TypeVar("T")


class Page(Value, Generic[T]):
    items: list[T]
    next_cursor: str | None = None


class Problem(Value):
    detail: str
