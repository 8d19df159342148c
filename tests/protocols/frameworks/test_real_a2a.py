import pytest

from greenroom.core.turn import Usage
from tests.support.frameworks import PICTURE, calls_of, each_framework, fetch, stopped, until

on_version_1 = pytest.mark.xdist_group("a2a")


def task_states(origin, context_id):
    call = {"jsonrpc": "2.0", "id": 1, "method": "ListTasks", "params": {"contextId": context_id}}
    return [
        task["status"]["state"] for task in fetch(f"{origin}/rpc", call, **{"A2A-Version": "1.0"})["result"]["tasks"]
    ]


@on_version_1
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
async def test_stop_cancels_the_task(framework, real_agent, binding, stream):
    turn = await stopped(framework("a2a", options={"binding": binding}, stream=stream))

    await until(lambda: task_states(real_agent("a2a"), turn.session["id"]) == ["TASK_STATE_CANCELED"])


@pytest.mark.xdist_group("a2a-03")
async def test_stop_cancels_the_task_in_the_older_version(framework):
    conversation = framework("a2a-03")

    await stopped(conversation)

    assert '"method":"tasks/cancel"' in conversation.wire[-1].request_body
    assert '"state":"canceled"' in conversation.wire[-1].frames[0].data


@on_version_1
async def test_http_json_carries_the_same_conversation(framework):
    conversation = framework("a2a", options={"binding": "HTTP+JSON"})

    weather = await conversation.say("weather")
    await conversation.say("approve")
    approved = await conversation.say("yes")

    assert calls_of(weather) == [("get_weather", {"city": "Paris"}, {"temp_c": 18})]
    assert (weather.text, approved.text) == ("It is 18 C in Paris.", "Deleted.")
    assert conversation.wire[-1].url.endswith("/rest/message:stream")


@each_framework("a2a", "a2a-03")
async def test_a_blocking_call_needs_no_polling(name, framework):
    conversation = framework(name, stream=False, options={"blocking": True})

    turn = await conversation.say("weather")

    assert (turn.text, turn.usage) == ("It is 18 C in Paris.", Usage(input_tokens=31, output_tokens=9))
    assert [exchange.method for exchange in conversation.wire] == ["GET", "POST"]


@each_framework("a2a", "a2a-03")
async def test_without_a_card_the_version_is_found_by_asking_for_no_task(name, real_agent, fake_agent, chat):
    endpoint = real_agent(name) + ("/rpc" if name == "a2a" else "/")

    turn = await chat(fake_agent(get={}).url, protocol="a2a", options={"endpoint": endpoint}).say("hi")

    assert (turn.error, turn.text) == (None, "You said: hi")


@on_version_1
async def test_auth_required_is_an_authorization_with_its_link(framework):
    conversation = framework("a2a")

    (pending,) = (await conversation.say("sign in")).pending

    assert (pending.kind, pending.url) == ("authorization", "https://login.example/start")
    assert (await conversation.say(answers=[{"approved": True}])).text == "Signed in."


@on_version_1
async def test_a_file_goes_there_and_back(framework):
    conversation = framework("a2a")
    conversation.documents.append(PICTURE)

    turn = await conversation.say("send it back")

    assert [(part.name, part.url) for part in turn.parts if part.kind == "file"] == [
        ("dot.png", "data:image/png;base64,iVBORw0KGgr7//4=")
    ]
