"""Turns of test runs, for as long as they wait for traced steps. Those may arrive at any replica."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Integer, Table

from greenroom.store.columns import JsonText, PlainText, metadata

watched_turns = Table(
    "watched_turns",
    metadata,
    Column("id", PlainText, primary_key=True),
    Column("team_id", PlainText, nullable=False),
    Column("agent_id", PlainText, nullable=False),
    Column("candidate", JsonText, nullable=False),
    Column("lease_until", Double, nullable=False),
)

watched_steps = Table(
    "watched_steps",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("turn_id", ForeignKey("watched_turns.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("trace_id", PlainText),
    Column("step", PlainText, nullable=False),
    Column("taken", Boolean, nullable=False),
)
