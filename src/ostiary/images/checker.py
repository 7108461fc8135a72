"""Resolves, describes and verifies images, doing each piece of work once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib import import_module
from math import inf
from time import monotonic

import msgspec
from msgspec.structs import replace
from yarl import URL

from ostiary.images import attached, discovery
from ostiary.images.cache import Cache, CacheEntry, lasting
from ostiary.images.evidence import Signature
from ostiary.images.registry import DIGEST, MAX_BLOB_BYTES, Registry
from ostiary.images.settings import ImageSettings
from ostiary.images.transport import BadContent, RegistryTransport, Repository
from ostiary.images.tuf_roots import TufRoots
from ostiary.model.image_demand import Demand, SignedMessage, Signer
from ostiary.model.lookups import LookupFailed
from ostiary.model.nesting import dump_json
from ostiary.model.values import JsonObject

FAILURE_SECONDS = 5
# A signature stays true, but a newer scan may overturn an attestation.
ATTESTATION_SECONDS = 30
# Long enough for the next signer of the same review.
_EVIDENCE_SECONDS = 1
_REVOCATION_SECONDS = 60


class ImageChecker:
    def __init__(self, settings: ImageSettings) -> None:
        self.transport = RegistryTransport(settings)
        self.trust_roots = TufRoots(settings, self.transport)
        self._settings = settings
        self._answers: Cache[JsonObject] = Cache(settings.cache_size)
        self._evidence: Cache[list[Signature]] = Cache(64)
        self._revocations: Cache[bytes] = Cache(256)

    async def close(self) -> None:
        await self._answers.close()
        await self._evidence.close()
        await self._revocations.close()
        await self.trust_roots.close()
        await self.transport.close()

    async def resolve(self, repository: Repository, tag: str) -> CacheEntry[JsonObject]:
        async def compute() -> CacheEntry[JsonObject]:
            async with self._in_time(repository):
                digest = await Registry(self.transport, repository).resolve(tag)
            if digest is None:
                return lasting(0, {"failure": f"image tag not found: {repository}:{tag}"})
            return lasting(self._settings.tag_seconds, {"digest": digest})

        return await self._answers.get(("tag", repository, tag), compute)

    async def describe(self, repository: Repository, digest: str) -> JsonObject:
        async def compute() -> CacheEntry[JsonObject]:
            async with self._in_time(repository):
                data = await Registry(self.transport, repository).describe(digest)
            return lasting(self._settings.cache_seconds, data, len(dump_json(data)))

        return (await self._answers.get(("data", repository, digest), compute)).value

    async def verify(
        self, store: Repository, digest: str, demand: Demand, signer: Signer
    ) -> CacheEntry[JsonObject]:
        """`signer` is the demand's, with its key and its trust root put in.

        The cache's key holds all that the verdict depends on, so a changed policy or Secret finds no old one.
        """
        predicate_type, cached = demand.predicate_type, demand.cached

        async def compute() -> CacheEntry[JsonObject]:
            if not DIGEST.fullmatch(digest):
                return lasting(self._settings.cache_seconds, {"failure": f"unsupported digest {digest}"})
            try:
                async with self._in_time(store):
                    answer, expires, _ = await self._meet(store, digest, signer, demand)
            except BadContent as error:
                answer, expires = {"failure": str(error)}, inf
            seconds = min(self._settings.cache_seconds if cached else 0, expires - monotonic())
            if "failure" in answer or predicate_type:
                seconds = min(seconds, FAILURE_SECONDS if "failure" in answer else ATTESTATION_SECONDS)
            return lasting(seconds, answer, len(dump_json(answer)))

        key = store, digest, signer, predicate_type, cached, demand.attached, demand.layers
        return await self._answers.get(key, compute)

    async def verify_message(self, message: SignedMessage, signer: Signer) -> CacheEntry[JsonObject]:
        def judge() -> JsonObject:
            from ostiary.images.messages import judge_message

            return judge_message(message, signer, self._settings.trust_root)

        async def compute() -> CacheEntry[JsonObject]:
            answer = await asyncio.to_thread(judge)
            return lasting(self._settings.cache_seconds, answer, len(msgspec.json.encode(message)))

        return await self._answers.get((message, signer), compute)

    async def _meet(
        self, store: Repository, digest: str, signer: Signer, demand: Demand
    ) -> CacheEntry[JsonObject]:
        """The answer, and when it stops being true."""
        registry = Registry(self.transport, store)
        if demand.attached:
            # As with cosign's attestations, annotations are asked only of the image's signature.
            bare, signature = replace(signer, annotations=()), Demand(cached=demand.cached)
            verify = None if signer.unsigned else partial(self._meet, store, signer=bare, demand=signature)
            return await attached.attestations(registry, digest, demand.predicate_type, verify)
        if signer.notary:
            if demand.predicate_type:
                return lasting(inf, {"failure": "Notary signs no in-toto attestations; use a referrer"})
            return await self._by_notary(registry, digest, signer)
        answer = await self._by_cosign(store, digest, signer, demand.predicate_type, demand.cached)
        if demand.layers and "failure" not in answer:
            answer = {"statements": await attached.layers_of(registry, digest)}
        return lasting(inf, answer)

    async def _by_notary(self, registry: Registry, digest: str, signer: Signer) -> CacheEntry[JsonObject]:
        try:
            await asyncio.to_thread(import_module, "ostiary.images.notary.signatures")
            from ostiary.images.notary.signatures import verify

            return await verify(registry, digest, signer, self._revocation_data)
        except ModuleNotFoundError:
            raise LookupFailed("COSE and timestamps need more libraries; install `ostiary[images]`") from None

    async def _revocation_data(self, url: str) -> bytes:
        """Its address is a certificate's word. It is signed, and so is served without TLS."""

        async def compute() -> CacheEntry[bytes]:
            async with asyncio.timeout(self._settings.seconds):
                reply = await self.transport.download(url, MAX_BLOB_BYTES, private=False, plain=True)
            if reply.status != 200:
                raise LookupFailed(f"{URL(url).host} answered with status {reply.status}")
            return lasting(
                min(self._settings.cache_seconds, _REVOCATION_SECONDS), reply.body, len(reply.body)
            )

        return (await self._revocations.get(url, compute)).value

    async def _by_cosign(
        self, store: Repository, digest: str, signer: Signer, predicate_type: str, cached: bool
    ) -> JsonObject:
        async def judged(signatures: list[Signature]) -> JsonObject:
            trust_root = self._settings.trust_root
            return await asyncio.to_thread(_judge, signatures, digest, signer, predicate_type, trust_root)

        found: list[Signature] = []
        if not signer.bundles_only:
            suffix = "att" if predicate_type else "sig"
            found = await self._signatures(store, digest, signer.tag_prefix, suffix, cached)
            # One signature is enough, but every attestation has to meet the conditions.
            if found and not predicate_type and "failure" not in (answer := await judged(found)):
                return answer
        return await judged(found + await self._signatures(store, digest, "", "", cached))

    async def _signatures(
        self, store: Repository, digest: str, prefix: str, suffix: str, cached: bool
    ) -> list[Signature]:
        async def compute() -> CacheEntry[list[Signature]]:
            registry, started = Registry(self.transport, store), monotonic()
            async with self._in_time(store):
                if suffix:
                    found = await discovery.tagged(registry, digest, prefix, suffix)
                else:
                    found = await discovery.referring(registry, digest)
            seconds = min(self._settings.cache_seconds, _EVIDENCE_SECONDS) if cached else 0
            return CacheEntry(found, started + seconds, sum(3 * len(each.payload) for each in found))

        return (await self._evidence.get((store, digest, prefix, suffix, cached), compute)).value

    @asynccontextmanager
    async def _in_time(self, repository: Repository) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._settings.seconds):
                yield
        except TimeoutError:
            raise LookupFailed(f"{repository.host} did not answer in {self._settings.seconds:g} s") from None


def _judge(
    signatures: list[Signature], digest: str, signer: Signer, predicate_type: str, trust_root: str
) -> JsonObject:
    from ostiary.images.verifier import judge  # Even the import would hold up the event loop.

    try:
        return judge(signatures, digest, signer, predicate_type, trust_root)
    except ModuleNotFoundError:
        raise LookupFailed("log proofs and timestamps need sigstore; install `ostiary[images]`") from None
