import json

import pytest

import greenroom
from greenroom.core.errors import InputError
from tests.support.cases import run_pytest


def run_draft(server, text):
    return server.api.post("/test-runs?wait=true", json={"draft": {"path": "draft.greenroom.yaml", "text": text}})


def test_a_secret_number_in_a_state_is_sealed_and_reaches_the_agent_as_a_number(server, fake_agent):
    agent = fake_agent()
    state = {"password": 48213977, "floor": 3}
    conversation = server.conversation(server.add_agent(url=agent.url, protocol="ag-ui"), overrides={"state": state})

    server.say(conversation, "Hi")

    assert "48213977" not in server.api.get(f"/conversations/{conversation}").text
    assert json.loads(agent.requests[-1].body)["state"] == state


def test_a_drafts_text_is_stored_encrypted_and_can_be_run_again(server, tmp_path):
    text = "agent: demo\nsteps:\n  - send_user_message: Hi\n# tulips-4821-canary\n"

    run = run_draft(server, text).json()

    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("greenroom.db*"))
    assert (run["id"].encode() in stored, b"tulips" in stored) == (True, False)
    assert (run["passed"], run["again"]["draft"]["text"]) == (1, text)


@pytest.mark.slow
def test_a_bad_files_error_quotes_no_secret(project, server):
    (project / ".env").write_text("SHOP_TOKEN=tulips-4821-canary\n")
    text = "agent: ${SHOP_TOKEN}\nsteps:\n  - send_user_message: Hi\n"
    (project / "a.greenroom.yaml").write_text(text)

    with pytest.raises(InputError) as raised:
        greenroom.run_tests(folder=project)

    for shown in (str(raised.value), run_pytest(project).stdout, server.api.post("/test-runs?wait=true", json={}).text):
        assert ("tulips" in shown, "[redacted:SHOP_TOKEN]" in shown) == (False, True), shown
