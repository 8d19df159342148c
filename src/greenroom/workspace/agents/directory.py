"""One list of agents from all their sources, and changes to them."""

import logging
from contextlib import suppress
from dataclasses import replace

from sqlalchemy import Connection

from greenroom.core import addresses
from greenroom.core.agent import Agent, Target
from greenroom.core.errors import ConflictError, InputError, NotFoundError
from greenroom.core.json import jsontext
from greenroom.core.scope import LOCAL, Scope
from greenroom.core.secrets import credentials
from greenroom.core.secrets.redaction import MASK
from greenroom.core.values import JsonObject, new_id
from greenroom.project.dotenv_files import project_variables
from greenroom.project.variables import names_in
from greenroom.store import agents
from greenroom.store.accounts import secrets
from greenroom.store.agents import StoredAgent
from greenroom.workspace.agents import edits, file_secrets, masks, old_copies
from greenroom.workspace.agents.entries import DEMO, Entry, address_name, named_by, names_python, project_entries
from greenroom.workspace.agents.file_secrets import FileSecrets
from greenroom.workspace.agents.resolution import resolve, token_name, token_name_of
from greenroom.workspace.providers import SecretLookup
from greenroom.workspace.workspace import Workspace

log = logging.getLogger("greenroom")

_RESTORE_KEY = "restore GREENROOM_SECRET_KEY or the data folder's secret.key"


class SecretsWouldBeErasedError(InputError):
    """The change was not made, so that the user can be asked first."""


class Directory:
    """Entries hold stored secrets only as masks; `target` alone opens them."""

    def __init__(self, workspace: Workspace) -> None:
        """Brings what earlier versions stored up to date, so it is made outside any transaction."""
        self.workspace = workspace
        #: Callables named on this server's command line.
        self._launched: list[Entry] = []
        #: By agent, what became of the settings that an earlier version kept apart from the file.
        self.notices: dict[str, str] = {}
        self.move_old_copies()
        self._seal_stored_in_clear()

    def _seal_stored_in_clear(self) -> None:
        with self.workspace.database.reading() as connection:
            if not self._stored_in_clear(connection):
                return
        with self.workspace.database.writing() as connection:
            for scope, row in self._stored_in_clear(connection):
                self._store(connection, scope, replace(row, masked=self._open(row)))

    def _stored_in_clear(self, connection: Connection) -> list[tuple[Scope, StoredAgent]]:
        """The agents with a secret that the version which stored them did not know as one."""

        def shows_more(row: StoredAgent) -> bool:
            now = edits.masked(Agent.model_validate(row.masked))
            is_exposed = len(MASK.findall(jsontext.dumps(now))) > len(MASK.findall(jsontext.dumps(row.masked)))
            return is_exposed and not (row.sealed and masks.masked_places(self._open(row)))

        return [(scope, row) for scope, row in agents.of_every_team(connection) if shows_more(row)]

    def move_old_copies(self) -> None:
        """A copy that cannot be moved yet stays as it is, and the notice says why."""
        with self.workspace.database.reading() as connection:
            rows = [row for row in agents.visible(connection, LOCAL) if _is_old_copy(row)]
        if not rows or self.workspace.config.error():
            return
        in_file = {each.id for each in project_entries(self.workspace)}
        # Judged before the first move changes the file's time.
        for row, is_newer in [(row, self._is_newer_than_file(row)) for row in rows if row.id in in_file]:
            try:
                with self.workspace.database.writing() as connection:
                    # Another process may have moved it meanwhile.
                    if row in agents.visible(connection, LOCAL):
                        _check_none_lost(row.name, self._open(row))
                        self._move_old_copy(connection, row, is_newer)
            except InputError as error:
                self._tell(
                    row.name,
                    f'What the page had saved for "{row.name}" is not yet in {self.workspace.config.path.name}, '
                    f"and adds to what that file says. {error}",
                )

    def entries(self, connection: Connection, scope: Scope) -> list[Entry]:
        return self._entries(connection, scope, agents.visible(connection, scope))

    def _entries(self, connection: Connection, scope: Scope, rows: list[StoredAgent]) -> list[Entry]:
        stored = {row.id: row for row in rows}

        def shown(entry: Entry) -> Entry:
            if (row := stored.get(entry.id)) is None:
                return entry
            if not _is_old_copy(row):
                return _overlaid(entry, row.masked)
            merge = self._merge(connection, row, self._is_newer_than_file(row))
            return replace(entry, agent=Agent.model_validate(edits.masked(merge.agent)))

        *project, demo = map(shown, self._fixed(scope))
        return [*project, *(_entry(row) for row in rows if row.source != "overlay"), demo]

    def find(self, connection: Connection, scope: Scope, id_or_name: str) -> Entry:
        rows = agents.visible(connection, scope)
        # An agent of the database needs no look at the project's files.
        if row := next((row for row in rows if row.id == id_or_name and row.source != "overlay"), None):
            return _entry(row)
        entries = self._entries(connection, scope, rows)
        by_id = (each for each in entries if each.id == id_or_name)
        by_name = (each for each in entries if each.name == id_or_name and each.source != "address")
        if found := next(by_id, None) or next(by_name, None):
            return found
        raise NotFoundError("Agent not found" + ("" if scope.is_local else " or not accessible for current team"))

    def named_by(self, connection: Connection, scope: Scope, text: str) -> Entry:
        entries = self.entries(connection, scope)
        found = named_by(text, [each for each in entries if each.source != "address"])
        return (
            self._same_address(connection, scope, found.agent.url or "") or found
            if found.source == "address"
            else found
        )

    def launch(self, connection: Connection, scope: Scope, text: str) -> Entry:
        """Makes the TARGET of the command line an agent of this server."""
        found = self.named_by(connection, scope, text)
        if found.source in ("command_line", "discovered") and found.agent.python:
            self._launched.append(replace(found, agent=Agent(python=found.agent.python)))
        return self.add_address(connection, scope, text) if found.source == "address" else found

    def target(self, connection: Connection, scope: Scope, entry: Entry, overrides: JsonObject | None = None) -> Target:
        entry = self.unmasked(connection, scope, entry)
        target = resolve(self.workspace, scope, entry, self.stored_secrets(connection, scope), overrides)
        # A secret that was typed in the page is masked under its setting's name, whichever variable holds it.
        made_up = {value for value, name in target.secrets.items() if name.startswith(file_secrets.prefix(entry.name))}
        if not made_up:
            return target
        names = {value: name for value, name in credentials.secrets_of(target.agent).items() if value in made_up}
        return replace(target, secrets={**target.secrets, **names})

    def stored_secrets(self, connection: Connection, scope: Scope) -> SecretLookup:
        def look_up(name: str) -> str | None:
            sealed = secrets.get(connection, scope.team_id, name)
            try:
                return sealed and self.workspace.vault.unseal(sealed)
            except InputError:
                command = f", or with `greenroom secret set {name}`" if scope.is_local else ""
                raise InputError(
                    f'The stored secret "{name}" cannot be decrypted, because the key has changed. '
                    f"Enter it again in the page{command}, or {_RESTORE_KEY}."
                ) from None

        return look_up

    def add(self, connection: Connection, scope: Scope, name: str, agent: Agent) -> Entry:
        self._check_name(connection, scope, name)
        edits.check_from_http(scope, agent)
        return self._put(connection, scope, Entry(new_id(), name, "saved", agent))

    def add_address(self, connection: Connection, scope: Scope, text: str) -> Entry:
        """The same address gives the same agent again, with what was set on it. Python must be listed already."""
        if names_python(name := text.strip()):
            if listed := next((each for each in self.entries(connection, scope) if each.agent.python == name), None):
                return listed
            advice = f"To open Python that is not listed, run: greenroom {name}" if scope.is_local else "Give a URL."
            raise InputError(f'"{name}" is neither an address nor a listed agent. {advice}')
        agent = Agent(url=addresses.normalise(text))
        edits.check_from_http(scope, agent)
        url = agent.url or ""
        known = self._same_address(connection, scope, url)
        return known or self._put(connection, scope, Entry(new_id(), address_name(url), "address", agent))

    def change(
        self, connection: Connection, scope: Scope, agent_id: str, changes: JsonObject, keep_secrets: bool = False
    ) -> Entry:
        """Each field given replaces the old one, and None resets it. A name saves an address as an agent."""
        found = self.find(connection, scope, agent_id)
        row = _row(connection, scope, found.id)
        entry = self._opened(connection, found, row)
        changes = dict(changes)
        name = changes.pop("name", None)
        stored = secrets.names(connection, scope.team_id)
        only_stored = stored.keys() - self._variables_set()
        edit = edits.changed(scope, entry.agent, changes, lambda text: not only_stored.isdisjoint(names_in(text)))
        agent = edit.agent
        edits.check_from_http(scope, agent, entry.agent)
        before, after = (each.model_dump(exclude_defaults=True) for each in (entry.agent, agent))
        # Saving overwrites what a restored key could still open, so only a repair may do that.
        if row and len(masks.masked_places(after)) >= len(masks.masked_places(before)):
            _check_none_lost(entry.name, self._open(row))
        token = token_name_of(scope, entry)
        loses_token = token if token in stored and edits.moved(entry.agent, agent) else None
        if keep_secrets and (erased := [*edit.dropped, *filter(None, [loses_token])]):
            raise SecretsWouldBeErasedError(
                f"A secret is sent only to the address and runner that it was entered for. "
                f"This change erases {', '.join(erased)}."
            )
        if loses_token:
            secrets.remove(connection, scope.team_id, loses_token)
        if entry.source not in ("saved", "address"):
            if name not in (None, entry.name):
                raise InputError("This agent's name comes from the project's files. Rename it there.")
            self._change_fixed(connection, scope, replace(entry, agent=agent), row)
        elif name and (name != entry.name or entry.source == "address"):
            self._check_name(connection, scope, name)
            if token:
                secrets.rename(connection, scope.team_id, token, token_name(name))
            self._put(connection, scope, Entry(entry.id, name, "saved", agent))
        else:
            self._put(connection, scope, replace(entry, agent=agent))
        return self.find(connection, scope, entry.id)

    def remove(self, connection: Connection, scope: Scope, agent_id: str) -> None:
        """Needs no key. An agent that is discovered or built in stays, without what was set on it."""
        entry = self.find(connection, scope, agent_id)
        agents.remove(connection, scope, entry.id)
        if token := token_name_of(scope, entry):
            secrets.remove(connection, scope.team_id, token)
        if entry.source == "config":
            FileSecrets(self.workspace, connection, entry.name).remove_agent()
            self.notices.pop(entry.name, None)

    def _fixed(self, scope: Scope) -> list[Entry]:
        """The machine's files belong to no team."""
        found = [*self._launched, *project_entries(self.workspace)] if scope.is_local else []
        return [*{each.id: each for each in found}.values(), DEMO]

    def _open(self, row: StoredAgent) -> JsonObject:
        """Where the key is lost, the masks stay."""
        fields: JsonObject = row.masked
        with suppress(InputError):
            fields = jsontext.loads(self.workspace.vault.unseal(row.sealed)) if row.sealed else fields
        return fields

    def _opened(self, connection: Connection, entry: Entry, row: StoredAgent | None) -> Entry:
        if row and _is_old_copy(row):
            return replace(entry, agent=self._merge(connection, row, self._is_newer_than_file(row)).agent)
        return _overlaid(entry, self._open(row)) if row and row.sealed else entry

    def unmasked(self, connection: Connection, scope: Scope, entry: Entry) -> Entry:
        if not masks.has_mask(entry.agent.model_dump_json(exclude_defaults=True)):
            return entry
        entry = self._opened(connection, entry, row := _row(connection, scope, entry.id))
        if row:
            _check_none_lost(entry.name, entry.agent.model_dump(exclude_defaults=True))
        return entry

    def _same_address(self, connection: Connection, scope: Scope, url: str) -> Entry | None:
        for row in agents.visible(connection, scope):
            if row.source == "address" and row.name == address_name(url) and self._open(row).get("url") == url:
                return _entry(row)
        return None

    def _check_name(self, connection: Connection, scope: Scope, name: str) -> None:
        if not name.strip() or not name.isprintable() or len(name) > 200:
            raise InputError("Give the agent a name of up to 200 characters, on one line.")
        if any(each.name == name and each.source != "address" for each in self.entries(connection, scope)):
            raise ConflictError(f'An agent is already called "{name}". Choose another name.')

    def _change_fixed(self, connection: Connection, scope: Scope, entry: Entry, row: StoredAgent | None) -> None:
        if entry.source != "config":
            # It has no file of ours, so the database is the one home of what is set on it.
            base = next(each for each in self._fixed(scope) if each.id == entry.id).agent.model_dump()
            differing = {key: value for key, value in entry.agent.model_dump().items() if value != base[key]}
            self._store(connection, scope, StoredAgent(entry.id, entry.name, "overlay", differing, None))
        elif row:
            self._move_old_copy(connection, row, self._is_newer_than_file(row), entry.agent)
        else:
            FileSecrets(self.workspace, connection, entry.name).write(entry.agent)

    def _is_newer_than_file(self, row: StoredAgent) -> bool:
        return old_copies.is_older(self.workspace.config.path, row.created_at)

    def _merge(self, connection: Connection, row: StoredAgent, is_newer: bool) -> old_copies.Merge:
        available = {*secrets.names(connection, LOCAL.team_id), *self._variables_set()}
        in_file = self.workspace.config.current().agents[row.name]
        return old_copies.merged(in_file, self._open(row), is_newer, available)

    def _variables_set(self) -> set[str]:
        return {name for name, value in project_variables(self.workspace.folder).items() if value.strip()}

    def _move_old_copy(
        self, connection: Connection, row: StoredAgent, is_newer: bool, edited: Agent | None = None
    ) -> None:
        merge = self._merge(connection, row, is_newer)
        merge.agent = edited or merge.agent
        notice = old_copies.move_to_file(self.workspace, connection, row.name, merge, self._open(row), row.masked)
        agents.remove(connection, LOCAL, row.id)
        self._tell(row.name, notice)

    def _tell(self, agent_name: str, notice: str | None) -> None:
        if notice is None:
            self.notices.pop(agent_name, None)
        elif self.notices.get(agent_name) != notice:
            self.notices[agent_name] = notice
            log.warning(notice)

    def _put(self, connection: Connection, scope: Scope, entry: Entry) -> Entry:
        fields = entry.agent.model_dump(exclude_defaults=True)
        row = StoredAgent(entry.id, entry.name, "address" if entry.source == "address" else "saved", fields, None)
        return replace(entry, agent=Agent.model_validate(self._store(connection, scope, row)))

    def _store(self, connection: Connection, scope: Scope, row: StoredAgent) -> JsonObject:
        fields = row.masked
        masked = {**fields, **edits.masked(Agent.model_validate(fields))}
        sealed = self.workspace.vault.seal(jsontext.dumps(fields)) if masked != fields else None
        agents.put(connection, scope, replace(row, masked=masked, sealed=sealed))
        return masked


def _entry(row: StoredAgent) -> Entry:
    return Entry(row.id, row.name, "address" if row.source == "address" else "saved", Agent.model_validate(row.masked))


def _row(connection: Connection, scope: Scope, agent_id: str) -> StoredAgent | None:
    return next((row for row in agents.visible(connection, scope) if row.id == agent_id), None)


def _is_old_copy(row: StoredAgent) -> bool:
    return row.source == "overlay" and row.id.startswith("config-")


def _overlaid(entry: Entry, overlay: JsonObject) -> Entry:
    return replace(entry, agent=Agent.model_validate({**entry.agent.model_dump(exclude_defaults=True), **overlay}))


def _check_none_lost(agent_name: str, opened: JsonObject) -> None:
    if lost := masks.masked_places(opened):
        raise InputError(
            f'The secret of "{agent_name}" in {", ".join(lost)} cannot be decrypted, because the key has changed. '
            f"Type it over its mask in the agent's settings, or {_RESTORE_KEY}."
        )
