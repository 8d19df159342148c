"""What `greenroom` finds in a folder, and what the page may and may not do with it."""

import socket
import sys

import pytest

from greenroom.core.errors import InputError
from greenroom.core.scope import LOCAL
from greenroom.project.source_search import SourceSearch
from greenroom.workspace.agents.directory import Directory
from greenroom.workspace.workspace import Workspace
from tests.support.processes import eventually
from tests.support.tracing import of_kind

ECHO = "open('imported', 'w')\ndef respond(message): return f'Echo {message}'\n"


def listed(server):
    return {agent["name"]: agent for agent in server.get("/agents")["items"]}


def test_a_function_is_listed_without_being_imported_and_keeps_its_conversations(write, project, start_server):
    write("bot.py", ECHO)
    server = start_server()

    assert (list(listed(server)), server.get("/project")["agent_id"]) == (["bot:respond", "demo"], None)
    assert not (project / "imported").exists()
    conversation = server.conversation(server.post("/addresses", {"url": "bot:respond"})["id"])
    assert server.say(conversation, "one")["text"] == "Echo one"

    write("bot.py", "def respond(:")
    assert "bot.py:1: SyntaxError" in server.say(conversation, "two")["error"]["message"]
    write("bot.py", ECHO)
    server.stop()
    server = start_server("bot:respond")
    assert list(listed(server)) == ["bot:respond", "demo"]
    assert server.say(conversation, "three")["text"] == "Echo three"


def test_no_request_names_an_object_a_context_or_an_interpreter(write, project, server):
    write("bot.py", ECHO)
    write("other.py", "open('other ran', 'w')\nthing = print\n")
    bot = listed(server)["bot:respond"]["id"]
    steps = "steps: [send_user_message: Hi]"
    requests = [
        ("POST", "/addresses", {"url": "other:thing"}),
        ("POST", "/addresses", {"url": "other.py"}),
        ("POST", "/agents", {"name": "new", "python": "other:thing"}),
        ("POST", "/conversations", {"agent_id": "other:thing"}),
        ("POST", "/conversations", {"agent_id": bot, "overrides": {"options": {"context": "other:thing"}}}),
        ("PATCH", f"/agents/{bot}", {"python": "other:thing"}),
        ("PATCH", f"/agents/{bot}", {"options": {"context": "other:thing"}}),
        ("PATCH", f"/agents/{bot}", {"options": {"interpreter": sys.executable}}),
    ]
    for method, path, body in requests:
        assert server.api.request(method, path, json=body).status_code in (400, 404, 422), (path, body)
    for head in ("agent: other:thing", "connection: {python: 'bot:respond', options: {context: 'other:thing'}}"):
        refused = server.api.put("/tests/file", json={"path": "a.greenroom.yaml", "text": f"{head}\n{steps}"})
        assert "greenroom.yaml" in refused.text, head

    assert server.say(server.conversation(bot), "Hi")["text"] == "Echo Hi"
    assert not (project / "other ran").exists()


def test_a_configured_object_keeps_its_options_through_an_edit_in_the_page(write, project):
    write("greenroom.yaml", "agents: {bot: {python: 'bot:agent', options: {context: 'bot:context'}}}")
    directory = Directory(Workspace(project))

    with directory.workspace.database.writing() as connection:
        assert directory.change(connection, LOCAL, "bot", {"user": "ada"}).agent.options == {"context": "bot:context"}
        with pytest.raises(InputError, match=r"options\.context"):
            directory.change(connection, LOCAL, "bot", {"options": {"context": "os:abort"}})
    directory.workspace.close()


def test_nobody_waits_for_the_far_part_of_a_large_folder(project, write):
    write("near.py", ECHO)
    write("data/deep/far.py", ECHO)
    for number in range(1100):
        (project / "data" / f"{number}.txt").touch()
    search = SourceSearch(project)

    def targets(**options):
        return [agent.target for agent in search.current(**options).agents]

    assert targets() == ["near:respond"]
    assert eventually(lambda: targets(go_further=True)[1:]) == ["data.deep.far:respond"]


@pytest.mark.slow
def test_a_graph_runs_directly_while_its_server_does_not(example, model, write, project, start_server, real_agent):
    example("langchain")
    write("langgraph.json", '{"graphs": {"agent": "./agent.py:agent"}}')
    server = start_server("--context", "agent:context")
    [graph] = [agent for agent in listed(server).values() if agent["source"] == "discovered"]
    running = {"url": real_agent("langgraph"), "options": {}}
    server.call("PATCH", f"/agents/{graph['id']}", running)
    conversation = server.conversation(graph["id"])
    served = server.say(conversation, "My name is Ada")

    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        closed = {"url": f"http://127.0.0.1:{silent.getsockname()[1]}", "options": {"interpreter": "/no/such/python"}}
        server.call("PATCH", f"/agents/{graph['id']}", closed)
        assert server.get(f"/agents/{graph['id']}/status")["python"] == "agent.py:agent"
        direct = server.say(conversation, "lookup 7")
    server.call("PATCH", f"/agents/{graph['id']}", running)
    later, other = server.say(conversation, "Thanks"), server.say(server.conversation(graph["id"]), "Hello")

    assert [(turn["protocol"], turn["status"]) for turn in (served, direct, later, other)] == [
        (protocol, "completed") for protocol in ("langgraph", "python", "python", "langgraph")
    ]
    assert ("server is not running" in direct["notices"][0], later["notices"]) == (True, [])
    assert all(words in str(of_kind(later, "model")[0]["request"]) for words in ("My name is Ada", "has shipped"))


@pytest.mark.slow
@pytest.mark.parametrize(("framework", "name"), [("pydantic_ai", "agent:agent"), ("langchain", "graph")])
def test_a_saved_test_keeps_the_context_of_the_command_line_and_can_name_no_other(
    framework, name, example, model, write, start_server, cli
):
    example(framework)
    if name == "graph":
        write("langgraph.json", '{"graphs": {"graph": "./agent.py:agent"}}')
    server = start_server("--context", "agent:context")
    conversation = server.conversation(listed(server)[name]["id"])
    assert server.say(conversation, "whoami")["text"] == "Done: Ada"
    text = server.api.get(f"/conversations/{conversation}/export?format=test").text

    saves = [
        server.api.put("/tests/file", json={"path": "who.greenroom.yaml", "text": each})
        for each in (text.replace("agent:context", "os:getcwd"), text)
    ]
    server.stop()
    done = cli("test")

    assert [each.status_code for each in saves] == [422, 200]
    assert "options.context" in saves[0].text
    assert done.returncode == 0, done.stdout


@pytest.mark.slow
def test_a_script_that_runs_its_agent_at_import_is_refused_before_the_model_is_called(example, model, write, cli):
    example("pydantic_ai")
    write("script.py", "from agent import agent, context\n\nprint(agent.run_sync('lookup 7', deps=context()))\n")

    done = cli("send", "script:agent", "Hello")

    assert "script.py:3: The file calls a model when it is imported. Move" in done.stdout + done.stderr
    assert model.requests == []


@pytest.mark.slow
def test_each_model_call_of_an_adk_team_is_inside_the_agent_that_made_it(example, model, write, cli):
    example("adk")
    write(
        "team.py",
        "from agent import lookup, model\n"
        "from google.adk.agents import Agent, ParallelAgent, SequentialAgent\n"
        "a, b, c = (Agent(name=name, instruction=f'Be {name}!', model=model, tools=[lookup]) for name in 'abc')\n"
        "team = SequentialAgent(name='team', sub_agents=[a, ParallelAgent(name='both', sub_agents=[b, c])])\n",
    )

    [turn] = cli.turns("team.py:team", "lookup 7")

    agents = {step["id"]: step["name"] for step in of_kind(turn, "agent")[1:]}
    calls = [(agents.get(step["parent_id"]), str(step["request"])) for step in of_kind(turn, "model")]
    assert sorted(agents.values()) == sorted({name for name, _ in calls}) == ["a", "b", "c"]
    assert all(f"Be {name}!" in request for name, request in calls)


@pytest.mark.slow
def test_guardrails_that_run_beside_the_agent_keep_their_own_model_calls(example, model, write, cli):
    example("openai_agents")
    write(
        "guarded.py",
        "from agents import Agent, GuardrailFunctionOutput, InputGuardrail, Runner\n"
        "def made(name, **more): return Agent(name=name, instructions=f'Be {name}!', model='scripted', **more)\n"
        "def guard(name):\n"
        "    async def check(_, __, text): return GuardrailFunctionOutput(await Runner.run(made(name), text), False)\n"
        "    return InputGuardrail(check)\n"
        "agent = made('guarded:agent', input_guardrails=[guard('a'), guard('b')])\n",
    )

    [turn] = cli.turns("guarded:agent", "Hello")

    agents = {step["id"]: step["name"] for step in of_kind(turn, "agent")}
    calls = {agents[step["parent_id"]]: step["request"]["instructions"] for step in of_kind(turn, "model")}
    assert calls == {name: f"Be {name}!" for name in ("guarded:agent", "a", "b")}
