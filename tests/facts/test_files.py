import pytest

from ostiary.facts.files import FileFacts, MockedCall, Mocks
from ostiary.facts.tenancy import OutOfBounds
from ostiary.model.lookups import (
    AccessReview,
    ApiCall,
    DescribeResource,
    GetObject,
    GlobalEntry,
    HttpCall,
    ImageData,
    ListObjects,
    LookupFailed,
    NoSource,
    Question,
    UserRoles,
)
from tests.support.samples import thing

RBAC = "rbac.authorization.k8s.io/v1"


OBJECTS = [
    thing("v1", "Pod", "b", "shop", {"app": "web", "tier": "1"}, status={"phase": "Running"}),
    thing("v1", "Pod", "a", "shop", {"app": "db"}),
    thing("v1", "Pod", "c"),
    thing(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "mice.zoo.test",
        spec={"group": "zoo.test", "scope": "Cluster", "names": {"kind": "Mouse", "plural": "mice"}},
    ),
    thing("zoo.test/v1", "Mouse", "jerry"),
    thing(
        "kyverno.io/v2",
        "GlobalContextEntry",
        "pods",
        spec={
            "kubernetesResource": {"version": "v1", "resource": "pods", "namespace": "shop"},
            "projections": [{"name": "count", "jmesPath": "length(@)"}],
        },
    ),
    thing(
        RBAC,
        "RoleBinding",
        "x",
        "shop",
        roleRef={"kind": "Role", "name": "dev"},
        subjects=[{"kind": "ServiceAccount", "name": "ci"}],
    ),
    thing(
        RBAC,
        "ClusterRoleBinding",
        "y",
        roleRef={"kind": "ClusterRole", "name": "view"},
        subjects=[{"kind": "Group", "name": "staff"}],
    ),
]


def ask(query, tenant="", **options):
    return FileFacts(OBJECTS, **options).answer(Question(query, tenant))


def names(objects):
    return "".join(item["metadata"]["name"] for item in objects)


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("/api/v1/pods", "cab"),
        ("/api/v1/pods?limit=1", "c"),
        ("/api/v1/namespaces/default/pods", "c"),
        ("/api/v1/namespaces/shop/pods?labelSelector=app%3Dweb", "b"),
        ("/api/v1/pods?labelSelector=app in (web, db),!tier", "a"),
        ("/api/v1/pods?labelSelector=app!=web,app", "a"),
        ("/api/v1/pods?fieldSelector=status.phase!=Running,metadata.namespace==shop", "a"),
        ("/apis/zoo.test/v1/mice", "jerry"),
    ],
)
def test_a_path_lists_what_it_selects(path, found):
    assert names(ask(ApiCall(path))["items"]) == found


def test_a_missing_object_is_null_by_name_and_a_failure_by_path():
    assert (
        ask(GetObject("v1", "Pod", "shop", "a"))
        == ask(ApiCall("/api/v1/namespaces/shop/pods/a"))
        == OBJECTS[1]
    )
    assert ask(GetObject("v1", "pods", "shop", "z")) is None
    with pytest.raises(LookupFailed, match='pods "z" not found'):
        ask(ApiCall("/api/v1/namespaces/shop/pods/z"))


@pytest.mark.parametrize(
    "query",
    [
        GetObject("v1", "configmaps", "shop", "a"),
        ListObjects("v1", "Service"),
        ApiCall("/version"),
        HttpCall("https://service.invalid/"),
        GlobalEntry("other"),
        ImageData("nginx"),
        AccessReview("{}"),
    ],
    ids=lambda query: type(query).__name__,
)
def test_what_no_file_speaks_of_has_no_source(query):
    with pytest.raises(NoSource):
        ask(query)


def test_in_a_complete_cluster_an_unmentioned_kind_is_empty():
    assert ask(ListObjects("v1", "services"), complete=True) == []


def test_kinds_are_described_from_definitions_and_from_what_is_built_in():
    assert ask(DescribeResource("zoo.test/v1", "Mouse"))["plural"] == "mice"
    assert ask(DescribeResource("networking.k8s.io/v1", "ingresses"))["kind"] == "Ingress"
    assert ask(DescribeResource("zoo.test/v1", "cats")) is None


def test_a_tenant_cannot_read_a_kind_that_a_definition_makes_cluster_scoped():
    with pytest.raises(OutOfBounds):
        ask(ApiCall("/apis/zoo.test/v1/namespaces/shop/mice"), "shop")


def test_roles_come_from_bindings():
    found = ask(UserRoles("system:serviceaccount:shop:ci", ("staff",)))
    assert found == {"roles": ["shop:dev"], "clusterRoles": ["view"], "clusterRolesByNamespace": {}}
    assert ask(UserRoles("ci")) == {"roles": [], "clusterRoles": [], "clusterRolesByNamespace": {}}


def test_a_global_entry_lists_and_projects():
    assert names(ask(GlobalEntry("pods"))) == "ab"
    assert ask(GlobalEntry("pods", "count")) == 2


def test_a_mock_for_the_method_beats_one_for_any():
    mocks = Mocks(
        (MockedCall("/x", "any"), MockedCall("/x", "post", method="POST"), MockedCall("/y", {}, 503))
    )
    assert [ask(ApiCall("/x", method), mocks=mocks) for method in ("GET", "POST")] == ["any", "post"]
    with pytest.raises(LookupFailed, match="503"):
        ask(ApiCall("/y"), mocks=mocks)


def test_an_image_is_found_by_any_spelling():
    mocks = Mocks(images=({"image": "docker.io/library/nginx:latest", "manifest": {"a": 1}},))
    assert ask(ImageData("nginx"), mocks=mocks)["manifest"] == {"a": 1}
