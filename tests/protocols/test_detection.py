import pytest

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
    agent = fake_agent(whole({"accepted": True}), get=POST_ONLY)

    turn = await chat(f"{agent.url}/ask", limits=PATIENT).say("Private words")

    assert turn.error.kind == "detection"
    assert [(post.path, post.body) for post in agent.posts] == [("/ask", b"{}")]


async def test_a_webhook_that_names_its_field_is_detected_once(fake_agent, chat):
    missing = whole({"detail": [{"loc": ["body", "question"], "msg": "Field required"}]}, 422)
    agent = fake_agent(lambda seen: whole({"answer": "Yes"}) if seen.json else missing, get=POST_ONLY)
    conversation = chat(f"{agent.url}/ask", limits=PATIENT)

    turns = [await conversation.say("One"), await conversation.say("Two")]

    assert [(turn.protocol, turn.text) for turn in turns] == [("rest", "Yes")] * 2
    assert [post.json.get("question") for post in agent.posts] == [None, "One", "Two"]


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
