"""Answers lookups from a cluster."""

import asyncio
from collections.abc import Callable
from contextlib import nullcontext
from itertools import compress
from typing import Self
from urllib.parse import parse_qsl, quote, urlencode
from weakref import WeakValueDictionary

import orjson
from msgspec import structs

from ostiary.facts.limits import Limits
from ostiary.facts.live_entries import LiveEntries
from ostiary.facts.roles import roles_of
from ostiary.facts.tenancy import check_question
from ostiary.facts.watched import Watches
from ostiary.kube.client import Client, path_of
from ostiary.kube.mirror import without_managed_fields
from ostiary.kube.resources import ACCESS_REVIEWS, CLUSTER_ROLE_BINDINGS, ROLE_BINDINGS
from ostiary.kube.transport import tolerating
from ostiary.model.api_paths import parse_api_path
from ostiary.model.errors import OstiaryError
from ostiary.model.kinds import ApiResource
from ostiary.model.lookups import (
    AccessReview,
    ApiCall,
    DescribeResource,
    EditableResources,
    FactSource,
    GetObject,
    GlobalEntry,
    HttpCall,
    ListObjects,
    LookupFailed,
    NoSource,
    Question,
    UserRoles,
)
from ostiary.model.selectors import Selector
from ostiary.model.values import Json, JsonObject, dig
from ostiary.sharing import SharedCalls

_SWEEP_SECONDS = 30
_UNWATCHED_SECONDS = 1
_MAX_USERS = 1024
_OWN_ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class LiveFacts:
    """A FactSource; use it with `async with`.

    `on_change` is called whenever an earlier answer to a `watched` query may no longer hold.
    `images` answers the queries about images.
    """

    def __init__(
        self,
        client: Client,
        http: FactSource,
        *,
        images: FactSource | None = None,
        limits: Limits | None = None,
        on_change: Callable[[], None] = lambda: None,
    ) -> None:
        self._client, self._http, self._images = client, http, images
        self._limits = limits or Limits()
        self._on_change = on_change
        self.watches = Watches(client, self._limits, on_change)
        self._entries = LiveEntries(self.fetch, self._limits.idle_seconds)
        self._shared: SharedCalls[Json] = SharedCalls()
        # By tenant and source. Whoever holds or awaits a turn keeps the entry alive.
        self._turns: WeakValueDictionary[tuple[str, str], asyncio.Semaphore] = WeakValueDictionary()
        self._roles: dict[tuple[UserRoles, int, int], JsonObject] = {}
        self._expiry: asyncio.TimerHandle | None = None

    async def __aenter__(self) -> Self:
        self._sweeper = asyncio.create_task(self._sweep())
        return self

    async def __aexit__(self, *_: object) -> None:
        self._sweeper.cancel()
        if self._expiry:
            self._expiry.cancel()
        await self._entries.close()
        await self._shared.close()
        await self.watches.close()

    async def fetch(self, question: Question) -> Json:
        try:
            return await self._answer(question)
        except OstiaryError as error:
            raise LookupFailed(str(error)) from None

    def kinds_changed(self) -> None:
        """Call it when a CRD changes. Discovery follows a moment later, so it is read twice."""

        def forget() -> None:
            self._client.discovery.invalidate()
            self._on_change()

        forget()
        asyncio.get_running_loop().call_later(_UNWATCHED_SECONDS, forget)

    async def _answer(self, question: Question) -> Json:
        query, tenant = question.query, question.tenant
        if isinstance(query, GetObject | ListObjects):
            plural, _, subresource = query.resource.partition("/")
            discovery = self._client.discovery
            optional = isinstance(query, ListObjects) and query.optional
            if optional and await discovery.find(query.api_version, plural, refresh=False) is None:
                return []
            resource = await discovery.require(query.api_version, plural)
            check_question(question, namespaced=resource.namespaced)
            namespace = query.namespace if resource.namespaced else ""
            if isinstance(query, GetObject):
                return await self._get(resource, namespace, query.name, subresource, query.watched, tenant)
            return await self._list(resource, namespace, query.selector, query.watched, tenant)
        check_question(question)
        match query:
            case DescribeResource():
                found = await self._client.discovery.find(query.api_version, query.resource.partition("/")[0])
                return None if found is None else structs.asdict(found)
            case EditableResources():
                return await self._editable(query, tenant)
            case ApiCall():
                return await self._call(query, tenant)
            case HttpCall():
                return await self._http.fetch(question)
            case GlobalEntry():
                return await self._entry(query)
            case UserRoles():
                return await self._roles_of(query)
            case AccessReview():
                body = {"spec": orjson.loads(query.spec)}
                path = path_of(ACCESS_REVIEWS)
                review = await self._shared.call(question, lambda: self._send("POST", path, body, tenant))
                return review["status"]
        if self._images is None:
            raise NoSource("there is no registry client to ask about images")
        # Apart from its turns at the API server, which a check needs for pull secrets.
        async with self._turn(tenant, "registries") if tenant else nullcontext():
            return await self._images.fetch(question)

    async def _get(
        self,
        resource: ApiResource,
        namespace: str,
        name: str,
        subresource: str,
        watched: bool,
        tenant: str = "",
    ) -> Json:
        if not name or (resource.namespaced and not namespace):
            raise LookupFailed(f"to get a {resource.kind}, its {'namespace' if name else 'name'} is needed")
        path = path_of(resource, namespace, name, subresource)
        if watched:
            watch = None if subresource else await self.watches.of_object(resource, namespace, name, tenant)
            if watch is None:
                self._expire_soon()
            elif (found := watch.mirror.get(name, namespace)) is not None:
                return found
        # A watch may be a moment behind an object that was just created, so absence is confirmed.
        with tolerating(404):
            found = await self._read(path, tenant)
            return without_managed_fields(found) if watched else found
        return None

    async def _list(
        self, resource: ApiResource, namespace: str, selector: Selector, watched: bool, tenant: str = ""
    ) -> list[JsonObject]:
        path = path_of(resource, namespace)
        if watched:
            if watch := await self.watches.of_collection(resource, namespace, tenant):
                return [item for item in watch.mirror.objects(namespace) if selector.selects(item)]
            self._expire_soon()
        plain = Selector(tuple(each for each in selector.requirements if each.operator != "Like"))
        if plain.requirements:
            path += "?" + urlencode({"labelSelector": str(plain)})
        identity = {"apiVersion": resource.api_version, "kind": resource.kind}
        items = (await self._read(path, tenant)).get("items") or ()
        return [item | identity for item in items if selector.selects(item)]

    async def _editable(self, query: EditableResources, tenant: str) -> list[JsonObject]:
        async def may(verb: str, resource: ApiResource) -> bool:
            asked = {"verb": verb, "group": resource.group, "resource": resource.plural, "namespace": tenant}
            review = await self._send(
                "POST", _OWN_ACCESS_REVIEWS, {"spec": {"resourceAttributes": asked}}, tenant
            )
            return bool(review["status"]["allowed"])

        async def may_edit(resource: ApiResource) -> bool:
            return await may("update", resource) and await may("list", resource)

        covered = [
            each.resource
            for each in await self._client.discovery.served()
            if query.covers(each.resource)
            and (each.preferred or query.version != "*")
            and (each.resource.namespaced or not tenant)
            and {"list", "update"} <= each.verbs
        ]
        allowed = await asyncio.gather(*map(may_edit, covered))
        return [structs.asdict(each) for each in compress(covered, allowed)]

    async def _call(self, call: ApiCall, tenant: str) -> Json:
        parse_api_path(call.path)  # Refuses what the server might read differently from the tenancy check.
        path, _, query = call.path.partition("?")
        target = "/" + quote(path.removeprefix("/"), safe="/%:@")
        if query:
            target += "?" + urlencode(parse_qsl(query, keep_blank_values=True))
        if call.method == "GET":
            return await self._read(target, tenant)
        return await self._send(call.method, target, orjson.loads(call.body) if call.body else None, tenant)

    async def _entry(self, query: GlobalEntry) -> Json:
        entries = await self._client.discovery.find("kyverno.io/*", "GlobalContextEntry")
        entry = await self._get(entries, "", query.name, "", True) if entries else None
        if entry is None:
            self._entries.drop(query.name)
            raise NoSource(f'there is no GlobalContextEntry "{query.name}"')
        listed = dig(entry, "spec", "kubernetesResource")
        if not isinstance(listed, dict):
            return await self._entries.read(entry, query.projection)
        api_version = f"{listed.get('group') or ''}/{listed.get('version')}"
        resource = await self._client.discovery.require(api_version, str(listed.get("resource")))
        namespace = (listed.get("namespace") or "") if resource.namespaced else ""
        watch = await self.watches.of_collection(resource, namespace)
        return await self._entries.read(entry, query.projection, watch.revision if watch else object())

    async def _roles_of(self, user: UserRoles) -> JsonObject:
        local = await self.watches.of_collection(ROLE_BINDINGS)
        wide = await self.watches.of_collection(CLUSTER_ROLE_BINDINGS)
        if local is None or wide is None:
            lists = [
                await self._list(each, "", Selector(), False)
                for each in (ROLE_BINDINGS, CLUSTER_ROLE_BINDINGS)
            ]
            return roles_of(user, lists[0] + lists[1])
        key = user, local.revision, wide.revision
        if key not in self._roles:
            if len(self._roles) >= _MAX_USERS:
                self._roles.clear()
            self._roles[key] = roles_of(user, [*local.mirror.objects(), *wide.mirror.objects()])
        return self._roles[key]

    async def _read(self, target: str, tenant: str) -> Json:
        """A call that is shared with a tenant would wait for that tenant's turn."""
        return await self._shared.call((target, tenant), lambda: self._send("GET", target, None, tenant))

    async def _send(self, method: str, target: str, body: Json, tenant: str) -> Json:
        try:
            async with asyncio.timeout(self._limits.seconds), self._turn(tenant, "cluster"):
                return await self._client.request(method, target, body, max_bytes=self._limits.max_bytes)
        except TimeoutError:
            seconds = self._limits.seconds
            raise LookupFailed(f"the API server did not answer {method} {target} in {seconds:g} s") from None

    def _turn(self, tenant: str, source: str) -> asyncio.Semaphore:
        slots = self._limits.tenant_concurrency if tenant else self._limits.concurrency
        return self._turns.setdefault((tenant, source), asyncio.Semaphore(slots))

    def _expire_soon(self) -> None:
        """No watch will tell of a change to this answer, so nobody may keep it for long."""

        def expire() -> None:
            self._expiry = None
            self._on_change()

        if self._expiry is None:
            self._expiry = asyncio.get_running_loop().call_later(_UNWATCHED_SECONDS, expire)

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(min(_SWEEP_SECONDS, self._limits.idle_seconds / 4))
            # Whoever caches answers has to ask again, which shows what is still in use.
            self.watches.drop_idle()
            self._on_change()
            self._entries.drop_idle()
