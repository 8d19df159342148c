import json

import pytest
from aiohttp import web

from tests.support.frameworks import adapter_of, calls_of


def response(request_id, body, **fields):
    text = body if isinstance(body, str) else json.dumps(body)
    return {"type": "cf_agent_use_chat_response", "id": request_id, "body": text, "done": False, **fields}


def text(request_id, delta, **fields):
    return response(request_id, {"type": "text-delta", "id": "0", "delta": delta}, **fields)


def done(request_id):
    return response(request_id, "", done=True)


@pytest.fixture
async def worker(chat):
    """`await worker(answer)`: each frame received is answered by what `answer` yields; None closes the socket."""
    runners = []

    async def start(answer, stored=(), **settings):
        async def history(_):
            return web.json_response(list(stored))

        async def connect(request):
            socket = web.WebSocketResponse(protocols=["bearer"])
            await socket.prepare(request)
            async for message in socket:
                for frame in answer({**message.json(), "protocol": socket.ws_protocol}):
                    await (socket.close() if frame is None else socket.send_str(json.dumps(frame).strip('"')))
            return socket

        app = web.Application()
        app.add_routes([web.get("/agents/a/{name}/get-messages", history), web.get("/agents/a/{name}", connect)])
        runners.append(web.AppRunner(app))
        await runners[-1].setup()
        await web.TCPSite(runners[-1], "127.0.0.1", 0).start()
        return chat(f"ws://127.0.0.1:{runners[-1].addresses[0][1]}/agents/a", protocol="cloudflare", **settings)

    yield start
    for runner in runners:
        await runner.cleanup()


async def test_frames_of_other_requests_and_unknown_ones_are_passed_over(worker):
    def answer(frame):
        yield from ("pong", {"type": "new"}, text("other", "Theirs"), done("other"))
        yield from (text(frame["id"], frame["protocol"]), done(frame["id"]))

    turn = await (await worker(answer, options={"subprotocols": ["bearer", "token"]})).say("hi")

    assert (turn.error, turn.text) == (None, "bearer")


async def test_an_old_agent_sends_pieces_of_the_data_stream(worker):
    def answer(frame):
        yield from (response(frame["id"], body) for body in ('0:"He"\n0:"l', 'lo"\n'))
        yield done(frame["id"])

    assert (await (await worker(answer)).say("hi")).text == "Hello"


@pytest.mark.parametrize(
    ("still_running", "expected"), [(True, ("One two", None)), (False, ("One", "incomplete_reply"))]
)
async def test_a_lost_socket_is_rejoined_without_repeats(worker, still_running, expected):
    requests = []

    def answer(frame):
        if frame["type"] == "cf_agent_use_chat_request":
            requests.append(frame["id"])
            yield from (text(frame["id"], "One", seq=0), None)
        elif frame["type"] == "cf_agent_stream_resume_request":
            yield {"type": f"cf_agent_stream_{'resuming' if still_running else 'resume_none'}", "id": requests[0]}
        else:
            yield from (text(frame["id"], "One", seq=0), text(frame["id"], " two", seq=1), done(frame["id"]))

    turn = await (await worker(answer)).say("hi")

    assert ((turn.text, turn.error and turn.error.kind), len(requests)) == (expected, 1)


async def test_a_continuation_that_ends_unseen_is_read_from_the_history(worker):
    call = {"type": "tool-rm", "toolCallId": "c", "input": {}}
    stored = []

    def answer(frame):
        if frame["type"] == "cf_agent_use_chat_request":
            stored.append({"role": "assistant", "parts": [{**call, "state": "approval-requested"}]})
            yield response(frame["id"], {**call, "type": "tool-input-available", "toolName": "rm"})
            yield response(frame["id"], {**call, "type": "tool-approval-request", "approvalId": "a"})
            yield done(frame["id"])
        elif frame["type"] == "cf_agent_tool_approval":
            stored[0]["parts"] = [{**call, "state": "output-available", "output": 1}, {"type": "text", "text": "Gone"}]
            yield {"type": "cf_agent_stream_resuming", "id": "next"}
        else:
            yield done("next")

    conversation = await worker(answer, stored)
    await conversation.say("hi")
    turn = await conversation.say("yes")

    assert (turn.text, calls_of(turn)) == ("Gone", [("rm", {}, 1)])


async def test_offered_tools_go_with_the_request(worker):
    def answer(frame):
        (tool,) = json.loads(frame["init"]["body"])["clientTools"]
        yield from (text(frame["id"], tool["name"]), done(frame["id"]))

    assert (await (await worker(answer, tools=[{"name": "locate"}])).say("hi")).text == "locate"


async def test_a_list_of_any_shape_is_shown(worker, network):
    def answer(frame):
        chats = [{"chat_id": "c1", "updated_at": 1_800_000_000_000}, {"odd": True}]
        yield {"type": "rpc", "id": frame["id"], "success": frame["method"] == "getChats", "result": {"chats": chats}}

    listed = await adapter_of(await worker(answer, options={"list_method": "getChats"}), network).conversations()

    assert [(held.id, held.updated_at) for held in listed] == [("c1", "2027-01-15T08:00:00.000000Z"), ("", None)]
    assert listed[1].details == {"odd": True}
