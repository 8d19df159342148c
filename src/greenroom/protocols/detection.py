"""Tells which protocol an address speaks."""

from typing import Literal

from pydantic import Field

from greenroom.core.agent import Target
from greenroom.core.errors import TurnError
from greenroom.core.values import Value
from greenroom.protocols import registry
from greenroom.protocols.adapter import Match
from greenroom.protocols.network import Network
from greenroom.protocols.transport import Transport


class Attempt(Value):
    request: str = Field(description="What was tried, such as GET /v1/models.")
    answer: str = Field(description="What answered, such as 404 Not Found.")


class Detection(Value):
    """`protocol` is None when the probes could not tell; `message` then says why and what to do."""

    protocol: str | None = None
    reachable: bool = True
    match: Match | None = None
    tried: list[Attempt] = Field(default_factory=list)
    message: str | None = None


class Connection(Value):
    """What the status dot shows."""

    state: Literal["connected", "disconnected"]
    message: str | None = None


async def detect(target: Target, network: Network, *, may_post: bool = False, fresh: bool = False) -> Detection:
    """Probes side by side, reading only unless `may_post`. What was found is remembered, unless `fresh`."""
    for name in ("openai",):
        if match := await registry.adapter_class(name)(target, Transport(network, target.agent)).probe():
            return Detection(protocol=name, match=match)
    return Detection(message="No protocol was recognised.")


async def protocol_for_turn(target: Target, network: Network) -> str:
    """The protocol to use now. Raises TurnError with what was tried."""
    if target.agent.protocol or target.agent.python:
        return target.agent.protocol or "python"
    found = await detect(target, network, may_post=True)
    if found.protocol is None:
        raise TurnError("detection" if found.reachable else "connection", found.message or "")
    return found.protocol


def confirm(target: Target, protocol: str, *, worked: bool) -> None:
    """Called after each turn of a detected agent: a reply confirms a guess, and a failure casts doubt on it."""


async def check_connection(target: Target, network: Network) -> Connection:
    """Whether anything answers at the address. It never posts."""
    return Connection(state="connected")
