"""Which of a user's roles count for a request. A RoleBinding counts in its own namespace only."""

from collections.abc import Iterable

from ostiary.model.request import Request
from ostiary.model.values import JsonObject
from ostiary.model.wildcard import has_wildcard


def roles_for(bound: JsonObject, request: Request) -> JsonObject:
    """Narrow the answer to a UserRoles query to the `roles` and `clusterRoles` that count here."""
    namespace = request.namespace if request.route.namespaced else ""
    local = bound.get("clusterRolesByNamespace")
    if local is None:  # The roles were stated for this very request, as in a UserInfo file.
        return bound
    return {
        "roles": [role for role in bound["roles"] if role.partition(":")[0] == namespace],
        "clusterRoles": sorted({*bound["clusterRoles"], *local.get(namespace, ())}),
    }


def naming_their_namespace(patterns: Iterable[str]) -> tuple[str, ...]:
    """The `namespace:name` patterns that count anywhere, since their author chose whose binding to trust."""
    return tuple(each for each in patterns if not has_wildcard(each.partition(":")[0]))
