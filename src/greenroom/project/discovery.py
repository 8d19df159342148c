"""Finds the agents of a project from its framework's own files."""

from pathlib import Path

from greenroom.core.agent import Agent


def discover(folder: Path) -> dict[str, Agent]:
    """By name, the likeliest first."""
    return {}
