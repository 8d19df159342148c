"""A message costs a credit, which comes back if the agent fails to answer."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException
from sqlalchemy import Connection

from greenroom.core.scope import Scope
from greenroom.core.turn import Turn
from greenroom.server.context import Context
from greenroom.store import credits


def take_credit(connection: Connection, scope: Scope, turn_id: str) -> None:
    """In the transaction that begins a stored turn. The one that ends it as failed returns the credit."""
    if not credits.charge(connection, scope, turn_id):
        raise HTTPException(402, "The team has no credits left. Ask the server's operator to add more.")


class Charge:
    failed = False

    def settle(self, turn: Turn) -> None:
        self.failed = turn.status == "failed"


@asynccontextmanager
async def charged(context: Context, scope: Scope, turn_id: str) -> AsyncIterator[Charge]:
    """For a turn that is not stored."""
    charge = Charge()
    if scope.is_local:
        yield charge
        return
    await context.database.write(take_credit, scope, turn_id)
    try:
        yield charge
    except Exception:
        charge.failed = True
        raise
    finally:
        if charge.failed:
            await context.database.write(credits.refund, turn_id)
