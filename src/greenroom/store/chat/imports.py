"""Writes a conversation that took place elsewhere."""

from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import Connection, insert, select

from greenroom.core.scope import Scope
from greenroom.core.turn import Step, Turn
from greenroom.core.turn.wire import WireRecord
from greenroom.core.values import JsonObject
from greenroom.store.chat import conversations, turns, wire
from greenroom.store.chat.conversations import ConversationRecord
from greenroom.store.chat.originals import Unsealed
from greenroom.store.pieces.steps import pack_steps
from greenroom.store.pieces.texts import Packer
from greenroom.store.statements import batches
from greenroom.store.tables import chat
from greenroom.store.tables.chat import attachments


def any_taken(connection: Connection, ids: Sequence[str]) -> bool:
    return any(
        connection.scalar(select(table.c.id).where(table.c.id.in_(batch)).limit(1))
        for table in (chat.conversations, chat.turns, attachments)
        for batch in batches(ids)
    )


class Bodies:
    """The turns' steps and wire logs, packed before the transaction, so that other writers wait only briefly."""

    def __init__(self) -> None:
        self.packer = Packer()
        #: Both have an entry for each turn, in order.
        self.steps: list[str] = []
        self.wire: list[list[JsonObject]] = []

    def add_turn(self, steps: Iterable[Step], records: Iterable[WireRecord]) -> None:
        self.steps.append(pack_steps(steps, self.packer))
        self.wire.append(list(wire.rows(records, 0, self.packer)))


def add(
    connection: Connection,
    scope: Scope,
    conversation: ConversationRecord,
    ended: Sequence[Turn],
    bodies: Bodies | None = None,
    sealed: Mapping[str, Mapping[str, Unsealed]] | None = None,
) -> None:
    """Without `bodies`, the turns have their steps in them. `sealed` is by turn id."""
    conversations.create(connection, scope, conversation)
    if bodies:
        bodies.packer.save(connection, conversation.id)
    for number, turn in enumerate(ended):
        turns.add_ended(connection, turn, number, (sealed or {}).get(turn.id), bodies.steps[number] if bodies else None)
        if bodies and bodies.wire[number]:
            connection.execute(insert(chat.turn_wire), [{"turn_id": turn.id, **row} for row in bodies.wire[number]])
