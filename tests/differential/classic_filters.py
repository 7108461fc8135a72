"""Random `match` and `exclude` blocks, and the objects, namespaces and user that they choose among."""

from tests.differential.classic_cases import several, some

NAMESPACES = {"shop": {"env": "prod"}, "shop-dev": {"env": "dev", "team": "a"}, "lab": {}}
KINDS = [("v1", "Pod"), ("v1", "ConfigMap"), ("apps/v1", "Deployment"), ("v1", "Namespace")]
KINDS += [("rbac.authorization.k8s.io/v1", "ClusterRole")]
WRITTEN_KINDS = ["Pod", "v1/Pod", "ConfigMap", "Deployment", "apps/v1/Deployment", "apps/*/Deployment"]
WRITTEN_KINDS += ["Namespace", "ClusterRole", "v1/ConfigMap", "*/Pod"]
SELECTORS = [
    {"matchLabels": {"env": "prod"}},
    {"matchLabels": {"env": "*"}},
    {"matchLabels": {"env": "d?v", "team": "a"}},
    {"matchLabels": {"t*": "a"}},
    {"matchExpressions": [{"key": "env", "operator": "In", "values": ["prod", "dev"]}]},
    {"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["prod"]}]},
    {"matchExpressions": [{"key": "team", "operator": "Exists"}]},
    {"matchExpressions": [{"key": "team", "operator": "DoesNotExist"}]},
]
SUBJECTS = [
    {"kind": "User", "name": "system:serviceaccount:shop:builder"},
    {"kind": "User", "name": "other"},
    {"kind": "User", "name": "system:*"},
    {"kind": "Group", "name": "dev*"},
    {"kind": "Group", "name": "admins"},
    {"kind": "ServiceAccount", "namespace": "shop", "name": "build*"},
    {"kind": "ServiceAccount", "namespace": "lab", "name": "builder"},
]
USER = {
    "apiVersion": "cli.kyverno.io/v1alpha1",
    "kind": "UserInfo",
    "metadata": {"name": "user"},
    "roles": ["shop:editor"],
    "clusterRoles": ["view"],
    "userInfo": {"username": "system:serviceaccount:shop:builder", "groups": ["developers"]},
}


def values_for(operation):
    return {
        "apiVersion": "cli.kyverno.io/v1alpha1",
        "kind": "Values",
        "metadata": {"name": "values"},
        "globalValues": {"request.operation": operation},
        "namespaceSelector": [{"name": name, "labels": labels} for name, labels in NAMESPACES.items()],
    }


def random_object(rng, at):
    version, kind = KINDS[at % len(KINDS)]
    labels = some(rng, env=rng.choice(["prod", "dev"]), team="a")
    metadata = {"name": f"{rng.choice(['web', 'shop', 'db'])}-{at}", "labels": labels}
    metadata |= some(rng, annotations={"corp.io/owner": rng.choice(["a", "bb"])})
    if kind not in ("Namespace", "ClusterRole"):
        metadata["namespace"] = rng.choice(list(NAMESPACES))
    return {"apiVersion": version, "kind": kind, "metadata": metadata}


def random_filter(rng, *, with_kinds):
    resources = some(
        rng,
        0.2,
        names=several(rng, ["web-*", "db-?", "shop*", "web-1"]),
        namespaces=several(rng, ["shop", "shop*", "lab", "*"]),
        annotations=rng.choice([{"corp.io/owner": "a"}, {"corp.io/*": "??"}, {"*": "*"}]),
        selector=rng.choice(SELECTORS),
        namespaceSelector=rng.choice(SELECTORS),
        operations=several(rng, ["CREATE", "UPDATE", "DELETE"]),
    )
    if with_kinds or not resources or rng.random() < 0.3:
        resources["kinds"] = ["*"] if rng.random() < 0.1 else several(rng, WRITTEN_KINDS, 5)
    users = some(
        rng,
        0.1,
        subjects=several(rng, SUBJECTS),
        roles=several(rng, ["shop:editor", "lab:editor", "shop:*"]),
        clusterRoles=several(rng, ["view", "admin", "v*"]),
    )
    return {"resources": resources} | users


def random_block(rng, *, with_kinds=True, bare=True):
    filters = [random_filter(rng, with_kinds=with_kinds) for _ in range(rng.choice([1, 2]))]
    return rng.choice([{"any": filters}, {"all": filters}, *filters[:bare]])
