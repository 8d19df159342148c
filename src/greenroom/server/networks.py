"""The way out for each request that the server makes on a caller's behalf."""

from greenroom.core.agent import Agent
from greenroom.core.scope import Scope
from greenroom.protocols.network import Network
from greenroom.server.context import Context


class Networks:
    def __init__(self, context: Context) -> None:
        from greenroom.protocols.direct import DirectNetwork

        self._direct = DirectNetwork()

    def reaching(self, scope: Scope, agent: Agent | None = None) -> Network:
        return self._direct

    async def close(self) -> None:
        await self._direct.close()
