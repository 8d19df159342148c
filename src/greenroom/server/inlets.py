"""What each key opens on this server, and the ledger that stores what comes in through it."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from sqlalchemy import Connection
from starlette.requests import HTTPConnection

from greenroom.core.agent import Tap, Target
from greenroom.core.errors import InputError, NotFoundError
from greenroom.core.scope import LOCAL, Scope
from greenroom.core.turn import Step
from greenroom.server import auth
from greenroom.server.context import Context
from greenroom.server.launched_agent import LaunchedAgent
from greenroom.server.live.signals import Notice, Signals
from greenroom.server.networks import Networks
from greenroom.server.shared_ledger import SharedLedger, WatchedTurns
from greenroom.server.tap_keys import key_holder
from greenroom.server.team_mode import TeamMode
from greenroom.store import traces
from greenroom.tracing.app import TracingApp
from greenroom.tracing.asgi import Message
from greenroom.tracing.inlet import Inlet, Ledger, Secrets, Traced
from greenroom.tracing.memory import MemoryLedger
from greenroom.tracing.placing import Candidate


class Inlets:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._launched = context.service(LaunchedAgent)
        self._secrets: dict[tuple[str, str | None], Secrets] = defaultdict(Secrets)
        self._unstored: dict[MemoryLedger, tuple[str, str]] = {}
        self.app = TracingApp(self._open)

    @contextmanager
    def unstored_turns(self, team_id: str, agent_id: str) -> Iterator[MemoryLedger]:
        """For this agent's turns that are in no conversation, as in a test run."""
        if not self._context.database.is_sqlite:
            yield SharedLedger(self._context, team_id, agent_id)
            return
        ledger = MemoryLedger()
        self._unstored[ledger] = (team_id, agent_id)
        try:
            yield ledger
        finally:
            del self._unstored[ledger]

    async def _open(self, key: str, request: Message) -> Inlet | None:
        # A laptop's keys reach private addresses, so they stop working when it becomes a team server.
        is_laptop = not await self._context.service(TeamMode).is_on()
        if is_laptop and self._launched.opens(key):
            return await self._of_team(LOCAL, self._launched.secrets, self._launched.upstreams)
        if holder := key_holder(self._context, key):
            return await self._of_agent(key, *holder) if is_laptop == (holder[0] == LOCAL.team_id) else None
        # A user's token may add spans, but it opens no tap.
        is_export = "/tap/" not in request["path"] and key
        grants = await auth.grants_of(self._context, HTTPConnection(request)) if is_export else []
        if not grants or grants[0].kind == "runner" or grants[0].scope.role == "viewer":
            return None
        return await self._of_team(grants[0].scope, Secrets({key: "GREENROOM_TOKEN"}), Tap())

    async def _of_agent(self, key: str, team_id: str, agent_id: str) -> Inlet | None:
        directory = self._context.directory

        def find(connection: Connection) -> tuple[Scope, Target]:
            scope = Scope(team_id, traces.agent_owner(connection, team_id, agent_id) or "", "viewer")
            return scope, directory.target(connection, scope, directory.find(connection, scope, agent_id))

        try:
            scope, target = await self._context.database.read_small(find)
        except NotFoundError:
            return None
        secrets = self._secrets[team_id, agent_id]
        secrets.known[key] = "TAP_KEY"
        secrets.know(target)
        ledger = self._ledger(team_id, agent_id, {agent_id: target})
        network = self._context.service(Networks).reaching(scope, target.agent)
        return Inlet(ledger, secrets, target.agent.tap or Tap(), network, shared=not scope.is_local)

    async def _of_team(self, scope: Scope, secrets: Secrets, upstreams: Tap) -> Inlet:
        """For a sender that may be any of the team's agents."""
        targets = await self._context.database.read(self._targets, scope)
        for target in targets.values():
            secrets.know(target)
        network = self._context.service(Networks).reaching(scope)
        return Inlet(self._ledger(scope.team_id, None, targets), secrets, upstreams, network, shared=not scope.is_local)

    def _targets(self, connection: Connection, scope: Scope) -> dict[str, Target]:
        directory, targets = self._context.directory, {}
        for entry in directory.entries(connection, scope):
            with suppress(InputError):  # an agent that cannot be called has no turns either
                targets[entry.id] = directory.target(connection, scope, entry)
        return targets

    def _ledger(self, team_id: str, agent_id: str | None, targets: dict[str, Target]) -> "_Ledger":
        here = [ledger for ledger, (team, agent) in self._unstored.items() if team == team_id and agent in targets]
        anywhere = WatchedTurns(self._context, team_id, targets)
        unstored: Sequence[Ledger] = here if self._context.database.is_sqlite else [anywhere]
        return _Ledger(self._context, team_id, agent_id, agent_id or self._launched.agent_id, targets, unstored)


@dataclass
class _Ledger:
    context: Context
    team_id: str
    #: The only agent whose turns may be added to.
    agent_id: str | None
    #: The agent that the sender is thought to be.
    likely_agent_id: str | None
    targets: dict[str, Target]
    unstored: Sequence[Ledger]

    async def candidates(self, trace_ids: Collection[str], since: float | None) -> list[Candidate]:
        found = await self.context.database.read(traces.candidates, self.team_id, self.agent_id, trace_ids, since)
        if any(each.agent_id == self.likely_agent_id and each.turn.status == "running" for each in found):
            found = [each for each in found if each.agent_id == self.likely_agent_id or each.turn.trace_id in trace_ids]
        others = [turn for ledger in self.unstored for turn in await ledger.candidates(trace_ids, since)]
        return [*(Candidate.of(each.turn, each.traces) for each in found), *others]

    async def add(self, traced: Sequence[Traced]) -> None:
        database = self.context.database
        target = self.targets.get(self.likely_agent_id or "")
        limits = target.agent.limits if target else self.context.workspace.config.current().limits
        by_turn: dict[str, list[tuple[Step, str | None]]] = defaultdict(list)
        for turn_id, step, trace_id in traced:
            if turn_id is None:
                await database.write(traces.add_unassigned, self.team_id, target.name if target else None, step)
            else:
                by_turn[turn_id].append((step, trace_id))
        for ledger in self.unstored:
            await ledger.add(traced)
        for turn_id, steps in by_turn.items():
            if conversation_id := await database.write(traces.add, turn_id, steps, limits.trace_bytes):
                self.context.service(Signals).publish(Notice(conversation_id=conversation_id, kind="steps", id=turn_id))
