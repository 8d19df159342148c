"""A full disk gives a clear error and damages nothing. A cap on the size of files stands in for one."""

import resource
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import pytest

from greenroom.core.turn.recorded_call import RecordedCall
from greenroom.tracing.replay.recording import Recording
from tests.support.fake_agent import says
from tests.support.large_texts import prose
from tests.support.processes import GREENROOM, eventually
from tests.support.uploads import attach, files_of, upload

TEST = "agent: demo\nsteps: [send_user_message: Hi]\n"
ADVICE = "Free some space, then retry."


@contextmanager
def no_room(process_id):
    resource.prlimit(process_id, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    try:
        yield
    finally:
        resource.prlimit(process_id, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)


def without_room(folder, *command, room=1):
    def cap():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    return subprocess.run(command, cwd=folder, preexec_fn=cap, input="new-secret", capture_output=True, text=True)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def is_whole(database_file):
    with closing(sqlite3.connect(database_file)) as database:
        return database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.own_process
def test_a_running_turn_is_kept_until_it_can_be_saved(server, fake_agent, tmp_path):
    go_on, long = threading.Event(), f"{prose(30_000)}."
    agent_id = server.add_agent(url=fake_agent(says("Before. ", go_on, long)).url, protocol="openai")
    idle, busy = server.conversation(), server.conversation(agent_id)
    turn = server.say(busy, "Hi", wait=False)

    with no_room(server.process.pid):
        refused = server.api.post(f"/conversations/{idle}/turns", json={"text": "Hi"})
        go_on.set()
        unsaved = eventually(lambda: (found := server.get(f"/turns/{turn['id']}"))["status"] != "running" and found)

    assert (refused.status_code, ADVICE in refused.json()["detail"]) == (503, True)
    assert (unsaved["text"], unsaved["error"]["kind"]) == (f"Before. {long}", "storage")
    eventually(lambda: server.api.post(f"/conversations/{busy}/turns?wait=true", json={"text": "Again"}).is_success)
    assert [each["text"] for each in server.get(f"/conversations/{busy}")["turns"]] == [f"Before. {long}"] * 2
    assert server.get(f"/turns/{turn['id']}/wire")["items"][-1]["frames"][-1]["data"].strip().endswith("[DONE]")
    assert is_whole(tmp_path / "home" / "greenroom.db")


def test_each_write_of_the_server_is_refused_and_works_again_afterwards(start_server, project, tmp_path):
    (project / "greenroom.yaml").write_text("# Ours\nuploads: true\n")
    (project / "old.greenroom.yaml").write_text(TEST)
    server, files = start_server(), contents(project)
    chat, api = server.conversation(), server.api
    sent = attach(server, chat, "sent.txt", prose(30_000).encode())
    server.say(chat, "Hi")
    attached = files_of(server, chat)
    archive = api.get(f"/conversations/{chat}/export").content
    edit = {"path": "old.greenroom.yaml", "text": f"name: Edited\n{TEST}"}
    edit["revision"] = server.get(f"/tests/file?path={edit['path']}")["revision"]
    writes = {
        "upload": lambda: upload(server, chat, "notes.txt", b"A note. " * 150_000),
        "erasure": lambda: api.delete(f"/attachments/{sent['id']}"),
        "import": lambda: api.post("/conversations/import", files={"file": archive}),
        "settings": lambda: api.patch("/settings", json={"retention_days": 30}),
        "edited test": lambda: api.put("/tests/file", json=edit),
        "new test": lambda: api.put("/tests/file", json={"path": "new.greenroom.yaml", "text": TEST}),
        "agent with a secret": lambda: api.post("/agents", json={"name": "a", "url": "a", "headers": {"Key": "b"}}),
        "test run": lambda: api.post("/test-runs?wait=true", json={}),
    }

    with no_room(server.process.pid):
        refusals = {name: write().json()["detail"] for name, write in writes.items()}
        assert api.get(f"/conversations/{chat}/export").content == archive

    assert {name: message for name, message in refusals.items() if ADVICE not in message} == {}
    assert (contents(project), files_of(server, chat), len(server.get("/conversations")["items"])) == (
        files,
        attached,
        1,
    )
    assert [name for name, write in writes.items() if not write().is_success] == []
    assert is_whole(tmp_path / "home" / "greenroom.db")


@pytest.mark.parametrize("has_key", [False, True], ids=["the first", "another"])
def test_a_secret_is_not_half_stored(has_key, cli, project, tmp_path):
    cli("secret", "set" if has_key else "list", *["OLD"] * has_key, input="old-secret").check_returncode()
    home = tmp_path / "home"
    before = contents(home)

    # An open reader has made the files that SQLite needs even for reading.
    with closing(sqlite3.connect(home / "greenroom.db")) as reader:
        reader.execute("SELECT * FROM sqlite_master")
        refused = without_room(project, *GREENROOM, "secret", "set", "NEW")

    assert (refused.returncode, refused.stderr.strip().endswith(ADVICE)) == (2, True), refused.stderr
    assert contents(home) == before


@pytest.mark.slow
def test_the_old_report_stays_whole(project):
    (project / "a.greenroom.yaml").write_text(TEST)
    (project / "report.html").write_text("The last report.")
    before = contents(project)

    refused = without_room(project, *GREENROOM, "test", "--html", "report.html", room=500)

    assert (refused.returncode, refused.stderr.strip().endswith(ADVICE)) == (2, True), refused.stderr
    assert (refused.stdout, contents(project)) == ("", before)


@pytest.mark.slow
def test_a_report_that_does_not_fit_leaves_the_one_from_the_start_of_the_run_whole(project, cli):
    (project / "a.greenroom.yaml").write_text(TEST)
    cli("test", "--html", "report.html")
    room = (project / "report.html").stat().st_size - 100

    refused = without_room(project, *GREENROOM, "test", "--html", "report.html", room=room)

    assert (refused.returncode, refused.stderr.strip().endswith(ADVICE)) == (2, True), refused.stderr
    assert ("1 passed" in refused.stdout, sorted(contents(project))) == (True, ["a.greenroom.yaml", "report.html"])
    left = (project / "report.html").read_text()
    assert ("stopped before its end" in left, left.strip().endswith("</html>")) == (True, True)


def test_the_old_recording_stays_whole(project):
    Recording([RecordedCall("openai", "POST /chat/completions", body="Old")]).save(project / "a.recording.json")
    before = contents(project)
    saving = (
        "from pathlib import Path; from greenroom.tracing.replay.recording import Recording;"
        "Recording().save(Path('a.recording.json'))"
    )

    refused = without_room(project, sys.executable, "-c", saving)

    assert refused.stderr.strip().endswith(f"The file is as it was. {ADVICE}")
    assert contents(project) == before


@pytest.mark.slow
def test_a_first_start_says_what_is_wrong(project):
    refused = without_room(project, *GREENROOM, "--no-browser", "--port", "0")

    assert (refused.returncode, refused.stderr.strip().endswith(ADVICE)) == (2, True), refused.stderr
