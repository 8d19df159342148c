"""Finds the agent, upstreams and secrets that a tap key belongs to."""

from collections import defaultdict
from contextlib import suppress

from sqlalchemy import Connection
from starlette.requests import HTTPConnection
from starlette.types import Message

from greenroom.core.agent import Tap, Target
from greenroom.core.errors import InputError, NotFoundError
from greenroom.core.scope import LOCAL, Scope
from greenroom.core.secrets.known import Secrets
from greenroom.server.auth import callers
from greenroom.server.auth.tap_keys import key_holder
from greenroom.server.context import Context
from greenroom.store.chat import traces
from greenroom.tracing.app import TracingApp
from greenroom.tracing.tap_context import Ledger, TapContext


class TapContexts:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._secrets: dict[tuple[str, str | None], Secrets] = defaultdict(Secrets)
        self.app = TracingApp(self._open)

    async def _open(self, key: str, request: Message) -> TapContext | None:
        # A laptop's keys reach private addresses, so they stop working when it becomes a team server.
        is_laptop = not await self._context.ops.team_mode.is_on()
        if holder := key_holder(self._context, key):
            return await self._of_agent(key, *holder) if is_laptop == (holder[0] == LOCAL.team_id) else None
        # A user's token may add spans, but it opens no tap.
        is_export = "/tap/" not in request["path"] and key
        grants = await callers.grants_of(self._context, HTTPConnection(request)) if is_export else []
        if not grants or grants[0].kind == "runner" or grants[0].scope.role == "viewer":
            return None
        return await self._of_team(grants[0].scope, Secrets({key: "GREENROOM_TOKEN"}))

    async def _of_agent(self, key: str, team_id: str, agent_id: str) -> TapContext | None:
        directory = self._context.directory

        def find(connection: Connection) -> tuple[Scope, Target, Ledger]:
            owner = LOCAL.user_id if team_id == LOCAL.team_id else traces.agent_owner(connection, team_id, agent_id)
            scope = Scope(team_id, owner or "", "viewer")
            target = directory.target(connection, scope, directory.find(connection, scope, agent_id))
            ledger = self._context.ops.agent_processes.ledger(team_id, agent_id, target)
            return scope, target, ledger.for_one_request(connection)

        try:
            scope, target, ledger = await self._context.database.read(find)
        except NotFoundError:
            return None
        secrets = self._secrets[team_id, agent_id]
        secrets.known[key] = "TAP_KEY"
        secrets.know(target)
        network = self._context.ops.networks.reaching(scope, target.agent)
        return TapContext(ledger, secrets, target.agent.tap or Tap(), network, shared=not scope.is_local)

    async def _of_team(self, scope: Scope, secrets: Secrets) -> TapContext:
        """For a sender that may be any of the team's agents."""
        directory, ops = self._context.directory, self._context.ops

        def learn_secrets(connection: Connection) -> None:
            for entry in directory.entries(connection, scope):
                with suppress(InputError):  # an agent that cannot be called has no turns either
                    secrets.know(directory.target(connection, scope, entry))

        await self._context.database.read(learn_secrets)
        ledger = ops.agent_processes.ledger(scope.team_id, None, None)
        return TapContext(ledger, secrets, Tap(), ops.networks.reaching(scope), shared=not scope.is_local)
