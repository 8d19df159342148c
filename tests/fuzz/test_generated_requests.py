"""Schemathesis sends valid and invalid requests to every route."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.fuzz.effort import TIMES, on_server
from tests.team.routes import TEST, TEST_PATH

#: What passes validation, and what has broken databases and parsers. Random text is seldom either.
WORDS = {
    "url": ["http://agent.invalid/v1", "ws://agent.invalid/agents/a", "http://[", "http://a:99999", "http://a\0b"],
    "protocol": ["demo", "openai", "rest", "a2a", "cloudflare", "python"],
    "text": ["What is the weather?", "yes", "a\0b", '{"a": NaN}', TEST],
    "name": ["a\0b", "bot", "bot/auth-token", "../..", "x" * 5000],
    "q": ["weather", '"', "a\0b", "%_"],
    "path": [TEST_PATH, "new.greenroom.yaml", "a\0.greenroom.yaml", f"{'x' * 300}.greenroom.yaml"],
}
#: These would take the ids away, or the right to use them, so they come last.
DESTRUCTIVE = "^(DELETE .*|PATCH /api/v1/(settings|agents/.*)|POST /api/v1/sign-out)$"


def real_ids(server):
    agent = server.add_agent(protocol="demo", stream=False, mcp={"tools": {"url": "http://tools.invalid/mcp"}})
    conversation = server.conversation(agent)
    turn = server.say(conversation, "What is the weather?")
    file = server.call("POST", f"/conversations/{conversation}/attachments?wait=1", files={"file": ("a.txt", b"a")})
    server.call("PUT", "/tests/file", {"path": TEST_PATH, "text": TEST})
    member = server.api.post("/team/members", json={"name": "colleague"})
    token = server.api.post("/team/tokens", json={"name": "another"})
    return {
        "agent_id": agent,
        "conversation_id": conversation,
        **dict.fromkeys(("turn_id", "parent_id", "up_to"), turn["id"]),
        "step_id": turn["steps"][0]["id"],
        "attachment_id": file["id"],
        "run_id": server.post("/test-runs?wait=true", {})["id"],
        "position": 0,
        "provider_id": "gateway",
        "team_id": server.get("/me")["teams"][0]["id"],
        "user_id": member.json().get("id", "none on a laptop"),
        "token_id": token.json().get("id", "none on a laptop"),
    }


def configuration(ids):
    """Most requests get real ids, so that they get past the 404s."""
    lines = ["[checks.not_a_server_error]", 'expected-statuses = ["2xx", "3xx", "4xx", "502"]']
    words = {**WORDS, **{name: [value] for name, value in ids.items()}, "server": ["tools"]}
    for name, values in words.items():
        lines += [f"[dictionaries.{name}]", f"values = {json.dumps(values)}"]
    lines += ["[parameters]", '"path.name" = { dictionary = "server", probability = 0.9 }']
    for name in (*WORDS, *ids):
        for place in ("query", "body") if name in WORDS else ("path", "query", "body"):
            lines.append(f'"{place}.{name}" = {{ dictionary = "{name}", probability = {0.9 if name in ids else 0.6} }}')
    return "\n".join(lines)


@pytest.mark.timeout(600 * TIMES)
@on_server("team", "postgresql")
def test_no_request_is_an_internal_error(offline_server, tmp_path):
    server = offline_server
    (tmp_path / "schemathesis.toml").write_text(configuration(real_ids(server)))
    command = [
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/api/v1/openapi.json"),
        *("--header", f"Authorization: Bearer {server.token}", "--checks", "not_a_server_error"),
        *("--max-examples", str(3 * TIMES), "--suppress-health-check", "all", "--generation-database", "none"),
        *("--request-timeout", "60", "--no-shrink"),
        *(("--phases", "fuzzing", "--seed", "1") if TIMES == 1 else ("--phases", "coverage,fuzzing")),
    ]

    for choice in ("--exclude-name-regex", "--include-name-regex"):
        done = subprocess.run([*command, choice, DESTRUCTIVE], cwd=tmp_path, capture_output=True, text=True)

        print(done.stdout, done.stderr)
        assert done.returncode == 0
