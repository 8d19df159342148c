"""Where a tapped request goes."""

import re
from urllib.parse import unquote, urlsplit, urlunsplit

from starlette.exceptions import HTTPException

from greenroom.core import addresses
from greenroom.core.agent import Tap

KEY_PREFIX = "grt_"


def is_tap_address(url: str) -> bool:
    return f"/tap/{KEY_PREFIX}" in unquote(url)


def upstream_url(upstreams: Tap, provider: str, path: str, query: str) -> str:
    base: str | None = getattr(upstreams, provider)
    if not base:
        raise HTTPException(
            404, f"This agent's tap has no {provider} upstream. Set tap.{provider} to the real base URL."
        )
    if is_tap_address(base):
        raise HTTPException(422, f"tap.{provider} is itself a tap address. Set it to the real base URL.")
    if ".." in re.split(r"[/\\]", unquote(path)):
        raise HTTPException(400, "The tap forwards only to paths under its upstream.")
    parts = urlsplit(addresses.normalise(base))
    prefix = parts.path.rstrip("/")
    # Clients disagree on whether `/v1` belongs to the base or to the route.
    if prefix.endswith("/v1") and path.startswith("/v1/"):
        path = path.removeprefix("/v1")
    elif provider == "anthropic" and not prefix.endswith("/v1") and not path.startswith("/v1/"):
        path = f"/v1{path}"
    whole_query = "&".join(filter(None, (parts.query, query)))
    return urlunsplit(parts._replace(path=prefix + path, query=whole_query, fragment=""))
