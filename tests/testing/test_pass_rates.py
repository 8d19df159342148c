"""Many runs of a test: the gate, comparisons, the ceiling on cost, and going on after a stop."""

import csv
import itertools
import json
import math
import os
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

import greenroom
from greenroom.testing.changes import changes
from greenroom.testing.rates import column_totals, rates, wilson
from greenroom.testing.reports.spreadsheet import csv_lines
from greenroom.testing.results import CaseSummary
from tests.support.cases import run_pytest
from tests.support.fake_agent import END, HANG, Play, delta, says, sse
from tests.support.processes import GREENROOM, eventually, free_port
from tests.testing.test_command import HOSTILE, Page, expecting


def table_test(agent, rows, head=""):
    """Row n asks "qn", and expects "right"."""
    cases = json.dumps([{"question": f"q{n}"} for n in range(1, rows + 1)])
    steps = '  - send_user_message: "{{question}}"\n  - expect_text: {contains: right}\n'
    return f"agent: {agent}\n{head}\ncases: {cases}\nsteps:\n{steps}"


def row_of(request):
    return int(request.json["messages"][-1]["content"][1:])


def asked(agent):
    """The rows that it was asked since the last look."""
    rows, agent.looked = sorted(map(row_of, agent.posts[getattr(agent, "looked", 0) :])), len(agent.posts)
    return rows


def wrong_in(rows):
    return lambda request: says(f"{'wrong' if row_of(request) in rows else 'right'} on {row_of(request)}")


def costing(usd, text="right"):
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "cost": usd}
    return Play([delta(text), sse({"choices": [], "usage": usage}), END])


def junit_counts(path):
    suite = ElementTree.parse(path).find("testsuite")
    return [int(suite.get(name)) for name in ("tests", "failures", "errors", "skipped")]


def summary(status, row=None, **fields):
    own = {"path": "a", "name": "a", "agent": "bot", "cells": {"q": str(row)} if row else {}, **fields}
    return CaseSummary(status=status, row=row, duration_ms=1, steps=[], **own)


@pytest.mark.parametrize(("rate", "passes"), [(0.8, True), (0.9, False)])
def test_right_8_times_in_10_passes_at_80_percent_and_fails_at_90_everywhere(
    rate, passes, cli, write, project, fake_agent
):
    turns = itertools.count()
    agent = fake_agent(lambda _: says("wrong" if next(turns) % 5 == 0 else "right"))
    write("a.greenroom.yaml", expecting("right", agent.url))

    command = cli("test", "--repeat", 10, "--pass-rate", rate, "--junit", "junit.xml")
    under_pytest = run_pytest(project, "--greenroom-repeat=10", f"--greenroom-pass-rate={rate}")
    report = greenroom.run_tests(folder=project, repeat=10, pass_rate=rate)

    assert [command.returncode, under_pytest.returncode, report.passed] == ([0, 0, True] if passes else [1, 1, False])
    assert junit_counts(project / "junit.xml") == ([10, 0, 0, 2] if passes else [10, 2, 0, 0])
    assert junit_counts(project / "pytest.xml") == [1, 0 if passes else 1, 0, 0]
    assert all("8/10" in run.stdout and "95% interval 49 to 94%" in run.stdout for run in (command, under_pytest))


def test_each_agent_is_gated_by_the_files_rate_and_has_its_own_figures(cli, write, project, fake_agent):
    good, poor = fake_agent(costing(0.25)), fake_agent(wrong_in({1, 2}))
    agents = {"good": good.url, "poor": poor.url, "down": f"http://127.0.0.1:{free_port()}"}
    write("greenroom.yaml", json.dumps({"agents": {name: {"url": url} for name, url in agents.items()}}))
    write("a.greenroom.yaml", table_test("demo", 4, "pass_rate: 0.75"))
    flags = ["--pass-rate", 0, *(word for name in agents for word in ("--agent", name))]

    done = cli("test", *flags, "--json", "--csv", "results.csv")

    report = json.loads(done.stdout)
    assert (done.returncode, report["passed"]) == (1, False)
    assert [(rate["agent"], rate["passed"], rate["met"]) for rate in report["rates"]] == [
        ("good", 4, True),
        ("poor", 2, False),
        ("down", 0, False),
    ]
    assert [column["cost_usd"] for column in report["columns"]] == [1, None, None]
    first = [(case["agent"], case["row"], case["attempt"], case["status"]) for case in report["cases"][:3]]
    assert first == [("good", 1, 1, "passed"), ("poor", 1, 1, "failed"), ("down", 1, 1, "error")]
    assert report["cases"][1]["turns"][0]["text"] == "wrong on 1"
    lines = list(csv.DictReader((project / "results.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [lines[4][name] for name in ("agent", "cells.question", "reply")] == ["poor", "q2", "wrong on 2"]
    write("bad.greenroom.yaml", "steps: [")
    shown = cli("test", *flags).stdout.partition("Agents:\n")[2].splitlines()
    assert shown[0].startswith("  good  4/4, 100%")
    assert [line.rpartition(", ")[2] for line in shown[:2]] == ["$1.00", "cost unknown"]


def test_the_gate_is_exact_and_takes_nothing_unseen_for_a_pass():
    def met(rate, *statuses, reached=True):
        cases = [summary(status, pass_rate=rate, reached=reached or status != "error") for status in statuses]
        return rates(cases)[0].met

    for passed in range(101):
        statuses = ["passed"] * passed + ["failed"] * (100 - passed)
        assert met(float(f"{passed / 100:.2f}"), *statuses)
        assert not met(passed / 100 + 0.001, *statuses)
    assert not met(0.6, "passed", "error")
    assert not met(0, "error", "error")
    assert not met(0.5, "passed", "error", reached=False)
    assert wilson(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert column_totals([summary("passed", cost_usd=1), summary("passed")])[0].cost_usd is None


def test_a_flaky_row_is_told_from_a_broken_one():
    attempts = {1: "passed passed", 2: "passed failed", 3: "failed failed", 4: "failed failed", 5: "error error"}

    [rate] = rates(summary(status, row) for row, statuses in attempts.items() for status in statuses.split())

    assert (rate.flaky, rate.broken) == (1, 2)


def test_the_run_before_is_compared_row_by_row(cli, write, project, fake_agent):
    wrong = {1}
    agent = fake_agent(lambda request: says(HOSTILE) if wrong == {2} == {row_of(request)} else wrong_in(wrong)(request))
    write("a.greenroom.yaml", table_test(agent.url, 3))
    assert "run before" not in cli("test").stdout
    (Path(os.environ["GREENROOM_HOME"]) / "last-results.db").write_bytes(b"damaged" * 100)
    assert "run before" not in cli("test").stdout
    wrong = {2}
    write("a.greenroom.yaml", table_test(agent.url, 3).replace("[{", '[{"question": "q9"}, {'))

    done = cli("test", "--html", "report.html")

    page = Page((project / "report.html").read_text(encoding="utf-8"))
    for shown in (done.stdout, page.text):
        assert "1 broke, 1 fixed, of 3 compared. The difference is within chance" in shown
        assert all(answer in shown for answer in ("right on 2", "<script>alert", "wrong on 1"))
    assert "BROKE a (row 3)\n    before: right on 2\n" in done.stdout
    assert not page.tags & {"script", "img"}


@pytest.mark.parametrize(("broke", "fixed"), [(5, 0), (6, 0), (10, 10), (3, 12), (2400, 2600)])
def test_without_repeats_chance_is_that_of_tossing_a_coin_for_each_change(broke, fixed):
    rows = [("passed", "failed")] * broke + [("failed", "passed")] * fixed + [("passed", "passed")] * 7
    before, after = ([summary(pair[side], row) for row, pair in enumerate(rows, 1)] for side in (0, 1))

    [found] = changes(before, after)

    exact = min(1, 2 * sum(math.comb(broke + fixed, n) for n in range(min(broke, fixed) + 1)) / 2 ** (broke + fixed))
    assert (found.p_value, found.within_chance) == (pytest.approx(exact), exact >= 0.05)


def test_repeats_of_one_test_are_evidence_too():
    def within_chance(passed):
        after = [summary("passed" if n < passed else "failed") for n in range(10)]
        return changes([summary("passed")] * 10, after)[0].within_chance

    assert [within_chance(8), within_chance(2)] == [True, False]


@pytest.mark.parametrize("text", ["=1+1", " @SUM(A1)", "-2+3", "+1", "\t=A1", "007", "1e5", "3/4", "4111111111111111"])
def test_text_stays_text_in_a_spreadsheet(text):
    plain = 'a;=1,"b"\n=c'
    case = summary("passed", name=text, reply=text, cells={text: text, "plain": plain, "number": "42"})

    _, line = csv.reader(csv_lines([case]))

    assert line.count(f"'{text}") == 3
    assert line[-2:] == [plain, "42"]


def test_the_ceiling_counts_the_judge_and_stops_at_a_cost_that_is_unknown(write, project, fake_agent):
    agent, judge, unpriced = map(fake_agent, (costing(0.1), costing(0.4, '{"verdict": "pass"}'), says("right")))
    judged = f"  - expect_judge: {{rubric: Good, judge: '{judge.url}'}}\n"
    write("a.greenroom.yaml", table_test(agent.url, 9, "pass_rate: 0.1") + judged)

    report = greenroom.run_tests(folder=project, jobs=1, max_cost=1)

    assert (asked(agent), report.passed) == ([1, 2], False)
    assert report.cases[2].problems[0].message == "The run has spent $1.00, and its ceiling is $1.00."
    report = greenroom.run_tests(folder=project, jobs=1, max_cost=100, agent=unpriced.url)
    assert (asked(unpriced), report.passed) == ([1], False)
    assert "is unknown, so the ceiling of $100.00 cannot be kept" in report.cases[1].problems[0].message


@pytest.mark.slow
def test_a_stopped_run_goes_on_where_it_was_and_keeps_its_failures(cli, write, project, fake_agent):
    hanging = {4}
    agent = fake_agent(lambda request: Play([HANG]) if row_of(request) in hanging else wrong_in({1, 2})(request))
    write("a.greenroom.yaml", table_test(agent.url, 6, "pass_rate: 0.8"))

    with subprocess.Popen([*GREENROOM, "test", "--jobs", "1", "--json"], cwd=project, stdout=subprocess.PIPE) as run:
        try:
            eventually(lambda: len(agent.posts) == 4, 60)
            run.send_signal(signal.SIGTERM)
            report = json.loads(run.communicate(timeout=60)[0])
        finally:
            run.kill()
    assert (run.returncode, report["passed"], asked(agent)) == (143, False, [1, 2, 3, 4])
    assert [case["status"] for case in report["cases"]] == ["failed", "failed", "passed", "error", "error", "error"]
    hanging.clear()

    done = cli("test", "--failed", "--html", "report.html")

    assert (done.returncode, asked(agent)) == (1, [4, 5, 6])
    assert "4/6" in done.stdout


def test_second_tries_do_not_add_up_to_a_pass_rate(cli, write, fake_agent):
    wrong = {1, 2, 3}
    agent = fake_agent(lambda request: wrong_in(wrong)(request))
    write("a.greenroom.yaml", table_test(agent.url, 5, "pass_rate: 0.8"))
    assert (cli("test").returncode, asked(agent)) == (1, [1, 2, 3, 4, 5])

    wrong = {1, 2}
    assert (cli("test", "--failed").returncode, asked(agent)) == (1, [1, 2, 3])
    wrong = {4, 5}
    assert (cli("test", "--failed").returncode, asked(agent)) == (1, [1, 2, 3, 4, 5])


def test_only_failed_rows_run_again_unless_the_test_was_edited(cli, write, fake_agent):
    wrong = {2, 3}
    agent = fake_agent(lambda request: wrong_in(wrong)(request))
    write("a.greenroom.yaml", table_test(agent.url, 3))
    assert (cli("test").returncode, asked(agent)) == (1, [1, 2, 3])

    wrong = {2}
    assert (cli("test", "--failed").returncode, asked(agent)) == (1, [2, 3])
    write("a.greenroom.yaml", table_test(agent.url, 3).replace("contains: right", "contains: wrong"))
    assert (cli("test", "--failed").returncode, asked(agent)) == (1, [1, 2, 3])


def test_a_file_that_was_bad_runs_whole_once_it_is_mended(cli, write, fake_agent):
    agent = fake_agent(wrong_in(()))
    for text in (table_test(agent.url, 2), "steps: ["):
        write("a.greenroom.yaml", text)
        cli("test")
    write("a.greenroom.yaml", table_test(agent.url, 2))

    assert (cli("test", "--failed").returncode, asked(agent)) == (0, [1, 1, 2, 2])
