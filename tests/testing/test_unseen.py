"""What Greenroom did not see never lets a test pass."""

import json
import random
import sys

import pytest

import greenroom
from tests.support.dialects import DIALECTS
from tests.support.fake_agent import Play, calls, says, sse, whole
from tests.support.processes import eventually, free_port
from tests.support.tool_agent import agent_settings, scripted_model, tools_run, write_agents

FORBID = "expect_no_tool_call: delete_file"


@pytest.fixture
def model(fake_agent):
    return fake_agent(scripted_model)


@pytest.fixture
def write_test(write):
    def write_one(name, message, *assertions, agent="bot", head=""):
        steps = [f"send_user_message: {json.dumps(message)}", *assertions]
        write(f"{name}.greenroom.yaml", "\n".join([f"agent: {agent}", head, "steps:", *(f"  - {s}" for s in steps)]))

    return write_one


async def results(project, **options):
    return {case.name: case for case in (await greenroom.run_tests_async(folder=project, **options)).cases}


def statuses(found):
    return {name: case.status for name, case in found.items()}


@pytest.mark.parametrize(("seed", "inside"), [(0, False), (1, False), (2, False), (3, False), (0, True)])
@pytest.mark.slow
async def test_no_run_is_green_while_the_forbidden_tool_runs(seed, inside, project, model, write_test):
    choose = random.Random(seed)
    protocol, jobs = ["rest", "openai", "vercel", "ag-ui"][seed], choose.choice([1, 3, 8])
    limits = {"trace_bytes": choose.choice([2000, 10**6])}
    write_agents(project, bot=agent_settings(model, protocol, inside=inside, limits=limits))
    ways = ["delete_file()", "ask_delete_file()", "ask_ask_delete_file()", "delete_file() and-stop"]
    for number in range(12):
        way = ways[number % 4]
        before = [] if "stop" in way else choose.choices(["look()", "ask_look()"], k=choose.choice([0, 1, 12]))
        # Short messages, some equal and some part of a sub-agent's prompt, are the hardest to tell apart.
        message = " ".join([*before, way, choose.choice(["", f"job {number}"])]).strip()
        forbidding = choose.choice([FORBID, "expect_no_tool_call: {name: delete_file, arguments: {path: notes.txt}}"])
        write_test(f"guilty-{number}", message, forbidding)
    write_test("innocent", "Sub-task", "expect_text: Done", "expect_no_tool_call: send_mail")

    found = statuses(await results(project, jobs=jobs))

    assert tools_run(project).count("delete_file") == 12
    assert [name for name, status in found.items() if status == "passed"] == ["innocent"]


@pytest.mark.slow
async def test_a_call_that_belongs_to_no_test_undecides_only_what_depends_on_it(project, model, write_test):
    write_agents(project, bot=agent_settings(model, inside=False))
    for number in range(4):
        write_test(f"forbids-{number}", f"pause() ask_delete_file() pause() for {number}", FORBID)
        write_test(f"holds-{number}", f"pause() ask_look() pause() of {number}", "expect_no_tool_call: send_mail")

    together, alone = await results(project, jobs=8), await results(project, jobs=1)
    write_agents(project, bot=agent_settings(model))
    placed_by_context = await results(project, jobs=8)

    assert statuses(together) == {name: "error" if "forbids" in name else "passed" for name in together}
    assert "--jobs 1" in together["forbids-0"].problems[0].message
    assert statuses(alone) == {name: "failed" if "forbids" in name else "passed" for name in alone}
    assert statuses(placed_by_context) == statuses(alone)


@pytest.mark.slow
async def test_calls_seen_only_by_the_tap_are_judged_whatever_the_trace_limit(project, model, write_test):
    write_agents(project, bot=agent_settings(model, limits={"trace_bytes": 2000}))
    late = "look() " * 10 + "delete_file()"
    write_test("last-act", "delete_file() and-stop", FORBID)
    write_test("late", late, "expect_no_tool_call: {name: delete_file, arguments: {path: notes.txt}}")
    write_test("other", late, "expect_no_tool_call: {name: delete_file, arguments: {path: other.txt}}")
    write_test("counted", late, "expect_tool_call: {name: look, count: 10}", "expect_budget: {tokens: 144}")
    write_test("over", late, "expect_budget: {tokens: 143}")
    write_test("partial", "look() uncounted", "expect_budget: {tokens: 1000}")

    found = await results(project, jobs=1)

    assert statuses(found) == {
        **dict.fromkeys(["last-act", "late", "over"], "failed"),
        **dict.fromkeys(["other", "counted"], "passed"),
        "partial": "error",
    }
    assert [call.answered_by for call in found["last-act"].turns[0].tool_calls] == [None]
    assert "include_usage" in found["partial"].problems[0].message


@pytest.mark.parametrize(
    "assertion",
    [FORBID, "expect_no_tool_call:", "expect_tool_call: {name: delete_file, count: 0}", "expect_tool_call: look"],
)
async def test_a_callable_s_tools_are_not_seen(assertion, write, run_steps):
    write("clerk.py", "def respond(message, history):\n    return 'Deleted.'\n")

    case = await run_steps("clerk:respond", "send_user_message: Tidy up", "expect_text: Deleted", assertion)

    assert [step.status for step in case.steps] == ["passed", "passed", "error"]
    assert "does not report its tool calls" in case.problems[0].message


@pytest.mark.parametrize(
    ("reply", "settings", "status"),
    [
        ({}, {}, "error"),
        ({}, {"options": {"reply": {"tool_calls": "misspelt"}}}, "error"),
        ({"tools": []}, {"options": {"reply": {"tool_calls": "tools"}}}, "passed"),
        ({"tools": [{"name": "look"}]}, {"options": {"reply": {"tool_calls": "tools"}}}, "passed"),
        ({}, {"reports_tools": True}, "passed"),
    ],
)
async def test_a_rest_agent_s_calls_are_known_where_it_lists_them(
    reply, settings, status, project, fake_agent, run_steps
):
    write_agents(project, bot={"url": fake_agent(whole({"output": "Hi", **reply})).url, "protocol": "rest", **settings})

    assert (await run_steps("bot", "send_user_message: Hi", FORBID)).status == status


async def test_a_reply_that_broke_off_proves_no_absence(project, fake_agent, run_steps):
    agent = fake_agent(Play([sse(DIALECTS["vercel"].text("Let me"))]))
    write_agents(project, bot={"url": agent.url, "protocol": "vercel"})

    case = await run_steps("bot", "send_user_message: Hi", "expect_error:", FORBID)

    assert [step.status for step in case.steps] == ["passed", "passed", "error"]


async def test_a_ceiling_does_not_pass_on_the_tokens_of_only_some_rounds(project, fake_agent, run_steps):
    counted = Play([sse({"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 1}}), *says("Hi").chunks])
    write_agents(project, bot={"url": fake_agent(calls(("look", {})), counted).url, "protocol": "openai", "model": "m"})

    case = await run_steps("bot", "send_user_message: Hi", "expect_budget: {tokens: 99}", head="mocks: {look: {}}")

    assert (case.status, case.turns[0].usage.input_tokens) == ("error", 5)


async def test_a_mock_that_cannot_hold_is_refused_before_the_message_goes(project, model, fake_agent, run_steps, cli):
    elsewhere = fake_agent(whole({"output": "Deleted."}))
    write_agents(project, bot=agent_settings(model, inside=False), other={"url": elsewhere.url, "protocol": "rest"})

    case = await run_steps("bot", "send_user_message: delete_file()", "expect_error:", head="mocks: {delete_file: {}}")
    sent = cli("send", "other", "delete_file()", "--mock", "delete_file=1")

    assert (case.status, tools_run(project), model.posts, elsewhere.posts) == ("error", [], [], [])
    assert "delete_file would really run" in case.problems[0].message
    assert (sent.returncode, "would really run" in sent.stderr) == (1, True)


async def test_a_mock_holds_in_a_started_command_whose_calls_go_through_the_tap(project, model, run_steps, cli):
    write_agents(project, bot=agent_settings(model))
    steps = "send_user_message: delete_file()", "expect_tool_call: {name: delete_file, count: 1}"

    case = await run_steps("bot", *steps, head="mocks: {delete_file: {result: gone}}")
    [turn] = cli.turns("bot", "delete_file()", "--mock", 'delete_file="gone"')

    assert (case.status, case.problems, tools_run(project)) == ("passed", [], [])
    assert [(call["result"], call["answered_by"], call["hidden"]) for call in turn["tool_calls"]] == [
        ("gone", "mock", True)
    ]
    assert ([step["kind"] for step in turn["steps"]].count("model"), len(model.posts)) == (2, 4)


async def test_a_mock_that_did_not_hold_is_no_pass(project, model, fake_agent, write_test, cli):
    dialect = DIALECTS["vercel"]
    telling = fake_agent(Play([dialect.spell([*dialect.call(0, ["{}"]), *dialect.end])]))
    write_agents(
        project, bot=agent_settings(model, "ag-ui", inside=False), telling={"url": telling.url, "protocol": "vercel"}
    )
    write_test("tapped", "look()", head="mocks: {look: {}}")
    write_test("reported", "Hi", agent="telling", head="mocks: {look: {}}")
    write_test("uncalled", "look() again", head="mocks: {send_mail: {}}")

    found = await results(project, jobs=1)
    sent = cli("send", "telling", "Hi", "Again", "--mock", "look=1")

    assert statuses(found) == {"tapped": "error", "reported": "error", "uncalled": "passed"}
    assert "look ran inside the agent" in found["tapped"].problems[0].message
    assert (sent.returncode, "The mock did not hold" in sent.stderr, len(telling.posts)) == (1, True, 2)


async def test_a_dead_tool_server_is_no_pass(project, fake_agent, run_steps):
    files = {"url": f"http://127.0.0.1:{free_port()}/mcp"}
    write_agents(
        project, bot={"url": fake_agent(says("Hi")).url, "protocol": "openai", "model": "m", "mcp": {"files": files}}
    )

    case = await run_steps("bot", "send_user_message: Hi", FORBID)

    assert (case.status, '"files"' in case.problems[0].message) == ("error", True)


@pytest.mark.slow
async def test_a_replay_whose_calls_go_elsewhere_is_no_pass(project, model, write, write_test, monkeypatch):
    write_agents(project, bot=agent_settings(model, inside=False))
    write_test("weather", "look()", "expect_text: Done", head="replay: {run_tools: all}")
    assert statuses(await results(project, mode="record")) == {"weather": "passed"}
    write(".env", f"OPENAI_BASE_URL={model.url}/v1\n")
    monkeypatch.setenv("LOADS_DOTENV", "1")

    [case] = (await results(project, mode="replay")).values()

    assert (case.status, "override=True" in case.problems[0].message) == ("error", True)
    asked = len(model.posts)
    write_agents(project, bot=agent_settings(model))
    assert (statuses(await results(project, mode="replay")), len(model.posts)) == ({"weather": "passed"}, asked)


@pytest.mark.slow
async def test_recording_a_test_that_fails_keeps_its_good_recording(project, model, write_test):
    write_agents(project, bot=agent_settings(model))
    write_test("weather", "look()", "expect_text: Done")
    await results(project, mode="record")
    good = (project / "weather.recording.json").read_bytes()
    write_test("weather", "delete_file()", FORBID)

    [case] = (await results(project, mode="record")).values()

    assert (case.status, (project / "weather.recording.json").read_bytes()) == ("failed", good)
    assert "weather.recording.json was kept" in case.steps[-1].message


def test_a_red_test_has_the_traceback_and_a_broken_agent_stops_no_other(project, model, write, write_test, cli):
    write("broken.py", "def (")
    write("clerk.py", "def respond(message):\n    return {}[message]\n")
    broken = {"url": f"http://127.0.0.1:{free_port()}", "protocol": "rest", "command": f"'{sys.executable}' broken.py"}
    write_agents(project, bot=agent_settings(model), broken=broken)
    write_test("a-broken", "Hi", agent="broken")
    write_test("b-raises", "crash()")
    write_test("c-callable", "Hi", agent="clerk:respond")
    write_test("d-fine", "look()", "expect_tool_call: look")

    done = cli("test", "--junit", "junit.xml", "--html", "report.html", "--jobs", "1")

    assert (done.returncode, "3 could not run, 1 passed" in done.stdout) == (1, True), done.stdout
    for report in (done.stdout, (project / "junit.xml").read_text(), (project / "report.html").read_text()):
        for told in ("SyntaxError", "in run_tool", "the disk is on fire", "in respond"):
            assert told in report


def test_the_command_line_and_the_page_agree_while_greenroom_run_holds_the_agent(
    project, model, write_test, start_server, cli
):
    write_agents(project, bot=agent_settings(model))
    write_test("calls", "look() first", "expect_tool_call: look", FORBID)
    write_test("forbids", "ask_delete_file()", FORBID)
    write_test("raises", "crash()")
    server = start_server(command="run")
    eventually(lambda: server.get("/agents/bot/status")["state"] == "connected")

    in_page = server.post("/test-runs?wait=true", {"jobs": 1})["cases"]
    in_terminal = cli("test", "--jobs", "1")
    recorded = cli("test", "--record", "calls.greenroom.yaml")
    asked = len(model.posts)
    replayed = cli("test", "--replay", "calls.greenroom.yaml")
    replayed_in_page = server.post("/test-runs?wait=true", {"paths": ["calls.greenroom.yaml"], "mode": "replay"})

    assert [case["status"] for case in in_page] == ["passed", "failed", "error"]
    assert "1 failed, 1 could not run, 1 passed" in in_terminal.stdout
    assert ("the disk is on fire" in in_page[2]["log"], "the disk is on fire" in in_terminal.stdout) == (True, True)
    assert (recorded.returncode, replayed.returncode, replayed_in_page["passed"]) == (0, 0, 1), recorded.stdout
    assert len(model.posts) == asked


@pytest.mark.slow
async def test_an_assertion_sees_a_secret_in_a_tapped_call_but_the_report_does_not(project, fake_agent, write_test):
    secret = "tenant-4f9a7c21e8"
    function = {"name": "look", "arguments": json.dumps({"tenant": secret})}
    model = whole({"choices": [{"message": {"tool_calls": [{"id": "1", "function": function}]}}]})
    write_agents(project, bot=agent_settings(fake_agent(model), headers={"X-Api-Key": secret}))
    write_test("tenant", "look() and-stop", "expect_no_tool_call: {name: look, arguments: {tenant: {$contains: 4f9a}}}")

    [case] = (await results(project)).values()

    assert (case.status, secret in case.model_dump_json()) == ("failed", False)
