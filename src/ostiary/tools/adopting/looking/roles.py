"""Gives Ostiary's accounts the rights over users' objects that Kyverno's have."""

from collections.abc import Iterator

from ostiary.documents.document import Document
from ostiary.documents.fields import Field
from ostiary.documents.selectors import read_selector
from ostiary.kube.client import Client
from ostiary.kube.resources import CLUSTER_ROLE_BINDINGS, CLUSTER_ROLES, ROLE_BINDINGS
from ostiary.kube.stored import labels_of
from ostiary.model.values import JsonObject, dig, objects_in
from ostiary.tools.adopting.deployments import account_of, name_of
from ostiary.tools.adopting.looking.draft import ValuesDraft
from ostiary.tools.adopting.old_engine import OldEngine

_HEIRS = {"admission": "gateway", "background": "controller", "reports": "controller", "cleanup": "cleanup"}
# What Kyverno's own roles hold for its machinery. The chart grants what Ostiary needs of that.
_MACHINERY_GROUPS = (
    "kyverno.io",
    "wgpolicyk8s.io",
    "openreports.io",
    "admissionregistration.k8s.io",
    "apiextensions.k8s.io",
    "authorization.k8s.io",
    "authentication.k8s.io",
    "coordination.k8s.io",
    "events.k8s.io",
)


async def carry_roles(client: Client, engine: OldEngine, draft: ValuesDraft) -> None:
    roles = {name_of(each): each for each in await client.list(CLUSTER_ROLES)}
    bindings, local_bindings = await client.list(CLUSTER_ROLE_BINDINGS), await client.list(ROLE_BINDINGS)
    for component, heir in _HEIRS.items():
        if (deployment := engine.component(component)) is None:
            continue
        user = account_of(deployment)
        bound = (each["roleRef"]["name"] for each in bindings if _binds(each, user))
        for name in sorted({*bound} & roles.keys() - ({"view"} if heir != "cleanup" else set())):
            for role in _parts(roles[name], roles):
                if not _is_aggregated_by_the_chart(role, component):
                    draft.extend(f"{heir}.extraRules", list(_rules_of(role)))
        for binding in local_bindings:
            namespace = binding["metadata"]["namespace"]
            if namespace != engine.namespace and _binds(binding, user):
                draft.raise_concern(
                    f"rights:{namespace}/{name_of(binding)}",
                    f"this RoleBinding gives rights to Kyverno's {component} controller; "
                    f"add Ostiary's {heir} account to its subjects",
                )


def _binds(binding: JsonObject, user: str) -> bool:
    def named(subject: JsonObject) -> str:
        namespace = subject.get("namespace") or binding["metadata"].get("namespace")
        prefix = f"system:serviceaccount:{namespace}:" if subject["kind"] == "ServiceAccount" else ""
        return f"{prefix}{subject['name']}"

    return user in map(named, objects_in(binding.get("subjects")))


def _parts(role: JsonObject, roles: dict[str, JsonObject]) -> list[JsonObject]:
    """The roles that an aggregated one is made of."""
    written = objects_in(dig(role, "aggregationRule", "clusterRoleSelectors"))
    selectors = [read_selector(Field.root(Document(each))) for each in written]
    others = (each for each in roles.values() if each is not role)
    return [each for each in others if any(one.selects(each) for one in selectors)] if selectors else [role]


def _is_aggregated_by_the_chart(role: JsonObject, component: str) -> bool:
    labels = labels_of(role)
    older = {
        "component": f"{component}-controller",
        "instance": "kyverno",
        "part-of": "kyverno",
        "version": None,
    }
    return labels.get(f"rbac.kyverno.io/aggregate-to-{component}-controller") == "true" or all(
        labels.get(f"app.kubernetes.io/{key}") == value for key, value in older.items()
    )


def _rules_of(role: JsonObject) -> Iterator[JsonObject]:
    for rule in objects_in(role.get("rules")):
        if not name_of(role).endswith(":core"):
            yield rule
        elif rule.get("resources") != ["events"] and (
            groups := [group for group in rule.get("apiGroups", ()) if not _is_machinery(group)]
        ):
            yield rule | {"apiGroups": groups}


def _is_machinery(group: str) -> bool:
    return group in _MACHINERY_GROUPS or group.endswith(".kyverno.io")
