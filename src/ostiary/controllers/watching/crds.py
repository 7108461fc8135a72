"""Tells whether an object was deleted by someone, or disappeared because its CRD was deleted."""

from ostiary.kube.client import Client, metadata_only, path_of
from ostiary.kube.resources import CRDS
from ostiary.kube.stored import address_of, created_at, is_leaving, labels_of
from ostiary.kube.transport import ApiError, tolerating
from ostiary.model.kinds import ApiResource, resource_of
from ostiary.model.values import JsonObject

_API_SERVICES = resource_of("apiregistration.k8s.io/v1", "APIService")
_AUTOMANAGED = "kube-aggregator.kubernetes.io/automanaged"  # "true" for CRDs, "onstart" for built-in groups


async def crd_has_outlasted(client: Client, body: JsonObject) -> bool:
    """Tell whether the CRD that a custom object was stored under still exists, and is not being deleted."""
    resource = await client.discovery.find(f"{address_of(body).group}/*", body["kind"])
    definition = await _definition_of(client, resource) if resource else None
    return definition is not None and _has_stood(definition, created_at(body))


async def kind_has_lasted(client: Client, api_version: str, kind: str, since: float) -> bool:
    """Tell whether a kind is still served in this version, and its CRD was not deleted after `since`."""
    group = api_version.rpartition("/")[0]
    if "." not in group:  # Built in: a CRD's group has a dot.
        return True
    resource = await client.discovery.find(api_version, kind)
    if resource is None:
        return False
    definition = await _definition_of(client, resource)
    if definition is None:
        return await _needs_no_crd(client, resource)
    if not _has_stood(definition, since):
        return False
    try:
        # What discovery has cached lags behind a CRD that has stopped serving this version.
        await client.request("GET", path_of(resource), query={"limit": "1"})
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return error.status == 403
    return True


async def _needs_no_crd(client: Client, resource: ApiResource) -> bool:
    """Tell whether a kind is built in or aggregated. Being served is no sign: a kind outlives its CRD a moment."""
    with tolerating(403):
        service = await client.get(_API_SERVICES, f"{resource.version}.{resource.group}")
        return service is not None and labels_of(service).get(_AUTOMANAGED) != "true"
    return resource.group.endswith(".k8s.io")


def _has_stood(definition: JsonObject, since: float) -> bool:
    """A CRD gets its deletionTimestamp before the API server deletes its objects."""
    return not is_leaving(definition) and created_at(definition) <= since


async def _definition_of(client: Client, resource: ApiResource) -> JsonObject | None:
    path = path_of(CRDS, name=f"{resource.plural}.{resource.group}")
    with tolerating(404):
        found: JsonObject = await client.request(
            "GET", path, headers={"Accept": metadata_only("PartialObjectMetadata")}
        )
        return found
    return None
