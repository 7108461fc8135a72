import pytest
from hypothesis import HealthCheck, settings

from tests.support.clouds import no_real_cloud  # noqa: F401
from tests.support.control_plane import control_plane  # noqa: F401

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

MOSTLY_WAITING = ("tests/e2e/", "tests/conformance/test_scenarios.py")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that mostly wait for a cluster run beside the others. Each half keeps its order and its fixtures."""
    for item in items:
        item.add_marker(
            pytest.mark.xdist_group("waiting" if item.nodeid.startswith(MOSTLY_WAITING) else "rest")
        )
