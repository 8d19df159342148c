"""Small installed packages that tell which processes have imported them."""

import subprocess

import pytest

from tests.support.processes import eventually


class Library:
    def __init__(self, folder):
        self._folder = folder
        #: The processes that are known to be no spare any more.
        self.used = set()

    def add(self, name, source=""):
        log = self._folder.with_name(f"{name}.log")
        log.touch()
        noting = f"import os\nwith open({str(log)!r}, 'a') as log: print(os.getpid(), file=log)\n"
        (self._folder / f"{name}.py").write_text(noting + source)

    def importers(self, name="heavy"):
        return [int(pid) for pid in self._folder.with_name(f"{name}.log").read_text().split()]

    def waiting(self, name="heavy"):
        """The spare, once it has begun that import."""
        return eventually(lambda: [pid for pid in self.importers(name) if pid not in self.used and is_running(pid)])[-1]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


@pytest.fixture
def library(tmp_path, monkeypatch):
    """With `heavy`, which reads MODE when it is imported."""
    (folder := tmp_path / "site-packages").mkdir()
    monkeypatch.setenv("PYTHONPATH", str(folder), prepend=":")
    found = Library(folder)
    found.add("heavy", "MODE = os.environ.get('MODE', 'usual')")
    return found
