"""Copies a laptop's rows into a team on another database. It follows foreign keys, so it fits any new table."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from sqlalchemy import Connection, Table, insert, select

from greenroom.core.scope import LOCAL, Scope
from greenroom.core.values import JsonObject
from greenroom.store.pieces.rewriting import PACKED, repacked
from greenroom.store.pieces.texts import Packer, Unpacker
from greenroom.store.search import search_index
from greenroom.store.tables import all_tables
from greenroom.store.tables.chat import conversations, pieces
from greenroom.store.tables.search import index_entries
from greenroom.store.tables.teams import tool_tokens
from greenroom.store.vault import Vault

#: Given a table's name and a row, it returns the row to write, or None to leave it out with its child rows.
Adapt = Callable[[str, JsonObject], JsonObject | None]


class Copier:
    def __init__(
        self, source: Connection, target: Connection, scope: Scope, vaults: tuple[Vault, Vault], adapt: Adapt
    ) -> None:
        """`vaults` are the source's and the target's."""
        self._source = source
        self._target = target
        self._scope = scope
        self._old_vault, self._new_vault = vaults
        self._adapt = adapt
        # Pieces are made anew, so only those of the copied rows arrive, and sealed ones under the target's key.
        self._tables = [table for table in all_tables().sorted_tables if table not in (index_entries, pieces)]
        self.copied: Counter[str] = Counter()

    def copy(self) -> None:
        """What is there already is left as it is, so a second run adds only what is new."""
        for table in self._tables:
            # An OAuth client is registered for the laptop's address, so its tokens are of no use elsewhere.
            if "team_id" in table.c and not table.foreign_keys and table is not tool_tokens:
                for row in self._rows(table, {"team_id": LOCAL.team_id}):
                    key = {column.name: row[column.name] for column in table.primary_key}
                    if self._target.execute(select(*table.primary_key).filter_by(**key)).first() is None:
                        self._copy(table, row, row["id"] if table is conversations else "")

    def _copy(self, table: Table, found: JsonObject, conversation_id: str) -> None:
        if (row := self._adapt(table.name, found)) is None:
            return
        unpacker, packer = Unpacker(self._source, conversation_id), Packer()
        for column in (column for column in table.c if row[column.name]):
            old, new = (self._old_vault, self._new_vault) if column.name.startswith("sealed") else (None, None)
            if column in PACKED:
                row[column.name] = repacked(column, row[column.name], partial(unpacker.unpack, vault=old), packer, new)
            elif old and new:
                row[column.name] = new.seal(old.unseal(row[column.name]))
        packer.save(self._target, conversation_id)
        if table is conversations:
            row["index_entry"] = search_index.WAITING
        self._target.execute(insert(table), row)
        self.copied[table.name] += 1
        for child in self._tables:
            for key in child.foreign_key_constraints:
                if key.referred_table is table:
                    for inner in self._rows(child, {each.parent.name: row[each.column.name] for each in key.elements}):
                        self._copy(child, inner, conversation_id)

    def _rows(self, table: Table, where: JsonObject) -> Iterator[JsonObject]:
        """The laptop's rows, each with its new owner."""
        owner = {"team_id": self._scope.team_id, "user_id": self._scope.user_id}
        for row in self._source.execute(select(table).filter_by(**where)).mappings():
            yield dict(row) | {name: value for name, value in owner.items() if name in row}
