"""Changes greenroom.yaml in place, keeping its comments and layout."""

import io
import threading
from collections.abc import Mapping, Sequence

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from greenroom.core.errors import InputError
from greenroom.core.values import Json
from greenroom.project import textfile
from greenroom.project.config import Config, ConfigFile, parse_config

_one_at_a_time = threading.Lock()


def edit_config(file: ConfigFile, at: Sequence[str], changes: Mapping[str, Json]) -> None:
    """Sets keys of the mapping at that place; None removes one. Nothing is written unless the result is as meant."""
    with _one_at_a_time:
        meant = file.strict().model_dump(exclude_unset=True)
        _change(meant, at, changes)
        text = textfile.read_text(file.path) if file.path.exists() else ""
        by_hand = f"The file is as it was: make this change in {file.path.name} itself."
        try:
            edited = _edited(text, at, {key: _readable(value) for key, value in changes.items()})
        except (YAMLError, ValueError, LookupError, TypeError, AttributeError):
            raise InputError(f"This YAML cannot be changed in place, as with a tag. {by_hand}") from None
        if parse_config(edited, file.path.name, file.check_agent) != Config.model_validate(meant):
            raise InputError(f"The change would reach other settings, as with an anchor that they share. {by_hand}")
        textfile.write_text(file.path, edited)


def _edited(text: str, at: Sequence[str], changes: Mapping[str, Json]) -> str:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    root = yaml.load(text)
    comments_only = text if root is None else ""
    root = root or {}
    _change(root, at, changes)
    out = io.StringIO()
    yaml.dump(root, out)
    return (comments_only.rstrip() + "\n" + out.getvalue()).lstrip("\n")


def _change(holder: Json, at: Sequence[str], changes: Mapping[str, Json]) -> None:
    for name in at:
        key = next((key for key in holder if str(key) == name), name)
        if holder.get(key) is None:
            holder[key] = {}
        holder = holder[key]
    for key, value in changes.items():
        if value is not None:
            holder[key] = value
        elif key in holder:
            del holder[key]


def _readable(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _readable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_readable(item) for item in value]
    if not isinstance(value, str):
        return value
    if not value.replace("\n", "").isprintable():
        return DoubleQuotedScalarString(value)
    return LiteralScalarString(value) if "\n" in value else value
