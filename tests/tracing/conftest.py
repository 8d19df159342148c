import itertools

import pytest

from tests.support.processes import Server
from tests.support.tracing import HeldAgent

_numbers = itertools.count()


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tracing")
    server = Server(folder, folder / "server.log", (), {"GREENROOM_HOME": str(folder / "home")})
    server.home = folder / "home"
    yield server.wait_until_ready()
    server.stop()
    server.api.close()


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
