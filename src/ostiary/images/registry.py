"""The OCI distribution API. Whatever is asked for by digest is checked against it."""

import hashlib
import re
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from yarl import URL

from ostiary.images.retries import Reply
from ostiary.images.transport import BadContent, RegistryTransport, Repository
from ostiary.model.lookups import LookupFailed
from ostiary.model.values import JsonObject

_INDEX = "application/vnd.oci.image.index.v1+json"
_MANIFESTS = ",".join(
    (
        _INDEX,
        "application/vnd.oci.image.manifest.v1+json",
        "application/vnd.docker.distribution.manifest.list.v2+json",
        "application/vnd.docker.distribution.manifest.v2+json",
    )
)
DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")
MAX_MANIFEST_BYTES = 4 * 1024 * 1024
MAX_BLOB_BYTES = 32 * 1024 * 1024
_MAX_PAGES = 10
_NO_REFERRERS_API = (400, 404, 405, 406)
_NEXT_PAGE = re.compile(r'<([^>]*)>\s*;\s*rel="?next')

_Shape = TypeVar("_Shape")


class Descriptor(Struct, frozen=True, rename="camel"):
    digest: str
    size: int = 0
    media_type: str = ""
    artifact_type: str = ""
    annotations: dict[str, str] | None = None
    platform: dict[str, Any] | None = None


class Manifest(Struct, frozen=True, rename="camel"):
    """An image's manifest, or an index of them."""

    config: Descriptor | None = None
    layers: list[Descriptor] | None = None
    manifests: list[Descriptor] | None = None
    artifact_type: str | None = None
    subject: Descriptor | None = None
    annotations: dict[str, Any] | None = None

    @property
    def type(self) -> str:
        """What kind of artifact it is."""
        return self.artifact_type or (self.config.media_type if self.config else "")


def digest_of(content: bytes, like: str = "sha256:") -> str:
    algorithm = like.partition(":")[0]
    return f"{algorithm}:{hashlib.new(algorithm, content).hexdigest()}"


class Registry:
    """One repository. What it does not hold is None; any other trouble is a LookupFailed."""

    def __init__(self, transport: RegistryTransport, repository: Repository) -> None:
        self._transport = transport
        self._repository = repository

    async def resolve(self, tag: str) -> str | None:
        """Ask with HEAD first, which registries do not count against their pull limits."""
        reply = await self._request("HEAD", f"manifests/{tag}")
        if reply.status == 200 and DIGEST.fullmatch(named := reply.headers.get("Docker-Content-Digest", "")):
            return named
        content = await self._manifest_bytes(tag)
        return None if content is None else digest_of(content)

    async def manifest(self, identifier: str) -> Manifest | None:
        content = await self._manifest_bytes(identifier)
        return None if content is None else self._decoded(content, Manifest)

    async def blob(self, descriptor: Descriptor) -> bytes:
        path = f"blobs/{self._checked(descriptor.digest)}"
        if descriptor.size > MAX_BLOB_BYTES:
            raise BadContent(f"{self._repository}@{descriptor.digest} is over {MAX_BLOB_BYTES} bytes")
        reply = await self._request("GET", path, "*/*", max(descriptor.size, 65536))
        if reply.status == 404:
            raise BadContent(f"{self._repository}@{descriptor.digest} does not exist")
        return self._verified(self._content(reply, path), descriptor.digest)

    async def referrers(self, digest: str) -> list[Descriptor]:
        """What refers to a digest: by the referrers API, or else by the tag that stands in for it."""
        path = f"referrers/{self._checked(digest)}"
        reply = await self._request("GET", path, _INDEX)
        if reply.status in _NO_REFERRERS_API:
            index = await self.manifest(digest.replace(":", "-")[:71])
            return (index.manifests or []) if index else []
        found: list[Descriptor] = []
        for _ in range(_MAX_PAGES):
            found += self._decoded(self._content(reply, path), Manifest).manifests or ()
            if not (link := _NEXT_PAGE.search(reply.headers.get("Link", ""))):
                return found
            reply = await self._request("GET", f"{path}?{URL(link[1]).raw_query_string}", _INDEX)
        raise BadContent(f"{self._repository}@{digest} has more than {_MAX_PAGES} pages of referrers")

    async def describe(self, digest: str) -> JsonObject:
        """An image's index, manifest and configuration. Of several platforms, linux/amd64 is preferred."""
        index, content = None, await self._existing(digest)
        manifest = self._decoded(content, Manifest)
        if manifest.manifests:
            index = self._decoded(content, dict)
            content = await self._existing(min(manifest.manifests, key=_distance).digest)
            manifest = self._decoded(content, Manifest)
        config = await self.blob(manifest.config) if manifest.config else b""
        return {
            "imageIndex": index,
            "manifest": self._decoded(content, dict),
            "configData": self._decoded(config, dict) if config else None,
        }

    async def _existing(self, digest: str) -> bytes:
        content = await self._manifest_bytes(self._checked(digest))
        if content is None:
            raise LookupFailed(f"{self._repository}@{digest} does not exist")
        return content

    async def _manifest_bytes(self, identifier: str) -> bytes | None:
        by_digest = ":" in identifier
        path = f"manifests/{self._checked(identifier) if by_digest else identifier}"
        reply = await self._request("GET", path)
        if reply.status == 404:
            return None
        content = self._content(reply, path)
        named = identifier if by_digest else reply.headers.get("Docker-Content-Digest", "")
        return self._verified(content, named) if DIGEST.fullmatch(named) else content

    async def _request(
        self, method: str, path: str, accept: str = _MANIFESTS, limit: int = MAX_MANIFEST_BYTES
    ) -> Reply:
        return await self._transport.request(self._repository, method, path, accept, limit)

    def _content(self, reply: Reply, path: str) -> bytes:
        if reply.status != 200:
            raise LookupFailed(f"{self._repository} answered with status {reply.status} for {path}")
        return reply.body

    def _checked(self, digest: str) -> str:
        if not DIGEST.fullmatch(digest):
            raise BadContent(f"{self._repository} names {digest[:80]!r}, which is not a digest")
        return digest

    def _verified(self, content: bytes, digest: str) -> bytes:
        if digest_of(content, digest) != digest:
            raise LookupFailed(f"{self._repository} sent content that does not match the digest {digest}")
        return content

    def _decoded(self, content: bytes, shape: type[_Shape]) -> _Shape:
        try:
            return msgspec.json.decode(content, type=shape)
        except (ValueError, RecursionError) as error:
            raise BadContent(f"{self._repository} sent a malformed document: {error}") from None


def _distance(descriptor: Descriptor) -> tuple[bool, ...]:
    platform = descriptor.platform or {}
    system = platform.get("os")
    return system == "unknown", system != "linux", platform.get("architecture") != "amd64"
