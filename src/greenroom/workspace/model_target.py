"""An agent's prompt, made ready to run against a gateway or a provider."""

import os

from greenroom.core.agent import Agent, Target
from greenroom.core.errors import InputError
from greenroom.core.scope import Scope
from greenroom.core.validation import validated
from greenroom.core.values import JsonObject
from greenroom.project.variables import Variables
from greenroom.workspace.entries import Entry
from greenroom.workspace.providers import GATEWAY, OWN_ADDRESS, SecretLookup, find_provider
from greenroom.workspace.workspace import Workspace

#: All that a provider is told of an agent. The agent's address, headers, body and options belong to its runtime.
_FOR_THE_MODEL = {"model", "system_prompt", "parameters", "tools", "messages", "mcp", "stream", "limits"}
#: For requests that a command line describes in full.
_FROM_OVERRIDES = {*_FOR_THE_MODEL, "headers", "params", "body"}


def has_runtime(agent: Agent) -> bool:
    return bool(agent.url or agent.python or agent.protocol == "demo")


def through_provider(
    workspace: Workspace, scope: Scope, entry: Entry, stored_secret: SecretLookup, overrides: JsonObject | None
) -> Target | None:
    """None where the agent's own address is meant: it has one, and `overrides` name no provider."""
    overrides = overrides or {}
    chosen = overrides.get("provider")
    if chosen in (None, OWN_ADDRESS) and (has_runtime(entry.agent) or overrides.get("url")):
        return None
    provider_id = chosen or entry.agent.provider or GATEWAY
    config = workspace.config.current()
    provider = None if provider_id == OWN_ADDRESS else find_provider(provider_id, config.gateway, scope, stored_secret)
    if provider is None or (provider_id == GATEWAY and not provider.url):
        raise InputError(
            f'There is nowhere to send the prompt of "{entry.name}". '
            "Choose a provider in Model mode, or set gateway in greenroom.yaml."
        )
    if provider.problem:
        raise InputError(provider.problem)
    fields = entry.agent.model_dump(include=_FOR_THE_MODEL, exclude_defaults=True)
    variables = Variables(lambda name: os.environ.get(name) or stored_secret(name))
    if scope.is_local:
        fields = variables.fill(fields, f"agents.{entry.name}")
    fields |= {name: value for name, value in overrides.items() if name in _FROM_OVERRIDES and name != "limits"}
    agent = validated(Agent, fields, entry.name)
    limits = validated(Agent, {"limits": overrides.get("limits", {})}).limits
    agent = agent.with_changes(
        url=provider.url,
        protocol=provider.protocol,
        provider=provider_id,
        headers={**provider.request_headers(), **agent.headers},
        model=agent.model or provider.model,
        limits=config.limits.overridden_by(agent.limits).overridden_by(limits),
    )
    key = {provider.key: provider.key_variable or "API_KEY"} if provider.key else {}
    return Target(
        entry.name,
        agent,
        {**variables.secrets, **key, **provider.secrets},
        str(workspace.folder) if scope.is_local else None,
        as_model=True,
        tools_runner=entry.agent.runner,
    )
