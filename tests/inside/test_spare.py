"""A spare process loads an edited project only where a cold start would give the same."""

import os
import re
import shutil

import pytest

from tests.inside.fake_link import FakeLink
from tests.inside.hosting import INSIDE, Host, environment

BASE = """
import types
LEVEL, _mode, options, settings = "usual", "usual", {}, types.SimpleNamespace(colour="usual")
class Client:
    def kind(self): return "usual"
def configure(mode):
    global _mode
    _mode = mode
def mode(): return _mode
"""
READER = """
import os, base
from time import localtime
try:
    import plugin
except ImportError:
    pass
SEEN = [
    os.environ.get("MODE", "usual"), base.LEVEL, base.mode(), base.options.get("size", "usual"), base.settings.colour,
    base.Client().kind(), open("reader.txt").read(), "other" if os.path.exists("reader.ini") else "usual",
]
os.environ["SET_BY_READER"] = "1"
"""
BOT = """
import os, sys, time
early = "SET_BY_READER" in os.environ or "reader" in sys.modules
import base, sibling
{before}
{imports}
def respond(message):
    return str(["old", sibling.WORD, open("prompt.md").read(), early, os.environ["SET_BY_READER"], set(reader.SEEN)])
"""


def bot(before="", imports="import reader"):
    return BOT.format(before=before, imports=imports)


FILES = {
    "project/bot.py": bot(),
    "project/prompt.md": "old",
    "project/reader.txt": "usual",
    "editable/sibling.py": "WORD = 'old'",
    "site-packages/base.py": BASE,
    "site-packages/reader.py": READER,
}
#: What the project now does before its import, and a word of the reason for which the spare refuses.
STATEMENTS = {
    "os.environ['MODE'] = 'other'": "variables",
    "base.LEVEL = 'other'": "base.LEVEL",
    "base.configure('other')": "base._mode",
    "base.options['size'] = 'other'": "base.options",
    "base.settings.colour = 'other'": "base.colour",
    "base.Client.kind = lambda self: 'other'": "base.kind",
    "time.localtime = time.gmtime": "time.localtime",
    "sys.modules['plugin'] = os": "changes plugin",
    "sys.path.insert(0, 'vendor')": "path",
    "os.chdir('..')": "folder",
    "import logging; logging.getLogger('reader').setLevel('DEBUG')": "loggers",
    "import logging; logging.root.setLevel('DEBUG')": "loggers",
    "import logging; logging.setLoggerClass(type('Own', (logging.Logger,), {}))": "class of loggers",
    "sys.meta_path.append(sys.meta_path[-1])": "hooks",
    "open('reader.txt', 'w').write('other')": "reader.txt",
}
EDITS = {
    "a library is upgraded": ("site-packages/reader.py", READER.replace("usual", "other"), "reader.py"),
    "an optional package is installed": ("site-packages/plugin.py", "", "site-packages"),
    "a module of the project hides a library": ("project/reader.py", "SEEN = []", "project/reader.py"),
    "the project gains a module that a library looks for": ("project/plugin.py", "", "plugin.py"),
    "a file that a library read is edited": ("project/reader.txt", "other", "reader.txt"),
    "a file that a library looked for is made": ("project/reader.ini", "", "reader.ini"),
    "an imported module of the project patches": ("editable/sibling.py", "import base; base.LEVEL = 1", "base.LEVEL"),
    "an import moves into a function": ("project/bot.py", bot(imports="def later(): import reader"), "no longer"),
    "the imports change places": ("project/bot.py", "import reader\n" + bot(), "earlier"),
}


class Project:
    def __init__(self, home, link):
        self.home, self.link = home, f"{link.url}/link"

    def write(self, files):
        """An edit keeps the file's time, as one within the same second may."""
        for name, text in files.items():
            path = self.home / name
            before = path.stat() if path.exists() else None
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
            if before:
                os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    def reset(self):
        for folder in self.home.iterdir():
            shutil.rmtree(folder)
        self.write(FILES)

    def host(self):
        path = os.pathsep.join(map(str, (INSIDE, self.home / "site-packages", self.home / "editable")))
        return Host(
            "bot:respond",
            self.home / "project",
            env=environment(PYTHONPATH=path, PYTHONDONTWRITEBYTECODE="1", GREENROOM_LINK=self.link),
        )

    def imports(self):
        with self.host() as cold:
            return cold.ask("load", note_imports=True).end["imports"]

    def after_edit(self, steps, files):
        """The spare's reply, or its reason for refusing."""
        with self.host() as spare:
            spare.ask("preload", steps=steps).until("preloaded")
            self.write(files)
            end = spare.ask("load", link=self.link).end
            return f"Refused: {end['reason']}" if end["kind"] == "stale" else spare.turn("Hi").of("piece")[0]["value"]


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    with FakeLink() as link:
        project = Project(tmp_path_factory.mktemp("spare"), link)
        project.reset()
        yield project, project.imports()


@pytest.fixture
def shop(planned):
    planned[0].reset()
    return planned[0]


@pytest.fixture
def steps(planned):
    return planned[1]


def test_edits_of_the_same_length_and_time_are_served_and_libraries_come_at_their_import(shop, steps):
    edits = {name: FILES[name].replace("old", "new") for name in ("project/prompt.md", "editable/sibling.py")}
    edits["project/bot.py"] = bot("import csv; base.UNREAD = 1").replace("old", "new")

    assert [step["modules"] for step in steps] == [["base"], ["reader"], []]
    assert shop.after_edit(steps, {**edits, "project/notes.py": ""}) == str(
        ["new", "new", "new", False, "1", {"usual"}]
    )


@pytest.mark.parametrize(("statement", "reason"), STATEMENTS.items())
def test_it_refuses_a_new_statement_that_an_import_would_feel(statement, reason, shop, steps):
    assert re.match(f"Refused: .*{reason}", shop.after_edit(steps, {"project/bot.py": bot(statement)}))


@pytest.mark.parametrize(("name", "text", "reason"), EDITS.values(), ids=EDITS)
def test_it_refuses_when(name, text, reason, shop, steps):
    assert re.match(f"Refused: .*{reason}", shop.after_edit(steps, {name: text}))


def test_a_variable_that_the_project_loads_as_before_is_set_for_the_library(shop):
    shop.write({"project/bot.py": bot("os.environ['MODE'] = open('mode').read()"), "project/mode": "loaded"})
    steps = shop.imports()

    assert "'loaded'" in shop.after_edit(steps, {})
    assert shop.after_edit(steps, {"project/mode": "edited"}).startswith("Refused: the variables")


def test_log_levels_are_set_in_the_order_of_a_cold_start(shop):
    before = "import logging; logging.getLogger('a').setLevel(10); logging.getLogger('b').setLevel(10)"
    plugin = "import logging; SEEN = logging.getLogger('b').level; logging.getLogger('a').setLevel(40)"
    after = "import reader, plugin\nreader.SEEN = [(plugin.SEEN, logging.getLogger('a').level)]"
    shop.write({"project/bot.py": bot(before, after), "site-packages/plugin.py": plugin})

    assert shop.after_edit(shop.imports(), {}).endswith("{(10, 40)}]")


def test_configuring_logging_does_not_silence_a_library_that_is_imported_after_it(shop):
    library = "import logging; SEEN = [logging.getLogger('reader')]"
    shop.write({"site-packages/reader.py": library})
    shop.write({"project/bot.py": bot("import logging.config; logging.config.dictConfig({'version': 1})")})

    assert re.match("Refused: .*loggers", shop.after_edit(shop.imports(), {}))


@pytest.mark.parametrize("plugin", ["project/plugin.py", "site-packages/plugin.py"])
def test_a_library_that_runs_the_projects_code_or_sets_up_logging_is_not_imported_ahead(plugin, shop, steps):
    shop.write({plugin: "import logging; logging.basicConfig(); open('ran', 'w').close()"})

    assert shop.after_edit(steps, {}).startswith("Refused: a library imports")
    assert (shop.home / "project/ran").exists() == plugin.startswith("site")


def test_what_a_function_of_the_project_imports_is_left_to_it(shop):
    shop.write({"project/bot.py": "def respond(message):\n    import reader\n    return 'Done'"})

    with shop.host() as cold:
        cold.ask("load", note_imports=True).until()
        assert not {"reader", "base"} & set(cold.turn("Hi").end["imported"])
