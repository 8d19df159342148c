"""The inspector's portions of a turn, through the server."""

import json
from contextlib import contextmanager

from websockets.sync.client import connect

from tests.support.fake_agent import calls, says
from tests.support.large_texts import prose
from tests.support.processes import TOKEN
from tests.support.tracing import asking, completion, of_kind, post

PROMPT = prose(30_000)


@contextmanager
def subscribed(server, conversation_id):
    address = f"ws://127.0.0.1:{server.port}/api/v1/live"
    with connect(address, additional_headers={"Authorization": f"Bearer {TOKEN}"}) as tab:
        tab.send(json.dumps({"type": "subscribe", "conversation_id": conversation_id}))
        assert json.loads(tab.recv(20))["type"] == "subscribed"
        yield tab


def test_a_chat_is_followed_and_compared_without_its_prompts(shared_server, fake_agent):
    server, agent = shared_server, fake_agent(says("One."), says("Two."))
    chat = server.conversation(server.add_agent("briefed", url=agent.url, protocol="openai", system_prompt=PROMPT))
    first = server.say(chat, "First")
    with subscribed(server, chat) as tab:
        second, heard = server.say(chat, "Second"), ""
        while '"text":"Two."' not in heard or '"status":"completed"' not in heard.rpartition('{"type": "turn"')[2]:
            heard += tab.recv(20)
    path = f"/turns/{second['id']}"

    summary = server.get(f"{path}/steps/{second['steps'][1]['id']}/summary")
    [exchange] = server.get(f"{path}/exchanges")["items"][-1:]
    whole = server.get(f"{path}/wire")["items"][-1]

    assert len(json.dumps([summary, exchange])) < 10_000
    assert '"messages"' not in heard
    assert summary["earlier"]["turn_id"] == first["id"]
    assert [run["roles"] for run in summary["changes"]["runs"]] == [["system", "user"], ["assistant", "user"]]
    assert (exchange["request_body"], exchange["frame_count"]) == (None, len(whole["frames"]))
    named = {"exchange_id": exchange["id"]}
    assert server.get(f"{path}/body", **named)["text"] == whole["request_body"]
    assert server.get(f"{path}/body", **named, frame=1)["text"] == whole["frames"][1]["data"]
    assert server.get(f"{path}/frames", **named, limit=1, chars=5)["items"] == [
        {**whole["frames"][0], "data": whole["frames"][0]["data"][:5]}
    ]


def test_a_tab_gets_each_traced_step_once(shared_server, held, fake_agent):
    agent = held(tap={"openai": fake_agent(completion()).url})
    turn = agent.begin("Hello")

    def steps_after_a_call(count):
        post(f"{agent.tap}/chat/completions", json=asking("Hello", PROMPT))
        while True:
            steps = json.loads(tab.recv(20)).get("fields", {}).get("steps", [])
            if sum(each[1] - each[0] if isinstance(each, list) else 1 for each in steps) == count:
                return steps

    with subscribed(shared_server, turn["conversation_id"]) as tab:
        sent = [steps_after_a_call(len(turn["steps"] or [1]) + number) for number in (1, 2, 3)]

    assert sent[-1][0][0] == 0
    assert [step["request"] for step in sent[-1][1:]] in ([None], [None, None])


def test_steps_that_lost_their_content_say_so_and_the_last_is_whole(shared_server, fake_agent):
    agent = fake_agent(*(calls(("read", {"page": page})) for page in range(6)), says("Done."))
    settings = {"protocol": "openai", "system_prompt": prose(3000), "limits": {"trace_bytes": 12_000}}
    chat = shared_server.conversation(shared_server.add_agent("cramped", url=agent.url, **settings))

    models = of_kind(shared_server.say(chat, "Read", mocks={"read": {"result": "A page."}}), "model")

    marks = [step.get("content_dropped", False) for step in models]
    assert marks == [step["request"] is None or step["response"] is None for step in models]
    assert (marks[0], any(marks), marks[-1]) == (False, True, False)


def test_a_test_result_is_inspected_in_the_same_portions(shared_server, fake_agent):
    server, agent = shared_server, fake_agent(says("One."), says("Two."))
    server.add_agent("reported", url=agent.url, protocol="openai", system_prompt=PROMPT)
    text = "name: two\nagent: reported\nsteps:\n  - send_user_message: First\n  - send_user_message: Second\n"
    run = server.post("/test-runs?wait=true", {"draft": {"path": "two.greenroom.yaml", "text": text}})
    result, within = f"/test-runs/{run['id']}/cases/0", {"run_id": run["id"], "position": 0}

    first, second = server.get(result, brief=True)["turns"]

    step = f"/turns/{second['id']}/steps/{second['steps'][1]['id']}"
    assert second["steps"][1]["request"] is None
    assert server.get(step, **within) == server.get(result)["turns"][1]["steps"][1]
    assert server.get(f"{step}/summary", **within)["earlier"]["turn_id"] == first["id"]
    server.call("DELETE", f"/test-runs/{run['id']}")
    assert server.api.get(step, params=within).status_code == 404
