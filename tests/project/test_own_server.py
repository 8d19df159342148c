"""A discovered agent uses the server on its framework's port only if that server is the project's."""

import pytest

from greenroom.core.errors import InputError
from greenroom.workspace.agents import direct
from greenroom.workspace.agents.local_target import local_target
from greenroom.workspace.workspace import Workspace
from tests.support.fake_agent import HANG, Play, whole

INFO = {"/info": whole({"flags": {"assistants": True}})}


def describing(*graphs):
    schema = {"schema": {"properties": {"graph_id": {"enum": graphs}}}}
    search = {"post": {"requestBody": {"content": {"application/json": schema}}}}
    return {**INFO, "/openapi.json": whole({"paths": {"/assistants/search": search}})}


@pytest.fixture
def listener(project, fake_agent, monkeypatch):
    """Gives the project an agent called "agent", and puts a server on the port where discovery looks for it."""

    def start(protocol, get, graph="./agent/agent.py:graph"):
        (project / "agent").mkdir()
        (project / "agent/agent.py").write_text("root_agent = graph = None")
        if protocol == "langgraph":
            (project / "langgraph.json").write_text(f'{{"graphs": {{"agent": "{graph}", "second": "{graph}"}}}}')
        server = fake_agent(whole([{"assistant_id": "a", "graph_id": "agent"}]), get=get)
        monkeypatch.setenv(f"GREENROOM_{protocol.upper()}_PORT", str(server.server_port))
        return server

    return start


@pytest.mark.parametrize(
    ("protocol", "get", "is_own"),
    [
        ("langgraph", describing("agent", "second"), True),
        ("langgraph", INFO, True),  # The JavaScript server has no description, and lists its assistants.
        ("langgraph", describing("second"), False),
        ("langgraph", describing("agent", "billing"), False),
        ("langgraph", {"/info": Play(["<html>"], 200, {"Content-Type": "text/html"})}, False),
        ("adk", {"/list-apps": whole(["agent", "notes"])}, True),
        ("adk", {"/list-apps": whole(["billing"])}, False),
        ("adk", {}, False),
    ],
)
def test_a_listener_is_used_only_if_it_lists_the_agent(protocol, get, is_own, listener, project):
    server = listener(protocol, get)

    agent = local_target(Workspace(project), "agent", {"headers": {"X-Api-Key": "tulip"}}).agent

    assert (bool(agent.url), bool(agent.python)) == (is_own, not is_own)
    assert "tulip" not in repr(server.requests)
    assert is_own or not server.posts


def test_without_an_object_to_run_another_program_is_refused_unless_the_user_names_it(listener, project):
    server = listener("langgraph", describing("billing"), graph="./graph.ts:graph")

    with pytest.raises(InputError, match=r"not this project's server .* GREENROOM_LANGGRAPH_PORT"):
        local_target(Workspace(project), "agent")
    assert local_target(Workspace(project), "agent", {"url": server.url}).agent.url == server.url


def test_a_server_that_does_not_answer_is_used_only_if_it_had_proved_itself(listener, project, monkeypatch):
    server, workspace = listener("adk", {"/list-apps": whole(["agent"])}), Workspace(project)
    assert local_target(workspace, "agent").agent.url

    server.get["/list-apps"] = HANG
    monkeypatch.setattr(direct, "_REMEMBER_S", 0)
    monkeypatch.setattr(direct, "_ANSWER_S", 0.05)

    assert local_target(workspace, "agent").agent.url
    assert local_target(Workspace(project), "agent").agent.python
