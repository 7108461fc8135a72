"""Keeps a folder like each `oci://` source, so that its policies are served and reloaded as files are."""

import asyncio
import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import mkdtemp

from ostiary.facts.images import ImageFacts
from ostiary.facts.policy_registry import PolicyRegistry, reference_in
from ostiary.images.settings import OCI_URL
from ostiary.model.errors import InputError
from ostiary.process import logs
from ostiary.servers.settings import ServeSettings


class PulledPolicies:
    def __init__(self, settings: ServeSettings) -> None:
        self._settings = settings
        self._folder = settings.gateway.folder / "oci"
        urls = dict.fromkeys(path for path in settings.paths if path.startswith(OCI_URL))
        self._links = {
            url: self._folder / f"{at}-{reference_in(url).repository.rpartition('/')[2]}"
            for at, url in enumerate(urls, 1)
        }
        self._digests: dict[str, str] = {}
        self.paths = [str(self._links.get(path, path)) for path in settings.paths]

    async def pull(self, images: ImageFacts) -> None:
        """Raises InputError: a gateway never starts without some of its policies."""
        self._folder.mkdir()
        for url in self._links:
            await self._refresh(images, url)

    async def follow(self, images: ImageFacts, on_fault: Callable[[InputError], None]) -> None:
        """Follow each tag, until cancelled. A fault leaves the folder as it is."""
        while tagged := [url for url in self._links if not reference_in(url).digest]:
            await asyncio.sleep(self._settings.policy_seconds)
            for url in tagged:
                try:
                    await self._refresh(images, url)
                except Exception as error:  # No registry may end a gateway that has good policies.
                    self._digests.pop(url, None)  # The next success then reloads, which ends the alert.
                    is_known = isinstance(error, InputError)
                    on_fault(InputError(str(error) if is_known else f"{url}: {type(error).__name__}"))

    async def _refresh(self, images: ImageFacts, url: str) -> None:
        registry, link = PolicyRegistry(images, self._settings.lookups.images), self._links[url]
        if (digest := await registry.pin(url)) == self._digests.get(url):
            return
        spare = Path(mkdtemp(dir=self._folder))
        try:
            await registry.pull(url, digest, spare)
            spare = _swap(link, spare)
        finally:
            await asyncio.to_thread(shutil.rmtree, spare, ignore_errors=True)
        self._digests[url] = digest
        logs.info("policies pulled", source=url, digest=digest)


def _swap(link: Path, folder: Path) -> Path:
    """Point the link at the folder in one step, and return where it led before."""
    earlier, staged = link.resolve() if link.is_symlink() else None, folder.with_suffix(".link")
    staged.symlink_to(folder)
    staged.replace(link)
    return earlier or staged
