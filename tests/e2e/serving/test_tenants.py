"""What a namespace's owner can and cannot get Ostiary to do."""

import pytest

from tests.support.api_client import wait_for
from tests.support.cluster_cases import CEL_API, enforced, pod, refusal

pytestmark = pytest.mark.cluster

RBAC = "rbac.authorization.k8s.io/v1"
PODS = {"any": [{"resources": {"kinds": ["Pod"]}}]}
DENY = {"validate": {"failureAction": "Enforce", "deny": {}}}
TINA = {"Impersonate-User": "tina", "Impersonate-Group": "shopkeepers"}


def binding(role, namespace):
    return {
        "apiVersion": RBAC,
        "kind": "RoleBinding",
        "metadata": {"name": role, "namespace": namespace},
        "roleRef": {"kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "Group", "name": "shopkeepers"}],
    }


def cluster_role(name, groups, resources, verbs):
    rules = [{"apiGroups": groups, "resources": resources, "verbs": verbs}]
    return {"apiVersion": RBAC, "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}


@pytest.fixture(scope="module", autouse=True)
def tenant(ostiary, plane):
    """Tina is admin of `tinas`. In `shared` she has Pods and ConfigMaps. In both she may write policies."""
    api = plane.api
    api.apply(cluster_role("author", ["kyverno.io", "policies.kyverno.io"], ["*"], ["*"]))
    api.apply(cluster_role("developer", [""], ["pods", "configmaps"], ["*"]))
    for namespace, role in (("tinas", "admin"), ("shared", "developer")):
        api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
        api.apply(binding(role, namespace))
        api.apply(binding("author", namespace))
    for namespace in ("tinas", "shared"):
        wait_for(lambda namespace=namespace: not refusal(api, pod(namespace=namespace), TINA))


def classic(rule, namespace=None, name="tenants"):
    return {
        "apiVersion": "kyverno.io/v1",
        "kind": "Policy" if namespace else "ClusterPolicy",
        "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
        "spec": {"background": False, "rules": [{"name": "only", "match": PODS} | rule]},
    }


def denied_in(api):
    places = ("tinas", "shared")
    return [place for place in places if "denied" in refusal(api, pod(namespace=place), TINA)]


def test_a_role_binding_counts_in_its_own_namespace_only(ostiary, api):
    admins = {"clusterRoles": ["admin"]}
    is_admin = {"all": [{"key": "admin", "operator": "AnyIn", "value": "{{ request.clusterRoles }}"}]}
    for rule, expected in (
        ({"exclude": {"any": [admins]}}, ["shared"]),
        ({"match": {"any": [PODS["any"][0] | admins]}}, ["tinas"]),
        ({"preconditions": is_admin}, ["tinas"]),
    ):
        with enforced(ostiary, classic(DENY | rule)):
            wait_for(lambda: denied_in(api))
            assert denied_in(api) == expected


def test_exceptions_and_settings_go_by_the_namespace_of_a_binding_too(ostiary, api):
    exception = {
        "apiVersion": "kyverno.io/v2",
        "kind": "PolicyException",
        "metadata": {"name": "admins", "namespace": "ostiary"},
        "spec": {
            "background": False,
            "exceptions": [{"policyName": "tenants", "ruleNames": ["only"]}],
            "match": {"any": [PODS["any"][0] | {"clusterRoles": ["admin"]}]},
        },
    }

    def exclude(roles):
        api.patch("v1", "ConfigMap", "ostiary", "ostiary", {"data": {"excludeClusterRoles": roles}})

    with enforced(ostiary, classic(DENY)):
        try:
            for grant, revoke in (
                (
                    lambda: api.create(exception),
                    lambda: api.delete("kyverno.io/v2", "PolicyException", "admins", "ostiary"),
                ),
                (lambda: exclude("admin"), lambda: exclude(None)),
            ):
                wait_for(lambda: denied_in(api) == ["tinas", "shared"])
                grant()
                wait_for(lambda: "tinas" not in denied_in(api))
                assert "shared" in denied_in(api)
                revoke()
        finally:
            exclude(None)
            api.delete("kyverno.io/v2", "PolicyException", "admins", "ostiary")


def generating(kind, api_version="v1", **source):
    place = {"apiVersion": api_version, "kind": kind, "name": "made", "namespace": "tinas"}
    return {"generate": place | (source or {"data": {"metadata": {}}})}


def reading(path):
    return DENY | {"context": [{"name": "found", "apiCall": {"urlPath": path}}]}


RAISE = {"patchStrategicMerge": {"spec": {"hard": {"pods": "999"}}}}
QUOTA = {"apiVersion": "v1", "kind": "ResourceQuota", "name": "quota"}
SECRET_READER = {
    "apiVersion": CEL_API,
    "kind": "NamespacedValidatingPolicy",
    "metadata": {"name": "tenants", "namespace": "shared"},
    "spec": {
        "matchConstraints": {
            "resourceRules": [
                {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
            ]
        },
        "validations": [{"expression": "has(resource.Get('v1', 'secrets', 'shared', 'key').data)"}],
    },
}


@pytest.mark.parametrize(
    ("policy", "lacking"),
    [
        pytest.param(
            classic({"mutate": RAISE | {"targets": [QUOTA]}}, "tinas"),
            "update resourcequotas",
            id="raises its quota",
        ),
        pytest.param(
            classic({"mutate": RAISE, "match": {"resources": {"kinds": ["ResourceQuota"]}}}, "tinas"),
            "update resourcequotas",
            id="edits its quota as an administrator writes it",
        ),
        pytest.param(classic(generating("LimitRange"), "tinas"), "create limitranges", id="generates"),
        pytest.param(
            classic(generating("Role", RBAC), "tinas"), "escalate roles", id="grants what the controller has"
        ),
        pytest.param(
            classic(generating("{{ request.object.metadata.name }}"), "tinas"),
            "create any resource",
            id="computes the kind",
        ),
        pytest.param(
            classic(reading("/api/v1/namespaces/shared/secrets/key"), "shared"),
            "get secrets",
            id="looks a Secret up",
        ),
        pytest.param(
            classic(DENY | {"match": {"resources": {"kinds": ["Secret"]}}}, "shared"),
            "get secrets",
            id="is shown Secrets",
        ),
        pytest.param(SECRET_READER, "get secrets", id="looks a Secret up in CEL"),
    ],
)
def test_a_policy_may_do_only_what_its_author_may(api, policy, lacking):
    refused = refusal(api, policy, TINA)
    assert f"tina may not {lacking}" in refused
    assert not refusal(api, policy)


@pytest.mark.parametrize(
    "policy",
    [
        classic(generating("ConfigMap"), "tinas"),
        classic(reading("/api/v1/namespaces/tinas/secrets/key"), "tinas"),
        classic(reading("/api/v1/namespaces/{{ request.namespace }}/configmaps"), "shared"),
        classic({"mutate": {"patchStrategicMerge": {"metadata": {"labels": {"a": "b"}}}}}, "shared"),
    ],
)
def test_a_policy_within_its_authors_rights_is_accepted(api, policy):
    assert refusal(api, policy, TINA) == ""
