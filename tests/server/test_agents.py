"""Agents come from the config file, from discovery and from the UI, and each turn uses them as they are now."""

from tests.support.fake_agent import says
from tests.support.processes import free_port


def test_an_edit_applies_at_once_and_a_mistake_keeps_the_last_good_version(server, fake_agent, project):
    agent, config = fake_agent(says("Hi")), project / "greenroom.yaml"
    config.write_text(f"agents:\n  bot:\n    url: {agent.url}\n    system_prompt: First.\n")
    conversation = server.conversation("bot")
    first = server.say(conversation, "One")
    config.write_text(f"agents:\n  bot:\n    url: {agent.url}\n    system_prompt: Second.\n")
    server.say(conversation, "Two")
    config.write_text(f"agents:\n  bot:\n    url: {agent.url}\n    sytem_prompt: Third.\n")
    server.say(conversation, "Three")

    assert [post.json["messages"][0]["content"] for post in agent.posts] == ["First.", "Second.", "Second."]
    assert first["agent"]["system_prompt"] == "First."
    assert (
        server.get("/project")["config_error"]
        == 'greenroom.yaml:4: unknown key "sytem_prompt". Did you mean "system_prompt"?'
    )


def test_a_request_body_set_in_the_ui_is_written_to_the_file_and_merged_into_requests(server, fake_agent, project):
    agent, config = fake_agent(says("Hi")), project / "greenroom.yaml"
    config.write_text(f"# Ours.\nagents:\n  bot:\n    url: {agent.url}  # local\n")

    server.call("PATCH", "/agents/bot", {"body": {"seed": 9007199254740993, "stream_options": {"x": 1}}})
    server.say(server.conversation("bot"), "Hi")

    assert config.read_text().startswith(f"# Ours.\nagents:\n  bot:\n    url: {agent.url}  # local\n    body:\n")
    assert agent.posts[0].json["seed"] == 9007199254740993
    assert agent.posts[0].json["stream_options"] == {"include_usage": True, "x": 1}


def test_half_a_character_in_a_setting_is_replaced(server):
    body = rb'{"name": "bot", "system_prompt": "a\ud83d \ud83d\ude00"}'

    added = server.api.post("/agents", content=body, headers={"Content-Type": "application/json"})

    assert added.json()["system_prompt"] == "a\ufffd \N{GRINNING FACE}"


def test_an_address_is_unlisted_until_it_is_named(server):
    typed = server.post("/addresses", {"url": "localhost:8000/v1"})
    assert server.post("/addresses", {"url": "http://localhost:8000/v1"})["id"] == typed["id"]
    assert [agent["name"] for agent in server.get("/agents")["items"]] == ["demo"]

    server.call("PATCH", f"/agents/{typed['id']}", {"name": "mine"})

    assert [agent["name"] for agent in server.get("/agents")["items"]] == ["mine", "demo"]
    assert server.api.post("/agents", json={"name": "mine", "url": "localhost:1"}).status_code == 409
    missing = server.api.post("/conversations", json={"agent_id": "nobody"})
    assert (missing.status_code, missing.json()) == (404, {"detail": "Agent not found"})


def test_the_status_recovers_by_itself_and_never_posts(server, fake_agent):
    port = free_port()
    agent_id = server.add_agent(url=f"http://localhost:{port}", limits={"detection_timeout_s": 20})
    down = server.get(f"/agents/{agent_id}/status")

    agent = fake_agent(says("Hi"), port=port)
    up = server.get(f"/agents/{agent_id}/status")

    assert (down["state"], "refused the connection" in down["message"]) == ("disconnected", True)
    assert (up["state"], up["protocol"]["name"], agent.posts) == ("connected", "openai", [])


def test_the_page_opens_on_the_discovered_agent_with_the_flags_parameters(start_server, project):
    (project / "wrangler.toml").write_text('[[durable_objects.bindings]]\nname = "ChatAgent"\nclass_name = "Chat"\n')

    server = start_server("--params", "token, tenantId", env={"GREENROOM_PARAMS": "other"})
    opening = server.get("/project")

    assert opening["params"] == ["token", "tenantId"]
    assert server.get(f"/agents/{opening['agent_id']}")["url"] == "http://localhost:8787/agents/chat-agent"
