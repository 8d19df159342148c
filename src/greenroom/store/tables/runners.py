"""Which process holds each runner's connection, and what other processes exchange with it. Nothing here lasts."""

from sqlalchemy import BigInteger, Column, Double, Integer, Table

from greenroom.store.columns import PlainText, metadata

runner_links = Table(
    "runner_links",
    metadata,
    Column("id", PlainText, primary_key=True),
    Column("team_id", PlainText, nullable=False, index=True),
    Column("name", PlainText, nullable=False),
    Column("holder", PlainText, nullable=False),
    Column("connected_at", PlainText, nullable=False),
    Column("lease_until", Double, nullable=False),
)

runner_mail = Table(
    "runner_mail",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("recipient", PlainText, nullable=False, index=True),
    Column("sealed", PlainText, nullable=False),
    Column("sent_at", Double, nullable=False),
)
