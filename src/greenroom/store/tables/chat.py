"""Conversations, their turns, and what happened in them. Times are ISO 8601 text in UTC."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    Table,
    event,
)

from greenroom.store.columns import JsonText, PlainText, metadata

conversations = Table(
    "conversations",
    metadata,
    Column("id", PlainText, primary_key=True),
    Column("team_id", PlainText, nullable=False),
    Column("user_id", PlainText, nullable=False),
    Column("agent_id", PlainText, nullable=False),
    Column("agent_name", PlainText, nullable=False),
    Column("mode", PlainText, nullable=False),
    Column("overrides", JsonText, nullable=False),
    # The session of a conversation that the agent already held when it was opened here.
    Column("session", JsonText),
    Column("title", PlainText),
    Column("preview", PlainText),
    Column("turn_count", Integer, nullable=False),
    Column("failed", Boolean, nullable=False),
    Column("shared", Boolean, nullable=False),
    Column("created_at", PlainText, nullable=False),
    Column("updated_at", PlainText, nullable=False),
    # Its id in the search index, or one of the states that `search_index` names.
    Column("index_entry", BigInteger, nullable=False, server_default="0"),
    Index("ix_conversations_newest", "team_id", "user_id", "updated_at", "id", "index_entry"),
)

# The large values of a conversation's turns, in compressed pieces. `store.pieces` says how columns refer to them.
pieces = Table(
    "pieces",
    metadata,
    Column("conversation_id", ForeignKey("conversations.id", ondelete="CASCADE"), primary_key=True),
    Column("digest", LargeBinary, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

turns = Table(
    "turns",
    metadata,
    Column("id", PlainText, primary_key=True),
    Column("conversation_id", ForeignKey("conversations.id", ondelete="CASCADE"), nullable=False),
    Column("number", Integer, nullable=False),
    Column("status", PlainText, nullable=False),
    Column("trace_id", PlainText, nullable=False, index=True),
    # While the turn runs this is how it began, and its events tell the rest. Afterwards it is whole but for `steps`.
    Column("brief", PlainText, nullable=False),
    Column("steps", PlainText),
    Column("owner", PlainText),
    Column("lease_until", Double),
    Column("stop_requested", Boolean, nullable=False),
    # What the masks stand for, in the turn and in its model requests. Empty if it has none, and null if not known.
    Column("sealed_originals", PlainText),
    Column("sealed_requests", PlainText),
    Index(None, "conversation_id", "number", unique=True),
)


@event.listens_for(turns, "after_create")
def _one_running_turn(_: Table, connection: Connection, **__: object) -> None:
    # As plain SQL: naming a dialect's option here would import that dialect at every start.
    connection.exec_driver_sql(
        "CREATE UNIQUE INDEX ix_turns_running ON turns (conversation_id) WHERE status = 'running'"
    )


# A row holds all that one commit saved of a turn: JSON events, one a line, numbered up to `last_id`.
turn_events = Table(
    "turn_events",
    metadata,
    Column("turn_id", ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("last_id", Integer, primary_key=True, autoincrement=False),
    Column("events", PlainText, nullable=False),
)

turn_wire = Table(
    "turn_wire",
    metadata,
    Column("turn_id", ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("records", PlainText, nullable=False),
)

turn_recordings = Table(
    "turn_recordings",
    metadata,
    Column("turn_id", ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("sealed", PlainText, nullable=False),
)


#: Whose a session is that an agent still holds, once the conversation that used it has been deleted.
left_sessions = Table(
    "left_sessions",
    metadata,
    Column("id", PlainText, primary_key=True),
    # Of the session's id, which a user may have chosen and which would otherwise outlive the deletion.
    Column("digest", PlainText, nullable=False, index=True),
    Column("team_id", PlainText, nullable=False),
    Column("user_id", PlainText, nullable=False),
)


# Files that users attach. They are kept in the database, so that every replica has them.
attachments = Table(
    "attachments",
    metadata,
    Column("id", PlainText, primary_key=True),
    Column("conversation_id", ForeignKey("conversations.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("name", PlainText, nullable=False),
    Column("kind", PlainText, nullable=False),
    Column("media_type", PlainText, nullable=False),
    Column("offered_type", PlainText, nullable=False),
    Column("size", Integer, nullable=False),
    Column("status", PlainText, nullable=False),
    Column("error", PlainText),
    Column("error_kind", PlainText),
    Column("pages", Integer),
    Column("pages_done", Integer, nullable=False),
    Column("used_ocr", Boolean, nullable=False),
    Column("text_chars", Integer, nullable=False),
    Column("in_context", Boolean, nullable=False),
    Column("set_aside", Boolean, nullable=False),
    Column("created_at", PlainText, nullable=False),
    # Which extraction may write here, and until when it counts as alive.
    Column("reader", PlainText),
    Column("lease_until", Double),
    Column("text", PlainText),
    # The real text, if `text` has masks.
    Column("sealed_text", PlainText),
)

# Apart, because SQLite rewrites a whole row for each page of progress.
attachment_bytes = Table(
    "attachment_bytes",
    metadata,
    Column("attachment_id", ForeignKey("attachments.id", ondelete="CASCADE"), primary_key=True),
    Column("preview", LargeBinary),
    Column("data", LargeBinary, nullable=False),
    # The real bytes in Base64, if `data` has masks.
    Column("sealed_data", PlainText),
)


# Steps from the model tap and from spans. They may come after their turn has ended, so they are stored apart.
traced_steps = Table(
    "traced_steps",
    metadata,
    Column("turn_id", ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("id", PlainText, primary_key=True),
    # Of a span: the trace that it came in, which need not be its turn's.
    Column("trace_id", PlainText, index=True),
    # What it counts towards `trace_bytes`.
    Column("size", Integer, nullable=False),
    Column("brief", PlainText, nullable=False),
    Column("whole", PlainText, nullable=False),
)

# The traced steps that came after their turn had passed `trace_bytes`, and that still have their content.
latest_steps = Table(
    "latest_steps",
    metadata,
    Column("turn_id", ForeignKey("turns.id", ondelete="CASCADE"), primary_key=True),
    Column("step_id", PlainText, primary_key=True),
    Column("position", Integer, nullable=False),
    Column("size", Integer, nullable=False),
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


# A row for each deletion whose leftovers may still be in the database's files.
deletions = Table(
    "deletions",
    metadata,
    Column("id", PlainText, primary_key=True),
    Column("was_indexed", Boolean, nullable=False),
)
