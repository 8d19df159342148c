"""Against oidc-provider, and an MCP server of the SDK that asks it about each token."""

import json
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest

from greenroom.core.agent import Agent
from greenroom.core.errors import InputError
from greenroom.core.scope import Scope
from greenroom.workspace.agents import edits
from tests.support.fake_agent import calls, says, whole
from tests.support.teams import signed_in

READ = calls(("read_note", {"title": "list"}))


@pytest.fixture
def notes(http_mcp, start_issuer):
    return http_mcp(start_issuer())


def agent_with(server, model, notes, name="bot"):
    return server.add_agent(name, url=model.url, protocol="openai", model="m", mcp={"notes": {"url": notes.url}})


def consent(server, notes, agent_id, subject="someone"):
    """Follows the link as a browser would, and gives the callback's address."""
    link = server.api.get(f"/agents/{agent_id}/mcp-servers/notes/authorize")
    assert link.status_code == 303, link.text
    query = parse_qs(urlsplit(link.headers["location"]).query)
    assert query["code_challenge_method"] == ["S256"]
    return notes.issuer.visit(link.headers["location"], subject)


def states(server, agent_id):
    return [(row["server"], row["state"]) for row in server.get(f"/agents/{agent_id}/tool-authorizations")["items"]]


def test_a_message_waits_for_authorization_and_the_token_is_refreshed_hidden_and_revocable(
    server, fake_agent, notes, cli, tmp_path
):
    model = fake_agent(READ, says("Milk."), calls(("whoami", {})), says("Hm."), READ, says("Again."), READ, says("No."))
    agent = agent_with(server, model, notes)
    conversation = server.conversation(agent, mode="model")
    assert states(server, agent) == [("notes", "not_authorized")]

    waiting = server.say(conversation, "Read my list")
    assert (waiting["status"], [item["kind"] for item in waiting["pending"]]) == ("input_required", ["authorization"])
    assert (model.posts, notes.runs) == ([], [])

    assert server.api.get(consent(server, notes, agent)).status_code == 200
    assert states(server, agent) == [("notes", "authorized")]
    assert server.say(conversation, "", answers=[{"approved": True}])["text"] == "Milk."
    assert model.posts[0].json["messages"] == [{"role": "user", "content": "Read my list"}]
    assert notes.runs == ["list"]

    notes.issuer.end_tokens()
    echoed = server.say(conversation, "Who am I?")
    assert [grant["grant_type"] for grant in notes.issuer.grants()] == ["authorization_code", "refresh_token"]
    assert echoed["tool_calls"][0]["result"] == "You sent [redacted:NOTES_TOKEN]"
    assert "You sent [redacted:NOTES_TOKEN_2]" in json.dumps(server.get(f"/turns/{echoed['id']}/wire")["items"][0])
    seen = json.dumps([server.get(f"/conversations/{conversation}"), [post.json for post in model.posts]]).encode()
    seen += b"".join(path.read_bytes() for path in (tmp_path / "home").glob("greenroom.db*"))
    assert [token for token in notes.issuer.issued() if token.encode() in seen] == []

    assert cli.turns("bot", "Read it")[0]["tool_calls"][0]["result"] == "The note list says: buy milk."

    assert server.call("DELETE", f"/agents/{agent}/mcp-servers/notes/authorization") == {"revoked": True}
    assert states(server, agent) == [("notes", "not_authorized")]
    revoked = {"Authorization": f"Bearer {notes.issuer.grants()[-1]['access_token']}"}
    assert httpx.post(notes.url, headers=revoked, trust_env=False).status_code == 401
    assert server.say(conversation, "Once more")["status"] == "input_required"
    assert notes.runs == ["list", "list"]


def test_a_wrong_state_a_refusal_and_a_stranger_authorize_nothing(server, fake_agent, notes):
    agent = agent_with(server, fake_agent(), notes)
    callback = consent(server, notes, agent)
    state = parse_qs(urlsplit(callback).query)["state"][0]

    wrong = server.api.get(callback.replace(state, "x" * len(state)))
    declined = server.api.get(consent(server, notes, agent, subject=None))
    stranger = httpx.get(callback, trust_env=False)

    assert (wrong.status_code, declined.status_code, stranger.status_code) == (400, 400, 401)
    assert "unknown or has expired" in wrong.text
    assert "Access was declined" in declined.text
    assert (states(server, agent), notes.issuer.issued()) == ([("notes", "not_authorized")], [])


def test_skipping_fails_the_tool_without_running_it_and_is_not_asked_again(server, fake_agent, notes):
    model = fake_agent(READ, says("I cannot."), says("Hello."))
    conversation = server.conversation(agent_with(server, model, notes))
    server.say(conversation, "Read my list")

    skipped = server.say(conversation, "no")

    assert (skipped["status"], skipped["text"], notes.runs) == ("completed", "I cannot.", [])
    assert skipped["tool_calls"][0]["error"].startswith("The tool was not run")
    assert 'The MCP server "notes" is not authorized' in skipped["tool_calls"][0]["error"]
    assert server.say(conversation, "Hi")["text"] == "Hello."


def test_a_call_that_is_refused_midway_waits_and_then_runs_once(server, fake_agent, notes):
    def loses_access(_):
        notes.issuer.end_tokens(refresh=True)
        return READ

    agent = agent_with(server, fake_agent(loses_access, says("Milk.")), notes)
    server.api.get(consent(server, notes, agent))
    conversation = server.conversation(agent)

    paused = server.say(conversation, "Read my list")
    assert [(item["kind"], item["call_id"]) for item in paused["pending"]] == [("authorization", "call_0")]
    assert (notes.runs, states(server, agent)) == ([], [("notes", "not_authorized")])
    server.api.get(consent(server, notes, agent))

    assert server.say(conversation, "yes")["text"] == "Milk."
    assert notes.runs == ["list"]


def test_another_process_finishes_the_flow_and_the_token_goes_to_no_other_address(
    start_server, any_database, fake_agent, notes, http_mcp
):
    env = {"GREENROOM_SECRET_KEY": "shared-by-the-replicas-" * 2, **any_database}
    first = start_server(env=env)
    agent = agent_with(first, fake_agent(), notes)
    callback = consent(first, notes, agent)
    first.stop()
    second = start_server(env=env)

    assert second.api.get(callback.replace(first.url, second.url)).status_code == 200
    assert states(second, agent) == [("notes", "authorized")]

    second.call("PATCH", f"/agents/{agent}", {"mcp": {"notes": {"url": http_mcp(notes.issuer).url}}})
    assert states(second, agent) == [("notes", "not_authorized")]


def test_a_teammate_neither_shares_nor_finishes_anothers_authorization(team_server, office, fake_agent, notes):
    bob = signed_in(team_server, office.token("bob"))
    agent = agent_with(team_server, fake_agent(READ), notes)
    callback = consent(team_server, notes, agent)

    assert bob.api.get(callback).status_code == 400
    assert team_server.api.get(callback).status_code == 200

    assert (states(team_server, agent), states(bob, agent)) == (
        [("notes", "authorized")],
        [("notes", "not_authorized")],
    )
    assert bob.say(bob.conversation(agent), "Read it")["status"] == "input_required"


def test_a_client_that_was_registered_by_hand_authorizes_refreshes_and_revokes(
    project, start_server, fake_agent, http_mcp, start_issuer
):
    notes, secret = http_mcp(start_issuer(registration=False)), "the client's: secret%"
    bot = {"url": fake_agent().url, "protocol": "openai", "mcp": {"notes": {"url": notes.url}}}
    (config := project / "greenroom.yaml").write_text(json.dumps({"agents": {"bot": bot}}, indent=2))
    server = start_server()
    agent = server.get("/agents/bot")["id"]
    path = f"/agents/{agent}/mcp-servers/notes"

    def use(**client):
        oauth = {"issuer": notes.issuer.url, **client}
        return server.call("PATCH", f"/agents/{agent}", {"mcp": {"notes": {"url": notes.url, "oauth": oauth}}})

    assert "give a client ID or a token" in server.api.get(f"{path}/authorize").text
    found = server.get(f"{path}/issuer")
    assert (found["issuer"], found["registers_clients"]) == (notes.issuer.url, False)
    notes.issuer.register("public", None, found["redirect_uri"])
    notes.issuer.register("confidential", secret, found["redirect_uri"])

    use(client_id="confidential", issuer=f"{notes.issuer.url}/other")
    assert "does not name the issuer of your client" in server.api.get(f"{path}/authorize").text
    use(client_id="confidential", client_secret="a wrong secret")
    assert "refused the client ID or its secret" in server.api.get(consent(server, notes, agent)).text

    for client in ({"client_id": "public"}, {"client_id": "confidential", "client_secret": secret}):
        shown = use(**client)
        assert states(server, agent) == [("notes", "not_authorized")]
        assert server.api.get(consent(server, notes, agent)).status_code == 200
        notes.issuer.end_tokens()
        assert "read_note" in [tool["name"] for tool in server.post(f"{path}/tools", {})["items"]]
        assert server.call("DELETE", f"{path}/authorization") == {"revoked": True}
    assert [grant["grant_type"] for grant in notes.issuer.grants()] == ["authorization_code", "refresh_token"] * 2
    assert "secret%" not in json.dumps(shown) + config.read_text()


def test_a_secret_is_not_carried_to_another_issuer_or_into_the_sign_in_link():
    client = {"issuer": "https://id.test/acme", "client_id": "greenroom", "client_secret": "client-secret"}
    notes = {"url": "https://notes.test/mcp", "headers": {"X-Api-Key": "header-secret"}}
    old = Agent(mcp={"notes": {**notes, "oauth": client}})
    shown = edits.masked(old)["mcp"]["notes"]

    def changed(name="notes", **fields):
        server = {**shown, "oauth": {**shown["oauth"], **fields}}
        return edits.changed(Scope("team", "user", "member"), old, {"mcp": {name: server}}, lambda _: False)

    assert changed("renamed", client_id="another").agent.mcp["renamed"].oauth.client_secret == "client-secret"
    assert changed(issuer="https://id.test/globex").dropped == ["mcp.notes.oauth.client_secret"]
    for misplaced in ({"client_id": shown["oauth"]["client_secret"]}, {"client_secret": shown["headers"]["X-Api-Key"]}):
        with pytest.raises(InputError, match="cannot be carried over"):
            changed(**misplaced)


def test_an_address_that_was_tried_without_its_token_shows_its_present_state(server, fake_agent, http_mcp):
    notes, is_open = http_mcp(), False

    def guard(request):
        if not (is_open or "x-api-key" in request.headers or "authorization" in request.headers):
            return whole({}, 401)
        passed = {name: value for name, value in request.headers.items() if name not in ("host", "content-length")}
        answer = httpx.post(notes.url, content=request.body, headers=passed, trust_env=False, verify=False)
        return whole(answer.json(), answer.status_code)

    url = f"{fake_agent(guard).url}/mcp"
    agent = server.add_agent(model="m", mcp={"notes": {"url": url}})

    def states_with(**headers):
        server.call("PATCH", f"/agents/{agent}", {"mcp": {"notes": {"url": url, "headers": headers}}})
        return states(server, agent)

    assert states_with() == [("notes", "not_authorized")]
    assert "or a token" in server.api.get(f"/agents/{agent}/mcp-servers/notes/authorize").text
    assert states_with(Authorization="Bearer a-long-token") == []
    assert states_with(**{"X-Api-Key": "a-long-key"}) == []
    assert states_with() == [("notes", "not_authorized")]
    is_open = True
    assert states(server, agent) == []
