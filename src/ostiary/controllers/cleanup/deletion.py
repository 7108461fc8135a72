"""Deletes an object only if it is still the one that was judged."""

from ostiary.kube.client import Client, path_of
from ostiary.kube.stored import address_of
from ostiary.kube.transport import tolerating
from ostiary.model.kinds import ApiResource
from ostiary.model.values import JsonObject


async def delete_as_read(client: Client, resource: ApiResource, body: JsonObject, propagation: str) -> bool:
    """Tell whether the object was still there. If it has changed since it was judged, that is a 409."""
    address = address_of(body)
    options = {"preconditions": {key: body["metadata"][key] for key in ("uid", "resourceVersion")}}
    with tolerating(404):
        await client.request(
            "DELETE",
            path_of(resource, address.namespace, body["metadata"]["name"]),
            options | {"propagationPolicy": propagation or "Background"},
        )
        return True
    return False
