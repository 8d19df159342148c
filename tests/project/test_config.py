import time
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from greenroom.core.errors import InputError
from greenroom.project import yamlfile
from greenroom.project.editing import edit_config
from greenroom.workspace.agents.local_target import local_target
from greenroom.workspace.workspace import Workspace

GOOD = (
    "agents:\n  café:\n    url: localhost:8000\n    model: 1.10\n    user: 007\n    params: {on: no, at: 12:30, n: 5}\n"
)
ALIASES = "a: &a [x, x, x, x, x, x, x, x]\n" + "".join(
    f"{b}: &{b} [{f'*{a}, ' * 9}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)
MISTAKES = {
    "agent:\n  a: {url: x}": '1: unknown key "agent". Did you mean "agents"?',
    "agents:\n  url:\n    URL: x": '3: unknown key "URL". Did you mean "url"?',
    "agents:\n  a:\n    limits:\n      idle_timeout: 5": '4: unknown key "idle_timeout". Did you mean "idle_timeout_s"',
    "agents:\n  a:\n    url: x\n    protocol: agui": '4: Unknown protocol "agui". Did you mean "ag-ui"?',
    "agents:\n  a: {url: x}\n  a: {url: y}": '3: duplicate key "a", also on line 2. Keep one.',
    "agents:\n\ta: {url: x}": "2: a tab. YAML indents with spaces",
    "agents:\n  a:\n    url: ftp://x": "3: That is not an HTTP address.",
    "agents:\n  a:\n": "2: The agent has no address.",
    "agents:\n  a:\n    headers: {A: Bearer ${T}}": 'Put quotes around a value that holds "${...}".',
    "agents:\n  a:\n    system_prompt: Rule: be brief": "3: mapping values are not allowed here. Put quotes around",
    "agents:\n  a:\n    tools:\n      - description: x": '4: "name" is missing from agents.a.tools.0.',
    "limits:\n  mock_rounds: many": "2: limits.mock_rounds must be a whole number.",
    "agents:\n  grader: {url: x}\njudge: grade": '3: no agent is called "grade". Did you mean "grader"?',
    "version: 2\nfuture: 1": "1: version 2 is newer than this Greenroom reads.",
    "judge:\xa0a\nagents: {}": "1: a no-break space.",
    "```yaml\nagents: {}\n```": "1: a Markdown fence.",
    "agents:\n  a:\n    url: x\n    headers:\n      X-Key: \u201cabc\u201d": "5: curly quotes, which YAML reads",
    "agents:\n  a:\n    url: x\n    headers: {Authorization: Bearer\xa0abc}": "has a no-break or zero-width space",
    'agents:\n  a:\n    python: "C:\\bots\\a.py:f"': "3: In double quotes the backslashes of a path start escapes.",
    "ocr_languages:\n  - eng\n  \u2013 deu: x": "3: not an item of a list. Start it with a plain hyphen",
    "- a": "1: the whole must be a mapping",
    "a: " + "[" * 101 + "]" * 101: "limits.nesting_depth",
    "a: &a [*a]": "limits.nesting_depth",
    ALIASES: "once aliases are expanded",
}


@pytest.mark.parametrize("text", MISTAKES, ids=lambda text: MISTAKES[text][:40])
def test_a_mistake_names_the_file_the_line_and_the_fix(text, project):
    (project / "greenroom.yaml").write_text(text)

    error = Workspace(project).config.error()

    assert error.startswith("greenroom.yaml:")
    assert MISTAKES[text] in error


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "  \r"])
def test_text_stays_as_typed_however_the_file_was_saved(encoding, line_end, project):
    (project / "greenroom.yaml").write_bytes(GOOD.replace("\n", line_end).encode(encoding))

    agent = local_target(Workspace(project), "café").agent

    assert (agent.url, agent.model, agent.user) == ("http://localhost:8000", "1.10", "007")
    assert agent.params == {"on": "no", "at": "12:30", "n": "5"}


def test_variables_are_filled_in_and_an_unset_one_is_named(project, monkeypatch):
    (project / "greenroom.yaml").write_text(
        'agents:\n  a:\n    url: http://localhost:${A_PORT:-81}\n    headers: {Authorization: "Bearer ${A_TOKEN}"}\n'
        "    system_prompt: Write $${name}.\n"
    )
    with pytest.raises(InputError, match=r"agents.a.headers.Authorization uses \$\{A_TOKEN\}, which is not set"):
        local_target(Workspace(project), "a")
    monkeypatch.setenv("A_TOKEN", "pasted-token\n")

    agent = local_target(Workspace(project), "a").agent

    assert (agent.url, agent.system_prompt) == ("http://localhost:81", "Write ${name}.")
    assert agent.headers == {"Authorization": "Bearer pasted-token"}


def test_an_agents_own_limits_win_over_the_projects(project):
    (project / "greenroom.yaml").write_text(
        "agents:\n  a: {url: x, limits: {mock_rounds: 5}}\nlimits: {mock_rounds: 1, idle_timeout_s: 2}\n"
    )
    (project / "inner").mkdir()

    limits = local_target(Workspace(project / "inner"), "a").agent.limits

    assert (limits.mock_rounds, limits.idle_timeout_s, limits.turn_timeout_s) == (5, 2, 3600)


@pytest.mark.parametrize(
    ("text", "url", "python"),
    [
        ("localhost:8000", "http://localhost:8000", None),
        ("agent:8000/v1", "http://agent:8000/v1", None),
        ("api.example.com/v1", "https://api.example.com/v1", None),
        ("my.agent:respond", None, "my.agent:respond"),
        ("C:\\agents\\bot.py:respond", None, "C:\\agents\\bot.py:respond"),
    ],
)
def test_a_target_is_an_address_or_a_callable(text, url, python, project):
    agent = local_target(Workspace(project), text).agent

    assert (agent.url, agent.python) == (url, python)


@given(
    st.lists(
        st.sampled_from([*"a:-[]{},&*!|>'\"#?%@\t\n\0 ", "<<", "---", "  ", ": ", "&a ", "*a", "!!x "]), max_size=30
    )
)
def test_no_text_crashes_the_reader(pieces):
    try:
        document = yamlfile.parse("".join(pieces), "f.yaml")
    except InputError as error:
        assert str(error).startswith("f.yaml:")
    else:
        assert isinstance(document.data, dict | list | str | None)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("agents:\n  a: &usual {url: x}\n  b: *usual\n", "would reach other settings"),
        ("agents:\n  a: &usual {url: x}\n  b: {<<: *usual, user: b}\n", "would reach other settings"),
        ("agents:\n  a: {url: x, user: 2026-13-45}\n", "cannot be changed in place"),
    ],
)
def test_an_edit_that_would_change_more_than_it_says_is_refused(text, complaint, project):
    (project / "greenroom.yaml").write_text(text)

    with pytest.raises(InputError, match=complaint):
        edit_config(Workspace(project).config, ("agents", "a"), {"model": "m"})

    assert (project / "greenroom.yaml").read_text() == text


def test_curly_quotes_are_text_in_prose_and_a_mistake_in_a_check_that_they_would_disarm():
    assert yamlfile.parse("text: \u201cHi\u201d\nnot_contains: '\u201cHi\u201d'", "f").data == dict.fromkeys(
        ("text", "not_contains"), "\u201cHi\u201d"
    )
    for text in ("not_contains: [a, \u201csorry\u201d]", "- expect_no_tool_call: {name: \u2018rm\u2019}"):
        with pytest.raises(InputError, match="f:1: curly quotes"):
            yamlfile.parse(text, "f")


@pytest.mark.parametrize("begin_saving", [Path.unlink, lambda path: path.write_text("")], ids=["rename", "truncate"])
def test_agents_outlast_the_moment_of_a_save_but_not_the_files_removal(begin_saving, project, monkeypatch):
    path = project / "greenroom.yaml"
    path.write_text("agents: {before: {url: localhost:8000}}")
    config = Workspace(project).config
    assert list(config.current().agents) == ["before"]

    begin_saving(path)
    with monkeypatch.context() as editor:
        editor.setattr(time, "sleep", lambda _: path.write_text("agents: {after: {url: localhost:8000}}"))
        assert list(config.current().agents) == ["after"]

    begin_saving(path)
    assert config.current().agents == {}
