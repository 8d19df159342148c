"""Reads YAML that people wrote: text stays as typed, and each mistake names its line."""

import math
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from pydantic import BaseModel, ValidationError

from greenroom.core.errors import InputError
from greenroom.core.json.jsontext import DEFAULT_DEPTH, clean_text
from greenroom.core.json.paths import Location
from greenroom.core.validation import explain
from greenroom.core.values import Json
from greenroom.project import quick_yaml

if TYPE_CHECKING:
    from ruamel.yaml.error import MarkedYAMLError

#: A "scalar", a "sequence" or a "mapping" by its `id`.
Node: TypeAlias = Any
ModelT = TypeVar("ModelT", bound=BaseModel)

_MOST_VALUES = 200_000
_MOST_ALIASED_CHARS = 10_000_000
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
# JSON's numbers and no others, so that 007, 1_000, 0x10, 12:30 and dates stay text.
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,400})(\.\d+)?([eE][-+]?\d{1,3})?")
_CURLY_QUOTED = re.compile("[\u2018\u201c\u201e].*[\u2019\u201c\u201d]")
#: Here pasted quotes would spoil a credential, or make a check that cannot fail. In prose they may be meant.
_EXACT_KEYS = frozenset({"headers", "api_key", "not_contains", "expect_no_tool_call"})


@dataclass
class YamlDocument:
    name: str
    data: Json = None
    lines: dict[Location, int] = field(default_factory=dict)
    #: How each scalar that was read as a number, a boolean or null was spelt.
    typed: dict[Location, str] = field(default_factory=dict)

    def line(self, location: Location) -> int:
        return next((self.lines[location[:n]] for n in range(len(location), 0, -1) if location[:n] in self.lines), 1)

    def error(self, location: Location, message: str) -> InputError:
        return InputError(f"{self.name}:{self.line(location)}: {message}")

    def validate(self, model: type[ModelT], at: Location = (), *, named_from: int = 0) -> ModelT:
        """Where the model wants text and the file has `42` or `true`, it gets the text as typed."""
        while True:
            try:
                value = self.value(at)
                return model.model_validate({} if value is None else value)
            except ValidationError as failure:
                errors = [(self._in_file(at, error["loc"]), error) for error in failure.errors()]
                if not [location for location, error in errors if self._mend(location, error["type"])]:
                    location, error = max(errors, key=lambda pair: (pair[1]["type"] == "extra_forbidden", len(pair[0])))
                    raise self.error(location, explain(error, model, location[named_from:])) from None

    def value(self, location: Location) -> Json:
        value = self.data
        for key in location:
            value = value[key]
        return value

    def _in_file(self, at: Location, reported: Location) -> Location:
        """Pydantic adds the names of a union's members to a location."""
        location = at
        for key in reported:
            if (*location, key) in self.lines:
                location = (*location, key)
        return location

    def _mend(self, location: Location, problem: str) -> bool:
        if location not in self.typed or not location:
            return False
        holder, key = self.value(location[:-1]), location[-1]
        if problem == "string_type":
            holder[key] = self.typed.pop(location)
        elif holder[key] is None and problem in ("dict_type", "model_type", "list_type"):
            holder[key] = [] if problem == "list_type" else {}
            del self.typed[location]
        else:
            return False
        return True


def parse(text: str, name: str, depth: int = DEFAULT_DEPTH) -> YamlDocument:
    """`name` is what messages call the file. Raises InputError."""
    document = YamlDocument(name)
    try:
        if root := quick_yaml.root_node(text) or _root_node(text, name):
            document.data = _Reader(document, depth, len(text)).read(root, ())
    except RecursionError:
        raise InputError(
            f"{name}:1: nested more than {depth} levels deep (limits.nesting_depth). Flatten it."
        ) from None
    return document


def _root_node(text: str, name: str) -> Node:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import MarkedYAMLError, YAMLError

    try:
        return YAML(typ="safe", pure=True).compose(text)
    except MarkedYAMLError as error:
        raise _syntax_error(error, text, name) from None
    except (YAMLError, ValueError, AssertionError) as error:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        raise InputError(
            f"{name}:{line}: {str(error).splitlines()[0]}. Remove it, or save the file as UTF-8."
        ) from None


class _Reader:
    def __init__(self, document: YamlDocument, depth: int, length: int) -> None:
        self._document = document
        self._depth = depth
        self._values = 0
        self._room = length + _MOST_ALIASED_CHARS

    def read(self, node: Node, at: Location) -> Json:
        self._document.lines.setdefault(at, node.start_mark.line + 1)
        self._count(node, at)
        if node.id == "scalar":
            return self._scalar(node, at)
        if len(at) >= self._depth:
            raise self._document.error(
                at, f"nested more than {self._depth} levels deep (limits.nesting_depth). Flatten it."
            )
        if node.id == "sequence":
            return [self.read(item, (*at, index)) for index, item in enumerate(node.value)]
        return {key: self.read(value, (*at, key)) for key, value in self._pairs(node, at, 0).items()}

    def _count(self, node: Node, at: Location) -> None:
        self._values += 1
        self._room -= len(node.value) if node.id == "scalar" else 0
        if self._values > _MOST_VALUES:
            raise self._document.error(at, f"more than {_MOST_VALUES:,} values once aliases are expanded. Use fewer.")
        if self._room < 0:
            raise self._document.error(at, f"aliases add more than {_MOST_ALIASED_CHARS:,} characters. Use fewer.")

    def _pairs(self, node: Node, at: Location, merges: int) -> dict[str, Node]:
        if node.id != "mapping" or merges > self._depth:
            raise self._document.error(at, '"<<" merges a mapping, such as *defaults.')
        merged: dict[str, Node] = {}
        own: dict[str, Node] = {}
        for key_node, value in node.value:
            self._count(key_node, at)
            line = key_node.start_mark.line + 1
            if key_node.id != "scalar":
                raise InputError(
                    f"{self._document.name}:{line}: a value that starts with {{ or [ needs quotes around it."
                )
            key = clean_text(key_node.value)
            if key == "<<" and not key_node.style:
                for source in value.value if value.id == "sequence" else [value]:
                    self._count(source, at)
                    merged = {**self._pairs(source, at, merges + 1), **merged}
                continue
            if key in own:
                first = self._document.line((*at, key))
                raise InputError(
                    f'{self._document.name}:{line}: duplicate key "{key}", also on line {first}. Keep one.'
                )
            own[key] = value
            self._document.lines[(*at, key)] = line
        return {**merged, **own}

    def _scalar(self, node: Node, at: Location) -> Any:
        text: str = node.value
        if node.style:
            return clean_text(text)
        if _CURLY_QUOTED.fullmatch(text) and _EXACT_KEYS.intersection(at[-2:]):
            advice = "Replace them with straight ones; if they are part of the value, put straight ones around them."
            raise self._document.error(at, f"curly quotes, which YAML reads as text. {advice}")
        if text.lower() in _WORDS:
            self._document.typed[at] = text
            return _WORDS[text.lower()]
        if (number := _NUMBER.fullmatch(text)) and (not (number[2] or number[3]) or math.isfinite(float(text))):
            self._document.typed[at] = text
            return float(text) if number[2] or number[3] else int(text)
        return text


def _syntax_error(error: "MarkedYAMLError", text: str, name: str) -> InputError:
    # Web pages and word processors put no-break spaces where YAML needs plain ones, and the error shows far away.
    if found := re.search(r"^[ -]*(\w+:)?\xa0", text, re.M):
        number = text.count("\n", 0, found.end())
        return InputError(f"{name}:{number + 1}: a no-break space. Replace it with an ordinary space.")
    unclosed = "quoted scalar" in (error.context or "") or "simple key" in (error.context or "")
    mark = error.context_mark if unclosed and error.context_mark else error.problem_mark or error.context_mark
    lines = text.split("\n")
    number = min(mark.line if mark else 0, len(lines) - 1)
    line, problem = lines[number], error.problem or "not valid YAML"
    if "\t" in line[: len(line) - len(line.lstrip())] or "'\\t'" in problem:
        problem, advice = "a tab", "YAML indents with spaces: replace the tab with two."
    elif line.lstrip().startswith("```"):
        problem, advice = "a Markdown fence", "Remove this line."
    elif re.match(r"\s*([\u2013\u2014\u2022]|-\w)", line):
        problem, advice = "not an item of a list", "Start it with a plain hyphen and a space."
    elif "escape" in problem:
        advice = "In double quotes a backslash starts an escape: use single quotes."
    elif "${" in line and "flow" in (error.context or ""):
        advice = 'Put quotes around a value that holds "${...}".'
    elif "mapping values" in problem:
        advice = 'Put quotes around a value that holds ": ", or line this key up with its neighbours.'
    elif "another document" in problem:
        advice = 'Remove this "---": a file holds one document.'
    else:
        advice = "Check the indentation here, and that each quote and bracket is closed and each key has its colon."
    return InputError(f"{name}:{number + 1}: {problem}. {advice}")
