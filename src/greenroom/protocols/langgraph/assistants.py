"""A LangGraph server's assistants: one for each graph, and those that users have made from a graph."""

from collections.abc import Awaitable, Callable, Sequence

from greenroom.core.json import loose
from greenroom.core.values import Json, JsonObject
from greenroom.protocols.common import held

#: The most that the server gives at once.
_PAGE = 1000


async def every_page(search: Callable[[JsonObject], Awaitable[Json]]) -> list[JsonObject]:
    """Newest first."""
    found: dict[str, JsonObject] = {}
    while True:
        known = len(found)
        page = loose.objects(await search({"limit": _PAGE, "offset": known}))
        found |= {loose.identifier(assistant.get("assistant_id")): assistant for assistant in page}
        if len(page) < _PAGE or len(found) == known:
            return list(found.values())


def by_name(listed: Sequence[JsonObject]) -> dict[str, JsonObject]:
    """A graph's own assistant goes by the graph's id. Of those that share a name, all but the oldest go by their id."""
    named: dict[str, JsonObject] = {}
    oldest_first = listed[::-1]
    for assistant in sorted(oldest_first, key=lambda each: not _is_of_the_server(each)):
        name = loose.string(None if _is_of_the_server(assistant) else assistant.get("name"))
        name = name or loose.string(assistant.get("graph_id"))
        named[loose.string(assistant.get("assistant_id")) if name in named else name] = assistant
    return named


def chosen(listed: Sequence[JsonObject], app: str | None) -> JsonObject:
    named = by_name(listed)
    # Assistants made from a graph count only when one is asked for.
    graphs = [name for name, assistant in named.items() if name == assistant.get("graph_id")]
    name = app or held.only_app(graphs or list(named), "graph")
    others = (each for each in listed if name in (each.get("assistant_id"), each.get("name")))
    found = named.get(name) or next(others, {})
    return {"graph_id": name, **found, "assistant_id": loose.identifier(found.get("assistant_id")) or name}


def _is_of_the_server(assistant: JsonObject) -> bool:
    return loose.object_at(assistant, "metadata").get("created_by") == "system"
