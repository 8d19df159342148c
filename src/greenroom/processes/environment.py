"""The variables that load Greenroom's code into a user's process, and tell it where to report."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from greenroom.core.agent import Tap
from greenroom.core.secrets.known import Secrets
from greenroom.core.turn.script import Script
from greenroom.processes.children import child_environment

INSIDE = Path(__file__).with_name("inside")
# The SDKs read the first of each; LangChain, LlamaIndex and LiteLLM the others.
_BASE_URLS = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
}
_UNLESS_SET = {
    "OTEL_TRACES_EXPORTER": "otlp",
    "OTEL_BSP_SCHEDULE_DELAY": "200",
    "OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental",
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY",
    "PYTHONUNBUFFERED": "1",
}
# The SDKs refuse to start without a key.
_REPLAY_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY", "GOOGLE_API_KEY")


@dataclass
class Link:
    """Where one agent's processes report: its address serves the code inside, the model tap and OpenTelemetry."""

    url: str
    secrets: Secrets
    replays: bool = False
    #: False until a model call has named its turn. Some servers hand the work to a task that has no context.
    has_context: bool = False
    #: Of the turns that run now, by trace id.
    scripts: dict[str, Script] = field(default_factory=dict)
    #: The processes whose code inside has reported in.
    reported: set[int] = field(default_factory=set)

    @property
    def inside_url(self) -> str:
        return f"{self.url}/inside"


def inside_environment(link: Link, defaults: Mapping[str, str]) -> dict[str, str]:
    variables = {**defaults, **child_environment()}
    # Node reads a backslash in quotes as an escape.
    preload = f'--require "{(INSIDE / "node" / "preload.cjs").as_posix()}"'
    variables |= {
        "GREENROOM_LINK": link.inside_url,
        "PYTHONPATH": os.pathsep.join(filter(None, (str(INSIDE / "python"), variables.get("PYTHONPATH")))),
        "NODE_OPTIONS": " ".join(filter(None, (preload, variables.get("NODE_OPTIONS")))),
    }
    if link.replays:
        variables |= {"GREENROOM_LINK_REQUIRED": "1"}
        variables |= {name: variables.get(name) or "unused" for name in _REPLAY_KEYS}
    return variables


def command_environment(link: Link, upstreams: Tap | None) -> dict[str, str]:
    """A base URL is changed only where the user has named the upstream behind it."""
    tapped = [name for provider, names in _BASE_URLS.items() if getattr(upstreams, provider, None) for name in names]
    direct = ",".join(filter(None, (os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1")))
    return {
        **_UNLESS_SET,
        **inside_environment(link, {}),
        **dict.fromkeys(tapped, link.url),
        **_openai_upstream(upstreams),
        "OTEL_EXPORTER_OTLP_ENDPOINT": link.url,
        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{link.url}/v1/traces",
        **dict.fromkeys(("OTEL_EXPORTER_OTLP_PROTOCOL", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), "http/protobuf"),
        # A proxy cannot reach this machine's loopback. A lone * is a wildcard only while it stands alone.
        **dict.fromkeys(("NO_PROXY", "no_proxy"), "*" if direct.startswith("*,1") else direct),
    }


def _openai_upstream(upstreams: Tap | None) -> dict[str, str]:
    """Some libraries behave differently unless they see OpenAI's own address, so the code inside gives it back."""
    url = (upstreams and upstreams.openai) or ""
    found = re.fullmatch(r"(?:https://)?((?:[\w-]+\.)*api\.openai\.com)/v1/?", url.strip())
    return {"GREENROOM_OPENAI_UPSTREAM": f"https://{found[1]}/v1"} if found else {}
