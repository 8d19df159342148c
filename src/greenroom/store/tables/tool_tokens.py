"""Each user's OAuth tokens for MCP servers, and flows that have begun. The values are sealed."""

from sqlalchemy import Column, Double, Table

from greenroom.store.columns import PlainText, metadata

tool_tokens = Table(
    "tool_tokens",
    metadata,
    Column("team_id", PlainText, primary_key=True),
    Column("user_id", PlainText, primary_key=True),
    Column("key", PlainText, primary_key=True),
    Column("sealed", PlainText, nullable=False),
    Column("expires_at", Double),
)
