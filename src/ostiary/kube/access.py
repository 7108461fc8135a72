"""Asks the API server what a user may do."""

from ostiary.kube.client import Client
from ostiary.kube.resources import ACCESS_REVIEWS


async def may(client: Client, user: str, **attributes: str) -> bool:
    """`attributes` are a SubjectAccessReview's: verb, group, resource, subresource, namespace and name."""
    groups = ["system:authenticated"]
    match user.split(":"):
        case ["system", "serviceaccount", namespace, _]:
            groups += ["system:serviceaccounts", f"system:serviceaccounts:{namespace}"]
    spec = {"user": user, "groups": groups, "resourceAttributes": attributes}
    return bool((await client.create(ACCESS_REVIEWS, {"spec": spec}))["status"]["allowed"])
