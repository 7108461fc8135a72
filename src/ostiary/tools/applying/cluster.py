"""Reads a cluster's objects, and if need be its policies, for `ostiary apply --cluster`."""

import asyncio
import sys
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, ExitStack

from msgspec import Struct
from msgspec.structs import replace

from ostiary.dialects.units import is_policy
from ostiary.documents.document import Document
from ostiary.facts.http_calls import HttpCalls
from ostiary.facts.images import ImageFacts
from ostiary.facts.live import LiveFacts
from ostiary.images.settings import ImageSettings
from ostiary.ir.policy import Policy
from ostiary.ir.routing import confined, may_match
from ostiary.kube.client import Client
from ostiary.kube.transport import ApiError
from ostiary.model.kinds import ApiResource
from ostiary.model.request import Route
from ostiary.model.values import JsonObject
from ostiary.tools.inputs.resources import OfflineSubject, identify
from ostiary.tools.offline.loading import InputPaths, Inputs, load_inputs
from ostiary.tools.offline.outside import Blocking
from ostiary.tools.terminal import warn


class ClusterListing(Struct, frozen=True, kw_only=True):
    """Which cluster to read, and how, by the flags' names. The paths give a namespace, and names as resources."""

    kubeconfig: str | None
    context: str | None
    cluster_wide_resources: bool  # also read cluster-scoped objects, when a namespace is named
    concurrent: int
    batch_size: int
    show_performance: bool


def load_from_cluster(paths: InputPaths, listing: ClusterListing, cleanup: ExitStack) -> Inputs:
    runner = cleanup.enter_context(asyncio.Runner())
    connections = AsyncExitStack()
    cleanup.callback(lambda: runner.run(connections.aclose()))
    return runner.run(_load(paths, listing, cleanup, connections, runner))


async def _load(
    paths: InputPaths,
    listing: ClusterListing,
    cleanup: ExitStack,
    connections: AsyncExitStack,
    runner: asyncio.Runner,
) -> Inputs:
    client = await connections.enter_async_context(Client(listing.kubeconfig, listing.context))
    http = await connections.enter_async_context(HttpCalls(()))
    images = await connections.enter_async_context(ImageFacts(paths.registries or ImageSettings(), "default"))
    live = LiveFacts(client, http, images=images if paths.registries else None)
    images.read_secrets_from(await connections.enter_async_context(live))
    cluster = Blocking(live, runner)
    started = time.monotonic()
    kinds = [
        each.resource for each in await client.discovery.served() if each.preferred and "list" in each.verbs
    ]
    installed: list[Document] = []
    if not paths.policies:
        bodies = await _list(
            client, [kind for kind in kinds if _holds_policies(kind)], "", listing, paths.stop_at_a_fault
        )
        installed = list(map(Document, bodies))
    inputs = load_inputs(replace(paths, resources=(), registries=None), cleanup, installed)
    in_scope = [
        kind for kind in kinds if kind.namespaced or not paths.namespace or listing.cluster_wide_resources
    ]
    wanted = [kind for kind in in_scope if _is_matched(kind, inputs.loaded.policies)]
    subjects = [
        OfflineSubject(body, identify(body), is_stored=True)
        for body in await _list(client, wanted, paths.namespace, listing, paths.stop_at_a_fault)
    ]
    if listing.show_performance:
        took = time.monotonic() - started
        print(f"Listed {len(subjects)} objects of {len(wanted)} kinds in {took:.2f} s", file=sys.stderr)
    if paths.resources:
        subjects = [subject for subject in subjects if subject.identity.name in paths.resources]
        for name in sorted(set(paths.resources) - {subject.identity.name for subject in subjects}):
            warn(f'the cluster has no object named "{name}" that a policy is about')
    world = replace(inputs.world, outside=cluster, complete=False, connected=True, served=kinds)
    return replace(inputs, subjects=[*subjects, *inputs.subjects], world=world)


def _holds_policies(kind: ApiResource) -> bool:
    return is_policy(Document({"apiVersion": kind.api_version, "kind": kind.kind.removesuffix("Binding")}))


def _is_matched(kind: ApiResource, policies: Sequence[Policy]) -> bool:
    route = Route(kind.group, kind.version, kind.plural, "", kind.kind, "CREATE", kind.namespaced)
    return any(
        may_match(confined(policy.ref, rule.match), route) for policy in policies for rule in policy.rules
    )


async def _list(
    client: Client,
    kinds: Sequence[ApiResource],
    namespace: str,
    listing: ClusterListing,
    stop_at_a_fault: bool,
) -> list[JsonObject]:
    turns = asyncio.Semaphore(listing.concurrent)

    async def list_kind(kind: ApiResource) -> list[JsonObject]:
        async with turns:
            pages = client.pages(kind, namespace if kind.namespaced else "", size=listing.batch_size)
            try:
                return [item async for items, _ in pages for item in items]
            except ApiError as error:
                if stop_at_a_fault or not error.status:
                    raise
                warn(f"{kind.plural} were not evaluated: {error}")
                return []

    return [item for items in await asyncio.gather(*map(list_kind, kinds)) for item in items]
