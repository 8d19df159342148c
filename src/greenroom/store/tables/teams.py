"""Teams, their users, and what they own. A laptop has rows only in `agents`, `secrets` and `tool_tokens`."""

from sqlalchemy import BigInteger, Column, Double, ForeignKey, Index, Integer, Table

from greenroom.store.columns import JsonText, PlainText, metadata

teams = Table(
    "teams",
    metadata,
    Column("id", PlainText, primary_key=True),
    Column("name", PlainText, nullable=False, unique=True),
    # Null while credits are off.
    Column("credits", Integer),
    Column("created_at", PlainText, nullable=False),
)

users = Table(
    "users",
    metadata,
    Column("id", PlainText, primary_key=True),
    Column("name", PlainText, nullable=False),
    Column("lower_name", PlainText, nullable=False, unique=True),
    # The issuer and subject of the first OpenID Connect sign-in. An address can pass to someone else; these cannot.
    Column("subject", PlainText, unique=True),
    Column("created_at", PlainText, nullable=False),
)

memberships = Table(
    "memberships",
    metadata,
    Column("team_id", ForeignKey("teams.id", ondelete="CASCADE"), primary_key=True),
    Column("user_id", ForeignKey("users.id", ondelete="CASCADE"), primary_key=True, index=True),
    Column("role", PlainText, nullable=False),
)

#: These open nothing and nobody can delete them: a recovery that was used, and the tokens that it ended.
RECORD_KINDS = ("recovered", "replaced")

tokens = Table(
    "tokens",
    metadata,
    Column("id", PlainText, primary_key=True),
    # A browser's session has a row for each token that it signed in with, all under one digest.
    Column("digest", PlainText, nullable=False, index=True),
    # api, runner, identity, invitation, recovery, session, or one of RECORD_KINDS
    Column("kind", PlainText, nullable=False),
    Column("name", PlainText, nullable=False),
    Column("user_id", ForeignKey("users.id", ondelete="CASCADE"), nullable=False),
    # Null for a session from OpenID Connect, which opens all of the user's teams.
    Column("team_id", ForeignKey("teams.id", ondelete="CASCADE"), index=True),
    Column("parent_id", ForeignKey("tokens.id", ondelete="CASCADE"), index=True),
    Column("created_at", PlainText, nullable=False),
    Column("expires_at", PlainText),
)

credit_ledger = Table(
    "credit_ledger",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("team_id", ForeignKey("teams.id", ondelete="CASCADE"), nullable=False),
    Column("user_id", PlainText),
    # set, off, message or refund
    Column("reason", PlainText, nullable=False),
    # No foreign key: the ledger outlives a deleted conversation.
    Column("turn_id", PlainText),
    Column("change", Integer, nullable=False),
    Column("balance", Integer, nullable=False),
    Column("created_at", PlainText, nullable=False),
    Index(None, "turn_id", "reason", unique=True),
    Index(None, "team_id", "id"),
)

# Credits taken for turns that are not stored, until those end.
open_charges = Table(
    "open_charges",
    metadata,
    Column("turn_id", PlainText, primary_key=True),
    Column("owner", PlainText, nullable=False),
    Column("lease_until", Double, nullable=False),
)


# Agents that were added in the UI, and secrets.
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


# Which process holds each runner's connection, and what other processes exchange with it. Nothing here lasts.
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


# Each user's OAuth tokens for MCP servers, and flows that have begun. The values are sealed.
tool_tokens = Table(
    "tool_tokens",
    metadata,
    Column("team_id", PlainText, primary_key=True),
    Column("user_id", PlainText, primary_key=True),
    Column("key", PlainText, primary_key=True),
    Column("sealed", PlainText, nullable=False),
    Column("expires_at", Double),
)
