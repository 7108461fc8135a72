"""Reads artifacts that are signed like images: attestations that refer to one, and bundles of manifests."""

import asyncio
import base64
from collections.abc import Awaitable, Callable

import orjson

from ostiary.images import discovery
from ostiary.images.cache import CacheEntry
from ostiary.images.registry import MAX_BLOB_BYTES, Manifest, Registry
from ostiary.images.transport import BadContent
from ostiary.model.compression import GZIP, gunzip
from ostiary.model.values import Json, JsonObject, dig

_CREATED = "org.opencontainers.image.created"
_MAX_ARTIFACTS = 50
_MAX_BUNDLE_BYTES = 1024 * 1024


async def attestations(
    registry: Registry,
    digest: str,
    artifact_type: str,
    verify: Callable[[str], Awaitable[CacheEntry[JsonObject]]] | None,
) -> CacheEntry[JsonObject]:
    """Give the answer to a Demand, oldest first. `verify` judges an artifact's signatures, if it needs any."""
    # The listing is not signed. Only the artifact's own manifest says what it is, and which image it is about.
    found = [
        (own, manifest)
        for own, manifest in (await discovery.referrers_of_type(registry, digest, artifact_type)).items()
        if manifest.subject and manifest.subject.digest == digest and manifest.type == artifact_type
    ]
    if len(found) > _MAX_ARTIFACTS:
        raise BadContent(f"the image has over {_MAX_ARTIFACTS} attestations of type {artifact_type}")
    found.sort(key=lambda each: str(dig(each[1].annotations, _CREATED) or ""))
    signed, failure, expires = [], f"no attestations found for type {artifact_type}", float("inf")
    for own, manifest in found:
        verdict = await verify(own) if verify else CacheEntry({}, expires)
        if "failure" in verdict.value:
            failure = f"the {artifact_type} attestation is not verified: {verdict.value['failure']}"
        else:
            signed.append(manifest)
            expires = min(expires, verdict.expires)
    statements = [{"predicate": each} for each in await _payloads(registry, signed)]
    return CacheEntry({"statements": statements} if statements else {"failure": failure}, expires)


async def layers_of(registry: Registry, digest: str) -> list[JsonObject]:
    """What a bundle of signed manifests holds."""
    manifest = await registry.manifest(digest)
    layers = (manifest and manifest.layers) or []
    if sum(abs(each.size) for each in layers) > _MAX_BUNDLE_BYTES:
        raise BadContent(f"the bundle has over {_MAX_BUNDLE_BYTES} bytes")
    contents = await discovery.blobs(registry, layers)
    return [{"signedLayer": base64.b64encode(each).decode()} for each in contents.values()]


async def _payloads(registry: Registry, manifests: list[Manifest]) -> list[Json]:
    if any(len(each.layers or ()) != 1 for each in manifests):
        raise BadContent("an attestation must have exactly one layer")
    layers = [layer for each in manifests for layer in each.layers or ()]
    contents = await discovery.blobs(registry, layers)
    return await asyncio.to_thread(_decoded, [contents[each.digest] for each in layers])


def _decoded(contents: list[bytes]) -> list[Json]:
    payloads, room = [], MAX_BLOB_BYTES
    try:
        for content in contents:
            text = gunzip(content, room) if content.startswith(GZIP) else content
            room = max(room - len(text), 0)
            payloads.append(orjson.loads(text))
    except ValueError as error:
        raise BadContent(f"cannot read the attestation as JSON: {error}") from None
    return payloads
