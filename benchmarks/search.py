"""Search and the first page of history, at N messages against N/10, on SQLite and PostgreSQL.

Run from the repository's root: python -m benchmarks.search [--messages N] [--database sqlite|postgresql]
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from itertools import accumulate
from pathlib import Path

from greenroom.core.scope import LOCAL
from greenroom.core.values import timestamp
from greenroom.store import conversations, history, search
from greenroom.store.conversations import ConversationRecord
from greenroom.store.database import Database

MESSAGES_EACH = 10
VOCABULARY = 50_000
PAGE = 50
LETTERS = "etaoinshrdlcumwfgypbvkjxqz"


class Corpus:
    """Messages of about 100 characters. Words and letters follow Zipf's law, and 3% of messages are in CJK."""

    def __init__(self):
        self.chance = random.Random(1)
        letter_weights = [1 / (rank + 3) for rank in range(len(LETTERS))]
        self.words = [
            "".join(self.chance.choices(LETTERS, letter_weights, k=self.chance.randint(4, 9)))
            for _ in range(VOCABULARY)
        ]
        self.pairs = ["".join(chr(0x4E00 + self.chance.randrange(2500)) for _ in "ab") for _ in range(VOCABULARY)]
        self._weights = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def message(self):
        if self.chance.random() < 0.03:
            return "".join(self.chance.choices(self.pairs, cum_weights=self._weights, k=20))
        return " ".join(self.chance.choices(self.words, cum_weights=self._weights, k=13))

    def queries(self, count):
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


def grow(database, corpus, have, want):
    """All belong to one user, which is the hardest case: nothing is ruled out by its owner."""
    for start in range(have, want, 200):
        with database.writing() as connection:
            for number in range(start, min(start + 200, want)):
                messages = [corpus.message() for _ in range(MESSAGES_EACH)]
                record = ConversationRecord(
                    id=f"playground-{corpus.chance.getrandbits(128):032x}",
                    agent_id="demo",
                    agent_name="demo",
                    preview=messages[1],
                    turn_count=MESSAGES_EACH // 2,
                    updated_at=timestamp(1_700_000_000 + number),
                )
                conversations.create(connection, LOCAL, record)
                search.index(connection, record.id, [search.Source("message", text) for text in messages])
    if not database.is_sqlite:
        with database.writing() as connection:
            connection.exec_driver_sql("ANALYZE")  # as autovacuum would have by now


def p95_ms(database, queries):
    def once(query):
        started = time.perf_counter()
        with database.reading() as connection:
            history.page(connection, LOCAL, history.Filters(query), None, PAGE)
        return 1000 * (time.perf_counter() - started)

    for query in queries:
        once(query)
    return round(statistics.quantiles(map(once, queries), n=20, method="inclusive")[-1], 1)


def measure(messages=1_000_000, databases=("sqlite", "postgresql"), queries=40):
    """p95 in ms with a warm cache, without HTTP: {database: {messages: {kind of query: ms}}}."""
    figures = {}
    for name in databases:
        with ExitStack() as stack:
            if name == "sqlite":
                location = Path(stack.enter_context(tempfile.TemporaryDirectory()), "greenroom.db")
            else:
                from tests.support.postgres import Postgres

                location = stack.enter_context(closing(Postgres())).new_database()
            database, corpus, have = stack.enter_context(closing(Database(location))), Corpus(), 0
            figures[name] = {}
            for size in (messages // 10, messages):
                grow(database, corpus, have, have := size // MESSAGES_EACH)
                figures[name][size] = {kind: p95_ms(database, each) for kind, each in corpus.queries(queries).items()}
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--messages", type=int, default=1_000_000)
    parser.add_argument("--database", choices=("sqlite", "postgresql"), action="append")
    parser.add_argument("--queries", type=int, default=40, help="of each kind")
    options = parser.parse_args()
    print(
        json.dumps(measure(options.messages, options.database or ("sqlite", "postgresql"), options.queries), indent=1)
    )


if __name__ == "__main__":
    main()
