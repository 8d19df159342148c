from xml.etree import ElementTree

from playwright.sync_api import expect

from tests.support.browser import send
from tests.support.cases import run_pytest
from tests.support.processes import eventually
from tests.support.usability import assert_usable

EXPORT = "Export Session as Test Case"
SIDE_BY_SIDE = 'expected: get_weather(city: "Paris")\n  actual:   get_weather(city: "Pariss")'
COMMENTED = """\
# Guards the spelling of cities.
name: Paris weather
agent: demo
steps:
  - send_user_message: What is the weather in Paris?   # as a customer put it
  # The tool must get the city as typed.
  - expect_tool_call: {name: get_weather, arguments: {city: Paris}}
  - expect_text: {contains: "18"}
"""


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def test_a_wrong_argument_becomes_a_test_that_fails_until_the_agent_is_fixed(
    weather_agent, server, open_page, cli, project
):
    page = open_page(server, "/?agent=weather")
    button(page, "Mock tools").click()
    page.get_by_label("Tool", exact=True).fill("get_weather")
    page.get_by_role("textbox", name="Result").fill('{"temp_c": 18}')
    assert_usable(page)
    button(page, "Apply").click()
    page.reload()
    send(page, "What is the weather in Paris?")
    expect(page.get_by_role("log")).to_contain_text("It is 18 C in Pariss.")

    button(page, EXPORT).click()  # 1
    dialog = page.get_by_role("dialog", name=EXPORT)
    expect(dialog.get_by_label("Expected city")).to_have_value("Pariss")
    dialog.get_by_label("Expected city").fill("Paris")  # 2
    button(dialog, "Run").click()  # 3
    expect(dialog).to_contain_text('city is "Pariss", expected "Paris"')
    expect(dialog.locator("mark")).to_have_text(["Paris", "Pariss"])
    assert_usable(page)
    button(dialog, "Save").click()  # 4
    expect(button(dialog, "Saved")).to_be_visible()
    dialog.get_by_role("link", name="Open report").click()  # 5

    report = page.get_by_role("main")
    expect(report).to_contain_text("1 failed")
    expect(report.get_by_role("definition")).to_have_text(['get_weather(city: "Paris")', 'get_weather(city: "Pariss")'])
    button(report, "Trace").click()
    expect(page.get_by_role("complementary", name="Inspector")).to_contain_text("get_weather")
    assert_usable(page)
    assert (project / "tests/what-is-the-weather-in-paris.greenroom.yaml").exists()

    done = cli("test", "--junit", "junit.xml")
    assert done.returncode == 1
    assert 'actual:   get_weather(city: "Pariss")' in done.stdout
    assert SIDE_BY_SIDE in ElementTree.parse(project / "junit.xml").find(".//failure").text
    done = run_pytest(project)
    assert done.returncode == 1
    assert SIDE_BY_SIDE in done.stdout
    assert SIDE_BY_SIDE in ElementTree.parse(project / "pytest.xml").find(".//failure").text

    weather_agent.city = "Paris"
    button(report, "Run again").click()
    expect(report).to_contain_text("Since the run before: 1 fixed")
    expect(page.get_by_role("list", name="Runs").get_by_role("link")).to_have_count(3)
    assert (cli("test").returncode, run_pytest(project).returncode) == (0, 0)


def test_the_canvas_adds_moves_changes_and_runs_steps_and_keeps_comments(write, server, open_page):
    file = write("cities/paris.greenroom.yaml", COMMENTED)
    page = open_page(server, "/tests")

    page.get_by_label("user's text").fill("What is the weather in Porto?")
    page.get_by_label("How city is compared").select_option("matches")
    page.get_by_label("Expected city").fill("^Po")
    button(page, "Move step 2 down").press("Enter")
    button(page, "Add step").press("Enter")
    page.get_by_role("menuitem", name="Does not call").press("Enter")
    expect(page.get_by_role("group", name="Step 4").get_by_label("tool")).to_be_focused()
    page.keyboard.type("delete_file")
    button(page, "More for step 2").click()
    page.get_by_role("menuitem", name="Run up to here").click()
    steps = page.get_by_role("list", name="Steps")
    expect(steps.get_by_role("img", name="Passed")).to_have_count(2)
    button(page, "Run").click()
    expect(steps.get_by_role("img", name="Passed")).to_have_count(4)
    assert_usable(page)
    button(page, "Save").click()
    expect(button(page, "Saved")).to_be_visible()

    assert file.read_text(encoding="utf-8").splitlines() == [
        "# Guards the spelling of cities.",
        "name: Paris weather",
        "agent: demo",
        "steps:",
        "  - send_user_message: What is the weather in Porto?   # as a customer put it",
        '  - expect_text: {contains: "18"}',
        "  # The tool must get the city as typed.",
        '  - expect_tool_call: {name: get_weather, arguments: {city: {$matches: "^Po"}}}',
        "  - expect_no_tool_call: {name: delete_file}",
    ]


def test_a_suite_reports_failures_first_and_a_broken_file_can_be_mended_in_place(write, server, open_page):
    write("cities/a.greenroom.yaml", COMMENTED)
    broken = write("cities/b.greenroom.yaml", "agent: demo\nsteps:\n  - send_user_mesage: Hi\n")
    write("cities/c.greenroom.yaml", COMMENTED.replace("Paris weather", "Too warm").replace('"18"', '"30"'))
    page = open_page(server, "/tests")

    button(page, "Run the suite cities").click()
    results = page.get_by_role("list", name="Results")
    expect(results.locator("[aria-expanded]")).to_contain_text(["Too warm", "b", "Paris weather"])
    expect(page.get_by_role("main").get_by_role("status")).to_contain_text("1 failed1 could not run1 passed3 in all")

    results.get_by_role("link", name="cities/b.greenroom.yaml").click()
    expect(page.get_by_role("alert")).to_contain_text('b.greenroom.yaml:3: unknown step "send_user_mesage"')
    page.get_by_label("Test file").fill("agent: demo\nsteps:\n  - send_user_message: Hi\n")
    page.get_by_text("Steps", exact=True).click()
    expect(page.get_by_label("user's text")).to_have_value("Hi")
    button(page, "Save").click()
    expect(button(page, "Saved")).to_be_visible()
    assert broken.read_text(encoding="utf-8") == "agent: demo\nsteps:\n  - send_user_message: Hi\n"


def test_save_on_a_reply_drafts_up_to_that_turn_and_closing_loses_no_edit(server, open_page):
    conversation = server.conversation()
    server.say(conversation, "What is the weather in Oslo?")
    server.say(conversation, "Show me some code")
    page = open_page(server, f"/?chat={conversation}")
    save = button(page.get_by_role("article").first, "Save")

    save.click()
    expect(page.get_by_label("user's text")).to_have_value("What is the weather in Oslo?")
    page.get_by_label("Expected city").fill("Bergen")
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_have_count(0)
    save.click()

    expect(page.get_by_label("Expected city")).to_have_value("Bergen")


def test_a_team_member_writes_a_test_that_a_viewer_can_only_read(team_server, office, open_page):
    page = open_page(team_server, "/tests", token=team_server.token)
    expect(page.get_by_role("main")).to_contain_text(EXPORT)
    button(page, "Write a test").click()
    page.get_by_label("Name", exact=True).fill("Greets")
    button(page, "Save").click()
    expect(page.get_by_role("link", name="Greets")).to_be_visible()

    button(page, "More").click()
    page.get_by_role("menuitem", name="Delete this test").click()
    expect(page.get_by_role("heading", name="No tests yet")).to_be_visible()
    button(page, "Undo").click()
    expect(page.get_by_label("Name", exact=True)).to_have_value("Greets")

    viewer = open_page(team_server, "/tests", token=office.token("vic", role="viewer"))
    expect(viewer.get_by_label("user's text")).to_have_value("Hello")
    expect(button(viewer, "Run").or_(button(viewer, "Run all")).or_(button(viewer, "Save"))).to_have_count(0)


def test_run_again_repeats_an_unsaved_edit_and_the_saved_test_keeps_its_record(write, server, open_page):
    write("paris.greenroom.yaml", COMMENTED)
    server.post("/test-runs?wait=true", {})
    page = open_page(server, "/tests")
    page.get_by_label("Expected city").fill("Rome")
    button(page, "Run").click()
    page.get_by_role("link", name="Open report").click()
    report = page.get_by_role("main")

    button(report, "Run again").click()

    eventually(lambda: [run["failed"] for run in server.get("/test-runs")["items"]] == [1, 1, 0])
    expect(report).to_contain_text('city is "Paris", expected "Rome"')
    expect(report).to_contain_text("unsaved edit")
    expect(report).not_to_contain_text("Broke")
    assert [test["last_status"] for test in server.get("/tests")["items"]] == ["passed"]
    draft = {"path": "paris.greenroom.yaml", "text": COMMENTED.replace('"18"', '"30"')}
    first_steps = server.post("/test-runs?wait=true", {"draft": draft, "steps": 2})
    assert len(server.post("/test-runs?wait=true", first_steps["again"])["cases"][0]["steps"]) == 2
    assert [case["change"] for case in server.post("/test-runs?wait=true", {})["cases"]] == [None]
