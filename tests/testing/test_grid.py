import csv
import io

import pytest
from playwright.sync_api import expect

from tests.support.browser import send
from tests.support.fake_agent import says
from tests.support.usability import assert_usable

PATH = "sums.greenroom.yaml"
TEST = """\
name: Sums
agent: bot
cases: sums.csv
steps:
  - send_user_message: "{{question}}"
  - expect_text: {equals: "It is {{answer}}."}
"""
PROMPTS = [{"label": "Careful", "system_prompt": "Be careful."}, {"label": "Quick", "system_prompt": "Be quick."}]


def table(rows):
    return "question,answer\n" + "".join(f"What is twice {n},{2 * n}\n" for n in range(1, rows + 1))


def doubling(wrong):
    """An agent that errs where `wrong(prompt, number)` says so."""

    def answer(request):
        messages = request.json["messages"]
        number = int(messages[-1]["content"].split()[-1])
        return says(f"It is {2 * number + wrong(messages[0]['content'], number)}.")

    return answer


def rows_of(server, run, show):
    return server.get(f"/test-runs/{run['id']}/grid?show={show}")["rows"]


@pytest.mark.slow
def test_a_run_goes_over_rows_repeats_and_columns_and_its_pass_rate_decides(server, write, fake_agent):
    second_time = iter([False, True] * 9)
    agent = fake_agent(doubling(lambda prompt, n: "quick" in prompt and (n == 2 or (n == 4 and next(second_time)))))
    server.add_agent(url=agent.url, protocol="openai")
    write(PATH, TEST)
    write("sums.csv", table(5))
    asked = {"columns": PROMPTS, "repeat": 2, "jobs": 1}

    run = server.post("/test-runs?wait=true", {**asked, "pass_rate": 0.7})

    assert (run["total"], run["failed"], run["met"]) == (20, 3, True)
    assert server.get("/tests")["items"][0]["last_status"] == "passed"
    columns = server.get(f"/test-runs/{run['id']}/overview")["columns"]
    assert [(each["agent"], each["passed"], each["cost_usd"]) for each in columns] == [
        ("Careful", 10, None),
        ("Quick", 7, None),
    ]
    patterns = {row["row"]: row["cells"][1]["pattern"] for row in rows_of(server, run, "differences")}
    assert patterns == {2: "broken", 4: "flaky"}
    assert len(server.get(f"/test-runs/{run['id']}?brief=true")["cases"]) == 1
    assert server.post("/test-runs?wait=true", {**run["options"], "jobs": 1, "pass_rate": 0.8})["met"] is False
    assert server.get("/tests")["items"][0]["last_status"] == "failed"
    assert server.api.post("/test-runs", json={"columns": [{"agent": "os:getcwd"}]}).status_code == 404


def test_a_prompt_that_the_agent_never_gets_is_not_compared(server, write):
    write(PATH, "agent: demo\nsteps: [{send_user_message: Hi}]\n")

    run = server.post("/test-runs?wait=true", {"columns": [{}, PROMPTS[0]]})

    assert [case["status"] for case in run["cases"]] == ["passed", "error"]
    assert "takes no system_prompt" in run["cases"][1]["steps"][0]["message"]


def test_the_ceiling_stops_a_run_and_what_it_did_not_reach_is_no_pass(server, write, fake_agent):
    server.add_agent(url=fake_agent(doubling(lambda *_: 0)).url, protocol="openai")
    write(PATH, TEST)
    write("sums.csv", table(4))

    run = server.post("/test-runs?wait=true", {"max_cost_usd": 1, "jobs": 1, "pass_rate": 0.1})

    overview = server.get(f"/test-runs/{run['id']}/overview")
    assert (run["status"], run["passed"], overview["rates"][0]["met"]) == ("cancelled", 1, False)
    assert "cannot be kept" in overview["stopped_because"]
    assert server.api.get(f"/test-runs/{run['id']}/report?format=csv").text.count("not reached") == 3


def test_two_prompts_over_an_uploaded_table_show_the_row_that_broke(server, write, fake_agent, open_page):
    agent = fake_agent(doubling(lambda prompt, n: "Guess" in prompt and n == 37))
    server.add_agent(url=agent.url, protocol="openai")
    write(PATH, TEST)
    write("sums.csv", table(1))
    page = open_page(server, "/tests")
    dialog, grid = page.get_by_role("dialog"), page.get_by_role("table", name="Results")

    def click(name, within=page):
        within.get_by_role("button", name=name, exact=True).click()

    def prompt(number):
        return dialog.get_by_role("group", name=f"Column {number}").get_by_label("System prompt")

    click("Table")
    upload = {"name": "fifty.csv", "mimeType": "text/csv", "buffer": table(50).encode()}
    dialog.locator("input[type=file]").set_input_files(upload)
    expect(dialog).to_contain_text("50 rows")
    click("Save table")
    click("Compare")
    prompt(1).fill("Be careful.")
    prompt(2).fill("Be quick.")
    click("Run", dialog)
    expect(grid.get_by_text("Meets 100%")).to_have_count(2, timeout=60_000)
    assert grid.get_by_role("row").count() < 40

    click("More")
    page.get_by_role("menuitem", name="Change and compare").click()
    prompt(2).fill("Be quick. Guess.")
    click("Run", dialog)
    expect(page.get_by_role("list", name="Since the run before")).to_contain_text(
        "Prompt 2, since the run before: 1 broke, 0 fixed, of 50 compared. The difference is within chance",
        timeout=60_000,
    )
    expect(grid.get_by_role("columnheader").last).to_contain_text("98%49/50Misses 100%95% interval 90 to 100%")
    expect(page.get_by_role("img", name="Pass rate: Prompt 1 100%, 100%; Prompt 2 100%, 98%")).to_be_visible()
    page.get_by_role("radio", name="Broke 1").check()
    grid.get_by_role("button", name="It is 75. Before: It is 74.").click()
    inspector = page.get_by_label("Inspector", exact=True)
    expect(inspector).to_contain_text("The run beforeIt is 74.This runIt is 75.")
    expect(inspector.get_by_role("tab", name="Timeline")).to_be_visible()
    assert_usable(page)

    with page.expect_download() as download:
        click("Export CSV")
    lines = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
    assert len(lines) == 100
    assert [(line["row"], line["agent"]) for line in lines if line["status"] != "passed"] == [("37", "Prompt 2")]

    click("Continue in the chat")
    expect(page.get_by_role("textbox", name="Message", exact=True)).to_be_visible()
    send(page, "And twice 4")
    expect(page.get_by_role("main")).to_contain_text("It is 8.")
    sent = [message["content"] for message in agent.posts[-1].json["messages"]]
    assert sent == ["Be quick. Guess.", "What is twice 37", "It is 75.", "And twice 4"]
