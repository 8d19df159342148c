"""A conversation that repeats its history in each turn, through the server."""

import base64
import json
import random

import pytest
from PIL import Image

from greenroom.core.json import jsontext
from tests.support.fake_agent import HANG, Play, delta, says
from tests.support.large_texts import prose, readable, stored_bytes
from tests.support.processes import eventually
from tests.support.sample_files import saved
from tests.support.uploads import attach, conversation_with

SECRET = "hunter2hunter2"


def test_repeats_are_stored_once_and_an_erased_file_leaves_every_piece(
    start_server, any_database, fake_agent, tmp_path
):
    where = any_database.get("GREENROOM_DATABASE_URL") or tmp_path / "home" / "greenroom.db"
    agent, server = fake_agent(says("Noted.")), start_server(env=any_database)
    chat = conversation_with(server, agent, system_prompt=prose(50_000), headers={"X-Api-Key": SECRET})
    photo = saved(Image.frombytes("L", (400, 400), random.Random(1).randbytes(160_000)))
    notes = f"{prose(20_000, 1)} zebrafinch {prose(20_000, 2)}"
    files = [attach(server, chat, "photo.png", photo), attach(server, chat, "notes.txt", notes.encode())]
    said = [server.say(chat, f"{prose(10_000, 10 + n)} kingfisher{n}") for n in range(10)]

    def wire(turn):
        return server.get(f"/turns/{turn['id']}/wire")["items"][-1]["request_body"]

    assert [wire(turn).encode() for turn in said] == [request.body for request in agent.posts]
    assert [turn["steps"][1]["request"] for turn in server.get(f"/conversations/{chat}")["turns"]] == [
        request.json for request in agent.posts
    ]
    step = said[4]["steps"][1]
    assert server.get(f"/turns/{said[4]['id']}/steps/{step['id']}") == step
    assert jsontext.dumps(step["request"]) in server.api.get(f"/turns/{said[4]['id']}/events").text
    assert sum(len(request.body) for request in agent.posts) > 3_500_000  # and each is kept three times
    assert stored_bytes(where) < 1_500_000
    [hit] = server.get("/conversations", q="zebrafinch")["items"]
    assert hit["passages"][0]["turn_id"] == said[0]["id"]

    server.say(chat, f"{prose(10_000, 3)} {SECRET} {prose(10_000, 4)}")
    traces = (b"zebrafinch", base64.b64encode(photo)[100_000:100_040])
    assert [trace in readable(where) for trace in (*traces, SECRET.encode())] == [True, True, False]
    for file in files:
        server.call("DELETE", f"/attachments/{file['id']}")

    assert not any(trace in readable(where) for trace in traces)
    assert all(word in wire(said[-1]) for word in ("[erased]", "kingfisher0", "kingfisher9"))
    assert server.api.get(f"/conversations/{chat}/export").json()["turns"][9]["input"] == said[9]["input"]
    assert server.say(chat, "More")["status"] == "completed"
    assert SECRET.encode() in agent.posts[-1].body
    server.call("DELETE", f"/conversations/{chat}")
    assert b"kingfisher" not in readable(where)


@pytest.mark.slow
def test_an_export_with_many_repeats_shares_them_and_imports_whole(shared_server, fake_agent):
    server, prompt = shared_server, "a plain word " * 70_000
    chat = conversation_with(server, fake_agent(says(prose(10_000, 1))), system_prompt=prompt)
    for number in range(6):
        server.say(chat, f"Message {number}")

    def whole(conversation):
        turns = server.get(f"/conversations/{conversation}")["turns"]
        return [(turn["agent"], turn["steps"], server.get(f"/turns/{turn['id']}/wire")) for turn in turns]

    def refusal(change):
        export = json.loads(text)
        change(export["turns"][-1]["steps"][1]["shared"])
        return server.api.post("/conversations/import", files={"file": json.dumps(export)}).json()["detail"]

    text = server.api.get(f"/conversations/{chat}/export").text
    copy = server.api.post("/conversations/import", files={"file": text}).json()["id"]

    assert (json.loads(text)["version"], len(text) < 13_000_000) == (2, True)
    assert whole(copy) == whole(chat)
    assert "is missing" in refusal(lambda shared: shared["request"].append([10**6, 10**12]))
    assert "larger than all its pieces" in refusal(lambda shared: shared["request"].extend([[0, 9]] * 1000))
    assert "do not join into JSON" in refusal(lambda shared: shared["request"].pop())
    assert "cannot be shared" in refusal(lambda shared: shared.update(name=[]))


@pytest.mark.slow
def test_a_viewer_that_comes_late_gets_the_large_events_that_a_running_turn_has_let_go(shared_server, fake_agent):
    server, prompt = shared_server, prose(20_000)
    chat = conversation_with(server, fake_agent(Play([delta("So far"), HANG])), system_prompt=prompt)
    turn = server.say(chat, "Go", wait=False)
    eventually(lambda: "So far" in server.api.get(f"/turns/{turn['id']}/wire").text)

    ids, events = [], ""
    with server.api.stream("GET", f"/turns/{turn['id']}/events") as response:
        for line in response.iter_lines():
            ids += [int(line[4:])] if line.startswith("id: ") else []
            events += line
            if "text_appended" in line:
                server.post(f"/turns/{turn['id']}/cancel")

    assert ids == list(range(1, len(ids) + 1))
    assert (jsontext.dumps(prompt) in events, "turn_ended" in events) == (True, True)
