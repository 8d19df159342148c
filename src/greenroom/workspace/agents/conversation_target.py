"""What a conversation talks to: its agent as it is now, in the conversation's mode and with its overrides."""

from dataclasses import replace

from sqlalchemy import Connection

from greenroom.core.agent import Target
from greenroom.core.scope import Scope
from greenroom.core.secrets import originals
from greenroom.core.secrets.redaction import Redactor
from greenroom.core.values import JsonObject
from greenroom.store.chat import turns
from greenroom.store.chat.conversations import ConversationRecord
from greenroom.workspace.agents.directory import Directory
from greenroom.workspace.agents.entries import Entry
from greenroom.workspace.agents.identity import checked_identity
from greenroom.workspace.agents.model_target import has_runtime, reduced
from greenroom.workspace.provider_presets import GATEWAY, OWN_ADDRESS
from greenroom.workspace.providers import Provider, find_provider
from greenroom.workspace.sealed_state import with_its_secrets


def conversation_target(
    connection: Connection, scope: Scope, directory: Directory, conversation: ConversationRecord
) -> Target:
    entry = directory.find(connection, scope, conversation.agent_id)
    if entry.source == "discovered" and entry.agent.app:
        earlier = turns.of_conversation(connection, conversation.id, brief=True)
        entry = replace(entry, stays_direct=any(t.protocol == "python" and t.status != "failed" for t in earlier))
    overrides, secrets = with_its_secrets(conversation.overrides, directory.workspace.vault, scope)
    if edited := [name for name in ("system_prompt", "messages") if any(originals.masks_in(overrides.get(name)))]:
        # The page shows the agent's own prompt masked, and an edit of it keeps those masks.
        own = _target(connection, scope, directory, entry, conversation, {"provider": overrides.get("provider")})
        redactor = Redactor.for_target(own)
        for name in edited:
            masked = redactor.value(real := getattr(own.agent, name))
            found = list(originals.between(masked, real, redactor))
            overrides[name] = originals.carried_over(overrides[name], masked, found)
            secrets |= originals.secrets_in(found)
    target = _target(connection, scope, directory, entry, conversation, overrides)
    return replace(target, secrets={**secrets, **target.secrets}) if secrets else target


def _target(
    connection: Connection,
    scope: Scope,
    directory: Directory,
    entry: Entry,
    conversation: ConversationRecord,
    overrides: JsonObject,
) -> Target:
    if conversation.mode == "model":
        return model_mode_target(connection, scope, directory, entry, overrides)
    if has_runtime(entry.agent):
        overrides = {name: value for name, value in overrides.items() if name not in ("provider", "provider_protocol")}
    return checked_identity(connection, scope, directory.target(connection, scope, entry, overrides))


def model_mode_target(
    connection: Connection, scope: Scope, directory: Directory, entry: Entry, overrides: JsonObject
) -> Target:
    """The chosen provider, else the agent's, else the gateway, else the agent's own address."""
    provider = overrides.get("provider") or entry.agent.provider
    provider = provider or (GATEWAY if stored_provider(connection, scope, directory, GATEWAY).url else OWN_ADDRESS)
    target = directory.target(connection, scope, entry, {**overrides, "provider": provider})
    # Overrides are merged, which could not take a parameter away.
    parameters = overrides.get("parameters", target.agent.parameters)
    return replace(target, agent=target.agent.with_changes(parameters=parameters), as_model=True)


def tools_target(connection: Connection, scope: Scope, directory: Directory, agent_id: str) -> Target:
    """Only the agent's MCP servers, which can be reached whatever its model or runtime lacks."""
    entry = directory.unmasked(connection, scope, directory.find(connection, scope, agent_id))
    return reduced(directory.workspace, scope, entry, directory.stored_secrets(connection, scope), {"mcp"})


def stored_provider(connection: Connection, scope: Scope, directory: Directory, provider_id: str) -> Provider:
    return find_provider(provider_id, directory.workspace, scope, directory.stored_secrets(connection, scope))
