"""What must hold whatever the agent is built with, tried on a real server of each SDK."""

from uuid import uuid4

import pytest

from greenroom.core.errors import InputError
from greenroom.protocols import detection
from tests.support.frameworks import FRAMEWORKS, PICTURE, adapter_of, calls_of, each_framework, reopen, stopped

HOLDERS = ("adk", "cloudflare", "langgraph")
#: LangGraph lists its assistants only to a POST, which changes nothing.
READING_POSTS = {"langgraph": ["POST /assistants/search"]}


@each_framework()
async def test_a_bare_url_gives_reasoning_the_tool_call_and_the_text_once(name, framework):
    turn = await framework(name, protocol=None).say("What is the weather?")

    assert (turn.protocol, turn.status, turn.error) == (FRAMEWORKS[name][0], "completed", None)
    assert (turn.reasoning, turn.text) == ("The user wants the weather.", "It is 18 C in Paris.")
    assert calls_of(turn) == [("get_weather", {"city": "Paris"}, {"temp_c": 18})]
    assert (turn.usage.input_tokens, turn.usage.output_tokens) == (31, 9)


@each_framework()
async def test_a_whole_reply_has_the_same_content(name, framework):
    turn = await framework(name, stream=False).say("What is the weather?")

    assert (turn.reasoning, turn.text) == ("The user wants the weather.", "It is 18 C in Paris.")
    assert calls_of(turn) == [("get_weather", {"city": "Paris"}, {"temp_c": 18})]
    assert (turn.usage.input_tokens, turn.usage.output_tokens) == (31, 9)


@each_framework()
async def test_a_name_is_remembered_within_its_conversation_only(name, framework):
    conversation = framework(name)
    first = await conversation.say("my name is Ada")
    await conversation.say("What is the weather?")

    last = await conversation.say("what is my name")

    assert (last.text, last.tool_calls, last.session["id"]) == ("Your name is Ada.", [], first.session["id"])
    assert (await framework(name).say("what is my name")).text == "I do not know."


@each_framework()
async def test_a_failure_keeps_its_text_and_a_retry_keeps_the_history(name, framework):
    conversation = framework(name)
    greeted = await conversation.say("my name is Ada")

    failed = await conversation.say("fail")
    retried = await conversation.branch(greeted, "fail")

    for turn in (failed, retried):
        assert (turn.status, turn.error.kind, turn.text) == ("failed", "agent", "Starting")
        assert "boom" in turn.error.message
    assert retried.session["id"] == greeted.session["id"]
    assert (await conversation.say("what is my name")).text == "Your name is Ada."


@each_framework()
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(("answer", "text"), [("yes", "Deleted."), ("no", "Not deleted.")])
async def test_a_call_waits_for_approval(name, framework, stream, answer, text):
    conversation = framework(name, stream=stream)

    paused = await conversation.say("approve")
    resumed = await conversation.say(answer)

    assert (paused.status, calls_of(paused)) == ("input_required", [("delete_file", {"path": "a.txt"}, None)])
    assert [(item.kind, item.call_id) for item in paused.pending] == [("approval", paused.tool_calls[0].id)]
    assert (resumed.status, resumed.text) == ("completed", text)
    (call,) = resumed.tool_calls
    assert (call.name, call.result == {"deleted": True}) == ("delete_file", answer == "yes")
    assert (await conversation.say("hello")).text == "You said: hello"


@each_framework()
async def test_an_approval_takes_other_arguments_only_where_the_protocol_does(name, framework):
    conversation = framework(name)
    paused = await conversation.say("approve")
    edit = [{"approved": True, "arguments": {"path": "b.txt"}}]

    assert paused.pending[0].editable == (name in ("ag-ui", "langgraph"))
    if not paused.pending[0].editable:
        with pytest.raises(InputError, match="takes no other arguments"):
            await conversation.say(answers=edit)
        return
    (call,) = (await conversation.say(answers=edit)).tool_calls
    assert (call.arguments, "false" in str(call.result).lower()) == ({"path": "b.txt"}, True)
    assert (await conversation.say("hello")).text == "You said: hello"


@each_framework()
async def test_a_pause_can_be_passed_over(name, framework):
    conversation = framework(name)
    await conversation.say("approve")

    turn = await conversation.say("hello")

    assert (turn.error, turn.text, turn.tool_calls) == (None, "You said: hello", [])


@each_framework("a2a", "ag-ui", "cloudflare", "langgraph", "vercel")
async def test_a_branch_can_refuse_what_was_approved(name, framework):
    conversation = framework(name)
    paused = await conversation.say("approve")
    await conversation.say("yes")

    refused = await conversation.branch(paused, "no")

    assert (refused.error, refused.text) == (None, "Not deleted.")


@each_framework()
async def test_a_branch_hears_what_came_before_it_and_nothing_of_the_other(name, framework):
    conversation = framework(name)
    await conversation.say("my name is Ada")
    weather = await conversation.say("What is the weather?")
    renamed = await conversation.say("my name is Bob")

    assert (await conversation.branch(weather, "what is my name")).text == "Your name is Ada."
    assert (await conversation.branch(renamed, "what is my name")).text == "Your name is Bob."
    assert (await conversation.branch(None, "what is my name")).text == "I do not know."


@each_framework()
async def test_a_conversation_goes_on_after_stop_with_the_stopped_message_in_it(name, framework):
    conversation = framework(name)
    await conversation.say("my name is Ada")

    turn = await stopped(conversation)

    assert (turn.status, turn.text[:6]) == ("cancelled", "w0 w1 ")
    after = await conversation.say("what is my name")
    assert after.text == "Your name is Ada."
    assert ["no unfinished reply" in notice for notice in after.notices] == [True] * (name == "adk")


@each_framework()
async def test_a_picture_goes_natively(name, framework):
    conversation = framework(name)
    conversation.documents.append(PICTURE)

    turn = await conversation.say("look")

    assert (turn.error, turn.text, turn.input.files[0].sent_as) == (None, "You said: look", "native")
    assert "iVBORw0KGgr7//4=" in "".join(exchange.model_dump_json() for exchange in conversation.wire)


@each_framework()
async def test_probes_send_no_message(name, framework, network):
    found = await detection.detect(framework(name, protocol=None).target, network, may_post=True)

    assert found.protocol == FRAMEWORKS[name][0]
    posts = [attempt.request for attempt in found.tried if attempt.request.startswith("POST")]
    assert posts == (["POST /"] if name == "ag-ui" else READING_POSTS.get(name, []))


@each_framework()
async def test_reading_alone_tells_the_protocol_and_the_apps(name, framework, network):
    found = await detection.detect(framework(name, protocol=None).target, network)

    assert (found.protocol, found.match.certain) == (
        FRAMEWORKS[name][0],
        FRAMEWORKS[name][0] not in ("ag-ui", "vercel"),
    )
    assert found.match.apps == {"adk": ["reference"], "langgraph": ["agent"]}.get(name, [])
    posts = [attempt.request for attempt in found.tried if attempt.request.startswith("POST")]
    assert posts == READING_POSTS.get(name, [])


@each_framework()
async def test_an_unknown_option_is_named(name, framework):
    turn = await framework(name, options={"file_type": []}).say("hi")

    assert turn.error.kind == "config"
    assert 'unknown key "file_type". Did you mean "file_types"?' in turn.error.message


@each_framework(*HOLDERS)
async def test_a_held_conversation_is_listed_for_its_user_and_can_be_continued_and_branched(name, framework, network):
    def identity():
        user = f"user-{uuid4()}"
        return {"params": {"token": user}} if name == "cloudflare" else {"user": user}

    ada = identity()
    original, opened = framework(name, **ada), framework(name, **ada)
    for text in ("my name is Ada", "What is the weather?", "my name is Bob"):
        await original.say(text)

    (held,) = await adapter_of(opened, network).conversations()
    _, weather, _ = turns = await reopen(opened, network, held.id)

    assert (held.id, held.title, held.updated_at[:2]) == (original.turns[0].session["id"], "my name is Ada", "20")
    assert await adapter_of(framework(name, **identity()), network).conversations() == []
    assert [(turn.input.text, turn.text) for turn in turns] == [
        ("my name is Ada", "Hello, Ada."),
        ("What is the weather?", "It is 18 C in Paris."),
        ("my name is Bob", "Hello, Bob."),
    ]
    assert calls_of(weather) == [("get_weather", {"city": "Paris"}, {"temp_c": 18})]
    assert (weather.reasoning, weather.latency_ms) == ("The user wants the weather.", None)
    assert {step.duration_ms for step in weather.steps} == {None}
    assert "It is 18 C in Paris." in str([step.response for step in weather.steps if step.kind == "model"])
    assert (await opened.say("what is my name")).text == "Your name is Bob."
    assert (await opened.branch(weather, "what is my name")).text == "Your name is Ada."


@each_framework(*HOLDERS)
async def test_a_held_conversation_that_waits_for_approval_can_be_answered(name, framework, network):
    paused, opened = await framework(name).say("approve"), framework(name)

    (turn,) = await reopen(opened, network, paused.session["id"])

    assert turn.status == "input_required"
    assert (await opened.say("yes")).text == "Deleted."


@each_framework(*HOLDERS, "a2a", "a2a-03")
async def test_a_session_that_the_agent_has_lost_is_reported_as_expired(name, framework):
    conversation = framework(name)
    paused = await conversation.say("approve")
    lost = {"task" if name.startswith("a2a") else "id": str(uuid4())}
    conversation.unmasked_turns = [paused.model_copy(update={"session": {**paused.session, **lost}})]

    turn = await conversation.say("yes")

    assert turn.error.kind == "session_expired", turn.error
