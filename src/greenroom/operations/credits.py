"""A message costs a credit, which comes back if the agent fails to answer."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from sqlalchemy import Connection

from greenroom.core.errors import InputError, StorageError
from greenroom.core.scope import Scope
from greenroom.core.turn import Turn
from greenroom.operations.live.presence import Presence
from greenroom.operations.team_mode import TeamMode
from greenroom.store.accounts import credits
from greenroom.store.database import Database

_LOOK_EVERY_S = 2


class NoCreditsError(InputError):
    """402 over HTTP."""


def take_credit(connection: Connection, scope: Scope, turn_id: str) -> None:
    """In the transaction that begins a stored turn. The one that ends it as failed returns the credit."""
    if not credits.charge(connection, scope, turn_id):
        raise NoCreditsError("The team has no credits left. Ask the server's operator to add more.")


@dataclass
class UnstoredCharges:
    """Charges for turns that are not stored, and so have no transaction of their own to return a credit in."""

    database: Database
    presence: Presence
    team_mode: TeamMode

    async def charged(self, scope: Scope, turn_id: str, run: Callable[[], Awaitable[Turn]]) -> Turn:
        if scope.is_local:
            return await run()
        owner, turn = self.presence.id, None

        def begin(connection: Connection) -> None:
            take_credit(connection, scope, turn_id)
            credits.keep_open(connection, turn_id, owner)

        await self.database.write(begin)
        renewing = asyncio.create_task(self._keep_renewing(turn_id))
        try:
            turn = await run()
            return turn
        finally:
            renewing.cancel()
            await self.database.write(credits.settle, turn_id, failed=turn is None or turn.status == "failed")

    async def keep_returning_lost_credits(self) -> None:
        """Those of turns whose server has died."""
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            if not self.team_mode.on:
                continue
            try:
                for turn_id, owner, lease_until in await self.database.read(credits.still_open):
                    if owner != self.presence.id and self.presence.is_gone(owner, lease_until):
                        await self.database.write(credits.settle, turn_id, failed=True)
            except StorageError:
                # No one could renew a lease while the database was away, so the living get time to.
                await asyncio.sleep(credits.LEASE_S)

    async def _keep_renewing(self, turn_id: str) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            with suppress(StorageError):
                await self.database.write(credits.renew, turn_id)
