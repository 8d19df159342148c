import json

import pytest

pytestmark = pytest.mark.xdist_group("ag-ui")
TOOLS = [{"name": "first"}, {"name": "second"}]


async def test_parallel_client_tools_are_mocked_in_one_round(framework):
    mocks = {"first": {"result": "one"}, "second": {"result": "two"}}

    turn = await framework("ag-ui", tools=TOOLS).say("use tools", mocks=mocks)

    assert (turn.text, [call.result for call in turn.tool_calls]) == ("The tools said: one, two", ["one", "two"])


async def test_a_call_without_a_mock_takes_a_result_typed_by_hand(framework):
    conversation = framework("ag-ui", tools=TOOLS)

    waiting = await conversation.say("use tool")
    answered = await conversation.say(answers=[{"result": 42}])

    assert (waiting.status, answered.text) == ("completed", "The tool said: 42")


async def test_a_mock_declares_no_tool_and_leaves_the_agents_own_to_run(framework):
    turn = await framework("ag-ui").say("weather", mocks={"get_weather": {"result": {"temp_c": -4}}})

    assert turn.tool_calls[0].result == {"temp_c": 18}


async def test_state_is_patched_and_sent_back_with_the_user_and_the_body(framework):
    conversation = framework("ag-ui", state={"plan": "pro"}, user="ada", body={"forwardedProps": {"tier": 2}})

    noted = await conversation.say("note")
    await conversation.say("hi")

    assert [step.state for step in noted.steps if step.state] == [{"noted": True}]
    sent = json.loads(conversation.wire[-1].request_body)
    assert (sent["state"], sent["forwardedProps"]) == ({"plan": "pro", "noted": True}, {"userId": "ada", "tier": 2})
