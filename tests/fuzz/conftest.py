import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import processes
from tests.support.postgres import postgres_env
from tests.support.teams import Office, signed_in


@pytest.fixture
def offline_server(request, start_server, monkeypatch):
    """It calls no address and starts no command, whatever it is sent."""
    kind, database = request.param
    monkeypatch.setattr(processes, "GREENROOM", [sys.executable, str(Path(__file__).parents[1] / "offline_server.py")])
    env = postgres_env(request.getfixturevalue("postgres_url")) if database == "postgresql" else {}
    token = processes.TOKEN
    if kind == "team":
        with closing(Office(env)) as office:
            token = office.token("admin@acme.test", role="admin")
    server = signed_in(start_server(env=env), token)
    yield server
    assert "ESCAPE STOPPED" not in server.output
    assert "Traceback" not in server.output, server.output[-6000:]
