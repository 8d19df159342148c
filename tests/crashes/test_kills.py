"""`kill -9` during a migration, streaming and a deletion loses nothing acknowledged, and leaves no process behind.

A round is those three kills, on one database that the first release wrote. KILLS=30 runs ten rounds on each database.
"""

import json
import os
import random
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import count

import httpx
import pytest
from sqlalchemy import text

from greenroom.store import schema
from tests.crashes.ledger import Ledger
from tests.crashes.machine import Postgresql, Sqlite, processes_in
from tests.store import earlier
from tests.support.fake_agent import calls, says
from tests.support.isolation import unavailable
from tests.support.large_texts import prose
from tests.support.processes import Server, eventually
from tests.support.sample_files import text_pdf
from tests.support.tool_agent import agent_settings, scripted_model, write_agents

pytestmark = pytest.mark.slow
FIRST_SEED = int(os.environ.get("KILL_SEED", "0"))
SEEDS = range(FIRST_SEED, FIRST_SEED + -(-int(os.environ.get("KILLS", "3")) // 3))
WORDS = [f"word{number} " for number in range(40)]
REPLY = "".join(WORDS)
OBJECT = f"""
import os, time
import httpx

def respond(message):
    body = {{"model": "m", "messages": [{{"role": "system", "content": "Hi"}}, {{"role": "user", "content": message}}]}}
    httpx.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body, verify=False).raise_for_status()
    for word in {WORDS}:
        time.sleep(0.01)
        yield word
"""
BUSY_TOOLS = """
import pathlib, time
from mcp.server.mcpserver import MCPServer

server = MCPServer("busy")

@server.tool()
def block() -> None:
    pathlib.Path("blocked.txt").touch()
    time.sleep(600)

server.run()
"""
#: How many processes must have each of these in their command line, when the kill comes during streaming.
CHILDREN = {"greenroom_host.py": 2, "tool_agent.py": 1, "tools.py": 1, "documents.worker": 1}


class Round:
    def __init__(self, project, database, chance, env):
        self.project, self.database, self.chance, self.env = project, database, chance, {**env, **database.env}
        self.ledger = Ledger(database)
        self.server = None
        self.clients = ThreadPoolExecutor(8)

    def start(self):
        log = self.project.with_name(f"server-{time.monotonic_ns()}.log")
        self.server = Server(self.project, log, (), self.env)

    def restart_and_check(self):
        self.start()
        self.server.wait_until_ready()
        # Instead of waiting for the dead server's leases to lapse.
        with earlier.engine_for(self.database.location).begin() as connection:
            for table in ("turns", "attachments"):
                connection.execute(text(f"UPDATE {table} SET lease_until = lease_until - 60"))
        self.ledger.check(self.server)

    def kill(self, within_s, clients=()):
        """The server alone, and not its group. Returns the command lines of the processes that it had then."""
        time.sleep(self.chance.uniform(0, within_s))
        os.kill(self.server.process.pid, signal.SIGSTOP)
        children = list(processes_in(self.project).values())
        os.kill(self.server.process.pid, signal.SIGKILL)
        assert self.server.process.wait() == -signal.SIGKILL, self.server.output
        for client in clients:
            with suppress(httpx.TransportError):
                client.result()
        self.server.api.close()
        with suppress(AssertionError):
            eventually(lambda: not processes_in(self.project), 10)
        assert processes_in(self.project) == {}
        return children

    def until(self, has_begun):
        """It looks more often than `eventually`, since a transaction is over in milliseconds."""
        deadline = time.monotonic() + 60
        while not has_begun():
            assert time.monotonic() < deadline, self.server.output
            time.sleep(0.0005)

    def is_writing(self):
        return self.database.is_changed_by(self.server.process.pid)

    def migration(self, within_s):
        self.start()
        self.until(self.chance.choice([self.is_writing, self.database.has_begun_to_migrate]))
        self.kill(within_s)
        if self.database.left("SELECT version_num FROM alembic_version") != schema.REVISION:
            return "before its commit"
        return None if self.database.is_shrinkable() else "while the file is rewritten"

    def streaming(self, within_s):
        server, ledger, seed = self.server, self.ledger, self.chance.getrandbits(32)
        ledger.say(server, server.conversation("object"), "Hi", REPLY)
        eventually(lambda: sum("greenroom_host.py" in each for each in processes_in(self.project).values()) == 2)
        busy = server.say(server.conversation("with-mcp"), "Work", wait=False)
        ledger.accepted[busy["id"]] = "Work", ""
        eventually((self.project / "blocked.txt").exists)
        (self.project / "blocked.txt").unlink()
        before, spoken = set(ledger.accepted), set()

        def talk(agent, reply):
            conversation = server.conversation(agent)
            for number in count(seed):
                ledger.say(server, conversation, f"pause() {prose(20_000, number)}.", reply)
                spoken.add(agent)

        def upload():
            for number in count(seed):
                pdf = text_pdf(*(f"Page {page} of book {number}" for page in range(50)))
                file = ledger.upload(server, server.conversation(), "book.pdf", pdf)
                spoken.add("file")
                eventually(lambda: server.get(f"/attachments/{file['id']}")["status"] == "ready")  # noqa: B023

        jobs = [partial(talk, "object", REPLY), partial(talk, "remote", REPLY), partial(talk, "command", "Done.")]
        clients = [self.clients.submit(job) for job in (*jobs, upload)]
        eventually(lambda: len(spoken) == len(clients) or [each.result() for each in clients if each.done()], 90)
        children = self.kill(within_s, clients)
        cut_off = self.database.left("SELECT count(*) FROM turns WHERE status = 'running'")
        has_all = all(sum(part in each for each in children) >= least for part, least in CHILDREN.items())
        return (
            f"{cut_off} turns cut off, of {len(set(ledger.accepted) - before) + 1}" if has_all and cut_off > 1 else None
        )

    def deletion(self, within_s):
        server, ledger, paths = self.server, self.ledger, []
        for kind in ("conversations", "attachments") * 2:
            word, conversation = f"zq{self.chance.getrandbits(48):x}", server.conversation("quick")
            content = prose(200_000, word).replace("\n", f"\n{word} ").encode()
            file = ledger.upload(server, conversation, "notes.txt", content)["id"]
            turns = [ledger.say(server, conversation, "Read", "Read.")["id"] for _ in range(2)]
            paths.append(f"/{kind}/{file if kind == 'attachments' else conversation}")
            ledger.doom(paths[-1], word, [file, *turns])
        self.chance.shuffle(paths)
        client = self.clients.submit(lambda: [ledger.delete(server, path) for path in paths])
        if self.chance.random() < 0.5:
            client.result()
        self.until(self.is_writing)
        self.kill(within_s, [client])
        if ledger.asked_to_delete[-1] not in ledger.deleted:
            return f"before the answer to DELETE /{ledger.asked_to_delete[-1].split('/')[1]}"
        return "while the disk is cleared" if self.database.left("SELECT count(*) FROM deletions") else None

    def as_released(self, tmp_path):
        """With a large file, so that rewriting the database takes a while."""
        is_file = isinstance(self.database, Sqlite)
        rows = earlier.released_rows("database-3.sqlite.gz", self.database.location if is_file else tmp_path / "old")
        data = prose(50_000).encode() * 100
        file = {"id": "large", "conversation_id": "indexed", "name": "a.txt", "kind": "text", "status": "ready"}
        file |= dict.fromkeys(("media_type", "offered_type"), "text/plain") | {"created_at": "2026-01-01T00:00:00Z"}
        file |= dict.fromkeys(("used_ocr", "in_context", "set_aside"), False)
        file |= {"size": len(data), "pages_done": 0, "text_chars": 0}
        added = {"attachments": [file], "attachment_bytes": [{"attachment_id": "large", "data": data}]}
        earlier.add_rows(self.database.location, "0003", added if is_file else rows | added)
        if is_file:
            with earlier.engine_for(self.database.location).connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
        self.ledger.kept["/attachments/large/content"] = data
        for row in rows["turns"]:
            self.ledger.kept[f"/turns/{row['id']}"] = {**json.loads(row["brief"]), "steps": json.loads(row["steps"])}

    def close(self):
        for process_id in processes_in(self.project):
            with suppress(ProcessLookupError):
                os.kill(process_id, signal.SIGKILL)
        self.clients.shutdown()


@pytest.fixture
def new_round(kind, seed, project, tmp_path, fake_agent, request):
    """Each call ends the round before, and gives one with a database of its own."""
    if sys.platform != "linux":
        unavailable("Processes and locks are looked up in /proc.")
    model = fake_agent(scripted_model)
    (project / "bot.py").write_text(OBJECT)
    (project / "tools.py").write_text(BUSY_TOOLS)

    def remote(play, **settings):
        return {"url": fake_agent(play).url, "protocol": "openai", "model": "m", **settings}

    agents = {
        "object": {"python": "bot:respond"},
        "command": agent_settings(model, "openai"),
        "remote": remote(says(*(each for word in WORDS for each in (word, 0.01)))),
        "quick": remote(says("Read.")),
        "with-mcp": remote(calls(("block", {})), mcp={"busy": {"command": sys.executable, "args": ["tools.py"]}}),
    }
    write_agents(project, **agents)
    chance, homes = random.Random(seed), (tmp_path / f"home-{number}" for number in count())

    def make():
        (home := next(homes)).mkdir()
        if kind == "sqlite":
            database = Sqlite(home / "greenroom.db")
        else:
            database = Postgresql(request.getfixturevalue("postgres").new_database())
            request.addfinalizer(database.connection.close)
        env = {"GREENROOM_HOME": str(home), "GREENROOM_SECRET_KEY": earlier.KEY, "OPENAI_BASE_URL": f"{model.url}/v1"}
        made = Round(project, database, chance, env)
        request.addfinalizer(made.close)
        made.as_released(tmp_path)
        return made

    return make


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", ["sqlite", "postgresql"] if "KILLS" in os.environ else ["sqlite"])
def test_kills_lose_nothing_and_leave_no_process(new_round):
    current = None
    for phase, within_s in (("migration", 0.15), ("streaming", 1), ("deletion", 0.1)):
        # A kill that comes too late is checked like any other, but does not count. The next one comes sooner.
        for attempt in range(8):
            if phase == "migration":
                if current:
                    current.server.stop()
                current = new_round()
            moment = getattr(current, phase)(within_s / 2**attempt)
            print(f"kill during {phase}: {moment or 'missed'}")
            current.restart_and_check()
            if moment:
                break
        assert moment, f"no kill landed in the {phase}"
