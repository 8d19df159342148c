"""Replies that Greenroom writes, as the real SDKs and Greenroom's own readers take them, and edited requests."""

import copy
from http.server import BaseHTTPRequestHandler

import pytest

from greenroom.core.turn import Usage
from greenroom.models.apis import chat_api_of
from greenroom.models.call import CallBlock, ResultBlock
from greenroom.models.reader import read_call
from greenroom.tracing.calls.model_reply import ModelReply
from tests.inside.fake_link import LoopbackServer

HI = [{"role": "user", "content": "Hi"}]
GEMINI = {"contents": [{"role": "user", "parts": [{"text": "Hi"}]}], "system_instruction": {"parts": [{"text": "Old"}]}}
CHAT = {"model": "m", "messages": [{"role": "developer", "content": "Old"}, *HI]}
RESPONSES = {"model": "m", "input": "Hi", "instructions": "Old"}
MESSAGES = {"model": "m", "messages": HI, "system": [{"type": "text", "text": "Old"}]}
REQUESTS = [
    ("/v1/chat/completions", CHAT),
    ("/v1/chat/completions", {**CHAT, "stream": True}),
    ("/openai/deployments/m/chat/completions?api-version=1", {"messages": HI}),
    ("/v1/responses", RESPONSES),
    ("/v1/responses", {"model": "m", "input": CHAT["messages"], "stream": True}),
    ("/v1/messages", MESSAGES),
    ("/v1/messages", {**MESSAGES, "stream": True}),
    ("/v1beta/models/m:generateContent", GEMINI),
    ("/v1beta/models/m:streamGenerateContent", GEMINI),
    ("/v1/projects/p/locations/l/publishers/google/models/m:streamGenerateContent?alt=sse", GEMINI),
    ("/publishers/anthropic/models/m:streamRawPredict", {"messages": HI, "stream": True}),
]
CALLS = [CallBlock(name="look", value={"id": 7}), CallBlock(name="send", value={"to": "é"})]
USAGE = Usage(input_tokens=11, output_tokens=5)
each_request = pytest.mark.parametrize(("url", "body"), REQUESTS)


def api_at(url):
    return chat_api_of("POST", url.partition("?")[0])


def received(url, body, response):
    written = api_at(url).write_reply(url, body, response)
    reply = ModelReply(api_at(url), 200, written.content_type)
    reply.feed(b"".join(written.pieces))
    reply.finish()
    assert reply.error is None
    return reply


@each_request
def test_a_written_reply_reads_back_and_can_lose_a_call(url, body):
    api = api_at(url)

    reply = received(url, body, api.new_response(body, "One\nmoment", CALLS, USAGE))
    fewer = received(url, body, api.without_calls(reply.response, [0]))

    assert [(call.name, call.arguments) for call in reply.tool_calls] == [("look", {"id": 7}), ("send", {"to": "é"})]
    assert [(call.name, call.value) for call in api.tool_calls(fewer.response)] == [("send", {"to": "é"})]
    assert read_call(body, fewer.response).replies[0].text == "One\nmoment"
    assert reply.usage == fewer.usage == USAGE


@each_request
def test_a_request_takes_another_prompt_another_model_and_an_exchange(url, body):
    api, before = api_at(url), copy.deepcopy(body)
    results = [ResultBlock(value={"found": 1}), ResultBlock(value="down", failed=True)]

    moved, edited = api.with_model(url, api.with_system_prompt(body, "New"), "other")
    edited = api.with_exchange(edited, len(api.messages(edited)), api.new_response(body, "", CALLS), results)

    system, user, asked, *told = read_call(edited).messages
    found, failed = (block for message in told for block in message.blocks)
    assert (system.text, user.text, [block.name for block in asked.blocks]) == ("New", "Hi", ["look", "send"])
    assert "found" in str(found.value)
    assert failed.failed or failed.value == "Error: down"
    assert (api.model_name(moved, edited), moved.partition("?")[2]) == ("other", url.partition("?")[2])
    assert [message.role for message in read_call(api.with_system_prompt(body, "")).messages] == ["user"]
    assert body == before


def signed_replies():
    look, send = ({"name": name, "arguments": "{}"} for name in ("look", "send"))
    signed = {"id": "a", "function": look, "extra_content": {"google": {"thought_signature": "SIGNED"}}}
    message = {"role": "assistant", "reasoning_content": "Hm", "tool_calls": [signed, {"id": "b", "function": send}]}
    yield REQUESTS[1], {"choices": [{"message": message, "finish_reason": "tool_calls"}]}
    thought = {"type": "reasoning", "id": "r", "summary": [{"text": "Hm"}], "encrypted_content": "SIGNED"}
    calls = [{"type": "function_call", "call_id": each["name"], **each} for each in (look, send)]
    yield REQUESTS[4], {"output": [thought, *calls]}
    calls = [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in ("look", "send")]
    yield REQUESTS[6], {"content": [{"type": "thinking", "thinking": "Hm", "signature": "SIGNED"}, *calls]}
    calls = [{"functionCall": {"name": "look"}, "thoughtSignature": "SIGNED"}, {"functionCall": {"name": "send"}}]
    content = {"parts": [{"text": "Hm", "thought": True}, *calls]}
    yield REQUESTS[9], {"candidates": [{"content": content, "finishReason": "STOP"}]}


@pytest.mark.parametrize(("sent", "response"), list(signed_replies()))
def test_reasoning_and_its_signature_outlive_the_first_call(sent, response):
    (url, body), api = sent, api_at(sent[0])

    fewer = received(url, body, api.without_calls(received(url, body, response).response, [0])).response
    again = api.with_exchange(body, 9, fewer, [ResultBlock(value="sent")])

    assert "SIGNED" in str(again)
    assert [block.type for block in read_call(again).messages[-2].blocks] == ["reasoning", "call"]


class Answering(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        api, body = api_at(self.path), {"model": "m", "stream": True}
        written = api.write_reply(self.path, body, api.new_response(body, "Wait", CALLS, USAGE))
        self.send_response(200)
        self.send_header("Content-Type", written.content_type)
        self.end_headers()
        self.wfile.writelines(written.pieces)


@pytest.mark.slow
def test_the_sdks_assemble_a_written_stream():
    import anthropic
    import openai

    with LoopbackServer(Answering) as server:
        with openai.OpenAI(base_url=server.url, api_key="k", _strict_response_validation=True) as client:
            with client.chat.completions.stream(model="m", messages=HI) as stream:
                chat = stream.get_final_completion().choices[0].message
            with client.responses.stream(model="m", input="Hi") as stream:
                response = stream.get_final_response()
        with (
            anthropic.Anthropic(base_url=server.url, api_key="k", _strict_response_validation=True) as client,
            client.messages.stream(model="m", messages=HI, max_tokens=9) as stream,
        ):
            message = stream.get_final_message()

    assert chat.content == response.output_text == message.content[0].text == "Wait"
    assert chat.tool_calls[0].function.arguments == response.output[1].arguments == '{"id":7}'
    assert (message.content[1].input, message.stop_reason, message.usage.input_tokens) == ({"id": 7}, "tool_use", 11)


@pytest.mark.parametrize("method", ["invoke", "invoke-with-response-stream"])
def test_anthropic_on_bedrock_is_answered_in_its_own_framing(method):
    url, body = f"/model/anthropic.claude-3-haiku-20240307-v1%3A0/{method}", {"messages": HI}

    reply = received(url, body, api_at(url).new_response(body, "", CALLS, USAGE))

    assert ([call.name for call in reply.tool_calls], reply.usage) == (["look", "send"], USAGE)
    assert api_at(url).with_model(url, body, "anthropic.other") == (f"/model/anthropic.other/{method}", body)
