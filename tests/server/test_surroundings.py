"""The server among what surrounds it: proxies, editors, other processes and the Windows registry."""

import mimetypes
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

from greenroom.server import pages
from tests.fuzz.mutation import strictly_read
from tests.support import processes
from tests.support.fake_agent import Play, says

QUICK_HEARTBEAT = """
import sys
from greenroom.cli import main
from greenroom.server.live import event_stream
event_stream._HEARTBEAT_S = 0.05
sys.exit(main())
"""


def test_an_event_stream_is_marked_unbuffered_is_not_compressed_and_has_heartbeats(
    start_server, fake_agent, monkeypatch
):
    monkeypatch.setattr(processes, "GREENROOM", [sys.executable, "-c", QUICK_HEARTBEAT])
    server, go_on = start_server(), threading.Event()
    agent_id = server.add_agent(url=fake_agent(says("x" * 5000, go_on, "The end")).url, protocol="openai")
    turn = server.say(server.conversation(agent_id), "Hello", wait=False)

    with server.api.stream("GET", f"/turns/{turn['id']}/events", headers={"Accept-Encoding": "gzip"}) as response:
        lines = response.iter_lines()
        assert any(line.startswith(":") for line in lines)
        go_on.set()
        assert any("The end" in line for line in lines)

    assert (response.headers["cache-control"], response.headers["x-accel-buffering"]) == (
        "no-cache, no-transform",
        "no",
    )
    assert "content-encoding" not in response.headers


def test_a_config_saved_by_rename_applies_and_half_of_one_does_not(server, project):
    def save(text):
        (project / "draft").write_text(text)
        (project / "draft").replace(project / "greenroom.yaml")
        return server.get("/agents/bot")["model"]

    text = 'agents:\n  bot: {url: "http://agent.invalid", model: first}\n'

    assert [save(text), save(text.replace("first", "other")), save(text[:30])] == ["first", "other", "other"]


def test_a_write_waits_for_another_processes_and_none_is_held_while_an_agent_thinks(server, fake_agent, cli, tmp_path):
    go_on = threading.Event()
    agent = fake_agent(says("Thinking", go_on))
    running = server.say(server.conversation(server.add_agent(url=agent.url, protocol="openai")), "Hello", wait=False)
    processes.eventually(lambda: agent.posts)

    assert cli("secret", "set", "KEY", input="key-123456").returncode == 0
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(tmp_path / "home/greenroom.db", timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        writing = pool.submit(server.conversation)
        assert not wait([writing], timeout=0.5).done
        assert server.get(f"/turns/{running['id']}")["status"] == "running"
        other.rollback()
        assert writing.result()
    go_on.set()


def test_nan_and_infinity_never_leave_bare(server, fake_agent):
    reply = '{"output": "Hi", "history": [{"name": "f", "args": {"a": NaN}, "result": [-Infinity, 1e999]}]}'
    agent = fake_agent(Play([reply], headers={"Content-Type": "application/json"}))
    chat = server.conversation(server.add_agent(url=agent.url, protocol="rest", preset="invoke"))
    turn = server.say(chat, "Hello")

    paths = [f"/conversations/{chat}", f"/conversations/{chat}/export", f"/turns/{turn['id']}/wire"]
    events = [line[6:] for line in server.api.get(f"/turns/{turn['id']}/events").iter_lines() if line[:6] == "data: "]
    for text in (*(server.api.get(path).raise_for_status().text for path in paths), *events):
        strictly_read(text)
    [call] = turn["tool_calls"]
    assert (call["arguments"], call["result"]) == ({"a": "NaN"}, ["-Infinity", "Infinity"])


async def test_a_script_keeps_its_type_where_the_registry_calls_it_text(tmp_path, monkeypatch):
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets" / "a.js").touch()
    monkeypatch.setattr(pages, "STATIC", tmp_path)
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")

    assert (mimetypes.guess_type("a.js")[0], (await pages.asset("a.js")).media_type) == (
        "text/plain",
        "text/javascript",
    )
