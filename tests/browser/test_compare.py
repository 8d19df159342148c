import re
import threading

from playwright.sync_api import expect

from tests.support.browser import send
from tests.support.fake_agent import END, HANG, Play, calls, delta, says, sse, whole
from tests.support.processes import eventually
from tests.support.usability import assert_usable


def column(page, number):
    return page.get_by_role("region", name=f"Column {number}")


def compare(page, names):
    page.get_by_role("button", name="Compare", exact=True).click()
    for number, name in enumerate(names, 1):
        if number > 2:
            page.get_by_role("button", name="Add column").click()
        column(page, number).get_by_role("combobox", name="Agent").select_option(label=name)


def test_four_columns_stream_at_once_in_each_of_two_tabs(fake_agent, server, open_page):
    release = threading.Event()
    model = fake_agent(lambda request: says(f"{request.json['model']} begins", release, " and ends."))
    names = ["one", "two", "three", "four"]
    for name in names:
        server.add_agent(name, url=model.url, protocol="openai", model=name)
    first = open_page(server, "/?agent=one")
    # The same browser context, where six connections to a host are all that both tabs have.
    second = first.context.new_page()
    second.goto(f"{server.url}/?agent=one")

    for tab in (first, second):
        compare(tab, names)
        expect(tab.get_by_role("button", name="Add column")).to_be_disabled()
        send(tab, "Go")
    for tab in (first, second):
        expect(tab.locator("article[data-status=running]")).to_contain_text([f"{name} begins" for name in names])
    assert_usable(second)
    release.set()

    for tab in (first, second):
        expect(tab.locator("article[data-status=completed]")).to_contain_text(["begins and ends."] * 4)
    assert len(model.posts) == len(server.get("/conversations")["items"]) == 8


def test_a_failing_or_slow_column_holds_up_no_other(fake_agent, server, open_page):
    release = threading.Event()
    models = {
        "quick": fake_agent(says("First."), says("Second.")),
        "failing": fake_agent(whole({"detail": "boom"}, 500)),
        "slow": fake_agent(says(release, "Late first."), says("Late second.")),
        "stuck": fake_agent(says("Half", HANG)),
    }
    for name, model in models.items():
        server.add_agent(name, url=model.url, protocol="openai", model="m")
    page = open_page(server, "/?agent=quick")
    compare(page, list(models))

    send(page, "One")
    expect(column(page, 1)).to_contain_text("First.")
    expect(column(page, 2)).to_contain_text("boom")
    send(page, "Two")
    expect(column(page, 1)).to_contain_text("Second.")
    expect(column(page, 3)).to_contain_text("1 message waiting")
    assert_usable(page)

    column(page, 4).get_by_role("button", name="Stop this column").click()
    expect(column(page, 4).locator("article[data-status=cancelled]")).to_contain_text("Half")
    release.set()
    expect(column(page, 3)).to_contain_text("Late second.")
    assert [len(model.posts) for model in models.values()] == [2, 2, 2, 1]
    assert [message["content"] for message in models["slow"].posts[1].json["messages"]] == ["One", "Late first.", "Two"]

    page.reload()
    expect(column(page, 4)).to_contain_text("Held back: Two")
    column(page, 4).get_by_role("button", name="Send now").click()
    expect(column(page, 4).get_by_role("article")).to_contain_text(["One", "Two"])


def test_a_file_goes_to_every_column_and_to_one_that_is_added_later(fake_agent, server, open_page):
    model = fake_agent(says("Read."))
    server.add_agent(url=model.url, protocol="openai", model="m")
    page = open_page(server, "/?agent=bot")
    compare(page, ["bot", "bot"])

    def attach(*files):
        page.locator("input[type=file]").set_input_files(
            [{"name": name, "mimeType": "text/plain", "buffer": data} for name, data in files]
        )

    attach(("note.txt", b"Paid in May"), ("other.txt", b"Not wanted"))
    page.get_by_role("button", name="Remove other.txt").click()
    assert_usable(page)
    send(page, "When?")
    expect(page.locator("article[data-status=completed]")).to_have_count(2)
    page.get_by_role("button", name="Add column").click()
    page.get_by_role("button", name="Send the same message").click()
    expect(page.locator("article[data-status=completed]")).to_contain_text(["note.txt"] * 3)

    attach(("more.txt", b"Taken back"), ("empty.txt", b""))
    send(page, "Refused")
    expect(column(page, 1).get_by_role("alert")).to_contain_text("empty.txt")
    column(page, 1).get_by_role("button", name="Skip this message").click()
    send(page, "Sure?")
    expect(column(page, 1).locator("article[data-status=completed]")).to_have_count(2)
    assert [re.findall("Paid in May|Not wanted|Taken back", post.body.decode()) for post in model.posts] == [
        ["Paid in May"]
    ] * 4


def test_two_prompts_are_compared_marked_inspected_and_kept_over_a_reload(fake_agent, server, open_page):
    def answer(request):
        messages = request.json["messages"]
        is_fixed = "Spell" in messages[0]["content"]
        usage = sse(
            {"choices": [], "usage": {"prompt_tokens": 9, "completion_tokens": 1, "cost": 0.03 if is_fixed else 0.01}}
        )
        call = calls(("get_weather", {"city": "Paris" if is_fixed else "Pariss"})).chunks[0]
        return Play([delta(f"I will look {'it up' if is_fixed else 'around'} now."), call, usage, END])

    model = fake_agent(answer)
    agent = server.add_agent(url=model.url, protocol="openai", model="fake-model", system_prompt="Be brief.")
    conversation = server.conversation(agent, mode="model")
    server.say(conversation, "Weather in Paris?")
    page = open_page(server, f"/?chat={conversation}")
    page.get_by_role("log").get_by_role("button", name="Compare").click()
    second = column(page, 2)

    second.get_by_role("button", name="Prompt and parameters").click()
    page.get_by_label("System prompt").fill("Spell cities right.")
    assert_usable(page)
    page.keyboard.press("Escape")
    second.get_by_role("button", name="Send the same message").click()

    expect(second.get_by_role("button", name="Tool calls differ")).to_be_visible()
    expect(second).to_contain_text("$0.03 +$0.02")
    expect(column(page, 1)).to_contain_text("$0.01 cheapest")
    page.reload()
    expect(second).to_contain_text("Spell cities right.")
    assert_usable(page)

    second.get_by_role("button", name="Export Session as Test Case").click()
    expect(page.get_by_role("dialog")).to_contain_text("Weather in Paris?")
    page.keyboard.press("Escape")
    second.get_by_role("button", name="Text differs").click()
    expect(page.locator("table mark")).to_have_text(
        ["Be brief", "Pariss", "around", "Spell cities right", "Paris", "it up"]
    )
    held = []
    page.route(re.compile(r"/turns/[\w-]+\?brief=true"), lambda route: held.append(route), times=1)
    page.get_by_role("button", name="Inspect", exact=True).last.click()
    expect(page.get_by_label("Loading the turn")).to_be_visible()
    expect(page.get_by_role("treeitem")).to_have_count(0)
    eventually(lambda: page.wait_for_timeout(10) or held)[0].continue_()
    page.get_by_role("treeitem", name="fake-model").click()
    expect(page.get_by_role("list", name="Sent to the model")).to_contain_text("Spell cities right.")
    assert_usable(page)
    assert len(model.posts) == 2


def test_columns_outlive_closing_and_other_comparisons_and_take_mocks(fake_agent, server, open_page):
    def answer(request):
        last = request.json["messages"][-1]
        return says(f"It is {last['content']}") if last["role"] == "tool" else calls(("get_weather", {}))

    model = fake_agent(answer)
    agent = server.add_agent(url=model.url, protocol="openai", model="m")
    other = server.conversation(agent)
    server.say(other, "Another chat")
    page = open_page(server, "/?agent=bot")
    compare(page, ["bot", "bot", "bot"])
    third, reopen = column(page, 3), page.get_by_role("banner").get_by_role("button", name="Compare", exact=True)
    third.get_by_role("radio", name="Model").click()
    third.get_by_role("button", name="Prompt and parameters").click()
    page.get_by_label("System prompt").fill("Be brief.")
    page.keyboard.press("Escape")
    third.get_by_role("button", name="Remove column").click()
    page.get_by_role("button", name="Undo").click()
    third.get_by_role("button", name="Mock tools").click()
    page.get_by_label("Tool", exact=True).fill("get_weather")
    page.get_by_label("Result", exact=True).fill("icy")
    page.get_by_role("dialog").get_by_role("button", name="Apply").click()
    page.locator("input[type=file]").set_input_files({"name": "note.txt", "mimeType": "text/plain", "buffer": b"Oslo"})

    page.get_by_role("button", name="Close the comparison").click()
    reopen.click()
    send(page, "Weather?")
    expect(page.locator("article[data-status=completed]")).to_contain_text([re.compile("note.txt.*It is icy")] * 3)

    page.get_by_role("button", name="Close the comparison").click()
    page.goto(f"{server.url}/?chat={other}")
    reopen.click()
    expect(column(page, 1)).to_contain_text("Another chat")
    for conversation in server.get("/conversations")["items"]:
        if conversation["mode"] == "model":
            server.api.delete(f"/conversations/{conversation['id']}").raise_for_status()
    page.get_by_role("button", name="Back to the previous comparison").click()
    expect(column(page, 2)).to_contain_text("It is icy")
    third.get_by_role("button", name="Send the same message").click()
    expect(third).to_contain_text(re.compile("Be brief.*It is icy"))


def test_a_partial_count_is_a_lower_bound_and_wins_no_ranking(fake_agent, server, open_page):
    def counted(tokens, cost):
        usage = {"prompt_tokens": tokens, "completion_tokens": 1, "cost": cost}
        return Play([delta("Done."), sse({"choices": [], "usage": usage}), END])

    # The first reply takes two model calls, and only the second reports its usage.
    model = fake_agent(calls(("look", {})), counted(5, 0.01), counted(19, 0.03))
    conversation = server.conversation(server.add_agent(url=model.url, protocol="openai", model="m"))
    server.say(conversation, "Tidy up", mocks={"look": {"result": "nothing"}})
    page = open_page(server, f"/?chat={conversation}")
    page.get_by_role("log").get_by_role("button", name="Compare").click()
    column(page, 2).get_by_role("button", name="Send the same message").click()

    expect(column(page, 2).locator("dl").last.locator("dd")).to_have_text([re.compile("s"), "20", "$0.03"])
    expect(column(page, 1).locator("dl").last.locator("dd")).to_have_text(
        [re.compile("s"), "at least 6", "at least $0.01"]
    )
