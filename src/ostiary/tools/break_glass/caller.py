"""Who runs the command, whether they may, and what time it is."""

from datetime import datetime
from email.utils import parsedate_to_datetime

import aiohttp

from ostiary.cluster.installation import Installation
from ostiary.kube.client import Client
from ostiary.kube.resources import EVENTS, MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS
from ostiary.kube.transport import ApiError
from ostiary.model.errors import OstiaryError
from ostiary.model.kinds import resource_of

_WHO_AM_I = resource_of("authentication.k8s.io/v1", "SelfSubjectReview")
_CAN_I = resource_of("authorization.k8s.io/v1", "SelfSubjectAccessReview")
_UNNAMED = "a user whom only the API server's audit log can name"
_TIMEOUT = aiohttp.ClientTimeout(total=30)


async def server_time(client: Client) -> datetime:
    """A laptop's clock may be far from the replicas'."""
    async with client.transport.open("GET", "/version", None, None, None, _TIMEOUT) as response:
        return parsedate_to_datetime(response.headers["Date"])


async def entitled_user(client: Client, where: Installation) -> str:
    """The caller's name. Raises OstiaryError if they lack a right.

    The API server guards each write, and asking first only keeps a lift from being half made, or unrecorded.
    Each question is a write of its own, which the very policy that is to be lifted may block.
    """
    try:
        user: str = (await client.create(_WHO_AM_I, {}))["status"]["userInfo"]["username"]
    except ApiError:
        return _UNNAMED
    try:
        missing = await _missing_rights(client, where)
    except ApiError:
        return user
    if missing:
        raise OstiaryError(
            f"{user} may not {', '.join(missing)}; "
            f"ask a cluster administrator, or whoever is bound to the ClusterRole {where.name}:break-glass"
        )
    return user


async def _missing_rights(client: Client, where: Installation) -> list[str]:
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
    return missing
