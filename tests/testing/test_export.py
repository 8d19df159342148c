import io

import pytest
from PIL import Image
from ruamel.yaml import YAML

import greenroom
from greenroom.core.turn import Gap, Usage
from greenroom.testing.authoring.suggestions import suggested
from greenroom.workspace.provider_presets import OWN_ADDRESS
from tests.support.fake_agent import calls, says


def export(server, conversation):
    response = server.api.get(f"/conversations/{conversation}/export", params={"format": "test"})
    assert response.is_success, response.text
    return response.text


def attach(server, conversation, name, data):
    server.call("POST", f"/conversations/{conversation}/attachments?wait=true", files={"file": (name, data)})


def test_an_export_sends_again_all_that_the_conversation_sent_and_holds_no_secret(
    server, fake_agent, write, project, tmp_path, monkeypatch
):
    script = [says("Read."), calls(("sky", {"city": "Oslo"}), ("clock", {})), says("Sunny."), says("Ok"), says("Ok")]
    agent = fake_agent(*script, *script)
    server.add_agent(url=agent.url, headers={"Authorization": "Bearer sk-only-in-the-store"})
    conversation = server.conversation("bot", overrides={"system_prompt": "Be\nbrief."})
    picture = io.BytesIO()
    Image.new("RGB", (40, 40), "teal").save(picture, "PNG")
    attach(server, conversation, "teal.png", picture.getvalue())
    attach(server, conversation, "notes.txt", b"Line one\nLine two\n")
    server.say(conversation, "no")
    waiting = server.say(conversation, "007", mocks={"sky": {"result": {"sky": "Sunny"}}})
    server.say(conversation, "", answers=[{"call_id": waiting["tool_calls"][1]["id"], "result": "12:30"}])
    server.say(conversation, '{"id":12345678901234567890,"2":1}', is_json=True)
    server.say(conversation, "My key is sk-only-in-the-store")

    text = export(server, conversation)
    write("exported.greenroom.yaml", text)
    assert "only-in-the-store" not in text

    # As in CI, where the database that knows the agent is missing.
    monkeypatch.setenv("GREENROOM_HOME", str(tmp_path / "ci"))
    with pytest.raises(greenroom.InputError, match=r"\$\{AUTHORIZATION\}, which is not set"):
        greenroom.run_tests(folder=project)
    monkeypatch.setenv("AUTHORIZATION", "sk-of-the-job")
    assert greenroom.run_tests(folder=project).cases[0].problems == []
    assert [request.json for request in agent.posts[5:9]] == [request.json for request in agent.posts[:4]]
    assert agent.posts[-1].headers["authorization"] == "Bearer sk-of-the-job"


@pytest.mark.slow
def test_an_export_follows_the_latest_branch_with_its_approvals_and_passes(server, write, project):
    conversation = server.conversation()
    assert server.api.get(f"/conversations/{conversation}/test-draft").status_code == 422
    server.say(conversation, "Show me some code")
    server.say(conversation, "What is the weather in Oslo?", parent_id=None)
    server.say(conversation, "Delete the old report")
    server.say(conversation, "", answers=[{"approved": False}])
    server.say(conversation, "Delete it")
    server.say(conversation, "", answers=[{"approved": True, "arguments": {"path": "new.pdf"}}])

    text = export(server, conversation)

    assert [step for step in YAML(typ="safe").load(text)["steps"] if "expect_budget" not in step] == [
        {"send_user_message": "What is the weather in Oslo?"},
        {"expect_tool_call": {"name": "get_weather", "arguments": {"city": "Oslo"}}},
        {"expect_text": {"contains": "18"}},
        {"send_user_message": "Delete the old report"},
        {"expect_tool_call": {"name": "delete_file", "arguments": {"path": "reports/old.pdf"}}},
        {"expect_pause": {"waits_for": "approval"}},
        {"send_answer": "no"},
        {"send_user_message": "Delete it"},
        {"expect_tool_call": {"name": "delete_file", "arguments": {"path": "reports/old.pdf"}}},
        {"expect_pause": {"waits_for": "approval"}},
        {"send_answer": [{"tool": "delete_file", "approved": True, "arguments": {"path": "new.pdf"}}]},
    ]
    write("exported.greenroom.yaml", text)
    assert greenroom.run_tests(folder=project).passed


def test_an_address_and_model_mode_export_as_they_were_used(start_server, fake_agent, write, project):
    gateway, agent = fake_agent(says("From the gateway")), fake_agent(says("From the agent"))
    write("greenroom.yaml", f"agents: {{draft: {{model: m, system_prompt: Old}}}}\ngateway: {{url: '{gateway.url}'}}")
    server = start_server()
    address = server.post("/addresses", {"url": f"{agent.url}/v1?token=only-in-the-address"})["id"]
    for name, conversation in {
        "address": server.conversation(address),
        "model": server.conversation("draft", mode="model", overrides={"system_prompt": "New"}),
    }.items():
        server.say(conversation, "Hi")
        assert "only-in-the" not in write(f"{name}.greenroom.yaml", export(server, conversation)).read_text()

    assert greenroom.run_tests(folder=project).passed
    assert agent.posts[1].query == "token=only-in-the-address"
    assert gateway.posts[1].json["messages"][0] == {"role": "system", "content": "New"}


@pytest.mark.parametrize("mode", ["agent", "model"])
def test_settings_that_changed_midway_are_sent_again_where_they_changed(mode, start_server, fake_agent, write, project):
    def answer(request):
        return says("It is Paris." if "French" in request.json["messages"][0]["content"] else "It is Rome.")

    agent, gateway = fake_agent(answer), fake_agent(answer)
    bot = f"{{url: '{agent.url}', protocol: openai, model: m, system_prompt: Be French}}"
    write("greenroom.yaml", f"agents: {{bot: {bot}}}\ngateway: {{url: '{gateway.url}'}}")
    server = start_server()
    conversation = server.conversation("bot", mode=mode)
    tools = [{"name": "sky", "description": "The sky"}]
    server.say(conversation, "Which city?")
    for overrides in (
        {"system_prompt": "Be\nItalian", "model": "n", "parameters": {"seed": 1}, "tools": tools},
        {"system_prompt": ""},
        {"provider": OWN_ADDRESS},
        {},
    ):
        server.call("PATCH", f"/conversations/{conversation}", {"overrides": overrides})
        assert server.say(conversation, "And now?", mocks={"sky": {"result": len(agent.posts)}})["error"] is None

    write("exported.greenroom.yaml", export(server, conversation))
    counts = len(agent.posts), len(gateway.posts)

    assert counts == {"agent": (5, 0), "model": (1, 4)}[mode]
    assert greenroom.run_tests(folder=project).cases[0].problems == []
    for each, count in zip((agent, gateway), counts, strict=True):
        assert [request.json for request in each.posts[count:]] == [request.json for request in each.posts[:count]]


def test_a_step_that_turns_to_a_provider_is_replayed_too(write, project, fake_agent):
    gateway = fake_agent(says("Hi"))
    write("greenroom.yaml", f"gateway: {{url: '{gateway.url}', model: m}}")
    write("a.greenroom.yaml", "agent: demo\nsteps:\n  - send_user_message: {text: Hi, settings: {provider: gateway}}")
    with pytest.raises(greenroom.InputError, match="There is no recording"):
        greenroom.run_tests(folder=project, mode="replay")
    assert greenroom.run_tests(folder=project, mode="record").cases[0].problems == []
    gateway.requests.clear()

    [case] = greenroom.run_tests(folder=project, mode="replay").cases

    assert (case.problems, case.turns[0].text, gateway.requests) == ([], "Hi", [])


async def test_no_ceiling_is_suggested_on_usage_that_is_known_in_part(chat, fake_agent):
    turn = await chat(fake_agent(says("Hi")).url).say("Hi")
    turn = turn.model_copy(update={"usage": Usage(input_tokens=1, output_tokens=1), "cost_usd": 0.1, "gaps": []})
    gap = Gap(about="usage", cause="not_reported", message="A call reported none.")

    assert list(suggested(turn, "Hi")[-1][1]) == ["latency_ms", "tokens", "cost_usd"]
    assert list(suggested(turn.model_copy(update={"gaps": [gap]}), "Hi")[-1][1]) == ["latency_ms"]


@pytest.mark.parametrize(
    ("arguments", "mock", "reply", "expected"),
    [
        ({"city": "Pariss"}, {"error": "unknown city"}, "I tried 2 times.", [{"city": "Pariss"}]),
        ({"city": "Pariss"}, {"result": {"city": "Pariss", "c": 18.0}}, "18 C in Pariss", [{"city": "Pariss"}, "18"]),
        (
            {"query": "best things to see in Paris", "on": "2026-01-02", "limit": 3},
            {"result": ["Louvre", "Orsay"]},
            "See the Louvre.",
            [{"query": {"$any": True}, "on": {"$any": True}, "limit": 3}, "Louvre"],
        ),
        (None, None, "The capital of France is Paris. It lies on the Seine.", ["Paris"]),
        ({"q": "x"}, {"result": "look() completed in 0.4036s: 18 C"}, "18 C, in 0.4036 s", [{"q": "x"}, "18"]),
        ({"q": "x"}, {"result": {"elapsedMs": 41, "n": 1, "c": 18}}, "1 hit, 18 C (41)", [{"q": "x"}, "18"]),
        ({"q": "x"}, {"result": ["ORD-48213", "14:32", 1767064776]}, "ORD-48213 at 14:32, 1767064776", [{"q": "x"}]),
        ({"q": "x"}, {"result": '{"order_id": 4821, "n": 10}'}, "Orders:\n10. 4821", [{"q": "x"}]),
        (
            {"cart_id": 77, "land_id": "France", "key": "a91f3c", "at": "09:15"},
            {"result": "ok"},
            "Done.",
            [{"cart_id": {"$any": True}, "land_id": "France", "key": {"$any": True}, "at": {"$any": True}}],
        ),
        (None, None, "1. Pack a bag.", []),
        (None, None, "It is 14:32 on Wednesday, December 30, 2026.", []),
        (None, None, "Your ticket number is 48213.", []),
        (None, None, "Happy to help, any time!", []),
    ],
)
async def test_suggestions_keep_facts_and_leave_out_wording(arguments, mock, reply, expected, chat, fake_agent):
    agent = fake_agent(*([calls(("look", arguments))] if arguments else []), says(reply))
    turn = await chat(agent.url).say("Tell me about France", mocks={"look": mock} if mock else {})

    *steps, (last, _) = suggested(turn, turn.input.text)

    assert [fields.get("arguments") or fields["contains"] for _, fields in steps] == expected
    assert last == "expect_budget"
