"""Tells the viewers of a conversation that something in it has changed. A notice carries ids, never content."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Literal

from greenroom.core.values import Value
from greenroom.server.context import Context
from greenroom.server.live.bus import Bus


class Notice(Value):
    type: Literal["notice"] = "notice"
    conversation_id: str
    kind: Literal["turn", "steps", "attachment"]
    id: str


class Signals:
    def __init__(self, context: Context) -> None:
        self._bus = context.service(Bus)

    def publish(self, notice: Notice) -> None:
        """To the viewers on every replica."""
        self._bus.publish(f"conversation {notice.conversation_id}", notice.model_dump_json())

    def listening(self, conversation_id: str, listener: Callable[[Notice], None]) -> AbstractContextManager[None]:
        return self._bus.listening(
            f"conversation {conversation_id}", lambda message: listener(Notice.model_validate_json(message))
        )
