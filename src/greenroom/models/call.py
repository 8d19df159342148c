"""A model call as one value, whichever API or tracing convention it came in."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field

from greenroom.core.json import jsontext
from greenroom.core.json.loose import objects, string
from greenroom.core.values import Json, JsonObject, Value


class TextBlock(Value):
    type: Literal["text", "reasoning"] = "text"
    text: str


class CallBlock(Value):
    type: Literal["call"] = "call"
    call_id: str | None = None
    name: str
    value: Json = Field(description="The arguments, as text or as a value, as they were sent.")

    @classmethod
    def of(cls, call_id: Json, name: Json, arguments: Json) -> "CallBlock":
        return cls(call_id=_id(call_id), name=string(name), value={} if arguments is None else arguments)


class ResultBlock(Value):
    type: Literal["result"] = "result"
    call_id: str | None = None
    value: Json
    failed: bool = False

    @classmethod
    def of(cls, call_id: Json, value: Json, *, failed: bool = False) -> "ResultBlock":
        """A list of nothing but text parts becomes their text."""
        parts = [part for part in objects(value) if part.get("type") in ("text", "input_text")]
        texts = [part.get("text", part.get("content")) for part in parts]
        if texts and len(texts) == len(value) and all(isinstance(text, str) for text in texts):
            value = "\n\n".join(map(str, texts))
        return cls(call_id=_id(call_id), value=value, failed=failed)


class OtherBlock(Value):
    """A file, or a part that Greenroom does not know. It is kept as it was sent."""

    type: Literal["other"] = "other"
    label: str
    value: Json
    image_url: str | None = Field(default=None, exclude=True)


Block: TypeAlias = Annotated[TextBlock | CallBlock | ResultBlock | OtherBlock, Field(discriminator="type")]


class ModelMessage(Value):
    role: str
    blocks: list[Block]

    @property
    def text(self) -> str:
        return "\n\n".join(block.text for block in self.blocks if block.type == "text")

    @property
    def is_system(self) -> bool:
        return self.role in ("system", "developer")

    @property
    def call_ids(self) -> tuple[str | None, ...]:
        return tuple(block.call_id for block in self.blocks if isinstance(block, CallBlock | ResultBlock))

    @property
    def whole_text(self) -> str:
        """With its reasoning, calls, results and files."""
        return "\n".join(map(block_text, self.blocks))

    @property
    def key(self) -> tuple[object, ...]:
        """Equal for two messages that say the same."""
        return self.role, self.whole_text, self.call_ids


class OfferedTool(Value):
    name: str
    description: str
    definition: JsonObject
    is_function: bool = Field(description="False for a tool that the provider runs itself, such as web search.")


class ModelCall(Value):
    messages: list[ModelMessage] = Field(description="What was sent, starting with the system prompt.")
    tools: list[OfferedTool]
    parameters: JsonObject = Field(description="The rest of the request, including the model's name.")
    replies: list[ModelMessage]

    @property
    def continues_at_provider(self) -> bool:
        """The request names earlier messages that the provider holds, instead of sending them."""
        return any(map(self.parameters.get, ("previous_response_id", "conversation", "cachedContent")))


def block_text(block: Block) -> str:
    if isinstance(block, TextBlock):
        return block.text
    return f"{block.name}({jsontext.as_text(block.value)})" if block.type == "call" else jsontext.as_text(block.value)


def _id(value: Json) -> str | None:
    return None if value is None else str(value)
