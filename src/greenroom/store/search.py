"""The full-text index. It is written in the same transaction as what it indexes."""

from sqlalchemy import Connection

from greenroom.core.turn import Turn


def index_turn(connection: Connection, turn: Turn) -> None:
    """Called once, when the turn has ended."""


def forget_conversation(connection: Connection, conversation_id: str) -> None:
    """Called before the conversation is deleted."""
