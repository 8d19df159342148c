"""Editing and rerunning earlier messages."""

from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.fake_agent import says, whole


def echo(request):
    return says(f"Heard {request.json['messages'][-1]['content']}.")


def edit(chat, number, text):
    chat.button("Edit", chat.turns.nth(number)).click()
    chat.page.get_by_label("Edited text").fill(text)
    chat.page.keyboard.press("Enter")


def test_an_edit_sends_nothing_of_the_branch_it_leaves_and_both_stay(fake_agent, open_chat):
    agent = fake_agent(echo)
    chat = open_chat(agent.url)
    for text in ("alpha", "beta", "gamma"):
        chat.say(text)

    chat.button("Edit", chat.turn(1)).click()
    chat.page.get_by_label("Edited text").fill("del")
    chat.page.reload()
    expect(chat.page.get_by_label("Edited text")).to_be_focused()
    chat.page.keyboard.type("ta\n")

    expect(chat.turns).to_contain_text(["Heard alpha", "Heard delta"])
    expect(chat.turns).to_have_count(2)
    expect(chat.box).to_be_focused()
    assert [message["content"] for message in agent.posts[-1].json["messages"]] == ["alpha", "Heard alpha.", "delta"]
    chat.turn(1)
    chat.button("Previous branch").click()
    expect(chat.button("Next branch")).to_be_focused()
    chat.page.reload()
    expect(chat.turns).to_contain_text(["Heard alpha", "Heard beta", "Heard gamma"])
    assert_accessible(chat.page)

    chat.say("epsilon")
    assert [m["content"] for m in agent.posts[-1].json["messages"][::2]] == ["alpha", "beta", "gamma", "epsilon"]


def test_a_compared_branch_is_drafted_as_a_test(fake_agent, open_chat):
    chat = open_chat(fake_agent(echo).url)
    chat.say("alpha")
    edit(chat, 0, "beta")
    expect(chat.turns).to_contain_text(["Heard beta"])

    chat.button("Compare", chat.turn(0)).click()
    chat.page.set_viewport_size({"width": 390, "height": 800})
    cell = chat.page.get_by_role("cell").first
    expect(cell).to_contain_text("Heard alpha")
    assert cell.evaluate("cell => cell.scrollWidth <= cell.clientWidth")
    chat.button("Save", cell).click()

    expect(chat.page.get_by_role("dialog").get_by_role("textbox", name="user's text")).to_have_value("alpha")


def test_an_agent_that_cannot_fork_is_sent_nothing_until_the_user_agrees(fake_agent, open_chat):
    agent = fake_agent(lambda request: whole({"output": f"Heard {request.json['chatInput']}."}))
    chat = open_chat(agent.url, protocol="rest", preset="n8n")
    chat.say("alpha")
    chat.say("beta")
    warning = chat.page.get_by_role("dialog")

    edit(chat, 1, "delta")
    expect(warning).to_contain_text("first sent the 1 earlier message again")
    chat.button("Cancel", warning).click()
    expect(chat.page.get_by_label("Edited text")).to_have_value("delta")
    assert len(agent.posts) == 2
    chat.button("Run", chat.log).click()
    chat.button("Start the branch").click()

    expect(chat.last).to_contain_text("Heard delta.")
    old, _, new, _ = sessions = [post.json["sessionId"] for post in agent.posts]
    assert [post.json["chatInput"] for post in agent.posts] == ["alpha", "beta", "alpha", "delta"]
    assert sessions == [old, old, new, new]
    assert old != new


def test_a_search_result_opens_its_turn_on_a_hidden_branch(fake_agent, open_page, chat_server):
    conversation = chat_server.conversation(chat_server.add_agent("long", url=fake_agent(echo).url, protocol="openai"))
    for text in ("first", "second", "a zeppelin", *(f"filler {number}" for number in range(15))):
        chat_server.say(conversation, text)
    chat_server.say(conversation, "another start", parent_id=None)
    page = open_page(chat_server, "/?agent=demo")

    page.get_by_placeholder("Search history").fill("zeppelin")
    page.locator("mark").first.click()

    expect(page.get_by_role("log").get_by_text("Heard a zeppelin.")).to_be_in_viewport()
    expect(page.get_by_role("log").get_by_role("article")).to_have_count(18)
