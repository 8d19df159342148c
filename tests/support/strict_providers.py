"""Stand-ins for OpenAI, Anthropic and Gemini that refuse what the real ones refuse.

The fields that they know come from the providers' SDKs. Each model thinks, calls `look` once for every message of the
user's, and then says what the tool gave.
"""

import hashlib
import itertools
import json
import re
from functools import cache
from importlib import import_module

from greenroom.core.json.loose import objects
from greenroom.models.apis.anthropic import AnthropicMessages
from greenroom.models.apis.chat_completions import ChatCompletions
from greenroom.models.apis.responses import Responses
from tests.support.fake_agent import Play, whole

ARGUMENTS = {"city": "Paris"}
_numbers = itertools.count()


@cache
def fields_of(api):
    module, name = {
        "chat": ("openai.types.chat.completion_create_params", "Completion"),
        "responses": ("openai.types.responses.response_create_params", "Response"),
        "messages": ("anthropic.types.message_create_params", "Message"),
    }[api]
    return set(getattr(import_module(module), f"{name}CreateParamsStreaming").__annotations__)


class Refusal(Exception):
    pass


def require(holds, message):
    if not holds:
        raise Refusal(message)


def seal(*bound_to):
    return hashlib.sha256(json.dumps(bound_to, sort_keys=True).encode()).hexdigest()


class Provider:
    """A play for `fake_agent`. `refusals` has each 400, and `reasoning` how much of it each request sent back."""

    def __init__(self):
        self.account = "first"
        self.refusals, self.reasoning = [], []

    def __call__(self, request):
        try:
            api, response = self.answer(request.path, request.json)
        except Refusal as refusal:
            self.refusals.append(str(refusal))
            return whole({"error": {"type": "invalid_request_error", "message": str(refusal)}}, 400)
        written = api.write_reply(request.path, request.json, response)
        return Play(written[1], headers={"Content-Type": written[0]})


def check_fields(fields, known):
    for name in fields:
        require(name in known, f"Unknown parameter: '{name}'.")


def check_schemas(schemas):
    for schema in schemas:
        is_plain = schema.get("type") == "object" and not schema.keys() & {"anyOf", "oneOf", "allOf"}
        require(is_plain, "A tool's schema does not support oneOf, allOf, or anyOf at the top level.")


def check_chat(body, message_fields, call_fields):
    check_schemas(tool["function"]["parameters"] for tool in body.get("tools", ()))
    for message in body["messages"]:
        check_fields(message, {"role", "content", "tool_calls", "tool_call_id", *message_fields})
        for call in message.get("tool_calls", ()):
            check_fields(call, {"id", "type", "function", *call_fields})
    asked = [call["id"] for message in body["messages"] for call in message.get("tool_calls", ())]
    answered = [message["tool_call_id"] for message in body["messages"] if message["role"] == "tool"]
    require(asked == answered, "Each tool call must be followed by its result.")
    return asked


def chat_reply(body, usage, **call_fields):
    last = body["messages"][-1]
    function = {"name": "look", "arguments": json.dumps(ARGUMENTS)}
    message = {"role": "assistant", "content": last["content"]}
    if last["role"] == "user" and body.get("tools"):
        message |= {"content": None, "tool_calls": [{"type": "function", "function": function, **call_fields}]}
    return ChatCompletions(), {"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage}


class OpenAi(Provider):
    """Any model but gpt-4o is taken for GPT-5.6, as an Azure deployment of it would be."""

    def answer(self, path, body):
        effort = body.get("reasoning_effort") or body.get("reasoning", {}).get("effort")
        reasons = body["model"] != "gpt-4o" and effort != "none"
        for name in ("temperature", "top_p") if reasons else ():
            require(name not in body, f"Unsupported parameter: '{name}' is not supported with this model.")
        return self.responses(body, reasons) if path.endswith("/responses") else self.chat(body, reasons)

    def chat(self, body, reasons):
        check_fields(body, fields_of("chat"))
        require(
            body["model"] == "gpt-4o" or "max_tokens" not in body,
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'.",
        )
        require(not (reasons and body.get("tools")), "Function tools with reasoning need /v1/responses for this model.")
        require(all(len(call_id) <= 40 for call_id in check_chat(body, (), ())), "A tool call's id is too long.")
        return chat_reply(body, {"prompt_tokens": 20, "completion_tokens": 4}, id=f"call_{next(_numbers)}")

    def responses(self, body, reasons):
        check_fields(body, fields_of("responses"))
        check_schemas(tool["parameters"] for tool in body.get("tools", ()) if tool["type"] == "function")
        require(reasons or body["model"] != "gpt-4o" or "include" not in body, "Encrypted content is not supported.")
        items = body["input"]
        for item, following in itertools.pairwise([*items, {}]):
            kind = item.get("type", "message")
            require(kind in ("message", "reasoning", "function_call", "function_call_output"), f"Invalid value: {kind}")
            require(len(item.get("call_id", "")) <= 64, "A call's id is too long.")
            if kind == "reasoning":
                require("id" in item, "Missing required parameter: 'input[].id'.")
                is_own = item.get("encrypted_content") == seal(self.account, body["model"], item["id"])
                require(is_own, f"The encrypted content for item {item['id']} could not be verified.")
                require(following.get("id", "").endswith(item["id"]), "Reasoning came without its following item.")
        self.reasoning.append(sum(item.get("type") == "reasoning" for item in items))
        own_id = f"rs_{next(_numbers)}"
        sealed = seal(self.account, body["model"], own_id)
        output = [{"type": "reasoning", "id": own_id, "summary": [], "encrypted_content": sealed}] if reasons else []
        if items[-1].get("role") == "user" and body.get("tools"):
            call = {"call_id": f"call_{own_id}", "name": "look", "arguments": json.dumps(ARGUMENTS)}
            output.append({"type": "function_call", "id": f"fc_{own_id}", **call})
        else:
            content = [{"type": "output_text", "text": items[-1].get("output", "Hello."), "annotations": []}]
            said = {"role": "assistant", "phase": "final_answer", "content": content}
            output.append({"type": "message", "id": f"msg_{own_id}", **said})
        return Responses(), {
            "model": body["model"],
            "output": output,
            "usage": {"input_tokens": 20, "output_tokens": 4},
        }


class Anthropic(Provider):
    """Every model is taken for Claude Opus 5.5, which always thinks."""

    def answer(self, path, body):
        check_fields(body, fields_of("messages"))
        require("max_tokens" in body, "max_tokens: Field required")
        check_schemas(tool["input_schema"] for tool in body.get("tools", ()))
        before, ids = [self.account, body["model"], body.get("system"), body.get("tools")], []
        for message in body["messages"]:
            for block in objects(message["content"]) or [{"type": "text", "text": message["content"]}]:
                kind = block["type"]
                require(kind in ("text", "thinking", "tool_use", "tool_result"), f"Input tag '{kind}' is not expected.")
                require(kind != "text" or block["text"], "Text content blocks must be non-empty.")
                if kind == "thinking":
                    is_bound = block["signature"] == seal(before, block["thinking"])
                    require(is_bound, "Invalid `signature` in `thinking` block: it is bound to another conversation.")
                if kind == "tool_use":
                    require(re.fullmatch(r"[\w-]+", block["id"]), "tool_use.id: String should match pattern.")
                    require(block["id"] not in ids, "`tool_use` ids must be unique.")
                    ids.append(block["id"])
                require(kind != "tool_result" or block["tool_use_id"] in ids, "Unexpected `tool_use_id`.")
                before.append(block)
        self.reasoning.append(sum(block["type"] == "thinking" for block in before[4:]))
        content = [{"type": "thinking", "thinking": " Hm.\n", "signature": seal(before, " Hm.\n")}]
        if asks := before[-1]["type"] == "text" and body.get("tools"):
            content.append({"type": "tool_use", "id": f"toolu_{next(_numbers)}", "name": "look", "input": ARGUMENTS})
        else:
            content.append({"type": "text", "text": before[-1].get("content", "Hello.")})
        ending = {"stop_reason": "tool_use" if asks else "end_turn", "usage": {"input_tokens": 20, "output_tokens": 4}}
        return AnthropicMessages(), {"model": body["model"], "content": content, **ending}


class Gemini(Provider):
    """Google's route for OpenAI's clients."""

    def answer(self, path, body):
        check_fields(body, fields_of("chat") - {"store", "verbosity"} | {"extra_body"})
        check_chat(body, (), ["extra_content"])
        own, signatures = seal(self.account, body["model"]), []
        for message in body["messages"]:
            if message["role"] == "user":
                signatures = []
            for call in message.get("tool_calls", ())[:1]:
                signatures.append(call.get("extra_content", {}).get("google", {}).get("thought_signature"))
                require(
                    signatures[-1] in (None, own, "skip_thought_signature_validator"), "Corrupted thought signature."
                )
        require(all(signatures), "Function call is missing a thought_signature in functionCall parts.")
        self.reasoning.append(json.dumps(body).count(own))
        usage = {"prompt_tokens": 20, "completion_tokens": 4, "total_tokens": 124}
        # Servers behind this route have used one id for every call, and characters that Anthropic refuses.
        return chat_reply(body, usage, id="function.look:0", extra_content={"google": {"thought_signature": own}})
