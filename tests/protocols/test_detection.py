import json

import pytest

from greenroom.protocols import detection
from tests.support.fake_agent import HANG, Play, says, whole

PATIENT = {"detection_timeout_s": 20}
POST_ONLY = {"/ask": whole({"detail": "Method Not Allowed"}, 405)}


async def test_an_address_that_is_no_agent_lists_what_was_tried_and_never_gets_the_message(fake_agent, chat):
    site = fake_agent(get={"/": Play(["<!doctype html><title>Shop</title>"], 200, {"Content-Type": "text/html"})})

    turn = await chat(site.url, limits=PATIENT).say("Private words")

    assert (turn.error.kind, site.posts) == ("detection", [])
    for words in ('GET /: 200 OK, an HTML page titled "Shop"', "GET /v1/models: 404 Not Found", "--protocol"):
        assert words in turn.error.message


async def test_the_last_resort_is_one_empty_post_to_the_exact_address(fake_agent, chat):
    agent = fake_agent(whole({"message": "Bad request"}, 400), get=POST_ONLY)

    turn = await chat(f"{agent.url}/ask", limits=PATIENT).say("Private words")

    assert turn.error.kind == "detection"
    assert [(post.path, post.body) for post in agent.posts] == [("/ask", b"{}")]


@pytest.mark.parametrize(
    "missing",
    [
        whole({"detail": [{"loc": ["body", "question"], "msg": "Field required"}]}, 422),
        whole({"detail": 'Send {"question": "..."}.'}, 422),
        whole({"message": "question is required"}, 400),
    ],
)
async def test_a_webhook_that_names_its_field_is_detected_once(missing, fake_agent, chat):
    agent = fake_agent(lambda seen: whole({"answer": "Yes"}) if seen.json else missing, get=POST_ONLY)
    conversation = chat(f"{agent.url}/ask", limits=PATIENT)

    turns = [await conversation.say("One"), await conversation.say("Two")]

    assert [(turn.protocol, turn.text) for turn in turns] == [("rest", "Yes")] * 2
    assert [post.json.get("question") for post in agent.posts] == [None, "One", "Two"]


async def test_a_webhook_that_answers_json_of_its_own_is_shown_whole(fake_agent, chat):
    agent = fake_agent(lambda seen: whole({"heard": seen.json.get("message")}), get=POST_ONLY)

    turn = await chat(f"{agent.url}/ask", limits=PATIENT).say("One")

    assert (turn.protocol, json.loads(turn.text)) == ("rest", {"heard": "One"})


async def test_an_openapi_document_tells_ag_ui_without_a_post(fake_agent, chat, network):
    body = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/RunAgentInput"}}}}
    document = {
        "paths": {"/ask": {"post": {"requestBody": body}}},
        "components": {"schemas": {"RunAgentInput": {"properties": {"threadId": {}, "runId": {}, "messages": {}}}}},
    }
    agent = fake_agent(get={**POST_ONLY, "/openapi.json": whole(document)})

    found = await detection.detect(chat(f"{agent.url}/ask", limits=PATIENT).target, network, may_post=True)

    assert (found.protocol, found.match.certain, agent.posts) == ("ag-ui", True, [])


async def test_a_model_server_is_not_made_to_build_its_openapi_document(fake_agent, chat, network):
    gateway = fake_agent(get={"/v1/models": whole({"data": [{"id": "small"}]})})

    found = await detection.detect(chat(gateway.url, limits=PATIENT).target, network)

    assert found.protocol == "openai"
    assert "GET /openapi.json" not in [attempt.request for attempt in found.tried]


async def test_an_app_added_to_a_running_server_is_found_by_its_own_probe_alone(fake_agent, chat, network, monkeypatch):
    monkeypatch.setattr(detection, "_REMEMBER_APPS_S", 0)
    agent = fake_agent(get={"/list-apps": whole(["first"])})
    target = chat(agent.url, limits=PATIENT).target
    await detection.detect(target, network)
    agent.get["/list-apps"] = whole(["first", "second"])
    agent.requests.clear()

    found = await detection.detect(target, network)

    assert (found.match.apps, [seen.path for seen in agent.requests]) == (["first", "second"], ["/list-apps"])


async def test_a_server_that_was_slow_to_answer_is_asked_again_at_once(fake_agent, chat, network):
    agent = fake_agent(get={"/list-apps": HANG})
    assert (await detection.detect(chat(agent.url, limits={"detection_timeout_s": 0.5}).target, network)).match is None
    agent.get["/list-apps"] = whole(["first"])

    assert (await detection.detect(chat(agent.url, limits=PATIENT).target, network)).protocol == "adk"


async def test_a_probe_that_hangs_does_not_hold_up_a_certain_one(fake_agent, chat):
    agent = fake_agent(says("Hi"))
    agent.get["/list-apps"] = HANG

    assert (await chat(agent.url, limits={"detection_timeout_s": 3600}).say("Hi")).text == "Hi"


@pytest.mark.parametrize(
    ("play", "words"),
    [(whole({}, 401), "asks for credentials"), (Play(['<html><meta name="greenroom">']), "Greenroom itself")],
)
async def test_detection_says_what_it_met(play, words, fake_agent, chat):
    turn = await chat(fake_agent(get={"/": play}).url, limits=PATIENT).say("Hi")

    assert words in turn.error.message
