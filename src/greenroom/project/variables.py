"""`${VAR}` and `${VAR:-default}` in settings. `${VAR:number}` is a JSON number, and `$${` a literal `${`."""

import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from greenroom.core.agent import Agent
from greenroom.core.errors import InputError
from greenroom.core.json import jsontext
from greenroom.core.secrets import credentials
from greenroom.core.values import Json
from greenroom.project.dotenv_files import project_variables, variables_in_files

VARIABLE = re.compile(r"\$(\$?)\{(\w+)(?::-([^}]*)|:number)?\}")
_NUMBER_VARIABLE = re.compile(r"\$\{(\w+):number\}")


def names_in(text: str) -> list[str]:
    return [name for escaped, name, _ in VARIABLE.findall(text) if not escaped]


class Variables:
    """The real variables, then the project's `.env`, then the secret store."""

    def __init__(self, folder: Path, stored_secret: Callable[[str], str | None] = lambda _: None) -> None:
        self._folder = folder
        self._stored_secret = stored_secret
        #: The values filled in so far, each with its variable's name.
        self._filled: dict[str, str] = {}
        self._stored: dict[str, str] = {}

    @cached_property
    def _set(self) -> dict[str, str]:
        return project_variables(self._folder)

    def get(self, name: str) -> str:
        # A pasted secret often ends in a line break.
        if value := self._set.get(name, "").strip():
            return value
        if value := (self._stored_secret(name) or "").strip():
            self._stored[credentials.without_scheme(value)] = name
        return value

    def secrets(self, agent: Agent) -> dict[str, str]:
        """The secrets of all the variables, used or not. `agent` is filled in, and has the marks."""
        marked = [mark.removeprefix("env.") for mark in agent.secret if mark.startswith("env.")]
        variables = [
            *self._set.items(),
            *variables_in_files(self._folder),
            *((name, self.get(name)) for name in marked),
        ]
        plain = credentials.plain_values_of(agent)
        found: dict[str, str] = {}
        for name, value in variables:
            mark = credentials.marked(("env", name), agent)
            if mark:
                found.setdefault(value, name)
            elif mark is None:
                for secret, label in credentials.variable_secrets(name, value):
                    if secret not in plain:
                        found.setdefault(secret, label)
        return {**found, **self.filled_secrets(agent)}

    def filled_secrets(self, agent: Agent) -> dict[str, str]:
        """Of the variables that were filled in, those that are stored, or that are secret in the agent's settings."""
        own = credentials.secrets_of(agent) if self._filled else {}
        filled = {
            value: name
            for value, name in self._filled.items()
            if value in own
            or (
                credentials.marked(("env", name), agent) is None
                and (value, name) in credentials.variable_secrets(name, value)
                and value not in credentials.plain_values_of(agent)
            )
        }
        return {**filled, **self._stored}

    def fill(self, value: Json, where: str) -> Json:
        """`where` names the setting in messages, as in agents.weather."""
        if isinstance(value, dict):
            return {key: self.fill(item, f"{where}.{key}") for key, item in value.items()}
        if isinstance(value, list):
            return [self.fill(item, where) for item in value]
        if isinstance(value, str) and "${" in value:
            text = VARIABLE.sub(lambda match: self._value(match, where), value)
            if not (as_number := _NUMBER_VARIABLE.fullmatch(value)):
                return text
            if type(number := jsontext.parse_or_text(text)) not in (int, float):
                raise InputError(f"{where} needs a number, but {as_number[1]} holds none. Set it to one.")
            return number
        return value

    def _value(self, match: re.Match[str], where: str) -> str:
        escaped, name, default = match.groups()
        if escaped:
            return match[0][1:]
        value = self.get(name)
        if ".secret_values." in where:
            default = default or ""  # it is only masked, so a machine that lacks it loses nothing
        if not value and default is None:
            raise InputError(
                f"{where} uses ${{{name}}}, which is not set. Set it in the environment, in .env or with "
                f"`greenroom secret set {name}`. For the text itself, write $${{{name}}}."
            )
        self._filled[credentials.without_scheme(value)] = name
        return value or default
