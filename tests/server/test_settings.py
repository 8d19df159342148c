import sqlite3
from contextlib import closing

from tests.support.processes import eventually
from tests.support.uploads import attach, found, upload


def test_settings_are_written_in_place_and_apply_at_once(start_server, project):
    config = project / "greenroom.yaml"
    config.write_text("# Our agents\nlimits:\n  mock_rounds: 3  # enough\n  reply_bytes: 900\n")
    server = start_server()

    changes = {"uploads": False, "limits": {"idle_timeout_s": 120, "reply_bytes": None}}
    settings = server.call("PATCH", "/settings", changes)

    assert (
        config.read_text()
        == "# Our agents\nlimits:\n  mock_rounds: 3  # enough\n  idle_timeout_s: 120\nuploads: false\n"
    )
    fields = {field["key"]: (field["type"], field["default"], field["value"]) for field in settings["fields"]}
    assert fields["limits.idle_timeout_s"] == ("number", 60, 120)
    assert fields["limits.reply_bytes"] == ("integer", 2_000_000, 2_000_000)
    assert fields["retention_days"] == ("integer", None, None)
    assert "switched off" in upload(server, server.conversation(), "a.txt", b"a").json()["detail"]

    written = config.read_text()
    for wrong, cause in [
        ({"uploads": True, "limits": {"attachments": 0}}, "limits.attachments must be greater than 0"),
        ({"limits": {"mock_round": 1}}, 'Did you mean "mock_rounds"?'),
        ({"retention_days": -1}, "retention_days must be greater than 0"),
        ({"agents": {}}, 'unknown key "agents"'),
    ]:
        assert cause in server.api.patch("/settings", json=wrong).json()["detail"]
    assert config.read_text() == written


def test_retention_deletes_old_conversations_with_their_files_and_by_default_keeps_all(start_server, project, tmp_path):
    server = start_server()
    old, recent = server.conversation(), server.conversation()
    file = attach(server, old, "notes.txt", b"heron")
    server.stop()
    with closing(sqlite3.connect(tmp_path / "home" / "greenroom.db")) as database, database:
        for conversation_id, age in ((old, "-31 days"), (recent, "-29 days")):
            database.execute(
                "UPDATE conversations SET updated_at = strftime('%Y-%m-%dT%H:%M:%f000Z', 'now', ?) WHERE id = ?",
                (age, conversation_id),
            )

    server = start_server()
    assert found(server, "") == [recent, old]
    assert server.get("/conversations", since="2999-01-01T00:00:00+02:00")["items"] == []
    server.stop()
    (project / "greenroom.yaml").write_text("retention_days: 30")
    server = start_server()

    eventually(lambda: found(server, "") == [recent])
    assert found(server, "heron") == []
    assert server.api.get(f"/attachments/{file['id']}").status_code == 404
