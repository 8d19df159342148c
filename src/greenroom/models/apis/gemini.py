"""Google's generateContent, in the Gemini API and on Vertex AI."""

import re
from collections.abc import Sequence
from urllib.parse import parse_qs, urlsplit

from greenroom.core.errors import TurnError
from greenroom.core.json.loose import as_object, camel_keys, object_at, objects, present, string, strings
from greenroom.core.reply import Reply
from greenroom.core.turn import Usage
from greenroom.core.values import Json, JsonObject, short_id
from greenroom.models.api import Decoder, wrong_shape
from greenroom.models.call import Block, CallBlock, ResultBlock
from greenroom.models.editing import ChatApi, WrittenReply, event_stream, parsed_arguments, whole_reply, with_field
from greenroom.models.usage import gemini_usage
from greenroom.net.http_errors import reported

#: A model's place in the path of each of Google's methods, which follows a colon.
GOOGLE_MODEL = r"/(?:models|tunedModels|endpoints)/([^/:]+?)(?::|%3A)"
#: What Google documents for a call that no Gemini model wrote. From Gemini 3 on, a call without a signature is refused.
UNSIGNED = "skip_thought_signature_validator"


class GeminiDecoder(Decoder):
    def __init__(self, reply: Reply, step: str = "") -> None:
        super().__init__(reply, step)
        self._head: JsonObject = {}
        self._candidate: JsonObject = {}
        self._parts: list[tuple[JsonObject, list[str]]] = []

    def feed(self, frame: Json) -> None:
        frame = as_object(frame)
        if frame.get("error"):
            raise reported(frame)
        candidate = _candidate(frame)
        self._head |= frame
        self._candidate |= candidate
        self._reply.model(string(frame.get("modelVersion")))
        self._usage()
        for part in _parts(frame):
            self._part(part)
        if candidate.get("finishReason") or object_at(frame, "promptFeedback").get("blockReason"):
            self.finished = True

    def whole(self, body: Json) -> None:
        """Without `alt=sse`, a stream is one JSON array."""
        for frame in body if isinstance(body, list) else [body]:
            self.feed(frame)
        if isinstance(body, list):
            self.end_stream()
        elif not self._head.keys() & {"candidates", "promptFeedback", "usageMetadata"}:
            raise wrong_shape("Gemini", body)

    def kept(self, body: Json) -> Json:
        return self.response() if isinstance(body, list) else body

    def response(self) -> JsonObject:
        parts = [{**part, "text": "".join(pieces)} if pieces else part for part, pieces in self._parts]
        candidate = {**self._candidate, "content": {"role": "model", "parts": parts}}
        return {**self._head, "candidates": [candidate]} if self._candidate else self._head

    def _part(self, part: JsonObject) -> None:
        text, call = string(part.get("text")), as_object(part.get("functionCall"))
        (self._reply.reasoning if part.get("thought") else self._reply.text)(text)
        if call.get("willContinue") or call.get("partialArgs"):
            raise TurnError("invalid_reply", "Greenroom does not read a tool call whose arguments Gemini streams.")
        if call:
            self._reply.tool_call(
                string(call.get("id")) or short_id(), string(call.get("name")), call.get("args") or {}
            )
        # A part with a signature must go back as it came, so only bare text is joined.
        if not _is_bare_text(part):
            self._reply.hold(part)
            self._parts.append((part, []))
        elif self._parts and self._parts[-1][1] and self._parts[-1][0].get("thought") == part.get("thought"):
            self._parts[-1][1].append(text)
        elif text:
            self._parts.append((part, [text]))

    def _usage(self) -> None:
        searches = len(set(strings(object_at(self._candidate, "groundingMetadata").get("webSearchQueries"))) - {""})
        # Before Gemini 3, Google bills a grounded request, however many searches it made.
        if re.search(r"gemini-[12]\b", string(self._head.get("modelVersion"))):
            searches = min(searches, 1)
        if counted := gemini_usage(self._head.get("usageMetadata"), searches):
            self._reply.usage(counted, self._step)


def _is_bare_text(part: JsonObject) -> bool:
    return part.keys() <= {"text", "thought"}


def _candidate(response: JsonObject) -> JsonObject:
    return next((each for each in objects(response.get("candidates")) if not each.get("index")), {})


def _parts(response: JsonObject) -> list[JsonObject]:
    return objects(object_at(_candidate(response), "content").get("parts"))


class Gemini(ChatApi):
    route = "generateContent"
    path = re.compile(GOOGLE_MODEL + "(?:generateContent|streamGenerateContent)$")
    model_in_path = re.compile(GOOGLE_MODEL)
    decoder = GeminiDecoder
    messages_field = "contents"
    system_field = "systemInstruction"

    def read_part(self, part: JsonObject) -> Block | None:
        """Google names a part's kind by the key that holds it. Its spans spell that key with underscores."""
        fields = camel_keys(part)
        if call := as_object(fields.get("functionCall")):
            return CallBlock.of(call.get("id"), call.get("name"), call.get("args", call.get("arguments")))
        if result := as_object(fields.get("functionResponse")):
            said = result.get("response")
            failed = as_object(said).keys() == {"error"}
            return ResultBlock.of(result.get("id") or result.get("name"), said, failed=failed)
        return None

    def reply_messages(self, response: JsonObject) -> Json:
        return [each.get("content") for each in objects(response.get("candidates"))] or None

    def new_response(
        self, request: JsonObject, text: str, calls: Sequence[CallBlock] = (), usage: Usage | None = None
    ) -> JsonObject:
        parts: list[JsonObject] = [{"text": text}] if text or not calls else []
        for call in calls:
            asked = present(id=call.call_id, name=call.name, args=parsed_arguments(call.value))
            parts.append({"functionCall": asked, "thoughtSignature": UNSIGNED})
        sent, written = (usage.input_tokens or 0, usage.output_tokens or 0) if usage else (0, 0)
        counts = {"promptTokenCount": sent, "candidatesTokenCount": written, "totalTokenCount": sent + written}
        candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}
        return {"candidates": [candidate], "usageMetadata": counts, "responseId": short_id()}

    def write_reply(self, url: str, request: JsonObject, response: JsonObject) -> WrittenReply:
        address = urlsplit(url)
        if not address.path.endswith("streamGenerateContent"):
            return whole_reply(response)
        query = parse_qs(address.query)
        is_events = "sse" in query.get("alt", query.get("$alt", []))
        return self._streamed(request, response) if is_events else whole_reply([response])

    def with_system_prompt(self, request: JsonObject, text: str) -> JsonObject:
        return with_field(
            with_field(request, "system_instruction", None), "systemInstruction", text and {"parts": [{"text": text}]}
        )

    def with_model(self, url: str, request: JsonObject, model: str) -> tuple[str, JsonObject]:
        name = model.removeprefix("models/")
        url, _ = super().with_model(url, request, name)
        return url, {**request, "model": f"models/{name}"} if "model" in request else request

    def _streamed(self, request: JsonObject, response: JsonObject) -> WrittenReply:
        return event_stream([response])

    def _call_items(self, response: JsonObject) -> list[JsonObject]:
        return [part for part in _parts(response) if as_object(part.get("functionCall"))]

    def _read_call(self, item: JsonObject) -> CallBlock:
        call = item["functionCall"]
        return CallBlock.of(call.get("id"), call.get("name"), call.get("args"))

    def _without(self, response: JsonObject, dropped: set[int]) -> JsonObject:
        calls = self._call_items(response)
        first = next((call for call in calls if id(call) not in dropped), None)
        # Of parallel calls only the first is signed, and the first must be.
        signature = present(thoughtSignature=calls[0].get("thoughtSignature"))
        parts = [
            {**signature, **part} if part is first else part for part in _parts(response) if id(part) not in dropped
        ]
        content = {"role": "model", "parts": parts or [{"text": ""}]}
        return {**response, "candidates": [{**_candidate(response), "content": content}]}

    def _exchange(self, response: JsonObject, answered: Sequence[tuple[CallBlock, ResultBlock]]) -> list[Json]:
        results = [
            {"functionResponse": present(id=call.call_id, name=call.name, response=_told(result))}
            for call, result in answered
        ]
        return [
            {"role": "model", "parts": _parts(response)},
            *([{"role": "user", "parts": results}] if results else []),
        ]


def _told(result: ResultBlock) -> JsonObject:
    """A result must be an object."""
    if result.failed:
        return {"error": result.value}
    return result.value if isinstance(result.value, dict) else {"result": result.value}
