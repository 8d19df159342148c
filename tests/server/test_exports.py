import json
from pathlib import Path

import httpx
import pytest

from tests.support.fake_agent import HANG, Play, calls, delta, says
from tests.support.processes import eventually
from tests.support.uploads import attach, conversation_with, files_of, found

VERSION_1 = Path(__file__).parents[1] / "fixtures" / "released" / "export-1.json"


def exported(server, conversation_id, format="json", **query):
    response = server.api.get(f"/conversations/{conversation_id}/export", params={"format": format, **query})
    assert response.status_code == 200, response.text
    return response


def imported(server, text):
    return server.api.post("/conversations/import", files={"file": ("chat.json", text)})


def tree(server, conversation_id):
    turns = server.get(f"/conversations/{conversation_id}")["turns"]
    said = {turn["id"]: turn["input"]["text"] for turn in turns}
    return [(said.get(turn["parent_id"]), turn["input"]["text"], turn["text"]) for turn in turns]


def test_an_edit_sends_nothing_of_the_abandoned_branch_and_both_survive(start_server, any_database, fake_agent):
    agent = fake_agent(lambda request: says(f"Reply {len(agent.posts)}"))
    server = start_server(env=any_database)
    chat = conversation_with(server, agent)
    first = server.say(chat, "Hello")
    attach(server, chat, "own.txt", b"of the edited message")
    server.say(chat, "Go to Paris")
    attach(server, chat, "later.txt", b"of the abandoned branch")
    server.say(chat, "Book the Louvre")

    server.say(chat, "Go to Rome", parent_id=first["id"])

    rome = ["Hello", "Reply 1", 'Go to Rome\n\n<document name="own.txt">\nof the edited message\n</document>']
    assert [message["content"] for message in agent.posts[-1].json["messages"]] == rome
    both = [
        (None, "Hello", "Reply 1"),
        ("Hello", "Go to Paris", "Reply 2"),
        ("Go to Paris", "Book the Louvre", "Reply 3"),
        ("Hello", "Go to Rome", "Reply 4"),
    ]
    server.stop()
    server = start_server(env=any_database)
    assert tree(server, chat) == both

    copy = imported(server, exported(server, chat).text).json()["id"]
    server.call("DELETE", f"/conversations/{chat}")
    assert tree(server, copy) == both
    assert found(server, "louvre abandoned") == [copy]
    server.say(copy, "And then?")
    assert [message["content"] for message in agent.posts[-1].json["messages"]] == [*rome, "Reply 4", "And then?"]


@pytest.mark.xdist_group("adk")
def test_an_agent_that_holds_the_history_never_sees_the_abandoned_branch(shared_server, real_agent):
    server, url = shared_server, real_agent("adk")
    chat = server.conversation(server.add_agent("holder", url=url, protocol="adk", user="branches"))
    first = server.say(chat, "hello")
    paris = server.say(chat, "What is the weather in Paris?")
    rome = server.say(chat, "What is the weather in Rome?", parent_id=first["id"])
    copy = imported(server, exported(server, chat).text).json()["id"]
    last = server.say(copy, "thank you")

    def held(turn):
        address = f"{url}/apps/reference/users/branches/sessions/{turn['session']['id']}"
        events = httpx.get(address, trust_env=False).json()["events"]
        return [event["content"]["parts"][0]["text"] for event in events if event["author"] == "user"]

    assert (rome["status"], last["status"]) == ("completed", "completed")
    assert held(paris) == ["hello", "What is the weather in Paris?"]
    assert held(last) == ["hello", "What is the weather in Rome?", "thank you"]
    assert held(rome) == ["hello", "What is the weather in Rome?"], "the original's session is left as it was"
    assert server.say(copy, "goodbye")["session"]["id"] == last["session"]["id"]
    assert tree(server, copy)[:3] == tree(server, chat)


def test_an_import_gives_back_what_was_exported(shared_server, fake_agent):
    agent = fake_agent(calls(("lookup", {"id": 9007199254740993})), says("Found\0it"))
    chat = conversation_with(shared_server, agent, headers={"Authorization": "Bearer hunter2hunter2"})
    removed = attach(shared_server, chat, "notes.txt", "Café".encode("cp1252"))
    shared_server.call("PATCH", f"/attachments/{removed['id']}", {"in_context": False, "text": "Reviewed"})
    shared_server.say(chat, "Look it up", mocks={"lookup": {"result": 1}})
    before = exported(shared_server, chat).text
    shared_server.call("DELETE", f"/conversations/{chat}")

    shared_server.post("/conversations/import", json.loads(before))

    def lasting(text):
        archive = json.loads(text)
        del archive["conversation"]["updated_at"], archive["turns"][0]["trace_id"]
        return archive

    assert lasting(exported(shared_server, chat).text) == lasting(before)
    assert lasting(before)["turns"][0]["tool_calls"][0]["arguments"] == {"id": 9007199254740993}
    assert "hunter2" not in before


def test_a_file_of_the_first_version_still_imports(shared_server):
    chat = imported(shared_server, VERSION_1.read_text(encoding="utf-8").encode("utf-16")).json()

    assert tree(shared_server, chat["id"]) == [(None, "Read this", "It says heron."), (None, "Hello", "Hello.")]
    assert [(file["name"], file["media_type"]) for file in files_of(shared_server, chat["id"])] == [
        ("notes.txt", "text/plain")
    ]
    assert shared_server.say(chat["id"], "Show me some code")["status"] == "completed"


def test_a_turn_that_was_running_imports_as_interrupted(shared_server, fake_agent):
    chat = conversation_with(shared_server, fake_agent(Play([delta("So far"), HANG])))
    running = shared_server.say(chat, "Go", wait=False)
    eventually(lambda: shared_server.get(f"/turns/{running['id']}")["text"])

    copy = imported(shared_server, exported(shared_server, chat).text).json()
    shared_server.post(f"/turns/{running['id']}/cancel")

    [turn] = shared_server.get(f"/conversations/{copy['id']}")["turns"]
    assert (turn["status"], turn["error"]["kind"], turn["text"]) == ("failed", "interrupted", "So far")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"files": [\n', '"files": \n', "not whole JSON"),
        ("greenroom.conversation", "other", "not a conversation that Greenroom exported"),
        ('"version": 1', '"version": 3', "Upgrade Greenroom"),
        ('"overrides": {}', '"overrides": {"python": "os:system"}', 'unknown key "python"'),
        ('"parent_id": null', '"parent_id": "turn-2"', "follows one that does not come before it"),
        ("turn-2", "turn-1", "an id is used twice"),
        ('"status": "completed"', '"status": "fine"', "turns.0.status must be"),
        ("2026-01-05T10:00:01.000000Z", "soon", "not in ISO 8601"),
        ("aGVyb24=", "***", "not base64"),
        ("aGVyb24=", "iVBORw0KGgo=", "truncated or damaged image"),
    ],
)
def test_a_bad_export_is_refused_with_its_cause_and_adds_nothing(shared_server, old, new, cause):
    before = found(shared_server, "")

    response = imported(shared_server, VERSION_1.read_text(encoding="utf-8").replace(old, new))

    assert response.status_code == 422
    assert cause in response.json()["detail"]
    assert found(shared_server, "") == before


def test_markdown_shows_one_branch_as_it_was_typed_and_answered(shared_server, fake_agent):
    agent = fake_agent(calls(("get_weather", {"city": "```"})), says("<think>Warm.</think>", "It is:\n```\n18"))
    chat = shared_server.conversation(shared_server.add_agent("weather", url=agent.url, protocol="openai"))
    first = shared_server.say(chat, "Is <b>2*3</b> hot?", mocks={"get_weather": {"result": "18 C"}})
    shared_server.say(chat, "Another branch", parent_id=None)

    response = exported(shared_server, chat, "markdown", up_to=first["id"])

    blocks = response.text.split("\n\n")
    assert blocks[2:-2] == [
        "## User",
        "Is \\<b>2\\*3\\</b> hot?",
        "## weather",
        "**Tool call:** get_weather",
        '````json\n{"city": "```"}\n````',
        "Result (mocked):",
        "```\n18 C\n```",
        "> **Reasoning**\n>\n> Warm.",
        "It is:\n```\n18\n```",
    ]
    assert blocks[-1] == "*Not shown: 1 other turn. The JSON export has every branch.*\n"
    assert 'filename="is-b-2-3-b-hot.md"' in response.headers["content-disposition"]
    assert "send_user_message: Another branch" in exported(shared_server, chat, "test").text
