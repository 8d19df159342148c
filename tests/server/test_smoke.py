import json

from websockets.sync.client import connect

from tests.support.processes import TOKEN


def test_a_tab_gets_a_running_turn_whole_then_its_events_then_its_end(server):
    conversation = server.conversation()
    with connect(
        f"ws://127.0.0.1:{server.port}/api/v1/live", additional_headers={"Authorization": f"Bearer {TOKEN}"}
    ) as tab:
        tab.send(json.dumps({"type": "subscribe", "conversation_id": conversation}))
        assert json.loads(tab.recv())["type"] == "subscribed"
        turn = server.say(conversation, "Plan a day", wait=False)
        messages = []
        while not messages or messages[-1].get("turn", {}).get("status") != "completed":
            messages.append(json.loads(tab.recv()))

    first, last = [message["turn"] for message in messages if message["type"] == "turn"]
    ids = [event["id"] for message in messages if message["type"] == "events" for event in message["events"]]
    assert ids == list(range(first["last_event_id"] + 1, last["last_event_id"] + 1))
    assert last["text"] == server.get(f"/turns/{turn['id']}")["text"]
    assert server.get("/openapi.json")["paths"]
    assert server.get("/agents")["items"] and server.get("/conversations")["items"] and server.get("/project")
    a = server.add_agent(url="localhost:9", headers={"Authorization": "Bearer hunter2hunter2"})
    assert "hunter2" not in str(server.call("PATCH", f"/agents/{a}", {"body": {"a": 1}}))
    assert server.get("/agents/demo/status")["detection"]
    assert server.api.get(f"/turns/{turn['id']}/events").text.count("id: ") >= last["last_event_id"]
