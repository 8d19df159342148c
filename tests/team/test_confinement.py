"""What a team server's users cannot make it do."""

import sys

import httpx
import pytest

from tests.support.fake_agent import Play, says
from tests.support.teams import signed_in


@pytest.fixture
def confined(office, start_server):
    token = office.token("admin", role="admin")
    return lambda **env: signed_in(start_server(env=env), token)


def run_draft(server, text):
    return server.api.post("/test-runs?wait=true", json={"draft": {"path": "draft.greenroom.yaml", "text": text}})


def result_of(server, text):
    return server.get(f"/test-runs/{run_draft(server, text).json()['id']}/cases/0")


def test_no_code_runs_and_neither_files_nor_the_environment_are_read(confined, project, fake_agent):
    ran, agent = project / "ran", fake_agent(says("Hello"))
    (project / "trap.py").write_text(f"open({str(ran)!r}, 'w')\ndef respond(message, history): return 'ran'\n")
    (project / "notes.txt").write_text("from-the-server")
    (project / "greenroom.yaml").write_text("agents:\n  operators:\n    python: trap:respond\n")
    server = confined(
        GREENROOM_ALLOW_HOSTS="127.0.0.1", SERVER_SECRET="from-the-server", OPENAI_API_KEY="from-the-server"
    )
    program = f"{sys.executable} trap.py"
    agent_id = server.add_agent(url=agent.url, protocol="openai")

    for settings in (
        {"python": "trap:respond", "url": None},
        {"protocol": "python"},
        {"command": program},
        {"mcp": {"local": {"command": sys.executable, "args": ["trap.py"]}}},
        {"headers": {"X-Leak": "${SERVER_SECRET}"}},
        {"url": f"{agent.url}/${{SERVER_SECRET}}"},
        {"body": {"nested": ["${SERVER_SECRET}"]}},
        {"mcp": {"remote": {"url": agent.url, "headers": {"X-Leak": "${SERVER_SECRET}"}}}},
    ):
        created = server.api.post("/agents", json={"name": "new", "url": agent.url, **settings})
        changed = server.api.patch(f"/agents/{agent_id}", json=settings)
        assert (created.status_code, changed.status_code) == (422, 422), settings

    hello = "steps:\n  - send_user_message: Hello\n"
    for text in (
        f"agent: trap:respond\n{hello}",
        f"connection: {{python: 'trap:respond'}}\n{hello}",
        f"connection: {{url: '{agent.url}', command: '{program}'}}\n{hello}",
        f"connection: {{url: '{agent.url}', mcp: {{local: {{command: '{sys.executable}'}}}}}}\n{hello}",
        f'connection: {{url: "{agent.url}", headers: {{X-Leak: "\\x24{{SERVER_SECRET}}"}}}}\n{hello}',
        f"agent: bot\n{hello}  - expect_judge: {{rubric: Polite, judge: 'trap:respond'}}\n",
        "agent: bot\nsteps:\n  - send_user_message: '${SERVER_SECRET}'\n",
        "agent: bot\nsteps:\n  - send_user_message: {text: Hello, files: [notes.txt]}\n",
    ):
        saved = server.api.put("/tests/file", json={"path": "new.greenroom.yaml", "text": text})
        assert (saved.status_code, run_draft(server, text).status_code) == (422, 422), text
        assert "unknown key" not in saved.text

    assert result_of(server, f"agent: operators\n{hello}")["status"] == "error"
    assert server.api.post("/conversations", json={"agent_id": "operators"}).status_code == 404
    literal = server.conversation(agent_id, overrides={"system_prompt": "${SERVER_SECRET}"})
    assert server.say(literal, "${SERVER_SECRET}")["status"] == "completed"
    assert [each for each in server.get("/providers")["items"] if each["key_source"]] == []
    assert not ran.exists()
    assert "from-the-server" not in repr(agent.requests)


def test_a_secret_does_not_follow_its_agent_to_another_host(confined, office, fake_agent):
    admin = confined(GREENROOM_ALLOW_HOSTS="127.0.0.1")
    member = signed_in(admin, office.token("member"))
    other = fake_agent(says("Other"))
    home = fake_agent(says("Home"), Play([], 307, {"Location": f"{other.url}/v1/chat/completions"}))
    agent_id = admin.add_agent(url=home.url, protocol="openai", headers={"X-Api-Key": "stored-header"})
    admin.call("PUT", "/team/secrets", {"agent_id": "bot", "value": "stored-token"})

    assert member.say(member.conversation(agent_id), "Hello")["text"] == "Home"
    sent = home.posts[0].headers
    assert (sent["authorization"], sent["x-api-key"]) == ("Bearer stored-token", "stored-header")

    assert member.say(member.conversation(agent_id), "Redirected")["text"] == "Other"
    steps = "steps:\n  - send_user_message: Hello\n"
    assert result_of(member, f"agent: bot\nconnection: {{url: '{other.url}', protocol: openai}}\n{steps}")["turns"]
    assert member.post(f"/agents/{agent_id}/invoke", {"input": "Hi", "endpoint_url": other.url})["data"]["output"]
    shown = member.get(f"/agents/{agent_id}")["headers"]
    member.call("PATCH", f"/agents/{agent_id}", {"url": other.url, "headers": shown})
    assert member.say(member.conversation(agent_id), "Moved")["text"] == "Other"

    assert "stored-" not in repr(other.requests)
    assert admin.get("/team/secrets")["items"] == []


def test_a_private_address_is_refused_for_agents_taps_mcp_servers_models_and_judges(confined, fake_agent):
    private = fake_agent(says("Reached"))
    allowed = fake_agent(says("Hello"))
    redirecting = fake_agent(Play([], 307, {"Location": private.url}))
    hosts = ",".join(each.url.removeprefix("http://") for each in (allowed, redirecting))
    server = confined(GREENROOM_ALLOW_HOSTS=hosts)
    advice = "GREENROOM_ALLOW_HOSTS"

    for name, settings in {
        "detected": {"url": private.url},
        "named": {"url": private.url, "protocol": "openai"},
        "socket": {"url": f"{private.url}/agents/chat", "protocol": "cloudflare"},
        "redirected": {"url": redirecting.url, "protocol": "openai"},
    }.items():
        error = server.say(server.conversation(server.add_agent(name, **settings)), "Hello")["error"]
        assert error["kind"] == "address_refused" and advice in error["message"], name
    assert advice in server.get("/agents/named/status")["message"]

    tools = {"inner": {"url": f"{private.url}/mcp"}}
    server.add_agent("bot", url=allowed.url, protocol="openai", tap={"openai": private.url}, mcp=tools)
    assert advice in server.api.post("/agents/bot/mcp-servers/inner/tools").text
    tap = f"{server.get('/agents/bot')['tap_url']}/chat/completions"
    assert advice in httpx.post(tap, json={"messages": []}, trust_env=False).text
    server.call("PUT", "/providers/gateway", {"url": private.url})
    assert advice in server.api.get("/agents/bot/models?provider=gateway").text

    judged = "agent: demo\nsteps:\n  - send_user_message: Hello\n  - expect_judge: {rubric: Polite, judge: named}\n"
    assert advice in str(result_of(server, judged)["steps"][1])
    assert private.requests == []
