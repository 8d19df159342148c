import pytest

from greenroom.core.agent import Agent, Target
from greenroom.protocols.detection import detect
from tests.support.fake_agent import whole
from tests.support.frameworks import calls_of
from tests.support.scripted_frameworks import named, stream

STARTED = named("metadata", {"run_id": "r1"})


def chunk(content, namespace="", **fields):
    message = {"type": "AIMessageChunk", "id": "m", "content": content, **fields}
    return named(f"messages{namespace}", [message, {"langgraph_node": "model"}])


def update(*messages, node="model", namespace=""):
    return named(f"updates{namespace}", {node: {"messages": list(messages)}})


def ai(content, message_id="m", **fields):
    return {"type": "ai", "id": message_id, "content": content, **fields}


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ([chunk("He"), chunk("llo"), update(ai("Hello", "copy"))], "Hello"),
        ([chunk(piece, type="ai", tool_call_chunks=[]) for piece in ("He", "llo")], "Hello"),
        ([update({"role": "assistant", "content": "Plain"}), update(["ai", "Pair"])], "Plain\n\nPair"),
        ([chunk([{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Hi"}]), named("new", {})], "Hi"),
        ([named("updates", {"idle": None}), update(ai("Hi"), {"type": "human", "content": "Critique"})], "Hi"),
    ],
)
async def test_the_text_of_a_reply(scripted, frames, expected):
    turn = await scripted("langgraph", stream(STARTED, *frames)).say("hi")

    assert (turn.error, turn.text) == (None, expected)


async def test_a_subgraph_that_repeats_the_whole_history_adds_only_its_own(scripted):
    usage = {"usage_metadata": {"input_tokens": 5, "output_tokens": 1}}

    def run(request):
        history = [ai("Earlier", "old", **usage), *request.json["input"]["messages"], ai("Now", **usage)]
        inside = [chunk("Now", "|team:1", **usage), update(history[-1], namespace="|team:1")]
        return stream(STARTED, *inside, update(*history, node="team"))

    turn = await scripted("langgraph", run).say("hi")

    assert (turn.text, turn.usage.input_tokens, turn.parts[0].author) == ("Now", 5, "team")


async def test_parallel_calls_are_built_from_chunks_and_not_from_their_junk(scripted):
    pieces = [
        {"index": 0, "id": "a", "name": "f", "args": '{"x"'},
        {"index": 1, "id": "b", "name": "g", "args": '{"y'},
        {"index": 0, "args": ": 1}"},
    ]
    frames = [chunk("", tool_call_chunks=[piece], tool_calls=[{"id": "junk", "args": {}}]) for piece in pieces]

    turn = await scripted("langgraph", stream(STARTED, *frames)).say("hi")

    assert calls_of(turn) == [("f", {"x": 1}, None), ("g", '{"y', None)]


@pytest.mark.parametrize(("status", "kind"), [("interrupted", "agent"), ("running", "incomplete_reply")])
@pytest.mark.slow
async def test_a_stream_that_closes_on_an_unfinished_run_has_failed(scripted, status, kind):
    run = {"/threads/t1/runs/r1": whole({"status": status})}

    turn = await scripted("langgraph", stream(STARTED, chunk("Half")), get=run).say("hi")

    assert (turn.text, turn.error.kind) == ("Half", kind)


@pytest.mark.parametrize(
    ("options", "message", "sent", "text"),
    [({}, "cats", {"topic": "cats"}, '{"joke":"Ha"}'), ({"output_key": "joke"}, '{"n": 2}', {"n": 2}, "Ha")],
)
async def test_a_graph_that_is_no_chat(scripted, options, message, sent, text):
    schemas = {"/assistants/a1/schemas": whole({"input_schema": {"properties": {"topic": {"type": "string"}}}})}
    play = stream(STARTED, named("updates", {"write": {"joke": "Ha"}}))
    conversation = scripted("langgraph", play, get=schemas, options=options)

    turn = await conversation.say(message)

    assert (conversation.agent.posts[-1].json["input"], turn.text) == (sent, text)


async def test_a_breakpoint_goes_on_without_input_and_the_user_and_the_body_are_sent(scripted):
    paused, state = stream(STARTED, named("updates", {"__interrupt__": []})), {"/threads/t1/state": whole({})}
    body = {"config": {"configurable": {"tier": 2}}, "input": {"extra": 1}}
    conversation = scripted("langgraph", paused, whole([]), stream(STARTED), get=state, user="ada", body=body)

    assert (await conversation.say("hi")).status == "input_required"
    await conversation.say("go")

    first, resumed = (post.json for post in conversation.agent.posts if post.path.endswith("/stream"))
    assert (first["input"]["extra"], resumed["input"]) == (1, None)
    assert resumed["config"] == {"configurable": {"user_id": "ada", "tier": 2}}


async def test_assistants_are_listed_and_found_beyond_the_first_page(fake_agent, chat, network):
    made = [{"assistant_id": f"a{n}", "graph_id": "g", "name": f"Shop {n or 1}"} for n in range(1200)]
    own = {"assistant_id": "own", "graph_id": "g", "name": "Compiled", "metadata": {"created_by": "system"}}

    def answer(request):
        if request.path == "/assistants/search":
            return whole([*made, own][request.json["offset"] :][: request.json["limit"]])
        return whole({"thread_id": "t1"}) if request.path == "/threads" else stream(STARTED, chunk("Hi"))

    agent = fake_agent(answer, get={"/info": whole({"flags": {"assistants": True}})})

    patient = Agent(url=agent.url, protocol="langgraph", limits={"detection_timeout_s": 30})
    apps = (await detect(Target("a", patient), network)).match.apps
    turns = [await chat(agent.url, protocol="langgraph", app=app).say("hi") for app in (None, "Shop 1199", *apps[-2:])]

    assert (len(apps), apps[0]) == (1201, "g")
    assert [turn.session["app"] for turn in turns] == ["own", "a1199", "a1", "a0"]
