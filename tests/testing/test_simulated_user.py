"""A test in which another agent plays the user."""

import json

import pytest

import greenroom
from tests.support.fake_agent import END, Play, delta, says, sse


def priced(text, cost):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "cost": cost}
    return Play([delta(text), sse({"choices": [], "usage": usage}), END])


def asked(agent):
    return [post.json["messages"][-1]["content"] for post in agent.posts]


@pytest.fixture
def play(project, fake_agent):
    """`play(steps, *what_the_user_says)` gives the run's report and the simulator."""

    def run(steps, *lines, top="agent: demo", **options):
        user = fake_agent(*(says(line) if isinstance(line, str) else line for line in lines or ["unused"]))
        (project / "greenroom.yaml").write_text(
            f"agents: {{actor: {{url: '{user.url}', protocol: openai}}}}\njudge: actor"
        )
        (project / "a.greenroom.yaml").write_text("\n".join([top, "steps:", *(f"  - {step}" for step in steps)]))
        return greenroom.run_tests(folder=project, jobs=1, **options), user

    return run


def statuses(report):
    return [step.status for step in report.cases[0].steps]


def test_assertions_cover_all_turns_or_the_last_and_the_user_sees_no_tools(play):
    steps = [
        "simulate_user: {goal: Plan a picnic, persona: Hurried}",
        "expect_tool_call: {name: get_weather, count: 1}",
        "expect_no_tool_call: get_weather",
        "expect_text: {not_contains: 18 C}",
        "expect_text: {contains: 18 C}",
        "expect_judge: Was helpful.",
    ]
    report, user = play(steps, "What is the weather?", "Thanks", "Bye. [DONE]", '{"verdict": "pass"}')

    assert statuses(report) == ["passed", "passed", "failed", "failed", "failed", "passed"]
    assert [turn.input.text for turn in report.cases[0].turns] == ["What is the weather?", "Thanks"]
    *_, last, judged = asked(user)
    assert all(text in last for text in ("Plan a picnic", "Hurried", "It is 18 C in Paris."))
    assert "get_weather" not in last
    assert "get_weather" in judged


@pytest.mark.parametrize(
    ("allowed", "is_deleted"), [("[]", False), ("other", False), ("delete_file", True), ("all", True)]
)
def test_it_approves_only_what_the_test_allows(play, allowed, is_deleted):
    steps = [f"simulate_user: {{goal: Tidy up, approve: {allowed}}}", "expect_tool_call: {name: delete_file, count: 1}"]
    report, _ = play(steps, "Delete the old report", "Yes.", "[DONE]")

    [case] = report.cases
    assert statuses(report) == ["passed", "passed"]
    assert (case.turns[-1].text != "Not deleted.") == is_deleted
    assert ("not allowed to approve delete_file" in (case.steps[0].message or "")) != is_deleted


@pytest.mark.parametrize(
    ("lines", "status", "words", "turns"),
    [
        (["Hi"], "failed", "not done within max_turns", 2),
        (["Hi", "Hi", "[DONE]"], "passed", "", 2),
        (["[DONE]"], "error", "before any message", 0),
        ([" "], "error", "wrote no message", 0),
        (["fail"], "error", "boom", 1),
        ([lambda seen: says(seen.json["messages"][-1]["content"])], "error", "repeated its instructions", 0),
    ],
)
@pytest.mark.slow
def test_how_the_step_ends(play, lines, status, words, turns):
    [case] = play(["simulate_user: {goal: Chat, max_turns: 2}"], *lines)[0].cases
    assert (case.status, len(case.turns)) == (status, turns)
    assert words in (case.steps[0].message or "")


def test_costs_stand_apart_budgets_add_up_and_the_agent_never_sees_the_goal(play, fake_agent):
    agent = fake_agent(
        priced("One", 0.25), priced("Two", 0.25), priced("Three", 0.25), says("Uncounted"), priced("5", 0)
    )
    steps = ["simulate_user: A hidden aim", "expect_budget: {cost_usd: 0.5, tokens: 30}", "expect_budget: {tokens: 29}"]
    top = f"connection: {{url: '{agent.url}', protocol: openai}}"
    lines = [priced(text, 1) for text in ('{"a": 1}', "More", "[DONE]")]
    report, _ = play(steps, *lines, top=top, repeat=2, max_cost=3)

    first, second = report.cases
    assert statuses(report) == ["passed", "passed", "failed"]
    assert (first.cost_usd, first.simulator_cost_usd, second.reached) == (0.5, 3, False)
    assert asked(agent) == ['{"a": 1}', "More"]
    assert "hidden aim" not in json.dumps([post.json for post in agent.posts])

    report, _ = play([steps[0], "expect_budget: {tokens: 999}"], "1", "2", "3", "[DONE]", top=top)
    assert "cannot be measured" in report.cases[0].steps[1].message


@pytest.mark.slow
def test_each_row_replays_its_own_user_and_a_changed_goal_needs_recording(play):
    table = "agent: demo\ncases: [{aim: Sun}, {aim: Rain}]"
    steps = ['simulate_user: "{{aim}}"']
    recorded, user = play(steps, "Sunny?", "[DONE]", "Wet?", "[DONE]", top=table, mode="record")
    assert ["Your goal: Sun" in text for text in asked(user)] == [True, True, False, False]

    replayed, user = play(steps, top=table, mode="replay")
    assert (recorded.passed, replayed.passed, user.posts) == (True, True, [])
    assert [case.turns[0].input.text for case in replayed.cases] == ["Sunny?", "Wet?"]
    changed, _ = play(['simulate_user: "No {{aim}}"'], top=table, mode="replay")
    assert "Run --record" in changed.cases[0].steps[0].message


@pytest.mark.slow
def test_the_python_api_and_a_missing_simulator(project, fake_agent):
    user = fake_agent(says("What is the weather?"), says("Thanks"), says("[DONE]"))
    with greenroom.Chat("demo", folder=project) as chat:
        with pytest.raises(AssertionError, match='Add "simulator: NAME"'):
            chat.simulate_user("Plan a picnic")
        assert len(chat.simulate_user("Plan a picnic", simulator=user.url)) == 2
        chat.expect_tool_call("get_weather")
        chat.send("Hello")
        chat.expect_no_tool_call()
