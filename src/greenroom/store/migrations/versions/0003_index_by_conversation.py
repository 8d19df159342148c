"""The search index holds conversations instead of passages. It starts empty, and the server fills it."""

import string

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

_PUNCTUATION = string.punctuation.replace("'", "''").replace('"', '""')
_GRAMS = {
    "sqlite": [
        "DROP TABLE passage_grams",
        f"""CREATE VIRTUAL TABLE conversation_grams USING fts5(
            grams, content='', detail=none, columnsize=0, tokenize="ascii tokenchars '{_PUNCTUATION}'")""",
    ],
    "postgresql": [
        "DROP INDEX ix_passages_grams",
        "DROP FUNCTION passage_grams",
        """CREATE TABLE conversation_grams (
            rowid bigint PRIMARY KEY REFERENCES index_entries ON DELETE CASCADE, grams integer[] NOT NULL)""",
        "ALTER TABLE conversation_grams ALTER grams SET STORAGE EXTERNAL, ALTER grams SET STATISTICS 0",
        """CREATE INDEX ix_conversation_grams ON conversation_grams USING gin (grams)
        WITH (gin_pending_list_limit = 512)""",
    ],
}


def upgrade() -> None:
    wide = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
    op.create_table(
        "index_entries",
        sa.Column("id", wide, autoincrement=False, nullable=False),
        sa.Column("conversation_id", sa.Text(), nullable=False),
        sa.Column("last_passage", wide, nullable=False),
        sa.ForeignKeyConstraint(
            ["conversation_id"],
            ["conversations.id"],
            name=op.f("fk_index_entries_conversation_id"),
            ondelete="CASCADE",
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_index_entries")),
        sa.UniqueConstraint("conversation_id", name=op.f("uq_index_entries_conversation_id")),
    )
    connection = op.get_bind()
    for statement in _GRAMS[connection.dialect.name]:
        connection.exec_driver_sql(statement)

    op.drop_index("ix_passages_conversation_id")
    op.alter_column("passages", "id", new_column_name="number")
    with op.batch_alter_table("passages") as passages:
        passages.drop_column("shelf")
        passages.drop_constraint("pk_passages", type_="primary")
        passages.create_primary_key("pk_passages", ["conversation_id", "number"])

    # Not in a batch, which on SQLite drops the table, and with it all that hangs on a conversation.
    op.add_column("conversations", sa.Column("index_entry", sa.BigInteger(), server_default="0", nullable=False))
    for columns in ("updated_at_id", "agent_id_updated_at", "failed_updated_at"):
        op.drop_index(f"ix_conversations_team_id_user_id_{columns}")
    owner, order = ["team_id", "user_id"], ["updated_at", "id"]
    op.create_index("ix_conversations_newest", "conversations", [*owner, *order, "index_entry"])
    op.create_index("ix_conversations_agent", "conversations", [*owner, "agent_id", *order])
    op.create_index("ix_conversations_failed", "conversations", [*owner, "failed", *order])
    op.create_index("ix_conversations_index_entry", "conversations", ["index_entry", *owner, *order])
