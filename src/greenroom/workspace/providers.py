"""Finds the address and key of a provider for Model mode."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from greenroom.core import addresses
from greenroom.core.agent import Agent
from greenroom.core.errors import InputError
from greenroom.core.json import jsontext
from greenroom.core.scope import Scope
from greenroom.project.config import Gateway
from greenroom.project.variables import Variables
from greenroom.workspace.provider_presets import GATEWAY, PRESETS, Preset, preset_of, unknown_provider
from greenroom.workspace.workspace import Workspace

SecretLookup: TypeAlias = Callable[[str], str | None]
KeySource: TypeAlias = Literal["config", "saved", "variable"]


@dataclass(frozen=True)
class Provider:
    """It holds the key, so it never leaves the process."""

    preset: Preset
    url: str | None
    protocol: str
    key: str | None = field(default=None, repr=False)
    key_source: KeySource | None = None
    key_variable: str | None = None
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    secrets: dict[str, str] = field(default_factory=dict, repr=False)
    model: str | None = None
    in_config: bool = False
    saved: bool = False

    @property
    def problem(self) -> str | None:
        """What keeps it from being used, and what to do about it."""
        preset = self.preset
        if not self.url:
            return f"{preset.label} has no address. Enter one in Model mode, or set {preset.url_variable}."
        if preset.needs_key and not self.key:
            return f"{preset.label} needs a key. Enter one in Model mode, or set {preset.key_variables[0]}."
        return None

    def request_headers(self) -> dict[str, str]:
        name = "x-api-key" if self.protocol == "anthropic" else self.preset.key_header
        key = {name: f"Bearer {self.key}" if name == "Authorization" else self.key} if self.key else {}
        return {**key, **self.headers}


def saved_name(provider_id: str) -> str:
    """An address and key that were entered in the UI are one secret, so the key cannot outlive its address."""
    return f"provider/{provider_id}"


def find_provider(provider_id: str, workspace: Workspace, scope: Scope, stored_secret: SecretLookup) -> Provider:
    """The config file wins over what was entered in the UI, and that over the environment."""
    if (preset := preset_of(provider_id)) is None:
        raise InputError(unknown_provider(provider_id) or "The agent's own address has no provider settings.")
    if provider_id == GATEWAY and (gateway := workspace.config.current().gateway):
        # On a team server the file is the operator's: a team's secrets must not steer where its key goes.
        return _configured(gateway, Variables(workspace.folder, stored_secret if scope.is_local else lambda _: None))
    look_up = Variables(workspace.folder, stored_secret).get if scope.is_local else stored_secret

    def variable(name: str | None) -> str | None:
        value = name and look_up(name)
        return (value or "").strip() or None

    text = stored_secret(saved_name(provider_id))
    stored = jsontext.parse_or_text(text) if text else {}
    saved: dict[str, str] = stored if isinstance(stored, dict) else {"key": text or ""}  # from `greenroom secret set`
    own_url = _address(preset, variable(preset.url_variable) or preset.url)
    url = _address(preset, saved.get("url")) or own_url
    if key := saved.get("key"):
        return Provider(preset, url, preset.protocol, key, "saved", saved=True)
    # A variable's key was meant for the provider's own address, not for one that was typed in later.
    if url and own_url and addresses.origin(url) == addresses.origin(own_url):
        for name in preset.key_variables:
            if key := variable(name):
                return Provider(preset, url, preset.protocol, key, "variable", name, saved=bool(saved))
    return Provider(preset, url, preset.protocol, saved=bool(saved))


def _configured(gateway: Gateway, variables: Variables) -> Provider:
    filled = Gateway.model_validate(variables.fill(gateway.model_dump(), "gateway"))
    key = (filled.api_key or "").strip() or None
    return Provider(
        PRESETS[GATEWAY],
        addresses.normalise(filled.url),
        filled.protocol,
        key,
        "config" if key else None,
        headers={name: value.strip() for name, value in filled.headers.items()},
        secrets=variables.filled_secrets(Agent(url=filled.url, headers=filled.headers)),
        model=filled.model,
        in_config=True,
    )


def _address(preset: Preset, text: str | None) -> str | None:
    if not text:
        return None
    url = addresses.normalise(text)
    is_bare = addresses.display(url).rstrip("/").count("/") == 2
    return addresses.join(url, preset.base_path) if is_bare and preset.base_path else url
