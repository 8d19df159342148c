"""Uploading to a server, and one server for all the tests of a module that leave its settings alone."""

import pytest

from greenroom.core.values import short_id
from tests.support.processes import Server


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    env = {"GREENROOM_HOME": str(folder / "home"), "GREENROOM_DATABASE_URL": ""}
    server = Server(folder, folder / "server.log", (), env)
    server.home = folder / "home"
    try:
        yield server.wait_until_ready()
    finally:
        server.stop()
        server.api.close()


def conversation_with(server, agent, protocol="openai", **settings):
    return server.conversation(server.add_agent(short_id(), url=agent.url, protocol=protocol, **settings))


def upload(server, conversation_id, name, data, *, wait=True):
    """The response, whatever its status."""
    path = f"/conversations/{conversation_id}/attachments"
    return server.api.post(path, params={"wait": wait}, files={"file": (name, data, "image/png")})


def attach(server, conversation_id, name, data, *, wait=True):
    response = upload(server, conversation_id, name, data, wait=wait)
    assert response.status_code == 201, response.text
    return response.json()


def files_of(server, conversation_id):
    return server.get(f"/conversations/{conversation_id}/attachments")["items"]


def found(server, query):
    return [entry["id"] for entry in server.get("/conversations", q=query)["items"]]
