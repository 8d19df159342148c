from contextlib import closing

import httpx
import pytest
from websockets.exceptions import ConnectionClosedError

from tests.support.fake_agent import HANG, says
from tests.support.processes import TOKEN
from tests.support.teams import Office, live_socket, signed_in


def test_a_running_laptop_becomes_a_team_server_with_the_first_user(start_server, cli, any_database):
    server = signed_in(start_server(env=any_database), TOKEN)
    private = server.conversation()
    with live_socket(server, private) as receive:
        assert receive()["type"] == "subscribed"

        added = cli("user", "add", "first@acme.test", "--team", "acme", env=any_database)

        assert server.api.get("/me").status_code == 401
        with pytest.raises(ConnectionClosedError, match="1008"):
            receive()
    first = signed_in(server, added.stdout.splitlines()[-1])
    me = first.get("/me")
    assert me["name"] == "first@acme.test"
    assert [(team["name"], team["role"], team["credits"]) for team in me["teams"]] == [("acme", "admin", None)]
    assert first.api.get(f"/conversations/{private}").status_code == 404
    assert cli("credits", "set", "acme", 7, env=any_database).returncode == 0
    assert first.get("/me")["teams"][0]["credits"] == 7


def test_the_command_line_manages_users_and_names_mistakes(team_server, cli):
    assert TOKEN not in team_server.output
    second = signed_in(team_server, cli("user", "add", "second", "--team", "acme").stdout.splitlines()[-1])
    assert cli("user", "list", "--team", "acme").stdout == "admin  admin@acme.test\nmember second\n"
    assert second.get("/me")["name"] == "second"

    assert cli("user", "remove", "second", "--team", "acme").returncode == 0

    assert second.api.get("/me").status_code == 401
    typo = cli("credits", "set", "acne", 5)
    assert (typo.returncode, typo.stderr) == (2, 'No team is called "acne". Did you mean "acme"?\n')
    assert "--team" in cli("secret", "list").stderr


def test_members_roles_and_tokens(team_server, tmp_path):
    admin = team_server
    added = admin.post("/team/members", {"name": "New@acme.test", "role": "viewer"})
    new = signed_in(admin, signed_in(admin, added["token"]).post("/team/tokens", {"name": "Mine"})["token"])
    assert admin.api.post("/team/members", json={"name": "new@ACME.test"}).status_code == 409
    assert new.api.post("/conversations", json={"agent_id": "demo"}).status_code == 403

    admin.call("PATCH", f"/team/members/{added['id']}", {"role": "member"})
    conversation = new.conversation()
    own = new.post("/team/tokens", {"name": "CI"})
    assert [token["name"] for token in new.get("/team/tokens")["items"]] == ["CI", "Mine", "Invitation"]
    assert len(admin.get("/team/tokens")["items"]) == 4
    assert all(own["token"].encode() not in path.read_bytes() for path in (tmp_path / "home").glob("greenroom.db*"))

    with live_socket(signed_in(admin, own["token"]), conversation) as receive:
        assert receive()["type"] == "subscribed"
        admin.call("DELETE", f"/team/tokens/{own['id']}")
        with pytest.raises(ConnectionClosedError, match="1008"):
            receive()

    admin.call("DELETE", f"/team/members/{added['id']}")
    again = admin.post("/team/members", {"name": "new@acme.test"})
    assert again["token"] is None, "with one, the admin could read this member's conversations"
    assert new.api.get("/me").status_code == 401

    last_admin = f"/team/members/{admin.get('/me')['id']}"
    assert admin.api.delete(last_admin).status_code == 409
    assert admin.api.patch(last_admin, json={"role": "member"}).status_code == 409


def test_an_admin_restores_access_but_never_unnoticed(any_database, start_server):
    with closing(Office(any_database)) as office:
        tokens = [office.token("admin", role="admin"), office.token("ada"), office.token("ada", "globex")]
    server = start_server(env=any_database)
    admin, lost, at_globex = (signed_in(server, token) for token in tokens)
    private, member = lost.conversation(), f"/team/members/{lost.get('/me')['id']}"

    def browser_with(token):
        browser = signed_in(server, None)
        return browser, browser.api.post("/sign-in", json={"token": token})

    def records(caller):
        return [(each["user"], each["admin"]) for each in caller.get("/team/recoveries")["items"]]

    superseded, first = (admin.post(f"{member}/recovery", {})["token"] for _ in range(2))
    assert (browser_with(superseded)[1].status_code, records(lost)) == (401, [])
    assert signed_in(server, first).api.get(f"/conversations/{private}").status_code == 403

    # The admin uses it, and keeps a token and a session.
    snoop, _ = browser_with(first)
    kept = signed_in(server, snoop.post("/team/tokens", {"name": "Kept"})["token"])
    assert [team["name"] for team in snoop.get("/me")["teams"]] == ["acme"]
    assert "an invitation from admin was used to sign in as you" in browser_with(lost.token)[1].text
    record = f"/team/tokens/{admin.get('/team/recoveries')['items'][0]['id']}"
    assert [caller.api.delete(record).status_code for caller in (snoop, admin)] == [404, 404]

    second = admin.post(f"{member}/recovery", {})["token"]
    ada = signed_in(server, signed_in(server, second).post("/team/tokens", {"name": "Mine"})["token"])
    assert ada.get(f"/conversations/{private}")["mine"]
    assert [caller.api.get("/me").status_code for caller in (snoop, kept, lost, at_globex)] == [401, 401, 401, 200]
    assert [browser_with(used)[1].status_code for used in (first, second)] == [401, 401]
    assert (records(ada), records(at_globex)) == ([("ada", "admin")] * 2, [])

    admin.call("DELETE", member)
    assert records(admin) == [("ada", "admin")] * 2


def test_an_event_stream_ends_with_the_token_the_membership_or_the_share(team_server, office, fake_agent):
    chat = team_server.conversation(team_server.add_agent(url=fake_agent(says("Half", HANG)).url, protocol="openai"))
    team_server.call("PATCH", f"/conversations/{chat}", {"shared": True})
    events = f"/turns/{team_server.say(chat, 'Hi', wait=False)['id']}/events"
    token = team_server.post("/team/tokens", {"name": "CI"})
    leaver, teammate = (signed_in(team_server, office.token(name)) for name in ("leaver", "teammate"))
    endings = [
        (signed_in(team_server, token["token"]), "DELETE", f"/team/tokens/{token['id']}", None),
        (leaver, "DELETE", f"/team/members/{leaver.get('/me')['id']}", None),
        (teammate, "PATCH", f"/conversations/{chat}", {"shared": False}),
    ]

    for reader, *ending in endings:
        with reader.api.stream("GET", events, timeout=12) as stream:
            assert stream.status_code == 200
            team_server.call(*ending)
            assert stream.read().endswith(b": access has changed\n\n")

    assert team_server.get(events.removesuffix("/events"))["status"] == "running"


def test_a_session_opens_only_the_teams_whose_tokens_it_was_given(team_server, office):
    acme, globex = office.token("both", "acme"), office.token("both", "globex", "admin")
    globex_id = signed_in(team_server, globex).get("/me")["teams"][0]["id"]

    with httpx.Client(base_url=team_server.api.base_url, trust_env=False) as browser:

        def teams():
            return [team["name"] for team in browser.get("/me").json()["teams"]]

        assert browser.post("/sign-in", json={"token": TOKEN}).status_code == 401
        cookie = browser.post("/sign-in", json={"token": acme}).headers["set-cookie"]
        assert "HttpOnly" in cookie and "SameSite=lax" in cookie and acme not in cookie
        assert teams() == ["acme"]
        assert browser.put("/me/team", json={"team_id": globex_id}).status_code == 404

        browser.post("/sign-in", json={"token": globex})
        assert teams() == ["globex", "acme"]
        own, others = signed_in(team_server, acme).conversation(), team_server.conversation()
        found = [browser.get("/me/teams", params={"conversation_id": each}).json()["items"] for each in (own, others)]
        assert [[team["name"] for team in each] for each in found] == [["acme"], []]
        assert signed_in(team_server, globex).get("/me/teams", conversation_id=own)["items"] == []
        browser.put("/me/team", json={"team_id": browser.get("/me").json()["teams"][1]["id"]})
        assert teams() == ["acme", "globex"]

        browser.delete(f"/team/tokens/{browser.get('/team/tokens').json()['items'][0]['id']}")
        assert teams() == ["globex"]

        stolen = "; ".join(f"{name}={value}" for name, value in browser.cookies.items())
        browser.post("/sign-out")
        assert browser.get("/me", headers={"Cookie": stolen}).status_code == 401
