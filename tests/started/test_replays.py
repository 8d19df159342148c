"""A replay runs no tool and calls no model."""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

import greenroom
from greenroom.testing.reports.html import html_page
from greenroom.testing.reports.terminal import Terminal
from greenroom.tracing.replay.recording import Recording
from tests.inside.hosting import FRAMEWORKS, ROOT
from tests.started import loop_model
from tests.started.loop_agents import AI_SDK, source
from tests.support.cases import run_pytest
from tests.support.processes import free_port
from tests.support.real_agents import EXAMPLES

CLERK = "agents: {clerk: {python: 'agent:agent', options: {context: 'agent:context'}}}"
BUSY_DAY = """
agent: clerk
steps:
  - send_user_message: lookup 7 lookup 8
  - expect_tool_call: {name: lookup, count: 2}
  - expect_text: {contains: order 8 has shipped}
  - send_user_message: delegate lookup 9
  - expect_tool_call: {name: lookup, arguments: {order: "9"}, count: 1}
  - send_user_message: lookup 1 invalid
  - send_user_message: refund 7
  - send_answer: "yes"
  - expect_text: {contains: is refunded}
"""
LOOP = """
agent: {agent}
steps:
  - send_user_message: refund 1 then lookup 7 lookup 8
  - expect_text: "Done: shipped; shipped; shipped"
  - expect_tool_call: {{name: lookup, count: 2, result: {{state: shipped}}}}
  - send_user_message: lookup 9
  - expect_text: "Done: shipped"
"""
SERVER = """
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        said = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["message"]
        output = text_only(said, [])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"output": output}).encode())

ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


@pytest.fixture
def run(project):
    return lambda mode, **more: greenroom.run_tests(folder=project, mode=mode, **more)


@pytest.fixture
def replayed(project, run, monkeypatch):
    """Records, and then replays with no key. Neither may fail, and the replay may leave no trace."""

    def record_and_replay(model, **more):
        live = run("record", **more)
        assert [case.problems for case in live.cases if case.problems] == []
        ran, asked = (project / "tools.log").read_text(), len(model.requests)
        monkeypatch.delenv("OPENAI_API_KEY", raising=False)
        replay = run("replay", **more)
        assert [case.problems for case in replay.cases if case.problems] == []
        assert ((project / "tools.log").read_text(), len(model.requests)) == (ran, asked)
        for before, after in zip(live.cases, replay.cases, strict=True):
            assert [(t.text, t.usage) for t in after.turns] == [(t.text, t.usage) for t in before.turns]
        return replay.cases

    return record_and_replay


@pytest.fixture
def looping_model(fake_agent, monkeypatch):
    served = fake_agent(loop_model.play)
    monkeypatch.setenv("OPENAI_BASE_URL", f"{served.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test")
    return served


def serve(write, flags="", **settings):
    port = free_port()
    write("agent.py", source("chat", SERVER))
    bot = {
        "url": f"http://127.0.0.1:{port}",
        "protocol": "rest",
        "command": f"{sys.executable} {flags} agent.py {port}",
    }
    write("greenroom.yaml", json.dumps({"agents": {"bot": bot | settings}}))


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_framework_runs_no_tool(framework, example, model, write, replayed, project):
    example(framework)
    write("greenroom.yaml", CLERK)
    write("day.greenroom.yaml", BUSY_DAY)

    [day] = replayed(model)

    assert [(call.answered_by, call.hidden) for call in day.turns[0].tool_calls] == [("recording", False)] * 2
    assert sorted((project / "tools.log").read_text().splitlines()) == [*(f"lookup {n}" for n in "1789"), "refund 7"]


def test_a_tools_request_to_try_again_is_replayed(example, model, write, replayed, project):
    example("pydantic_ai")
    retries = (project / "agent.py").read_text().replace("raise ValueError(", "raise ModelRetry(")
    write("agent.py", f"from pydantic_ai import ModelRetry\n{retries}")
    write("greenroom.yaml", CLERK)
    write("a.greenroom.yaml", "agent: clerk\nsteps: [send_user_message: fail, expect_text: {contains: is closed}]")

    [case] = replayed(model)

    assert case.turns[0].tool_calls[0].answered_by == "recording"


@pytest.mark.parametrize(("dialect", "entry"), [("chat", "text_only"), ("anthropic", "with_tool_history")])
def test_a_loop_written_by_hand_runs_no_tool(dialect, entry, looping_model, write, replayed):
    write("agent.py", source(dialect))
    write("loop.greenroom.yaml", LOOP.format(agent=f"agent:{entry}"))

    [case] = replayed(looping_model)

    assert [call.answered_by for call in case.turns[0].tool_calls] == ["recording"] * 3


def test_an_ai_sdk_agent_runs_no_tool(looping_model, write, replayed, project):
    subprocess.run([EXAMPLES / "vercel" / "start", "--install"], check=True)
    cache = Path(os.environ.get("GREENROOM_AGENT_CACHE") or Path.home() / ".cache/greenroom-agents")
    (project / "node_modules").symlink_to(cache / "vercel" / "node_modules")
    write("agent.mjs", AI_SDK)
    command = f"node_modules/node/bin/node agent.mjs {(port := free_port())}"
    agents = {"bot": {"url": f"http://127.0.0.1:{port}/responses", "protocol": "vercel", "command": command}}
    write("greenroom.yaml", json.dumps({"agents": agents}))
    write("loop.greenroom.yaml", LOOP.format(agent="bot"))

    [case] = replayed(looping_model)

    assert [call.answered_by for call in case.turns[0].tool_calls] == ["recording"] * 3


def test_a_tools_secret_is_recorded_as_its_mask(looping_model, write, project, run, monkeypatch):
    write("agent.py", source("chat").replace('"state":', '"with": os.environ.get("SHOP_TOKEN"), "state":'))
    write("a.greenroom.yaml", "agent: agent:text_only\nsteps: [send_user_message: lookup 7]")
    monkeypatch.setenv("SHOP_TOKEN", "hunter2-of-the-shop")
    assert run("record").passed
    monkeypatch.delenv("SHOP_TOKEN")

    text = (project / "a.recording.json").read_text()
    assert ("hunter2" in text, "[redacted:SHOP_TOKEN]" in json.loads(text)["tools"][0]["result"]) == (False, True)
    assert run("replay").cases[0].problems == []


def test_a_tool_that_has_to_run_is_named_and_then_runs_alone(looping_model, write, project, run):
    remembers = """
import datetime, uuid
REFUNDED, plain_run = [], run

def run(name, arguments):
    REFUNDED.extend([arguments["order"]] * (name == "refund"))
    return plain_run(name, arguments)

def agent(message):
    prompt = f"Request {uuid.uuid4()} at {datetime.datetime.now()}. Refunded: {REFUNDED}"
    return answer([{"role": "system", "content": prompt}, {"role": "user", "content": message}])
"""
    write("agent.py", source("chat", remembers))
    write("loop.greenroom.yaml", test := LOOP.format(agent="agent:agent"))
    assert run("record").passed
    (log := project / "tools.log").unlink()

    [problem] = run("replay").cases[0].problems
    assert ("run_tools: [refund, lookup]" in problem.message, log.exists()) == (True, False)
    assert "Refunded: []" in problem.diff

    write("loop.greenroom.yaml", f"replay: {{run_tools: [refund]}}{test}")
    assert (run("replay").cases[0].problems, log.read_text()) == ([], "refund 1\n")


def test_a_recording_of_version_1_gives_its_tools_results_from_its_requests(looping_model, write, project, run):
    write("agent.py", source("chat"))
    write("loop.greenroom.yaml", LOOP.format(agent="agent:text_only"))
    assert run("record").passed
    kept = ("provider", "route", "request", "status", "content_type", "form", "body")
    calls = [{key: asdict(call)[key] for key in kept} for call in Recording.load(project / "loop.recording.json").calls]
    write("loop.recording.json", json.dumps({"version": 1, "calls": calls}))
    (log := project / "tools.log").unlink()

    assert (run("replay").cases[0].problems, log.exists()) == ([], False)


def test_where_tools_cannot_be_stopped_the_test_runs_only_if_all_may_run(looping_model, write, project, run):
    serve(write, "-E", tap={"openai": f"{looping_model.url}/v1"})
    write("loop.greenroom.yaml", test := LOOP.format(agent="bot"))
    assert run("record").passed
    (log := project / "tools.log").unlink()

    [case] = run("replay").cases
    assert (case.status, "run_tools: all" in case.problems[0].message, log.exists()) == ("error", True, False)

    write("loop.greenroom.yaml", f"replay: {{run_tools: all}}{test}")
    assert (run("replay").passed, log.exists()) == (True, True)


def test_a_loop_whose_calls_go_through_the_tap_runs_no_tool(looping_model, write, replayed):
    serve(write, tap={"openai": f"{looping_model.url}/v1"})
    write("loop.greenroom.yaml", LOOP.format(agent="bot"))

    replayed(looping_model)


@pytest.mark.parametrize("way", ["provider", "address"])
def test_model_mode_replays_without_its_key_or_its_mcp_server(way, model, write, project, run, monkeypatch):
    server = project / "stock_server.py"
    server.write_text("open('started', 'w')\n" + (ROOT / "tests/inside/stock_server.py").read_text())
    where = {"provider": "openai"} if way == "provider" else {"url": model.url, "protocol": "openai"}
    headers = {"headers": {"Authorization": "Bearer ${OPENAI_API_KEY}"}}
    shop = {"model": "m", "mcp": {"stock": {"command": sys.executable, "args": ["stock_server.py"]}}, **headers}
    write("greenroom.yaml", json.dumps({"agents": {"shop": shop | where}}))
    write("a.greenroom.yaml", "agent: shop\nsteps: [send_user_message: stock 7, expect_text: 'Done: 3 in stock']")
    assert run("record").cases[0].problems == []
    monkeypatch.delenv("OPENAI_API_KEY")
    model.requests.clear()
    (project / "started").unlink()
    [same_tools] = run("replay").cases
    assert not (project / "started").exists()
    server.write_text(server.read_text().replace("Counts the stock.", "Orders more stock."))
    [described] = run("replay").cases
    server.unlink()

    [case] = run("replay").cases
    write("greenroom.yaml", json.dumps({"agents": {"shop": shop | where | {"system_prompt": "Be rude."}}}))
    [changed] = run("replay").cases

    assert case.problems == same_tools.problems == []
    assert case.turns[0].tool_calls[0].answered_by == "recording"
    assert (project / "tools.log").read_text() == "stock 7\n"
    assert (described.status, "Orders more stock." in described.problems[0].diff) == ("failed", True)
    assert (changed.status, "Be rude." in changed.problems[0].diff, model.requests) == ("failed", True, [])


def test_tests_record_and_replay_side_by_side_and_one_cause_is_shown_once(looping_model, write, replayed, run, capsys):
    meeting = """
import glob, time

def agent(message):
    open(f"{os.environ['GREENROOM_LINK'][-20:-7]}-{message}.here", "w").close()
    while len(glob.glob(f"{os.environ['GREENROOM_LINK'][-20:-7]}-*.here")) < 3:
        time.sleep(0.02)
    return answer([{"role": "system", "content": "Be brief."}, {"role": "user", "content": message}])
"""
    write("agent.py", source("chat", meeting))
    for n in range(3):
        write(
            f"t{n}.greenroom.yaml",
            f"agent: agent:agent\nlimits: {{turn_timeout_s: 30}}\nsteps: [send_user_message: lookup {n}]",
        )
    replayed(looping_model, jobs=3)

    write("agent.py", source("chat", meeting.replace("Be brief.", "Be very wordy.")))
    report = run("replay", jobs=3)
    Terminal(3, repeated=False).on_end(report)

    for shown in (capsys.readouterr().out, html_page(report)):
        assert (shown.count("is not the recorded one"), shown.count("The same cause broke 2 more")) == (1, 1)


def test_xdists_workers_share_a_commands_port(looping_model, write, project):
    serve(write)
    for n in range(4):
        write(
            f"t{n}.greenroom.yaml", f"agent: bot\nsteps: [send_user_message: lookup {n}, expect_text: 'Done: shipped']"
        )

    for flag in ("--greenroom-record", "--greenroom-replay"):
        ended = run_pytest(project, flag, "-p", "xdist.plugin", "-n", "2")
        assert ended.returncode == 0, ended.stdout
    assert (len(looping_model.posts), len((project / "tools.log").read_text().splitlines())) == (8, 4)
