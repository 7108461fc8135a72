"""Reads a cluster's objects, and if need be its policies, for `ostiary apply --cluster`."""

import argparse
import asyncio
import sys
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack, ExitStack

from msgspec.structs import replace

from ostiary.cli.flags.evaluation import Inputs, load_inputs
from ostiary.cli.flags.images import image_settings
from ostiary.cli.outside import Blocking
from ostiary.dialects.units import is_policy
from ostiary.documents.document import Document
from ostiary.facts.http_calls import HttpCalls
from ostiary.facts.images import ImageFacts
from ostiary.facts.live import LiveFacts
from ostiary.ir.policy import Policy
from ostiary.ir.routing import confined, may_match
from ostiary.kube.client import Client
from ostiary.kube.transport import ApiError
from ostiary.model.kinds import ApiResource
from ostiary.model.request import Route
from ostiary.model.values import JsonObject
from ostiary.tools.inputs.resources import Subject, identify
from ostiary.tools.terminal import warn


def load_from_cluster(arguments: argparse.Namespace, cleanup: ExitStack) -> Inputs:
    runner = cleanup.enter_context(asyncio.Runner())
    connections = AsyncExitStack()
    cleanup.callback(lambda: runner.run(connections.aclose()))
    return runner.run(_load(arguments, cleanup, connections, runner))


async def _load(
    arguments: argparse.Namespace, cleanup: ExitStack, connections: AsyncExitStack, runner: asyncio.Runner
) -> Inputs:
    client = await connections.enter_async_context(Client(arguments.kubeconfig, arguments.context))
    http = await connections.enter_async_context(HttpCalls(()))
    images = await connections.enter_async_context(ImageFacts(image_settings(arguments), "default"))
    live = LiveFacts(client, http, images=images if arguments.registry else None)
    images.read_secrets_from(await connections.enter_async_context(live))
    cluster = Blocking(live, runner)
    started = time.monotonic()
    kinds = [
        each.resource for each in await client.discovery.served() if each.preferred and "list" in each.verbs
    ]
    installed: list[Document] = []
    if not arguments.paths:
        bodies = await _list(client, [kind for kind in kinds if _holds_policies(kind)], "", arguments)
        installed = list(map(Document, bodies))
    inputs = load_inputs(
        argparse.Namespace(**vars(arguments) | {"resource": [], "registry": False}), cleanup, installed
    )
    in_scope = [
        kind
        for kind in kinds
        if kind.namespaced or not arguments.namespace or arguments.cluster_wide_resources
    ]
    wanted = [kind for kind in in_scope if _is_matched(kind, inputs.loaded.policies)]
    subjects = [
        Subject(body, identify(body)) for body in await _list(client, wanted, arguments.namespace, arguments)
    ]
    if arguments.show_performance:
        took = time.monotonic() - started
        print(f"Listed {len(subjects)} objects of {len(wanted)} kinds in {took:.2f} s", file=sys.stderr)
    if arguments.resource:
        subjects = [subject for subject in subjects if subject.identity.name in arguments.resource]
        for name in sorted(set(arguments.resource) - {subject.identity.name for subject in subjects}):
            warn(f'the cluster has no object named "{name}" that a policy is about')
    world = replace(inputs.world, outside=cluster, complete=False, connected=True, served=kinds)
    return replace(inputs, subjects=subjects + inputs.subjects, world=world)


def _holds_policies(kind: ApiResource) -> bool:
    return is_policy(Document({"apiVersion": kind.api_version, "kind": kind.kind.removesuffix("Binding")}))


def _is_matched(kind: ApiResource, policies: Sequence[Policy]) -> bool:
    route = Route(kind.group, kind.version, kind.plural, "", kind.kind, "CREATE", kind.namespaced)
    return any(
        may_match(confined(policy.ref, rule.match), route) for policy in policies for rule in policy.rules
    )


async def _list(
    client: Client, kinds: Sequence[ApiResource], namespace: str, arguments: argparse.Namespace
) -> list[JsonObject]:
    turns = asyncio.Semaphore(arguments.concurrent)

    async def list_kind(kind: ApiResource) -> list[JsonObject]:
        async with turns:
            pages = client.pages(kind, namespace if kind.namespaced else "", size=arguments.batch_size)
            try:
                return [item async for items, _ in pages for item in items]
            except ApiError as error:
                if not (arguments.continue_on_error and error.status):
                    raise
                warn(f"{kind.plural} were not evaluated: {error}")
                return []

    return [item for items in await asyncio.gather(*map(list_kind, kinds)) for item in items]
