"""Fetches the signatures that a repository holds for a digest."""

from ostiary.images.evidence import Signature, from_bundle, from_layer
from ostiary.images.registry import Descriptor, Manifest, Registry
from ostiary.images.transport import BadContent
from ostiary.sharing import all_of

_BUNDLE = "application/vnd.dev.sigstore.bundle"
_COSIGN_REFERRER = "application/vnd.dev.cosign.artifact.sig.v1+json"
# A client that fills in the fallback tag may give a referrer its configuration's type, which says nothing.
_UNTOLD = ("", "application/vnd.oci.empty.v1+json", "application/vnd.oci.image.config.v1+json")
_MAX_ITEMS = 500
_MAX_BYTES = 64 * 1024 * 1024


async def tagged(registry: Registry, digest: str, prefix: str, suffix: str) -> list[Signature]:
    """Those under the `.sig` or the `.att` tag."""
    manifest = await registry.manifest(f"{prefix}{digest.replace(':', '-')}.{suffix}")
    return await _read(registry, (manifest and manifest.layers) or [], attestation=suffix == "att")


async def referring(registry: Registry, digest: str) -> list[Signature]:
    """Sigstore bundles, and signatures that cosign stored as OCI 1.1 referrers."""
    layers = [
        layer
        for manifest in (await referrers_of_type(registry, digest, _BUNDLE, _COSIGN_REFERRER)).values()
        for layer in manifest.layers or ()
        if layer.media_type.startswith((_BUNDLE, "application/vnd.dev.cosign.simplesigning"))
    ]
    return await _read(registry, layers, attestation=False)


async def referrers_of_type(registry: Registry, digest: str, *prefixes: str) -> dict[str, Manifest]:
    """By their digests, the manifests that are listed with such a type, or with none."""
    listed = [
        each
        for each in await registry.referrers(digest)
        if each.artifact_type in _UNTOLD or each.artifact_type.startswith(prefixes)
    ]
    digests = [each.digest for each in _bounded(listed) if ":" in each.digest]
    manifests = await all_of(map(registry.manifest, digests))
    return {own: manifest for own, manifest in zip(digests, manifests, strict=True) if manifest}


async def blobs(registry: Registry, layers: list[Descriptor]) -> dict[str, bytes]:
    """By their digests. Signatures of one image often share their payload."""
    distinct = {layer.digest: layer for layer in _bounded(layers)}
    return dict(zip(distinct, await all_of(map(registry.blob, distinct.values())), strict=True))


async def _read(registry: Registry, layers: list[Descriptor], *, attestation: bool) -> list[Signature]:
    contents = await blobs(registry, layers)
    found = []
    for layer in layers:
        content = contents[layer.digest]
        if layer.media_type.startswith(_BUNDLE):
            found += from_bundle(content)
        else:
            found += from_layer(content, layer.annotations or {}, attestation=attestation)
    return found


def _bounded(descriptors: list[Descriptor]) -> list[Descriptor]:
    if len(descriptors) > _MAX_ITEMS or sum(abs(each.size) for each in descriptors) > _MAX_BYTES:
        raise BadContent(f"the image has over {_MAX_ITEMS} signatures, or over {_MAX_BYTES} bytes of them")
    return descriptors
