"""Fetches the schemas of some resources, and keeps them as small JSON documents that only a checker decodes."""

import asyncio
import math
import re
import time
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import aiohttp
import msgspec
from msgspec import Raw, Struct, field

from ostiary.kube.client import Client, metadata_only, path_of
from ostiary.kube.resources import CRDS
from ostiary.kube.transport import ApiError, read_bounded
from ostiary.model.kinds import ApiResource
from ostiary.model.values import dig
from ostiary.sharing import SharedCalls

_FETCH_SECONDS = 4
_RETRY_SECONDS = 10
_MAX_AGE_SECONDS = 300
_MAX_REPLY_BYTES = 16 << 20
_MAX_KEPT_BYTES = 4 << 20
_NULL = Raw(b"null")
_DESCRIPTION = re.compile(rb'"description":"[^"\\]*+(?:\\.[^"\\]*+)*+"')


class _Operation(Struct):
    kind: Raw = field(default=_NULL, name="x-kubernetes-group-version-kind")


class _PathItem(Struct):
    get: _Operation | None = None
    post: _Operation | None = None


class _Outline(Struct):
    """What is kept of a CRD or of an OpenAPI document. The rest is skipped, and never becomes objects."""

    kind: str = ""
    spec: Raw = _NULL
    components: Raw = _NULL
    paths: dict[str, _PathItem] = {}


class _Kept(NamedTuple):
    content: bytes = b""  # empty where there is no such document
    version: str = ""
    asked_at: float = -math.inf
    problem: str = ""  # with one, the content is that of an earlier fetch


class SchemaDocuments(NamedTuple):
    """CRDs and OpenAPI documents. With a `problem`, some are missing or may be out of date."""

    contents: tuple[bytes, ...]
    problem: str = ""


class ClusterSchemas:
    """A custom kind's schema is read from its CRD where that is allowed, since OpenAPI lags behind a change."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._kept: dict[str, _Kept] = {}  # by URL path, the last used last
        self._calls: SharedCalls[_Kept] = SharedCalls()
        self._changed_at = -math.inf

    def invalidate(self) -> None:
        """Each document is confirmed with the API server when it is next read."""
        self._changed_at = time.monotonic()

    async def read(self, resources: Iterable[ApiResource], *, confirm: bool = False) -> SchemaDocuments:
        now = time.monotonic()
        since = now if confirm else max(self._changed_at, now - _MAX_AGE_SECONDS)
        found = await asyncio.gather(*(self._of(resource, since) for resource in resources))
        contents = dict.fromkeys(each.content for each in found if each.content)
        return SchemaDocuments(tuple(contents), next((each.problem for each in found if each.problem), ""))

    async def _of(self, resource: ApiResource, since: float) -> _Kept:
        if "." in resource.group:
            crd = await self._at(path_of(CRDS, name=f"{resource.plural}.{resource.group}"), since)
            if crd.content or crd.problem:
                return crd
        return await self._at(
            f"/openapi/v3/{'apis' if resource.group else 'api'}/{resource.api_version}", since
        )

    async def _at(self, path: str, since: float) -> _Kept:
        kept = self._kept.get(path, _Kept())
        retry_since = time.monotonic() - _RETRY_SECONDS
        while kept.asked_at < (retry_since if kept.problem else since):
            kept = await self._calls.call(path, partial(self._fetch, path, kept))
        self._kept.pop(path, None)
        self._kept[path] = kept
        while sum(len(each.content) for each in self._kept.values()) > _MAX_KEPT_BYTES:
            del self._kept[next(iter(self._kept))]
        return kept

    async def _fetch(self, path: str, old: _Kept) -> _Kept:
        asked_at, is_crd = time.monotonic(), not path.startswith("/openapi/")
        try:
            content, version = await (self._fetch_crd if is_crd else self._download)(path, old)
        except ApiError as error:
            if is_crd and error.status in (403, 404):
                return _Kept(asked_at=asked_at)
            return old._replace(asked_at=asked_at, problem=f"{path}: {error}")
        return _Kept(content, version, asked_at)

    async def _fetch_crd(self, path: str, old: _Kept) -> tuple[bytes, str]:
        headers = {"Accept": metadata_only("PartialObjectMetadata")}
        outline = await self._client.request("GET", path, headers=headers, seconds=_FETCH_SECONDS)
        version = f"{dig(outline, 'metadata', 'uid')} {dig(outline, 'metadata', 'generation')}"
        return old.content if version == old.version else (await self._download(path, _Kept()))[0], version

    async def _download(self, path: str, old: _Kept) -> tuple[bytes, str]:
        headers = {"If-None-Match": old.version} if old.version else None
        timeout = aiohttp.ClientTimeout(total=_FETCH_SECONDS)
        async with self._client.transport.open("GET", path, None, None, headers, timeout) as response:
            if response.status == 304:
                return old.content, old.version
            reply = await read_bounded(response, _MAX_REPLY_BYTES)
        if reply is None:
            raise ApiError(0, f"the schema is larger than {_MAX_REPLY_BYTES >> 20} MiB")
        try:
            outline = msgspec.json.encode(msgspec.json.decode(reply, type=_Outline))
        except (msgspec.DecodeError, RecursionError) as error:
            raise ApiError(0, f"the reply is no schema: {error}") from None
        return _DESCRIPTION.sub(b'"description":""', outline), response.headers.get("ETag", "")
