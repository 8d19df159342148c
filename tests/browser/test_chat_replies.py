"""What a reply may contain, and how the chat draws it."""

import re
import threading

from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.browser import allow_clipboard
from tests.support.fake_agent import Play, calls, delta, says, sse, whole
from tests.support.processes import eventually, free_port

MARKUP = '<img src=x onerror="window.ran=1"><script>window.ran=1</script>'


def test_markup_stays_text_and_money_stays_money(fake_agent, open_chat):
    reply = f"It costs $5 or $10, ~2 to ~3 days.\n\n{MARKUP}\n\nA <b>tag</b> in **bold**.\n\n{'> ' * 6000}deep"
    links = "\n\n[bad](javascript:window.ran=1) [inside](/api/v1/me) [good][1]\n\n[1]: https://example.com/a"
    chat = open_chat(fake_agent(says(reply, links)).url)

    turn = chat.say(f"*not italic*\n{MARKUP}")

    expect(turn.get_by_text("not italic")).to_have_js_property("innerText", f"*not italic*\n{MARKUP}")
    for text in ("It costs $5 or $10, ~2 to ~3 days.", MARKUP, "A <b>tag</b> in bold.", "[1]: https://example.com/a"):
        expect(turn.get_by_text(text, exact=True)).to_be_attached()
    expect(turn).to_contain_text("deep")
    expect(turn.locator("img, script, del, em")).to_have_count(0)
    assert turn.get_by_role("link").evaluate_all("links => links.map(a => a.href)") == ["https://example.com/a"] * 2
    assert chat.page.evaluate("window.ran") is None


def test_maths_is_typeset_once_there_is_some_and_cjk_text_gets_its_language(fake_agent, open_chat):
    cjk = "**注意：**请访问https://example.com/a，然后登录。\n\n直接入力してください。\n\n직접 입력하세요."  # noqa: RUF001
    rest = threading.Event()
    begun = "The area is \\(A = \\pi r^2\\), for $5 or $10.\n\n$$\n2*3*4\n\n"
    refused = r"\(\frac{1\) and \(\href{https://example.com}{x}\)"
    ending = f"- 1\n$$\n\n{refused}\n\n$$\\text{{{MARKUP}}}$$"
    chat = open_chat(fake_agent(says(cjk), says(begun, rest, ending)).url)
    chat.page.evaluate("() => { navigator.clipboard.writeText = async (text) => { window.copied = text } }")
    loaded = "performance.getEntriesByType('resource').some(({ name }) => /Formula|KaTeX/.test(name))"

    turn = chat.say("One")
    expect(turn.locator("strong")).to_have_text("注意：")  # noqa: RUF001
    expect(turn.get_by_role("link")).to_have_text("https://example.com/a")
    assert turn.locator("p[lang]").evaluate_all("all => all.map(p => p.lang)") == ["zh-Hans", "ja", "ko"]
    assert not chat.page.evaluate(loaded)

    turn = chat.say("Two", ends="running")
    expect(turn.locator("math annotation")).to_have_text([r"A = \pi r^2"])
    expect(turn).to_contain_text(re.compile(r"for \$5 or \$10\.\s*\$\$\s*2\*3\*4"))
    rest.set()
    expect(turn.locator("math annotation")).to_have_text([r"A = \pi r^2", "2*3*4 - 1", f"\\text{{{MARKUP}}}"])
    expect(turn).to_contain_text(refused)
    expect(turn.locator("img, script, a")).to_have_count(0)
    assert chat.page.evaluate(loaded)
    assert_accessible(chat.page)
    chat.button("Copy", chat.turn(1)).last.click()
    assert chat.page.evaluate("window.copied") == begun + ending


def test_markdown_that_would_take_minutes_to_parse_is_shown_as_text_and_a_big_table_is_not(fake_agent, open_chat):
    table = "| n | name |\n|-|-|\n" + "".join(f"| {n} | [a&amp;b][1] |\n" for n in range(400))
    endless = ["- " * 14_000 + "list", "*" * 14_000 + "stars" + "*" * 14_000, "]" * 28_000]
    chat = open_chat(
        fake_agent(says(f"{table}\n[1]: https://example.com\n\n", "\n\n".join(endless)), says("**Hi**")).url
    )

    turn = chat.say("One")

    expect(turn.get_by_role("link", name="a&amp;b")).to_have_count(400)
    assert all(text in turn.text_content() for text in endless)
    expect(chat.say("Two").locator("strong")).to_have_text("Hi")


def test_a_remote_image_loads_only_on_a_click(fake_agent, open_chat):
    svg = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>'
    host = fake_agent(get={"/chart.svg": Play([svg], headers={"Content-Type": "image/svg+xml"})})
    chat = open_chat(fake_agent(says(f"![A chart]({host.url}/chart.svg?leak=1)")).url)

    load = chat.say("Draw").get_by_role("button", name="Load image from 127.0.0.1")
    expect(load).to_be_visible()
    assert host.requests == []
    load.click()

    expect(chat.log.get_by_role("img", name="A chart")).to_have_js_property("naturalWidth", 9)
    assert "referer" not in host.requests[0].headers


def test_code_tables_and_sub_agents_are_drawn_and_copy_confirms(open_chat):
    chat = open_chat()
    allow_clipboard(chat.page)
    assert_accessible(chat.page)

    chat.button("Plan a day in Lisbon").click()
    plan = chat.turn(0)
    expect(plan.get_by_role("cell", name="$5 or $10")).to_be_visible()
    expect(plan).to_contain_text(re.compile(r'researcher.*get_forecast\(city: "Lisbon", days: 1\).*demo.*Here is'))
    expect(plan).to_contain_text("tokens unknown · cost unknown")
    code = chat.say("Show me some code")
    expect(code.locator("[data-scope=keyword]").first).to_have_text("def")
    assert_accessible(chat.page)

    chat.button("Copy code", code).click()
    expect(chat.button("Copied", code)).to_be_visible()
    assert chat.page.evaluate("navigator.clipboard.readText()").startswith("def retry(call, attempts=3):\n    for")

    # As on plain HTTP.
    chat.page.evaluate("window.kept = navigator.clipboard; delete Navigator.prototype.clipboard")
    chat.button("Copy", code).first.click()
    expect(chat.button("Copied", code).first).to_be_visible()
    eventually(lambda: chat.page.evaluate("kept.readText()") == "Show me some code")


def test_json_replies_are_trees_and_cut_replies_say_so(fake_agent, open_chat):
    usage = sse({"model": "gpt-4o", "choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": 9}})
    cut = Play([delta("Once upon"), delta(finish="length"), usage, "data: [DONE]\n\n"])
    chat = open_chat(fake_agent(says('{"id": 9007199254740993, ', '"tags": ["a"]}'), cut).url, model="gpt-4o")

    tree = chat.say("Data")
    expect(tree).to_contain_text("id: 9007199254740993")
    tree.get_by_role("button", name="JSON {2 keys}").click()
    expect(tree).not_to_contain_text("9007199254740993")

    story = chat.say("Story")
    expect(story).to_contain_text("cut short by the model's token limit")
    expect(story).to_contain_text("1,000 in, 9 out · $0.0026 estimated")


def test_a_result_typed_by_hand_answers_a_call_left_to_the_client(fake_agent, open_chat):
    broken = {"index": 0, "id": "c", "function": {"name": "search", "arguments": '{"q": "Par'}}
    malformed = Play([delta(tool_calls=[broken]), delta(finish="tool_calls"), "data: [DONE]\n\n"])
    agent = fake_agent(calls(("get_order", {"id": 9007199254740993, "note": MARKUP})), says("Shipped."), malformed)
    chat = open_chat(agent.url)

    expect(chat.say("Where is it?")).to_contain_text("get_order(id: 9007199254740993, note: ")
    assert_accessible(chat.page)
    chat.page.get_by_label("Result of get_order").fill('{"parcel": 9007199254740995}')
    chat.button("Submit result").click()

    expect(chat.turn(1)).to_contain_text(re.compile("by hand.*Shipped"))
    assert agent.posts[1].json["messages"][-1]["content"].replace(" ", "") == '{"parcel":9007199254740995}'
    expect(chat.say("Search")).to_contain_text('search({"q": "Par)malformed')


def test_mocks_are_marked_as_applied_or_not(fake_agent, open_page, chat_server):
    agent = fake_agent(calls(("get_weather", {})), says("Cold."))
    hands_over = chat_server.add_agent("hands-over", url=agent.url, protocol="openai")
    ran = [
        {"type": "tool-input-available", "toolCallId": "c", "toolName": "get_weather", "input": {}},
        {"type": "tool-output-available", "toolCallId": "c", "output": "mild"},
        {"type": "finish"},
    ]
    runs_it = chat_server.add_agent("runs-it", url=fake_agent(Play(map(sse, ran))).url, protocol="vercel")

    for agent_id, mark in ((hands_over, "mocked"), (runs_it, "mock not applied")):
        conversation = chat_server.conversation(agent_id)
        chat_server.say(conversation, "What is the weather?", mocks={"get_weather": {"result": {"temp_c": -40}}})
        log = open_page(chat_server, f"/?chat={conversation}").get_by_role("log")

        expect(log.get_by_text(mark, exact=True)).to_be_visible()
        expect(log).to_contain_text("-40")


def test_the_chat_says_that_a_tool_server_is_down_and_that_a_total_is_partial(fake_agent, open_page, chat_server):
    counted = Play([sse({"choices": [], "usage": {"prompt_tokens": 5, "completion_tokens": 1}}), *says("Hi").chunks])
    settings = {"protocol": "openai", "mcp": {"files": {"url": f"http://127.0.0.1:{free_port()}/mcp"}}}
    agent_id = chat_server.add_agent("half-seen", url=fake_agent(calls(("look", {})), counted).url, **settings)
    conversation = chat_server.conversation(agent_id)
    chat_server.say(conversation, "Tidy up", mocks={"look": {"result": "nothing"}})

    log = open_page(chat_server, f"/?chat={conversation}").get_by_role("log")

    expect(log).to_contain_text(re.compile('"files".*Its tools will not run', re.S))
    expect(log).to_contain_text("at least 5 in, 1 out")


def test_a_result_that_reports_an_error_gets_no_check(fake_agent, open_chat):
    call = {"name": "get_weather", "arguments": {"city": "Pariss"}, "result": {"error": f"unknown city {MARKUP}"}}
    agent = fake_agent(whole({"output": "Sorry.", "calls": [call]}))
    chat = open_chat(agent.url, protocol="rest", options={"reply": {"tool_calls": "calls"}})

    turn = chat.say("Weather?")

    expect(turn.get_by_role("button", name='Failed get_weather(city: "Pariss")')).to_contain_text("unknown city")
    expect(turn).to_contain_text("<script>window.ran=1</script>")
    expect(turn.locator("img, script")).to_have_count(0)


def test_an_approval_and_the_selected_call_outlive_a_reload(open_chat):
    chat = open_chat()
    call = chat.say("Delete the old report", ends="input_required").get_by_role("button", name="delete_file(")
    call.click()

    chat.page.reload()

    expect(call).to_have_attribute("aria-current", "true")
    expect(chat.page.get_by_role("group", name="Approval needed")).to_contain_text("Delete this file?")
    assert_accessible(chat.page)
    chat.button("Edit arguments").click()
    arguments = chat.page.get_by_label("Arguments of delete_file")
    arguments.fill('{"path": "new.pdf", "inode": 9007199254740993')
    chat.page.reload()
    expect(chat.button("Approve")).to_be_disabled()
    chat.box.fill("Yes")
    chat.box.press("Enter")
    expect(chat.page.get_by_role("alert").filter(has_text="would approve what you have")).to_be_visible()
    arguments.fill(arguments.input_value() + "}")
    chat.button("Approve").click()
    edited = 'Approved with other arguments.*path: "new.pdf", inode: 9007199254740993.*Deleted'
    expect(chat.turn(1)).to_contain_text(re.compile(edited))
    expect(chat.button("Approve")).to_have_count(0)

    chat.button("Rerun", chat.turn(1)).click()
    chat.button("Refuse").click()
    expect(chat.turn(1)).to_contain_text(re.compile("Refused.*2/2.*Not deleted"))

    chat.say("Delete it again", ends="input_required")
    chat.say("yes please")
    expect(chat.turn(2, "input_required")).to_contain_text("closed without running")


def vercel(*chunks):
    stream = [{"type": "start"}, *chunks, {"type": "finish"}]
    headers = {"Content-Type": "text/event-stream", "x-vercel-ai-ui-message-stream": "v1"}
    return Play([*map(sse, stream), "data: [DONE]\n\n"], headers=headers)


def test_several_approvals_are_answered_together(fake_agent, open_chat, chat_server):
    asks = [
        chunk
        for name in ("pay", "ship")
        for chunk in (
            {"type": "tool-input-available", "toolCallId": name, "toolName": "run", "input": {"job": name}},
            {"type": "tool-approval-request", "toolCallId": name, "approvalId": f"may-{name}"},
        )
    ]
    chat = open_chat(fake_agent(vercel(*asks), vercel()).url, protocol="vercel")
    chat.say("Order it", ends="input_required")

    card = chat.page.get_by_role("group", name="Approval needed")
    expect(card).to_contain_text(re.compile(r'run\(job: "pay"\).*run\(job: "ship"\)'))
    expect(chat.button("Edit arguments")).to_have_count(0)
    chat.button("Approve").first.click()
    chat.page.reload()
    chat.button("Refuse").last.click()

    chat.turn(1)
    _, answering = chat_server.get(f"/conversations/{chat.conversation_id}")["turns"]
    assert [(a["call_id"], a["approved"]) for a in answering["input"]["answers"]] == [("pay", True), ("ship", False)]


def test_a_question_from_the_agent_is_answered_on_its_card(fake_agent, open_chat):
    def run(*events):
        ids = {"threadId": "t", "runId": "r"}
        return Play([sse({"type": "RUN_STARTED", **ids}), *(sse({**event, **ids}) for event in events)])

    question = {"type": "interrupt", "interrupts": [{"id": "q", "reason": "input_required", "message": "Which city?"}]}
    agent = fake_agent(run({"type": "RUN_FINISHED", "outcome": question}), run({"type": "RUN_FINISHED"}))
    chat = open_chat(agent.url, protocol="ag-ui")
    chat.say("Book a trip", ends="input_required")
    chat.page.get_by_label("Which city?").fill("Oslo")
    chat.page.reload()

    chat.page.get_by_label("Which city?").press("Enter")

    expect(chat.turn(1)).to_contain_text("Oslo")
    assert "Oslo" in str(agent.posts[1].json["resume"])


def test_the_agents_images_show_and_its_other_files_only_download(fake_agent, open_chat):
    dot = "data:image/gif;base64,R0lGODlhAQABAAAAACH5BAEKAAEALAAAAAABAAEAAAICTAEAOw=="
    files = [
        {"type": "file", "url": dot, "mediaType": "image/gif", "filename": "dot.gif"},
        {"type": "file", "url": "data:text/html,<script>1</script>", "mediaType": "text/html", "filename": "a.html"},
        {"type": "file", "url": "javascript:window.ran=1", "mediaType": "application/pdf", "filename": "b.pdf"},
    ]
    chat = open_chat(fake_agent(vercel(*files)).url, protocol="vercel")

    turn = chat.say("Files, please")

    expect(turn.get_by_role("img", name="dot.gif")).to_have_js_property("naturalWidth", 1)
    expect(turn.get_by_role("link")).to_have_text(["a.html"])
    with chat.page.expect_download() as saving:
        turn.get_by_role("link").click()
    assert saving.value.path().read_text() == "<script>1</script>"
