"""Finds a user's roles among RoleBindings and ClusterRoleBindings."""

from collections.abc import Iterable

from ostiary.model.lookups import UserRoles
from ostiary.model.values import Json, JsonObject, dig


def roles_of(user: UserRoles, bindings: Iterable[JsonObject]) -> JsonObject:
    """The answer to a UserRoles query."""
    roles = set()
    cluster_roles: dict[str, set[str]] = {}
    for binding in bindings:
        # In a file, either kind may have a namespace or lack one.
        wide = binding.get("kind") == "ClusterRoleBinding"
        namespace = "" if wide else dig(binding, "metadata", "namespace") or "default"
        if not any(_is_user(subject, user, namespace) for subject in binding.get("subjects") or ()):
            continue
        name = dig(binding, "roleRef", "name")
        if dig(binding, "roleRef", "kind") == "ClusterRole":
            cluster_roles.setdefault(namespace, set()).add(str(name))
        else:
            roles.add(f"{namespace}:{name}")
    return {
        "roles": sorted(roles),
        "clusterRoles": sorted(cluster_roles.pop("", ())),
        "clusterRolesByNamespace": {namespace: sorted(names) for namespace, names in cluster_roles.items()},
    }


def _is_user(subject: Json, user: UserRoles, namespace: str) -> bool:
    kind, name = dig(subject, "kind"), dig(subject, "name")
    if kind == "ServiceAccount":
        return user.username == f"system:serviceaccount:{subject.get('namespace') or namespace}:{name}"
    return name in user.groups if kind == "Group" else kind == "User" and name == user.username
