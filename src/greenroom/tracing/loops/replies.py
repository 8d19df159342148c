"""Finds the model's earlier replies, and their tools' results, among the messages of a request."""

import hashlib
from dataclasses import dataclass, field

from greenroom.core.json import jsontext
from greenroom.core.json.loose import as_object
from greenroom.core.values import Json, JsonObject
from greenroom.models.call import Block, CallBlock, ResultBlock
from greenroom.models.editing import ChatApi, parsed_arguments
from greenroom.models.reader import read_messages


@dataclass
class EarlierReply:
    #: Positions in the request's messages. The reply's results begin where it ends.
    start: int
    end: int
    results_end: int
    blocks: list[Block] = field(default_factory=list)
    results: list[ResultBlock] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "".join(block.text for block in self.blocks if block.type == "text").strip()

    @property
    def calls(self) -> list[CallBlock]:
        return [block for block in self.blocks if block.type == "call"]


@dataclass
class Section:
    """A message of the user, and the replies up to the next. The first section is what comes before any."""

    said: str
    end: int
    replies: list[EarlierReply] = field(default_factory=list)


def sections_of(messages: list[Json]) -> list[Section]:
    sections = [Section("", 0)]
    for at, message in enumerate(messages):
        read = read_messages([message])
        role, blocks = (read[0].role, read[0].blocks) if read else ("item", [])
        results = [block for block in blocks if block.type == "result"]
        replies = sections[-1].replies
        last = replies[-1] if replies and replies[-1].results_end == at else None
        if results:
            if last is None:  # The provider holds the reply.
                replies.append(last := EarlierReply(at, at, at))
            last.results += results
            last.results_end = at + 1
        elif role == "user":
            sections.append(Section(digest(read[0].text.strip()), at))
        elif role not in ("system", "developer"):
            # Only the Responses API spreads a reply over several items, which have a type.
            if last is None or last.results or "type" not in message:
                replies.append(last := EarlierReply(at, at, at))
            last.blocks += blocks
            last.end = last.results_end = at + 1
        sections[-1].end = at + 1
    return sections


def digest(value: Json) -> str:
    return hashlib.sha256(jsontext.dumps(value).encode()).hexdigest()[:16]


def result_key(call: CallBlock) -> str:
    """What its result has as `call_id`. Gemini names a result after its tool where the call has no id."""
    return call.call_id or call.name


def call_digest(call: CallBlock) -> str:
    return digest([call.name, parsed_arguments(call.value)])


def parsed(value: Json) -> Json:
    return jsontext.parse_or_text(value) if isinstance(value, str) else value


def error_of(result: ResultBlock) -> str | None:
    return jsontext.as_text(as_object(result.value).get("error", result.value)) if result.failed else None


def latest_results(api: ChatApi, request: JsonObject) -> list[ResultBlock]:
    """An agent may add a message of its own after them."""
    messages, count = api.messages(request), 8
    while True:
        replies = [reply for section in sections_of(messages[-count:]) for reply in section.replies]
        # The first reply of a history's end may have been cut.
        if len(replies) > 1 or count >= len(messages):
            return replies[-1].results if replies else []
        count *= 4
