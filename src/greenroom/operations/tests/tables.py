"""Showing, uploading and saving a test's table."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import PurePosixPath

from greenroom.core.errors import InputError
from greenroom.core.json import jsontext
from greenroom.core.scope import Scope
from greenroom.core.values import Json
from greenroom.operations.group import OperationGroup
from greenroom.operations.tests.files import SuiteFiles, revision, suite_files, table_path
from greenroom.operations.tests.saved import SavedTests
from greenroom.operations.tests.values import Draft, TableCells, TableToSave, TableView, TestText
from greenroom.testing.authoring import tabulating
from greenroom.testing.authoring.editing import edited, outline_of
from greenroom.testing.format import table_files
from greenroom.testing.format.case import Case, stem, table_of
from greenroom.testing.format.table import Table, column_key, from_records

#: YAML is slow to read, so a longer list moves to a file.
_MOST_INLINE_ROWS = 200


@dataclass
class SavedTables(OperationGroup):
    tests: SavedTests

    async def view(self, scope: Scope, test: Draft) -> TableView:
        case = await self.tests.without_table(scope, test.path, test.text)
        return await asyncio.to_thread(_view, case, suite_files(self.workspace, scope))

    async def read_upload(self, name: str, data: bytes, used: Sequence[str]) -> TableCells:
        if not name.lower().endswith(table_files.SUFFIXES):
            raise InputError(f"{name}: save it as one of {', '.join(table_files.SUFFIXES)}, and upload that.")
        table = await asyncio.to_thread(table_files.read_table, name, data, set(map(column_key, used)))
        if not table.rows:
            raise InputError(f"{name} has no rows. It needs a header that names the columns, and rows below it.")
        return TableCells(columns=list(table.columns), rows=list(map(list, table.rows)))

    async def save(self, scope: Scope, new: TableToSave) -> TestText:
        """Saves the test too. Unless `must_run`, the table need not suit it yet: the steps may be changed next."""
        files = suite_files(self.workspace, scope)
        case = await self.tests.without_table(scope, new.path, new.text)
        table = await asyncio.to_thread(_table, new.table)
        if new.must_run and case.template:
            await asyncio.to_thread(case.with_table, table)
        holds_more = await asyncio.to_thread(_holds_more, case, files)
        name = await asyncio.to_thread(_destination, case, len(table.rows), files, holds_more)
        text = await asyncio.to_thread(_with_table, case, new.text, table, name)
        await self.tests.admitted(scope, new.path, text, checks_table=False)
        await files.check_revision(new.path, new.revision)
        if name:
            content = await asyncio.to_thread(table_files.written, name, table)
            await files.write_table(table_path(new.path, name), content, new.table_revision)
        await files.write(new.path, text, new.revision)
        return await self.tests.get(scope, new.path)


def _view(case: Case, files: SuiteFiles) -> TableView:
    table, problem, saved_as = Table("", (), [], []), None, None
    if case.template is None:
        cells = tabulating.first_row(outline_of(case)) or {"question": ""}
        table = Table("", tuple(cells), [tuple(cells.values())], [1])
    used = list(case.template.columns.values() if case.template else table.columns)

    def table_bytes(name: str) -> bytes:
        nonlocal saved_as
        data = files.table_bytes(case.path, name)
        saved_as = revision(data)
        return data

    try:
        if case.template:
            case.with_table(table := table_of(case, table_bytes))
    except InputError as error:
        problem = str(error)
    name = _destination(case, len(table.rows), files, not table.is_whole_file)
    return TableView(
        columns=list(table.columns) or used,
        rows=list(map(list, table.rows)),
        used=used,
        asked=next((name for at, name in case.template.uses if at[0] == "steps"), None) if case.template else None,
        file=name and table_path(case.path, name),
        revision=saved_as if name == case.settings.cases else None,
        is_new=case.template is None,
        problem=problem,
    )


def _table(cells: TableCells) -> Table:
    columns: list[str] = jsontext.clean(cells.columns)
    if not columns or not all(name.strip() and name.isprintable() and not {"{", "}"} & set(name) for name in columns):
        raise InputError("Give each column a name, on one line and without { or }.")
    rows = jsontext.clean(cells.rows)
    if broken := next((number for number, row in enumerate(rows, 1) if "\0" in "".join(row)), None):
        raise InputError(f"Row {broken} holds a NUL character. Remove it.")
    return replace(from_records("The table", (1, columns), enumerate(rows, 2)), lines=[])


def _destination(case: Case, rows: int, files: SuiteFiles, holds_more: bool) -> str | None:
    """What `cases` is to name, or None for a list. A file that holds more than its table is never replaced."""
    cases = case.settings.cases
    if isinstance(cases, list) and rows <= _MOST_INLINE_ROWS:
        return None
    if isinstance(cases, str) and cases.lower().endswith(table_files.WRITTEN_SUFFIXES) and not holds_more:
        return cases
    base = PurePosixPath(cases).stem if isinstance(cases, str) else stem(case.path)
    names = (f"{base}{f'-{number}' if number > 1 else ''}.csv" for number in count(1))
    return next(name for name in names if not files.has_table(table_path(case.path, name)))


def _holds_more(case: Case, files: SuiteFiles) -> bool:
    if not isinstance(case.settings.cases, str):
        return False
    try:
        return not table_of(case, lambda name: files.table_bytes(case.path, name)).is_whole_file
    except InputError:
        return False


def _with_table(case: Case, text: str, table: Table, name: str | None) -> str:
    cases: Json = name or [table.cells(row) for row in range(1, len(table.rows) + 1)]
    if not cases:
        raise InputError("The table has no rows. Add one.")
    outline = outline_of(case)
    new = outline if case.template else tabulating.with_placeholders(outline, table.columns)
    return text if cases == case.settings.cases else edited(text, outline, new, {"cases": cases})
