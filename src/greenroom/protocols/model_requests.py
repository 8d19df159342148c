"""Writes one turn's requests to a model, in the way that this model and its server take them."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from greenroom.core import addresses
from greenroom.core.agent import Target
from greenroom.core.errors import TurnError
from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object, count, objects
from greenroom.core.values import JsonObject
from greenroom.models import families, natives
from greenroom.models.api import AskedApi, RequestContent
from greenroom.models.apis.chat_completions import signed_for_gemini
from greenroom.models.parameters import SAMPLING, spelled
from greenroom.models.prompt import as_chat, forms_of
from greenroom.models.reader import read_tools
from greenroom.models.schemas import with_object_schema
from greenroom.protocols.adapter import Request

_HOSTS = {
    "api.openai.com": "openai",
    "openai.azure.com": "azure",
    "api.anthropic.com": "anthropic",
    "generativelanguage.googleapis.com": "gemini",
}
_UNSUPPORTED = re.compile(r"unsupported|not support|n't support|deprecated|unknown|unrecognized|not permitted", re.I)
#: How OpenAI, Anthropic, Google and Groq refuse reasoning that is not theirs, or no longer fits the conversation.
_STALE = re.compile(
    r"signature|encrypted.content|thinking.{0,2} block|extra_content|not persisted|'reasoning(_content)?'", re.I
)


class Written(NamedTuple):
    body: JsonObject
    #: For the native pieces of the reply.
    stamp: JsonObject
    #: What the user must know of the settings that were not sent.
    notice: str | None


class RequestWriter:
    def __init__(self, target: Target) -> None:
        self._agent = agent = target.agent
        host = f".{urlsplit(agent.url or '').hostname}"
        hosted = next((name for domain, name in _HOSTS.items() if host.endswith(f".{domain}")), None)
        self._provider = hosted or (agent.provider if target.as_model else None)
        #: False for an agent that only speaks a model's API. It gets its parameters as they were written.
        self.is_for_provider = target.as_model or hosted is not None
        self._refused: set[str] = set()
        #: The request whose reasoning was refused. The stamp of its reply tells later ones.
        self._afresh: Request | None = None
        self._has_reasoning = False

    def write(
        self, api: AskedApi, url: str, model: str, request: Request, usual: JsonObject, begun: Sequence[JsonObject]
    ) -> Written:
        agent, strict = self._agent, self._is_at_own_provider(model)
        parameters, left_out = agent.parameters, list[str]()
        if self.is_for_provider:
            parameters, left_out = spelled(parameters, api.form, model, strict=strict)
        settings = jsontext.merge(parameters, agent.body)
        tools = [with_object_schema(tool) for tool in request.tools] if self._checks_schemas(api) else request.tools
        # They are in another form only where Chat Completions stands in for Responses.
        earlier = request.earlier if api.form in forms_of(request.earlier) else as_chat(request.earlier)
        opening = [agent.system_prompt, [tool.model_dump() for tool in tools], earlier]
        opening += [settings.get("system"), settings.get("tools")]
        source = [api.form, addresses.display(url), settings.get("model", model)]
        valid = natives.still_valid(request.messages, source, opening, afresh=self._afresh is request)
        messages = valid.messages
        if strict or api.form == "anthropic":
            messages = natives.with_usable_ids(messages, api.call_id)
        earlier = api.without_reasoning(earlier) if valid.started_afresh else earlier
        content = api.write_request(
            RequestContent(model, agent.system_prompt, earlier, messages, request.answers, tools)
        )
        sent = content[api.messages_field]
        self._has_reasoning = api.without_reasoning(sent) != sent
        content[api.messages_field] = [*(signed_for_gemini(sent) if self._is_gemini(api) else sent), *begun]
        # Anthropic's limit on a reply covers its thinking.
        if api.form == "anthropic" and (budget := count(as_object(settings.get("thinking")).get("budget_tokens"))):
            content["max_tokens"] = max(content["max_tokens"], budget + 4096)
        body = jsontext.merge({**({"model": model} if model else {}), **content, "stream": agent.stream}, usual)
        body = jsontext.merge(body | parameters, agent.body)
        # The provider's own tools, such as web search, are parameters, and stand beside the agent's.
        if self.is_for_provider and "tools" in content and "tools" in parameters and "tools" not in agent.body:
            named = {tool.name for tool in read_tools(parameters["tools"])}
            others = (sent for tool, sent in zip(tools, content["tools"], strict=True) if tool.name not in named)
            body["tools"] = [*objects(parameters["tools"]), *others]
        if "max_tokens" in self._refused:
            body["max_completion_tokens"] = body.get("max_tokens")
        left_out += [name for name in settings if name in self._refused - {"max_tokens"}]
        names = ", ".join(dict.fromkeys(left_out))
        notice = f"Sent without {names}, which {model or 'this model'} does not take here." if names else None
        return Written({name: value for name, value in body.items() if name not in self._refused}, valid.stamp, notice)

    def learns_from(self, refusal: TurnError, request: Request, body: JsonObject) -> bool:
        """Whether the next request will be without the cause. A deployment's name may not tell its model."""
        cause = refusal.cause
        if refusal.status not in (400, 404, 422):
            return False
        if self.is_for_provider and _UNSUPPORTED.search(cause):
            causes = {name: name for name in (*SAMPLING, "stream_options")}
            causes |= {"max_tokens": "max_completion_tokens", "include": "encrypted.content"}
            if named := {name for name, words in causes.items() if name in body and re.search(words, cause, re.I)}:
                self._refused |= named
                return True
        if self._has_reasoning and self._afresh is not request and _STALE.search(cause):
            self._afresh = request
            return True
        return False

    def _is_at_own_provider(self, model: str) -> bool:
        """OPENAI_BASE_URL and ANTHROPIC_BASE_URL often name a server of other models, which has rules of its own."""
        if self._provider == "openai":
            return families.is_openai(model)
        if self._provider == "anthropic":
            return any(families.claude_version(model))
        return self._provider in ("azure", "gemini")

    def _checks_schemas(self, api: AskedApi) -> bool:
        return self.is_for_provider or api.form == "anthropic"

    def _is_gemini(self, api: AskedApi) -> bool:
        return self._provider == "gemini" and api.form == "openai"


def with_advice(error: TurnError) -> TurnError:
    """The advice for a status alone would blame the model's name for a parameter."""
    if error.status not in (400, 422):
        return error
    if "stream_options" in error.cause:
        advice = "To stop asking for usage, set the agent's options.include_usage to false."
    elif "/v1/responses" in error.cause.partition(" ")[2]:
        advice = "Set the agent's protocol to responses, or choose that API under Parameters in Model mode."
    elif re.search(r"parameter|unsupported value|max_\w*tokens|temperature|effort|thinking", error.cause, re.I):
        advice = "Change or remove that parameter, under Parameters in Model mode or in the agent's settings."
    else:
        return error
    return TurnError(error.kind, error.cause, advice=advice, status=error.status)
