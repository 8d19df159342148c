import itertools

import pytest

from tests.support.tracing import HeldAgent

_numbers = itertools.count()


@pytest.fixture
def held(shared_server, fake_agent):
    """`held(**settings)` adds an agent to the shared server."""
    agents = []

    def add(**settings):
        agents.append(HeldAgent.add(shared_server, fake_agent, f"bot-{next(_numbers)}", **settings))
        return agents[-1]

    shared_server.call("DELETE", "/unassigned-calls")
    yield add
    for agent in agents:
        agent.gate.set()
