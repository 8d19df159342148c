import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import eventually


@pytest.fixture
def callable_chat(chat, project):
    def start(source, **settings):
        (project / "bot.py").write_text(source)
        return chat(python="bot:respond", **settings)

    return start


def logs(turn):
    return [part.text for part in turn.parts if part.kind == "log"]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("def respond(message, history): return f'{message} after {len(history)}'", "Two after 2"),
        (
            "async def respond(question, conversation_history): return {'answer': conversation_history[:14] or 'Yes'}",
            "User: One\nBot:",
        ),
        ("def respond(prompt):\n    yield prompt\n    yield '!'", "Two!"),
        ("async def respond(message):\n    yield message\n    yield '?'", "Two?"),
        (
            "import asyncio\ndef respond(**given): return asyncio.run(asyncio.sleep(0, sorted(given)))",
            '["history","message"]',
        ),
    ],
)
async def test_a_callable_takes_the_shape_that_its_parameters_name(source, text, callable_chat):
    conversation = callable_chat(source)

    await conversation.say("One")

    assert (await conversation.say("Two")).text == text


async def test_workers_become_steps_and_prints_go_to_the_debug_log(callable_chat):
    turn = await callable_chat(
        "import os\ndef respond(message, on_worker):\n    print('hello', end='')\n"
        "    on_worker('search', {'hits': 2})\n"
        "    os.write(2, b'raw\\n')\n    on_worker({'type': 'rank', 'error': ValueError('empty')})\n    return 'Done'"
    ).say("Hi")

    assert (turn.text, logs(turn)) == ("Done", ["hello", "raw"])
    assert [(step.name, step.state, step.error) for step in turn.steps[1:]] == [
        ("search", {"hits": 2}, None),
        ("rank", None, "empty"),
    ]


async def test_the_process_is_kept_until_a_module_of_the_project_is_edited(callable_chat, project):
    (project / "words.py").write_text("WORD = 'a'")
    conversation = callable_chat(
        "import words\nseen = []\ndef respond(message):\n    seen.append(1)\n    return words.WORD * len(seen)"
    )
    before = [(await conversation.say("Hi")).text for _ in range(2)]

    (project / "words.py").write_text("WORD = 'b'")

    assert (before, (await conversation.say("Hi")).text) == (["a", "aa"], "b")


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("os._exit(3)", "exited with status 3"),
        ("time.sleep(600)", "limits.idle_timeout_s"),
    ],
)
@pytest.mark.slow
async def test_an_error_a_crash_or_a_hang_fails_only_its_turn(fault, words, callable_chat):
    source = f"import os, time\ndef respond(message):\n    yield str(os.getpid())\n    if message == 'bad': {fault}"
    conversation = callable_chat(source, limits={"idle_timeout_s": 4})

    failed, next_turn = await conversation.say("bad"), await conversation.say("good")

    assert (words in failed.error.message, next_turn.status) == (True, "completed")
    assert ('bot.py", line 4' in "".join(logs(failed))) == (fault != "os._exit(3)")
    # An exception leaves the process, and what it holds, as it was.
    assert eventually(lambda: Path(f"/proc/{failed.text}").exists() == (fault == "1 / 0"))


async def test_it_runs_in_the_projects_own_environment_without_greenrooms_token(callable_chat, project, monkeypatch):
    monkeypatch.setenv("GREENROOM_TOKEN", "private")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project / ".venv"], check=True)

    turn = await callable_chat(
        "import os, sys\ndef respond(message): return [sys.prefix, os.environ.get('GREENROOM_TOKEN')]"
    ).say("Hi")

    assert turn.text == f'["{project}{os.sep}.venv",null]'


def test_prints_do_not_reach_the_json_output(cli, project):
    (project / "bot.py").write_text("print('importing')\ndef respond(message): return 'Hi'")

    assert [turn["text"] for turn in cli.turns("bot.py:respond", "Hi")] == ["Hi"]
