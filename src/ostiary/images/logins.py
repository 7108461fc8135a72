"""Finds a repository's logins in Docker's config files, which is also what pull secrets hold."""

import base64
from collections.abc import Iterator
from contextlib import suppress

import orjson
from msgspec import Struct

from ostiary.model.values import Json
from ostiary.model.wildcard import matches

DOCKER_HUB = "index.docker.io"
_HUB_NAMES = ("", "docker.io", "registry-1.docker.io")


class Login(Struct, frozen=True):
    username: str = ""
    password: str = ""
    identity_token: str = ""  # exchanged for an access token
    registry_token: str = ""  # is one

    def __repr__(self) -> str:
        return f"Login({self.username!r})"

    @property
    def basic(self) -> str:
        return "Basic " + base64.b64encode(f"{self.username}:{self.password}".encode()).decode()


def canonical_host(registry: str) -> str:
    return DOCKER_HUB if registry.lower() in _HUB_NAMES else registry.lower()


def logins_in(config: str, host: str, repository: str) -> Iterator[Login]:
    """Yield those that apply, the most specific first. As for the kubelet, `*` stands within one label."""
    try:
        parsed = orjson.loads(config)
    except ValueError:
        return
    entries = parsed.get("auths", parsed) if isinstance(parsed, dict) else None
    if not isinstance(entries, dict):
        return
    # In reverse order, a path comes before its prefix and a name before `*`.
    for place in sorted(entries, key=_split, reverse=True):
        if _covers(*_split(place), host, repository) and (login := _read(entries[place])):
            yield login


def _split(place: str) -> tuple[str, str]:
    """The host and the path, without a scheme or the API's version."""
    pattern, _, path = place.rpartition("://")[2].partition("/")
    version, _, rest = path.partition("/")
    return pattern, (rest if version in ("v1", "v2") else path).strip("/")


def _covers(pattern: str, path: str, host: str, repository: str) -> bool:
    wanted, labels = (name.replace(":", ".:").split(".") for name in (canonical_host(pattern), host))
    return (
        bool(pattern)
        and len(wanted) == len(labels)
        and all(map(matches, wanted, labels))
        and (not path or f"{repository}/".startswith(f"{path}/"))
    )


def _read(entry: Json) -> Login | None:
    if not isinstance(entry, dict):
        return None
    username, password, identity, token, joined = (
        str(entry.get(key) or "")
        for key in ("username", "password", "identitytoken", "registrytoken", "auth")
    )
    if joined:
        with suppress(ValueError):
            username, _, password = base64.b64decode(joined).decode().partition(":")
    return Login(username, password, identity, token) if password or identity or token else None
