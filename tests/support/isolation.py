"""Keeps tests away from the developer's own data, keys, proxies and servers."""

import os
import socket

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def closed_port():
    """Held without listening, so that it refuses every connection and no other program can take it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch, closed_port):
    for name in list(os.environ):
        if name.startswith(("GREENROOM_", "OTEL_", "OPENAI_", "ANTHROPIC_")) and name != "GREENROOM_AGENT_CACHE":
            monkeypatch.delenv(name)
    monkeypatch.setenv("GREENROOM_HOME", str(tmp_path / "home"))
    for name in ("GREENROOM_LANGGRAPH_PORT", "GREENROOM_ADK_PORT"):
        monkeypatch.setenv(name, str(closed_port))


@pytest.fixture
def project(tmp_path):
    """An empty project folder, where `cli` and `start_server` run."""
    folder = tmp_path / "project"
    folder.mkdir()
    return folder


def unavailable(reason):
    """For a tool that cannot be installed here. In CI that is a failure."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
