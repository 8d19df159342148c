import json
import threading

import pytest

from tests.support.fake_agent import whole
from tests.support.frameworks import calls_of
from tests.support.products import dify_event, dify_node, dify_stream


def usage(sent, written, price):
    return {"prompt_tokens": sent, "completion_tokens": written, "total_price": price, "currency": "USD"}


def says(text, kind="message"):
    return dify_event(kind, answer=text)


def thought(name, **fields):
    return dify_event("agent_thought", id=name, **fields)


def reasoning_of(turn):
    return [part.text for part in turn.parts if part.kind == "reasoning"]


END = dify_event("message_end", metadata={"usage": usage(30, 4, "0.75")})
BUTTONS = [{"id": "approve", "title": "Ship it"}, {"id": "reject", "title": "Redo"}]
NOTE = {"type": "paragraph", "output_variable_name": "note", "default": {"value": "none"}}


async def test_an_older_agent_gives_tools_usage_cost_and_its_conversation(fake_agent, chat):
    call = {"thought": "Looking.", "tool": "search", "tool_input": '{"search": {"q": 1}}'}
    events = [
        says("Looking.", "agent_message"),
        thought("a", **call),
        thought("a", **call, observation='{"search": "ok"}'),
    ]
    agent = fake_agent(dify_stream(*events, says("Hi", "agent_message"), thought("b", thought="Hi"), END))
    conversation = chat(f"{agent.url}/v1", preset="dify")

    turn, _ = await conversation.say("One"), await conversation.say("Two")

    assert (turn.text, reasoning_of(turn), turn.usage.output_tokens, turn.cost_usd) == ("Looking.\n\nHi", [], 4, 0.75)
    assert calls_of(turn) == [("search", {"q": 1}, "ok")]
    assert [(post.path, post.json["conversation_id"]) for post in agent.posts] == [
        ("/v1/chat-messages", ""),
        ("/v1/chat-messages", "c"),
    ]


@pytest.mark.parametrize(
    ("closing", "text"),
    [
        (says("Found it"), "Looking.\n\nFound it"),
        (says("Found it all"), "Looking.\n\nFound it all"),
        (says("Withheld", "message_replace"), "Withheld"),
    ],
)
async def test_a_newer_agent_thinks_and_says_its_answer_once(closing, text, fake_agent, chat):
    call = {"tool": "search", "tool_input": '{"search": "cats"}'}
    events = [thought("a", thought="Let"), thought("a", thought="Let me"), says("Looking.", "agent_message")]
    events += [thought("b", tool="search", tool_input='{"sea'), thought("b", **call, observation="2")]
    events += [says("Found ", "agent_message"), says("it", "agent_message"), closing, END]

    turn = await chat(fake_agent(dify_stream(*events)).url, preset="dify").say("Hi")

    assert (turn.text, reasoning_of(turn), calls_of(turn)) == (text, ["Let me"], [("search", {"search": "cats"}, 2)])


async def test_a_chatflow_gives_its_reasoning_its_tools_and_each_token_once(fake_agent, chat):
    log = {"id": "l", "node_id": "Helper", "node_execution_id": "run-Helper", "label": "CALL mail", "status": "start"}
    result = {"output": {"tool_call_input": {"to": "Ada"}, "tool_response": "tool invoke error: full"}}
    agent_starts, agent_ends = dify_node("Helper", "agent", outputs={"usage": usage(10, 1, "0.25")})
    events = [
        *dify_node("Search", "tool", inputs={"q": 1}, outputs={"text": "ok"}),
        agent_starts,
        *(dify_event("agent_log", data=each) for each in (log, {**log, "status": "success", "data": result})),
        agent_ends,
        *(dify_event("reasoning_chunk", data={"node_id": "LLM", "reasoning": piece}) for piece in "Hm"),
        says("Hi"),
        *dify_node("LLM", "llm", process_data={"usage": usage(15, 2, "0.25")}),
        END,
    ]

    turn = await chat(fake_agent(dify_stream(*events)).url, preset="dify").say("Hi")

    assert [(call.name, call.arguments, call.result, call.error) for call in turn.tool_calls] == [
        ("Search", {"q": 1}, {"text": "ok"}, None),
        ("mail", {"to": "Ada"}, None, "tool invoke error: full"),
    ]
    assert (turn.text, reasoning_of(turn), turn.gaps) == ("Hi", ["Hm"], [])
    assert (turn.usage.input_tokens, turn.cost_usd, turn.steps[-1].usage.input_tokens) == (30, 0.75, 15)


@pytest.mark.parametrize(
    "play",
    [
        whole({"answer": "Hi"}),
        dify_stream(*dify_node("Helper", "agent"), END),
        dify_stream(thought("a", tool="f;f", tool_input='{"f": {}}'), END),
    ],
)
async def test_calls_that_dify_leaves_out_are_unknown(play, fake_agent, chat):
    turn = await chat(fake_agent(play).url, preset="dify").say("Hi")

    assert (turn.status, [gap.about for gap in turn.gaps]) == ("completed", ["tool_calls"])


async def test_a_failed_workflow_fails_the_turn(fake_agent, chat):
    failed = dify_event("workflow_finished", data={"status": "failed", "error": "boom"})

    turn = await chat(fake_agent(dify_stream(says("Half"), failed)).url, preset="dify").say("Hi")

    assert (turn.text, turn.error.kind, "boom" in turn.error.message) == ("Half", "agent", True)


@pytest.fixture
def paused_flow(fake_agent, chat):
    """A chatflow that drafts, waits for a form, and goes on only for a stream that is open when that is submitted."""

    def start(streams=True, **form):
        form = {
            "form_id": "f",
            "form_token": "k",
            "form_content": "Send {{#$output.note#}}?",
            "actions": BUTTONS,
            **form,
        }
        paused = dify_event("workflow_paused", workflow_run_id="r", data={"reasons": [form]})
        drafting = dify_node("Draft", "llm", outputs={"usage": usage(10, 1, "0.25")})
        first = dify_stream(*drafting, dify_event("human_input_required", data=form), paused)
        submitted, rest = threading.Event(), dify_stream(says("Sent"), END)
        rest.chunks.insert(1, submitted)

        def submit(_):
            assert agent.requests[-2].query == "user=greenroom"
            submitted.set()
            return whole({})

        agent = fake_agent(
            first if streams else whole({**paused, "answer": ""}), submit, get={"/v1/workflow/r/events": rest}
        )
        return agent, chat(agent.url, preset="dify", stream=streams)

    return start


@pytest.mark.parametrize(
    ("form", "kind", "answer", "action", "inputs"),
    [
        ({}, "approval", "yes", "approve", {}),
        ({"streams": False}, "approval", "no", "reject", {}),
        ({"inputs": [NOTE]}, "input", "yes", "approve", {"note": "none"}),
        ({"inputs": [NOTE]}, "input", "redo: Shorter: much", "reject", {"note": "Shorter: much"}),
        ({"inputs": [NOTE]}, "input", json.dumps({"action": "Ship it", "note": "Go"}), "approve", {"note": "Go"}),
        ({"inputs": [NOTE], "actions": [{"id": "go", "title": "Send"}]}, "input", "no", "go", {"note": "no"}),
    ],
)
async def test_a_form_is_a_pause_and_its_answer_resumes_the_run(form, kind, answer, action, inputs, paused_flow):
    agent, conversation = paused_flow(**form)

    first, second = await conversation.say("Draft it"), await conversation.say(answer)

    assert (first.text, [item.kind for item in first.pending]) == ("Send `note`?", [kind])
    assert (agent.posts[1].path, agent.posts[1].json) == (
        "/v1/form/human_input/k",
        {"action": action, "inputs": inputs, "user": "greenroom"},
    )
    assert (second.status, second.text) == ("completed", "Sent")
    assert sum(turn.usage.input_tokens for turn in (first, second) if turn.usage) == 30


async def test_an_answer_that_chooses_no_button_is_asked_for_again(paused_flow):
    agent, conversation = paused_flow(inputs=[NOTE])

    _, again, last = [await conversation.say(text) for text in ("Draft it", "Maybe", "Ship it")]

    assert again.pending[0].prompt.startswith("That answer fits none")
    assert (last.text, len(agent.posts)) == ("Sent", 2)
