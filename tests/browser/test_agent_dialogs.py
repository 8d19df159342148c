"""Adding, editing and deleting agents, and the REST template editor."""

from playwright.sync_api import expect

from tests.support.accessibility import assert_accessible
from tests.support.browser import send
from tests.support.fake_agent import says, whole
from tests.support.frame import button, choose_from_menu, field, save_dialog


def test_an_agent_is_added_found_edited_and_deleted(server, open_page, fake_agent):
    agent = fake_agent(says("Paid."))
    server.add_agent("weather", url=agent.url)
    server.add_agent("only-a-prompt", system_prompt="Be terse.")
    page = open_page(server)
    button(page, "Select an agent").click()
    page.get_by_role("option", name="Add an agent").click()
    field(page, "Name").fill("weather")
    field(page, "Address").fill(agent.url)
    button(page, "Add a header").click()
    page.keyboard.type("Authorization")
    field(page, "Header 1 value").fill("Bearer sk-billing-secret")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text('An agent is already called "weather"')
    assert_accessible(page)
    field(page, "Name").fill("billing")
    save_dialog(page)

    choose_from_menu(page, "Agent settings")
    expect(field(page, "Header 1 value")).to_have_value("Bearer [redacted:AUTHORIZATION]")
    page.get_by_role("tab", name="Model").click()
    page.get_by_role("combobox", name="Model", exact=True).fill("big-model")
    save_dialog(page)
    send(page, "Is it paid?")
    expect(page.get_by_role("log")).to_contain_text("Paid.")
    assert agent.posts[0].headers["authorization"] == "Bearer sk-billing-secret"
    assert agent.posts[0].json["model"] == "big-model"
    conversation = page.url

    button(page, "Agent: billing").click()
    expect(page.get_by_role("option", name="weather")).to_be_visible()
    expect(page.get_by_role("option", name="only-a-prompt")).to_have_count(0)
    assert_accessible(page)
    page.keyboard.type("add an agent")
    expect(page.get_by_role("listbox").get_by_role("option", selected=True)).to_have_text("Add an agent")
    page.keyboard.press("Control+a")
    page.keyboard.type("sett")
    expect(page.get_by_role("option", name="weather")).to_have_count(0)
    page.get_by_role("option", name="Agent settings").click()
    button(page, "Delete").click()
    button(page, "Delete the agent").click()
    expect(page.get_by_role("heading", name="Select an agent to start chatting")).to_be_visible()

    page.goto(conversation)
    expect(page.get_by_role("log")).to_contain_text("Paid.")
    expect(field(page, "Message")).to_be_disabled()
    button(page, "New chat").click()
    expect(page.get_by_role("heading", name="Select an agent to start chatting")).to_be_visible()
    page.go_back()
    expect(page.get_by_text('agent, "billing", is not here')).to_be_visible()
    assert_accessible(page)
    button(page, "Add an agent").click()
    field(page, "Name").fill("successor")
    field(page, "Address").fill(agent.url)
    save_dialog(page)
    page.get_by_label("Go on with").select_option(label="successor")
    button(page, "Go on").click()
    send(page, "Really?")
    expect(page.locator("article[data-status=completed]")).to_have_count(2)
    assert [message["content"] for message in agent.posts[-1].json["messages"]] == ["Is it paid?", "Paid.", "Really?"]
    assert "authorization" not in agent.posts[-1].headers
    moved = server.api.patch(f"/conversations/{conversation.partition('chat=')[2]}", json={"agent_id": "weather"})
    assert (moved.status_code, "start a new chat" in moved.text) == (409, True)


def test_an_address_is_saved_under_a_name_without_leaving_the_chat(start_server, open_page, fake_agent):
    server = start_server(fake_agent(says("Hello.")).url)
    page = open_page(server)
    send(page, "Hi")
    expect(page.get_by_role("log")).to_contain_text("Hello.")

    page.keyboard.press("Control+k")
    page.get_by_placeholder("Search commands").press_sequentially("Add an agent")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog", name="Add an agent")).to_be_visible()
    field(page, "Name").fill("half")
    page.keyboard.press("Escape")
    expect(page.get_by_role("alert")).to_contain_text("Press Escape again")
    page.keyboard.press("Escape")

    choose_from_menu(page, "Save this address as an agent")
    field(page, "Name").fill("greeter")
    save_dialog(page)

    expect(button(page, "Agent: greeter")).to_be_visible()
    expect(page.get_by_role("log")).to_contain_text("Hello.")
    assert [agent["name"] for agent in server.get("/agents")["items"]] == ["greeter", "demo"]


def test_a_rest_template_picks_its_paths_from_the_last_reply(server, open_page, fake_agent):
    agent = fake_agent(whole({"data": [{"the.answer": "Forty-two."}], "thread": "t-7"}), get={})
    server.add_agent("hook", url=f"{agent.url}/ask", protocol="rest")
    page = open_page(server, "/?agent=hook")
    send(page, "First")
    expect(page.get_by_role("log")).to_contain_text("Forty-two.")

    choose_from_menu(page, "REST template")
    field(page, "Request template").fill('{"q": "{{message}}", "who": "{{user}}", "state": "{{state}}"}')
    button(page, "Pick data.0.the.answer").click()
    expect(field(page, "Reply text")).to_have_value('data[0]["the.answer"]')
    field(page, "Session id").focus()
    button(page, "Pick thread").click()
    expect(field(page, "Session id")).to_have_value("thread")
    assert_accessible(page)
    save_dialog(page)

    choose_from_menu(page, "User and initial state")
    field(page, "User id").fill("u-1")
    field(page, "Initial state").fill('{"plan": "pro"}')
    save_dialog(page, "Start a new chat")
    send(page, "Second")

    expect(page.get_by_role("log").get_by_text("Forty-two.", exact=True)).to_be_visible()
    assert agent.posts[1].json == {"q": "Second", "who": "u-1", "state": {"plan": "pro"}}
