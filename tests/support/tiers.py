"""`--fast` runs the tier for the inner loop. A test belongs to it unless its fixtures or its marks make it costly."""

import gc
from pathlib import Path

import pytest

#: Each starts a program for one test: Greenroom itself, a framework, PostgreSQL, a browser or the reader of scans.
COSTLY_FIXTURES = {
    "background",
    "browser",
    "capped_server",
    "cli",
    "languages",
    "postgres",
    "real_agent",
    "shared_server",
    "start_server",
}
COSTLY_MARKS = {"own_process", "slow"}
#: The tests in these run an agent's process, and get the mark `slow`. The fast tier does not even import them.
SLOW_FOLDERS = {Path(__file__).parents[1] / name for name in ("assistant", "inside", "started")}


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="run only the fast tier")


def pytest_ignore_collect(collection_path, config):
    return True if config.getoption("fast") and collection_path in SLOW_FOLDERS else None


def is_fast(test):
    marks = {mark.name for mark in test.iter_markers()}
    return "main_story" in marks or (COSTLY_MARKS.isdisjoint(marks) and COSTLY_FIXTURES.isdisjoint(test.fixturenames))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for test in items:
        if test.path.parent in SLOW_FOLDERS:
            test.add_marker(pytest.mark.slow)
    if config.getoption("fast"):
        config.hook.pytest_deselected(items=[test for test in items if not is_fast(test)])
        items[:] = filter(is_fast, items)


def pytest_collection_finish():
    """What has been imported stays to the end, so no collection of garbage needs to walk it."""
    gc.freeze()
