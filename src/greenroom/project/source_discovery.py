"""Lists the agents in a folder's Python source. Nothing is imported or run."""

import keyword
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Literal

from greenroom.project.source_outline import CALL, Chain, Import, Outline, outline_of

MAX_FILE_BYTES = 500_000
_MAX_STEPS = 200
_NOTHING = Outline()

_SKIPPED_FOLDERS = {"__pycache__", "node_modules", "site-packages", "build", "dist", "test", "tests"}
_TEST_FILE = re.compile(r"test_.*|.*_test\.py|conftest\.py")
_WORTH_PARSING = re.compile(rb"agent|graph|respond|workflow|swarm|team|import \*", re.I)

# What makes an agent in each framework, matched against a chain that starts outside the project.
_MAKERS = {
    "openai_agents": r"agents(\.\w+)*\.Agent\(\)(\.clone\(\))*",
    "pydantic_ai": r"pydantic_ai(\.\w+)*\.Agent\(\)",
    "langchain": r"(langchain|langgraph\w*|deepagents)(\.\w+)*\.(create_(react_|deep_)?agent\(\)"
    r"|(StateGraph|MessageGraph|create_supervisor|create_swarm)\(\)(\.\w+\(\))*\.compile\(\))(\.with_config\(\))*",
    "adk": r"google\.adk(\.\w+)*\.((Llm|Base|Loop|Parallel|Sequential)?Agent|App|Workflow)\(\)(\.clone\(\))*",
    "agent_framework": r"agent_framework\w*(\.\w+)*\.(\w*Agent\(\)|\w+Client\(\)\.(as|create)_agent\(\)"
    r"|\w+Builder\(\)(\.\w+\(\))*\.build\(\)(\.as_agent\(\))?)",
    "strands": r"strands(\.\w+)*\.(Agent\(\)|Swarm\(\)|GraphBuilder\(\)(\.\w+\(\))*\.build\(\))",
    "agno": r"agno(\.\w+)*\.(Agent|Team|Workflow)\(\)",
}

# A module is its file's path inside the folder, without `.py`. A package's ends in `__init__`.
_Module = tuple[str, ...]
_Name = tuple[_Module, str]


@dataclass(frozen=True)
class SourceAgent:
    target: str
    """`module:name`, or `path/file.py:name` for a file that cannot be imported from the folder."""
    path: str
    line: int
    kind: Literal["object", "factory", "respond"]
    framework: str | None
    root: bool
    """False when another agent uses this one."""


@dataclass(frozen=True)
class SourceListing:
    agents: list[SourceAgent]
    """Root agents first, and then those nearest to the folder."""
    notes: list[str]
    """What could not be read."""
    is_whole: bool = True


class SourceDiscovery:
    """Looks at the folder on each use, and reads only the files that changed."""

    def __init__(self, folder: Path, most_entries: int = 50_000, most_bytes: int = 5_000_000) -> None:
        self._folder = folder
        self._most_entries = most_entries
        self._most_bytes = most_bytes
        self._files: dict[_Module, tuple[tuple[int, int], Outline | str | None]] = {}
        self._found: tuple[dict[_Module, Outline], list[SourceAgent]] = ({}, [])

    def current(self) -> SourceListing:
        known, files, notes, parsed = self._files, {}, [], 0
        is_whole = True
        for count, (parents, entry) in enumerate(_entries(self._folder, self._most_entries + 1)):
            if count == self._most_entries or parsed > self._most_bytes:
                is_whole = False
                notes.append(
                    f"This folder is too large to search, so the search stopped at {'/'.join((*parents, entry.name))}. "
                    "Start in the agent's own folder, or name the agent as path/file.py:name."
                )
                break
            if not entry.name.endswith(".py") or _TEST_FILE.fullmatch(entry.name) or not os.path.isfile(entry):  # noqa: PTH113
                continue
            module = (*parents, entry.name.removesuffix(".py"))
            try:
                status = entry.stat()
                version = (status.st_mtime_ns, status.st_size)
                unchanged = module in known and known[module][0] == version
                files[module] = known[module] if unchanged else (version, _read(Path(entry), status.st_size))
            except OSError as error:
                notes.append(f"{_path(module)} was not searched: {error.strerror}.")
                continue
            if isinstance(content := files[module][1], str):
                notes.append(f"{_path(module)} was not searched: {content}.")
            # A file that is only read costs about a fiftieth of one that is parsed.
            parsed += status.st_size // (1 if isinstance(content, Outline) else 50)
        self._files = files
        before, agents = self._found
        # An agent stays listed while its file has a mistake, so that opening it shows the mistake.
        outlines = {
            module: before.get(module, _NOTHING) if isinstance(found, str) else found or _NOTHING
            for module, (_, found) in files.items()
        }
        if outlines != before:
            agents = _Project(outlines).agents()
        self._found = outlines, agents
        return SourceListing(agents, notes, is_whole)


def _entries(folder: Path, most_in_one: int) -> Iterator[tuple[_Module, os.DirEntry[str]]]:
    """Breadth first, so that a search that is cut short has seen the nearest files."""
    places: list[_Module] = [()]
    for place in places:
        try:
            with os.scandir(folder.joinpath(*place)) as listing:
                entries = sorted(islice(listing, most_in_one), key=lambda entry: entry.name)
        except OSError:
            continue
        if place and any(entry.name in ("pyvenv.cfg", "conda-meta") for entry in entries):
            continue
        for entry in entries:
            if not entry.name.startswith("."):
                if entry.is_dir(follow_symlinks=False) and entry.name not in _SKIPPED_FOLDERS:
                    places.append((*place, entry.name))
                yield place, entry


def _read(path: Path, size: int) -> Outline | str | None:
    """The outline, why there is none, or None for a file that has nothing to do with agents."""
    if size > MAX_FILE_BYTES:
        return f"it is larger than {MAX_FILE_BYTES // 1000} kB"
    source = path.read_bytes()
    try:
        return outline_of(source) if _WORTH_PARSING.search(source) else None
    except (SyntaxError, ValueError) as error:
        return str(error).replace("<unknown>, ", "")
    except (RecursionError, MemoryError):
        return "its code is nested too deeply"


def _path(module: _Module) -> str:
    return "/".join(module) + ".py"


class _Project:
    """Follows names from file to file."""

    def __init__(self, outlines: dict[_Module, Outline]) -> None:
        self._outlines = outlines
        self._mentioned: dict[_Name, set[_Name]] = {}

    def agents(self) -> list[SourceAgent]:
        frameworks: dict[_Name, str] = {}
        responders: list[_Name] = []
        for module, outline in self._outlines.items():
            for name, definition in outline.definitions.items():
                chain = (name, CALL) if definition.is_factory else (name,)
                if name == "respond" and definition.is_function:
                    responders.append((module, name))
                elif not name.startswith("_") and (framework := self._framework(module, chain)):
                    frameworks[module, name] = framework
        roots = self._roots(list(frameworks))
        found = [self._agent(name, framework, name in roots) for name, framework in frameworks.items()]
        found += [self._agent(name, None, True) for name in responders]
        return sorted(found, key=lambda agent: (not agent.root, agent.path.count("/"), agent.path, agent.line))

    def _agent(self, where: _Name, framework: str | None, root: bool) -> SourceAgent:
        module, name = where
        definition = self._outlines[module].definitions[name]
        dotted = module[:-1] if module[-1] == "__init__" else module
        prefix = ".".join(dotted) if dotted and self._importable(module) else _path(module)
        kind: Literal["object", "factory"] = "factory" if definition.is_function else "object"
        return SourceAgent(
            f"{prefix}:{name}", _path(module), definition.line, kind if framework else "respond", framework, root
        )

    def _importable(self, module: _Module) -> bool:
        """Whether the file can be imported by name with only the folder on Python's path."""
        if not all(part.isidentifier() and not keyword.iskeyword(part) for part in module):
            return False
        absolute = [found.path for found in self._outlines[module].imports.values() if not found.level]
        return not any(self._file_under(module[:-1], path, only_below=True) for path in absolute)

    def _roots(self, agents: list[_Name]) -> set[_Name]:
        """Those that no other uses. Of agents that hand off to each other, it is the one that reaches most directly."""
        known = set(agents)
        direct = {agent: self._used_by(agent, known) for agent in agents}
        used = set().union(*direct.values())
        roots: set[_Name] = set()
        reached: set[_Name] = set()
        for agent in sorted(agents, key=lambda agent: (agent in used, -len(direct[agent]))):
            if agent not in reached:
                below = [agent]
                reached.add(agent)
                for user in below:
                    roots -= direct[user]
                    below += direct[user] - reached
                    reached |= direct[user]
                roots.add(agent)
        return roots

    def _used_by(self, agent: _Name, agents: set[_Name]) -> set[_Name]:
        """The agents that this one names, itself or through its tools and builders."""
        seen, waiting = {agent}, [agent]
        for name in waiting:
            if name not in self._mentioned:
                found = (self._locate(name[0], chain) for chain in self._outlines[name[0]].mentions.get(name[1], ()))
                self._mentioned[name] = {(module, chain[0]) for module, chain in found if module}
            waiting += self._mentioned[name] - seen - agents
            seen |= self._mentioned[name]
        return (seen & agents) - {agent} - self._originals_of(agent)

    def _originals_of(self, agent: _Name) -> set[_Name]:
        """Those that it is a clone of. A clone does not use its original, which may still be a root."""
        values = (self._locate(agent[0], value) for value in self._outlines[agent[0]].definitions[agent[1]].values)
        return {(module, chain[0]) for module, chain in values if module and chain[1:3] == ("clone", CALL)}

    def _framework(self, start: _Module, start_chain: Chain) -> str | None:
        waiting = [(start, start_chain)]
        for _ in range(_MAX_STEPS):
            if not waiting:
                break
            module, chain = self._locate(*waiting.pop(0))
            if module is None:
                written = ".".join(chain).replace(f".{CALL}", CALL)
                if found := next((name for name, maker in _MAKERS.items() if re.fullmatch(maker, written)), None):
                    return found
                continue
            definition = self._outlines[module].definitions[chain[0]]
            if not definition.is_function or chain[1:2] == (CALL,):
                rest = chain[2:] if definition.is_function else chain[1:]
                waiting += [(module, value + rest) for value in definition.values if value]
        return None

    def _locate(self, module: _Module, chain: Chain) -> tuple[_Module | None, Chain]:
        """The module that defines the start of the chain, and the chain from there. None for outside the project."""
        outside: Chain = ()
        for _ in range(_MAX_STEPS):
            outline = self._outlines[module]
            if chain and chain[0] in outline.definitions:
                return module, chain
            imported = self._import_of(module, chain[0]) if chain else None
            if imported is None:
                break
            path = imported.path + chain[1:]
            outside = () if imported.level else path
            if not (found := self._file(module, Import(imported.level, path))):
                break
            module, chain = found
        return None, outside

    def _import_of(self, module: _Module, name: str) -> Import | None:
        outline = self._outlines[module]
        if name in outline.imports:
            return outline.imports[name]
        from_outside = None
        for star in outline.star_imports:
            imported = Import(star.level, (*star.path, name))
            if not (found := self._file(module, imported)):
                from_outside = imported
            elif name in self._outlines[found[0]].definitions or name in self._outlines[found[0]].imports:
                return imported
        return from_outside

    def _file(self, importer: _Module, imported: Import) -> tuple[_Module, Chain] | None:
        if imported.level:
            return self._file_at(importer[: -imported.level], imported.path, 0, importer)
        return self._file_under(importer[:-1], imported.path, only_below=False)

    def _file_under(self, folder: _Module, path: Chain, only_below: bool) -> tuple[_Module, Chain] | None:
        """Any folder above the importing file may be on Python's path, unless it is a package."""
        for depth in range(len(folder) + 1):
            if depth and (*folder[:depth], "__init__") in self._outlines:
                continue
            if found := self._file_at(folder[:depth], path, 1, None):
                return None if only_below and not depth else found
        return None

    def _file_at(
        self, base: _Module, path: Chain, shortest: int, importer: _Module | None
    ) -> tuple[_Module, Chain] | None:
        for length in range(len(path), shortest - 1, -1):
            for module in (base + path[:length], (*base, *path[:length], "__init__")):
                if module in self._outlines and module != importer:
                    return module, path[length:]
        return None
