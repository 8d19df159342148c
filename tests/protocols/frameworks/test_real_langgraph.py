import pytest

from greenroom.core.errors import TurnError
from tests.support.frameworks import fetch, reopen, stopped, tree_of, until

pytestmark = pytest.mark.xdist_group("langgraph")


async def test_nodes_are_steps_and_a_subgraph_is_a_sub_agent(framework):
    turn = await framework("langgraph").say("delegate")

    assert {"model/scripted", "tools/ask_specialist", "tools/model/scripted"} <= set(tree_of(turn))
    assert [step.kind for step in turn.steps if step.name == "tools"] == ["agent"]
    assert [part.author for part in turn.parts if part.kind == "text"] == ["specialist", None]
    assert turn.text == "You said: Hello from the supervisor\n\nThe tool said: done"


async def test_a_tool_is_a_step_of_the_node_that_ran_it_and_of_none_while_it_waits(framework):
    conversation = framework("langgraph")

    ran, waiting = await conversation.say("weather"), await conversation.say("approve")

    tool, node = (next(step for step in ran.steps if step.name == name) for name in ("get_weather", "tools"))
    assert (tool.parent_id, tool.started_at) == (node.id, node.started_at)
    assert "delete_file" in tree_of(waiting)


async def test_state_starts_as_set_and_shows_what_each_node_changed(framework):
    conversation = framework("langgraph", state={"notes": 5})

    first, second = await conversation.say("note"), await conversation.say("note")

    assert (first.state, second.state) == ({"notes": 6}, {"notes": 7})
    assert [step.state["notes"] for step in first.steps if step.name == "tools"] == [6]


async def test_an_answer_that_failed_the_graph_can_be_given_again(framework):
    conversation = framework("langgraph")
    paused = await conversation.say("ask me")

    failed = await conversation.say("old")
    corrected = await conversation.branch(paused, "41")

    assert [(item.kind, item.prompt) for item in paused.pending] == [("input", "How old are you?")]
    assert "ValueError" in failed.error.message
    assert (corrected.error, corrected.text) == (None, "The tool said: 41 years")


async def test_stop_interrupts_the_run(framework, real_agent):
    turn = await stopped(framework("langgraph"))

    runs = f"{real_agent('langgraph')}/threads/{turn.session['id']}/runs"
    await until(lambda: [run["status"] for run in fetch(runs)] == ["interrupted"])


async def test_after_stop_the_thread_gets_what_the_chat_shows(framework, real_agent):
    conversation = framework("langgraph")
    await stopped(conversation, "my name is Ada", once="")
    partial = await stopped(conversation)
    await stopped(conversation, "never mind", once="")

    last = await conversation.say("what is my name")

    state = fetch(f"{real_agent('langgraph')}/threads/{last.session['id']}/state")
    said = ["my name is Ada", "slow", partial.text, "never mind", "what is my name", "Your name is Ada."]
    assert [message["content"] for message in state["values"]["messages"]] == said


async def test_an_unknown_graph_is_named(framework):
    turn = await framework("langgraph", app="missing").say("hi")

    assert (turn.error.kind, "missing" in turn.error.message) == ("http", True)


async def test_a_thread_opens_only_for_its_user(framework, network):
    thread_id = (await framework("langgraph", user="ada").say("hello")).session["id"]

    assert len(await reopen(framework("langgraph", user="ada"), network, thread_id)) == 1
    with pytest.raises(TurnError, match="no longer has the session"):
        await reopen(framework("langgraph", user="bob"), network, thread_id)
