"""Container image references: `registry/repository:tag@digest`."""

import re
from functools import lru_cache

from msgspec import Struct

DOCKER_IO = "docker.io"

_HOST = re.compile(r"(?:[a-zA-Z0-9][a-zA-Z0-9.-]*|\[[0-9a-fA-F:]+\])(?::[0-9]+)?")
_COMPONENT = re.compile(r"[a-z0-9]++(?:(?:__|[._]|-++)[a-z0-9]++)*+")
_TAG = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}")
_DIGEST = re.compile(r"[A-Za-z][A-Za-z0-9_.+-]*:[0-9a-fA-F]{32,}")
_MAX_LENGTH = 1024

# One for the whole process, like its time zone: every policy and every tool must read a name alike.
_default_registry = _shown_registry = DOCKER_IO


class ImageReference(Struct, frozen=True):
    """The parts as written: registry, tag and digest are empty when left out."""

    registry: str
    repository: str
    tag: str = ""
    digest: str = ""

    def __str__(self) -> str:
        name = f"{self.registry}/{self.repository}" if self.registry else self.repository
        return name + (f":{self.tag}" if self.tag else "") + (f"@{self.digest}" if self.digest else "")


def parse_image(text: str) -> ImageReference | None:
    """Split a reference, or return None when the text is not one."""
    return _parse(text) if len(text) <= _MAX_LENGTH else None


def default_registry() -> str:
    """The registry of a name that has none. It can change, so no compiled code or cache may hold it."""
    return _default_registry


def shown_registry() -> str:
    """What a classic policy sees as the registry of such a name: the default one, or nothing."""
    return _shown_registry


def set_default_registry(host: str, *, hidden: bool = False) -> None:
    global _default_registry, _shown_registry
    _default_registry, _shown_registry = host, "" if hidden else host


def normalize_image(text: str) -> ImageReference | None:
    """Fill in the shown registry, and the tag `latest` where there is no digest either."""
    image = parse_image(text)
    if image is None:
        return None
    tag = image.tag or ("" if image.digest else "latest")
    return ImageReference(image.registry or _shown_registry, image.repository, tag, image.digest)


def is_registry(text: str) -> bool:
    image = parse_image(f"{text}/name")
    return image is not None and image.registry == text and bool(text)


def qualified(image: str) -> str:
    """Put the default registry before a name that has none, so that any other reader gets the same image."""
    if _default_registry == DOCKER_IO:
        return image
    parts = parse_image(image)
    return f"{_default_registry}/{image}" if parts and not parts.registry else image


@lru_cache(maxsize=2048)
def _parse(text: str) -> ImageReference | None:
    name, at, digest = text.partition("@")
    registry, slash, rest = name.partition("/")
    names_a_host = "." in registry or ":" in registry or registry == "localhost" or not registry.islower()
    if not (slash and names_a_host and not registry.isdigit()):
        registry, rest = "", name
    elif not _HOST.fullmatch(registry):
        return None
    repository, colon, tag = rest.partition(":")
    valid = (
        all(_COMPONENT.fullmatch(part) for part in repository.split("/"))
        and (not colon or _TAG.fullmatch(tag))
        and (not at or _DIGEST.fullmatch(digest))
    )
    return ImageReference(registry, repository, tag, digest) if valid else None
