"""What the chat and the inspector show of steps that only tracing can complete."""

from playwright.sync_api import expect

from tests.support.fake_agent import calls, says, whole
from tests.support.frame import button
from tests.support.tracing import export, post, span


def add_span(server, agent_id, turn, attributes, **fields):
    address = server.get(f"/agents/{agent_id}/tracing")["url"]
    traced = span(turn["trace_id"], 1, "traced", turn["steps"][0]["id"], attributes, **fields)
    post(f"{address}/v1/traces", json=export(traced))


def test_a_traced_tool_has_the_same_time_in_the_chat_as_in_the_timeline(chat_server, fake_agent, open_page):
    agent = fake_agent(calls(("lookup", {"id": 1})), says("Found."))
    agent_id = chat_server.add_agent("timed", url=agent.url, protocol="openai")
    turn = chat_server.say(chat_server.conversation(agent_id), "Look it up", mocks={"lookup": {"result": 1}})
    tool = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "lookup",
        "gen_ai.tool.call.id": turn["tool_calls"][0]["id"],
    }

    add_span(chat_server, agent_id, turn, tool, seconds=7.3)
    page = open_page(chat_server, f"/?chat={turn['conversation_id']}")

    expect(page.get_by_role("treeitem").filter(has_text="lookup")).to_contain_text("7.3 s")
    expect(page.get_by_role("log").get_by_role("button", name="lookup(")).to_contain_text("7.3 s")


def test_a_model_call_without_its_prompt_offers_tracing(chat_server, fake_agent, open_page):
    agent_id = chat_server.add_agent("terse", url=fake_agent(whole({"output": "Hello."})).url, protocol="rest")
    turn = chat_server.say(chat_server.conversation(agent_id), "Hello")
    add_span(chat_server, agent_id, turn, {"gen_ai.operation.name": "chat"})
    page = open_page(chat_server, f"/?chat={turn['conversation_id']}")

    button(page, "See the prompt with the tap or tracing").click()

    expect(page.get_by_role("dialog", name="Set up tracing")).to_be_visible()
