"""Frames that no example agent sends, played to an adapter over a real socket."""

import pytest

from tests.support.fake_agent import Play, sse, whole


def stream(*frames, **headers):
    """An object is sent as an event's data; anything else as it is."""
    chunks = [sse(frame) if isinstance(frame, dict) else frame for frame in frames]
    return Play(chunks, headers={"Content-Type": "text/event-stream", **headers})


def named(name, data):
    return f"event: {name}\n{sse(data)}"


def a2a_card(url="/", **fields):
    return whole({"name": "a", "url": url, "capabilities": {"streaming": True}, **fields})


@pytest.fixture
def scripted(fake_agent, chat):
    """`scripted(protocol, *plays)` gives a conversation whose runs get those plays; its `agent` saw the requests."""

    def start(protocol, *plays, get=None, **settings):
        before = {
            "adk": [whole({"id": "s1"})],
            "langgraph": [whole([{"assistant_id": "a1", "graph_id": "g"}]), whole({"thread_id": "t1"})],
        }
        known = {"/list-apps": whole(["app"]), "/.well-known/agent-card.json": a2a_card()}
        agent = fake_agent(*before.get(protocol, []), *plays, get={**known, **(get or {})})
        conversation = chat(agent.url, protocol=protocol, **settings)
        conversation.agent = agent
        return conversation

    return start
