"""The model providers that Greenroom knows by name."""

import re
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from greenroom.core import addresses
from greenroom.core.errors import InputError
from greenroom.core.validation import suggestion

GATEWAY = "gateway"
#: In place of a provider: the agent's own address, with its own credentials.
OWN_ADDRESS = "agent"


@dataclass(frozen=True)
class Preset:
    label: str
    #: None where each user has an address of their own.
    url: str | None
    key_variables: tuple[str, ...] = ()
    url_variable: str | None = None
    needs_key: bool = True
    protocol: str = "openai"
    key_header: str = "Authorization"
    #: Added to an address that has no path.
    base_path: str = ""


PRESETS = {
    GATEWAY: Preset("LiteLLM gateway", None, ("LITELLM_PROXY_API_KEY",), "LITELLM_PROXY_API_BASE", needs_key=False),
    "openai": Preset(
        "OpenAI", "https://api.openai.com/v1", ("OPENAI_API_KEY",), "OPENAI_BASE_URL", protocol="responses"
    ),
    "anthropic": Preset(
        "Anthropic",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        "ANTHROPIC_BASE_URL",
        protocol="anthropic",
        key_header="x-api-key",
    ),
    "gemini": Preset(
        "Gemini", "https://generativelanguage.googleapis.com/v1beta/openai", ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    ),
    "openrouter": Preset("OpenRouter", "https://openrouter.ai/api/v1", ("OPENROUTER_API_KEY",)),
    "azure": Preset(
        "Azure OpenAI",
        None,
        ("AZURE_OPENAI_API_KEY",),
        "AZURE_OPENAI_ENDPOINT",
        protocol="responses",
        key_header="api-key",
        base_path="/openai/v1",
    ),
    "ollama": Preset("Ollama", "http://localhost:11434/v1", needs_key=False, base_path="/v1"),
    "llama.cpp": Preset("llama.cpp", "http://localhost:8080/v1", needs_key=False, base_path="/v1"),
}


def preset_of(name: str) -> Preset | None:
    """Any other server is a provider under its address. That is shown in clear, so it has no login and no query."""
    if re.fullmatch(r"https?://[^\s@?#$]+", name):
        with suppress(InputError):
            return Preset(urlsplit(addresses.normalise(name)).netloc, name, needs_key=False)
    return PRESETS.get(name)


def unknown_provider(name: str | None) -> str | None:
    """What to tell the user, or None if the name is known."""
    if name is None or name == OWN_ADDRESS or preset_of(name):
        return None
    if "://" in name:
        return "Write a provider's address like http://localhost:8000/v1, with no login, query or variable."
    return f'Unknown provider "{name}". {suggestion(name, [*PRESETS, OWN_ADDRESS])}'
