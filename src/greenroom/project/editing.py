"""Changes greenroom.yaml in place, keeping its comments and layout."""

import io
import threading
from collections.abc import Mapping, Sequence

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import LiteralScalarString

from greenroom.core.values import Json
from greenroom.project import textfile
from greenroom.project.config import ConfigFile, parse_config

_one_at_a_time = threading.Lock()


def edit_config(file: ConfigFile, at: Sequence[str], changes: Mapping[str, Json]) -> None:
    """Sets keys of the mapping at that place; None removes one. Nothing is written unless the result is valid."""
    with _one_at_a_time:
        file.strict()
        text = textfile.read_text(file.path) if file.path.exists() else ""
        yaml = YAML()
        yaml.preserve_quotes, yaml.width = True, 4096
        yaml.indent(mapping=2, sequence=4, offset=2)
        root = yaml.load(text)
        comments_only = text if root is None else ""
        holder = root = root or {}
        for name in at:
            key = next((key for key in holder if str(key) == name), name)
            if holder.get(key) is None:
                holder[key] = {}
            holder = holder[key]
        for key, value in changes.items():
            if value is not None:
                holder[key] = _readable(value)
            elif key in holder:
                del holder[key]
        out = io.StringIO()
        yaml.dump(root, out)
        edited = (comments_only.rstrip() + "\n" + out.getvalue()).lstrip("\n")
        parse_config(edited, file.path.name, file.check_agent)
        textfile.write_text(file.path, edited)


def _readable(value: Json) -> Json:
    return (
        LiteralScalarString(value)
        if isinstance(value, str) and "\n" in value and value.replace("\n", "").isprintable()
        else value
    )
