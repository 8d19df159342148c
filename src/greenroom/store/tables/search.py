"""The text that search looks through, and each database's own index of it."""

import string

from sqlalchemy import BigInteger, Column, Connection, ForeignKey, Index, Integer, Table, event

from greenroom.store.columns import PlainText, metadata
from greenroom.store.tables.chat import conversations

_Wide = BigInteger().with_variant(Integer, "sqlite")

passages = Table(
    "passages",
    metadata,
    Column("conversation_id", ForeignKey("conversations.id", ondelete="CASCADE"), primary_key=True),
    Column("number", _Wide, primary_key=True, autoincrement=False),
    Column("kind", PlainText, nullable=False),
    Column("turn_id", PlainText),
    Column("part_id", PlainText),
    Column("attachment_id", PlainText),
    Column("folded", PlainText, nullable=False),
    Column("text", PlainText, nullable=False),
)

# What the index holds of a conversation: the grams of its passages up to `last_passage`, under `id`.
index_entries = Table(
    "index_entries",
    metadata,
    Column("id", _Wide, primary_key=True, autoincrement=False),
    Column("conversation_id", ForeignKey("conversations.id", ondelete="CASCADE"), nullable=False, unique=True),
    Column("last_passage", _Wide, nullable=False),
)

_OWNER = (conversations.c.team_id, conversations.c.user_id)
_ORDER = (conversations.c.updated_at, conversations.c.id)
# The history's filters. Without the whole order, SQLite prefers to walk all the owner's conversations.
Index("ix_conversations_agent", *_OWNER, conversations.c.agent_id, *_ORDER)
Index("ix_conversations_failed", *_OWNER, conversations.c.failed, *_ORDER)
Index("ix_conversations_index_entry", conversations.c.index_entry, *_OWNER, *_ORDER)

_PUNCTUATION = string.punctuation.replace("'", "''").replace('"', '""')
_GRAMS_DDL = {
    "sqlite": [
        f"""CREATE VIRTUAL TABLE conversation_grams USING fts5(
            grams, content='', detail=none, columnsize=0, tokenize="ascii tokenchars '{_PUNCTUATION}'")""",
    ],
    # Not pg_trgm: it needs an extension, ignores punctuation, and sees CJK text only under some locales.
    "postgresql": [
        """CREATE TABLE conversation_grams (
            rowid bigint PRIMARY KEY REFERENCES index_entries ON DELETE CASCADE, grams integer[] NOT NULL)""",
        # Hashes neither compress nor tell the planner anything.
        "ALTER TABLE conversation_grams ALTER grams SET STORAGE EXTERNAL, ALTER grams SET STATISTICS 0",
        """CREATE INDEX ix_conversation_grams ON conversation_grams USING gin (grams)
        WITH (gin_pending_list_limit = 512)""",
    ],
}


@event.listens_for(index_entries, "after_create")
def _create_grams(_: Table, connection: Connection, **__: object) -> None:
    for statement in _GRAMS_DDL[connection.dialect.name]:
        connection.exec_driver_sql(statement)
