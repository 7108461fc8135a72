"""A fixed sample of Kyverno's Chainsaw scenarios. `make scenarios` runs them all."""

import pytest

from tests.chainsaw.cluster_setup import install
from tests.chainsaw.scenario import run_scenario
from tests.chainsaw.suite import STAGES, all_scenarios, listed_exceptions, sample
from tests.support.control_plane import ControlPlane


@pytest.fixture(scope="module")
def folders():
    return {scenario.name: scenario.folder for scenario in all_scenarios()}


@pytest.fixture(scope="module")
def api(folders):
    with ControlPlane() as plane, install(plane, controller=True):
        yield plane.api


@pytest.mark.cluster
@pytest.mark.parametrize("name", [name for stage in STAGES for name in sample(stage)])
def test_scenario(name, folders, api):
    run_scenario(folders[name], api)


@pytest.mark.parametrize("stage", STAGES)
def test_no_more_than_one_in_twenty_is_listed_as_an_exception(stage):
    names = {scenario.name for scenario in all_scenarios() if scenario.stage == stage}
    assert len(names & listed_exceptions().keys()) <= len(names) / 20
