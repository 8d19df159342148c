"""What a release stored, and what it offered, still works. The files in fixtures/released are never edited.

The export, the test file and the recording there are opened beside the other tests of their formats.
"""

import gzip
import json
import shutil
from pathlib import Path

from greenroom.server.app import describe_app
from greenroom.workspace.targets import local_target
from greenroom.workspace.workspace import Workspace

RELEASED = Path(__file__).with_name("fixtures") / "released"


def test_a_version_1_config_with_every_setting_reads(project, monkeypatch):
    shutil.copy(RELEASED / "config-1.yaml", project / "greenroom.yaml")
    monkeypatch.setenv("WEATHER_TOKEN", "token-1")
    monkeypatch.setenv("LITELLM_KEY", "key-1")

    weather, draft = (local_target(Workspace(project), name).agent for name in ("weather", "draft"))

    assert (weather.headers, weather.limits.idle_timeout_s, weather.limits.reply_bytes) == (
        {"Authorization": "Bearer token-1"},
        5,
        1_000_000,
    )
    assert (draft.url, draft.model, draft.tools[0].name) == ("http://localhost:4000/v1", "gpt-4o-mini", "get_weather")


def test_a_revision_1_database_opens_whole(start_server, tmp_path, project, monkeypatch):
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "greenroom.db").write_bytes(gzip.decompress((RELEASED / "database-1.sqlite.gz").read_bytes()))
    monkeypatch.setenv("GREENROOM_SECRET_KEY", "key-of-the-fixture")
    server = start_server()

    weather, paused, edited = server.get("/conversations/first")["turns"]

    assert [(call["name"], call["result"]) for call in weather["tool_calls"]] == [("get_weather", {"temp_c": 18})]
    assert weather["steps"][1]["request"]["messages"][1]["content"].startswith("What is the weather?")
    assert (paused["status"], edited["parent_id"], edited["error"]["kind"]) == (
        "input_required",
        weather["id"],
        "agent",
    )
    assert "turn_ended" in server.api.get(f"/turns/{weather['id']}/events").text
    assert [found["id"] for found in server.get("/conversations", q="heron")["items"]] == ["first"]
    assert [file["name"] for file in server.get("/conversations/first/attachments")["items"]] == ["notes.txt"]
    assert server.say("first", "yes", parent_id=paused["id"])["text"] == "Deleted."
    saved = local_target(Workspace(project), "saved").agent
    assert saved.headers == {"X-Api-Key": "sealed-header", "Authorization": "Bearer sealed-token"}


def test_the_public_routes_are_still_there_and_need_nothing_new():
    released = json.loads((RELEASED / "routes-1.json").read_text())
    document = describe_app().openapi()

    def required_fields(route):
        method, path = route.split()
        body = document["paths"][f"/api/v1{path}"][method.lower()].get("requestBody", {})
        schemas = [each["schema"] for each in body.get("content", {}).values()]
        named = document["components"]["schemas"]
        schemas = [named[each["$ref"].rpartition("/")[2]] if "$ref" in each else each for each in schemas]
        return {name for each in schemas for name in each.get("required", [])}

    assert {route: required_fields(route) - set(fields) for route, fields in released["routes"].items()} == {
        route: set() for route in released["routes"]
    }
    assert set(released["turn"]) <= document["components"]["schemas"]["Turn"]["properties"].keys()
