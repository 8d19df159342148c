import asyncio
import json

import pytest
from aiohttp import web

from greenroom.protocols.rest import n8n
from tests.support.fake_agent import whole
from tests.support.frameworks import calls_of
from tests.support.products import n8n_stream

SAYS = [("begin", "AI", None), ("item", "AI", "Hel"), ("item", "AI", "lo"), ("end", "AI", None)]
FAILS = ("error", "Lookup", "boom")


async def test_a_stream_goes_on_after_a_failed_node(fake_agent, chat):
    agent = fake_agent(n8n_stream(("keepalive", None, None), FAILS, *SAYS))
    conversation = chat(f"{agent.url}/webhook/abc/chat")

    turn = await conversation.say("Hi")

    assert (turn.protocol, turn.status, turn.text) == ("rest", "completed", "Hello")
    assert [(step.name, step.error) for step in turn.steps[1:]] == [("Lookup", "boom"), ("AI", None)]
    assert [post.json for post in agent.posts if post.json] == [
        {"action": "sendMessage", "sessionId": conversation.id, "chatInput": "Hi"}
    ]


@pytest.mark.parametrize(
    ("chunks", "text", "words"),
    [
        ([FAILS], "", 'The node "Lookup" failed: boom'),
        ([*SAYS[:2], ("error", "AI", None)], "Hel", "n8n gave no cause"),
        (SAYS[:2], "Hel", "closed the stream"),
    ],
)
async def test_a_stream_that_does_not_go_on_has_failed(chunks, text, words, fake_agent, chat):
    turn = await chat(fake_agent(n8n_stream(*chunks)).url, preset="n8n").say("Hi")

    assert (turn.text, words in turn.error.message) == (text, True)


async def test_tool_calls_are_known_only_from_intermediate_steps(fake_agent, chat):
    steps = [{"action": {"tool": "find", "toolInput": {"q": 1}, "toolCallId": "c"}, "observation": "[7]"}]
    agent = fake_agent(whole({"output": "No"}), whole({"output": "Yes", "intermediateSteps": steps}))
    conversation = chat(agent.url, preset="n8n")

    silent, listing = await conversation.say("One"), await conversation.say("Two")

    assert ([gap.about for gap in silent.gaps], listing.gaps) == (["tool_calls"], [])
    assert (listing.text, calls_of(listing)) == ("Yes", [("find", {"q": 1}, [7])])


class Execution:
    """A workflow with response nodes. It greets, asks for a name, asks for approval, and fails if refused."""

    def __init__(self):
        link = "http://internal.invalid/n8n/webhook-waiting/7/node?approved={}&signature=s"
        buttons = [{"text": text, "link": link.format(value)} for text, value in (("No", "false"), ("Go", "true"))]
        self.questions = ["Your name?", json.dumps({"type": "with-buttons", "text": "Book it?", "buttons": buttons})]
        self.heard, self.starts, self.has_greeted = [], 0, False

    async def start(self, _):
        self.starts += 1
        return web.json_response({"executionStarted": True, "executionId": "7", "resumeToken": "t"})

    async def press(self, request):
        if not request.headers["User-Agent"].startswith("Mozilla/"):
            return web.Response()
        self.heard.append(request.query["approved"])
        return web.Response(text="Got it")

    async def socket(self, request):
        assert (request.query["executionId"], request.query["token"]) == ("7", "t")
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_str("n8n|heartbeat")
        assert await socket.receive_str() == "n8n|heartbeat-ack"
        if not self.has_greeted:
            self.has_greeted = True
            await socket.send_str("Welcome")
            await socket.send_str("n8n|continue")
        while len(self.heard) < len(self.questions):
            await socket.send_str(self.questions[len(self.heard)])
            if (message := await socket.receive()).type is not web.WSMsgType.TEXT:
                return socket
            self.heard.append(message.json()["chatInput"])
        if self.heard[-1] == "false":
            request.transport.close()
            await asyncio.sleep(0)
            return socket
        await socket.send_str('{"output": "Booked"}')
        await socket.send_str("n8n|continue")
        return socket


@pytest.fixture
async def execution(monkeypatch):
    monkeypatch.setattr(n8n, "_CONTINUE_S", 0.2)
    execution, app = Execution(), web.Application()
    app.router.add_post("/n8n/webhook/a/chat", execution.start)
    app.router.add_get("/n8n/webhook-waiting/7/node", execution.press)
    app.router.add_get("/n8n/chat", execution.socket)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    execution.url = f"http://127.0.0.1:{runner.addresses[0][1]}/n8n/webhook/a/chat"
    yield execution
    await runner.cleanup()


@pytest.mark.parametrize(("verdict", "pressed", "ending"), [("yes", "true", "completed"), ("no", "false", "failed")])
async def test_response_nodes_speak_ask_and_wait_for_approval(verdict, pressed, ending, execution, chat):
    conversation = chat(execution.url, preset="n8n")

    asked, waiting, last = [await conversation.say(text) for text in ("Hi", "Ada", verdict)]

    assert (asked.text, [item.kind for item in asked.pending]) == ("Welcome\n\nYour name?", ["input"])
    assert (waiting.text, [item.kind for item in waiting.pending]) == ("Book it?", ["approval"])
    assert (last.status, last.text) == (ending, "Booked" * (verdict == "yes"))
    assert (execution.heard, execution.starts) == (["Ada", pressed], 1)


async def test_an_answer_is_not_sent_to_a_later_question(execution, chat):
    conversation = chat(execution.url, preset="n8n")
    await conversation.say("Hi")
    execution.heard.append("the wait ran out")

    late = await conversation.say("Ada")

    assert ("no longer waits" in late.error.message, execution.heard) == (True, ["the wait ran out"])
