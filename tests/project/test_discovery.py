import pytest

from greenroom.core.errors import InputError
from greenroom.project.discovery import discover, kebab_case

WRANGLER = """// A comment with "quotes" and a trailing comma,
{
  "$schema": "https://example.com//schema.json", /* two
  lines */
  "dev": {"port": 9000,},
  "durable_objects": {"bindings": [
    {"name": "CHAT_ROOM", "class_name": "Other"}, // first
    {"class_name": "SupportAgent"},
  ],},
}
"""


def addresses(folder):
    return {name: (agent.protocol, agent.url, agent.app) for name, agent in discover(folder).items()}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_wrangler_file_gives_each_binding(encoding, project):
    (project / "wrangler.jsonc").write_bytes(WRANGLER.replace("\n", "\r\n").encode(encoding))
    (project / "wrangler.toml").write_text('[[durable_objects.bindings]]\nname = "Ignored"\n')

    assert addresses(project) == {
        "chat-room": ("cloudflare", "http://localhost:9000/agents/chat-room", None),
        "support-agent": ("cloudflare", "http://localhost:9000/agents/support-agent", None),
    }


def test_names_follow_cloudflares_router():
    assert [kebab_case(name) for name in ("AIAgent", "My_Agent", "chatV2", "R2_")] == [
        "a-i-agent",
        "my--agent",
        "chat-v2",
        "r2",
    ]


def test_a_broken_file_names_its_line(project):
    (project / "wrangler.json").write_text('/* a\nb */ {\n"dev": oops}')

    with pytest.raises(InputError, match=r"wrangler\.json cannot be read: .* line 3"):
        discover(project)


def test_langgraph_comes_before_adk_and_any_agent_py_is_not_adk(project, monkeypatch):
    for name in ("GREENROOM_LANGGRAPH_PORT", "GREENROOM_ADK_PORT"):
        monkeypatch.delenv(name)
    for name, code in (("helper", "x = 1"), ("weather", "root_agent = 1")):
        (project / name).mkdir()
        (project / name / "agent.py").write_text(code)
    assert (
        addresses(project) == addresses(project / "weather") == {"weather": ("adk", "http://localhost:8000", "weather")}
    )

    (project / "langgraph.json").write_text('{"graphs": {"chat": "./a.py:graph"}}')

    assert addresses(project) == {"chat": ("langgraph", "http://localhost:2024", "chat")}
    monkeypatch.setenv("GREENROOM_LANGGRAPH_PORT", "80/path")
    with pytest.raises(InputError, match="GREENROOM_LANGGRAPH_PORT"):
        discover(project)


@pytest.mark.parametrize(("written", "port"), [("9000.0", 9000), ('" 9000"', 9000), ("0", 8787), ('"\u00b2"', 8787)])
def test_a_port_is_read_however_it_is_spelt_and_what_is_none_is_the_default(written, port, project):
    (project / "wrangler.jsonc").write_text(WRANGLER.replace("9000", written), "utf-8")

    assert discover(project)["chat-room"].url == f"http://localhost:{port}/agents/chat-room"
