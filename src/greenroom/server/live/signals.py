"""Tells the viewers of a conversation that something in it has changed. A notice carries ids, never content."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from greenroom.core.values import Value
from greenroom.server.context import Context


class Notice(Value):
    type: Literal["notice"] = "notice"
    conversation_id: str
    kind: Literal["turn", "steps", "attachment"]
    id: str


class Signals:
    def __init__(self, context: Context) -> None:
        self._listeners: dict[str, set[Callable[[Notice], None]]] = {}

    def publish(self, notice: Notice) -> None:
        for listener in list(self._listeners.get(notice.conversation_id, ())):
            listener(notice)

    @contextmanager
    def listening(self, conversation_id: str, listener: Callable[[Notice], None]) -> Iterator[None]:
        listeners = self._listeners.setdefault(conversation_id, set())
        listeners.add(listener)
        try:
            yield
        finally:
            listeners.discard(listener)
            if not listeners:
                del self._listeners[conversation_id]
