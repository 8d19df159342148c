"""Tells a replay whether an MCP server that is part of the project has been edited since it was recorded."""

import hashlib
from itertools import pairwise
from pathlib import Path

from greenroom.core.tools import McpServer
from greenroom.processes.edits import CODE


def source_digest(server: McpServer, folder: str | None) -> str | None:
    """Of the project's source files that its command names, and of the package after `-m`. None if there are none."""
    if not (server.command and folder):
        return None
    root = Path(folder).resolve()
    paths = [root / word for word in (server.command, *server.args) if word.endswith(CODE)]
    for package in (name.partition(".")[0] for flag, name in pairwise(server.args) if flag == "-m"):
        for home in (root, root / "src"):
            paths += [home / f"{package}.py", *sorted((home / package).rglob("*.py"))]
    own = [path for path in paths if path.is_file() and root in path.resolve().parents]
    # Git may change line ends.
    lines = (line for path in own for line in path.read_bytes().splitlines())
    return hashlib.sha256(b"\n".join(lines)).hexdigest()[:16] if own else None
