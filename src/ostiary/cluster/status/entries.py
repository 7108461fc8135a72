"""Checks GlobalContextEntries, and shows in their status whether their source answers."""

import asyncio
import time

from ostiary.cluster.policy_watch import PolicyWatch
from ostiary.cluster.reconcile import reconcile
from ostiary.dialects.status import condition, timestamp
from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.facts.global_entries import entry_query, project
from ostiary.facts.live_entries import fetch_entry, refresh_seconds
from ostiary.kube.client import Client, path_of
from ostiary.model.duration import parse_duration
from ostiary.model.errors import OstiaryError
from ostiary.model.lookups import FactSource, ListObjects, LookupFailed
from ostiary.model.values import dig

ENTRY_KIND = "GlobalContextEntry"
_RETRY_SECONDS = 10
_SHORTEST_SECONDS = 1


def entry_problems(document: Document) -> list[str]:
    """What makes an entry invalid, in Kyverno's words. A field of the wrong shape raises InputError."""
    spec = Field.root(document)["spec"].only("kubernetesResource", "apiCall", "projections")
    listed, call = spec["kubernetesResource"], spec["apiCall"]
    listed.only("group", "version", "resource", "namespace").text_map()
    call.only("urlPath", "method", "data", "service", "refreshInterval", "retryLimit")
    call["service"].only("url", "caBundle", "headers")
    call["retryLimit"].integer()
    problems = []
    if bool(listed) == bool(call):
        problems.append(
            f"{listed.path}: Forbidden: A global context entry should either have KubernetesResource or APICall"
        )
    problems += [
        f"{listed[key].path}: Required value: A Resource entry requires a {key}"
        for key in ("version", "resource")
        if listed and not listed[key].text()
    ]
    if call and (parse_duration(call["refreshInterval"].text("10m")) or 0) <= 0:
        problems.append(
            "spec.apiCall.refreshIntervalSeconds: Required value: "
            "A Resource entry requires a refresh interval greater than 0 seconds"
        )
    if call and bool(call["service"]) == bool(call["urlPath"].text()):
        problems.append(
            "spec.apiCall.service: Forbidden: An External API call should either have Service or URLPath"
        )
    if call["method"].choice(("GET", "POST"), "GET") != "POST" and call["data"]:
        problems.append(
            "spec.apiCall.method: Forbidden: An External API call with data should have method as POST"
        )
    _check_projections(spec["projections"])
    return problems


def _check_projections(projections: Field) -> None:
    names = set()
    for item in projections:
        from ostiary.lang.jmespath.compiler import compile_query

        name = item.only("name", "jmesPath")["name"].required().text()
        if name in names:
            raise item["name"].error(f'"{name}" is used twice; rename one')
        names.add(name)
        with item["jmesPath"].compiling():
            compile_query(item["jmesPath"].required().text())


class EntryStatus:
    """Only the leader runs it. It keeps no data: each replica fetches what its policies read."""

    def __init__(self, client: Client, policies: PolicyWatch, facts: FactSource) -> None:
        self._client, self._policies, self._facts = client, policies, facts
        self._flag = asyncio.Event()
        self._due: dict[tuple[str, int], float] = {}  # by uid and generation

    def wake(self) -> None:
        self._flag.set()

    async def run(self) -> None:
        await reconcile("writing a GlobalContextEntry's status", self._flag, self._step)

    async def _step(self) -> float:
        entries = {
            (each.body["metadata"]["uid"], each.body["metadata"]["generation"]): each
            for each in self._policies.entry_documents()
        }
        self._due = {key: self._due.get(key, 0) for key in entries}
        for key, entry in entries.items():
            if self._due[key] <= time.monotonic():
                problem = await self._try(entry)
                seconds = _RETRY_SECONDS if problem else max(refresh_seconds(entry.body), _SHORTEST_SECONDS)
                await self._write(entry, problem)
                self._due[key] = time.monotonic() + seconds
        return min(self._due.values(), default=time.monotonic() + 3600) - time.monotonic()

    async def _try(self, entry: Document) -> str:
        try:
            query = entry_query(entry.body)
            if isinstance(query, ListObjects):
                resource = await self._client.discovery.require(query.api_version, query.resource)
                await self._client.request("GET", path_of(resource, query.namespace), query={"limit": "1"})
            else:
                data = await fetch_entry(self._facts.fetch, entry.body)
                for projection in dig(entry.body, "spec", "projections") or ():
                    project(entry.body, data, projection["name"])
        except (LookupFailed, OstiaryError) as error:
            return str(error)
        return ""

    async def _write(self, entry: Document, problem: str) -> None:
        generation, stored = entry.body["metadata"]["generation"], dig(entry.body, "status", "conditions")
        status = {"conditions": [condition("Ready", problem, "Ready", generation, stored)]}
        refreshed = {} if problem else {"lastRefreshTime": timestamp()}
        if resource := self._policies.resource_of(entry):
            await self._client.patch(resource, entry.name, "", {"status": status | refreshed}, "status")
