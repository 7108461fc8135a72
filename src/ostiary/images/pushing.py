"""Uploads an artifact by the OCI distribution API."""

import orjson
from yarl import URL

from ostiary.images.policy_artifacts import Blob, PolicyArtifact
from ostiary.images.registry import MAX_BLOB_BYTES, MAX_MANIFEST_BYTES, digest_of
from ostiary.images.retries import Reply
from ostiary.images.transport import RegistryTransport, Repository, Upload
from ostiary.model.lookups import LookupFailed
from ostiary.model.values import JsonObject
from ostiary.sharing import all_of

_MANIFEST = "application/vnd.oci.image.manifest.v1+json"


async def push(
    transport: RegistryTransport, repository: Repository, artifact: PolicyArtifact, tag: str
) -> str:
    """Return the digest. The tag moves last, so that nobody pulls half an artifact."""

    async def send(method: str, path: str, upload: Upload | None, *expected: int) -> Reply:
        reply = await transport.request(repository, method, path, "*/*", MAX_MANIFEST_BYTES, upload)
        if reply.status not in expected:
            said = reply.body[:200].decode(errors="replace").strip()
            raise LookupFailed(f"{repository} answered a {method} with status {reply.status}: {said!r}")
        return reply

    async def store(content: bytes) -> None:
        digest = digest_of(content)
        if (await send("HEAD", f"blobs/{digest}", None, 200, 404)).status == 404:
            # The place's host is not taken: the login is this registry's.
            place = URL(
                (await send("POST", "blobs/uploads/", None, 202)).headers.get("Location", ""), encoded=True
            )
            query = f"{place.raw_query_string}&digest={digest}".removeprefix("&")
            await send("PUT", f"{place.raw_path}?{query}", Upload(content, "application/octet-stream"), 201)

    config, *layers = blobs = [artifact.config, *artifact.layers]
    body = {"schemaVersion": 2, "mediaType": _MANIFEST, "config": _described(config)}
    body["layers"] = list(map(_described, layers))
    manifest = orjson.dumps(body | ({"annotations": artifact.annotations} if artifact.annotations else {}))
    if len(manifest) > MAX_MANIFEST_BYTES or any(len(each.content) > MAX_BLOB_BYTES for each in blobs):
        raise LookupFailed("it would be too large to pull; split it")
    await store(config.content)  # Alone, so that the rest find the login.
    await all_of(map(store, {each.content for each in layers}))
    await send("PUT", f"manifests/{tag}", Upload(manifest, _MANIFEST), 201)
    return digest_of(manifest)


def _described(blob: Blob) -> JsonObject:
    found = {"mediaType": blob.media_type, "size": len(blob.content), "digest": digest_of(blob.content)}
    return found | ({"annotations": blob.annotations} if blob.annotations else {})
