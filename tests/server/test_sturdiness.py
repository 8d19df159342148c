import resource
import socket
import sqlite3
import threading
from contextlib import closing

from tests.support.fake_agent import END, Play, delta, says
from tests.support.processes import TOKEN, eventually


def test_a_viewer_that_stops_reading_holds_up_no_one(server, fake_agent):
    go_on = threading.Event()
    agent = fake_agent(Play([go_on, *[delta("x" * 100_000)] * 150, END]))
    agent_id = server.add_agent(url=agent.url, protocol="openai", limits={"reply_bytes": 20_000_000})
    turn = server.say(server.conversation(agent_id), "Hi", wait=False)
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", server.port))
        headers = f"Host: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
        request = f"GET /api/v1/turns/{turn['id']}/events HTTP/1.1\r\n{headers}\r\n"
        stalled.sendall(request.encode())
        assert stalled.recv(12) == b"HTTP/1.1 200"

        go_on.set()
        events = server.api.get(f"/turns/{turn['id']}/events").text

        assert '"status":"completed"' in events[-200:]
        assert server.say(server.conversation(), "What is the weather?")["status"] == "completed"


def test_a_full_disk_gives_a_clear_error_and_damages_nothing(server, fake_agent, tmp_path):
    def set_room(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    go_on = threading.Event()
    agent_id = server.add_agent(url=fake_agent(says("Before. ", go_on, "After.")).url, protocol="openai")
    idle, busy = server.conversation(), server.conversation(agent_id)
    turn = server.say(busy, "Hi", wait=False)

    set_room(1)
    refused = server.api.post(f"/conversations/{idle}/turns", json={"text": "Hi"})
    go_on.set()
    unsaved = eventually(lambda: (found := server.get(f"/turns/{turn['id']}"))["status"] != "running" and found)
    set_room(resource.RLIM_INFINITY)

    assert (refused.status_code, "Free some space" in refused.json()["detail"]) == (503, True)
    assert (unsaved["text"], unsaved["error"]["kind"]) == ("Before. After.", "storage")
    eventually(lambda: server.api.post(f"/conversations/{busy}/turns?wait=true", json={"text": "Again"}).is_success)
    assert [each["text"] for each in server.get(f"/conversations/{busy}")["turns"]] == ["Before. After."] * 2
    with closing(sqlite3.connect(tmp_path / "home" / "greenroom.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
