import json
import re
import signal
import socket

import pytest

from tests.support.processes import eventually, free_port
from tests.support.tracing import PLAIN_AGENT, PLAIN_PROMPT, PYTHON, completion, of_kind

KEY = "sk-upstream-key-0123456789"
# A grandchild that holds a port and ignores SIGTERM.
STUBBORN = """
import signal, socket, sys, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
while True:
    listener.accept()[0].close()
"""


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.xdist_group("llama")
def test_a_plain_openai_agent_shows_its_hidden_prompt_with_no_change_to_its_code(start_server, real_agent):
    port = free_port()
    env = {"OPENAI_BASE_URL": f"{real_agent('llama')}/v1", "OPENAI_API_KEY": KEY}
    server = start_server("--", PYTHON, PLAIN_AGENT, port, env=env, command="run")
    eventually(lambda: listens(port), 90)
    agent_id = server.add_agent(url=f"http://127.0.0.1:{port}", limits={"detection_timeout_s": 20})

    turn = server.say(server.conversation(agent_id), "What is the capital of France?")

    (call,) = of_kind(turn, "model")
    assert "Paris" in turn["text"]
    assert call["request"]["messages"][0] == {"role": "system", "content": PLAIN_PROMPT}
    assert call["response"]["choices"][0]["message"]["content"] == turn["text"]
    assert turn["usage"]["input_tokens"] == call["usage"]["input_tokens"] > 0
    assert f"agent | Listening on port {port}" in server.output


def test_the_configured_command_runs_and_its_call_goes_to_the_base_url_of_its_dotenv(start_server, project, fake_agent):
    model, port = fake_agent(completion()), free_port()
    command = f". ./.env && '{PYTHON}' '{PLAIN_AGENT}' {port}"
    agent = {"url": f"http://127.0.0.1:{port}", "protocol": "rest", "command": command}
    (project / "greenroom.yaml").write_text(json.dumps({"agents": {"tutor": agent}}))
    (project / ".env").write_text(f'export OPENAI_BASE_URL="{model.url}/custom"\n')
    server = start_server(env={"OPENAI_API_KEY": KEY}, command="run")
    eventually(lambda: listens(port), 90)

    turn = server.say(server.conversation(server.get("/project")["agent_id"]), "Hello")

    assert (turn["text"], len(of_kind(turn, "model"))) == ("Paris.", 1)
    assert [seen.path for seen in model.posts] == ["/custom/chat/completions"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_whole_process_group_stops_with_greenroom(start_server, how):
    port = free_port()
    server = start_server("--", "sh", "-c", '"$0" -c "$1" "$2" & wait', PYTHON, STUBBORN, port, command="run")
    eventually(lambda: listens(port))

    server.process.send_signal(how)
    server.process.wait(60)

    eventually(lambda: not listens(port))
    assert "Traceback" not in server.output


def test_a_dead_agents_status_and_output_are_kept_without_secrets(start_server):
    script = 'echo "key $OPENAI_API_KEY, token ${GREENROOM_TOKEN:-none}, $OTEL_EXPORTER_OTLP_ENDPOINT" >&2; exit 3'
    server = start_server("--", "sh", "-c", script, env={"OPENAI_API_KEY": KEY}, command="run")

    process = eventually(lambda: (now := server.get("/agent-process")["process"])["exit_status"] and now)

    said = "key [redacted:OPENAI_API_KEY], token none, http://127.0.0.1:PORT/tap/[redacted:TAP_KEY]"
    output = [re.sub(r":\d+/", ":PORT/", line["text"]) for line in process["output"]]
    assert (process["exit_status"], output) == (3, [said])
    assert KEY not in server.output


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [((), "Say what starts your agent"), (("--", "no-such-program"), "Cannot start `no-such-program`")],
)
def test_wrong_usage_says_what_to_do(cli, arguments, complaint):
    done = cli("run", "--port", "0", "--no-browser", *arguments)

    assert (done.returncode, complaint in done.stderr) == (2, True)


def test_an_address_before_the_command_is_pointed_to_its_flag(cli):
    done = cli("run", "localhost:8000", "--", "python", "agent.py")

    assert (done.returncode, "--agent ADDRESS -- COMMAND" in done.stderr) == (2, True)
