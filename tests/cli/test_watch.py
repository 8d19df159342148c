"""`greenroom test --watch`."""

import asyncio
import json
import signal
import subprocess

import pytest

from greenroom.testing.run.saves import Saves
from tests.support.processes import GREENROOM

AGENT = "import os, heavy\n\ndef reply(message):\n    return f'{} from {{os.getpid()}}'\n"


def expecting(word):
    return f"agent: bot:reply\nsteps:\n  - send_user_message: hi\n  - expect_text: {{contains: {word}}}\n"


@pytest.mark.slow
def test_a_save_runs_what_failed_first_and_never_old_code(write, project, library):
    write("bot.py", AGENT.format("old"))
    write("a.greenroom.yaml", expecting("from"))
    write("b.greenroom.yaml", expecting("newer"))
    command = [*GREENROOM, "test", "--watch", "--json", "--jobs", "1", "--csv", "results.csv"]
    with subprocess.Popen(command, cwd=project, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as watching:

        def next_run():
            cases = json.loads(watching.stdout.readline())["cases"]
            assert any(line.startswith("Waiting") for line in watching.stderr)
            return [(case["path"][0], case["status"]) for case in cases], cases[0]["reply"]

        try:
            first, reply = next_run()
            assert first == [("a", "passed"), ("b", "failed")]
            write("c.greenroom.yaml", expecting("from"))
            assert next_run() == ([("b", "failed"), ("a", "passed"), ("c", "passed")], reply)
            write("bot.py", "def reply(:")
            assert {status for _, status in next_run()[0]} == {"error"}
            spare = library.waiting()
            write("bot.py", AGENT.format("newer"))
            last, reply = next_run()
            assert ({status for _, status in last}, reply) == ({"passed"}, f"newer from {spare}")
        finally:
            watching.send_signal(signal.SIGTERM)
    assert watching.returncode == 143


@pytest.mark.slow
def test_what_a_run_writes_sets_off_no_other(tmp_path):
    async def watch():
        (tmp_path / "memory.json").write_text("")
        saves = Saves([tmp_path], [tmp_path / "results.csv"])
        (tmp_path / "memory.json").write_text("It may be a prompt that was saved during the run.")
        assert not await saves.wait()

        for name in ("memory.json", "output-2.json"):
            (tmp_path / name).write_text("The agent's own.")
        waiting = asyncio.create_task(saves.wait())
        await asyncio.sleep(0.3)
        for name in ("results.csv", "a.recording.json", "a.verdicts.json", "agent.log", ".#bot.py"):
            (tmp_path / name).write_text("written")
        assert not (await asyncio.wait([waiting], timeout=1))[0]
        (tmp_path / ".env").write_text("MODEL=other")
        assert not await waiting

    asyncio.run(asyncio.wait_for(watch(), 30))
