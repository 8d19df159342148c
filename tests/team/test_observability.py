import json

import httpx

from tests.support.processes import eventually, free_port
from tests.support.teams import signed_in


def test_logs_and_metrics_count_requests_and_turns_and_hold_no_content(office, start_server):
    token, port = office.token("member"), free_port()
    server = signed_in(start_server("--log-format", "json", "--metrics-port", port), token)

    server.api.get(f"{server.url}/?token={token}")
    turn = server.say(server.conversation(), "a confidential question")

    eventually(lambda: '"create_turn"' in server.output and turn["id"] in server.output)
    lines = [json.loads(line) for line in server.output.splitlines()[1:]]
    request = next(line for line in lines if line.get("route") == "create_turn")
    assert (request["method"], request["status"], request["user"], request["team"]) == ("POST", 200, "member", "acme")
    assert [line["status"] for line in lines if line["message"] == "turn"] == ["completed"]
    assert token not in server.output and "confidential" not in server.output
    metrics = httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text.splitlines()
    assert 'greenroom_requests_total{route="create_turn",status="200"} 1.0' in metrics
    assert 'greenroom_turns_total{error="",status="completed"} 1.0' in metrics
    assert "greenroom_running_turns 0.0" in metrics
