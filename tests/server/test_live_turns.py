"""A running turn belongs to the server: viewers come and go, and nothing is lost or doubled."""

import json
import threading

from websockets.sync.client import connect

from tests.support.fake_agent import HANG, says
from tests.support.processes import TOKEN, eventually


def start_turn(server, agent, name="bot"):
    conversation = server.conversation(server.add_agent(name, url=f"{agent.url}/v1", protocol="openai"))
    return server.say(conversation, "Tell me a story", wait=False)


def events(server, turn, after=None):
    headers = {} if after is None else {"Last-Event-ID": str(after)}
    with server.api.stream("GET", f"/turns/{turn['id']}/events", headers=headers) as response:
        assert response.headers["x-accel-buffering"] == "no"
        for line in response.iter_lines():
            if line.startswith("id: "):
                number = int(line[4:])
            elif line.startswith("data: "):
                yield number, json.loads(line[6:])


def text_of(numbered):
    return "".join(event["text"] for _, event in numbered if event["type"] == "text_appended")


def wait_for_text(server, turn, text):
    eventually(lambda: server.get(f"/turns/{turn['id']}")["text"] == text)


def test_resuming_after_the_last_event_id_loses_and_doubles_nothing(server, fake_agent):
    go_on = threading.Event()
    turn = start_turn(server, fake_agent(says("Once ", go_on, "upon ", 0.05, "a time.")))
    before = []
    for numbered in events(server, turn):
        before.append(numbered)
        if text_of(before):
            break
    go_on.set()

    after = list(events(server, turn, before[-1][0]))

    assert (text_of(before), text_of(after)) == ("Once ", "upon a time.")
    assert [number for number, _ in before + after] == list(range(1, after[-1][0] + 1))
    assert after[-1][1]["status"] == "completed"
    assert list(events(server, turn)) == before + after
    assert list(events(server, turn, after[-1][0])) == []


def test_a_tab_that_joins_in_mid_stream_gets_the_turn_whole_and_then_the_rest(server, fake_agent):
    go_on = threading.Event()
    turn = start_turn(server, fake_agent(says("Once ", go_on, "upon a time.")))
    wait_for_text(server, turn, "Once ")

    with connect(
        f"ws://127.0.0.1:{server.port}/api/v1/live", additional_headers={"Authorization": f"Bearer {TOKEN}"}
    ) as tab:
        tab.send(json.dumps({"type": "subscribe", "conversation_id": turn["conversation_id"]}))
        assert json.loads(tab.recv())["type"] == "subscribed"
        joined = json.loads(tab.recv())["turn"]
        go_on.set()
        rest = []
        while (message := json.loads(tab.recv()))["type"] != "turn":
            rest += [(each["id"], each["event"]) for each in message.get("events", [])]

    assert (joined["text"], text_of(rest), message["turn"]["text"]) == ("Once ", "upon a time.", "Once upon a time.")
    assert rest[0][0] == joined["last_event_id"] + 1


def test_stop_hangs_up_on_the_agent_and_keeps_the_text(server, fake_agent):
    agent = fake_agent(says("Once ", HANG))
    turn = start_turn(server, agent)
    wait_for_text(server, turn, "Once ")
    busy = server.api.post(f"/conversations/{turn['conversation_id']}/turns", json={"text": "Another"})

    stopped = server.post(f"/turns/{turn['id']}/cancel")

    assert busy.status_code == 409
    assert (stopped["status"], stopped["text"], stopped["error"]) == ("cancelled", "Once ", None)
    assert agent.hung_up.wait(10)


def test_after_a_kill_the_next_start_shows_the_message_and_the_text_as_failed(start_server, fake_agent):
    first, onlooker = start_server(), start_server()
    turn = start_turn(first, fake_agent(says("Once ", "upon ", HANG)))
    wait_for_text(onlooker, turn, "Once upon ")
    onlooker.stop()

    first.kill()
    (found,) = start_server().get(f"/conversations/{turn['conversation_id']}")["turns"]

    assert (found["input"], found["text"]) == ({"text": "Tell me a story"}, "Once upon ")
    assert (found["status"], found["error"]["kind"]) == ("failed", "interrupted")


def test_two_servers_on_one_data_folder_leave_each_others_turns_alone(start_server, fake_agent):
    go_on = threading.Event()
    first = start_server()
    finishing = start_turn(first, fake_agent(says("Once ", go_on, "more.")))
    hanging = start_turn(first, fake_agent(says("Once ", HANG)), "other")

    second = start_server()
    assert second.get(f"/turns/{finishing['id']}")["status"] == "running"
    go_on.set()

    assert text_of(events(second, finishing)) == "Once more."
    assert second.get(f"/turns/{finishing['id']}")["status"] == "completed"
    second.post(f"/turns/{hanging['id']}/cancel")
    eventually(lambda: first.get(f"/turns/{hanging['id']}")["status"] == "cancelled")


def test_a_server_that_is_told_to_stop_ends_its_turns_first(start_server, fake_agent):
    first = start_server()
    turn = start_turn(first, fake_agent(says("Once ", HANG)))
    wait_for_text(first, turn, "Once ")

    first.stop()
    found = start_server().get(f"/turns/{turn['id']}")

    assert (found["status"], found["text"]) == ("failed", "Once ")
    assert found["latency_ms"] is not None


def test_deleting_a_conversation_stops_its_turn(server, fake_agent):
    agent = fake_agent(says("Once ", HANG))
    turn = start_turn(server, agent)
    wait_for_text(server, turn, "Once ")

    server.call("DELETE", f"/conversations/{turn['conversation_id']}")

    assert agent.hung_up.wait(10)
    assert server.api.get(f"/turns/{turn['id']}").status_code == 404
