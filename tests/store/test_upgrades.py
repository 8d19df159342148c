"""What each earlier revision stored opens whole on both databases, also after a kill in mid-migration."""

import gzip
import json
import subprocess
import sys
from contextlib import closing

import pytest
from sqlalchemy import text

from greenroom.core.json import jsontext
from greenroom.core.json.deferred import json_text
from greenroom.core.scope import LOCAL
from greenroom.store import schema
from greenroom.store.chat import originals, recordings, traces, turns, wire
from greenroom.store.database import Database
from greenroom.store.vault import Vault
from tests.store.earlier import KEY, TABLES, add_rows, released_rows
from tests.test_released import RELEASED

pytestmark = pytest.mark.slow
VAULT = Vault(lambda: KEY)
KILLED = """
import os, signal, sys
from pathlib import Path
from sqlalchemy import Engine, event
from greenroom.store.database import Database

@event.listens_for(Engine, "after_cursor_execute")
def die(connection, cursor, statement, *_):
    if "CREATE TABLE pieces" in statement:
        os.kill(os.getpid(), signal.SIGKILL)

Database(sys.argv[1] if "://" in sys.argv[1] else Path(sys.argv[1]))
"""


@pytest.mark.parametrize("revision", ["0003", "0004", "0005", "0006"])
@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_an_earlier_revision_opens_whole(kind, revision, tmp_path, request):
    rows = released_rows("database-3.sqlite.gz" if revision < "0005" else "database-5.sqlite.gz", tmp_path / "released")
    where = tmp_path / "old.db" if kind == "sqlite" else request.getfixturevalue("postgres").new_database()
    add_rows(where, revision, rows)
    if revision == "0006":
        assert subprocess.run([sys.executable, "-c", KILLED, str(where)], timeout=120).returncode == -9

    with closing(Database(where)) as database, database.reading() as connection:
        assert connection.scalar(text("SELECT version_num FROM alembic_version")) == schema.REVISION
        assert rows["turns"]
        for row in rows["turns"]:
            own = {name: [each for each in rows.get(name, []) if each["turn_id"] == row["id"]] for name in TABLES[2:]}
            turn = turns.get(connection, LOCAL, row["id"]).model_dump(mode="json")
            assert jsontext.contains(turn, {**json.loads(row["brief"]), "steps": json.loads(row["steps"])})
            events = [event for _, event in turns.events_after(connection, row["id"], 0)[0]]
            assert "\n".join(events) == "\n".join(each["events"] for each in own["turn_events"])
            records = [record for each in own["turn_wire"] for record in json.loads(each["records"])]
            frames = [
                f["data"] for e in json.loads(json_text(wire.of_turn(connection, row["id"]))) for f in e["frames"]
            ]
            assert sorted(frames) == sorted(record[3] for record in records if len(record) == 4)
            steps = {s.id: s.model_dump() for s in traces.of_turns(connection, [row["id"]], brief=False)[row["id"]]}
            assert jsontext.contains(steps, {each["id"]: json.loads(each["whole"]) for each in own["traced_steps"]})
            if own["turn_recordings"]:
                recording = recordings.get(connection, VAULT, row["id"])
                assert [bool(each.call.request) for each in recording.model_calls] == [True] * 3


def test_the_pieces_of_revision_7_and_of_export_2_still_join(start_server, tmp_path):
    (path := tmp_path / "home" / "greenroom.db").parent.mkdir()
    path.write_bytes(gzip.decompress((RELEASED / "database-7.sqlite.gz").read_bytes()))
    server = start_server(env={"GREENROOM_SECRET_KEY": KEY})
    export = gzip.decompress((RELEASED / "export-2.json.gz").read_bytes())

    copy = server.call("POST", "/conversations/import", files={"file": export})["id"]

    for conversation in ("long", copy):
        _, secret, _, last = server.get(f"/conversations/{conversation}?brief=true")["turns"]
        request = server.get(f"/turns/{last['id']}")["steps"][1]["request"]
        said = [message["content"] for message in request["messages"][::2]]
        assert said == ["A heron. " * 140_000, secret["input"]["text"], "More", "More"]
        assert json.loads(server.get(f"/turns/{last['id']}/wire")["items"][-1]["request_body"]) == request
    with closing(Database(path)) as database, database.reading() as connection:
        [sealed] = originals.of_conversation(connection, "long").values()
    assert [each.value for each in originals.unseal(VAULT, sealed).originals] == ["sealed-header"] * 200
