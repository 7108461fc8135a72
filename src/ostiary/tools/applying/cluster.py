"""Reads a cluster's objects and exceptions, and if need be its policies, for `ostiary apply --cluster`."""

import asyncio
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain

import orjson
from msgspec import Struct
from msgspec.structs import replace

from ostiary.cluster.policy_watch import is_left
from ostiary.dialects.compiler import CompiledDocuments, compile_documents
from ostiary.dialects.exception_namespaces import counts_from
from ostiary.dialects.units import EXCEPTION_KIND, Unit, is_exception, is_policy
from ostiary.documents.document import Document
from ostiary.documents.spool import Spool, SpooledList
from ostiary.ir.policy import Policy
from ostiary.ir.routing import confined, may_match
from ostiary.kube.client import Client
from ostiary.kube.mirror import named
from ostiary.kube.transport import ApiError
from ostiary.model.kinds import ApiResource
from ostiary.model.nesting import dump_json
from ostiary.model.request import Route
from ostiary.model.values import JsonObject
from ostiary.tools.inputs.resources import OfflineSubject, identify
from ostiary.tools.installed.connection import LiveCluster
from ostiary.tools.installed.gateway import InstalledGateway, find_gateway
from ostiary.tools.offline.loading import InputPaths, Inputs, load_inputs
from ostiary.tools.terminal import warn


class ClusterListing(Struct, frozen=True, kw_only=True):
    """Which cluster to read, and how, by the flags' names. The paths give a namespace, and names as resources."""

    kubeconfig: str | None
    context: str | None
    cluster_wide_resources: bool  # also read cluster-scoped objects, when a namespace is named
    concurrent: int
    batch_size: int
    show_performance: bool
    installation: str = ""
    exception_namespace: Sequence[str] | None = None


def load_from_cluster(paths: InputPaths, listing: ClusterListing, cleanup: ExitStack) -> Inputs:
    cluster = LiveCluster(cleanup, listing.kubeconfig, listing.context, paths.registries)
    started = time.monotonic()
    kinds = [each.resource for each in cluster.served if each.preferred and "list" in each.verbs]

    def stored(wanted: Iterable[ApiResource], namespace: str = "", name: str = "") -> Iterator[JsonObject]:
        return cluster.wait(_list(cluster.client, wanted, namespace, name, listing, paths.stop_at_a_fault))

    holders = (
        kind
        for kind in kinds
        if _holds_policies(kind) and (kind.kind == EXCEPTION_KIND or not paths.policies)
    )
    installed = list(map(Document, stored(holders)))
    policies = [each for each in installed if not is_exception(each)]
    inputs = load_inputs(replace(paths, resources=(), registries=None), cleanup, policies)
    gateway = cluster.wait(find_gateway(cluster.client, listing.installation, listing.exception_namespace))
    _add_exceptions(inputs.loaded, list(filter(is_exception, installed)), gateway)
    in_scope = [
        kind for kind in kinds if kind.namespaced or not paths.namespace or listing.cluster_wide_resources
    ]
    wanted = [kind for kind in in_scope if _is_matched(kind, inputs.loaded.policies)]
    subjects, absent, listed = _StoredSubjects(list(inputs.subjects)), set(paths.resources), 0
    for body in stored(wanted, paths.namespace, paths.resources[0] if len(paths.resources) == 1 else ""):
        listed += 1
        if not paths.resources or identify(body).name in paths.resources:
            subjects.bodies.append(dump_json(body))
            absent.discard(identify(body).name)
    if listing.show_performance:
        took = time.monotonic() - started
        print(f"Listed {listed} objects of {len(wanted)} kinds in {took:.2f} s", file=sys.stderr)
    for name in sorted(absent):
        warn(f'the cluster has no object named "{name}" that a policy is about')
    world = replace(inputs.world, outside=cluster.facts, complete=False, connected=True, served=kinds)
    return replace(
        inputs, subjects=subjects, world=world, exception_namespaces=gateway.source.exception_namespaces
    )


class _StoredSubjects:
    def __init__(self, payloads: list[OfflineSubject]) -> None:
        self.bodies = SpooledList[bytes]()
        self._payloads = payloads

    def __len__(self) -> int:
        return len(self.bodies) + len(self._payloads)

    def __iter__(self) -> Iterator[OfflineSubject]:
        for body in map(orjson.loads, self.bodies):
            yield OfflineSubject(body, identify(body), is_stored=True)
        yield from self._payloads


def _add_exceptions(loaded: CompiledDocuments, stored: list[Document], gateway: InstalledGateway) -> None:
    """Those that count for the gateway. One in a file replaces its namesake."""
    for caveat in gateway.caveats if stored else ():
        warn(caveat)
    given, source = {each.ref for each in loaded.exceptions}, gateway.source
    counting = (
        unit.document
        for unit in map(Unit, stored)
        if counts_from(unit, source.exception_namespaces)
        and not (unit.ref in given or is_left(unit.ref, gateway.settings.excluded_policies))
    )
    found = compile_documents(counting, lambda _, error: warn(f"{error} (so it lifts nothing)"))
    loaded.exceptions.extend(found.exceptions)
    loaded.units.update(found.units)


def _holds_policies(kind: ApiResource) -> bool:
    return is_policy(Document({"apiVersion": kind.api_version, "kind": kind.kind.removesuffix("Binding")}))


def _is_matched(kind: ApiResource, policies: Sequence[Policy]) -> bool:
    route = Route(kind.group, kind.version, kind.plural, "", kind.kind, "CREATE", kind.namespaced)
    return any(
        may_match(confined(policy.ref, rule.match), route) for policy in policies for rule in policy.rules
    )


async def _list(
    client: Client,
    kinds: Iterable[ApiResource],
    namespace: str,
    name: str,
    listing: ClusterListing,
    stop_at_a_fault: bool,
) -> Iterator[JsonObject]:
    """By kind. The objects wait in a spool, so that memory does not grow with the cluster."""
    turns, spool = asyncio.Semaphore(listing.concurrent), Spool()

    async def list_kind(kind: ApiResource) -> Iterable[bytes]:
        bodies, fields = SpooledList[bytes](spool), named(kind, name).fields if name else ""
        async with turns:
            try:
                async for items, _ in client.pages(kind, namespace, fields=fields, size=listing.batch_size):
                    bodies.extend(map(dump_json, items))
            except ApiError as error:
                if stop_at_a_fault or not error.status:
                    raise
                warn(f"{kind.plural} were not read: {error}")
                return ()
        return bodies

    return map(orjson.loads, chain.from_iterable(await asyncio.gather(*map(list_kind, kinds))))
