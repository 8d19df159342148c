"""Tells a model call from other traffic, by the table that the code for Node reads too."""

from __future__ import annotations

import json
import os
import re
from typing import Any
from urllib.parse import urlsplit

from . import link, turns

with open(os.path.join(os.path.dirname(__file__), "..", "..", "model_apis.json"), "rb") as _file:
    _TABLE = json.load(_file)

_TAP = "/tap/grt_"


def tap_traceparent(url: str, headers: dict[str, str]) -> str | None:
    """The header to add to a request for a tap that reports the call itself."""
    return turns.current() if _is_left_to_tap(url) and "traceparent" not in headers else None


def _is_left_to_tap(url: str) -> bool:
    """Model calls to this process's own tap are reported from here, where a reply can be held."""
    own_tap = link.tap_address()
    is_own = _TAP in own_tap and url.startswith(own_tap)
    return bool(re.match(_TABLE["not_for_a_provider"], url[len(own_tap) :])) if is_own else _TAP in url


def may_be_model_call(method: str, url: str, headers: dict[str, str]) -> bool:
    """Decided without the body, so that other requests' bodies are never read."""
    try:
        return bool(_matching_apis(method, url, headers))
    except ValueError:
        return False


def is_model_call(method: str, url: str, headers: dict[str, str], body: bytes) -> bool:
    apis = _matching_apis(method, url, headers)
    if any("fields" not in api for api in apis):
        return True
    present = set(_json_object(body))
    return any(
        present.issuperset(fields) and present.isdisjoint(api.get("without", ()))
        for api in apis
        for fields in api["fields"]
    )


def is_last_event(line: bytes) -> bool:
    """Whether clients take this line of an event stream as its end."""
    if not line.startswith(b"data:"):
        return False
    data = line[5:].strip()
    named = [name for name in _TABLE["last_events"] if name.encode() in data]
    return data == b"[DONE]" or (bool(named) and _json_object(data).get("type") in named)


def _matching_apis(method: str, url: str, headers: dict[str, str]) -> list[dict[str, Any]]:
    path = urlsplit(url).path.rstrip("/")
    if _is_left_to_tap(url) or "upgrade" in headers or re.search(_TABLE["never"], path):
        return []
    bases = filter(None, map(os.environ.get, _TABLE["base_url_variables"]))
    if re.search(_TABLE["sdk_user_agent"], headers.get("user-agent", "")) or any(_under(url, base) for base in bases):
        return [{}]
    return [api for api in _TABLE["apis"] if method.upper() == "POST" and re.search(api["path"], path)]


def _under(url: str, base: str) -> bool:
    try:
        return _place(url).startswith(_place(base))
    except ValueError:
        return False


def _place(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.hostname}:{parts.port or (443 if parts.scheme == 'https' else 80)}{parts.path.rstrip('/')}/"


def _json_object(data: bytes) -> dict[str, Any]:
    try:
        value = json.loads(data)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
