from pathlib import Path
from textwrap import dedent

import pytest

from greenroom.project.source_discovery import SourceDiscovery

AGENT = "from agents import Agent\nagent = Agent()\n"


def write(folder, files):
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(source if isinstance(source, bytes) else dedent(source).encode())
    return SourceDiscovery(folder)


def roots(discovery):
    return [agent.target for agent in discovery.current().agents if agent.root]


@pytest.mark.parametrize(
    ("framework", "source"),
    [
        ("openai_agents", "from agents import Agent as A\nbot = A[int](name='x').clone()"),
        ("pydantic_ai", "import pydantic_ai as p\nbot: p.Agent = p.Agent('m')"),
        ("langchain", "from langchain.agents import create_agent\nbot = create_agent('m')"),
        ("langchain", "from langgraph.graph import *\nbot = StateGraph(dict)\nbot = bot.compile()"),
        ("adk", "import google.adk.agents\nbot = google.adk.agents.LoopAgent()"),
        ("adk", "from google.adk.agents import BaseAgent\nclass Mine(BaseAgent): ...\nbot = Mine()"),
        ("agent_framework", "from agent_framework.openai import OpenAIChatClient as C\nc = C()\nbot = c.as_agent()"),
        ("agent_framework", "from agent_framework import WorkflowBuilder\nbot = WorkflowBuilder().add_edge().build()"),
        ("strands", "import strands\nwith open('x'):\n    bot = strands.Agent()"),
        ("agno", "try:\n    from agno.team import Team\nfinally:\n    bot = Team()"),
    ],
)
def test_each_frameworks_agent_is_found_under_any_alias(tmp_path, framework, source):
    [found] = write(tmp_path, {"main.py": source}).current().agents

    assert (found.target, found.framework, found.kind) == ("main:bot", framework, "object")


def test_factories_and_respond_functions_are_listed_and_nothing_is_run(tmp_path):
    source = """
        from functools import cache
        from strands import Agent
        from elsewhere import Agent as Other
        raise SystemExit
        @cache
        def make(model="m"):
            made = Agent(model)
            return made
        def needs(model): return Agent(model)
        def needs_keyword(*, model): return Agent(model)
        def asks(): return make()("Hello")
        async def respond(request): return make()(request.text)
        other, Kind = Other(), Agent
        unrelated = Other()
        if __name__ == "__main__":
            script = Agent()
    """

    found = write(tmp_path, {"main.py": source}).current().agents

    assert [(agent.target, agent.kind, agent.line, agent.root) for agent in found] == [
        ("main:make", "factory", 7, True),
        ("main:respond", "respond", 13, True),
    ]


def test_agents_that_others_use_are_not_roots(tmp_path):
    files = {
        "shop/__init__.py": "from . import agent",
        "shop/team/__init__.py": "from .members import *",
        "shop/team/members.py": """
            from pydantic_ai import Agent
            def build(name): return Agent(name)
            critic = build("critic")
            searcher = build("searcher")
            spare = build("spare")
        """,
        "shop/agent.py": """
            from . import team
            from shop.team import searcher as finder, build
            root_agent = build(tools=[team.critic.as_tool()])
            @root_agent.tool
            def search(spare): return finder.run(spare)
        """,
    }

    found = write(tmp_path, files).current().agents

    assert [(agent.target, agent.root) for agent in found] == [
        ("shop.agent:root_agent", True),
        ("shop.team.members:spare", True),
        ("shop.team.members:critic", False),
        ("shop.team.members:searcher", False),
    ]


def test_agents_that_hand_back_to_each_other_have_one_root(tmp_path):
    source = """
        from agents import Agent
        billing = Agent()
        seats = Agent()
        triage = Agent(handoffs=[billing, seats])
        billing.handoffs.append(triage)
        seats.handoffs = [triage]
    """

    assert roots(write(tmp_path, {"main.py": source})) == ["main:triage"]


def test_an_agent_that_is_only_cloned_stays_a_root(tmp_path):
    source = """
        from agents import Agent
        helper = Agent()
        clerk = Agent(tools=[helper.as_tool()])
        terse = clerk.clone(instructions="Be terse.")
        def careful():
            return clerk.clone(model="large")
    """

    assert roots(write(tmp_path, {"main.py": source})) == ["main:clerk", "main:terse", "main:careful"]


def test_a_file_that_cannot_be_imported_by_name_is_listed_by_its_path(tmp_path):
    files = {"my-bot/main.py": AGENT, "src/bot/main.py": f"import tools\n{AGENT}", "src/bot/tools.py": ""}

    assert roots(write(tmp_path, files)) == ["my-bot/main.py:agent", "src/bot/main.py:agent"]


def test_a_project_folder_named_agents_does_not_hide_the_sdk(tmp_path):
    assert roots(write(tmp_path, {"agents/clerk.py": AGENT})) == ["agents.clerk:agent"]


def test_environments_hidden_folders_tests_and_links_are_skipped(tmp_path):
    skipped = ["py/lib/a.py", ".hidden/a.py", "tests/a.py", "test_a.py", "a_test.py", "node_modules/a/a.py"]
    discovery = write(tmp_path, {"main.py": AGENT, "py/pyvenv.cfg": "", **dict.fromkeys(skipped, AGENT)})
    (tmp_path / "loop").symlink_to(tmp_path)
    (tmp_path / "gone.py").symlink_to(tmp_path / "nowhere")

    assert (roots(discovery), discovery.current().notes) == (["main:agent"], [])


def test_a_file_that_cannot_be_read_gets_a_note_and_hides_no_other(tmp_path):
    files = {
        "broken.py": "agent = (\n",
        "bytes.py": b"agent = '\xff'",
        "circle.py": "from circle import agent\na = b\nb = a\ndef f(): return f()",
        "deep.py": "agent = " + "-" * 100_000 + "1",
        "latin.py": b"# coding: latin-1\n# caf\xe9\n" + AGENT.encode(),
        "marked.py": AGENT.encode("utf-8-sig"),
    }

    listing = write(tmp_path, files).current()

    assert [agent.target for agent in listing.agents] == ["latin:agent", "marked:agent"]
    assert [note.split()[0] for note in listing.notes] == ["broken.py", "bytes.py", "deep.py"]
    assert listing.notes[0] == "broken.py was not searched: '(' was never closed (line 1)."


def test_only_changed_files_are_read_again(tmp_path, monkeypatch):
    discovery = write(tmp_path, {"a.py": AGENT, "b.py": AGENT, "c.py": AGENT})
    discovery.current()
    write(tmp_path, {"b.py": AGENT.replace("agent =", "renamed =")})
    (tmp_path / "c.py").unlink()
    read, read_bytes = [], Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read.append(path.name) or read_bytes(path))

    assert (roots(discovery), read) == (["a:agent", "b:renamed"], ["b.py"])


def test_a_search_that_is_cut_short_has_the_nearest_agents_and_says_so(tmp_path):
    write(tmp_path, {"a/1.py": "", "a/2.py": AGENT, "main.py": AGENT})

    listing = SourceDiscovery(tmp_path, most_entries=3).current()

    assert [agent.target for agent in listing.agents] == ["main:agent"]
    assert "the search stopped at a/2.py" in listing.notes[0]


def test_the_examples_are_found():
    found = SourceDiscovery(Path(__file__).parents[2] / "examples/objects").current().agents

    assert {agent.framework for agent in found if agent.target.endswith(":structured")} == {
        *("adk", "agent_framework", "agno", "langchain", "openai_agents", "pydantic_ai", "strands")
    }
    assert {agent.root for agent in found if agent.target.endswith(":researcher")} == {False}
