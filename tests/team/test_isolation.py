"""Every route, as everyone. One person's things say "private", the team's "team-only", and secrets "never-shown"."""

import io
import json
from contextlib import closing

import httpx
import pytest
from PIL import Image
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.fake_agent import says, whole
from tests.support.processes import TOKEN, eventually
from tests.support.teams import Office, live_socket, signed_in
from tests.team.routes import RULES, TEST, TEST_PATH

RANKS = ["nobody", "viewer", "member", "admin"]
#: Each caller's team and role. The outsider has all the power that a team can give.
PEOPLE = {
    "owner": ("acme", "member"),
    "viewer": ("acme", "viewer"),
    "teammate": ("acme", "member"),
    "admin": ("acme", "admin"),
    "outsider": ("globex", "admin"),
}


class World:
    def __init__(self, office, server, agent):
        self.people = {name: signed_in(server, office.token(name, *place)) for name, place in PEOPLE.items()}
        self.people |= {"nobody": signed_in(server, None), "the launch token": signed_in(server, TOKEN)}
        owner, admin = self.people["owner"], self.people["admin"]
        agent_id = owner.add_agent(
            "team-only agent",
            url=agent.url,
            protocol="openai",
            headers={"X-Api-Key": "never-shown-header"},
            mcp={"tools": {"url": f"{agent.url}/mcp"}},
            tap={"openai": f"{agent.url}/v1"},
        )
        admin.call("PUT", "/team/secrets", {"agent_id": agent_id, "value": "never-shown-token"})
        owner.call("PUT", "/providers/gateway", {"url": f"{agent.url}/v1", "api_key": "never-shown-key"})
        owner.call("PUT", "/tests/file", {"path": TEST_PATH, "text": TEST})
        tapped = {"model": "m", "messages": [{"role": "user", "content": "team-only call"}]}
        httpx.post(f"{owner.get(f'/agents/{agent_id}')['tap_url']}/chat/completions", json=tapped, trust_env=False)
        self.unassigned = eventually(lambda: admin.get("/unassigned-calls")["items"])[0]["step"]["id"]
        conversation = owner.conversation(agent_id)
        turn = owner.say(conversation, "private question")
        assert turn["text"] == "private answer"
        Image.new("RGB", (8, 8), "white").save(picture := io.BytesIO(), "PNG")
        files = {"file": ("private.png", picture.getvalue())}
        self.ids = {
            "url": agent.url,
            "team_id": owner.get("/me")["teams"][0]["id"],
            "user_id": admin.post("/team/members", {"name": "team-only user"})["id"],
            "token_id": owner.post("/team/tokens", {"name": "team-only token"})["id"],
            "agent_id": agent_id,
            "name": "tools",
            "issuer": "unknown",
            "provider_id": "gateway",
            "conversation_id": conversation,
            "turn_id": turn["id"],
            "step_id": next(step["id"] for step in turn["steps"] if step["kind"] == "model"),
            "attachment_id": owner.call("POST", f"/conversations/{conversation}/attachments?wait=1", files=files)["id"],
            "run_id": owner.post("/test-runs?wait=true", {})["id"],
            "position": "0",
        }

    def call(self, person, route):
        method, path = route.split()
        ids = {**self.ids, "step_id": self.unassigned} if path.startswith("/unassigned") else self.ids
        request = dict(RULES[route].request)
        text = json.dumps(request.get("json"))
        for name, value in ids.items():
            text = text.replace(f"{{{name}}}", value)
        return self.people[person].api.request(method, path.format(**ids), **{**request, "json": json.loads(text)})


@pytest.fixture
def world(any_database, start_server, fake_agent):
    def answer(request):
        return (
            whole({}, 404) if request.path == "/mcp" else says("private answer" if b"private" in request.body else "Ok")
        )

    with closing(Office(any_database)) as office:
        server = start_server(env={**any_database, "GREENROOM_ALLOW_HOSTS": "127.0.0.1"})
        return World(office, server, fake_agent(answer))


def refusal(person, route, shared):
    """The status that this person must be refused with, if any."""
    rule, (team, role) = RULES[route], PEOPLE.get(person, (None, "nobody"))
    if RANKS.index(role) < RANKS.index(rule.needs):
        return 401 if role == "nobody" else 403
    if rule.names and team != "acme":
        return 404
    may_read = shared and route.startswith("GET")
    may_revoke = person == "admin" and route == "DELETE /team/tokens/{token_id}"
    return 404 if rule.names == "owner" and person != "owner" and not may_read and not may_revoke else None


def holes(world, person, route, shared=False):
    response, rule = world.call(person, route), RULES[route]
    expected = refusal(person, route, shared) or rule.status
    if not (response.status_code == expected if expected else response.is_success):
        yield f"{route} as {person}: {response.status_code}, not {expected or 'a success'}: {response.text[:200]}"
    hidden = ["never-shown"]
    if person != "owner" and not (shared and rule.names == "owner" and not refusal(person, route, shared)):
        hidden += ["private", world.ids["conversation_id"]]
    if PEOPLE.get(person, ("",))[0] != "acme":
        hidden += ["team-only"]
    # An error may repeat what the caller has typed.
    shown = response.text.replace(TEST_PATH, "") if response.is_error else response.text
    yield from (f"{route} as {person}: shows {word!r}" for word in hidden if word in shown)


def use_the_same_names_in_another_team(world):
    outsider = world.people["outsider"]
    agent_id = outsider.add_agent("team-only agent", url=world.ids["url"], protocol="openai")
    outsider.call("PUT", "/team/secrets", {"agent_id": agent_id, "value": "another team's token"})
    outsider.call("PUT", "/tests/file", {"path": TEST_PATH, "text": TEST})
    run = outsider.post("/test-runs?wait=true", {})
    assert run["cases"][0]["previous"] is None
    for route in ("DELETE /tests/file", "DELETE /team/secrets", "DELETE /unassigned-calls"):
        assert world.call("outsider", route).is_success
    outsider.call("DELETE", "/providers/gateway")
    outsider.call("DELETE", f"/agents/{agent_id}")
    outsider.call("DELETE", f"/test-runs/{run['id']}")


def test_the_rules_name_every_route():
    from greenroom.server.app import describe_app

    paths = describe_app().openapi()["paths"]
    documented = {f"{method.upper()} {path.removeprefix('/api/v1')}" for path in paths for method in paths[path]}

    assert documented == set(RULES), "list each new route in tests/team/routes.py, with who may call it"


def test_nothing_crosses_between_people_or_teams(world):
    owner, conversation = world.people["owner"], world.ids["conversation_id"]
    found = []
    for shared in (True, False):
        owner.call("PATCH", f"/conversations/{conversation}", {"shared": shared})
        before = owner.get(f"/conversations/{conversation}/export")["conversation"]
        for route in RULES:
            for person in world.people:
                if route.startswith("GET") or refusal(person, route, shared):
                    found += holes(world, person, route, shared)
        assert owner.get(f"/conversations/{conversation}/export")["conversation"] == before
        for person in PEOPLE:
            with live_socket(world.people[person], conversation) as receive:
                allowed = person == "owner" or (shared and person != "outsider")
                assert receive()["type"] == ("subscribed" if allowed else "not_found"), person
    assert [each["id"] for each in owner.get("/conversations", q="private")["items"]] == [conversation]

    lists = ("/agents", "/team/secrets", "/providers", "/tests", "/test-runs", "/unassigned-calls")
    before = [world.people["admin"].get(path) for path in lists]
    use_the_same_names_in_another_team(world)
    assert [world.people["admin"].get(path) for path in lists] == before

    # The refusals mean something only if the same requests work for the least of those who may make them.
    for route, rule in RULES.items():
        if not route.startswith("GET"):
            least = {"nobody": "nobody", "viewer": "viewer", "member": "teammate", "admin": "admin"}[rule.needs]
            for person in ["owner"] if rule.names == "owner" else [least] if rule.names else ["outsider", least]:
                found += holes(world, person, route)

    assert not found, "\n".join(found)


def test_the_sockets_refuse_who_may_not_open_them(team_server, office):
    runner_token = team_server.post("/team/tokens", {"name": "lab", "kind": "runner"})["token"]
    member = signed_in(team_server, office.token("member"))

    def status(path, token, **headers):
        address = f"ws://127.0.0.1:{team_server.port}/api/v1/{path}"
        try:
            with connect(address, additional_headers={"Authorization": f"Bearer {token}", **headers}, proxy=None):
                return 101
        except InvalidStatus as refused:
            return refused.response.status_code

    tokens = ["none", TOKEN, member.token, runner_token, team_server.token]
    assert [status("live", token) for token in tokens] == [401, 401, 101, 403, 101]
    assert [status("runner?name=lab", token) for token in tokens] == [401, 401, 403, 101, 101]
    assert status("live", member.token, Origin="http://other.test") == 403
    assert member.api.post("/team/tokens", json={"name": "mine", "kind": "runner"}).status_code == 403
    assert signed_in(team_server, runner_token).api.get("/agents").status_code == 403


def test_unsharing_ends_a_teammates_subscription(team_server, office):
    conversation = team_server.conversation()
    team_server.call("PATCH", f"/conversations/{conversation}", {"shared": True})

    with live_socket(signed_in(team_server, office.token("teammate")), conversation) as receive:
        assert receive()["type"] == "subscribed"
        team_server.call("PATCH", f"/conversations/{conversation}", {"shared": False})
        assert receive()["type"] == "not_found"
