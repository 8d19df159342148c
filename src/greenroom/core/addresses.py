"""Addresses as people type them."""

import ipaddress
import re
from urllib.parse import urlsplit, urlunsplit

from greenroom.core.errors import InputError

_DEFAULT_PORTS = {"http": 80, "https": 443}
_HTTP_SCHEMES = {"ws": "http", "wss": "https"}


def normalise(text: str) -> str:
    """Adds the scheme that was left out, and refuses what is no address."""
    url = text.strip()
    if re.match(r":?\d+(/|$)", url):
        url = "localhost:" + url.removeprefix(":")
    try:
        if "://" not in url:
            bare = urlsplit(f"//{url}")
            local = bare.port not in (None, 443) or is_loopback(bare.hostname or "") or "." not in bare.netloc
            url = f"{'http' if local else 'https'}://{url}"
        parts = urlsplit(url)
        valid = bool(parts.hostname) and parts.port != 0 and not re.search(r"[\s\x00-\x1f]", parts.netloc)
    except ValueError:
        valid = False
    if not valid or parts.scheme not in (*_DEFAULT_PORTS, *_HTTP_SCHEMES):
        raise InputError("That is not an HTTP address. Write it like http://localhost:8000.")
    return url


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return host.lower() == "localhost" or host.lower().endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def origin(url: str) -> str:
    """For comparing: the spellings of loopback are one host, and a socket shares its server's origin."""
    parts = urlsplit(url)
    scheme = _HTTP_SCHEMES.get(parts.scheme, parts.scheme)
    host = parts.hostname or ""
    same_machine = host in ("127.0.0.1", "::1", "0.0.0.0", "::")
    return f"{scheme}://{'localhost' if same_machine else host}:{parts.port or _DEFAULT_PORTS.get(scheme)}"


def join(url: str, path: str) -> str:
    """Adds to the path, and keeps the user's prefix and query."""
    return with_path(url, f"{urlsplit(url).path.rstrip('/')}/{path.lstrip('/')}")


def with_path(url: str, path: str) -> str:
    return urlunsplit(urlsplit(url)._replace(path=path, fragment=""))


def display(url: str) -> str:
    """For messages: no password and no query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
