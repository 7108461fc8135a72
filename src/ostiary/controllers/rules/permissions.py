"""Checks that the controller has the RBAC that a policy's rules need."""

import asyncio
from collections.abc import AsyncIterator

from msgspec import Struct

from ostiary.cluster.matched import matched_resources
from ostiary.ir.effects import Access
from ostiary.ir.handover import is_watched
from ostiary.ir.summary import Phase, PolicySummary, RuleSummary
from ostiary.kube.access import may
from ostiary.kube.client import Client
from ostiary.model.kinds import ApiResource
from ostiary.model.wildcard import has_wildcard

_LABEL = "rbac.kyverno.io/aggregate-to-{}-controller"
# A policy that matches more kinds, such as `*`, deletes what it may and is not checked.
_MOST_KINDS = 10


class _Permission(Struct, frozen=True):
    verbs: tuple[str, ...]
    resource: ApiResource
    subresource: str = ""
    namespace: str = ""
    name: str = ""

    def __str__(self) -> str:
        plural = "/".join(filter(None, (self.resource.plural, self.subresource)))
        group = f" ({self.resource.group})" if self.resource.group else ""
        return f"{plural}{group}" + (f' in namespace "{self.namespace}"' if self.namespace else "")


async def missing_permissions(
    client: Client, policy: PolicySummary, controller_user: str, cleanup_user: str = ""
) -> list[str]:
    """Say which rights are missing, and how to grant them. Kinds computed at run time are not checked."""
    problems = []
    for rule in policy.rules:
        deletes = Phase.DELETE in rule.phases
        user = (deletes and cleanup_user) or controller_user
        label = _LABEL.format("cleanup" if deletes and cleanup_user else "background")
        subject = f"rule {rule.name}" if rule.name else "the policy"
        async for need in _needs(client, rule, policy.ref.namespace):
            granted = await asyncio.gather(*(_may(client, user, verb, need) for verb in need.verbs))
            if lacking := [verb for verb, has in zip(need.verbs, granted, strict=True) if not has]:
                problems.append(
                    f"{subject} needs {user} to be allowed to {', '.join(lacking)} {need}; "
                    f'grant that in a ClusterRole labelled {label}: "true"'
                )
    return list(dict.fromkeys(problems))


async def _needs(client: Client, rule: RuleSummary, tenant: str) -> AsyncIterator[_Permission]:
    if Phase.DELETE in rule.phases:
        resources = matched_resources(rule.match, await client.discovery.served())
        for resource in resources if len(resources) <= _MOST_KINDS else ():
            yield _Permission(("list", "delete"), resource, namespace=tenant)
        return
    if Phase.PLAN not in rule.phases:
        return
    if is_watched(rule):
        for resource in matched_resources(rule.match, await client.discovery.served()):
            yield _Permission(("get", "list"), resource)
    if rule.effect == "Generate":
        verbs = ("get", "create", "update", "delete") if rule.synchronizes else ("get", "create")
    else:
        verbs = ("get", "update")
    for access in rule.writes:
        if need := await _need(client, access, tenant, verbs):
            yield need


async def _need(client: Client, access: Access, tenant: str, verbs: tuple[str, ...]) -> _Permission | None:
    name, _, subresource = access.resource.partition("/")
    resource = await client.discovery.find(access.api_version, name) if name and access.api_version else None
    if resource is None:  # Its CRD may come later.
        return None
    namespace, object_name = ("" if has_wildcard(text) else text for text in (access.namespace, access.name))
    subresource = subresource.removesuffix("*")
    if subresource:
        # An object is created whole, and a subresource is read through its object.
        verbs, subresource = (verbs, "") if "create" in verbs else (("update",), subresource)
    return _Permission(
        verbs, resource, subresource, (tenant or namespace) if resource.namespaced else "", object_name
    )


async def _may(client: Client, user: str, verb: str, need: _Permission) -> bool:
    return await may(
        client,
        user,
        verb=verb,
        group=need.resource.group,
        resource=need.resource.plural,
        subresource=need.subresource,
        namespace=need.namespace,
        name="" if verb == "create" else need.name,
    )
