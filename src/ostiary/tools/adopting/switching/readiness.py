"""What still keeps an engine from standing alone. Each function gives that in words, or nothing."""

from datetime import UTC, datetime

from ostiary.cluster.installation import Installation
from ostiary.cluster.policy_watch import PolicyWatch
from ostiary.cluster.replicas import is_fresh, revision_of
from ostiary.cluster.webhooks.leader_flags import read_leader_flags
from ostiary.controllers.rules.permissions import missing_permissions
from ostiary.dialects.status import current_conditions, is_ready
from ostiary.ir.policy import Policy
from ostiary.ir.summary import Phase, summarize
from ostiary.kube.client import Client
from ostiary.kube.resources import LEASES, MUTATING_WEBHOOKS, PODS, VALIDATING_WEBHOOKS
from ostiary.model.values import JsonObject, dig, objects_in
from ostiary.tools.adopting.deployments import (
    ContainerFlags,
    account_of,
    name_of,
    replicas_of,
    rollout_problem,
)
from ostiary.tools.adopting.old_engine import KYVERNO, OldEngine, is_muted
from ostiary.tools.adopting.release import Release, find_release
from ostiary.tools.adopting.switching.probing import call_failure


async def gateway_obstacle(client: Client, where: Installation) -> str:
    """It is rolled out, registered with its latest flags, and the API server can call it."""
    release = await find_release(client, where)
    if release is None:
        return f"there is no Deployment {where.namespace}/{where.name}"
    if problem := rollout_problem(release.gateway):
        return problem
    if not release.replicas or any(each.shadow != release.is_shadow for each in release.replicas):
        return "not every replica runs with the latest settings yet"
    # The leader writes this configuration last.
    flags = read_leader_flags(await client.get(VALIDATING_WEBHOOKS, where.policy_webhooks) or {})
    if flags is None or (flags.installation.shadow, flags.source) != (release.is_shadow, release.source):
        return "Ostiary's leader has not registered its webhooks; `ostiary doctor` may say why"
    webhooks = [
        *await _own_webhooks(client, where, validating=True),
        *await _own_webhooks(client, where, validating=False),
    ]
    return await call_failure(client, where.namespace, webhooks[0]) if webhooks else ""


async def policies_obstacle(client: Client, release: Release) -> str:
    """Status alone cannot tell, since the old engine writes it too."""
    watch = PolicyWatch(client, release.source.exception_namespaces, release.source.gatekeeper)
    await watch.read_once(release.settings.excluded_policies)
    if release.is_shadow or not release.replicas:
        return "Ostiary does not enforce"
    for unit in watch.units():
        revision = revision_of(unit, unit.digest())
        if any(revision not in (each.enforces or ()) for each in release.replicas):
            return f"not every replica enforces {unit.ref}"
        failed = [each for each in current_conditions(unit.document) if each.get("status") != "True"]
        if failed and not (unit.is_exception or is_ready(unit.document)):
            return f"{unit.ref} is not ready: {failed[0].get('message')}"
    return ""


async def controller_obstacle(
    client: Client, where: Installation, release: Release, policies: list[Policy]
) -> str:
    summaries = map(summarize, policies)
    writing = [
        each for each in summaries if any({Phase.PLAN, Phase.DELETE} & {*rule.phases} for rule in each.rules)
    ]
    if release.controller is None:
        return f"{writing[0].ref} needs Ostiary's controller; set controller.enabled" if writing else ""
    leader = await client.get(LEASES, f"{where.name}-controller", where.namespace)
    if not (leader and dig(leader, "spec", "holderIdentity") and is_fresh(leader, datetime.now(UTC))):
        return rollout_problem(release.controller) or "Ostiary's controller has no leader"
    users = account_of(release.controller), ContainerFlags(release.controller).last("cleanup-user")
    for summary in writing:
        if missing := await missing_permissions(client, summary, *users):
            return f"{summary.ref}: {missing[0]}"
    return ""


async def queued_work(client: Client, engine: OldEngine) -> str:
    kind = await client.discovery.find("kyverno.io/*", "UpdateRequest")
    background = engine.component("background")
    if kind is None or background is None or not replicas_of(background):
        return ""
    requests = await client.list(kind, engine.namespace)
    pending = sum(dig(each, "status", "state") in (None, "", "Pending") for each in requests)
    return f"Kyverno has {pending} UpdateRequests pending" if pending else ""


async def remaining_pods(client: Client, engine: OldEngine) -> str:
    for deployment in engine.deployments:
        labels = ",".join(
            f"{key}={value}" for key, value in dig(deployment, "spec", "selector", "matchLabels").items()
        )
        pods = await client.list(PODS, engine.namespace, labels=labels)
        if running := [each for each in pods if dig(each, "status", "phase") not in ("Failed", "Succeeded")]:
            return f"the Pod {engine.namespace}/{name_of(running[0])} is still there"
    return ""


def old_pods_obstacle(engine: OldEngine) -> str:
    """One Pod of each Deployment is enough, since an undo may be urgent."""
    wanted = [each for each in engine.deployments if replicas_of(each) or each is engine.judge]
    down = (each for each in wanted if not dig(each, "status", "availableReplicas"))
    return next((rollout_problem(each) or f"{name_of(each)} has no replicas" for each in down), "")


async def old_webhooks_obstacle(client: Client, where: Installation, engine: OldEngine) -> str:
    """Kyverno registers empty configurations at first, so it must have webhooks wherever Ostiary has."""
    kinds = (VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS) if engine.name == KYVERNO else (VALIDATING_WEBHOOKS,)
    for kind in kinds:
        ours = await _own_webhooks(client, where, validating=kind is VALIDATING_WEBHOOKS)
        if ours and not engine.resource_webhooks(kind.kind):
            return f"{engine.name} has no webhook in a {kind.kind}"
    webhooks = engine.resource_webhooks()
    if any(map(is_muted, webhooks)):
        return f"{engine.name}'s webhooks are still muted"
    return await call_failure(client, engine.namespace, webhooks[0]) if webhooks else ""


async def _own_webhooks(client: Client, where: Installation, *, validating: bool) -> list[JsonObject]:
    kind = VALIDATING_WEBHOOKS if validating else MUTATING_WEBHOOKS
    return list(objects_in(dig(await client.get(kind, where.resource_webhooks), "webhooks")))
