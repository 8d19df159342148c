"""Agents that were added in the UI, and secrets."""

from sqlalchemy import Column, Table

from greenroom.store.columns import JsonText, PlainText, metadata

agents = Table(
    "agents",
    metadata,
    Column("team_id", PlainText, primary_key=True),
    Column("id", PlainText, primary_key=True),
    Column("name", PlainText, nullable=False),
    # saved, address, or overlay: what the UI has set on an agent that comes from a file.
    Column("source", PlainText, nullable=False),
    Column("user_id", PlainText, nullable=False),
    Column("masked", JsonText, nullable=False),
    # The whole settings, encrypted, where they hold a secret.
    Column("sealed", PlainText),
    Column("created_at", PlainText, nullable=False),
)

secrets = Table(
    "secrets",
    metadata,
    Column("team_id", PlainText, primary_key=True),
    Column("name", PlainText, primary_key=True),
    Column("sealed", PlainText, nullable=False),
    Column("updated_at", PlainText, nullable=False),
)
