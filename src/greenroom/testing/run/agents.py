"""Which agent a test means."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from greenroom.core import addresses
from greenroom.core.agent import Agent
from greenroom.core.errors import InputError
from greenroom.project.variables import Variables
from greenroom.testing.format.case import CaseSettings
from greenroom.workspace.agents.entries import Entry, entry, named_by
from greenroom.workspace.workspace import Workspace

MODEL_PROTOCOLS = ("openai", "responses", "anthropic")


def with_variables(settings: CaseSettings, folder: Path) -> CaseSettings:
    """`connection` is filled in later, like any agent. Steps never are: a message is text as typed."""
    variables = Variables(folder)
    given = {"agent": settings.agent, "user": settings.user, "state": settings.state}
    filled = {name: variables.fill(value, name) for name, value in given.items()}
    return settings if filled == given else settings.model_copy(update=filled)


def entry_for(text: str | None, connection: Agent | None, known: Sequence[Entry]) -> Entry:
    """An agent that Greenroom knows comes first, so a test has the chat's address and credentials."""
    if not (text and text.strip()):
        if connection is None:
            raise InputError('the test names no agent. Add "agent:" with a name or a URL, or pass --agent.')
        return entry("address", "agent", connection)
    text = text.strip()
    named = [each for each in known if each.source != "address"]
    if found := next((each for each in named if text in (each.name, each.id)), None):
        return _with_context(found, connection)
    if connection and not _is_address(text):
        return entry("address", text, connection)
    found = named_by(text, named)
    if found.source != "address":
        return found
    if typed := next((each for each in known if each.source == "address" and _is_at(each, found)), None):
        return typed
    if connection is None:
        return found
    return entry("address", found.name, connection.with_changes(url=connection.url or found.agent.url))


def context_connection(workspace: Workspace, agent: Agent) -> Agent | None:
    """What keeps a test's agent object on the context that `--context` gave it, in a run without that flag."""
    if (context := workspace.agent_context) and (name := agent.python or workspace.discovery.object_of(agent)):
        return Agent(python=name, options={"context": context})
    return None


def _with_context(known: Entry, connection: Agent | None) -> Entry:
    if not (connection and connection.python and "context" in connection.options):
        return known
    return replace(known, contexts={connection.python: connection.options["context"]})


def is_model(agent: Agent) -> bool:
    """Whether Greenroom itself prompts a model here. Behind a bare address there may be an agent that does."""
    if agent.command or agent.python or agent.preset or agent.protocol not in (None, *MODEL_PROTOCOLS):
        return False
    return not agent.url or any((agent.mcp, agent.system_prompt, agent.model, agent.messages, agent.parameters))


def _is_address(text: str) -> bool:
    return "://" in text


def _is_at(typed: Entry, wanted: Entry) -> bool:
    """An export leaves out an address's query, which may hold a key."""
    url = typed.agent.url or ""
    return wanted.agent.url == url or ("?" in url and wanted.agent.url == addresses.display(url.partition("?")[0]))
