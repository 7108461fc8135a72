import pytest

from ostiary.cluster.exclusions import exclusions_of
from ostiary.cluster.settings import Settings, Users
from ostiary.engine.matching import matches
from ostiary.facts.files import FileFacts
from ostiary.ir.match import Roles
from ostiary.lang.scope import Context
from ostiary.model.request import Request, request_for


def binding(kind, name, namespace=None):
    return {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "RoleBinding" if namespace else "ClusterRoleBinding",
        "metadata": {"name": name} | ({"namespace": namespace} if namespace else {}),
        "roleRef": {"kind": kind, "name": name},
        "subjects": [{"kind": "User", "name": "tina"}],
    }


BINDINGS = [
    binding("ClusterRole", "admin", "shop"),
    binding("Role", "dev", "shop"),
    binding("ClusterRole", "view"),
]
OBJECTS = {
    "shop": {"kind": "Pod", "metadata": {"name": "a", "namespace": "shop"}},
    "bank": {"kind": "Pod", "metadata": {"name": "a", "namespace": "bank"}},
    "its Namespace": {"kind": "Namespace", "metadata": {"name": "shop"}},
    "a Node": {"kind": "Node", "metadata": {"name": "a"}},
}


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        pytest.param({"cluster_roles": ("admin",)}, ["shop"], id="RoleBinding to a ClusterRole"),
        pytest.param({"cluster_roles": ("view",)}, list(OBJECTS), id="ClusterRoleBinding"),
        pytest.param({"roles": ("*:dev",)}, ["shop"], id="a Role of any namespace"),
        pytest.param({"roles": ("shop:dev",)}, list(OBJECTS), id="a Role of a named namespace"),
    ],
)
def test_where_a_binding_counts_for_a_match_and_for_the_settings(roles, expected):
    exclusions = exclusions_of(Settings(excluded=Users(**roles)), BINDINGS)
    for place, body in OBJECTS.items():
        request = Request(request_for(body | {"apiVersion": "v1"}).raw | {"userInfo": {"username": "tina"}})
        assert matches(Roles(**roles), Context(request, FileFacts(BINDINGS))) is (place in expected), place
        assert exclusions.skips(request.route, request.namespace, "a", "tina", ()) is (place in expected), (
            place
        )
