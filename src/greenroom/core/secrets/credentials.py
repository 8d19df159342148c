"""Tells which headers, addresses, variables and settings of an agent hold secrets."""

import base64
import binascii
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias
from urllib.parse import parse_qsl, unquote, urlsplit

from greenroom.core.agent import Agent, Target
from greenroom.core.secrets import shapes
from greenroom.core.values import Json

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+")
_CREDENTIAL_WORDS = frozenset({"key", "auth", "pass", "pwd", "sig", "jwt", "pat", "bearer", "credentials"})
_CREDENTIAL_ENDINGS = (
    "apikey",
    "apikeys",
    "authentication",
    "authorization",
    "cookie",
    "credential",
    "passphrase",
    "passwd",
    "password",
    "passwords",
    "secret",
    "secrets",
    "signature",
    "subprotocols",
    "token",
)
_HARMLESS_HEADERS = re.compile(r"accept|content-|user-agent|origin|host|(http-)?referer|.*-(version|beta|id)$", re.I)
_OTHER_KEYS = re.compile(r"(sort|order|group|partition|primary|foreign|row|cache|project|idempotency)[-_]?key", re.I)
_SEVERAL = re.compile(r"(api|access|refresh|private)[-_]?(keys|tokens)", re.I)
#: A name with such an ending says something about a credential, as AUTH_MODE and `auth.type` do, and holds none.
_DESCRIBES = re.compile(
    r"(^|[-_]|(?<=[a-z])(?=[A-Z]))(?i:url|uri|endpoint|host|port|domain|file|path|dir|sock|mode|type|scheme|method|name"
    r"|user|username|email|id|header|limit|ttl|timeout|seconds|minutes|length|region|scopes?|provider|version|enabled"
    r"|algorithm|audience|issuer)$|^(OLD)?PWD$"
)
_FILE_PATH = re.compile(r"(/|~/|\.\.?/|[A-Z]:\\)([^A-Z+=]*|.*\.\w+)")
#: After such a segment of a path comes an id, as in /accounts/….
_COLLECTION = re.compile(r"(?!.*(hook|key|token|secret)s$)[a-z_-]{3,}s", re.I)
_VARIABLE = re.compile(r"\$\{\w+(:-)?\}")
_SCHEME = re.compile(r"(?:bearer|basic|token|apikey|api-key|key)\s+(\S+)", re.I)

#: The way to a value in an agent's settings, as in ("body", "auth", "value"). A list's items share their list's place.
Place: TypeAlias = tuple[str, ...]
#: A secret, and the name that stands in for it.
Named: TypeAlias = tuple[str, str]


class SettingValue(NamedTuple):
    place: Place
    text: str
    secrets: list[Named]
    #: What the user says of it: True for secret, False for plain.
    marked: bool | None


def is_credential_name(name: str) -> bool:
    # Every header of every request is asked about. A span's attribute can have a name of megabytes.
    return (_has_credential_word if len(name) < 200 else _has_credential_word.__wrapped__)(name)


@lru_cache(maxsize=1024)
def _has_credential_word(name: str) -> bool:
    words = [word.lower() for word in _WORDS.findall(_OTHER_KEYS.sub("", name))]
    return bool(_SEVERAL.search(name)) or any(
        word in _CREDENTIAL_WORDS or word.endswith(_CREDENTIAL_ENDINGS) for word in words
    )


def is_secret_header(name: str, value: str) -> bool:
    """Apps name their credential headers freely, so a value that looks like a token counts under any name."""
    if is_credential_name(name):
        return True
    if _HARMLESS_HEADERS.match(name):
        return False
    return without_scheme(value) != value or shapes.looks_like_token(value)


def without_scheme(value: str) -> str:
    match = _SCHEME.fullmatch(value.strip())
    return match[1] if match else value


def label(name: str) -> str:
    """A name that a shell accepts as a variable."""
    return re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_").upper() or "SECRET"


def stands_in(value: str) -> bool:
    """Whether the value is a mask or a `${VAR}`, which names a secret without being one."""
    return bool(re.fullmatch(rf"\[redacted:\w+\]|{_VARIABLE.pattern}", without_scheme(value)))


def secrets_of(agent: Agent) -> dict[str, str]:
    """Each secret value in the agent's settings, with the name that stands in for it."""
    return dict(secret for value in values_of(agent) for secret in value.secrets)


def secrets_of_target(target: Target) -> dict[str, str]:
    """The one list: the settings, the store, the environment and the project's .env files."""
    # A variable's name wins, since an exported test can refer to it.
    return target.secrets | {
        value: name for value, name in secrets_of(target.agent).items() if value not in target.secrets
    }


def plain_values_of(agent: Agent) -> set[str]:
    """What the user has marked as plain. An entry that is no place is the value itself."""
    marked = [value.text for value in values_of(agent) if value.marked is False] if agent.plain else []
    return {*agent.plain, *marked, *map(without_scheme, marked)}


def values_of(agent: Agent) -> list[SettingValue]:
    """An address counts as its login, the segments of its path and its query parameters."""
    values: list[SettingValue] = []

    def note(place: Place, value: Json) -> Json:
        values.extend(values_at(place, str(value), agent))

    with_each_value(agent.model_dump(exclude_defaults=True), note)
    return values


def with_each_value(value: Json, change: Callable[[Place, Json], Json], place: Place = ()) -> Json:
    """A copy of some settings in which each text and number has been through `change`."""
    if isinstance(value, dict):
        return {key: with_each_value(item, change, (*place, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [with_each_value(item, change, place) for item in value]
    return (
        change(place, value)
        if type(value) in (str, int, float) and place[0] not in ("secret", "plain", "limits")
        else value
    )


def is_address_at(place: Place) -> bool:
    return place[0] in ("url", "tap") or (place[0] == "mcp" and place[2:] == ("url",))


def values_at(place: Place, text: str, agent: Agent) -> Iterator[SettingValue]:
    parts = _address_parts(text, place) if is_address_at(place) else [(place, text, _found_at(place, text))]
    for where, part, found in parts:
        mark = marked(where, agent)
        if mark is not None and where[0] != "secret_values":
            name = "URL_KEY" if where[-2:-1] == ("path",) else where[-1]
            found = (found or [(part, label(name))]) if mark else []
        yield SettingValue(where, part, [each for each in found if each[0].strip()], mark)


def marked(place: Place, agent: Agent) -> bool | None:
    """A mark covers all that lies under its place. The nearest one counts, and secret wins a tie."""
    if not (agent.secret or agent.plain):
        return None
    for length in range(len(place), 0, -1):
        name = ".".join(place[:length]).lower()
        for marks, verdict in ((agent.secret, True), (agent.plain, False)):
            if name in map(str.lower, marks):
                return verdict
    return None


def header_secrets(headers: Mapping[str, str]) -> Iterator[Named]:
    for name, value in headers.items():
        if not is_secret_header(name, value):
            continue
        token = without_scheme(value)
        yield token, label(name)
        if name.lower() == "cookie":
            yield from ((cookie.partition("=")[2], "COOKIE") for cookie in value.split(";"))
        if value.lower().startswith("basic "):
            try:
                yield base64.b64decode(token).decode().partition(":")[2], "PASSWORD"
            except (binascii.Error, ValueError):
                continue


def url_secrets(url: str) -> Iterator[Named]:
    return (secret for _, _, found in _address_parts(url, ()) for secret in found)


def is_secret_parameter(name: str, value: str) -> bool:
    # Azure Functions take their key as `code`, which elsewhere is a country or a coupon.
    return is_credential_name(name) or (name.lower() == "code" and len(value) >= 12)


@lru_cache(maxsize=1024)
def variable_secrets(name: str, value: str) -> Sequence[Named]:
    """By its name or by its shape: MODEL and CITY hold none, and of DATABASE_URL only the password is one."""
    value = value.strip()
    if _holds_credential(name) and not _FILE_PATH.fullmatch(value) and not _is_address(value):
        return [*_shaped(value, name), (without_scheme(value), name)]
    if _is_address(value):
        return [(secret, f"{name}_{kind}") for secret, kind in url_secrets(value)]
    return _shaped(value, name)


def _holds_credential(name: str) -> bool:
    return is_credential_name(name) and not _DESCRIBES.search(name)


def _is_address(text: str) -> bool:
    return bool(re.fullmatch(r"[a-z][\w+.:-]{0,40}://\S+", text))


def _shaped(text: str, name: str) -> list[Named]:
    return [(text[found.start : found.end], label(name)) for found in shapes.found_in(text)]


def _found_at(place: Place, text: str) -> list[Named]:
    group, *names = place[2:] if place[0] == "mcp" and len(place) > 2 else place
    name = place[-1]
    if group == "headers":
        return list(header_secrets({name: text})) or _shaped(text, name)
    if group == "secret_values" or (group == "params" and is_secret_parameter(name, text)):
        return [(without_scheme(text), label(name))]
    if group == "env":
        return list(variable_secrets(name, text))
    if group in ("body", "options", "state", "oauth") and (holder := credential_in(names)):
        return [(without_scheme(text), label(holder))]
    return list(url_secrets(text)) if _is_address(text) else _shaped(text, name)


def credential_in(names: Sequence[str]) -> str | None:
    """All that `api_keys` or `auth` holds is secret, but for fields that only describe it."""
    if names and _holds_credential(names[-1]):
        return names[-1]
    if names and not _DESCRIBES.search(names[-1]):
        for index, name in enumerate(names):
            if _holds_credential(name) or (name in ("keys", "tokens") and index < len(names) - 1):
                return "_".join(names[index:])
    return None


def _address_parts(url: str, place: Place) -> Iterator[tuple[Place, str, list[Named]]]:
    try:
        address = urlsplit(url)
    except ValueError:
        return
    if address.username or address.password:
        user, password = unquote(address.username or ""), unquote(address.password or "")
        basic = base64.b64encode(f"{user}:{password}".encode(errors="replace")).decode()
        # Some services take their key as the user name.
        is_key = bool(password) or address.scheme.startswith(("http", "ws"))
        found = [(password or user, "PASSWORD"), (basic, "AUTHORIZATION")] if is_key else []
        yield (*place, "login"), password or user, found
    segments = [unquote(segment) for segment in address.path.split("/") if segment]
    for index, segment in enumerate(segments):
        is_id = shapes.is_uuid(segment) or (index and _COLLECTION.fullmatch(segments[index - 1]))
        is_key = len(segment) >= 16 and shapes.looks_like_token(segment) and not is_id and not stands_in(segment)
        yield (
            (*place, "path", str(index + 1)),
            segment,
            [(segment, "URL_KEY")] if is_key else _shaped(segment, "URL_KEY"),
        )
    for name, value in parse_qsl(address.query):
        found = [(value, label(name))] if is_secret_parameter(name, value) else _shaped(value, name)
        yield (*place, "query", name), value, found
