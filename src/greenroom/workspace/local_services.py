"""What the engine is handed by the command line and by tests."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from greenroom.core.scope import LOCAL
from greenroom.engine.services import Services
from greenroom.engine.tools.mcp.access import McpAccess
from greenroom.engine.tools.mcp.pool import Pool
from greenroom.workspace.sealed_tokens import SealedTokens, owner_of
from greenroom.workspace.workspace import Workspace


@asynccontextmanager
async def local_services(workspace: Workspace) -> AsyncIterator[Services]:
    """Tools that were authorized in the chat are authorized here too."""
    from greenroom.net.direct import DirectNetwork

    network, pool = DirectNetwork(), Pool()
    tokens = SealedTokens(workspace, LOCAL) if workspace.has_database else None
    try:
        yield Services(network, McpAccess(pool, network, owner_of(LOCAL), tokens))
    finally:
        await pool.close()
        await network.close()
