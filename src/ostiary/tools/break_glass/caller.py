"""Who runs the command, and whether they may."""

from datetime import datetime
from typing import NamedTuple

from ostiary.cluster.installation import Installation
from ostiary.kube.client import Client
from ostiary.kube.resources import EVENTS, MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS
from ostiary.model.errors import OstiaryError
from ostiary.model.kinds import resource_of

_WHO_AM_I = resource_of("authentication.k8s.io/v1", "SelfSubjectReview")
_CAN_I = resource_of("authorization.k8s.io/v1", "SelfSubjectAccessReview")


class Caller(NamedTuple):
    user: str
    now: datetime  # by the API server's clock, since a laptop's may be far from the replicas'


async def ask_caller(client: Client) -> Caller:
    review = await client.create(_WHO_AM_I, {})
    now = datetime.fromisoformat(review["metadata"]["creationTimestamp"])
    return Caller(review["status"]["userInfo"]["username"], now)


async def require_rights(client: Client, where: Installation) -> None:
    """The API server guards each write. Asking first keeps a lift from being half made, or unrecorded."""
    needs = (
        ("update", VALIDATING_WEBHOOKS, "name", where.resource_webhooks),
        ("update", MUTATING_WEBHOOKS, "name", where.resource_webhooks),
        ("create", EVENTS, "namespace", where.namespace),
    )
    missing = []
    for verb, resource, key, value in needs:
        attributes = {"verb": verb, "group": resource.group, "resource": resource.plural, key: value}
        review = await client.create(_CAN_I, {"spec": {"resourceAttributes": attributes}})
        if not review["status"]["allowed"]:
            missing.append(f"{verb} {resource.plural} ({key} {value})")
    if missing:
        raise OstiaryError(
            f"{(await ask_caller(client)).user} may not {', '.join(missing)}; "
            f"ask a cluster administrator, or whoever is bound to the ClusterRole {where.name}:break-glass"
        )
