"""Schemathesis sends valid and invalid requests to every route. SCHEMATHESIS_EXAMPLES makes the run longer."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support import processes


def test_no_request_is_an_internal_error(start_server, monkeypatch, tmp_path):
    monkeypatch.setattr(processes, "GREENROOM", [sys.executable, str(Path(__file__).parents[1] / "offline_server.py")])
    server = start_server()
    conversation = server.conversation(server.add_agent(protocol="demo", stream=False))
    turn = server.say(conversation, "What is the weather?")
    # With real ids, requests get past the 404s. Deleting would take them away.
    (tmp_path / "schemathesis.toml").write_text(
        '[checks.not_a_server_error]\nexpected-statuses = ["2xx", "3xx", "4xx", "502"]\n'
        '[[operations]]\nexclude-method = "DELETE"\n'
        f'parameters = {{ agent_id = "bot", conversation_id = "{conversation}", turn_id = "{turn["id"]}" }}\n'
    )
    options = {
        "--header": f"Authorization: Bearer {processes.TOKEN}",
        "--checks": "not_a_server_error",
        "--phases": "fuzzing",
        "--max-examples": os.environ.get("SCHEMATHESIS_EXAMPLES", "6"),
        "--seed": "1",
        "--generation-database": "none",
        "--suppress-health-check": "all",
        "--request-timeout": "60",
    }
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/api/v1/openapi.json"]

    done = subprocess.run(
        [*command, *(word for pair in options.items() for word in pair)], cwd=tmp_path, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-1000:] + server.output[-6000:]
    assert "Traceback" not in server.output
