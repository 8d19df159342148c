import json
import re

import httpx
from playwright.sync_api import expect

from tests.support.browser import send
from tests.support.fake_agent import Play, calls, delta, says, sse, whole
from tests.support.tracing import completion
from tests.support.usability import PHONE, assert_usable

MODELS = {"/v1/models": whole({"object": "list", "data": [{"id": "small"}, {"id": "large"}]})}
CONFIG = """\
agents:
  support:  # billing
    model: small
    system_prompt: Be brief.
gateway: {url: "%s"}
"""


def echo(request):
    body = request.json
    usage = sse({"choices": [], "usage": {"prompt_tokens": 12, "completion_tokens": 4, "cost": 0.0021}})
    text = f"{body['model']} heard: {body['messages'][0]['content']}"
    return Play([delta(text), delta(finish="stop"), usage, "data: [DONE]\n\n"])


def replies(page):
    return page.locator("article[data-status=completed]")


def test_a_prompt_is_tuned_rerun_compared_and_saved_back(project, fake_agent, start_server, open_page):
    gateway = fake_agent(echo, get=MODELS)
    (project / "greenroom.yaml").write_text(CONFIG % gateway.url)
    page = open_page(start_server())
    expect(page.get_by_role("radio", name="Model")).to_be_checked()
    send(page, "Hello")
    expect(replies(page)).to_contain_text("small heard: Be brief.")
    expect(replies(page)).to_contain_text("12 in, 4 out · $0.0021 reported")

    page.get_by_role("combobox", name="Model").select_option("large")
    page.get_by_role("tab", name="Parameters").click()
    page.get_by_label("Temperature").fill("0.3")
    expect(page.get_by_label("All parameters")).to_have_value('{\n  "temperature": 0.3\n}')
    page.get_by_label("All parameters").fill('{"temperature": 0.3, "max_output_tokens": 50}')
    expect(page.get_by_label("Max tokens")).to_have_value("50")
    page.get_by_role("combobox", name="Reasoning").select_option("low")
    page.get_by_label("All parameters").fill('{"seed": ')
    expect(page.get_by_text("Invalid JSON format")).to_be_visible()
    assert_usable(page)
    page.get_by_role("tab", name="Tools").click()
    page.get_by_role("button", name="Add a tool").click()
    assert_usable(page)
    page.get_by_role("tab", name="Prompt").click()
    page.get_by_label("System prompt").fill("Be kind.")
    page.get_by_role("button", name="Run again", exact=True).click()

    expect(replies(page)).to_contain_text("large heard: Be kind.")
    sent = gateway.posts[1].json
    assert (sent["temperature"], sent["tools"][0]["function"]["name"], len(sent["messages"])) == (0.3, "get_weather", 2)
    assert (sent["max_tokens"], sent["reasoning_effort"]) == (50, "low")
    page.reload()
    expect(page.get_by_label("System prompt")).to_have_value("Be kind.")
    assert_usable(page)

    replies(page).get_by_role("button", name="Compare").click()
    expect(page.locator("table mark")).to_have_text(["brief", "small", "brief", "kind", "large", "kind"])
    assert_usable(page)
    page.get_by_role("button", name="Close the comparison").click()

    page.get_by_role("button", name="Save to agent").click()
    expect(page.get_by_text("Saved in greenroom.yaml.")).to_be_visible()
    expect(page.get_by_role("button", name="Save to agent")).to_be_hidden()
    saved = (project / "greenroom.yaml").read_text()
    assert all(line in saved for line in ("# billing", "model: large", "system_prompt: Be kind.", "temperature: 0.3"))
    page.get_by_role("tab", name="Parameters").click()
    page.get_by_role("combobox", name="API").select_option("responses")
    page.get_by_role("button", name="Save to agent").click()
    expect(page.get_by_role("combobox", name="API").locator(":checked")).to_have_text("The agent's: Responses")
    assert "provider_protocol: responses" in (project / "greenroom.yaml").read_text()


def test_an_address_on_the_command_line_opens_in_agent_mode_despite_a_gateway(
    project, fake_agent, start_server, open_page
):
    gateway, agent = fake_agent(echo, get=MODELS), fake_agent(says("The agent itself."))
    (project / "greenroom.yaml").write_text(CONFIG % gateway.url)
    page = open_page(start_server(agent.url))

    send(page, "Hello")

    expect(replies(page)).to_contain_text("The agent itself.")


def test_a_model_step_opens_in_model_mode_with_its_exact_messages(fake_agent, server, open_page):
    model = fake_agent(calls(("get_weather", {"city": "Pariss"})), says("No such city."), get=MODELS)
    tools = [{"name": "get_weather", "description": "Current weather"}]
    agent = server.add_agent(url=model.url, protocol="openai", model="small", system_prompt="Be brief.", tools=tools)
    conversation = server.conversation(agent)
    server.say(conversation, "Weather in Paris?", mocks={"get_weather": {"error": "unknown city"}})

    def open_step(index):
        page.get_by_role("treeitem", name=re.compile("^small")).nth(index).click()
        page.get_by_role("button", name="Open in Model mode").click()

    page = open_page(server, f"/?chat={conversation}")
    open_step(1)
    expect(page.get_by_label("Message 3: tool")).to_have_value("unknown city")
    assert_usable(page)
    page.get_by_role("button", name='get_weather({"city": "Pariss"})').click()
    expect(page.get_by_label("Message 2: assistant")).to_have_value(re.compile('"id": "call_0"'))
    page.get_by_role("button", name="Run", exact=True).click()
    expect(replies(page)).to_contain_text("No such city.")
    assert model.posts[2].json == model.posts[1].json
    expect(page).to_have_title("Weather in Paris? · Greenroom")

    page.goto(f"{server.url}/?chat={conversation}")
    open_step(0)
    page.get_by_label("Message 1: user").fill("Weather in Paris, France?")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(replies(page)).to_contain_text("Weather in Paris, France?")
    assert [message["content"] for message in model.posts[3].json["messages"]] == [
        "Be brief.",
        "Weather in Paris, France?",
    ]


def test_a_tapped_call_runs_again_at_the_server_that_it_went_to(fake_agent, server, open_page):
    def runtime(_):
        asked = {"model": "small", "messages": [{"role": "user", "content": "Capital?"}]}
        httpx.post(f"{tap}/chat/completions", json=asked, trust_env=False)
        return whole({"output": "Paris."})

    model = fake_agent(completion(), says("Still Paris."), get=MODELS)
    agent = server.add_agent(url=fake_agent(runtime).url, protocol="rest", tap={"openai": f"{model.url}/v1"})
    tap, conversation = server.get(f"/agents/{agent}")["tap_url"], server.conversation(agent)
    server.say(conversation, "Capital?")
    page = open_page(server, f"/?chat={conversation}")

    page.get_by_role("treeitem", name=re.compile("^small")).click()
    page.get_by_role("button", name="Open in Model mode").click()
    page.get_by_role("button", name="Run", exact=True).click()

    expect(replies(page)).to_contain_text("Still Paris.")
    expect(page.get_by_role("combobox", name="Provider")).to_have_value(f"{model.url}/v1")
    assert [post.path for post in model.posts] == ["/v1/chat/completions"] * 2


def test_a_provider_is_set_up_in_the_page_and_its_key_never_comes_back(fake_agent, server, open_page):
    model = fake_agent(whole({"detail": "Not Found"}, 404), echo, get=MODELS)
    server.add_agent("draft", system_prompt="Be brief.")
    page = open_page(server, "/?agent=draft", **PHONE)
    expect(page.get_by_role("heading", name="draft has no runtime")).to_be_visible()
    assert_usable(page)
    page.get_by_role("button", name="Use Model mode").click()
    expect(page.get_by_text("Choose a provider to run the prompt of draft against.")).to_be_visible()
    assert_usable(page)

    page.get_by_role("combobox", name="Provider").select_option("Azure OpenAI")
    page.get_by_role("button", name="Set up", exact=True).click()
    page.get_by_role("dialog").get_by_label("Address").fill(f"{model.url}/v1")
    page.get_by_label("API key").fill("typed-key-12345")
    assert_usable(page)
    page.keyboard.press("Enter")
    page.get_by_role("combobox", name="Model").select_option("large")
    send(page, "Hello")

    expect(replies(page)).to_contain_text("large heard: Be brief.")
    assert model.posts[0].headers["api-key"] == "typed-key-12345"
    page.get_by_role("button", name="Provider settings").click()
    expect(page.get_by_label("API key")).to_have_value("")


def test_agent_mode_uses_the_stored_token_unseen_and_carries_the_session(fake_agent, server, cli, open_page):
    def answer(request):
        return whole({"output": f"Got {request.headers['authorization']}", "session_id": f"s-{len(runtime.posts)}"})

    runtime = fake_agent(answer, get={})
    for name in ("support", "sales"):
        server.add_agent(name, url=runtime.url, preset="invoke")
        cli("secret", "set", f"{name}/auth-token", input="deployed-token-123")
    page = open_page(server, "/?agent=support")
    received = []
    page.on("response", lambda response: "/api/" in response.url and received.append(response))
    page.on("websocket", lambda socket: socket.on("framereceived", received.append))
    page.get_by_role("radio", name="Model").check()
    page.reload()
    expect(page.get_by_role("radio", name="Model")).to_be_checked()
    page.get_by_role("radio", name="Agent").check()
    received.clear()

    def say(count):
        send(page, "hi")
        expect(replies(page)).to_have_count(count)

    say(1)
    say(2)
    expect(replies(page).last).to_contain_text("Got Bearer [redacted:")
    page.get_by_role("button", name="Delete conversation").click()
    say(1)
    page.get_by_role("button", name="Agent: support").click()
    page.get_by_role("option", name="sales").click()
    say(1)

    assert [post.json.get("session_id") for post in runtime.posts] == [None, "s-1", None, None]
    assert {post.headers["authorization"] for post in runtime.posts} == {"Bearer deployed-token-123"}
    seen = json.dumps([each if isinstance(each, str) else each.text() for each in received if has_body(each)])
    assert "Got Bearer" in seen
    assert "deployed-token" not in seen + page.content()


def has_body(received):
    return isinstance(received, str) or (received.status == 200 and not received.request.failure)
