"""Tells which protocol an address speaks, without ever sending the user's message to find out."""

import asyncio
import time
from collections.abc import Awaitable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Literal
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

from pydantic import Field

from greenroom.core import addresses
from greenroom.core.agent import Target
from greenroom.core.errors import ErrorKind, TurnError
from greenroom.core.values import Value
from greenroom.net.network import Network
from greenroom.net.transport import Transport
from greenroom.protocols import registry
from greenroom.protocols.adapter import Adapter, Match
from greenroom.protocols.probing import ProbeAnswer, ProbeNetwork, route_of

_REMOTE_PATIENCE = 4
#: Once one probe is certain, how long to wait for the probes of preferred protocols.
_GRACE_S = 0.25
_REMEMBER_FAILURE_S = 10
#: Apps come and go on a running server.
_REMEMBER_APPS_S = 8
_MOST_REMEMBERED = 500
_STATUS_TIMEOUT_S = 5
#: What servers say to a GET on a route that takes only POST.
_POST_ONLY = (404, 405, 501)


class Attempt(Value):
    request: str = Field(description="What was tried, such as GET /v1/models.")
    answer: str = Field(description="What answered, such as 404 Not Found.")


class Detection(Value):
    """`protocol` is None when the probes could not tell; `message` then says why and what to do."""

    protocol: str | None = None
    reachable: bool = True
    error_kind: ErrorKind = Field(default="detection", exclude=True)
    #: Some probe ran out of time, as when a server builds its OpenAPI document on the first request.
    hurried: bool = Field(default=False, exclude=True)
    match: Match | None = None
    tried: list[Attempt] = Field(default_factory=list)
    message: str | None = None


class Connection(Value):
    """What the status dot shows."""

    state: Literal["connected", "disconnected"]
    message: str | None = None


_remembered: WeakKeyDictionary[Network, dict[str, tuple[float, Detection]]] = WeakKeyDictionary()


async def detect(target: Target, network: Network, *, may_post: bool = False, fresh: bool = False) -> Detection:
    """Probes side by side, reading only unless `may_post`. What was found is remembered, unless `fresh`.

    Where the protocol is named, only its own probe runs, for the apps, models and examples that it finds.
    """
    if not target.agent.url:
        return Detection(message=f'The agent "{target.name}" has no address. Give it a url, or set a gateway.')
    memory = _remembered.setdefault(network, {})
    when, known = memory.get(_key(target), (0, None))
    if known and not fresh:
        if known.match and known.match.apps and not may_post and time.monotonic() - when >= _REMEMBER_APPS_S:
            # Only the probe that matched is asked again.
            named = replace(target, agent=target.agent.with_changes(protocol=known.protocol))
            known = known.model_copy(update={"match": (await _probe(named, network, False)).match or known.match})
            memory[_key(target)] = (time.monotonic(), known)
        recent = known.reachable and time.monotonic() - when < _REMEMBER_FAILURE_S
        if (known.match and known.match.certain) or (not (may_post or known.hurried) and (known.match or recent)):
            return known
    found = await _probe(target, network, may_post=may_post)
    if len(memory) >= _MOST_REMEMBERED:
        memory.clear()
    memory[_key(target)] = (time.monotonic(), found)
    return found


async def for_turn(target: Target, network: Network) -> tuple[str, Match | None]:
    """The protocol to use now, and what detection found. Raises TurnError with what was tried."""
    if target.agent.protocol or target.agent.python or target.agent.preset:
        return named_protocol(target) or "", None
    found = await detect(target, network, may_post=True)
    if found.protocol is None:
        tried = "".join(f"\n  {attempt.request}: {attempt.answer}" for attempt in found.tried)
        message = f"{found.message} Tried:{tried}" if tried and found.reachable else found.message or ""
        raise TurnError(found.error_kind, message)
    return found.protocol, found.match


def named_protocol(target: Target) -> str | None:
    """The one that the agent's settings name or imply."""
    agent = target.agent
    return agent.protocol or ("python" if agent.python else "rest" if agent.preset else None)


def confirm(target: Target, network: Network, *, worked: bool) -> None:
    """After a turn: a reply confirms a guess, and a failure may mean that something else now has the address."""
    memory = _remembered.get(network, {})
    when, known = memory.pop(_key(target), (0, None))
    if worked and known and known.match:
        confirmed = known.match.model_copy(update={"certain": True})
        memory[_key(target)] = (when, known.model_copy(update={"match": confirmed}))


async def check_connection(target: Target, network: Network) -> Connection:
    """Whether anything answers at the address. OPTIONS, because even a GET can start a webhook's workflow."""
    if not (url := target.agent.url):
        return Connection(state="connected")
    try:
        async with asyncio.timeout(_STATUS_TIMEOUT_S):
            async with Transport(network, target.agent).open("OPTIONS", url, check=False) as response:
                if response.status in (502, 503, 504):
                    await response.raise_for_status()
        return Connection(state="connected")
    except TimeoutError:
        message = f"The agent at {addresses.display(url)} accepts connections but does not answer. Look at its own log."
    except TurnError as error:
        message = error.message
    _remembered.get(network, {}).pop(_key(target), None)
    return Connection(state="disconnected", message=message)


def _key(target: Target) -> str:
    return target.agent.model_dump_json(include={"url", "headers", "params", "options", "runner", "protocol"})


async def _probe(target: Target, network: Network, may_post: bool) -> Detection:
    probes = ProbeNetwork(network)
    try:
        return await _ask(target, probes, may_post)
    finally:
        await probes.close()


async def _ask(target: Target, probes: ProbeNetwork, may_post: bool) -> Detection:
    url = target.agent.url or ""
    transport = Transport(probes, target.agent)
    adapters: dict[str, Adapter] = {}
    named = named_protocol(target)
    for name in [named] if named else registry.names():
        with suppress(TurnError):  # a broken plug-in must not stop the others
            adapters[name] = registry.adapter_class(name)(target, transport)
    local = addresses.is_loopback(urlsplit(url).hostname or "") and not target.agent.runner
    seconds = target.agent.limits.detection_timeout_s * (1 if local else _REMOTE_PATIENCE)
    reads = {name: asyncio.ensure_future(adapter.probe()) for name, adapter in adapters.items()}
    probes.for_models = [reads[name] for name, adapter in adapters.items() if adapter.abilities.is_model]
    if named:
        return Detection(protocol=named, match=(await _side_by_side(reads, seconds)).get(named))
    matches = await _side_by_side({**reads, "": _look_at_address(transport, url)}, seconds)
    own = probes.outcomes().get(f"GET {route_of(url)}")
    post_only = isinstance(own, ProbeAnswer) and own.status in _POST_ONLY
    # An uncertain match is accepted unless its own adapter has a POST that can test it.
    posting = [name for name, each in adapters.items() if type(each).probe_by_posting is not Adapter.probe_by_posting]
    testable = all(not match.certain and name in posting for name, match in matches.items())
    if may_post and post_only and testable:
        matches = await _side_by_side({name: each.probe_by_posting() for name, each in adapters.items()}, seconds)
    outcomes = probes.outcomes()
    return _conclude(url, matches, outcomes, seconds).model_copy(update={"hurried": None in outcomes.values()})


async def _look_at_address(transport: Transport, url: str) -> None:
    async with transport.open("GET", url, check=False):
        pass


async def _side_by_side(probes: Mapping[str, Awaitable[Match | None]], seconds: float) -> dict[str, Match]:
    """The matches, in the order given. A probe that fails has found nothing."""
    tasks = {name: asyncio.ensure_future(probe) for name, probe in probes.items()}
    deadline = time.monotonic() + seconds
    try:
        while True:
            ended = {name: task for name, task in tasks.items() if task.done() and not task.exception()}
            matches = {name: match for name, task in ended.items() if (match := task.result())}
            if any(match.certain for match in matches.values()):
                deadline = min(deadline, time.monotonic() + _GRACE_S)
            waiting = [task for task in tasks.values() if not task.done()]
            if not waiting or time.monotonic() >= deadline:
                return matches
            await asyncio.wait(waiting, timeout=deadline - time.monotonic(), return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks.values():
            task.cancel()


def _conclude(
    url: str, matches: Mapping[str, Match], outcomes: Mapping[str, ProbeAnswer | TurnError | None], seconds: float
) -> Detection:
    def describe(outcome: ProbeAnswer | TurnError | None) -> str:
        if isinstance(outcome, TurnError):
            return "no connection"
        return outcome.describe() if outcome else f"no answer in {seconds:g} s"

    tried = [Attempt(request=request, answer=describe(outcome)) for request, outcome in outcomes.items()]
    answers = [outcome for outcome in outcomes.values() if isinstance(outcome, ProbeAnswer)]
    errors = [outcome for outcome in outcomes.values() if isinstance(outcome, TurnError)]
    where = addresses.display(url)
    if any(b'name="greenroom"' in answer.body[:4000] for answer in answers):
        return Detection(tried=tried, message=f"{where} is Greenroom itself. Give the address of your agent.")
    if matches and (answers or not errors):
        name = max(matches, key=lambda name: matches[name].certain)
        return Detection(protocol=name, match=matches[name], tried=tried)
    if errors and not answers:
        return Detection(reachable=False, error_kind=errors[0].kind, tried=tried, message=errors[0].message)
    if not answers:
        problem = f"{where} accepts connections but gave no answer in time. Raise limits.detection_timeout_s, or"
    elif any(answer.status in (401, 403) for answer in answers):
        problem = f"{where} asks for credentials. Add them to the agent's headers or parameters, or"
    else:
        wait = ", raise limits.detection_timeout_s" if None in outcomes.values() else ""
        problem = f"Could not tell which protocol {where} speaks. Give the agent's full route{wait}, or"
    how = "in the page, as `protocol` in greenroom.yaml, or with `greenroom send --protocol`"
    return Detection(tried=tried, message=f"{problem} choose its protocol {how}.")
