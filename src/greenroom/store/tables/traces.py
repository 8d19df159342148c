"""Steps from the model tap and from spans. They may come after their turn has ended, so they are stored apart."""

from sqlalchemy import Column, ForeignKey, Index, Integer, Table

from greenroom.store.columns import PlainText, metadata

traced_steps = Table(
    "traced_steps",
    metadata,
    Column("turn_id", ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("id", PlainText, primary_key=True),
    # Of a span: the trace that it came in, which need not be its turn's.
    Column("trace_id", PlainText, index=True),
    Column("size", Integer, nullable=False),
    Column("brief", PlainText, nullable=False),
    Column("whole", PlainText, nullable=False),
)

unassigned_calls = Table(
    "unassigned_calls",
    metadata,
    Column("id", PlainText, primary_key=True),
    Column("team_id", PlainText, nullable=False),
    # Null for the command of `greenroom run`, when it is not known which agent that is.
    Column("agent_name", PlainText),
    Column("started_at", PlainText, nullable=False),
    Column("brief", PlainText, nullable=False),
    Column("whole", PlainText, nullable=False),
    Index(None, "team_id", "started_at"),
)
