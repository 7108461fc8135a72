"""The URLs that policies may call."""

import re
from collections.abc import Iterable
from urllib.parse import unquote, urlsplit

from msgspec import Struct

from ostiary.model import wildcard

_DEFAULT_PORTS = {"http": 80, "https": 443}
_ALLOWED = re.compile(
    r"(https?://)?([\w*][\w*.-]*|\[[0-9a-f:.]+\])(:(\d+|\*))?(/[^\s*?#]*)?", re.ASCII | re.IGNORECASE
)


class UrlParts(Struct, frozen=True):
    """A URL's parts. In an allowed place, scheme, host and port may hold wildcards."""

    scheme: str
    host: str
    port: str
    segments: tuple[str, ...]


def parse_allowed(text: str) -> UrlParts:
    """Read `*`, or `[scheme://]host[:port][/path]`, where the scheme is https. Raises ValueError."""
    if text == "*":
        return UrlParts("*", "*", "*", ())
    scheme, _, rest = text.rpartition("://")
    authority, _, path = rest.partition("/")
    any_port = authority.endswith(":*")
    parts = urlsplit(f"{scheme or 'https'}://{authority.removesuffix(':*')}")
    # A bare word is more likely `true`, or a PATH that the flag swallowed, than a host.
    is_word = not scheme and not set(authority) & set(".:")
    if is_word or not parts.hostname or parts.port == 0 or not _ALLOWED.fullmatch(text):
        raise ValueError("write it like https://api.example.com/v1, http://*.tools.svc:8080 or *")
    port = "*" if any_port else str(parts.port or _DEFAULT_PORTS[parts.scheme])
    return UrlParts(parts.scheme, parts.hostname, port, tuple(filter(None, unquote(path).split("/"))))


def allows(allowed: Iterable[UrlParts], scheme: str, host: str, port: int, path: str) -> bool:
    """`path` is decoded. One that a server might resolve upward is under no path but the root."""
    segments = tuple(filter(None, path.replace("\\", "/").split("/")))
    climbs = any(segment.partition(";")[0] == ".." or "%" in segment for segment in segments)
    return scheme in _DEFAULT_PORTS and any(
        wildcard.matches(place.scheme, scheme)
        and wildcard.matches(place.host, host.lower())
        and wildcard.matches(place.port, str(port))
        and segments[: len(place.segments)] == place.segments
        and not (climbs and place.segments)
        for place in allowed
    )
