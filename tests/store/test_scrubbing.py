import asyncio
import os
import random
import re
from contextlib import closing

import pytest

from greenroom.core.scope import LOCAL
from greenroom.core.turn import Turn, TurnInput
from greenroom.core.values import timestamp
from greenroom.store import deletions
from greenroom.store.chat import conversations, turns
from greenroom.store.cleanup import scrubbing
from greenroom.store.cleanup.scrubbing import scrub
from greenroom.store.database import Database


def add(connection, chance, number):
    name, text = chance.randbytes(8).hex(), f"canary{number}x " * chance.choice([1, 3, 20, 100])
    conversations.create(connection, LOCAL, conversations.ConversationRecord(id=name, agent_id="a", agent_name="a"))
    turn = Turn(id=name, conversation_id=name, input=TurnInput(text=text), trace_id=name, started_at=timestamp())
    turns.add_ended(connection, turn.model_copy(update={"status": "completed"}), 0)
    return name


def numbers_on_disk(folder):
    content = b"".join(path.read_bytes() for path in folder.glob("greenroom.db*"))
    return {int(number) for number in re.findall(rb"canary(\d+)x", content)}


@pytest.mark.slow
def test_no_piece_stays_of_rows_that_moved_between_pages_and_a_reader_only_delays_it(tmp_path):
    chance = random.Random(1)
    with closing(Database(tmp_path / "greenroom.db")) as database:
        with database.writing() as connection:
            ids = [add(connection, chance, number) for number in range(800)]
        gone = chance.sample(range(800), 500)

        with database.reading() as reader:
            deletions.pending(reader)
            with database.writing() as connection:
                for number in gone:
                    conversations.remove(connection, ids[number])
            asyncio.run(scrub(database))
        asyncio.run(scrub(database))

        assert numbers_on_disk(tmp_path) == set(range(800)) - set(gone)
        with database.reading() as connection:
            assert deletions.pending(connection) == {}


@pytest.mark.slow
async def test_a_large_file_is_rewritten_once_it_has_lain_idle(tmp_path, monkeypatch):
    monkeypatch.setattr(scrubbing, "_REWRITTEN_BYTES", 0)
    chance = random.Random(1)
    with closing(Database(tmp_path / "greenroom.db")) as database:
        with database.writing() as connection:
            ids = [add(connection, chance, number) for number in range(800)]
        gone = chance.sample(range(800), 500)
        with database.writing() as connection:
            for number in gone:
                conversations.remove(connection, ids[number])

        await scrub(database)
        await scrubbing.rewrite_if_idle(database)
        assert await database.read(deletions.pending_rewrites)

        os.utime(tmp_path / "greenroom.db-wal", (0, 0))
        await scrubbing.rewrite_if_idle(database)
        assert numbers_on_disk(tmp_path) == set(range(800)) - set(gone)
        assert await database.read(deletions.pending_rewrites) == []
