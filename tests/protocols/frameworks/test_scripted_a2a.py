import pytest

from greenroom.protocols.a2a.client import interface_of
from tests.support.fake_agent import DROP, HANG, whole
from tests.support.frameworks import logs_of
from tests.support.scripted_frameworks import a2a_card, stream

NO_METHOD = whole({"error": {"code": -32601, "message": "Method not found"}})


def message(*parts, role="agent", **fields):
    return {"role": role, "parts": [{"text": part} if isinstance(part, str) else part for part in parts], **fields}


def status(state, *parts, **fields):
    said = {"message": message(*parts)} if parts else {}
    return {"result": {"taskId": "t", "contextId": "c", "status": {"state": state, **said}, **fields}}


def artifact(part, artifact_id="a", **fields):
    return {"result": {"taskId": "t", "artifact": {**message(part), "artifactId": artifact_id}, **fields}}


def task(state, **fields):
    return {"result": {"id": "t", "contextId": "c", "status": {"state": state}, **fields}}


DONE = status("completed")
WHOLE = {"artifactId": "a", "parts": [{"text": "Half and half"}]}


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ([artifact("Draft"), artifact("Final"), DONE], "Final"),
        ([artifact("A", "1"), artifact("B", "2"), artifact("a", "1", append=True), DONE], "Aa\n\nB"),
        ([status("working", "Looking"), artifact("Answer"), status("completed", "All done")], "Answer"),
        ([status("working", "Twice"), artifact("Twice"), DONE], "Twice"),
        ([status("working", "Looking"), status("completed", "Answer")], "Answer"),
        ([status("working", "It is "), status("working", "18"), status("working", " C."), DONE], "It is 18 C."),
        ([status("working", "It"), status("working", "It is"), status("working", "It is so"), DONE], "It is so"),
        ([status("working", "Looked it up."), status("working", "It is 18 C."), DONE], "Looked it up.\n\nIt is 18 C."),
        ([artifact("Half"), task("completed", artifacts=[WHOLE])], "Half and half"),
        ([task("completed", history=[message("Old"), message("hi", role="user"), message("New")])], "New"),
        ([artifact({"data": {"n": 1}}), DONE], '{"n":1}'),
        ([artifact({"data": {"n": 1}}), artifact("Text", "b"), {"result": {"kind": "new-thing"}}, DONE], "Text"),
    ],
)
async def test_the_text_of_a_reply(scripted, frames, expected):
    turn = await scripted("a2a", stream(*frames, HANG)).say("hi")

    assert (turn.error, turn.text) == (None, expected)


@pytest.mark.parametrize("answer", [message("Hi"), {"message": message("Hi", role="ROLE_AGENT")}])
async def test_a_message_needs_no_task(scripted, answer):
    turn = await scripted("a2a", whole({"result": answer})).say("hi")

    assert (turn.status, turn.text) == ("completed", "Hi")


async def test_progress_goes_to_the_log(scripted):
    turn = await scripted("a2a", stream(status("working", "Looking"), artifact("Answer"), DONE)).say("hi")

    assert "Looking" in logs_of(turn)


@pytest.mark.parametrize(
    ("frames", "words"),
    [
        ([], "before its reply ended"),
        ([status("rejected", "Not my job")], "rejected. Not my job"),
        ([status("TASK_STATE_CANCELED")], "was cancelled"),
        ([{"error": {"code": -32603, "message": "Internal error", "data": "disk full"}}], "disk full"),
        ([status("working", "boom", metadata={"adk_error_code": "X"}), status("failed", "It failed")], "boom"),
    ],
)
async def test_a_failure_keeps_its_text(scripted, frames, words):
    turn = await scripted("a2a", stream(artifact("Half"), *frames), NO_METHOD).say("hi")

    assert (turn.text, words in turn.error.message) == ("Half", True)


async def test_a_task_whose_stream_is_lost_is_polled_and_not_sent_again(scripted):
    lost = stream(artifact("Half"), DROP)
    conversation = scripted("a2a", lost, whole(task("working")), whole(task("completed", artifacts=[WHOLE])))

    turn = await conversation.say("hi")

    assert turn.text == "Half and half"
    assert [post.json["method"] for post in conversation.agent.posts] == ["message/stream", "tasks/get", "tasks/get"]


@pytest.mark.slow
async def test_a_polled_task_that_never_changes_times_out_and_is_cancelled(scripted):
    conversation = scripted("a2a", whole(task("working")), stream=False, limits={"idle_timeout_s": 2})

    turn = await conversation.say("hi")

    assert (turn.error.kind, conversation.agent.posts[-1].json["method"]) == ("timeout", "tasks/cancel")


async def test_an_answer_names_its_task_and_the_next_message_does_not(scripted):
    asking = stream(artifact("Half and half"), status("input-required", "Which city?"))
    resumed = stream(task("input-required", artifacts=[WHOLE]), artifact("Paris it is", "b"), DONE)
    conversation = scripted("a2a", asking, resumed, user="ada", body={"metadata": {"tier": 2}})

    paused, answered = await conversation.say("hi"), await conversation.say("Paris")
    await conversation.say("more")

    assert [(item.kind, item.prompt) for item in paused.pending] == [("input", "Which city?")]
    assert answered.text == "Paris it is"
    sent = [post.json["params"] for post in conversation.agent.posts]
    assert [(each["message"].get("contextId"), each["message"].get("taskId")) for each in sent] == [
        (None, None),
        ("c", "t"),
        ("c", None),
    ]
    assert (sent[0]["metadata"], sent[0]["message"]["metadata"]) == ({"tier": 2}, {"userId": "ada"})


async def test_the_adk_bridges_confirmation_is_answered_with_a_function_response(scripted):
    def call(**data):
        return {"data": data, "metadata": {"adk_type": "function_call"}}

    asking = call(id="r", name="adk_request_confirmation", args={"originalFunctionCall": {"id": "c", "name": "rm"}})
    frames = [status("working", call(id="c", name="rm", args={})), status("input-required", asking)]
    conversation = scripted("a2a", stream(*frames), stream(DONE))

    paused = await conversation.say("hi")
    await conversation.say("yes")

    assert ([call.name for call in paused.tool_calls], paused.pending[0].call_id) == (["rm"], "c")
    (part,) = conversation.agent.posts[1].json["params"]["message"]["parts"]
    assert part["data"] == {"id": "r", "name": "adk_request_confirmation", "response": {"confirmed": True}}


async def test_the_old_card_name_under_a_sub_path_with_an_unreachable_host(fake_agent, chat):
    agent = fake_agent(stream(DONE), get={"/bot/.well-known/agent.json": a2a_card("http://0.0.0.0:1/")})

    turn = await chat(f"{agent.url}/bot", protocol="a2a").say("hi")

    assert (turn.status, [post.path for post in agent.posts]) == ("completed", ["/bot/"])


async def test_another_origin_in_the_card_gets_the_message_but_not_the_credentials(fake_agent, scripted):
    other = fake_agent(stream(DONE))
    card = {"/.well-known/agent-card.json": a2a_card(f"{other.url}/rpc")}

    turn = await scripted("a2a", whole({}, 404), get=card, headers={"Authorization": "Bearer secret"}).say("hi")

    assert (turn.status, "authorization" in other.posts[0].headers) == ("completed", False)


@pytest.mark.parametrize(
    ("advertised", "tried"),
    [
        ("http://localhost:9000/rpc", ["https://agent.example/rpc"]),
        ("http://agent.example/rpc", ["https://agent.example/rpc"]),
        ("https://bot:9000/rpc", ["https://agent.example/rpc"]),
        ("https://agent.example:8443/rpc", ["https://agent.example/rpc", "https://agent.example:8443/rpc"]),
        ("https://api.example/rpc", ["https://api.example/rpc"]),
    ],
)
def test_which_addresses_of_a_remote_card_are_believed(advertised, tried):
    interface = interface_of({"url": advertised}, "https://agent.example/.well-known/agent.json", None, None)

    assert list(interface.urls) == tried


async def test_a_card_with_only_grpc_says_so(scripted):
    card = {"/.well-known/agent-card.json": a2a_card(preferredTransport="GRPC")}

    assert "offers only GRPC 0.3" in (await scripted("a2a", get=card).say("hi")).error.message
