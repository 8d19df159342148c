"""A brief turn as it is stored."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from greenroom.core.turn import Turn
from greenroom.store.pieces import labels
from greenroom.store.pieces.texts import Packer, Unpacker
from greenroom.store.tables.chat import turns


def pack_brief(turn: Turn, packer: Packer) -> str:
    return packer.pack(turn.brief().model_dump_json(), label=labels.of_brief)


def unpack_briefs(stored: Sequence[str], unpacker: Unpacker) -> list[Turn]:
    unpacker.fetch(stored)
    return [Turn.model_validate_json(unpacker.unpack(each)) for each in stored]


def last_saved(connection: Connection, conversation_id: str) -> list[Turn]:
    """A conversation's turns, of which one that runs is as it began."""
    stored = connection.scalars(select(turns.c.brief).filter_by(conversation_id=conversation_id)).all()
    return unpack_briefs(stored, Unpacker(connection, conversation_id))
