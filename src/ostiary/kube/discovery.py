"""Which resources the API server serves, kept current as CRDs come and go."""

import asyncio
import time
from collections.abc import Iterator

import aiohttp
import orjson
from msgspec import Struct

from ostiary.kube.transport import ApiError, Transport
from ostiary.model import wildcard
from ostiary.model.kinds import ApiResource
from ostiary.model.values import JsonObject, dig

_AGGREGATED = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"
    for version in ("v2", "v2beta1")
)
_MAX_AGE_SECONDS = 30


class Served(Struct, frozen=True):
    """One version of a resource. `preferred` marks the first version that has it."""

    resource: ApiResource
    verbs: frozenset[str]
    subresources: dict[str, str]  # the kind that each answers with
    preferred: bool


class Discovery:
    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._roots: dict[str, tuple[str, list[Served]]] = {}  # by path: its ETag and resources
        self._served: list[Served] = []
        self._asked_at = float("-inf")
        self._lock = asyncio.Lock()

    async def refresh(self) -> None:
        """Catch up with the API server. Callers that wait together share a request, mostly a 304."""
        wanted_at = time.monotonic()
        async with self._lock:
            if self._asked_at > wanted_at:
                return
            asked_at = time.monotonic()
            await self._read("/api")
            await self._read("/apis")
            self._asked_at = asked_at

    def invalidate(self) -> None:
        self._asked_at = float("-inf")

    async def served(self) -> list[Served]:
        """Every version of every resource, as of half a minute ago at most. A change makes a new list."""
        if time.monotonic() - self._asked_at > _MAX_AGE_SECONDS:
            await self.refresh()
        return self._served

    async def find(self, api_version: str, name: str, *, refresh: bool = True) -> ApiResource | None:
        """Look up a plural or a kind. The version `*`, as in `apps/*`, means the preferred one.

        With `refresh`, a miss is confirmed with the API server.
        """
        group, _, version = api_version.rpartition("/")
        for fresh in (False, True) if refresh else (False,):
            if fresh:
                await self.refresh()
            for served in await self.served():
                resource = served.resource
                if (
                    resource.group == group
                    and name in (resource.plural, resource.kind)
                    and (served.preferred if version == "*" else resource.version == version)
                ):
                    return resource
        return None

    async def require(self, api_version: str, name: str) -> ApiResource:
        """As `find`, but an unknown resource is an ApiError with status 404."""
        resource = await self.find(api_version, name)
        if resource is None:
            raise ApiError(404, f'the cluster has no resource "{name}" in {api_version}')
        return resource

    async def _read(self, root: str) -> None:
        headers = {"Accept": _AGGREGATED}
        if root in self._roots:
            headers["If-None-Match"] = self._roots[root][0]
        timeout = aiohttp.ClientTimeout(total=15)
        async with self._transport.open("GET", root, None, None, headers, timeout) as response:
            if response.status == 304:
                return
            try:
                listing = orjson.loads(await response.read())
            except ValueError:
                raise ApiError(
                    0, f"the reply to GET {root} is not JSON; check the server's address"
                ) from None
            if dig(listing, "kind") != "APIGroupDiscoveryList":
                raise ApiError(0, "the API server has no aggregated discovery; it must be 1.27 or later")
            found = [served for group in listing.get("items") or () for served in _read_group(group)]
            self._roots[root] = response.headers.get("ETag", ""), found
            self._served = [served for _, listed in self._roots.values() for served in listed]


def matching(served: list[Served], group: str, version: str, kind: str) -> list[Served]:
    """The versions of resources that these wildcard patterns cover."""
    return [
        item
        for item in served
        if wildcard.matches(kind, item.resource.kind)
        and wildcard.matches(group, item.resource.group)
        and wildcard.matches(version, item.resource.version)
    ]


def _read_group(group: JsonObject) -> Iterator[Served]:
    name = dig(group, "metadata", "name") or ""
    seen: set[str] = set()
    for version in group.get("versions") or ():
        for entry in version.get("resources") or ():
            plural, kind = entry["resource"], dig(entry, "responseKind", "kind") or ""
            subresources = {
                item["subresource"]: dig(item, "responseKind", "kind") or ""
                for item in entry.get("subresources") or ()
            }
            resource = ApiResource(name, version["version"], kind, plural, entry["scope"] == "Namespaced")
            yield Served(resource, frozenset(entry.get("verbs") or ()), subresources, plural not in seen)
            seen.add(plural)
