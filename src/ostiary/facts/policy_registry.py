"""Pulls and pushes the policies at `oci://` URLs, with the logins that images have."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ostiary.facts.images import ImageFacts
from ostiary.images.policy_artifacts import PolicyArtifact, files_in, wanted_layers
from ostiary.images.pushing import push
from ostiary.images.registry import Descriptor, Registry
from ostiary.images.settings import OCI_URL, ImageSettings
from ostiary.model.errors import InputError, Origin
from ostiary.model.image_demand import Demand, Signer
from ostiary.model.image_reference import ImageReference, parse_image
from ostiary.model.lookups import ImageCheck, LookupFailed, Question
from ostiary.model.url_credentials import shown_url
from ostiary.model.values import JsonObject
from ostiary.sharing import all_of

_PUSH_SECONDS = 600


class PolicyRegistry:
    """Every fault is an InputError that names the URL."""

    def __init__(self, images: ImageFacts, settings: ImageSettings) -> None:
        self._images, self._settings = images, settings

    async def pin(self, url: str) -> str:
        """The digest that a URL names, or that its tag points to."""
        reference = reference_in(url)
        async with _about(url, self._settings.seconds):
            return reference.digest or str((await self._ask(reference, None))["digest"])

    async def pull(self, url: str, digest: str, folder: Path, *, tests: bool = False) -> None:
        """Write the files of that very digest, once its signature holds, if one is demanded."""
        reference = replace(reference_in(url), digest=digest)
        async with _about(url, self._settings.seconds):
            if self._settings.policy_signer:
                await self._ask(reference, self._settings.policy_signer)
            async with self._images.own_access(reference) as (transport, repository):
                registry = Registry(transport, repository)
                if (manifest := await registry.manifest(digest)) is None:
                    raise LookupFailed(f"the registry has no {digest}")
                layers = wanted_layers(manifest.layers or [], tests=tests)
                contents = await all_of(map(registry.blob, layers))
            await asyncio.to_thread(_write, layers, contents, folder)

    async def push(self, url: str, artifact: PolicyArtifact) -> str:
        """Return the URL with its digest."""
        reference = reference_in(url)
        if reference.digest:
            raise InputError("names a digest, which follows from the content; give a tag", Origin(url))
        tag = reference.tag or "latest"
        async with _about(url, _PUSH_SECONDS), self._images.own_access(reference) as (transport, repository):
            digest = await push(transport, replace(repository, rights="pull,push"), artifact, tag)
        return f"{OCI_URL}{replace(reference, tag=tag, digest=digest)}"

    async def _ask(self, reference: ImageReference, signer: Signer | None) -> JsonObject:
        demand = msgspec.json.encode(Demand(signer=signer, cached=False)).decode()
        answer: JsonObject = await self._images.fetch(Question(ImageCheck(str(reference), demand)))
        if "failure" in answer:
            raise LookupFailed(f"is not verified: {answer['failure']}" if signer else answer["failure"])
        return answer


def reference_in(url: str) -> ImageReference:
    reference = parse_image(url.removeprefix(OCI_URL))
    if reference is None or not reference.registry:
        problem = "is not like oci://registry.example.com/policies:v1, with a tag or @sha256:DIGEST"
        raise InputError(problem, Origin(shown_url(url)))
    return reference


@asynccontextmanager
async def _about(url: str, seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise InputError(f"the registry did not answer in {seconds:g} s", Origin(url)) from None
    except (LookupFailed, OSError, ValueError) as error:
        raise InputError(str(error), Origin(url)) from None


def _write(layers: list[Descriptor], contents: list[bytes], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files_in(layers, contents).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
