"""Finding, renaming, deleting, exporting and importing conversations."""

from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.fake_agent import says, whole
from tests.support.frame import button, field, history_rows
from tests.support.processes import eventually


def start_chat(server, agent_id, *messages):
    conversation = server.conversation(agent_id)
    for message in messages:
        server.say(conversation, message)
    return conversation


def act_on(page, row, item):
    button(row, "Conversation actions").click()
    page.get_by_role("menuitem", name=item).click()


def test_search_marks_the_passage_and_jumps_to_its_turn(server, open_page, fake_agent):
    bot = server.add_agent("bot", url=fake_agent(says("Noted.")).url)
    broken = server.add_agent("broken", url=fake_agent(whole({"error": "boom"}, 500)).url)
    start_chat(server, bot, "Hello", "🙂 Meet at the <b>Café</b>", *(f"Filler {n}" for n in range(10)))
    start_chat(server, broken, "Refund order 17")
    page = open_page(server)
    rows, search = history_rows(page), page.get_by_role("searchbox", name="Search history")
    expect(rows).to_contain_text(["Refund order 17", "Hello"])

    search.fill("cafe")
    expect(rows.locator("mark")).to_have_text(["Café"])
    assert_accessible(page)
    rows.get_by_role("link", name="<b>Café</b>").click()
    expect(page.get_by_role("log").get_by_text("Meet at the")).to_be_in_viewport()
    expect(button(page, "Agent: bot")).to_be_visible()

    search.fill("efund")
    expect(rows.locator("mark")).to_have_text(["efund"])
    button(page, "Filters").click()
    page.get_by_role("combobox", name="Agent").select_option(label="bot")
    page.keyboard.press("Escape")
    expect(page.get_by_text('Nothing matches "efund".')).to_be_visible()
    button(page.get_by_role("navigation"), "Clear filters").click()
    expect(rows).to_have_count(2)

    button(page, "Filters").click()
    page.get_by_role("combobox", name="Time").select_option(label="Last 7 days")
    page.get_by_role("switch", name="Only with a failure").click()
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("Refund order 17")


def test_older_conversations_load_as_the_list_scrolls(server, open_page, fake_agent):
    bot = server.add_agent(url=fake_agent(says("Noted.")).url)
    for number in range(33):
        start_chat(server, bot, f"Chat {number}")
    rows = history_rows(open_page(server))
    expect(rows).to_have_count(30)

    rows.last.scroll_into_view_if_needed()

    expect(rows).to_have_count(33)
    expect(rows.last.get_by_role("link")).to_have_text("Chat 0")


def test_the_trash_can_be_undone_and_otherwise_deletes(server, open_page):
    conversation = start_chat(server, "demo", "What is the weather in Paris?")
    page = open_page(server, f"/?chat={conversation}")

    button(page, "Delete conversation").click()
    expect(history_rows(page)).to_have_count(0)
    expect(page).to_have_url(f"{server.url}/playground")
    button(page, "Undo").click()
    expect(page.get_by_role("log")).to_contain_text("It is 18 C in Paris.")
    expect(history_rows(page)).to_have_count(1)

    button(page, "Delete conversation").click()
    page.reload()
    expect(page.get_by_text("No conversations yet.")).to_be_visible()
    eventually(lambda: server.api.get(f"/conversations/{conversation}").status_code == 404)


def test_a_renamed_conversation_is_exported_deleted_and_imported_again(server, open_page):
    conversation = start_chat(server, "demo", "What is the weather in Paris?")
    page = open_page(server)
    row = history_rows(page)

    def exported(item):
        with page.expect_download() as download:
            act_on(page, row, item)
        return download.value.path().read_bytes()

    def import_file(content):
        with page.expect_file_chooser() as chooser:
            button(page, "Import a conversation").click()
        chooser.value.set_files({"name": "chat.json", "mimeType": "application/json", "buffer": content})

    act_on(page, row, "Rename")
    field(page, "Title").fill("Paris bug")
    page.keyboard.press("Enter")
    expect(row.get_by_role("link")).to_have_text("Paris bug")
    assert b"It is 18 C in Paris." in exported("Export as Markdown")
    saved = exported("Export as JSON")
    act_on(page, row, "Delete")
    button(page, "Dismiss").click()
    eventually(lambda: server.api.get(f"/conversations/{conversation}").status_code == 404)

    import_file(b"not an export")
    expect(page.get_by_role("region", name="Notifications")).to_contain_text("JSON")
    import_file(saved)
    expect(page.get_by_role("log")).to_contain_text("It is 18 C in Paris.")
    expect(row.get_by_role("link")).to_have_text("Paris bug")
