"""Watches that start when a policy first asks, and end when none has asked for a while."""

import asyncio
import logging
import time
from collections.abc import Callable

from msgspec import Struct

from ostiary.facts.limits import Limits
from ostiary.kube.client import Client
from ostiary.kube.mirror import Mirror, named
from ostiary.kube.resources import NAMESPACES
from ostiary.kube.watch import Selection
from ostiary.model.errors import OstiaryError
from ostiary.model.kinds import ApiResource

log = logging.getLogger(__name__)

# Past this many namespaces asked for the same name, one watch across all of them serves the rest.
_SAME_NAME_WATCHES = 4
_FIRST_LIST_SECONDS = 3


class Watch(Struct):
    mirror: Mirror
    task: asyncio.Task[None]
    tenant: str  # whose policy started it
    used_at: float = 0.0
    revision: int = 0  # changes whenever the objects do


class Watches:
    """Each method gives None when no watch can answer just now; the caller then asks the API server."""

    def __init__(self, client: Client, limits: Limits, on_change: Callable[[], None]) -> None:
        self._client, self._limits, self._on_change = client, limits, on_change
        self._watches: dict[Selection, Watch] = {}
        self._changes = 0

    def __len__(self) -> int:
        return len(self._watches)

    async def of_collection(
        self, resource: ApiResource, namespace: str = "", tenant: str = ""
    ) -> Watch | None:
        whole = Selection(resource)
        if namespace and whole in self._watches and (watch := await self._use(whole)):
            return watch
        return await self._use(Selection(resource, namespace), tenant)

    async def of_object(
        self, resource: ApiResource, namespace: str, name: str, tenant: str = ""
    ) -> Watch | None:
        if resource == NAMESPACES:
            return await self.of_collection(resource)
        narrow = named(resource, name, namespace)
        if narrow not in self._watches:
            everywhere = Selection(resource, fields=narrow.fields)
            alike = sum((each.resource, each.fields) == (resource, narrow.fields) for each in self._watches)
            wider = [Selection(resource), Selection(resource, namespace), everywhere]
            for selection in wider:
                wanted = selection in self._watches or (
                    selection is everywhere and alike >= _SAME_NAME_WATCHES
                )
                if wanted and (watch := await self._use(selection, tenant)):
                    return watch
        return await self._use(narrow, tenant)

    def drop_idle(self) -> None:
        oldest = time.monotonic() - self._limits.idle_seconds
        for selection in [key for key, watch in self._watches.items() if watch.used_at < oldest]:
            self._watches.pop(selection).task.cancel()

    async def close(self) -> None:
        tasks = [watch.task for watch in self._watches.values()]
        self._watches.clear()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _use(self, selection: Selection, tenant: str = "") -> Watch | None:
        watch = self._watches.get(selection)
        if watch is None:
            # Names come from requests, so they must not crowd out the watches of whole collections.
            if len(self._watches) >= self._limits.watches * (
                1 if selection.namespace or selection.fields else 2
            ):
                return None
            started = sum(each.tenant == tenant for each in self._watches.values())
            if tenant and started >= self._limits.tenant_watches:
                return None
            watch = self._watches[selection] = self._start(selection, tenant)
        if watch.task.done():  # It counts as unused, so it is dropped and started again in time.
            return None
        watch.used_at = time.monotonic()
        if not watch.mirror.synced.is_set():
            try:
                await asyncio.wait_for(watch.mirror.settled(), _FIRST_LIST_SECONDS)
            except (OstiaryError, TimeoutError):
                return None
        return watch if watch.mirror.error is None and not watch.task.done() else None

    def _start(self, selection: Selection, tenant: str) -> Watch:
        def changed(*_: object) -> None:
            self._changes += 1
            watch.revision = self._changes
            self._on_change()

        async def follow() -> None:
            try:
                await mirror.run()
            # Such as an object nested too deeply to store. The copy must not go on passing for current.
            except Exception:
                log.exception("no longer watching %s; asking the API server", selection.resource.plural)
                changed()

        mirror = Mirror(self._client, selection, changed, on_sync=changed)
        watch = Watch(mirror, asyncio.create_task(follow()), tenant)
        return watch
