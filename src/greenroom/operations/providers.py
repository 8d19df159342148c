"""The model providers of Model mode, with the addresses and keys that were entered for them."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from pydantic import Field
from sqlalchemy import Connection

from greenroom.core import addresses
from greenroom.core.errors import InputError, NotFoundError
from greenroom.core.json import jsontext
from greenroom.core.scope import Scope
from greenroom.core.secrets.redaction import MASK, Redactor
from greenroom.core.values import Setting, Value
from greenroom.models.api import AskedApi
from greenroom.models.apis import api_of
from greenroom.models.prompt import Destination
from greenroom.operations.group import OperationGroup
from greenroom.store.accounts import secrets
from greenroom.workspace.agents.conversation_target import stored_provider
from greenroom.workspace.provider_presets import GATEWAY, PRESETS, preset_of
from greenroom.workspace.providers import KeySource, saved_name


class ProviderRecord(Value):
    """The key itself never comes back."""

    id: str
    label: str
    url: str | None = None
    model: str | None = Field(default=None, description="For agents that name none.")
    key_source: KeySource | None = Field(default=None, description="Null where there is no key.")
    key_variable: str | None = Field(default=None, description="The variable that holds the key, or would.")
    in_config: bool = Field(default=False, description="It comes from greenroom.yaml, and is changed there.")
    saved: bool = Field(default=False, description="An address or a key was entered for it.")
    problem: str | None = Field(default=None, description="Why it cannot be used yet.")


class ProviderSettings(Setting):
    url: str | None = Field(default=None, description="Left out: the provider's usual address.")
    api_key: str | None = Field(default=None, description="Left out: the saved key stays, unless the origin changes.")


class Providers(OperationGroup):
    async def listed(self, scope: Scope, address: str | None = None) -> list[ProviderRecord]:
        names = dict.fromkeys([*PRESETS, *([address] if address and preset_of(address) else [])])
        return await self.database.read(lambda c: [self._record(c, scope, name) for name in names])

    async def destination(self, scope: Scope, url: str) -> Destination:
        """Where Model mode must go to reach the server that a model call went to."""
        url = addresses.display(addresses.normalise(url))
        api = api_of("POST", urlsplit(url).path)
        form = api.form if isinstance(api, AskedApi) and url.endswith(f"/{api.route}") else None
        base = _base(url)
        known = [each for each in await self.listed(scope) if each.url and not MASK.search(addresses.display(each.url))]
        near = [each for each in known if addresses.origin(each.url or "") == addresses.origin(url)]
        # Gemini and Ollama have an API of their own beside the one that Greenroom speaks.
        exact = [each for each in near if form is None or _prefix(each.url or "") == _prefix(base)]
        if found := min(exact, key=lambda each: each.problem is not None, default=None):
            return Destination(provider=found.id, provider_protocol=form)
        if api and api.route == "api/chat":
            return Destination(provider=addresses.with_path(url, "/v1"))
        return Destination(provider=base, provider_protocol=form) if form and not MASK.search(base) else Destination()

    async def save(self, scope: Scope, provider_id: str, new: ProviderSettings) -> ProviderRecord:
        self._check_changeable(provider_id)
        url = addresses.normalise(new.url) if new.url and new.url.strip() else None
        if url and MASK.search(url):
            raise InputError("The address holds a masked secret that cannot be carried over. Type it again.")
        key = (new.api_key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputError("The key has a line break or another character that HTTP forbids. Paste it again.")

        def save(connection: Connection) -> ProviderRecord:
            def put(**fields: str | None) -> None:
                sealed = self.workspace.vault.seal(jsontext.dumps(fields))
                secrets.put(connection, scope.team_id, saved_name(provider_id), sealed)

            if key:
                put(url=url, key=key)
            else:
                kept = None
                with suppress(InputError):  # a key that can no longer be decrypted
                    before = stored_provider(connection, scope, self.directory, provider_id)
                    stays = url and addresses.origin(url) == addresses.origin(before.url or "")
                    kept = before.key if stays and before.key_source == "saved" else None
                put(url=url, key=kept)
            # The key is bound to the address that applies now, whatever the environment says later.
            if key and not url:
                put(url=stored_provider(connection, scope, self.directory, provider_id).url, key=key)
            return self._record(connection, scope, provider_id)

        return await self.database.write(save)

    async def reset(self, scope: Scope, provider_id: str) -> None:
        self._check_changeable(provider_id)
        await self.database.write(secrets.remove, scope.team_id, saved_name(provider_id))

    def _record(self, connection: Connection, scope: Scope, provider_id: str) -> ProviderRecord:
        preset = preset_of(provider_id)
        assert preset
        try:
            provider = stored_provider(connection, scope, self.directory, provider_id)
        except InputError as error:
            in_config = self._in_config(provider_id)
            saved = secrets.get(connection, scope.team_id, saved_name(provider_id)) is not None
            return ProviderRecord(
                id=provider_id, label=preset.label, problem=str(error), in_config=in_config, saved=saved
            )
        return ProviderRecord(
            id=provider_id,
            label=preset.label,
            url=provider.url and Redactor(provider.secrets).url(provider.url),
            model=provider.model,
            key_source=provider.key_source,
            key_variable=provider.key_variable or next(iter(preset.key_variables), None),
            in_config=provider.in_config,
            saved=provider.saved,
            problem=provider.problem,
        )

    def _in_config(self, provider_id: str) -> bool:
        return provider_id == GATEWAY and self.workspace.config.current().gateway is not None

    def _check_changeable(self, provider_id: str) -> None:
        if preset_of(provider_id) is None:
            raise NotFoundError(f"Provider not found. Choose from: {', '.join(PRESETS)}.")
        if self._in_config(provider_id):
            raise InputError("The gateway is set in greenroom.yaml. Change it there.")


def _base(url: str) -> str:
    """Azure's older routes name a deployment, or no version. Its /openai/v1 serves the same models."""
    base = re.sub(r"/(chat/completions|responses|messages)$", "", url)
    return re.sub(r"(?<=[^/])/openai/deployments/[^/]+$|(?<=\.azure\.com)/openai$", "/openai/v1", base)


def _prefix(base: str) -> str:
    return urlsplit(base).path.rstrip("/").removesuffix("/v1")
