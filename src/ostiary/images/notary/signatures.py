"""Finds a digest's Notary signatures in its repository, and judges them."""

import asyncio
from datetime import UTC, datetime

from ostiary.images import discovery
from ostiary.images.cache import CacheEntry, lasting
from ostiary.images.evidence import Rejected
from ostiary.images.notary.revocation import Download, check_not_revoked
from ostiary.images.notary.verifier import TrustStore
from ostiary.images.registry import Registry
from ostiary.images.verifier import no_match
from ostiary.model.image_demand import Signer
from ostiary.model.lookups import LookupFailed
from ostiary.model.values import JsonObject

_SIGNATURE = "application/vnd.cncf.notary.signature"
_ENVELOPES = ("application/jose+json", "application/cose")
_MAX_ENVELOPE_BYTES = 256 * 1024


async def verify(
    registry: Registry, digest: str, signer: Signer, download: Download
) -> CacheEntry[JsonObject]:
    """Give the answer to a Demand, and when it stops being true."""
    store = await asyncio.to_thread(TrustStore, signer)
    layers = [
        layer
        for manifest in (await discovery.referrers_of_type(registry, digest, _SIGNATURE)).values()
        for layer in manifest.layers or ()
        if layer.media_type in _ENVELOPES and layer.size <= _MAX_ENVELOPE_BYTES
    ]
    contents = await discovery.blobs(registry, layers)
    reasons, errors = [], []
    for layer in layers:
        try:
            accepted = await asyncio.to_thread(store.accept, layer.media_type, contents[layer.digest], digest)
            for issued in accepted.revocable:
                await check_not_revoked(issued, download)
            return lasting((accepted.until - datetime.now(UTC)).total_seconds(), {"statements": []})
        except Rejected as error:
            reasons.append(str(error))
        except LookupFailed as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return lasting(float("inf"), no_match(reasons))
