import pytest

from ostiary.facts.tenancy import OutOfBounds, check_question, check_target, locate_secret
from ostiary.model.lookups import (
    AccessReview,
    ApiCall,
    GetObject,
    GlobalEntry,
    HttpCall,
    ImageData,
    ListObjects,
    LookupFailed,
    Question,
)

INSIDE = {
    "own ConfigMap": GetObject("v1", "configmaps", "shop", "a"),
    "own Namespace": GetObject("v1", "namespaces", "", "shop"),
    "own list": ListObjects("apps/v1", "Deployment", "shop"),
    "path to a list": ApiCall("/apis/apps/v1/namespaces/shop/deployments?labelSelector=a%3Db/c"),
    "path to own Namespace": ApiCall("/api/v1/namespaces/shop"),
    "scale": ApiCall("/apis/apps/v1/namespaces/shop/deployments/a/scale"),
    "local review": ApiCall(
        "/apis/authorization.k8s.io/v1/namespaces/shop/localsubjectaccessreviews", "POST"
    ),
    "access in own namespace": AccessReview('{"resourceAttributes": {"namespace": "shop"}}'),
    "own pull secrets": ImageData("nginx", ("a", "shop/b")),
}
OUTSIDE = {
    "other namespace": GetObject("v1", "configmaps", "billing", "a"),
    "other Namespace": GetObject("v1", "Namespace", "shop", "billing"),
    "all namespaces": ListObjects("v1", "secrets"),
    "list of Namespaces": ListObjects("v1", "namespaces", "shop"),
    "relative name": GetObject("v1", "secrets", "shop", "../../billing/secrets/a"),
    "relative version": GetObject("v1/namespaces/billing", "secrets", "shop", "a"),
    "namespace as a prefix": ApiCall("/api/v1/namespaces/shop2/secrets"),
    "namespace only in the query": ApiCall("/api/v1/secrets?x=/namespaces/shop/"),
    "dots": ApiCall("/api/v1/namespaces/shop/../billing/secrets"),
    "escaped dots": ApiCall("/api/v1/namespaces/shop/%2e%2e/billing/secrets"),
    "twice escaped dots": ApiCall("/api/v1/namespaces/shop/secrets/%252e%252e"),
    "escaped slash": ApiCall("/api/v1/namespaces/shop/secrets/..%2f..%2fbilling"),
    "empty segment": ApiCall("/api/v1/namespaces//shop/secrets"),
    "node proxy": ApiCall("/api/v1/nodes/a/proxy/namespaces/shop/pods"),
    "own proxy": ApiCall("/api/v1/namespaces/shop/services/a/proxy"),
    "write": ApiCall("/api/v1/namespaces/shop/pods", "POST", "{}"),
    "not a resource": ApiCall("/metrics"),
    "HTTP": HttpCall("https://service.invalid/"),
    "global context": GlobalEntry("all-secrets"),
    "cluster-wide access": AccessReview('{"resourceAttributes": {"resource": "nodes"}}'),
    "foreign pull secret": ImageData("nginx", ("billing/a",)),
}


@pytest.mark.parametrize("case", INSIDE)
def test_a_tenant_may_ask_about_its_own_namespace(case):
    assert check_question(Question(INSIDE[case], "shop")) is None


@pytest.mark.parametrize("case", OUTSIDE)
def test_only_a_cluster_wide_policy_may_ask_further(case):
    check_question(Question(OUTSIDE[case]))
    with pytest.raises(LookupFailed):
        check_question(Question(OUTSIDE[case], "shop"))


def test_naming_its_own_namespace_does_not_open_a_cluster_scoped_kind():
    with pytest.raises(OutOfBounds, match="cluster-scoped"):
        check_question(Question(GetObject("v1", "nodes", "shop", "a"), "shop"), namespaced=False)


def test_writes_have_the_same_boundary():
    check_target("shop", "Secret", "shop")
    with pytest.raises(OutOfBounds, match='may not reach Secret in namespace "billing"'):
        check_target("shop", "Secret", "billing")


def test_a_bare_secret_name_is_the_tenants_own():
    assert locate_secret("shop", "pull", "ostiary") == ("shop", "pull")
    assert locate_secret("", "pull", "ostiary") == ("ostiary", "pull")
