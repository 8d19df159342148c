"""What fills a request to a model. Only the total of its tokens is reported, so each share is an estimate."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, TypeAlias

from pydantic import Field

from greenroom.core.json import jsontext
from greenroom.core.json.loose import objects, string
from greenroom.core.reply.event_writer import byte_size
from greenroom.core.values import Json, Value
from greenroom.models.call import Block, ModelCall, ModelMessage, block_text

Kind: TypeAlias = Literal["system", "tools", "user", "assistant", "result", "file", "other"]

_LARGEST = 5
_PREVIEW = 100
_FILE_WORDS = ("image", "file", "document", "audio", "video", "inline", "blob", "uri")
_CONTENT = {"source", "image_url", "file_data", "data"}


class ContextItem(Value):
    index: int = Field(description="Of its message, or for the kind `tools` of its tool.")
    preview: str
    size: int


class ContextShare(Value):
    kind: Kind
    tool: str | None = Field(description="Whose results these are, if the request says.")
    count: int
    size: int = Field(description="In bytes, as sent.")
    share: float | None = Field(description="Of the request's text, by size. Null for files, whose size says little.")
    estimated_tokens: int | None = Field(description="Of the reported tokens, if text is all that they count.")
    largest: list[ContextItem]


def shares(call: ModelCall, input_tokens: int | None) -> list[ContextShare]:
    """The largest first."""
    groups: dict[tuple[Kind, str | None], list[ContextItem]] = defaultdict(list)
    for kind, tool, item in _items(call):
        groups[kind, tool].append(item)
    sizes = {key: sum(item.size for item in items) for key, items in groups.items()}
    text_size = sum(size for (kind, _), size in sizes.items() if kind != "file")
    tokens = None if ("file", None) in groups or call.continues_at_provider else input_tokens
    found = []
    for (kind, tool), size in sorted(sizes.items(), key=lambda entry: -entry[1]):
        share = None if kind == "file" else size / (text_size or 1)
        items = sorted(groups[kind, tool], key=lambda item: -item.size)
        found.append(
            ContextShare(
                kind=kind,
                tool=tool,
                count=len(items),
                size=size,
                share=share,
                estimated_tokens=max(round(share * tokens), 1) if share and tokens else None,
                largest=items[:_LARGEST],
            )
        )
    return found


def _items(call: ModelCall) -> Iterator[tuple[Kind, str | None, ContextItem]]:
    for index, tool in enumerate(call.tools):
        size = byte_size(tool.name + tool.description + jsontext.dumps(tool.definition))
        yield "tools", None, ContextItem(index=index, preview=tool.name, size=size)
    names: dict[str | None, str] = {tool.name: tool.name for tool in call.tools}
    for index, message in enumerate(call.messages):
        for block in message.blocks:
            if block.type == "call":  # Some APIs have no ids, and name the tool in its result.
                names[block.call_id or block.name] = block.name
            text = block_text(block)
            preview = block.label if block.type == "other" else " ".join(text[: 2 * _PREVIEW].split())[:_PREVIEW]
            name = names.get(block.call_id) if block.type == "result" else None
            yield _kind(message, block), name, ContextItem(index=index, preview=preview, size=byte_size(text))


def _kind(message: ModelMessage, block: Block) -> Kind:
    if block.type == "other":
        return "file" if block.image_url or any(word in block.label.lower() for word in _FILE_WORDS) else "other"
    if block.type == "result":
        return "file" if _has_file(block.value) else "result"
    if message.is_system:
        return "system"
    return "user" if message.role == "user" else "assistant" if message.role == "assistant" else "other"


def _has_file(result: Json) -> bool:
    """A tool may answer with a screenshot."""
    parts = objects(result)
    return any(
        string(part.get("type")).removeprefix("input_") in _FILE_WORDS and _CONTENT & set(part) for part in parts
    )
