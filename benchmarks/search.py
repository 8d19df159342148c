"""Search and the first page of history, at N messages against N/10. BENCHMARK_MESSAGES sets N."""

import os
import random
import statistics
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import accumulate

from sqlalchemy import insert

from benchmarks.harness import Result, scratch
from greenroom.core.scope import LOCAL
from greenroom.core.values import timestamp
from greenroom.store import history, search_index
from greenroom.store.conversations import ConversationRecord
from greenroom.store.database import Database
from greenroom.store.search_text import fold
from greenroom.store.tables.chat import conversations
from greenroom.store.tables.search import INDEX_DDL

GOAL_MS = 50
QUERIES_OF_EACH_KIND = 40
MESSAGES_EACH = 10
VOCABULARY = 50_000
PAGE = 50
LETTERS = "etaoinshrdlcumwfgypbvkjxqz"


class Corpus:
    """Messages of about 100 characters. Words and letters follow Zipf's law, and 3% of messages are in CJK."""

    def __init__(self) -> None:
        self.chance = random.Random(1)
        letter_weights = [1 / (rank + 3) for rank in range(len(LETTERS))]
        self.words = [
            "".join(self.chance.choices(LETTERS, letter_weights, k=self.chance.randint(4, 9)))
            for _ in range(VOCABULARY)
        ]
        self.pairs = ["".join(chr(0x4E00 + self.chance.randrange(2500)) for _ in "ab") for _ in range(VOCABULARY)]
        self._weights = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def message(self) -> str:
        if self.chance.random() < 0.03:
            return "".join(self.chance.choices(self.pairs, cum_weights=self._weights, k=20))
        return " ".join(self.chance.choices(self.words, cum_weights=self._weights, k=13))

    def queries(self, count: int) -> dict[str, list[str]]:
        pick = random.Random(2).choice
        common, middling, rare = self.words[:30], self.words[100:1000], self.words[20_000:]
        kinds = {
            "first history page": lambda: "",
            "common word": lambda: pick(common),
            "middling word": lambda: pick(middling),
            "rare word": lambda: pick(rare),
            "absent word": lambda: f"{pick(common)}7",
            "fragment": lambda: pick(middling)[1:4],
            "two common words": lambda: f"{pick(common)} {pick(common)}",
            "two middling words": lambda: f"{pick(middling)} {pick(middling)}",
            "two CJK characters": lambda: pick(self.pairs[:5000]),
        }
        return {kind: [make() for _ in range(count)] for kind, make in kinds.items()}


def grow(database: Database, corpus: Corpus, have: int, want: int) -> None:
    """Conversations and their searchable text, in bulk. All are one user's, so that none is ruled out by its owner."""
    shelf = search_index.shelf_of(LOCAL.team_id, LOCAL.user_id)
    blank = ConversationRecord(id="", agent_id="demo", agent_name="demo", turn_count=MESSAGES_EACH // 2)
    common = {**blank.model_dump(exclude={"mine"}), "team_id": LOCAL.team_id, "user_id": LOCAL.user_id}
    with database.writing() as connection:
        if not database.is_sqlite:
            connection.exec_driver_sql("DROP INDEX ix_passages_grams")
        for start in range(have, want, 2000):
            chats, passages = [], []
            for number in range(start, min(start + 2000, want)):
                chat = f"playground-{corpus.chance.getrandbits(128):032x}"
                said = [corpus.message() for _ in range(MESSAGES_EACH)]
                updated_at = timestamp(1_700_000_000 + number)
                chats.append({**common, "id": chat, "title": said[0], "preview": said[1], "updated_at": updated_at})
                passages += [{"conversation_id": chat, "kind": "message", "text": t, "folded": fold(t)} for t in said]
            connection.execute(insert(conversations), chats)
            search_index.add(connection, shelf, passages)
        if not database.is_sqlite:
            connection.exec_driver_sql("SET LOCAL maintenance_work_mem = '512MB'")
            for statement in (*INDEX_DDL["postgresql"][1:], "ANALYZE"):
                connection.exec_driver_sql(statement)


def p95_ms(database: Database, queries: Sequence[str]) -> float:
    def once(query: str) -> float:
        started = time.perf_counter()
        with database.reading() as connection:
            history.page(connection, LOCAL, history.Filters(query), None, PAGE)
        return 1000 * (time.perf_counter() - started)

    for query in queries:
        once(query)
    return statistics.quantiles(map(once, queries), n=20, method="inclusive")[-1]


def measure(kind: str, messages: int = 1_000_000) -> dict[str, tuple[float, float]]:
    """For each kind of query, p95 in ms at a tenth of `messages` and at all of them: warm, and without HTTP."""
    with ExitStack() as stack:
        if kind == "SQLite":
            database = Database(stack.enter_context(scratch()) / "greenroom.db")
        else:
            from tests.support.postgres import Postgres

            database = Database(stack.enter_context(closing(Postgres())).new_database())
        stack.callback(database.close)
        corpus, chats = Corpus(), messages // MESSAGES_EACH
        queries = corpus.queries(QUERIES_OF_EACH_KIND)
        grow(database, corpus, 0, chats // 10)
        small = {name: p95_ms(database, each) for name, each in queries.items()}
        grow(database, corpus, chats // 10, chats)
        return {name: (small[name], p95_ms(database, each)) for name, each in queries.items()}


def results() -> Iterator[Result]:
    """BENCHMARK_DATABASE picks SQLite or PostgreSQL alone."""
    messages = int(os.environ.get("BENCHMARK_MESSAGES", "1000000"))
    chosen = os.environ.get("BENCHMARK_DATABASE", "").lower()
    for kind in (each for each in ("SQLite", "PostgreSQL") if chosen in each.lower()):
        for name, (small, large) in measure(kind, messages).items():
            yield Result(
                f"{kind}, {name}",
                f"p95 {large:.1f} ms at {messages:,} messages, {small:.1f} ms at a tenth of them",
                f"under {GOAL_MS} ms, and at most twice that of a tenth",
                large < GOAL_MS and large <= 2 * small,
            )
