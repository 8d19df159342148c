"""The agents that need no database: those of the config file, the discovered ones and the demo."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from greenroom.core import addresses
from greenroom.core.agent import Agent
from greenroom.core.errors import InputError
from greenroom.core.validation import suggestion
from greenroom.core.values import JsonObject
from greenroom.workspace.workspace import Workspace

Source: TypeAlias = Literal["config", "discovered", "demo", "saved", "address", "command_line"]

# Digits after a colon are a port, and one letter before it is a drive.
_CALLABLE = re.compile(r"(?:[A-Za-z]:[\\/])?[^:]+(?::[^\W\d][\w.]*|\.py)")


@dataclass(frozen=True)
class Entry:
    id: str
    name: str
    source: Source
    agent: Agent
    #: For a conversation that ran the agent's object, of which the agent's server knows nothing.
    stays_direct: bool = False
    #: A test's own context, by the object that it is for. A discovered agent runs as its object only at times.
    contexts: JsonObject = field(default_factory=dict)


DEMO = Entry("demo", "demo", "demo", Agent(protocol="demo"))


def entry(source: Source, name: str, agent: Agent) -> Entry:
    """The id follows from the name, so conversations find their agent again after a restart."""
    return Entry(f"{source}-{hashlib.sha256(name.encode()).hexdigest()[:12]}", name, source, agent)


def project_entries(workspace: Workspace) -> list[Entry]:
    configured = workspace.config.current().agents
    found = _discovered(workspace)[0]
    in_source = [] if configured else workspace.discovery.in_source()
    return [
        *(entry("config", name, agent) for name, agent in configured.items()),
        *(entry("discovered", name, agent) for name, agent in found.items()),
        # With the id that the command line gives it, so that its conversations are the same either way.
        *(replace(_python_entry(name), source="discovered") for name in in_source),
    ]


def project_problem(workspace: Workspace) -> str | None:
    """What is wrong with greenroom.yaml, or with the file that discovery needs."""
    return workspace.config.error() or _discovered(workspace)[1]


def has_last_good(workspace: Workspace) -> bool:
    """Whether the file that has a problem was read without one before."""
    if workspace.config.error():
        return bool(workspace.config.current().model_fields_set)
    return bool(_discovered(workspace)[0])


def _discovered(workspace: Workspace) -> tuple[dict[str, Agent], str | None]:
    return ({}, None) if workspace.config.current().agents else workspace.discovery.current()


def _python_entry(name: str) -> Entry:
    return entry("command_line", name, Agent(python=name))


def names_python(text: str) -> bool:
    return "://" not in text and bool(_CALLABLE.fullmatch(text))


def address_name(url: str) -> str:
    return addresses.display(url).partition("://")[2].rstrip("/")


def named_by(text: str, known: list[Entry]) -> Entry:
    """What a TARGET on the command line or in a test file means: a name, a callable or an address."""
    text = text.strip()
    if found := next((each for each in known if text in (each.name, each.id)), None):
        return found
    if names_python(text):
        return _python_entry(text)
    if re.search(r"[:./]|^localhost$|^\d+$", text):
        url = addresses.normalise(text)
        return entry("address", address_name(url), Agent(url=url))
    advice = suggestion(text, {each.name for each in known})
    raise InputError(f'No agent is called "{text}". {advice} A URL or module:name works too.')
