"""Reads a LangChain message, whose content is a string or blocks in any provider's spelling."""

from greenroom.core.json import loose
from greenroom.core.turn import Usage
from greenroom.core.values import Json, JsonObject
from greenroom.models.usage import langchain_usage

_ROLES = {"assistant": "ai", "AIMessageChunk": "ai", "user": "human", "ToolMessageChunk": "tool"}


def messages_in(values: Json) -> list[JsonObject]:
    """A node may return one message or several, each as an object, or as a role and a text."""
    given = loose.as_object(values).get("messages")
    found = []
    for item in given if isinstance(given, list) else [given]:
        if isinstance(item, list) and len(item) == 2:
            found.append({"role": item[0], "content": item[1]})
        elif isinstance(item, dict):
            found.append(item)
    return found


def role_of(message: JsonObject) -> str:
    role = loose.string(message.get("type") or message.get("role"))
    return _ROLES.get(role, role)


def text_of(message: JsonObject) -> str:
    content = message.get("content")
    if not isinstance(content, list):
        return loose.string(content)
    blocks = (
        {"type": "text", "text": block} if isinstance(block, str) else loose.as_object(block) for block in content
    )
    return "".join(loose.string(block.get("text")) for block in blocks if block.get("type") in ("text", "text_delta"))


def reasoning_of(message: JsonObject) -> str:
    pieces = []
    for block in loose.objects(message.get("content")):
        if block.get("type") in ("reasoning", "thinking", "reasoning_content"):
            pieces += [
                block.get("reasoning"),
                block.get("thinking"),
                loose.object_at(block, "reasoning_content").get("text"),
            ]
            pieces += [summary.get("text") for summary in loose.objects(block.get("summary"))]
    extra = loose.object_at(message, "additional_kwargs")
    return "".join(map(loose.string, pieces)) or loose.string(extra.get("reasoning_content"))


def files_of(message: JsonObject) -> list[tuple[str, str | None]]:
    """Each one's URL and media type."""
    files = []
    for block in loose.objects(message.get("content")):
        if block.get("type") in ("image", "image_url", "audio", "video", "file"):
            media_type, data = (
                loose.string(block.get("mime_type")),
                loose.string(block.get("base64") or block.get("data")),
            )
            url = block.get("url") or loose.object_at(block, "image_url").get("url") or block.get("image_url")
            if url := loose.data_url(media_type, data) if data else loose.string(url):
                files.append((url, media_type or None))
    return files


def usage_of(message: JsonObject) -> Usage | None:
    return langchain_usage(usage) if (usage := loose.object_at(message, "usage_metadata")) else None


def without_messages(values: Json) -> JsonObject:
    return {key: value for key, value in loose.as_object(values).items() if key not in ("messages", "__interrupt__")}
