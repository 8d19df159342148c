"""An edit is answered by a spare process, through the server as the page uses it."""

import os
import signal
import threading
import time

import pytest

from tests.support.fake_agent import says
from tests.support.libraries import is_running
from tests.support.processes import eventually

BOT = """
import os
{before}
import heavy
def respond(message): return f"{word} {{heavy.MODE}} {{os.getpid()}}"
def other(message): return f"other {{heavy.MODE}} {{os.getpid()}}"
"""


def end(pid):
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not is_running(pid))


@pytest.fixture
def edit(write):
    def save(word, before=""):
        write("bot.py", BOT.format(word=word, before=before))

    save("first")
    write("greenroom.yaml", "agents: {bot: {python: 'bot:respond'}}")
    return save


def test_each_edit_is_answered_by_a_spare_unless_a_setting_has_changed(edit, library, project, write, start_server):
    server = start_server()
    conversation = server.conversation("bot")

    def answer(change):
        """The reply, and whether the process that waited has given it."""
        spare = library.waiting()
        change()
        *words, pid = server.say(conversation, "Hi")["text"].split()
        library.used.add(int(pid))
        return " ".join(words), int(pid) == spare

    library.used.add(int(server.say(conversation, "Hi")["text"].split()[-1]))
    assert answer(lambda: (end(library.waiting()), edit("afresh"))) == ("afresh usual", False)
    assert answer(lambda: edit("again")) == ("again usual", True)
    assert answer(lambda: write(".env", "MODE=filed")) == ("again filed", False)
    assert answer(lambda: edit("third", "os.environ['MODE'] = 'coded'")) == ("third coded", False)
    assert answer(lambda: write("greenroom.yaml", "agents: {bot: {python: 'bot:other'}}")) == ("other coded", False)

    write("greenroom.yaml", "agents: {bot: {python: 'bot:respond'}}")
    for word in ("quick", "later"):
        edit(word, "os.environ['MODE'] = 'coded'")
        assert server.say(conversation, "Hi")["text"].startswith(f"{word} coded")

    library.used.update(library.importers())
    spare = library.waiting()
    os.kill(server.process.pid, signal.SIGKILL)
    assert eventually(lambda: not any(map(is_running, {spare, *library.importers()})))


def test_an_import_that_no_spare_can_serve_is_soon_left_to_the_load(edit, library, project, start_server):
    before = "import early; os.environ['MODE'] = os.urandom(4).hex(); open('begun', 'a').write('.')"
    library.add("early")
    server, begun = start_server(), []
    conversation = server.conversation("bot")

    for word in ("one", "two", "three", "four"):
        edit(word, before)
        pid = int(server.say(conversation, "Hi")["text"].split()[-1])
        begun.append(len((project / "begun").read_text()))
        library.used.add(pid)
        # It has begun its last import.
        spare = library.waiting("heavy" if len(begun) < 3 else "early")
        library.used.add(spare)

    assert begun == [1, 3, 5, 6]


def test_a_spare_waits_while_any_reply_is_awaited_and_send_starts_none(edit, library, fake_agent, cli, start_server):
    library.add("gate", "import os, time\nwhile os.path.exists('closed'): time.sleep(0.01)\nimport heavy")
    edit("first", "import gate")
    assert len(cli.turns("bot", "Hi", "Hi")) == 2
    assert len(library.importers("gate")) == 1

    server, reply = start_server(), threading.Event()
    slow = server.conversation(server.add_agent("slow", url=fake_agent(says("So", reply)).url, model="m"))
    server.say(server.conversation("bot"), "Hi")
    (closed := cli.folder / "closed").touch()
    library.used.update(library.importers("gate")[:2])
    spare = library.waiting("gate")
    turn = server.say(slow, "Hi", wait=False)
    eventually(lambda: server.get(f"/turns/{turn['id']}")["text"])
    closed.unlink()
    time.sleep(0.3)
    assert spare not in library.importers()

    reply.set()
    assert eventually(lambda: spare in library.importers())
