import pytest

from tests.support.fake_agent import Play, sse, whole

JSON = {"Content-Type": "application/json"}
HISTORY = [{"role": "user", "content": "One"}, {"role": "assistant", "content": "Yes"}]
TEMPLATE = {"q": "Say {{message}}", "past": "{{ history }}", "n": 1}


@pytest.mark.parametrize(
    ("settings", "path", "body"),
    [
        ({}, "/", {"message": 'T"wo', "history": HISTORY}),
        ({"preset": "question"}, "/", {"question": 'T"wo', "conversation_history": "User: One\nBot: Yes"}),
        ({"preset": "invoke"}, "/invoke", {"input": 'User: One\nAssistant: Yes\nUser: T"wo'}),
        (
            {"preset": "invoke", "options": {"history_in_metadata": True}},
            "/invoke",
            {"input": 'T"wo', "metadata": {"conversation_history": HISTORY}},
        ),
        ({"options": {"request": TEMPLATE}, "body": {"n": 2}}, "/", {"q": 'Say T"wo', "past": HISTORY, "n": 2}),
    ],
)
async def test_each_shape_carries_the_history(settings, path, body, fake_agent, chat):
    agent = fake_agent(whole({"answer": "Yes"}))
    conversation = chat(agent.url, protocol="rest", **settings)

    await conversation.say("One")
    await conversation.say('T"wo')

    assert (agent.posts[1].path, agent.posts[1].json) == (path, body)


async def test_a_json_object_is_spread_into_a_question(fake_agent, chat):
    agent = fake_agent(whole({"answer": "Yes"}))

    await chat(agent.url, preset="question").say('{"id": 9007199254740993}')

    assert agent.posts[0].json == {"id": 9007199254740993, "conversation_history": ""}


@pytest.mark.parametrize(
    ("play", "path", "text"),
    [
        (whole({"message": "last", "response": "first"}), None, "first"),
        (whole({"other": [1]}), None, '{"other":[1]}'),
        (whole("Bare"), None, "Bare"),
        (Play(['{\n "text": "Pretty"\n}\n'], 200, JSON), None, "Pretty"),
        (Play(["Plain ", "text"], 200, {"Content-Type": "text/plain"}), None, "Plain text"),
        (Play(["[1] is a\n\nfootnote"], 200, {"Content-Type": "text/plain"}), None, "[1] is a\n\nfootnote"),
        (Play([sse({"token": "A "}), "data: stream\n\n", "data: [DONE]\n\n"]), None, "A stream"),
        (whole({"a.b": [{"t": "One"}, {"t": "Two"}]}), "$['a.b'][*].t", "One\n\nTwo"),
        (whole({"a.b": [{"t": "One"}, {"t": "Two"}]}), '["a.b"][*].t', "One\n\nTwo"),
    ],
)
async def test_the_text_is_found_in_the_reply(play, path, text, fake_agent, chat):
    turn = await chat(fake_agent(play).url, protocol="rest", options={"reply": {"text": path}}).say("Hi")

    assert (turn.status, turn.text) == ("completed", text)


@pytest.mark.parametrize(
    ("settings", "play", "words"),
    [
        ({"options": {"reply": {"text": "data.txt"}}}, whole({"data": {"text": "Hi"}}), 'nothing at "data.txt"'),
        ({"options": {"request": {"q": "{{mesage}}"}}}, None, 'Did you mean "message"?'),
        ({"preset": "n8m"}, None, 'Did you mean "n8n"?'),
        ({}, Play(["{oops"], 200, JSON), "not the expected JSON"),
        ({}, Play([], 200, {}), "was empty"),
        ({}, whole({"error": "boom"}), "boom"),
        ({"preset": "dify"}, Play([sse({"event": "message", "answer": "So"})]), "closed the stream"),
    ],
)
async def test_a_fault_is_named(settings, play, words, fake_agent, chat):
    turn = await chat(fake_agent(play).url, protocol="rest", **settings).say("Hi")

    assert words in turn.error.message


async def test_invoke_sends_its_session_back_and_lists_its_tool_calls(fake_agent, chat):
    history = [{"name": "get_weather", "args": {"city": "Paris"}, "result": '{"temp_c": 18}'}]
    agent = fake_agent(
        whole({"output": "Mild", "session_id": "s1", "history": history}), whole({"detail": "No such session"}, 404)
    )
    conversation = chat(agent.url, preset="invoke")

    first, second = await conversation.say("One"), await conversation.say("Two")

    assert [(c.name, c.arguments, c.result) for c in first.tool_calls] == [
        ("get_weather", {"city": "Paris"}, {"temp_c": 18})
    ]
    assert (agent.posts[1].json["session_id"], second.error.kind) == ("s1", "session_expired")


async def test_rasa_may_have_nothing_to_say(fake_agent, chat):
    menu = [{"text": "Pick", "buttons": [{"title": "Yes", "payload": "/affirm"}]}, {"custom": {"a": 1}}]
    conversation = chat(fake_agent(whole([]), whole(menu)).url, preset="rasa")

    silent, spoken = await conversation.say("Hush"), await conversation.say("Menu")

    assert (silent.status, silent.text) == ("completed", "")
    assert spoken.text == 'Pick\n\n- Yes: `/affirm`\n\n{"a":1}'
