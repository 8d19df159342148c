"""Earlier versions kept what the page saved for an agent of greenroom.yaml in the database, where it hid the file.

Such a copy is moved into the file. Until the file can be written, the same merge is made on each use.
"""

import json
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import Connection

from greenroom.core.agent import Agent
from greenroom.core.json import jsontext
from greenroom.core.values import Json, JsonObject, seconds
from greenroom.project.variables import VARIABLE, names_in
from greenroom.workspace.agents import edits, masks
from greenroom.workspace.agents.file_secrets import FileSecrets
from greenroom.workspace.agents.masks import Place
from greenroom.workspace.workspace import Workspace

#: Of these a copy has only the keys that the page set. Of any other setting it has the whole.
_PARTIAL = (("headers",), ("params",))
#: A copy spells out the default of its day for each MCP server, which its user never chose.
_DEFAULT_TIMEOUT_THEN = 120


@dataclass
class Merge:
    agent: Agent
    #: What the copy has and the file overrules.
    set_aside: dict[Place, Json] = field(default_factory=dict)


def is_older(file: Path, saved_at: str) -> bool:
    """Whether the file is certain not to have been edited since the copy was made."""
    return file.exists() and file.stat().st_mtime <= seconds(saved_at)


def merged(in_file: Agent, copy: JsonObject, copy_is_newer: bool, variables_set: set[str]) -> Merge:
    """The copy adds what the file lacks. Where they differ the file wins, unless the copy is known to be newer."""
    set_aside: dict[Place, Json] = {}
    ours = in_file.model_dump(exclude_defaults=True)
    theirs = Agent.model_validate(copy).model_dump(exclude_defaults=True, exclude={"limits"})
    for name, server in theirs.get("mcp", {}).items():
        if server.get("timeout_s") == _DEFAULT_TIMEOUT_THEN != ours.get("mcp", {}).get(name, {}).get("timeout_s"):
            del server["timeout_s"]

    def overruled(place: Place, mine: Json, saved: Json) -> Json:
        set_aside[place] = saved
        return mine

    def merge(place: Place, mine: Json, saved: Json) -> Json:
        if mine == saved:
            return mine
        if isinstance(mine, dict) and isinstance(saved, dict):
            return merge_keys(place, mine, saved)
        if isinstance(mine, str) and (names := names_in(mine)) and not _is_address(place):
            # CI and teammates rely on the file's variable. Where it is unset, the copy has its value.
            before, *_, after = VARIABLE.split(mine)
            fills = len(names) == 1 and isinstance(saved, str) and saved.startswith(before) and saved.endswith(after)
            is_secret = saved not in shown
            return saved if fills and is_secret and names[0] not in variables_set else overruled(place, mine, saved)
        return saved if copy_is_newer else overruled(place, mine, saved)

    def merge_keys(place: Place, mine: JsonObject, saved: JsonObject) -> JsonObject:
        is_server = len(place) == 2 and place[0] == "mcp"
        # Whichever is newer, no tool may start to run unasked.
        asks = {"approve": True} if is_server and (mine.get("approve") or saved.get("approve")) else {}
        # The page could change nothing else about a program, and a secret does not follow a server that moved.
        if is_server and ("command" in mine or (not copy_is_newer and _has_moved(mine, saved))):
            if {**mine, **asks} != {**saved, **asks}:
                set_aside[place] = saved
            return {**mine, **asks}
        if place[-1:] == ("headers",):
            spelling = {name.lower(): name for name in mine}
            saved = {spelling.get(name.lower(), name): value for name, value in saved.items()}
        keeps_rest = not copy_is_newer or not place or place in _PARTIAL
        result = {key: value for key, value in mine.items() if keeps_rest or key in saved}
        for key, value in saved.items():
            if key in mine:
                result[key] = merge((*place, key), mine[key], value)
            elif place == ("mcp",) and value.get("command"):
                # The page cannot add a program, so the file had this one and has dropped it.
                set_aside[(*place, key)] = value
            else:
                result[key] = value
        return {**result, **asks}

    shown = [leaf for _, leaf in masks.leaves(edits.masked(Agent.model_validate(copy)))]
    if "url" in theirs and not copy_is_newer and _has_moved(ours, theirs):
        set_aside |= {(key,): theirs.pop(key) for key in list(theirs) if key != "mcp"}
    fields = merge_keys((), {"mcp": {}, **ours}, theirs)
    return Merge(Agent.model_validate(fields), set_aside)


def move_to_file(
    workspace: Workspace, connection: Connection, name: str, merge: Merge, copy: JsonObject, masked_copy: JsonObject
) -> str | None:
    """Writes the merge, with what was set aside as a comment. Returns what to tell the user."""
    values = dict(masks.leaves(copy))
    masked_forms: dict[str, str] = {}
    # What was hidden then stays out of the file, and so does what counts as a secret now.
    for shown in (masked_copy, edits.masked(Agent.model_validate(copy))):
        hidden = ((values[at], leaf) for at, leaf in masks.leaves(shown) if masks.has_mask(leaf) and at in values)
        masked_forms |= {jsontext.dumps(value): leaf for value, leaf in hidden}
    file = FileSecrets(workspace, connection, name, masked_forms)
    set_aside = {place: file.unused(place, value) for place, value in merge.set_aside.items()}
    changed = file.write(merge.agent, _comment(name, set_aside) if set_aside else "")
    if not (changed or set_aside):
        return None
    file_name = workspace.config.path.name
    sentences = [f'What the page had saved for "{name}" is now in {file_name}, with its secrets as ${{...}}.']
    if changed:
        sentences.append(f"Check {', '.join(changed)} before you commit it.")
    if set_aside:
        places = ", ".join(map(masks.spelled, set_aside))
        sentences.append(f"For {places} the file said otherwise and wins: the saved value is in a comment at its end.")
    return " ".join(sentences)


def _is_address(place: Place) -> bool:
    return place == ("url",) or (place[0] == "mcp" and place[2:] == ("url",))


def _has_moved(mine: JsonObject, saved: JsonObject) -> bool:
    return edits.origin(mine.get("url")) != edits.origin(saved.get("url"))


def _comment(name: str, set_aside: dict[Place, Json]) -> str:
    heading = (
        f"# Saved in the page for {json.dumps(name)} by an earlier Greenroom. Not in use: this file says otherwise."
    )
    lines = (f"#   {json.dumps(masks.spelled(place))}: {json.dumps(value)}" for place, value in set_aside.items())
    return "\n".join([heading, *lines])
