"""Listing, checking, editing and saving tests."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from greenroom.core.errors import InputError, NotFoundError
from greenroom.core.json import jsontext
from greenroom.core.scope import Scope
from greenroom.operations.exports.exporting import Exports
from greenroom.operations.group import OperationGroup
from greenroom.operations.tests.files import checked_path, revision, suite_files
from greenroom.operations.tests.values import TestDraft, TestEdit, TestListing, TestText, TestToSave
from greenroom.project import textfile
from greenroom.store.chat import turns
from greenroom.store.testing import test_runs
from greenroom.testing.authoring.drafting import file_name
from greenroom.testing.authoring.editing import edited, outline_of
from greenroom.testing.format.case import Case, CaseSettings, parse_without_table, stem, table_of
from greenroom.testing.format.steps import ExpectJudge, SimulateUser
from greenroom.testing.format.table_files import read_table
from greenroom.testing.results import worst
from greenroom.testing.run.agents import context_connection, entry_for, is_model
from greenroom.tracing.replay.recording import Recording
from greenroom.workspace.agents import edits
from greenroom.workspace.agents.entries import Entry
from greenroom.workspace.provider_presets import OWN_ADDRESS

_LONGEST = 50_000_000


_MOST_LISTINGS_KEPT = 4096


@dataclass
class SavedTests(OperationGroup):
    exports: Exports
    #: By the text's digest: a test can hold megabytes of files, and each edit is another text.
    _listings: dict[tuple[str, str, int], tuple[TestListing, CaseSettings | None]] = field(default_factory=dict)

    async def listed(self, scope: Scope) -> list[TestListing]:
        files = suite_files(self.workspace, scope)
        texts = await files.texts()
        statuses = await self.database.read(test_runs.latest_statuses, scope)
        agents = await self.database.read(self.directory.entries, scope)

        def listing(path: str) -> TestListing:
            test, settings = self._read(path, texts[path])
            file = files.file(path) if scope.is_local and settings and _is_recordable(settings, agents) else None
            standing = {
                "last_status": worst(statuses[path]) if path in statuses else None,
                "recordable": file is not None,
                "recorded": file is not None and Recording.path_for(file).exists(),
            }
            return test.model_copy(update=standing)

        return await asyncio.to_thread(lambda: list(map(listing, texts)))

    async def get(self, scope: Scope, path: str) -> TestText:
        text = await suite_files(self.workspace, scope).read(path)
        return await asyncio.to_thread(_described, path, text, self._depth, revision(text))

    async def save(self, scope: Scope, test: TestToSave) -> TestText:
        text = _normal(test.text)
        await self.admitted(scope, test.path, text)
        files = suite_files(self.workspace, scope)
        recording = await self._recording(scope, test.recording_of) if test.recording_of else None
        await files.write(test.path, text, test.revision)
        if recording and (file := files.file(test.path)):
            await asyncio.to_thread(recording.save, Recording.path_for(file))
        await self.database.write(test_runs.adopt_draft, scope, test.path, text, self.workspace.vault)
        return await self.get(scope, test.path)

    async def delete(self, scope: Scope, path: str) -> None:
        files = suite_files(self.workspace, scope)
        await files.read(path)
        await files.remove(path)

    async def preview(self, edit: TestEdit) -> TestText:
        def preview() -> TestText:
            before = _described(edit.path, _normal(edit.text), self._depth)
            if edit.outline is None:
                return before
            if before.outline is None:
                raise InputError(before.problem)
            return _described(edit.path, edited(before.text, before.outline, edit.outline), self._depth)

        return await asyncio.to_thread(preview)

    async def draft(self, scope: Scope, conversation_id: str, up_to: str | None = None) -> TestDraft:
        drafted = await self.exports.as_test(scope, conversation_id, up_to)
        draft = await asyncio.to_thread(_described, "the draft", drafted.text, self._depth)
        taken = await suite_files(self.workspace, scope).texts()
        folders = Counter(path[: path.rfind("/") + 1] for path in taken)
        folder = folders.most_common(1)[0][0] if folders else "tests/"
        paths = (folder + file_name(draft.outline.name if draft.outline else "", number) for number in count(1))
        fields = {**dict(draft), "path": next(path for path in paths if path not in taken), "note": drafted.note}
        return TestDraft(**fields, has_recording=drafted.has_recording)

    async def parsed(self, scope: Scope, path: str, text: str, table: str | None = None) -> Case:
        """`table` is what `Table.as_json_lines` gave earlier, in place of the file as it is now."""
        return await self._with_table(scope, await self.without_table(scope, path, text), table)

    async def _with_table(self, scope: Scope, case: Case, kept: str | None = None) -> Case:
        def read() -> Case:
            if kept is not None:
                return case.with_table(read_table("the table.jsonl", kept.encode()))
            return case.with_table(table_of(case, partial(suite_files(self.workspace, scope).table_bytes, case.path)))

        return await asyncio.to_thread(read) if case.template else case

    async def without_table(self, scope: Scope, path: str, text: str) -> Case:
        if len(text) > _LONGEST:
            raise InputError(f"The test is over {_LONGEST // 10**6} MB. Attach smaller files.")
        return await asyncio.to_thread(
            parse_without_table, text, path, suite_files(self.workspace, scope).file(path), self._depth
        )

    async def admitted(self, scope: Scope, path: str, text: str, *, checks_table: bool = True) -> Case:
        """Raises InputError. A program may stay in a test whose file names it, but no request can bring one in."""
        case, before = await self.without_table(scope, checked_path(path), text), None
        if scope.is_local:
            with suppress(InputError):
                before = await self.without_table(scope, path, await suite_files(self.workspace, scope).read(path))
        elif _has_variables(case, text):
            line = text.count("\n", 0, max(text.find("${"), 0)) + 1
            raise InputError(f"{path}:{line}: a team server reads no ${{...}} variables. Store a secret for the agent.")
        elif attached := next(case.local_files(), None):
            raise case.error(
                ("steps", attached[0]), "a team server reads no local files. Give the file's name and text."
            )
        known = await self.database.read(self.directory.entries, scope)
        # These came from the command line, so a request that repeats one brings nothing in.
        launched = [context_connection(self.workspace, each.agent) for each in known]
        if (connection := case.settings.connection) and connection not in launched:
            try:
                url = {"url": connection.url or "localhost"} if not connection.python else {}
                edits.check_from_http(
                    scope, connection.with_changes(**url), before.settings.connection if before else None
                )
            except InputError as error:
                raise case.error(("connection",), str(error)) from None
        if set(_programs(case, known)) - set(_programs(before, known) if before else ()):
            where = "in greenroom.yaml, or in the file itself" if scope.is_local else "outside a team server"
            raise case.error(("agent",), f"a Python callable or a variable can name the agent only {where}.")
        return await self._with_table(scope, case) if checks_table else case

    def listing(self, path: str, text: str) -> TestListing:
        return self._read(path, text)[0]

    def _read(self, path: str, text: str) -> tuple[TestListing, CaseSettings | None]:
        key = (path, revision(text), self._depth)
        if (listing := self._listings.get(key)) is None:
            if len(self._listings) >= _MOST_LISTINGS_KEPT:
                self._listings.clear()
            listing = self._listings[key] = _listing(path, text, self._depth)
        return listing

    async def _recording(self, scope: Scope, turn_id: str) -> Recording | None:
        with suppress(NotFoundError):  # The conversation has been deleted, and the test is still worth saving.
            turn = await self.database.read(turns.get, scope, turn_id, brief=True)
            drafted = await self.exports.as_test(scope, turn.conversation_id, turn_id)
            return await asyncio.to_thread(drafted.make_recording)
        return None

    @property
    def _depth(self) -> int:
        return self.workspace.config.current().limits.nesting_depth


def _described(path: str, text: str, depth: int, saved_as: str | None = None) -> TestText:
    try:
        return TestText(
            path=path, text=text, revision=saved_as, outline=outline_of(parse_without_table(text, path, None, depth))
        )
    except InputError as error:
        return TestText(path=path, text=text, revision=saved_as, problem=str(error))


def _listing(path: str, text: str, depth: int) -> tuple[TestListing, CaseSettings | None]:
    try:
        case = parse_without_table(text, path, None, depth)
    except InputError as error:
        return TestListing(path=path, name=stem(path), problem=str(error)), None
    listing = TestListing(
        path=path,
        name=case.name,
        agent=case.settings.agent,
        has_table=bool(case.template),
        pass_rate=case.settings.pass_rate,
    )
    return listing, case.settings.model_copy(update={"steps": [], "mocks": {}, "cases": None})


def _has_variables(case: Case, text: str) -> bool:
    if not case.template:
        return "${" in text or "${" in jsontext.dumps(case.document.data)
    # A cell is only text, and ${{price}} is a dollar sign before one.
    return bool(re.search(r"\$\{(?!\{)", jsontext.dumps({**case.document.data, "cases": None})))


def _is_recordable(settings: CaseSettings, known: Sequence[Entry]) -> bool:
    try:
        agent = entry_for(settings.agent, settings.connection, known).agent
    except InputError:
        return False
    if agent.command or agent.python or settings.provider not in (None, OWN_ADDRESS):
        return True
    return is_model(agent.model_copy(update=settings.overrides))


def _normal(text: str) -> str:
    return textfile.decode(text.encode(errors="replace"))


def _programs(case: Case, known: Sequence[Entry]) -> Iterator[str]:
    judges = (step.judge for step in case.steps if isinstance(step, ExpectJudge))
    simulators = (step.simulator for step in case.steps if isinstance(step, SimulateUser))
    for name in filter(None, (case.settings.agent, *judges, *simulators)):
        # A variable's default could spell a callable.
        if "${" in name and "://" not in name.partition("${")[0]:
            yield name
        with suppress(InputError):
            if (found := entry_for(name, None, known)).source == "command_line" and found not in known:
                yield name
