"""A provider's rate limit, and an agent that crashes."""

import asyncio
import json
import sys

import pytest

import greenroom
from greenroom.core import pacing
from tests.support.fake_agent import says, whole
from tests.support.processes import free_port

RIGHT = whole({"choices": [{"message": {"role": "assistant", "content": "right"}, "finish_reason": "stop"}]})
ASKS = "steps:\n  - send_user_message: hi\n"
PYTHON = """
import httpx

def reply(message):
    with open("tool-runs", "a") as file:
        file.write("x")
    asked = dict(model="m", messages=[dict(role="user", content=message)])
    answer = httpx.post("URL/v1/chat/completions", json=asked)
    return answer.json()["choices"][0]["message"]["content"]
"""
NODE = """
require("node:http").createServer(async (request, response) => {
  request.resume();
  require("node:fs").appendFileSync("tool-runs", "x");
  const body = JSON.stringify({ model: "m", messages: [{ role: "user", content: "hi" }] });
  const answer = await (await fetch("URL/v1/chat/completions", { method: "POST", body })).json();
  response.end(JSON.stringify({ output: answer.choices?.[0].message.content ?? "refused" }));
}).listen(process.argv[2], "127.0.0.1");
"""
CRASHING = """
import json, os, sys
from http.server import BaseHTTPRequestHandler, HTTPServer

def reply(message):
    with open("heard", "a") as file:
        file.write(message + " ")
    return os._exit(3) if message == "crash" else "right"

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        output = reply(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(dict(output=output)).encode())

if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


def busy(seconds="0.01", error="Slow down"):
    return whole({"error": error}, 429, **({"Retry-After": seconds} if seconds else {}))


def configure(write, **agents):
    write("greenroom.yaml", json.dumps({"agents": agents}))


def model(provider, **more):
    return {"url": f"{provider.url}/v1", "protocol": "openai", "model": "m", **more}


def command(line):
    port = free_port()
    return {"url": f"http://127.0.0.1:{port}", "protocol": "rest", "command": line.format(port)}


def test_a_wait_is_in_no_time_limit_and_no_recording(cli, write, project, fake_agent):
    provider = fake_agent(busy("3"), says("right"))
    configure(write, bot=model(provider, limits={"idle_timeout_s": 2.5, "turn_timeout_s": 2.5}))
    write("a.greenroom.yaml", f"agent: bot\n{ASKS}  - expect_budget: {{latency_ms: 2900, first_token_ms: 2900}}\n")

    recorded = cli("test", "--record")

    assert recorded.returncode == 0, recorded.stdout + recorded.stderr
    assert "Waiting 3 s" in recorded.stderr
    assert len(provider.posts) == 2
    assert "Slow down" not in next(project.glob("*.recording.json")).read_text()


def test_the_judge_waits_too(write, project, fake_agent):
    judge = fake_agent(busy(None), says('{"reason": "Fine.", "pass": true}'))
    configure(write, judge=model(judge))
    write("a.greenroom.yaml", f"agent: demo\n{ASKS}  - expect_judge: {{rubric: Polite, judge: judge}}\n")
    assert greenroom.run_tests(folder=project).passed
    assert len(judge.posts) == 2


@pytest.mark.parametrize(
    ("refusal", "why"),
    [
        (busy(error={"code": "insufficient_quota"}), "quota is used up"),
        (busy(None, "GenerateRequestsPerDayPerProject"), "quota is used up"),
        (busy(None), "may have run a tool"),
        (busy("3600"), "asks for 3600 s"),
        (busy("Fri, 01 Jan 2100 00:00:00 GMT"), "waits 180 s at most"),
    ],
)
def test_what_will_not_lift_is_not_waited_for(refusal, why, write, project, fake_agent):
    provider = fake_agent(refusal, says("right"))
    configure(write, bot=model(provider))
    write("a.greenroom.yaml", f"agent: bot\n{ASKS}")
    [case] = greenroom.run_tests(folder=project).cases
    assert (case.status, len(provider.posts)) == ("error", 1)
    assert why in case.steps[0].message


def test_the_run_gives_up_once(write, project, fake_agent, monkeypatch):
    monkeypatch.setattr(pacing, "LONGEST_WAIT_S", 0.3)
    provider = fake_agent(busy("0.2"))
    configure(write, bot=model(provider))
    write("a.greenroom.yaml", f"agent: bot\n{ASKS}")
    cases = greenroom.run_tests(folder=project, repeat=3, jobs=1).cases
    assert ["did not lift within 0.3 s" in case.steps[0].message for case in cases] == [True] * 3
    assert len(provider.posts) == 4


def test_one_refusal_holds_the_calls_of_other_tests_to_that_model():
    async def waited():
        pacer = pacing.Pacer()
        refused, same, other = (pacing.Patience(pacer) for _ in range(3))
        assert refused.call("/chat", {"model": "a"}).may_retry({"retry-after-ms": "300"}, b"")
        await other.call("/chat", {"model": "b"}).wait_to_send()
        await same.call("/chat", {"model": "a"}).wait_to_send()
        return bool(same.waits), bool(other.waits)

    assert asyncio.run(waited()) == (True, False)


def test_an_agents_own_429_and_an_expected_one_are_not_repeated(write, project, fake_agent):
    agent, provider = fake_agent(busy(), says("right")), fake_agent(busy(), says("right"))
    configure(write, bot=model(provider))
    write("a.greenroom.yaml", f"agent: {agent.url}\n{ASKS}")
    write("b.greenroom.yaml", f"agent: bot\n{ASKS}  - expect_error: {{kind: rate_limit}}\n")
    assert [case.status for case in greenroom.run_tests(folder=project).cases] == ["error", "passed"]
    assert (len(agent.posts), len(provider.posts)) == (1, 1)


@pytest.mark.parametrize("language", ["python", "node"])
def test_only_the_refused_call_of_a_started_agent_is_repeated(language, cli, write, project, fake_agent):
    provider = fake_agent(busy(), busy(), RIGHT)
    write("bot.py", PYTHON.replace("URL", provider.url))
    write("bot.cjs", NODE.replace("URL", provider.url))
    configure(write, bot={"python": "bot:reply"} if language == "python" else command("node bot.cjs {}"))
    write("a.greenroom.yaml", f"agent: bot\n{ASKS}  - expect_text: {{contains: right}}\n")

    ran = cli("test", "--record", "--json")

    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert (len(provider.posts), (project / "tool-runs").read_text()) == (3, "x")
    assert "Slow down" not in next(project.glob("*.recording.json")).read_text()
    assert "rate limit" in json.loads(ran.stdout)["cases"][0]["turns"][0]["notices"][0]


@pytest.mark.parametrize("line", [None, "{python} bot.py {{}}", "{python} bot.py {{}}; sleep 60"])
@pytest.mark.slow
def test_an_agent_that_crashed_is_started_again(line, write, project):
    write("bot.py", CRASHING)
    configure(write, bot=command(line.format(python=f"'{sys.executable}'")) if line else {"python": "bot:reply"})
    write("a.greenroom.yaml", "agent: bot\nsteps:\n  - send_user_message: crash\n  - expect_error: {}\n")
    write("b.greenroom.yaml", f"agent: bot\n{ASKS}  - expect_text: {{contains: right}}\n")

    crashed, after = greenroom.run_tests(folder=project, jobs=1).cases

    assert (crashed.status, after.status) == ("error", "passed")
    assert "crashed" in crashed.steps[0].message
    assert (project / "heard").read_text() == "crash hi "
