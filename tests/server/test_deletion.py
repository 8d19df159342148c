"""What is deleted leaves the data folder's bytes, and the space comes back."""

import gzip
import random
import sqlite3
import time
from contextlib import closing

import pytest
from sqlalchemy import text

from greenroom.core.turn import Step
from greenroom.core.values import timestamp
from greenroom.store.chat import traces
from greenroom.store.database import Database
from greenroom.store.search import search_index
from tests.support.fake_agent import says
from tests.support.postgres import postgres_env
from tests.support.processes import eventually
from tests.support.uploads import attach
from tests.test_released import RELEASED

#: So short that the search index holds it whole, as one of its grams.
RARE = "жщю"


def folder_bytes(home):
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())


def index_all(home):
    with closing(Database(home / "greenroom.db")) as database, database.writing() as connection:
        while search_index.catch_up(connection, timestamp(time.time() + 60)):
            pass


def wait_until_gone(home, *words):
    assert eventually(lambda: not any(word.encode() in folder_bytes(home) for word in words))


@pytest.mark.slow
def test_a_conversation_and_a_file_leave_the_disk_while_the_server_runs(server, fake_agent, tmp_path):
    home, chance = tmp_path / "home", random.Random(1)
    agent_id = server.add_agent(url=fake_agent(says("Noted.")).url, protocol="openai")
    kept, doomed = server.conversation(agent_id), server.conversation(agent_id)
    file = attach(server, kept, "notes.txt", "The heron's diagnosis ψωφ".encode())
    attach(server, doomed, "bulk.txt", " ".join(chance.choices(["lorem", "ipsum"], k=100_000)).encode())
    server.say(kept, "About the kingfisher")
    server.say(doomed, f"My salary is secret {RARE}")
    index_all(home)
    before = folder_bytes(home)
    assert all(word.encode() in before for word in ("salary", RARE, "diagnosis"))

    server.call("DELETE", f"/conversations/{doomed}")
    wait_until_gone(home, "salary", "lorem", RARE[1:])
    server.call("DELETE", f"/attachments/{file['id']}")
    wait_until_gone(home, "diagnosis", "ωφ")

    eventually(lambda: len(folder_bytes(home)) < len(before) / 4)
    assert [each["id"] for each in server.get("/conversations", q="kingfisher")["items"]] == [kept]
    assert server.say(kept, "Still there?")["text"] == "Noted."


@pytest.mark.slow
def test_agents_and_a_conversations_unassigned_calls_go_too(server, tmp_path):
    home = tmp_path / "home"
    agent_id = server.add_agent(url="http://localhost:1", system_prompt="Talk like a pelican.")
    turn = server.say(chat := server.conversation(), 'Is "my salary" confidential?')
    later = timestamp(time.time() + 60)
    calls = {"during": (turn["started_at"], "osprey"), "quoting": (later, turn["input"]["text"]), "other": (later, "x")}
    with closing(Database(home / "greenroom.db")) as database, database.writing() as connection:
        for name, (moment, request) in calls.items():
            traces.add_unassigned(connection, "local", None, Step(id=name, started_at=moment, request=request))

    server.call("DELETE", f"/conversations/{chat}")
    wait_until_gone(home, "salary", "osprey")
    server.call("DELETE", f"/agents/{agent_id}")
    wait_until_gone(home, "pelican")

    assert [call["step"]["id"] for call in server.get("/unassigned-calls")["items"]] == ["other"]


def test_retention_empties_and_shrinks_a_database_of_an_earlier_release(start_server, tmp_path, project):
    (home := tmp_path / "home").mkdir()
    (path := home / "greenroom.db").write_bytes(gzip.decompress((RELEASED / "database-3.sqlite.gz").read_bytes()))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE conversations SET updated_at = '2020-01-01T00:00:00.000Z'")
        database.execute("UPDATE turn_events SET events = events || hex(zeroblob(1000000))")
    size = path.stat().st_size
    assert b"heron" in path.read_bytes()
    (project / "greenroom.yaml").write_text("retention_days: 30")

    start_server(env={"GREENROOM_SECRET_KEY": "key-of-the-fixture"}).get("/conversations")

    wait_until_gone(home, "heron", "東京")
    eventually(lambda: len(folder_bytes(home)) < size / 4)


def test_postgresql_is_vacuumed_after_a_deletion(start_server, postgres_url):
    server = start_server(env=postgres_env(postgres_url))
    server.say(chat := server.conversation(), "My salary is secret")

    server.call("DELETE", f"/conversations/{chat}")

    def is_vacuumed():
        with database.reading() as connection:
            return connection.scalar(text("SELECT vacuum_count FROM pg_stat_user_tables WHERE relname = 'turns'"))

    with closing(Database(postgres_url)) as database:
        assert eventually(is_vacuumed)
