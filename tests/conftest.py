"""Every module of `tests/support` is a plugin, so its fixtures are available everywhere."""

from pathlib import Path

import pytest

pytest_plugins = [f"tests.support.{path.stem}" for path in sorted(Path(__file__).with_name("support").glob("*.py"))]
pytest.register_assert_rewrite(*pytest_plugins)
