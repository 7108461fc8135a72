"""Answers the queries about images, with the Secrets that the asking policy may use."""

import asyncio
import base64
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from time import monotonic
from typing import TYPE_CHECKING, Self

import msgspec
from msgspec.structs import replace

from ostiary.facts.tenancy import OutOfBounds, locate_secret
from ostiary.images.cache import Cache, CacheEntry, lasting
from ostiary.images.clouds.helpers import helpers_for, provider_of
from ostiary.images.logins import DOCKER_HUB, canonical_host, logins_in
from ostiary.images.settings import ImageSettings
from ostiary.model.api_paths import is_path_segment
from ostiary.model.image_demand import Demand, RegistryAccess, Signer
from ostiary.model.image_reference import ImageReference, parse_image
from ostiary.model.kms_urls import is_kms_url
from ostiary.model.lookups import (
    FactSource,
    GetObject,
    ImageCheck,
    ImageData,
    LookupFailed,
    NoSource,
    Question,
)
from ostiary.model.values import Json, JsonObject, dig

if TYPE_CHECKING:
    from ostiary.images.checker import ImageChecker
    from ostiary.images.transport import RegistryTransport, Repository

SECRET_SECONDS = 10
_MAX_PULL_SECRETS = 32
_MAX_REMEMBERED = 8192  # characters of a demand, part of which a requester writes
_CONFIG_KEYS = (".dockerconfigjson", ".dockercfg")
_PUBLIC_KEY = "cosign.pub"


class ImageFacts:
    """A FactSource for ImageData and ImageCheck. Use it with `async with`.

    A Secret with no namespace is in `home`. `on_change` is called when a `watched` answer has run out.
    """

    def __init__(
        self, settings: ImageSettings, home: str = "", on_change: Callable[[], None] = lambda: None
    ) -> None:
        self._settings, self._home, self._on_change = settings, home, on_change
        self._objects: FactSource | None = None
        self._generation = 0
        self._secrets: Cache[dict[str, str] | str] = Cache(1024)
        self._started: ImageChecker | None = None
        self._expiry: tuple[float, asyncio.TimerHandle] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._expiry:
            self._expiry[1].cancel()
        await self._secrets.close()
        if self._started:
            await self._started.close()

    def read_secrets_from(self, objects: FactSource) -> None:
        if objects is not self._objects:
            self._objects = objects
            self._generation += 1

    async def fetch(self, question: Question) -> Json:
        query, tenant = question.query, question.tenant
        if isinstance(query, ImageData):
            return await self._describe(query, tenant)
        if not isinstance(query, ImageCheck):
            raise NoSource(f"there is no cluster to answer a {type(query).__name__}")
        expiries: list[float] = []
        entry = await self._check(query, tenant, expiries)
        if query.watched:
            self._announce_at(min([entry.expires, *expiries]))
        return entry.value

    @asynccontextmanager
    async def own_access(
        self, image: ImageReference
    ) -> AsyncIterator[tuple["RegistryTransport", "Repository"]]:
        """Reach a repository with the installation's logins, on behalf of no policy."""
        async with self._reaching(image, RegistryAccess(), "", []) as repository:
            yield self._checker.transport, repository

    @property
    def _checker(self) -> "ImageChecker":
        if self._started is None:
            from ostiary.images.checker import ImageChecker

            self._started = ImageChecker(self._settings)
        return self._started

    async def _describe(self, query: ImageData, tenant: str) -> JsonObject:
        image = _parsed(query.reference)
        async with self._reaching(
            image, RegistryAccess(query.pull_secrets, query.insecure, query.providers), tenant, []
        ) as repository:
            digest = image.digest
            if not digest:
                found = (await self._checker.resolve(repository, image.tag or "latest")).value
                if "failure" in found:
                    raise LookupFailed(found["failure"])
                digest = found["digest"]
            return {
                "image": query.reference,
                "resolvedImage": f"{repository}@{digest}",
                "registry": repository.host,
                "repository": repository.name,
                "identifier": image.digest or image.tag or "latest",
            } | await self._checker.describe(repository, digest)

    async def _check(self, query: ImageCheck, tenant: str, expiries: list[float]) -> CacheEntry[JsonObject]:
        demand = (_remembered if len(query.demand) <= _MAX_REMEMBERED else _decoded)(query.demand)
        access, signer = demand.access, demand.signer
        if signer and demand.message:
            return await self._judge(
                partial(self._checker.verify_message, demand.message), signer, tenant, expiries
            )
        image = _parsed(query.reference)
        if signer is None:
            async with self._reaching(image, access, tenant, expiries) as repository:
                return await self._checker.resolve(repository, image.tag or "latest")
        access = RegistryAccess(signer.pull_secrets + access.pull_secrets, access.insecure, access.providers)
        async with self._reaching(_store_of(image, signer), access, tenant, expiries) as store:
            verify = partial(self._checker.verify, store, image.digest, demand)
            return await self._judge(verify, signer, tenant, expiries)

    async def _judge(
        self,
        verify: Callable[[Signer], Awaitable[CacheEntry[JsonObject]]],
        signer: Signer,
        tenant: str,
        expiries: list[float],
    ) -> CacheEntry[JsonObject]:
        if signer.proofs.tuf or self._settings.tuf:
            signer = await self._with_trust_root(signer, tenant, expiries)
        entry = await verify(await self._with_key(signer, tenant, expiries))
        if "failure" in entry.value and await self._has_rotated(signer):
            entry = await verify(await self._with_key(signer, tenant, expiries))
        return entry

    async def _with_trust_root(self, signer: Signer, tenant: str, expiries: list[float]) -> Signer:
        """Put in the one from the policy's TUF mirror, or else from the installation's if it is needed."""
        source = signer.proofs.tuf
        if source is None and signer.needs_trust_root:
            source, tenant = self._settings.tuf, ""
        if source is None:
            return signer
        text, expires, _ = await self._checker.trust_roots.get(source, tenant)
        expiries.append(expires)
        return replace(signer, proofs=replace(signer.proofs, trust_root=text))

    @asynccontextmanager
    async def _reaching(
        self, image: ImageReference, access: RegistryAccess, tenant: str, expiries: list[float]
    ) -> AsyncIterator["Repository"]:
        """A pull secret that cannot be read is left out, as by the kubelet, and named if the registry refuses."""
        from ostiary.images.transport import NotSecure, Repository, Unauthorized

        host = canonical_host(image.registry)
        official = host == DOCKER_HUB and "/" not in image.repository
        name = f"library/{image.repository}" if official else image.repository
        # The installation's own credentials are not a tenant's to use.
        references: Sequence[str] = access.pull_secrets + (() if tenant else self._settings.pull_secrets)
        configs, unread = [], []
        for reference in references[:_MAX_PULL_SECRETS]:
            data = await self._secret(tenant, reference, expiries)
            if isinstance(data, str):
                unread.append(data)
            else:
                configs += [data[key] for key in _CONFIG_KEYS if key in data]
        if self._settings.docker_config and not tenant:
            configs.append(self._settings.docker_config)
        logins = dict.fromkeys(login for config in configs for login in logins_in(config, host, name))
        # Nor may a tenant turn off TLS, which is what keeps it from the cluster's other services.
        insecure = (access.insecure and not tenant) or self._checker.transport.allows_insecure(host)
        providers = access.providers + self._settings.providers
        helpers = () if tenant else helpers_for(host, providers, self._settings.docker_config)
        try:
            yield Repository(host, name, tuple(logins), insecure, helpers)
        except Unauthorized as error:
            if tenant and providers:
                unread.append("providers count only in a cluster-wide policy")
            elif not (tenant or helpers) and (provider := provider_of(host)):
                unread.append(f"to log in with Ostiary's own identity, add --registry-provider={provider}")
            raise LookupFailed("; ".join((str(error), *unread))) from None
        except NotSecure as error:
            if insecure or not access.insecure:
                raise
            raise LookupFailed(
                f"{error}; allowInsecureRegistry counts only in a cluster-wide policy"
            ) from None

    async def _with_key(self, signer: Signer, tenant: str, expiries: list[float]) -> Signer:
        """Put in the key that a Secret or a key service holds."""
        if is_kms_url(signer.key):
            if tenant:
                raise OutOfBounds(tenant, "read a key service, which takes Ostiary's own identity")
            key, expires, _ = await self._checker.transport.clouds.public_key(signer.key)
            expiries.append(expires)
            # sha256 is also the default, so it overrides nothing.
            hash_name = key.hash if key.hash and signer.hash == "sha256" else signer.hash
            return replace(signer, key=key.pem, hash=hash_name, pss=key.pss)
        if not signer.key_secret:
            return signer
        data = await self._secret(tenant, signer.key_secret, expiries)
        if isinstance(data, str):
            raise LookupFailed(data)
        if not data.get(_PUBLIC_KEY):
            raise LookupFailed(f"the Secret {signer.key_secret} has no {_PUBLIC_KEY}")
        return replace(signer, key=data[_PUBLIC_KEY], key_secret="")

    async def _has_rotated(self, signer: Signer) -> bool:
        if not (is_kms_url(signer.key) and await self._checker.transport.clouds.has_rotated(signer.key)):
            return False
        self._on_change()  # Workers hold verdicts by the old key.
        return True

    async def _secret(self, tenant: str, reference: str, expiries: list[float]) -> dict[str, str] | str:
        """The parts of a Secret that concern images, or why there are none."""
        namespace, name = locate_secret(tenant, reference, self._home)
        objects = self._objects

        async def read() -> CacheEntry[dict[str, str] | str]:
            try:
                if objects is None or not (is_path_segment(namespace) and is_path_segment(name)):
                    raise LookupFailed("it does not exist")
                secret = await objects.fetch(Question(GetObject("v1", "secrets", namespace, name), tenant))
                if secret is None:
                    raise LookupFailed("it does not exist")
                return lasting(SECRET_SECONDS, _texts_of(secret))
            except (LookupFailed, ValueError, TypeError) as error:
                return lasting(SECRET_SECONDS / 2, f"cannot read the Secret {namespace}/{name}: {error}")

        entry = await self._secrets.get((self._generation, namespace, name), read)
        expiries.append(entry.expires)
        return entry.value

    def _announce_at(self, moment: float) -> None:
        """Only the earliest expiry needs a timer: it makes workers forget every answer."""

        def announce() -> None:
            self._expiry = None
            self._on_change()

        if self._expiry is None or moment < self._expiry[0]:
            if self._expiry:
                self._expiry[1].cancel()
            self._expiry = moment, asyncio.get_running_loop().call_later(moment - monotonic(), announce)


def _decoded(demand: str) -> Demand:
    return msgspec.json.decode(demand, type=Demand)


# Beside the decoding, this saves hashing and comparing a new Signer for each cached answer.
_remembered = lru_cache(maxsize=256)(_decoded)


def _texts_of(secret: JsonObject) -> dict[str, str]:
    """A Secret in a file may have `stringData`."""
    keys = (*_CONFIG_KEYS, _PUBLIC_KEY)
    stored = {key: base64.b64decode(text).decode() for key in keys if (text := dig(secret, "data", key))}
    return stored | {key: str(text) for key in keys if (text := dig(secret, "stringData", key))}


def _parsed(reference: str) -> ImageReference:
    image = parse_image(reference)
    if image is None:
        raise LookupFailed(f"could not parse reference: {reference}")
    return image


def _store_of(image: ImageReference, signer: Signer) -> ImageReference:
    """Where the signatures are. A bare registry keeps the image's path, as with COSIGN_REPOSITORY."""
    if not signer.repository:
        return image
    within = _parsed(f"{signer.repository}/{image.repository}")
    return within if within.registry == signer.repository else _parsed(signer.repository)
