"""A test file, read and checked. Every mistake names its line."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Literal

from pydantic import Field

from greenroom.core.agent import Agent, Form
from greenroom.core.errors import InputError
from greenroom.core.json import jsontext
from greenroom.core.json.paths import Location
from greenroom.core.limits import Limits
from greenroom.core.tools import Mocks, ToolDefinition
from greenroom.core.validation import suggestion
from greenroom.core.values import Json, JsonObject, Setting
from greenroom.project import yamlfile
from greenroom.project.yamlfile import YamlDocument
from greenroom.testing.format import table_files
from greenroom.testing.format.patterns import PatternOrPath
from greenroom.testing.format.placeholders import for_either_type
from greenroom.testing.format.steps import STEP_TYPES, Sending, SendUserMessage, SimulateUser, Step
from greenroom.testing.format.table import Table, column_key, from_mappings
from greenroom.testing.format.template import Template

FORMAT_VERSION = 1
SUFFIXES = (".greenroom.yaml", ".greenroom.yml")
#: The agent's settings that a test may change.
OVERRIDES = (
    *("provider", "provider_protocol", "app", "user", "state"),
    *("model", "system_prompt", "parameters", "messages", "tools", "limits"),
)
#: Stands in for each cell while the table is unread. It is valid as text, a number, a pattern and a path.
_ANY_CELL = "1"
_EXAMPLE = '"- send_user_message: Hello"'


class ReplaySettings(Setting):
    ignore: list[PatternOrPath] = Field(default_factory=list, description="Parts of a request that may differ.")
    run_tools: list[str] | Literal["all"] = Field(
        default_factory=list, description="The tools that really run in a replay, or all."
    )


class CaseSettings(Setting):
    """A Greenroom test."""

    version: int = Field(default=FORMAT_VERSION, ge=1)
    name: str | None = Field(default=None, description="The file's name when left out.")
    description: str | None = None
    agent: str | None = Field(default=None, description="A name, a URL or module:name.")
    connection: Agent | None = Field(default=None, description="How to reach an agent that is not known, as in CI.")
    provider: str | None = Field(default=None, description="Runs the agent's prompt there, as Model mode does.")
    provider_protocol: Form | None = Field(default=None, description="The provider's API. Left out: its usual one.")
    app: str | None = None
    user: str | None = Field(default=None, description="The user id that the agent sees.")
    state: JsonObject | None = Field(default=None, description="The state that the conversation starts with.")
    model: str | None = None
    system_prompt: str | None = None
    parameters: JsonObject | None = None
    messages: list[JsonObject] | None = Field(default=None, description="Sent to a model before the conversation.")
    tools: list[ToolDefinition] | None = None
    limits: Limits | None = None
    cases: str | list[Json] | None = Field(
        default=None,
        description="A .csv, .tsv, .xlsx or .jsonl file, or a list of mappings. The test runs once for each row, "
        "whose cells fill in each {{column}}.",
    )
    pass_rate: float | None = Field(
        default=None, ge=0, le=1, description="The share of rows and repeats that must pass, for each agent."
    )
    mocks: Mocks = Field(default_factory=dict)
    replay: ReplaySettings = Field(default_factory=ReplaySettings)
    steps: list[Json] = Field(default_factory=list)

    @property
    def overrides(self) -> JsonObject:
        names = self.model_fields_set.intersection(OVERRIDES)
        given = self.model_dump(include=names, exclude_unset=True) if names else {}
        return {name: value for name, value in given.items() if value is not None}


@dataclass(frozen=True)
class Case:
    #: What messages and reports call the file.
    path: str
    settings: CaseSettings
    steps: tuple[Step, ...]
    document: YamlDocument
    #: None for a test that lives in a database.
    file: Path | None = None
    #: The row of the table that was filled in, from 1, and its cells.
    row: int | None = None
    cells: dict[str, str] = field(default_factory=dict)
    #: Both are None for a test without `cases`. Until a row is chosen, the settings and steps are the first row's.
    template: Template | None = None
    table: Table | None = None

    @property
    def row_count(self) -> int:
        return len(self.table.rows) if self.table else 0

    def for_row(self, row: int) -> "Case":
        assert self.table
        cells = self.table.cells(row)
        try:
            return replace(self._filled({column_key(name): cell for name, cell in cells.items()}), row=row, cells=cells)
        except InputError as error:
            empty = [f'"{name}"' for name, cell in cells.items() if not cell.strip()]
            hint = f" (nothing in {', '.join(empty)})" if empty else ""
            raise self.table.error(row, f"its cells{hint} do not fit {error}") from None

    def filled_in(self, overrides: JsonObject) -> JsonObject:
        """Settings from elsewhere, such as a prompt to compare, with this row's cells. Raises InputError."""
        if not (overrides and self.table and self.template):
            return overrides
        cells = {column_key(name): cell for name, cell in self.table.cells(self.row or 1).items()}
        return self.template.filled_settings(overrides, cells)

    def with_table(self, table: Table) -> "Case":
        """Raises InputError unless every row can run."""
        assert self.template
        self.template.check(table)
        case = replace(self, table=table)
        for row in range(1, case.row_count + 1):
            case.for_row(row)
        return replace(case.for_row(1), row=None, cells={})

    def _filled(self, cells: Mapping[str, str]) -> "Case":
        template, settings = self.template, self.settings
        assert template
        if template.settings:
            own = template.validated(CaseSettings, (), cells)
            own = own.model_copy(update={"mocks": for_either_type(own.mocks)})
            settings = settings.model_copy(update={key: getattr(own, key) for key in template.settings})
        steps = tuple(
            _filled_step(self.document, template, index, cells) if index in template.steps else step
            for index, step in enumerate(self.steps)
        )
        return replace(self, settings=settings, steps=steps)

    @property
    def name(self) -> str:
        return self.settings.name or stem(self.path)

    def first_steps(self, count: int | None) -> "Case":
        return replace(self, steps=self.steps[:count])

    def line(self, step: int) -> int:
        return self.document.line(("steps", step))

    def error(self, location: Location, message: str) -> InputError:
        return self.document.error(location, message)

    def changed_settings(self) -> Iterator[tuple[int, CaseSettings]]:
        """The index of each step that has settings, with all that hold from there on."""
        settings = self.settings
        for index, step in enumerate(self.steps):
            if isinstance(step, Sending) and (changes := step.settings):
                settings = settings.model_copy(update={key: getattr(changes, key) for key in changes.model_fields_set})
                yield index, settings

    def local_files(self) -> Iterator[tuple[int, str]]:
        """Each path that a message attaches, with the index of its step."""
        for index, step in enumerate(self.steps):
            if isinstance(step, SendUserMessage):
                yield from ((index, file) for file in step.files if isinstance(file, str))


def stem(path: str) -> str:
    return PurePosixPath(path).name.rsplit(".", 2)[0]


def parse_case(
    text: str,
    path: str,
    file: Path | None = None,
    depth: int = jsontext.DEFAULT_DEPTH,
    table_bytes: Callable[[str], bytes] | None = None,
) -> Case:
    """`table_bytes` gives the file that `cases` names, in place of the test's folder. Raises InputError."""
    case = parse_without_table(text, path, file, depth)
    return case.with_table(table_of(case, table_bytes)) if case.template else case


def table_of(case: Case, table_bytes: Callable[[str], bytes] | None = None) -> Table:
    """As it is written, whether or not it suits the test. Raises InputError."""
    name, document = case.settings.cases, case.document
    if not isinstance(name, str):
        return from_mappings(case.path, (_inline_row(document, index) for index in range(len(name or ()))))
    if not name.lower().endswith(table_files.SUFFIXES):
        kinds = ", ".join(table_files.SUFFIXES)
        raise case.error(
            ("cases",), f"a table is a list of rows, or a file that ends in one of {kinds}. Save it as one."
        )
    try:
        if table_bytes:
            data = table_bytes(name)
        else:
            data = table_files.file_bytes((case.file or Path(case.path)).parent / name, name)
    except InputError as error:
        raise case.error(("cases",), str(error)) from None
    shown = (PurePosixPath(case.path).parent / name).as_posix()
    return table_files.read_table(shown, data, case.template.columns if case.template else ())


def _inline_row(document: YamlDocument, index: int) -> tuple[int, Json]:
    row = document.value(at := ("cases", index))
    if isinstance(row, dict):
        row = {name: document.typed.get((*at, name), cell) for name, cell in row.items()}
    return document.line(at), row


def parse_without_table(text: str, path: str, file: Path | None = None, depth: int = jsontext.DEFAULT_DEPTH) -> Case:
    """Enough to list or edit a test, but not to run one that has `cases`. Raises InputError."""
    document = yamlfile.parse(text, path, depth)
    data = {} if document.data is None else document.data
    if not isinstance(data, dict):
        raise document.error((), 'a test is a mapping with "agent" and "steps". Put the steps under "steps:".')
    if isinstance(version := data.get("version"), int) and version > FORMAT_VERSION:
        raise document.error(("version",), f"version {version} is newer than this Greenroom reads. Upgrade Greenroom.")
    settings = document.validate(CaseSettings)
    if not settings.steps:
        raise document.error(("steps",), f'the test has no steps. Add "steps:" with one such as {_EXAMPLE}.')
    names = [_long_form(document, index) for index in range(len(settings.steps))]
    # Only a test that is a file has variables.
    template = Template(document, has_variables=file is not None) if "cases" in data else None
    steps = tuple(
        _filled_step(document, template, index, dict.fromkeys(template.columns, _ANY_CELL))
        if template and index in template.steps
        # The line says which step it is, so the message names only the place within it.
        else document.validate(STEP_TYPES[step_kind(name)], ("steps", index, name), named_from=2)
        for index, name in enumerate(names)
    )
    if not isinstance(steps[0], SendUserMessage | SimulateUser):
        what = "answer" if isinstance(steps[0], Sending) else "check"
        raise document.error(("steps", 0), f"there is no turn to {what} yet. Start with {_EXAMPLE}.")
    return Case(path, settings, steps, document, file, template=template)


def step_kind(name: str) -> str:
    return name.strip().lower().replace("-", "_").replace(" ", "_")


def _filled_step(document: YamlDocument, template: Template, index: int, cells: Mapping[str, str]) -> Step:
    [(name, written)] = document.value(("steps", index)).items()
    step = template.validated(STEP_TYPES[step_kind(name)], ("steps", index, name), cells)
    if mocks := getattr(step, "mocks", None):
        step = step.model_copy(update={"mocks": for_either_type(mocks)})
    if isinstance(step, SendUserMessage) and not step.has("plain") and str(written.get("text")).startswith("{{"):
        # A cell that holds JSON is still text.
        return step.model_copy(update={"plain": step.text.lstrip().startswith("{")})
    return step


def _long_form(document: YamlDocument, index: int) -> str:
    """Spells the step out in the document, and gives its name as written."""
    at: Location = ("steps", index)
    entry = document.value(at)
    if isinstance(entry, str) and step_kind(entry) in STEP_TYPES:
        entry = document.value(("steps",))[index] = {entry: {}}
    if not isinstance(entry, dict) or not entry:
        raise document.error(at, f"a step is a name, a colon, a space and its value, such as {_EXAMPLE}.")
    name, *others = entry
    if step_kind(name) not in STEP_TYPES:
        raise document.error((*at, name), f'unknown step "{name}". {suggestion(name, STEP_TYPES)}')
    if others:
        advice = 'Start it with "- ".' if step_kind(others[0]) in STEP_TYPES else f'Indent it under "{name}".'
        raise document.error((*at, others[0]), f'"{others[0]}" is a second key in this step. {advice}')
    _spell_out(document, (*at, name), STEP_TYPES[step_kind(name)])
    return str(name)


def _spell_out(document: YamlDocument, at: Location, step_type: type[Step]) -> None:
    """Rewrites a short form as the mapping that it stands for."""
    value = document.value(at)
    if step_type is SendUserMessage and isinstance(value, dict | list) and not _names_a_message(value):
        raise document.error(at, "a message that starts with { or [ needs quotes. To send JSON, use json_input.")
    key = step_type.list_shorthand if isinstance(value, list) else step_type.shorthand
    if document.typed.get(at) == "" and not step_type.needs:
        document.value(at[:-1])[at[-1]] = value = {}
    if isinstance(value, dict) or key is None:
        return
    document.value(at[:-1])[at[-1]] = {key: document.typed.pop(at, value)}
    if isinstance(value, list):
        for inner in _locations(value):
            for table in (document.lines, document.typed):
                if (*at, *inner) in table:
                    table[(*at, key, *inner)] = table[(*at, *inner)]  # type: ignore[assignment]


def _locations(value: Json) -> Iterator[Location]:
    yield ()
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from ((key, *inner) for inner in _locations(item))


def _names_a_message(value: JsonObject | list[Json]) -> bool:
    import difflib

    fields = SendUserMessage.model_fields
    return isinstance(value, dict) and any(difflib.get_close_matches(key, fields, cutoff=0.55) for key in value)
