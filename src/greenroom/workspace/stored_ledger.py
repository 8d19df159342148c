"""A server's ledger. Traced steps go to a chat's turn in the store, or through the store to a test in any process."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import TypeAdapter
from sqlalchemy import Connection

from greenroom.core.limits import Limits
from greenroom.core.scope import LOCAL
from greenroom.core.tools import Mocks
from greenroom.core.turn import Step
from greenroom.store.chat import hidden_calls, traces
from greenroom.store.database import Database
from greenroom.store.testing import watched_turns
from greenroom.store.vault import Vault
from greenroom.tracing.tap_context import TestNews, Traced
from greenroom.tracing.turn_matcher import Candidate
from greenroom.workspace.ledger import Ledger, Listener, WatchedTest, news_of

_MOCKS = TypeAdapter(Mocks)


@dataclass(frozen=True)
class StoredLedger(Ledger):
    database: Database
    #: Mocks and news for tests are encrypted, since they hold tools' real values.
    vault: Vault
    team_id: str
    #: The agent that the sender is thought to be.
    likely_agent_id: str | None = None
    agent_name: str | None = None
    trace_bytes: int = Limits.model_fields["trace_bytes"].default
    #: Is given the conversation and the turn that got steps.
    on_steps: Callable[[str, str], None] = lambda _, __: None
    _known_tests: dict[str, WatchedTest] | None = None

    def for_one_request(self, connection: Connection) -> "StoredLedger":
        """It reads the running tests now, which spares a tapped call a second trip to the database."""
        return replace(self, _known_tests=self._tests(connection) if self.team_id == LOCAL.team_id else {})

    async def exchange(self, agent_id: str, test_id: str, test: WatchedTest, listener: Listener) -> None:
        def exchange(connection: Connection) -> list[TestNews]:
            state = test.model_dump(mode="json", exclude={"mocks"})
            if any(test.mocks.values()):
                state["sealed_mocks"] = self.vault.seal(_MOCKS.dump_json(test.mocks).decode())
            watched_turns.watch(connection, self.team_id, agent_id, test_id, state)
            taken = watched_turns.take(connection, test_id)
            return [TestNews.model_validate_json(self.vault.unseal(sealed)) for sealed in taken]

        for news in await self.database.write(exchange):
            listener(news)

    async def forget(self, test_id: str) -> None:
        await self.database.write(watched_turns.forget, test_id)

    async def tell(self, test_id: str, news: TestNews) -> None:
        await self.database.write(lambda connection: watched_turns.add(connection, test_id, self._sealed(news)))

    async def tests(self) -> dict[str, WatchedTest]:
        if self._known_tests is not None:
            return self._known_tests
        # A team server starts no agent.
        return await self.database.read(self._tests) if self.team_id == LOCAL.team_id else {}

    async def candidates(self, trace_ids: Collection[str], since: float | None) -> list[Candidate]:
        return await self.database.read(self._candidates, trace_ids, since)

    async def add(self, traced: Sequence[Traced], secrets: Mapping[str, str]) -> None:
        by_place: dict[tuple[str | None, str | None], list[Traced]] = defaultdict(list)
        for each in traced:
            by_place[each.turn_id, each.trace_id].append(each)

        def add_all(connection: Connection) -> dict[str, str | None]:
            changed = {}
            traces.lock_for(connection, {turn_id or "" for turn_id, _ in by_place})
            for (turn_id, trace_id), found in by_place.items():
                test_id, is_watched, turn_of_test = (turn_id or "").partition("/")
                if turn_id is None:
                    for each in found:
                        traces.add_unassigned(connection, self.team_id, self.agent_name, each.step)
                elif is_watched:
                    news = news_of(turn_of_test, found, secrets)
                    watched_turns.add(connection, test_id, self._sealed(news), trace_id)
                else:
                    steps = [(each.step, trace_id) for each in found]
                    changed[turn_id] = traces.add(connection, turn_id, steps, self.trace_bytes)
            return changed

        for turn_id, conversation_id in (await self.database.write(add_all) if traced else {}).items():
            if conversation_id:
                self.on_steps(conversation_id, turn_id)

    async def hidden_before(self, turn_id: str, known: Sequence[str]) -> dict[str, list[Step]]:
        if "/" in turn_id:
            return await super().hidden_before(turn_id, known)
        return await self.database.read(hidden_calls.before, turn_id)

    def _tests(self, connection: Connection) -> dict[str, WatchedTest]:
        tests = {}
        for test_id, state in watched_turns.running(connection, self.team_id, self.agent_id).items():
            sealed = state.pop("sealed_mocks", None)
            mocks = _MOCKS.validate_json(self.vault.unseal(sealed)) if sealed else {}
            tests[test_id] = WatchedTest(**state, mocks=mocks)
        return tests

    def _candidates(self, connection: Connection, trace_ids: Collection[str], since: float | None) -> list[Candidate]:
        found = traces.candidates(connection, self.team_id, self.agent_id, trace_ids, since)
        if any(each.agent_id == self.likely_agent_id and each.turn.status == "running" for each in found):
            found = [each for each in found if each.agent_id == self.likely_agent_id or each.turn.trace_id in trace_ids]
        of_tests = [
            test.turn if since is None else replace(test.turn, adopted=watched_turns.traces(connection, test_id))
            for test_id, test in self._tests(connection).items()
            if test.turn
        ]
        return [*(Candidate.of(each.turn, each.traces) for each in found), *of_tests]

    def _sealed(self, news: TestNews) -> str:
        return self.vault.seal(news.model_dump_json(exclude_defaults=True))
