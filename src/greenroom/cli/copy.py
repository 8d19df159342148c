"""`greenroom copy`"""

import sys
from contextlib import closing, suppress
from dataclasses import replace

from sqlalchemy import Connection

from greenroom.cli.user import member_scope
from greenroom.core.agent import Agent
from greenroom.core.errors import InputError
from greenroom.core.json import jsontext
from greenroom.core.scope import LOCAL, Scope
from greenroom.core.values import Json, JsonObject
from greenroom.operations.tests.files import stored_table, suite_files, table_path
from greenroom.project import textfile
from greenroom.store import agents
from greenroom.store.copying import Copier
from greenroom.store.database import Database
from greenroom.store.testing import test_files, test_runs
from greenroom.store.vault import Vault
from greenroom.testing.format import table_files
from greenroom.testing.format.case import parse_without_table
from greenroom.testing.format.discovery import files_in, shown_path
from greenroom.workspace import sealed_state
from greenroom.workspace.agents import edits, file_secrets, masks
from greenroom.workspace.agents.directory import Directory
from greenroom.workspace.agents.entries import Entry, project_entries
from greenroom.workspace.agents.resolution import token_name
from greenroom.workspace.workspace import Workspace

_REPORTED = {
    "conversations": "conversations",
    "attachments": "files",
    "agents": "agents",
    "secrets": "secrets",
    "test_files": "tests",
    "test_runs": "reports",
}


def copy(*, team: str, user: str) -> None:
    """Copy this project's history, agents, tests and reports to a team server. The laptop's data stays as it is.

    GREENROOM_DATABASE_URL and GREENROOM_SECRET_KEY must be the server's.

    Parameters
    ----------
    team
        The team that gets the agents, tests and reports.
    user
        The member of that team who gets the conversations.
    """
    with closing(Workspace()) as workspace:
        if not workspace.database_url:
            raise InputError("Set GREENROOM_DATABASE_URL and GREENROOM_SECRET_KEY to the team server's.")
        if not (path := workspace.home / "greenroom.db").exists():
            raise InputError(f"There is nothing to copy in {workspace.home}. Run this in the project's folder.")
        directory = Directory(workspace)
        with closing(Database(path)) as laptop, laptop.reading() as source, workspace.database.writing() as target:
            move = _TeamImport(directory, target, member_scope(target, team, user))
            added = {"agents": move.add_project_agents(), "test_files": move.add_project_tests()}
            copier = Copier(source, target, move.scope, move.vaults, move.adapt)
            copier.copy()
    copier.copied.update(added)
    print(f"Copied to {team}:", ", ".join(f"{word} {copier.copied[table]:,}" for table, word in _REPORTED.items()))


class _TeamImport:
    """A team server's rules hold for what is copied as they do for what arrives over HTTP."""

    def __init__(self, directory: Directory, target: Connection, scope: Scope) -> None:
        self.scope = scope
        self._directory = directory
        self._workspace = workspace = directory.workspace
        self._target = target
        has_own_key = (workspace.home / "secret.key").exists()
        self._laptop_vault = Vault(lambda: workspace.kept_secret("secret.key")) if has_own_key else workspace.vault
        self._present = {each.name: each for each in agents.visible(target, scope) if each.source == "saved"}
        self._new_ids: dict[str, str] = {}
        self._wanted_secrets: set[str] = set()

    def add_project_agents(self) -> int:
        """Those of greenroom.yaml and of discovery become agents of the team."""
        entries = map(_without_typed_secrets, project_entries(self._workspace))
        welcome = [each for each in entries if self._admits(each.id, each.name, each.agent)]
        for entry in welcome:
            added = self._directory.add(self._target, self.scope, entry.name, entry.agent)
            self._new_ids[entry.id] = added.id
        return len(welcome)

    def add_project_tests(self) -> int:
        """One that needs the laptop says so when it is run, and can be corrected on the server."""
        folder, present = self._workspace.folder, test_files.paths(self._target, self.scope)
        new = {path: file for file in files_in(folder) if (path := shown_path(file, folder)) not in present}
        for path, file in new.items():
            test_files.replace(self._target, self.scope, path, None, text := textfile.read_text(file))
            with suppress(InputError):
                self._add_table(path, parse_without_table(text, path).settings.cases)
        return len(new)

    def _add_table(self, test: str, name: object) -> None:
        if isinstance(name, str) and name.lower().endswith(table_files.SUFFIXES):
            data = suite_files(self._workspace, LOCAL).table_bytes(test, name)
            test_files.replace(self._target, self.scope, table_path(test, name), None, stored_table(name, data))

    @property
    def vaults(self) -> tuple[Vault, Vault]:
        return self._laptop_vault, self._workspace.vault

    def adapt(self, table: str, row: JsonObject) -> JsonObject | None:
        if table == "secrets":
            # Any other would come to belong to a teammate's agent of that name, wherever that points.
            return row if row["name"] in self._wanted_secrets else None
        if table == "turn_recordings":  # They hold the laptop's secrets, and a team server runs no turn again.
            return None
        if table == "test_runs" and row["status"] == "running":
            return None
        if table == "test_runs" and (row["work"] or {}).get("tests"):
            with suppress(InputError):  # the laptop could not read it either
                work = test_runs.opened_work(row["work"], self._laptop_vault)
                row = {**row, "work": test_runs.sealed_work(work, self._workspace.vault)}
        if table == "agents":
            if row["source"] == "overlay":
                return None
            fields = jsontext.loads(self._laptop_vault.unseal(row["sealed"])) if row["sealed"] else row["masked"]
            return row if self._admits(row["id"], row["name"], Agent.model_validate(fields)) else None
        if table == "conversations":
            with suppress(InputError):  # an imported one, whose secret the laptop could not read either
                old, new = (self._laptop_vault, LOCAL), (self._workspace.vault, self.scope)
                row = {**row, "overrides": sealed_state.resealed(row["overrides"], old, new)}
        if row.get("agent_id") in self._new_ids:
            return {**row, "agent_id": self._new_ids[row["agent_id"]]}
        return row

    def _admits(self, agent_id: str, name: str, agent: Agent) -> bool:
        if namesake := self._present.get(name):
            self._new_ids[agent_id] = namesake.id
            print(f'The team already has an agent "{name}", which is kept.', file=sys.stderr)
            return False
        try:
            edits.check_from_http(self.scope, agent)
        except InputError as error:
            print(f'The agent "{name}" is left out. {error}', file=sys.stderr)
            return False
        self._wanted_secrets.add(token_name(name))
        return True


def _without_typed_secrets(entry: Entry) -> Entry:
    """A team server reads no variables. Those that the page wrote to the file do not keep the agent from going."""

    def kept(place: masks.Place, leaf: Json) -> Json:
        if place[-1] == "url" or "${" + file_secrets.prefix(entry.name) not in str(leaf):
            return leaf
        print(f'The secret of "{entry.name}" in {masks.spelled(place)} is left out. Enter it there.', file=sys.stderr)
        return masks.LEFT_OUT

    return replace(entry, agent=Agent.model_validate(masks.mapped(entry.agent.model_dump(exclude_defaults=True), kept)))
