"""What the engine is handed by the command line and by tests."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from greenroom.engine.services import Services
from greenroom.protocols.direct import DirectNetwork
from greenroom.workspace.workspace import Workspace


@asynccontextmanager
async def local_services(workspace: Workspace) -> AsyncIterator[Services]:
    network = DirectNetwork()
    try:
        yield Services(network=network)
    finally:
        await network.close()
