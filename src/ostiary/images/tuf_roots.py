"""Sigstore trust roots from TUF mirrors, each refreshed when it is next needed."""

import asyncio
import base64
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from ostiary.images.cache import Cache, CacheEntry, lasting
from ostiary.images.settings import ImageSettings
from ostiary.images.transport import RegistryTransport
from ostiary.model.image_demand import TufSource
from ostiary.model.lookups import LookupFailed

REFRESH_SECONDS = 600
_PUBLIC_MIRROR = "https://tuf-repo-cdn.sigstore.dev"
_MAX_FILE_BYTES = 5 * 1024 * 1024
_MAX_MIRRORS = 64


class TufRoots:
    def __init__(self, settings: ImageSettings, transport: RegistryTransport) -> None:
        self._settings, self._transport = settings, transport
        self._roots: Cache[str] = Cache(_MAX_MIRRORS)
        self._metadata: OrderedDict[tuple[str, bytes], dict[str, bytes]] = OrderedDict()

    async def close(self) -> None:
        await self._roots.close()

    async def get(self, source: TufSource, tenant: str) -> CacheEntry[str]:
        """The text of a trusted_root.json. A tenant's mirror must be public, or be allowed by a flag."""
        mirror = source.mirror.rstrip("/") or _PUBLIC_MIRROR

        async def compute() -> CacheEntry[str]:
            try:
                async with asyncio.timeout(self._settings.seconds):
                    return await self._refresh(mirror, await self._first_root(source, tenant), tenant)
            except TimeoutError:
                raise LookupFailed(f"{mirror} did not answer in {self._settings.seconds:g} s") from None
            except ModuleNotFoundError:
                raise LookupFailed("TUF needs python-tuf; install `ostiary[images]`") from None

        return await self._roots.get((source, bool(tenant)), compute)

    async def _first_root(self, source: TufSource, tenant: str) -> bytes:
        if source.root_data:
            return base64.b64decode(source.root_data)
        if "://" not in source.root_path:
            if tenant and source.root_path:
                raise LookupFailed("a namespaced policy may not read a TUF root from a file; use root.data")
            return await asyncio.to_thread(_read_root, source.root_path)
        # Nothing vouches for the first root, so it needs TLS.
        reply = await self._transport.download(source.root_path, _MAX_FILE_BYTES, private=not tenant)
        if reply.status != 200:
            raise LookupFailed(f"{source.root_path} answered with status {reply.status}")
        return reply.body

    async def _refresh(self, mirror: str, root: bytes, tenant: str) -> CacheEntry[str]:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + self._settings.seconds
        known = self._metadata.pop((mirror, root), {"root.json": root})
        self._metadata[mirror, root] = known
        if len(self._metadata) > _MAX_MIRRORS:
            self._metadata.popitem(last=False)

        async def download(url: str) -> tuple[int, bytes]:
            async with asyncio.timeout_at(deadline):
                reply = await self._transport.download(
                    url, _MAX_FILE_BYTES, private=not tenant, plain=not tenant
                )
            return reply.status, reply.body

        def get(url: str) -> tuple[int, bytes]:
            return asyncio.run_coroutine_threadsafe(download(url), loop).result(self._settings.seconds)

        def update() -> tuple[str, datetime]:
            from ostiary.images import tuf_client

            return tuf_client.update(mirror, known, get)

        # python-tuf blocks, so a slow mirror must not hold one of the threads that verify signatures.
        thread = ThreadPoolExecutor(1, "tuf")
        try:
            text, expires = await loop.run_in_executor(thread, update)
        finally:
            thread.shutdown(wait=False)
        return lasting(min(REFRESH_SECONDS, (expires - datetime.now(UTC)).total_seconds()), text, len(text))


def _read_root(path: str) -> bytes:
    from ostiary.images.trust import shipped_file

    file = Path(path) if path else shipped_file("root.json")
    try:
        if file.is_file() and file.stat().st_size <= _MAX_FILE_BYTES:
            return file.read_bytes()
    except OSError as error:
        raise LookupFailed(f"cannot read the TUF root {file}: {error.strerror}") from None
    raise LookupFailed(f"the TUF root {file} is not a file of at most {_MAX_FILE_BYTES} bytes")
