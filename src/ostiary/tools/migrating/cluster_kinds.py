"""Asks a cluster for the plurals and the types of its custom kinds."""

from collections.abc import Callable

from ostiary.kube.client import Client
from ostiary.kube.resources import CRDS
from ostiary.kube.transport import ApiError
from ostiary.model.kinds import ApiResource
from ostiary.model.values import JsonObject


async def read_kinds(
    kubeconfig: str | None, context: str | None, warn: Callable[[str], None]
) -> tuple[list[JsonObject], list[ApiResource]]:
    """The CRDs, and all that is served. Any user may ask for the latter, which has the plurals."""
    async with Client(kubeconfig, context) as client:
        served = [each.resource for each in await client.discovery.served()]
        try:
            return await client.list(CRDS), served
        except ApiError as error:
            if error.status != 403:
                raise
            warn(f"the types of custom kinds are not known, only their plurals: {error}")
            return [], served
