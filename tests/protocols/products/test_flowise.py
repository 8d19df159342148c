import pytest

from tests.support.fake_agent import whole
from tests.support.frameworks import calls_of
from tests.support.products import flowise_action, flowise_node, flowise_run, flowise_stream


def used(name, output="", **arguments):
    return {"tool": name, "toolInput": arguments, "toolOutput": output}


def tokens(sent, written, **more):
    return {"input_tokens": sent, "output_tokens": written, **more}


async def test_a_chatflow_streams_between_stray_lines(fake_agent, chat):
    events = [("start", "Hel"), ("token", "Hel"), ("token", "lo"), ("usedTools", [used("f", "1")])]

    turn = await chat(fake_agent(flowise_stream(*events)).url, preset="flowise").say("Hi")

    assert (turn.status, turn.text, calls_of(turn)) == ("completed", "Hello", [("f", {}, 1)])


@pytest.mark.parametrize("streams", [True, False])
async def test_each_call_of_each_node_counts_once(streams, fake_agent, chat):
    twice, own = [used("find", "1", q=1), used("find", "1", q=1)], [used("send", "ok", to="Ada", key="added")]
    inner = flowise_node("agent", "Inner", usedTools=twice, usageMetadata=tokens(5, 1, tool_call_tokens=20))
    thinks = {"reasonContent": {"thinking": "Hm"}, "usageMetadata": tokens(7, 2)}
    last = flowise_node("agent", "Last", content="Sent", usedTools=own, **thinks)
    asks = ("calledTools", [used("find", q=1)])
    events = [("thinking", "Hm"), ("calledTools", [used("send", to="Ada")]), ("token", "Sent")]
    events += [("usedTools", own), ("usedTools", own), ("usageMetadata", tokens(7, 2))]
    stream = flowise_stream(*flowise_run([inner], asks, asks), *flowise_run([inner, last], *events))
    play = stream if streams else whole({"text": "Sent", "agentFlowExecutedData": [inner, last]})

    turn = await chat(fake_agent(play).url, preset="flowise", stream=streams).say("Hi")

    assert calls_of(turn) == [("find", {"q": 1}, 1)] * 2 + [("send", {"to": "Ada", "key": "added"}, "ok")]
    assert (turn.text, [part.text for part in turn.parts if part.kind == "reasoning"]) == ("Sent", ["Hm"])
    names = {step.id: step.name for step in turn.steps}
    assert [names[step.parent_id] for step in turn.steps if step.kind == "tool"] == ["Inner", "Inner", "Last"]
    assert next(step for step in turn.steps if step.name == "send").estimated is streams
    # The inner node's earlier model calls are only in a total.
    assert (turn.usage.input_tokens, [gap.about for gap in turn.gaps]) == (12, ["usage"])


@pytest.mark.parametrize(("verdict", "sent"), [("yes", "proceed"), ("no", "reject")])
async def test_an_approval_resumes_the_flow_at_its_node(verdict, sent, fake_agent, chat):
    before, asks = flowise_node("agent", "Before", usedTools=[used("find", "1")]), ("calledTools", [used("erase", n=1)])
    waits = flowise_node("agent", "Clerk", "STOPPED", calledTools=[{"name": "erase", "args": {"n": 1}}])
    asking = [("token", "One moment."), asks, ("token", "One moment.\nAttempting to use tool:\n```json\n{}\n```"), asks]
    paused = [*flowise_run([before]), *flowise_run([before, waits], *asking), ("action", flowise_action(waits))]
    done = flowise_node("agent", "Clerk", usedTools=[used("erase", "gone", n=1)] * (verdict == "yes"))
    agent = fake_agent(flowise_stream(*paused), flowise_stream(*flowise_run([before, done], asks, ("token", "Done"))))
    conversation = chat(agent.url, preset="flowise")

    first, second = await conversation.say("Erase 1"), await conversation.say(verdict)

    assert (first.text, calls_of(first)) == ("One moment.", [("find", {}, 1), ("erase", {"n": 1}, None)])
    assert [(item.kind, item.prompt) for item in first.pending] == [("approval", "Run erase?")]
    assert agent.posts[1].json["humanInput"] == {"type": sent, "startNodeId": waits["nodeId"]}
    assert agent.posts[1].json["chatId"] == agent.posts[0].json["chatId"]
    assert [(call.arguments, call.result, call.error) for call in second.tool_calls] == [
        ({"n": 1}, "gone", None) if verdict == "yes" else ({"n": 1}, None, "The user refused this call.")
    ]


@pytest.mark.parametrize("takes_feedback", [True, False])
async def test_a_message_at_a_human_input_node_is_feedback_if_it_takes_any(takes_feedback, fake_agent, chat):
    waits = flowise_node("humanInput", "Review", "STOPPED", content="Fine?")
    action = flowise_action(waits, humanInputEnableFeedback=takes_feedback)
    agent = fake_agent(whole({"text": "Fine?", "agentFlowExecutedData": [waits], "action": action}))
    conversation = chat(agent.url, preset="flowise")

    first, _ = await conversation.say("Draft it"), await conversation.say("Shorter")

    feedback = {"type": "reject", "startNodeId": waits["nodeId"], "feedback": "Shorter"}
    assert (first.status, agent.posts[1].json.get("humanInput")) == (
        "input_required",
        feedback if takes_feedback else None,
    )


async def test_a_last_node_that_streams_nothing_gives_its_content_and_a_failed_one_its_error(fake_agent, chat):
    broken = flowise_node("http", "Fetch", "ERROR")
    broken["data"]["error"] = "404"
    plays = [flowise_run([flowise_node("http", "Fetch", content="Page")]), [*flowise_run([broken]), ("error", "404")]]
    conversation = chat(fake_agent(*(flowise_stream(*events) for events in plays)).url, preset="flowise")

    first, second = await conversation.say("One"), await conversation.say("Two")

    assert (first.text, second.error.kind, second.steps[1].error) == ("Page", "agent", "404")
