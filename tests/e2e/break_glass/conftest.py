import pytest

from tests.support.break_glass import Emergency
from tests.support.control_plane import ControlPlane
from tests.support.installation import Installation


@pytest.fixture(scope="package")
def emergency():
    """One gateway and a controller. The tests stop the gateway, so they have a cluster of their own."""
    values = {"gateway.workers": 1, "gateway.screen.settlingTime": "300ms"}
    with ControlPlane() as plane, Installation(plane, True, namespace="ostiary", values=values) as ostiary:
        yield Emergency(ostiary)
