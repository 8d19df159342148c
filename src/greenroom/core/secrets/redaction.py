"""Removes secrets from all that leaves the engine: the store, the live stream, the terminal and recordings."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import copy
from functools import cache
from itertools import chain, count, product
from typing import Any, get_args, get_origin
from urllib.parse import quote, quote_plus, unquote, unquote_plus
from weakref import WeakKeyDictionary

from pydantic import BaseModel

from greenroom.core.agent import Agent, Target
from greenroom.core.secrets import credentials, shapes
from greenroom.core.values import Json, JsonObject

#: Shorter values would match ordinary words. They are still masked where a header or parameter names them.
SHORTEST_SECRET = 6
_NOT_SECRET = frozenset({"sec-websocket-key"})
_HOLD_NO_SECRET = (type(None), float)
MASK = re.compile(r"\[redacted:(\w+)\]")
_URL_PASSWORD = re.compile(r"(?<=://)([^/?#@:\[]*):([^/?#]*)@")
_URL_PARAMETER = re.compile(r"(?<=[?&])([^=&#]+)=([^&#]+)")
#: Every turn of a test run has the same target.
_OF_TARGETS: "WeakKeyDictionary[Target, Redactor]" = WeakKeyDictionary()
_SHOWN_SETTINGS: "WeakKeyDictionary[Target, JsonObject]" = WeakKeyDictionary()


def shown_settings(target: Target) -> JsonObject:
    """As `Redactor.agent` gives them. Callers share the result, and must not change it."""
    if target not in _SHOWN_SETTINGS:
        _SHOWN_SETTINGS[target] = Redactor.for_target(target).agent(target.agent)
    return _SHOWN_SETTINGS[target]


def mask(name: str) -> str:
    return f"[redacted:{credentials.label(name)}]"


@cache
def _field_type(of: Any, name: str) -> tuple[frozenset[str], Any]:
    """The words that the field may be, and the model that it may hold."""
    fields = [model.model_fields.get(name) for model in _named_in(of) if _is_model(model)]
    named = [each for field in fields if field for each in _named_in(field.annotation)]
    return frozenset(each for each in named if isinstance(each, str)), next(filter(_is_model, named), None)


def _named_in(annotation: Any) -> list[Any]:
    """A mapping is left whole, since its keys are not Greenroom's."""
    inner = () if get_origin(annotation) is dict else get_args(annotation)
    return [each for argument in inner for each in _named_in(argument)] or [annotation]


def _is_model(annotation: Any) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)


class Redactor:
    """Masks the values on its list, and whatever has the shape of a secret."""

    def __init__(self, secrets: Mapping[str, str] | None = None, plain: Iterable[str] = ()) -> None:
        """`plain` values are shown whatever their shape or name, unless they are on the list."""
        self._plain = frozenset(plain)
        #: Each way to write a secret, with what takes its place.
        self._masks: dict[str, str] = {}
        self._values: dict[str, str] = {}
        #: Secrets too short to look for, by the name that shows them.
        self._short: dict[tuple[str, str], str] = {}
        self._compiled: re.Pattern[str] | None = None
        for value, name in (secrets or {}).items():
            self.add(value, name)

    @classmethod
    def for_target(cls, target: Target) -> "Redactor":
        """Each caller gets a copy, since a turn adds the secrets that it meets."""
        if (first := _OF_TARGETS.get(target)) is None:
            first = cls(credentials.secrets_of_target(target), credentials.plain_values_of(target.agent))
            for value in credentials.values_of(target.agent):
                if value.secrets and len(value.text) < SHORTEST_SECRET:
                    first._add_short(value.place[-1], value.text)
            _OF_TARGETS[target] = first
        own = cls(plain=first._plain)
        own._compiled = first._compiled
        own._masks, own._values, own._short = dict(first._masks), dict(first._values), dict(first._short)
        return own

    def add(self, value: str, name: str) -> None:
        value = value.strip()
        if len(value) < SHORTEST_SECRET or value in self._masks:
            return
        if shapes.is_placeholder(value) or credentials.stands_in(value):
            return
        first = credentials.label(name)
        names = chain([first], (f"{first}_{number}" for number in count(2)))
        name = next(each for each in names if each not in self._values and each not in shapes.MASK_NAMES)
        self._values[name] = value
        self._masks = dict.fromkeys(_spellings(value), mask(name)) | self._masks
        self._compiled = None

    def _add_short(self, name: str, value: str) -> None:
        self._short[name.lower(), value] = mask(name)
        for space, written in product(("", " "), (json.dumps(value), value)):
            self._masks[f'"{name}":{space}{written}'] = f'"{name}":{space}"{mask(name)}"'
        self._compiled = None

    def text(self, text: str) -> str:
        if not (spans := self._spans(text)):
            return text
        pieces, position = [], 0
        for start, end, replacement in spans:
            pieces += [text[position:start], replacement]
            position = end
        return "".join([*pieces, text[position:]])

    def value(self, value: Json) -> Json:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return self._object(value)
        if isinstance(value, list | tuple):
            return [self.value(item) for item in value]
        if isinstance(value, int) and self._masks and str(value) in self._masks:
            return self._masks[str(value)]
        return value

    def fields(self, fields: JsonObject, of: Any = None) -> JsonObject:
        """Some fields of one of Greenroom's own values, whose type is `of`.

        Their names and fixed words stay, even where a weak password is one of them: the value must still be read.
        """
        return {
            name: value if type(value) in _HOLD_NO_SECRET else self._own_field(name, value, *_field_type(of, name))
            for name, value in fields.items()
        }

    def _own_field(self, name: str, value: Json, words: frozenset[str], model: Any) -> Json:
        if model and isinstance(value, list):
            return [self._own_field(name, item, words, model) for item in value]
        if model and isinstance(value, dict):
            return self.fields(value, model)
        return value if isinstance(value, str) and value in words else self._field(name, value)

    def _object(self, fields: JsonObject) -> JsonObject:
        masked: JsonObject = {}
        for key, item in fields.items():
            shown = self.value(key)
            # Keys of one shape have one mask, and none of their entries may be lost.
            masked[f"{shown} {len(masked)}" if shown in masked else shown] = self._field(key, item)
        return masked

    def _field(self, name: object, value: Json) -> Json:
        masked = self.value(value)
        if not isinstance(name, str) or not isinstance(value, str | int) or masked != value:
            return masked
        if isinstance(value, str) and value not in self._plain and shapes.is_secret_field(name, value):
            return value if credentials.stands_in(value) else mask("NAMED_SECRET")
        return self._short.get((name.lower(), str(value)), value) if self._short else value

    def restored(self, value: Json, spell: Callable[[str], str] = str) -> Json:
        """For what was stored masked and now goes back to the agent that it came from."""
        if isinstance(value, dict):
            return {key: self.restored(item, spell) for key, item in value.items()}
        if isinstance(value, list):
            return [self.restored(item, spell) for item in value]
        if isinstance(value, str):
            return MASK.sub(lambda match: spell(self._values.get(match[1], match[0])), value)
        return value

    def header(self, name: str, value: str) -> str:
        masked: str = self._field(name, value)
        named = credentials.is_credential_name(name) and name.lower() not in _NOT_SECRET
        if masked != value or not value or not named or self._is_shown(value):
            return masked
        return value.removesuffix(credentials.without_scheme(value)) + mask(name)

    def headers(self, headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        return [(name, self.header(name, value)) for name, value in headers]

    def url(self, url: str) -> str:
        def parameter(match: re.Match[str]) -> str:
            name, value = unquote_plus(match[1]), unquote_plus(match[2])
            secret = credentials.is_secret_parameter(name, value) or (name.lower(), value) in self._short
            return f"{match[1]}={self._mask_of(value, name)}" if secret and not self._is_shown(value) else match[0]

        def login(match: re.Match[str]) -> str:
            password = unquote(match[2])
            return match[0] if self._is_shown(password) else f"{match[1]}:{self._mask_of(password, 'password')}@"

        return self.text(_URL_PARAMETER.sub(parameter, _URL_PASSWORD.sub(login, url)))

    def agent(self, agent: Agent) -> JsonObject:
        """The settings that differ from their defaults, safe to show."""
        marked = copy(self)
        marked._plain = self._plain | credentials.plain_values_of(agent)

        def shown(place: credentials.Place, value: Json) -> Json:
            parts = list(credentials.values_at(place, str(value), agent))
            if credentials.is_address_at(place):
                address = marked.url(value)
                for part in parts:
                    if part.secrets and not credentials.stands_in(part.text):
                        alone = rf"(?<=[/=]){re.escape(part.text)}(?=[/?&#@]|$)"
                        address = re.sub(alone, mask(part.secrets[0][1]), address)
                return address
            masked, secrets = marked.value(value), parts[0].secrets
            if masked != value or not secrets or credentials.stands_in(str(value)):
                return masked
            return str(value).replace(secrets[0][0], mask(secrets[0][1]))

        fields: JsonObject = credentials.with_each_value(agent.model_dump(exclude_defaults=True), shown)
        return fields

    def split_tail(self, text: str) -> tuple[str, str]:
        """The text up to where a secret may be starting, and the rest, which must wait for the next piece."""
        start = min(self._listed_from(text), shapes.unfinished_from(text))
        if start < len(text):
            # A secret may end with its own first letter: never cut through a whole one.
            start = next((match.end() for match in self._listed(text) if match.start() < start < match.end()), start)
            wholes = [*shapes.extents(text), *(match.span() for match in self._listed(text))]
            for begins, ends in sorted(wholes, reverse=True):
                start = begins if begins < start < ends else start
        return text[:start], text[start:]

    def last_piece(self, text: str) -> str:
        """Masks the end of a stream. One that was cut in the middle of a secret must not give most of it away."""
        masked = self.text(text)
        start = self._listed_from(masked)
        return masked[:start] + mask("secret") if len(masked) - start >= 2 * SHORTEST_SECRET else masked

    def starts_before(self, text: str, cut: int) -> bool:
        """Whether a secret, or the name that shows it, starts before `cut`."""
        spans = self._spans(text)
        return bool(spans) and min([spans[0][0], *(start for start, _ in shapes.extents(text))]) < cut

    def _is_shown(self, value: str) -> bool:
        return value in self._plain or credentials.stands_in(value)

    def _mask_of(self, value: str, name: str) -> str:
        return self._masks.get(value) or mask(name)

    def _listed(self, text: str) -> Iterable[re.Match[str]]:
        if not self._masks:
            return ()
        if self._compiled is None:
            self._compiled = re.compile("|".join(map(re.escape, sorted(self._masks, key=len, reverse=True))))
        return self._compiled.finditer(text)

    def _listed_from(self, text: str) -> int:
        start = len(text)
        for secret in self._masks:
            position = text.find(secret[0], max(0, len(text) - len(secret) + 1))
            while 0 <= position < start and not secret.startswith(text[position:]):
                position = text.find(secret[0], position + 1)
            if 0 <= position < start:
                start = position
        return start

    def _spans(self, text: str) -> list[tuple[int, int, str]]:
        """Where the secrets are, in order, each with its mask. Two that overlap become one."""
        if len(text) < SHORTEST_SECRET:
            return []
        listed, shaped = list(self._listed(text)), list(shapes.found_in(text))
        if not (listed or shaped):
            return []
        found = [(match.start(), match.end(), self._masks[match[0]]) for match in listed]
        found += [(a, b, mask(name)) for a, b, name in shaped if text[a:b] not in self._plain]
        spans: list[tuple[int, int, str]] = []
        for start, end, replacement in sorted(found, key=lambda span: span[0]):
            if spans and start < spans[-1][1]:
                spans[-1] = (spans[-1][0], max(end, spans[-1][1]), spans[-1][2])
            else:
                spans.append((start, end, replacement))
        return spans


def _spellings(value: str) -> Iterator[str]:
    escaped = json.dumps(value)[1:-1]
    yield from (value, quote(value, safe=""), quote(value), quote_plus(value), repr(value)[1:-1])
    yield from (escaped, escaped.replace("/", "\\/"), json.dumps(escaped)[1:-1])
    # A program's output is read line by line.
    yield from (line for line in value.splitlines() if shapes.looks_like_token(line))
