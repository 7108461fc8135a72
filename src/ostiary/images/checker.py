"""Resolves, describes and verifies images, doing each piece of work once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from time import monotonic

from ostiary.images import discovery
from ostiary.images.cache import Cache, CacheEntry, lasting
from ostiary.images.evidence import Signature
from ostiary.images.registry import Registry
from ostiary.images.settings import ImageSettings
from ostiary.images.transport import BadContent, RegistryTransport, Repository
from ostiary.model.image_demand import Signer
from ostiary.model.lookups import LookupFailed
from ostiary.model.nesting import dump_json
from ostiary.model.values import JsonObject

FAILURE_SECONDS = 5
# A signature stays true, but a newer scan may overturn an attestation.
ATTESTATION_SECONDS = 30
# Long enough for the next signer of the same review.
_EVIDENCE_SECONDS = 1


class ImageChecker:
    def __init__(self, settings: ImageSettings) -> None:
        self.transport = RegistryTransport(settings)
        self._settings = settings
        self._answers: Cache[JsonObject] = Cache(settings.cache_size)
        self._evidence: Cache[list[Signature]] = Cache(64)

    async def close(self) -> None:
        await self._answers.close()
        await self._evidence.close()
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
        self, store: Repository, digest: str, signer: Signer, predicate_type: str, cached: bool
    ) -> CacheEntry[JsonObject]:
        """The key holds all that the verdict depends on, so a changed policy or Secret finds no old one."""

        async def compute() -> CacheEntry[JsonObject]:
            try:
                async with self._in_time(store):
                    answer = await self._verify(store, digest, signer, predicate_type, cached)
            except BadContent as error:
                answer = {"failure": str(error)}
            seconds = self._settings.cache_seconds if cached else 0
            if "failure" in answer or predicate_type:
                seconds = min(seconds, FAILURE_SECONDS if "failure" in answer else ATTESTATION_SECONDS)
            return lasting(seconds, answer, len(dump_json(answer)))

        return await self._answers.get((store, digest, signer, predicate_type, cached), compute)

    async def _verify(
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
