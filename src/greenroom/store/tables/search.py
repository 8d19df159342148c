"""The text that search looks through, and each database's own index of it."""

from sqlalchemy import DDL, BigInteger, Column, ForeignKey, Index, Integer, Table, event

from greenroom.store.columns import PlainText, metadata
from greenroom.store.tables.chat import conversations

passages = Table(
    "passages",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
    Column("conversation_id", ForeignKey("conversations.id", ondelete="CASCADE"), nullable=False, index=True),
    # A hash of team and user. It only narrows the index; the conversation says who may see a passage.
    Column("shelf", Integer, nullable=False),
    Column("kind", PlainText, nullable=False),
    Column("turn_id", PlainText),
    Column("part_id", PlainText),
    Column("attachment_id", PlainText),
    Column("folded", PlainText, nullable=False),
    Column("text", PlainText, nullable=False),
)

# The history's filters.
Index(None, conversations.c.team_id, conversations.c.user_id, conversations.c.agent_id, conversations.c.updated_at)
Index(None, conversations.c.team_id, conversations.c.user_id, conversations.c.failed, conversations.c.updated_at)

INDEX_DDL = {
    "sqlite": [
        """CREATE VIRTUAL TABLE passage_grams USING fts5(
            grams, content='', detail=none, columnsize=0, tokenize='trigram case_sensitive 1')""",
    ],
    # Not pg_trgm: it needs an extension, ignores punctuation, and sees CJK text only under some locales.
    "postgresql": [
        """CREATE FUNCTION passage_grams(shelf integer, folded text) RETURNS tsvector
        LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE COST 10000 AS $$
            SELECT array_to_tsvector(
                array_remove(array_agg(s || a) || array_agg(s || a || b) || array_agg(s || a || b || c), NULL)
            )
            FROM concat(to_hex(shelf), ':') AS s, unnest(
                string_to_array(folded, NULL, ' '),
                string_to_array(substr(folded, 2), NULL, ' '),
                string_to_array(substr(folded, 3), NULL, ' ')
            ) AS letters(a, b, c)
        $$""",
        """CREATE INDEX ix_passages_grams ON passages USING gin (passage_grams(shelf, folded))
        WITH (gin_pending_list_limit = 512)""",
        # Otherwise each ANALYZE works out the grams of 30,000 rows.
        "ALTER INDEX ix_passages_grams ALTER COLUMN 1 SET STATISTICS 0",
    ],
}

for _dialect, _statements in INDEX_DDL.items():
    for _statement in _statements:
        event.listen(passages, "after_create", DDL(_statement).execute_if(dialect=_dialect))  # type: ignore[no-untyped-call]
