"""Does the gateway's ServiceAccount have the rights that it needs?"""

import asyncio
from collections.abc import AsyncIterator
from typing import NamedTuple

from ostiary.dialects.units import EXCEPTION_KIND
from ostiary.kube import resources
from ostiary.kube.access import may
from ostiary.model.kinds import ApiResource, resource_of
from ostiary.model.values import dig
from ostiary.tools.doctor.finding import DoctorFinding, Level, Patient

_READ = ("get", "list", "watch")


class _Need(NamedTuple):
    resource: ApiResource
    verbs: tuple[str, ...]
    namespace: str = ""
    name: str = ""
    subresource: str = ""


async def rights(patient: Patient) -> AsyncIterator[DoctorFinding]:
    where, user = patient.installation, patient.user
    deployment = await patient.client.get(resource_of("apps/v1", "Deployment"), where.name, where.namespace)
    pod = dig(deployment, "spec", "template", "spec")
    if not user:
        if pod is None:
            text = f"not checked: there is no Deployment {where.name} to tell who the gateway runs as"
            yield DoctorFinding(Level.WARN, text, "name the user with --user")
            return
        account = pod.get("serviceAccountName") or "default"
        user = f"system:serviceaccount:{where.namespace}:{account}"
    lacking = False
    for need in await _needs(
        patient, keeps_secret="--tls-cert" not in str(pod), shadow="--shadow" in str(pod)
    ):
        allowed = await asyncio.gather(*(_may(patient, user, need, verb) for verb in need.verbs))
        if missing := [verb for verb, has in zip(need.verbs, allowed, strict=True) if not has]:
            lacking = True
            what = "/".join(filter(None, (need.resource.plural, need.subresource)))
            what += f' "{need.name}"' if need.name else ""
            what += f" in namespace {need.namespace}" if need.namespace else ""
            remedy = "restore the chart's roles with `helm upgrade`, or grant this"
            yield DoctorFinding(Level.FAIL, f"{user} may not {', '.join(missing)} {what}", remedy)
    if not lacking:
        yield DoctorFinding(Level.OK, f"{user} has the rights that the gateway needs")


async def _needs(patient: Patient, keeps_secret: bool, shadow: bool) -> list[_Need]:
    where, keep = patient.installation, (*_READ, "create", "update", "patch")
    watched = (
        *(resources.NAMESPACES, resources.CONFIG_MAPS, resources.CRDS),
        *(resources.ROLE_BINDINGS, resources.CLUSTER_ROLE_BINDINGS),
    )
    kinds = await patient.policy_kinds()
    needs = [
        _Need(resources.LEASES, (*keep, "delete"), where.namespace),
        _Need(resources.VALIDATING_WEBHOOKS, keep, name=where.resource_webhooks),
        _Need(resources.VALIDATING_WEBHOOKS, keep, name=where.policy_webhooks),
        _Need(resources.MUTATING_WEBHOOKS, keep, name=where.resource_webhooks),
        _Need(resources.EVENTS, ("create",), where.namespace),
        _Need(resources.ACCESS_REVIEWS, ("create",)),
        *(_Need(kind, _READ) for kind in (*watched, *kinds)),
    ]
    if not shadow:
        needs += [
            _Need(kind, ("patch",), subresource="status") for kind in kinds if kind.kind != EXCEPTION_KIND
        ]
    if keeps_secret:
        needs.append(_Need(resources.SECRETS, (*_READ, "update"), where.namespace, where.secret))
        needs.append(_Need(resources.SECRETS, ("create",), where.namespace))
    return needs


async def _may(patient: Patient, user: str, need: _Need, verb: str) -> bool:
    return await may(
        patient.client,
        user,
        verb=verb,
        group=need.resource.group,
        resource=need.resource.plural,
        subresource=need.subresource,
        namespace=need.namespace,
        name=need.name,
    )
