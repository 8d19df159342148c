"""What later requests carry: valid after a stop, and nothing from an abandoned branch."""

import asyncio

import pytest

from greenroom.core.errors import InputError
from greenroom.core.turn.parts import ToolCallPart
from greenroom.engine.services import Services
from tests.support.fake_agent import HANG, Play, calls, delta, says, whole
from tests.support.replies import written


def contents(request):
    return [message["content"] for message in request.json["messages"]]


async def test_stop_before_the_first_byte_hangs_up_and_leaves_no_empty_message(fake_agent, chat):
    agent = fake_agent(HANG, says("Yes"))
    conversation = chat(agent.url, protocol="openai")
    run = conversation.start("One")
    running = asyncio.create_task(conversation.finish(run))
    while not agent.posts:
        await asyncio.sleep(0.01)

    run.stop()

    assert (await running).status == "cancelled"
    assert await asyncio.to_thread(agent.hung_up.wait, 10)
    await conversation.say("Two")
    assert contents(agent.posts[1]) == ["One", "Two"]


async def test_a_model_may_use_the_id_of_an_unanswered_call_for_a_new_one(fake_agent, chat):
    agent = fake_agent(calls(("get_weather", {"city": "Paris"})), calls(("get_time", {"city": "Rome"})), says("Noon"))
    conversation = chat(agent.url, protocol="openai")
    await conversation.say("Weather?")

    turn = await conversation.say("Time?", mocks={"get_time": {"result": 12}})

    assert [(call.name, call.arguments, call.result) for call in turn.tool_calls] == [
        ("get_time", {"city": "Rome"}, 12)
    ]
    assert [part.continued for part in turn.parts if part.kind == "tool_call"] == [False]


def test_arguments_streamed_again_after_a_pause_are_not_doubled():
    with written({"c1": ToolCallPart(id="p", call_id="c1", name="delete", text='{"path": "a"}')}) as result:
        result.reply.tool_call("c1")
        result.reply.tool_arguments("c1", '{"path": ')
        result.reply.tool_arguments("c1", '"a"}')

    assert [(call.arguments, call.malformed) for call in result.turn.tool_calls] == [({"path": "a"}, False)]


async def test_the_next_message_first_closes_an_unanswered_call(fake_agent, chat):
    agent = fake_agent(calls(("get_weather", {"city": "Paris"})), says("Fine"))
    conversation = chat(agent.url, protocol="openai")

    first = await conversation.say("Weather?")
    await conversation.say("Never mind")

    assert (first.status, first.tool_calls[0].result) == ("completed", None)
    assert contents(agent.posts[1]) == ["Weather?", None, "The call was not answered.", "Never mind"]


async def test_a_result_typed_by_hand_is_not_the_agents_first_token(fake_agent, chat):
    conversation = chat(fake_agent(calls(("f", {})), whole({}, 500)).url, protocol="openai")
    await conversation.say("Go")

    turn = await conversation.say(answers=[{"result": 1}])

    assert (turn.tool_calls[0].result, turn.first_token_ms) == (1, None)


async def test_a_signature_goes_back_unchanged(fake_agent, chat):
    signed = {
        "id": "c",
        "function": {"name": "f", "arguments": "{}"},
        "extra_content": {"google": {"thought_signature": "c2ln"}},
    }
    agent = fake_agent(
        Play([delta(reasoning_content="Hm."), delta(tool_calls=[signed], finish="tool_calls")]), says("Done")
    )

    await chat(agent.url, protocol="openai").say("Go", mocks={"f": {"result": 1}})

    returned = agent.posts[1].json["messages"][1]
    assert returned["tool_calls"][0]["extra_content"] == {"google": {"thought_signature": "c2ln"}}
    assert returned["reasoning_content"] == "Hm."


async def test_a_branch_sends_nothing_from_the_one_that_it_leaves(fake_agent, chat):
    agent = fake_agent(says("Yes"))
    conversation = chat(agent.url, protocol="openai")
    first = await conversation.say("One")
    await conversation.say("Abandoned")

    await conversation.branch(first, "Edited")

    assert contents(agent.posts[-1]) == ["One", "Yes", "Edited"]


async def test_an_agent_that_cannot_fork_hears_the_earlier_messages_again_in_a_new_session(fake_agent, chat):
    agent = fake_agent(whole([{"text": "Yes"}]))
    conversation = chat(agent.url, preset="rasa")
    first = await conversation.say("One")
    await conversation.say("Abandoned")

    await conversation.branch(first, "Edited")

    heard = {}
    for post in agent.posts:
        heard.setdefault(post.json["sender"], []).append(post.json["message"])
    assert list(heard.values()) == [["One", "Abandoned"], ["One", "Edited"]]


async def test_an_agent_that_takes_over_and_holds_the_history_is_said_to_lack_it(fake_agent, chat, network):
    conversation, successor = (chat(fake_agent(whole([{"text": "Yes"}])).url, preset="rasa") for _ in range(2))
    await conversation.say("One")

    conversation.switch_to(successor.target, Services(network))
    first, second = await conversation.say("Two"), await conversation.say("Three")

    assert (["does not know them" in notice for notice in first.notices], second.notices) == ([True], [])


async def test_a_retry_stays_in_its_session_and_repeats_nothing_else(fake_agent, chat):
    agent = fake_agent(whole([{"text": "Yes"}]), whole({}, 500), whole([{"text": "Yes"}]))
    conversation = chat(agent.url, preset="rasa")
    first = await conversation.say("One")
    await conversation.say("Two")

    await conversation.branch(first, "Two")

    assert [post.json for post in agent.posts] == [
        {"sender": conversation.id, "message": m} for m in ("One", "Two", "Two")
    ]


@pytest.mark.parametrize(
    ("answer", "reply", "error"), [("Yes", "Deleted.", None), ("no", "Not deleted.", "The user refused this call.")]
)
async def test_the_answer_to_a_pause_is_a_child_turn_that_shows_the_calls_outcome(answer, reply, error, chat):
    conversation = chat(protocol="demo", stream=False)

    paused, resumed = await conversation.say("Delete it"), await conversation.say(answer)

    assert (paused.status, [item.kind for item in paused.pending]) == ("input_required", ["approval"])
    assert (resumed.parent_id, resumed.text) == (paused.id, reply)
    assert [(c.name, c.arguments, c.error) for c in resumed.tool_calls] == [
        ("delete_file", {"path": "reports/old.pdf"}, error)
    ]
    with pytest.raises(InputError, match="Nothing waits for this answer"):
        await conversation.say(answers=[{"approved": True}])
