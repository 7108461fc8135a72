"""Container image references: `registry/repository:tag@digest`."""

import re
from functools import lru_cache

from msgspec import Struct

DEFAULT_REGISTRY = "docker.io"

_HOST = re.compile(r"(?:[a-zA-Z0-9][a-zA-Z0-9.-]*|\[[0-9a-fA-F:]+\])(?::[0-9]+)?")
_COMPONENT = re.compile(r"[a-z0-9]++(?:(?:__|[._]|-++)[a-z0-9]++)*+")
_TAG = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}")
_DIGEST = re.compile(r"[A-Za-z][A-Za-z0-9_.+-]*:[0-9a-fA-F]{32,}")
_MAX_LENGTH = 1024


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
