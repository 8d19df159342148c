"""Two servers on one PostgreSQL database."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.fake_agent import HANG, says
from tests.support.postgres import postgres_env
from tests.support.processes import eventually
from tests.support.teams import Office, live_socket, signed_in


@pytest.fixture
def office(postgres_url):
    with closing(Office({**postgres_env(postgres_url), "GREENROOM_ALLOW_HOSTS": "127.0.0.1"})) as opened:
        yield opened


@pytest.fixture
def replicas(office, start_server, tmp_path):
    """Each has its own data folder, as on two machines."""
    token = office.token("admin", role="admin")
    homes = ({**office.env, "GREENROOM_HOME": str(tmp_path / name)} for name in "ab")
    return [signed_in(start_server(env=env), token) for env in homes]


def chat_with(replica, agent):
    return replica.conversation(replica.add_agent(agent.url, url=agent.url, protocol="openai"))


def wait_for_text(replica, turn, text):
    eventually(lambda: replica.get(f"/turns/{turn['id']}")["text"] == text)


def ended(replica, turn):
    return eventually(lambda: (now := replica.get(f"/turns/{turn['id']}"))["status"] != "running" and now, 60)


def test_a_turn_streams_from_and_is_stopped_by_the_other_replica(replicas, fake_agent):
    one, other = replicas
    go_on = threading.Event()
    agent = fake_agent(says("Hello", go_on, " there", HANG))
    chat = chat_with(one, agent)

    with live_socket(other, chat) as receive:
        assert receive()["type"] == "subscribed"
        turn = one.say(chat, "Hi", wait=False)
        while "notice" not in receive()["type"]:
            pass
        with other.api.stream("GET", f"/turns/{turn['id']}/events") as stream:
            events = (json.loads(line[6:]) for line in stream.iter_lines() if line.startswith("data: "))
            pieces = (event["text"] for event in events if event["type"] == "text_appended")
            assert next(pieces) == "Hello"
            go_on.set()
            assert next(pieces) == " there"
            other.post(f"/turns/{turn['id']}/cancel")
            assert [event["status"] for event in events if event["type"] == "turn_ended"] == ["cancelled"]
        while (last := receive().get("turn", {})).get("status", "running") == "running":
            pass

    assert (last["status"], last["text"]) == ("cancelled", "Hello there")
    assert agent.hung_up.wait(30)


def test_twenty_messages_at_once_with_ten_credits(replicas, office, fake_agent):
    agent = fake_agent(says("Fine\0"))
    agent_id = replicas[0].add_agent(url=agent.url, protocol="openai")
    chats = [replicas[0].conversation(agent_id) for _ in range(20)]
    office.set_credits(10)
    together = threading.Barrier(20)

    def send(number):
        together.wait()
        path = f"/conversations/{chats[number]}/turns?wait=true"
        return replicas[number % 2].api.post(path, json={"text": "with a \0 in it"})

    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(send, range(20)))

    assert sorted(answer.status_code for answer in answers) == [200] * 10 + [402] * 10
    assert len(agent.posts) == 10
    stored = [replicas[1].get(f"/turns/{answer.json()['id']}") for answer in answers if answer.is_success]
    assert {(turn["status"], turn["input"]["text"], turn["text"]) for turn in stored} == {
        ("completed", "with a \0 in it", "Fine\0")
    }
    ledger = replicas[1].get("/team/credits")["items"]
    assert [(line["change"], line["balance"]) for line in ledger] == [*((-1, left) for left in range(10)), (10, 10)]
    assert replicas[0].get("/me")["teams"][0]["credits"] == 0


def test_the_turn_of_a_killed_replica_fails_keeps_its_text_and_returns_its_credit_once(
    replicas, office, fake_agent, start_server
):
    doomed, survivor = replicas
    office.set_credits(5)
    chat = chat_with(doomed, fake_agent(says("So far", HANG), says("Again")))
    turn = doomed.say(chat, "Hi", wait=False)
    wait_for_text(survivor, turn, "So far")

    doomed.kill()
    successor = signed_in(start_server(env=office.env), survivor.token)

    found = ended(survivor, turn)
    assert (found["status"], found["error"]["kind"], found["text"]) == ("failed", "interrupted", "So far")
    assert successor.say(chat, "Once more")["text"] == "Again"
    ledger = survivor.get("/team/credits")["items"][::-1]
    assert [(line["reason"], line["balance"]) for line in ledger] == [
        ("set", 5),
        ("message", 4),
        ("refund", 5),
        ("message", 4),
    ]


def test_both_recover_from_a_restart_of_postgresql_and_lose_nothing(replicas, postgres, fake_agent):
    one, other = replicas
    go_on = threading.Event()
    chat = chat_with(one, fake_agent(says("Before", go_on, " and during"), says("After")))
    turn = one.say(chat, "Hi", wait=False)
    wait_for_text(other, turn, "Before")

    postgres.stop()
    try:
        go_on.set()
        for replica in replicas:
            assert [replica.api.get(path).status_code for path in ("/health", "/ready", "/me")] == [200, 503, 503]
    finally:
        postgres.start()

    eventually(lambda: all(replica.api.get("/ready").is_success for replica in replicas))
    found = ended(other, turn)
    assert (found["status"], found["text"]) == ("completed", "Before and during")
    for sender, watcher in ((one, other), (other, one)):
        with live_socket(watcher, chat) as receive:
            assert receive()["type"] == "subscribed"

            def notice_crosses(sender=sender):
                sent = sender.say(chat, "Still there?")["id"]
                kinds = []
                while (message := receive()).get("turn", {}).get("id") != sent:
                    kinds.append(message["type"])
                return "notice" in kinds

            eventually(notice_crosses)
