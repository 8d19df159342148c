"""Makes an agent ready to call."""

from collections.abc import Callable

from greenroom.core import addresses
from greenroom.core.agent import Agent, Target
from greenroom.core.errors import InputError
from greenroom.core.json import jsontext
from greenroom.core.scope import Scope
from greenroom.core.secrets import credentials
from greenroom.core.validation import validated
from greenroom.core.values import JsonObject
from greenroom.project.variables import Variables
from greenroom.workspace.agent_checks import agent_problem
from greenroom.workspace.agents import direct
from greenroom.workspace.agents.entries import Entry
from greenroom.workspace.agents.model_target import through_provider
from greenroom.workspace.workspace import Workspace


def token_name(agent_name: str) -> str:
    return f"{agent_name}/auth-token"


def token_name_of(scope: Scope, entry: Entry) -> str | None:
    """An address is named after its host, so on a team server typing one could claim a saved agent's token."""
    return None if entry.source == "address" and not scope.is_local else token_name(entry.name)


def resolve(
    workspace: Workspace,
    scope: Scope,
    entry: Entry,
    stored_secret: Callable[[str], str | None],
    overrides: JsonObject | None = None,
) -> Target:
    """`overrides` are taken literally: no variable in them is filled in."""
    if target := through_provider(workspace, scope, entry, stored_secret, overrides):
        return target
    fields = entry.agent.model_dump(exclude_defaults=True)
    variables = Variables(workspace.folder, stored_secret)
    if scope.is_local:
        fields = variables.fill(fields, f"agents.{entry.name}")
    agent = validated(Agent, jsontext.clean(jsontext.merge(fields, overrides or {})), entry.name)
    if problem := agent_problem(agent):
        raise InputError(f"{entry.name}: {problem[1]}")
    headers = {name: value.strip() for name, value in agent.headers.items()}
    secrets = variables.secrets(agent) if scope.is_local else {}
    stored_as = token_name_of(scope, entry)
    if stored_as and "authorization" not in map(str.lower, headers) and (token := stored_secret(stored_as)):
        headers["Authorization"] = f"Bearer {token}"
        secrets[token] = credentials.label(stored_as)
    if entry.source == "discovered":
        agent = direct.server_or_object(workspace, entry, agent)
    context = agent.python and (workspace.agent_context or entry.contexts.get(agent.python))
    agent = agent.with_changes(
        options=agent.options | ({"context": context} if context else {}),
        url=agent.url and addresses.normalise(agent.url),
        headers=headers,
        # Otherwise teammates would share one identity at the agent, and see each other's sessions there.
        user=agent.user or (None if scope.is_local else scope.user_id),
        limits=workspace.config.current().limits.overridden_by(agent.limits),
    )
    target = Target(entry.name, agent, secrets, str(workspace.folder) if scope.is_local else None, id=entry.id)
    for listener in workspace.target_listeners if scope.is_local else ():
        listener(target)
    return target
