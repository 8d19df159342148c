"""An agent's prompt, made ready to run against a gateway or a provider."""

from dataclasses import replace

from greenroom.core.agent import Agent, Target
from greenroom.core.errors import InputError
from greenroom.core.scope import Scope
from greenroom.core.secrets import credentials
from greenroom.core.validation import validated
from greenroom.core.values import JsonObject
from greenroom.models.families import chat_refuses_tools
from greenroom.models.parameters import CHAT_ONLY, effort_of
from greenroom.models.prompt import FORMS, forms_of
from greenroom.project.variables import Variables
from greenroom.workspace.agents.entries import Entry
from greenroom.workspace.provider_presets import GATEWAY, OWN_ADDRESS
from greenroom.workspace.providers import SecretLookup, find_provider
from greenroom.workspace.workspace import Workspace

#: All that a provider is told of an agent. The agent's address, headers, body and options belong to its runtime.
_FOR_THE_MODEL = {"model", "system_prompt", "parameters", "tools", "messages", "mcp", "stream", "limits"}
#: For requests that a command line describes in full.
_FROM_OVERRIDES = {*_FOR_THE_MODEL, "headers", "params", "body"}
_MARKS = {"secret", "plain", "secret_values"}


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
    provider = None if provider_id == OWN_ADDRESS else find_provider(provider_id, workspace, scope, stored_secret)
    if provider is None or (provider_id == GATEWAY and not provider.url):
        raise InputError(
            f'There is nowhere to send the prompt of "{entry.name}". '
            "Choose a provider in Model mode, or set gateway in greenroom.yaml."
        )
    if provider.problem:
        raise InputError(provider.problem)
    own = reduced(workspace, scope, entry, stored_secret, _FOR_THE_MODEL)
    given = validated(Agent, {name: overrides[name] for name in overrides.keys() & _FROM_OVERRIDES}, entry.name)
    agent = own.agent.with_changes(**{name: getattr(given, name) for name in given.model_fields_set})
    # An agent's `protocol` is its runtime's, if it has one, and says nothing of a provider that was chosen later.
    is_own = provider_id == (entry.agent.provider or GATEWAY)
    own_api = entry.agent.provider_protocol or (None if has_runtime(entry.agent) else entry.agent.protocol)
    named = overrides.get("provider_protocol") or overrides.get("protocol") or (own_api if is_own else None)
    named = named if named in FORMS else None
    is_usual = named is None and provider.protocol == "responses" and not provider.in_config
    agent = agent.with_changes(
        url=provider.url,
        protocol=named or ("openai" if is_usual and _needs_chat(agent) else provider.protocol),
        options={"fall_back": True} if is_usual else {},
        provider=provider_id,
        provider_protocol=overrides.get("provider_protocol"),
        headers={**(replace(provider, protocol=named) if named else provider).request_headers(), **agent.headers},
        model=agent.model or provider.model,
        limits=config.limits.overridden_by(own.agent.limits).overridden_by(given.limits),
    )
    key = {provider.key: provider.key_variable or "API_KEY"} if provider.key else {}
    return replace(own, agent=agent, secrets={**own.secrets, **key, **provider.secrets}, as_model=True)


def _needs_chat(agent: Agent) -> bool:
    """What was written for Chat Completions, and cannot be said in Responses, goes there if the model allows it."""
    if (agent.tools or agent.mcp) and chat_refuses_tools(agent.model or "", effort_of(agent.parameters)):
        return False
    return bool(CHAT_ONLY & agent.parameters.keys()) or forms_of(agent.messages) & {"openai", "responses"} == {"openai"}


def reduced(workspace: Workspace, scope: Scope, entry: Entry, stored_secret: SecretLookup, keep: set[str]) -> Target:
    """Only these settings of the agent, so that a variable that the others lack is no obstacle."""
    fields = entry.agent.model_dump(include=keep | _MARKS, exclude_defaults=True)
    variables = Variables(workspace.folder, stored_secret)
    if scope.is_local:
        fields = variables.fill(fields, f"agents.{entry.name}")
    folder = str(workspace.folder) if scope.is_local else None
    agent = validated(Agent, fields, entry.name)
    # The settings that were left out may still be echoed.
    secrets = {**credentials.secrets_of(entry.agent), **(variables.secrets(agent) if scope.is_local else {})}
    return Target(entry.name, agent, secrets, folder, tools_runner=entry.agent.runner)
