"""The Vercel route in each major version of the AI SDK, and Cloudflare's agent, which is built on it."""

import pytest

from greenroom.protocols import detection
from tests.support.frameworks import FRAMEWORKS, PICTURE, calls_of, each_framework, fetch, stopped, until

on_vercel, on_cloudflare = pytest.mark.xdist_group("vercel"), pytest.mark.xdist_group("cloudflare")
each_route = pytest.mark.parametrize(
    ("name", "path"),
    [
        *(pytest.param("vercel", f"{major}/api/chat", marks=on_vercel) for major in ("", "/v6", "/v5", "/v4")),
        pytest.param("cloudflare", None, marks=on_cloudflare),
    ],
)


@each_route
async def test_a_conversation_with_tools_a_failure_and_a_file(name, path, framework):
    conversation = framework(name, path)
    await conversation.say("my name is Ada")

    weather, failed = await conversation.say("weather"), await conversation.say("fail")
    conversation.documents.append(PICTURE)
    attached = await conversation.say("list attachments")

    assert (weather.reasoning, weather.text) == ("The user wants the weather.", "It is 18 C in Paris.")
    assert calls_of(weather) == [("get_weather", {"city": "Paris"}, {"temp_c": 18})]
    assert (weather.usage.input_tokens, failed.text, "boom" in failed.error.message) == (31, "Starting", True)
    assert attached.text == "Attachments: image/png"
    assert (await conversation.say("what is my name")).text == "Your name is Ada."


@each_route
async def test_parallel_client_tools_are_mocked_typed_by_hand_or_passed_over(name, path, framework):
    conversation = framework(name, path)
    mocks = [{"when": {"of": "me"}, "result": "Oslo"}, {"when": {"of": "you"}, "result": "Bern"}]

    mocked = await conversation.say("where are we", mocks={"get_location": mocks})
    await conversation.say("where are we", mocks={"get_location": mocks[:1]})
    typed = await conversation.say(answers=[{"result": "Pune"}])
    await conversation.say("where am i")

    assert (mocked.text, typed.text) == ("Locations: Oslo, Bern", "Locations: Oslo, Pune")
    assert (await conversation.say("hi")).text == "You said: hi"


@on_vercel
async def test_a_first_message_has_its_file_in_version_4_when_that_is_set(framework):
    conversation = framework("vercel", "/v4/api/chat", options={"version": 4})
    conversation.documents.append(PICTURE)

    assert (await conversation.say("list attachments")).text == "Attachments: image/png"


@each_framework("vercel", "cloudflare")
async def test_stop_reaches_the_model_and_probes_do_not(name, framework, real_agent, network):
    def stats():
        return fetch(f"{real_agent(name)}/__stats")

    before = stats()
    await detection.detect(framework(name).target, network, may_post=True)
    assert stats() == before

    await stopped(framework(name))
    await until(lambda: stats()["cancelled"] == before["cancelled"] + 1)


@each_framework("vercel", "cloudflare")
async def test_parameters_the_user_and_the_body_reach_the_agent(name, framework):
    conversation = framework(name, params={"token": "abc"}, user="ada", body={"tier": 2})

    assert (await conversation.say("echo body")).text == '{"userId":"ada","tier":2}'
    assert (await conversation.say("whoami")).text == "Your token is abc."
    assert (await framework(name, params={"token": "bad"}).say("hi")).error.kind == "auth"


@on_cloudflare
async def test_state_starts_as_set_and_goes_with_a_branch(framework):
    conversation = framework("cloudflare", state={"notes": 5, "plan": "pro"})

    first = await conversation.say("note")
    await conversation.say("note")
    branched = await conversation.branch(first, "note")

    assert [step.state for step in first.steps if step.state] == [{"notes": 6}]
    assert branched.state == {"notes": 7, "plan": "pro"}


@on_cloudflare
async def test_a_retry_leaves_every_stored_message_in_place(framework, real_agent):
    conversation = framework("cloudflare")
    greeted = await conversation.say("hello")
    await conversation.say("fail")

    await conversation.branch(greeted, "fail")

    held = fetch(f"{real_agent('cloudflare')}{FRAMEWORKS['cloudflare'][1]}/{conversation.id}/get-messages")
    assert [message["parts"][0]["text"] for message in held if message["role"] == "user"] == ["hello", "fail", "fail"]


@on_cloudflare
async def test_an_address_may_name_its_instance(framework):
    first = framework("cloudflare", "/agents/chat-agent/room-7")
    await first.say("my name is Ada")

    assert (
        await framework("cloudflare", options={"instance": "room-7"}).say("what is my name")
    ).text == "Your name is Ada."
    assert "needs an instance of its own" in (await first.branch(None, "hi")).error.message


@on_cloudflare
@pytest.mark.parametrize(
    ("path", "advice"),
    [("/agents/conversation-index", "does not chat"), ("/agents/directory", "kebab case"), ("", "/agents/my-agent")],
)
async def test_a_wrong_address_says_what_is_wrong(framework, path, advice):
    assert advice in (await framework("cloudflare", path).say("hi")).error.message
