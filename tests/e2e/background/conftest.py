import secrets

import pytest

from tests.support.background import Shop
from tests.support.control_plane import ControlPlane
from tests.support.installation import Installation

VALUES = {
    "gateway.workers": 1,
    "gateway.screen.settlingTime": "50ms",
    "controller.extraRules": [
        {
            "apiGroups": ["rbac.authorization.k8s.io"],
            "resources": ["clusterroles"],
            "resourceNames": ["edit"],
            "verbs": ["bind"],
        }
    ],
    "cleanup.extraRules": [
        {"apiGroups": [group], "resources": [resource], "verbs": ["list", "watch", "delete"]}
        for group, resource in (("", "configmaps"), ("rbac.authorization.k8s.io", "roles"))
    ],
}


@pytest.fixture(scope="package")
def ostiary():
    with ControlPlane() as plane, Installation(plane, True, namespace="ostiary", values=VALUES) as ostiary:
        yield ostiary


@pytest.fixture
def api(ostiary):
    return ostiary.plane.api


@pytest.fixture
def shop(ostiary):
    """A namespace of the test's own, and the policies that it applies until it ends."""
    shop = Shop(ostiary, f"shop-{secrets.token_hex(3)}")
    yield shop
    shop.remove_policies()
