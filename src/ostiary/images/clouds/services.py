"""Asks the services for logins and public keys, off the event loop, and keeps what they give."""

import asyncio
import logging
import os
import threading
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from importlib import import_module
from time import monotonic
from types import ModuleType
from typing import TypeVar

from ostiary.images.cache import Cache, CacheEntry, lasting
from ostiary.images.clouds.answers import ServiceKey
from ostiary.images.clouds.helpers import LoginHelper
from ostiary.images.logins import Login
from ostiary.images.settings import ImageSettings
from ostiary.model.errors import EvalError
from ostiary.model.kms_urls import parse_kms_url
from ostiary.model.lookups import LookupFailed
from ostiary.model.url_credentials import without_url_credentials

log = logging.getLogger(__name__)

_Value = TypeVar("_Value")
# By provider or scheme: the module here, which is named like the extra that it needs.
_MODULES = {"amazon": "aws", "awskms": "aws", "google": "gcp", "gcpkms": "gcp"}
_MODULES |= {"azure": "azure", "azurekms": "azure", "hashivault": "vault"}
_THREADS_PER_JOB = 8
_LOGIN_SECONDS = 120  # Google's tokens may come with under four minutes left.
_RETRY_SECONDS = 5
_ROTATION_PATIENCE_SECONDS = 1
_REMEMBERED = 1024


class CloudServices:
    """A failure is kept for a moment, as text, so that a service in trouble is not called for each review."""

    def __init__(self, settings: ImageSettings) -> None:
        self._settings = settings
        self._logins: Cache[Login | str | None] = Cache(_REMEMBERED)
        self._keys: Cache[ServiceKey | str] = Cache(_REMEMBERED)
        self._turns = defaultdict[str, asyncio.Semaphore](lambda: asyncio.Semaphore(_THREADS_PER_JOB))

    async def close(self) -> None:
        await self._logins.close()
        await self._keys.close()

    async def login(self, helper: LoginHelper, host: str) -> Login | None:
        """None if the helper has none for this host. Raises LookupFailed."""

        def ask(module: ModuleType) -> Login | None:
            found: Login | None = module.login(helper.name, host) if helper.is_program else module.login(host)
            return found

        async def compute() -> CacheEntry[Login | str | None]:
            service = "programs" if helper.is_program else _MODULES[helper.name]
            try:
                # The other half is for the registry, which may not need a login.
                found = await self._call(service, "logins", str(helper), ask, self._settings.seconds / 2)
            except LookupFailed as error:
                return lasting(_RETRY_SECONDS, str(error))
            return lasting(_LOGIN_SECONDS if found else _RETRY_SECONDS, found)

        if helper == LoginHelper("github"):
            token = os.environ.get("GITHUB_TOKEN", "").strip()
            return Login(os.environ.get("GITHUB_ACTOR") or "unset", token) if token else None
        answer = (await self._logins.get((helper, host), compute)).value
        if isinstance(answer, str):
            raise LookupFailed(answer)
        return answer

    async def public_key(self, url: str) -> CacheEntry[ServiceKey]:
        """Raises LookupFailed. A key that has run out is never used, even if its service is down."""

        async def compute() -> CacheEntry[ServiceKey | str]:
            recent = await self._recent_key(url)
            return recent if isinstance(recent.value, str) else self._kept(recent)

        entry = await self._keys.get(url, compute)
        if isinstance(entry.value, str):
            raise LookupFailed(entry.value)
        return CacheEntry(entry.value, entry.expires)

    async def has_rotated(self, url: str) -> bool:
        """Look early for a newer key. A service in trouble changes nothing: the kept key still holds."""
        with suppress(TimeoutError, LookupFailed):
            async with asyncio.timeout(_ROTATION_PATIENCE_SECONDS):
                kept, recent = await self.public_key(url), await self._recent_key(url)
            if isinstance(recent.value, ServiceKey) and recent.value != kept.value:
                self._keys.put(url, self._kept(recent))
                return True
        return False

    def _kept(self, recent: CacheEntry[ServiceKey | str]) -> CacheEntry[ServiceKey | str]:
        return CacheEntry(recent.value, monotonic() + self._settings.key_seconds)

    async def _recent_key(self, url: str) -> CacheEntry[ServiceKey | str]:
        async def compute() -> CacheEntry[ServiceKey | str]:
            try:
                scheme, parts = parse_kms_url(url)
                key: ServiceKey = await self._call(
                    _MODULES[scheme],
                    "keys",
                    url,
                    lambda module: module.public_key(**parts),
                    self._settings.seconds,
                )
            except EvalError as error:
                return lasting(min(_RETRY_SECONDS, self._settings.key_seconds), str(error))
            return lasting(min(_RETRY_SECONDS, self._settings.key_seconds), key)

        return await self._keys.get(("recent", url), compute)

    async def _call(
        self, service: str, job: str, asked: str, ask: Callable[[ModuleType], _Value], seconds: float
    ) -> _Value:
        """Each service's job has its own threads, so one that hangs holds up nothing else, not even an exit."""
        done: Future[_Value] = Future()
        loop, turns = asyncio.get_running_loop(), self._turns[f"{service} {job}"]

        def run() -> None:
            try:
                done.set_result(ask(import_module(f"{__package__}.{service}")))
            except Exception as error:  # The SDKs share no base class.
                done.set_exception(_failure(service, asked, error))
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(turns.release)

        try:
            async with asyncio.timeout(seconds):
                await turns.acquire()
                done.set_running_or_notify_cancel()
                threading.Thread(target=run, name=service, daemon=True).start()
                return await asyncio.wrap_future(done)
        except TimeoutError:
            raise LookupFailed(f"{asked} did not answer in {seconds:g} s") from None


def _failure(service: str, asked: str, error: Exception) -> LookupFailed:
    """An SDK's text may name accounts and roles, so it goes to the log and not to whoever made the request."""
    if isinstance(error, LookupFailed):
        return LookupFailed(f"{asked}: {error}")
    if isinstance(error, ImportError):
        return LookupFailed(f"{asked} needs {error.name}; install `ostiary[{service}]`")
    log.warning("%s: %s", asked, without_url_credentials(str(error))[:2000])
    return LookupFailed(f"{asked} failed with {type(error).__name__}; Ostiary's log has the details")
