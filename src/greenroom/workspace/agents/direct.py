"""A discovered LangGraph or ADK agent runs as an object while the project's own server does not."""

import asyncio
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from greenroom.core import addresses
from greenroom.core.agent import Agent, Target
from greenroom.core.errors import InputError, TurnError
from greenroom.project.discovery import SERVER_PORTS
from greenroom.protocols import registry
from greenroom.workspace.agents.entries import Entry
from greenroom.workspace.workspace import Workspace

_CONNECT_S = 0.3
_ANSWER_S = 3
#: One message makes its agent ready several times.
_REMEMBER_S = 1

#: By address: when its server was last asked, and the apps that it listed.
_listings: WeakKeyDictionary[Workspace, dict[str, tuple[float, list[str]]]] = WeakKeyDictionary()


def server_or_object(workspace: Workspace, entry: Entry, agent: Agent) -> Agent:
    """Raises InputError if another program has the framework's port, and there is no object to run."""
    found = workspace.discovery.current()[0]
    if not (agent.url and (discovered := found.get(entry.name)) and discovered.protocol in SERVER_PORTS):
        return agent
    name = workspace.discovery.object_of(agent) if workspace.opens_directly else None
    # The server's options are left out: the page can set those, and an object's name programs.
    fallback = agent.with_changes(python=name, url=None, protocol=None, options={}, body={}) if name else agent
    url = addresses.normalise(agent.url)
    if name and entry.stays_direct:
        return fallback
    if url != discovered.url:  # The user gave this address, so it needs no proof.
        return fallback if name and _lacks_server(url) else agent
    if _lacks_server(url):
        # Under `greenroom run`, what takes a free port next is the command, which may be slow to answer.
        _listings.setdefault(workspace, {})[url] = (0, [] if workspace.opens_directly else list(found))
        return fallback
    listed = _listed_apps(workspace, url, discovered)
    # Most projects call a graph "agent", so a graph that this project lacks gives another's server away.
    if entry.name in listed and (discovered.protocol == "adk" or set(listed) <= set(found)):
        return agent
    if name:
        return fallback
    raise InputError(
        f'The program at {url} is not this project\'s server of "{entry.name}", so it is sent no message. Start the '
        f"project's server on a free port, and set {SERVER_PORTS[discovered.protocol][0]} to that port."
    )


def _lacks_server(url: str) -> bool:
    """Only a server on this machine can be the project's own."""
    parts = urlsplit(url)
    if not (parts.port and addresses.is_loopback(parts.hostname or "")):
        return False
    try:
        socket.create_connection((parts.hostname, parts.port), _CONNECT_S).close()
    except OSError:
        return True
    return False


def _listed_apps(workspace: Workspace, url: str, discovered: Agent) -> list[str]:
    """A server that is too busy to answer is taken to list what it did before."""
    listings = _listings.setdefault(workspace, {})
    when, listed = listings.get(url, (0, []))
    if not when or time.monotonic() - when > _REMEMBER_S:
        # In a thread of its own, since this one may be running an event loop.
        with ThreadPoolExecutor(1) as thread:
            answer = thread.submit(asyncio.run, _ask(discovered)).result()
        listed = listed if answer is None else answer
        listings[url] = (time.monotonic(), listed)
    return listed


async def _ask(discovered: Agent) -> list[str] | None:
    """`discovered` has none of the credentials that the user may have added."""
    from greenroom.net.direct import DirectNetwork
    from greenroom.net.transport import Transport

    network, adapter = DirectNetwork(), registry.adapter_class(discovered.protocol or "")
    try:
        async with asyncio.timeout(_ANSWER_S):
            return await adapter(Target(discovered.app or "", discovered), Transport(network, discovered)).apps()
    except TimeoutError:
        return None
    except TurnError:
        return []
    finally:
        await network.close()
