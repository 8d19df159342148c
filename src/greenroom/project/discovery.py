"""Finds the agents of a project from its framework's own files, and in its Python source."""

import os
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from greenroom.core.agent import Agent
from greenroom.core.errors import InputError
from greenroom.core.json import jsontext
from greenroom.core.values import Json
from greenroom.project import textfile

if TYPE_CHECKING:
    from greenroom.project.source_search import SourceSearch

_WRANGLER_FILES = ("wrangler.jsonc", "wrangler.json", "wrangler.toml")
#: The variable that moves each framework's server, and the port that it has by default.
SERVER_PORTS = {"langgraph": ("GREENROOM_LANGGRAPH_PORT", "2024"), "adk": ("GREENROOM_ADK_PORT", "8000")}
_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*.*?(?:\*/|\Z)", re.S)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")


def discover(folder: Path) -> dict[str, Agent]:
    """By name, the likeliest first. Raises InputError for a file that is there but cannot be read."""
    return dict(_cloudflare(folder)) or dict(_langgraph(folder)) or dict(_adk(folder))


class Discovery:
    """Looks at the files on each use, and keeps the last agents that it could read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._last_good: dict[str, Agent] = {}

    @cached_property
    def sources(self) -> "SourceSearch":
        from greenroom.project.source_search import SourceSearch

        return SourceSearch(self._folder)

    def current(self) -> tuple[dict[str, Agent], str | None]:
        """The agents, and what is wrong with their file."""
        try:
            self._last_good = discover(self._folder)
        except InputError as error:
            return self._last_good, str(error)
        return self._last_good, None

    def in_source(self) -> list[str]:
        """As `module:name`, without those of a file that the framework's own files name."""
        named = {(self.object_of(agent) or "").partition(":")[0] for agent in self._last_good.values()}
        return [found.target for found in self.sources.current().agents if found.path not in named]

    def object_of(self, agent: Agent) -> str | None:
        """What the server of a LangGraph or ADK agent would import, if that is Python in this project."""
        known = self._last_good.get(app := agent.app or "")
        if known is None or known.protocol != agent.protocol:
            return None
        if known.protocol == "adk":
            places = [f"{app}/agent.py", *["agent.py"] * (app == self._folder.name)]
            return next((place for place in places if (self._folder / place).is_file()), None)
        try:
            graph = _at(_read(self._folder / "langgraph.json"), "graphs", app)
        except InputError:
            return None
        place, _, name = str(_at(graph, "path") or graph).rpartition(":")
        if place.endswith(".py"):
            return f"{posixpath.normpath(place)}:{name}" if (self._folder / place).is_file() else None
        files = (self._folder / top / f"{place.replace('.', '/')}.py" for top in (".", "src"))
        return f"{place}:{name}" if any(map(Path.is_file, files)) else None


def kebab_case(name: str) -> str:
    """As Cloudflare's router does it."""
    if name != name.upper():
        name = re.sub("[A-Z]", r"-\g<0>", name).removeprefix("-")
    return name.lower().replace("_", "-").removesuffix("-")


def _cloudflare(folder: Path) -> Iterator[tuple[str, Agent]]:
    path = next((folder / name for name in _WRANGLER_FILES if (folder / name).is_file()), None)
    config = _read(path) if path else None
    port = str(_at(config, "dev", "port")).strip().removesuffix(".0")
    scheme = "https" if _at(config, "dev", "local_protocol") == "https" else "http"
    bindings = _at(config, "durable_objects", "bindings")
    for binding in bindings if isinstance(bindings, list) else []:
        if name := kebab_case(str(_at(binding, "name") or _at(binding, "class_name") or "").strip()):
            url = f"{scheme}://localhost:{port if _is_port(port) else 8787}/agents/{name}"
            yield name, Agent(url=url, protocol="cloudflare")


def _is_port(text: str) -> bool:
    return bool(re.fullmatch("[0-9]{1,5}", text)) and 0 < int(text) < 2**16


def _server_url(protocol: str) -> str:
    variable, default = SERVER_PORTS[protocol]
    if not _is_port(port := os.environ.get(variable) or default):
        raise InputError(f'{variable} is "{port}", which is no port. Set it to a number such as {default}.')
    return f"http://localhost:{port}"


def _langgraph(folder: Path) -> Iterator[tuple[str, Agent]]:
    path = folder / "langgraph.json"
    graphs = _at(_read(path), "graphs") if path.is_file() else {}
    if not isinstance(graphs, dict):
        raise InputError(f'{path.name} has no "graphs" object. Correct it, or paste the agent\'s address.')
    for name in graphs:
        yield name, Agent(url=_server_url("langgraph"), protocol="langgraph", app=name)


def _adk(folder: Path) -> Iterator[tuple[str, Agent]]:
    """In an app's own folder, or in the folder of apps."""
    for place in (
        folder,
        *sorted({path.parent for pattern in ("*/agent.py", "*/root_agent.yaml") for path in folder.glob(pattern)}),
    ):
        code = place / "agent.py"
        if (place / "root_agent.yaml").is_file() or (code.is_file() and "root_agent" in textfile.read_text(code)):
            yield place.name, Agent(url=_server_url("adk"), protocol="adk", app=place.name)


def _at(value: Json, *keys: str) -> Json:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _read(path: Path) -> Json:
    text = textfile.read_text(path)
    try:
        if path.suffix == ".toml":
            import tomllib

            return tomllib.loads(text)
        # Line breaks stay, so that an error names the right line.
        text = _COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text)
        return jsontext.clean(jsontext.loads(_TRAILING_COMMA.sub(lambda match: match[1] or "", text)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} cannot be read: {error}. Correct it, or paste the agent's address.") from None
