"""The command line under a cap on memory."""

import os
import subprocess
import sys

import pytest

from tests.support.processes import Cli

CAP_BYTES = 400_000_000
_CAPPED = (
    f"import resource, runpy; resource.setrlimit(resource.RLIMIT_DATA, ({CAP_BYTES},) * 2);"
    "runpy.run_module('greenroom', run_name='__main__')"
)


class CappedCli(Cli):
    def __call__(self, *arguments, env=None):
        command = [sys.executable, "-c", _CAPPED, *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.folder, env={**os.environ, **(env or {})}, capture_output=True, encoding="utf-8"
        )


@pytest.fixture
def capped_cli(project):
    return CappedCli(project)
