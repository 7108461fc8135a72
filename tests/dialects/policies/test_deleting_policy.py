import pytest

from ostiary.model.errors import InputError
from tests.support.cel_policies import compiled, matching, named, pod, policy, resource, run


def dpol(**spec):
    return policy(
        "DeletingPolicy", **{"matchConstraints": matching(operations=[]), "schedule": "0 1 * * *"} | spec
    )


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        pytest.param(pod(labels={"stale": "yes"}), ["pass"], id="goes"),
        pytest.param(pod(labels={"stale": "no"}), ["fail"], id="stays"),
        pytest.param(pod(), ["error"], id="an error deletes nothing"),
        pytest.param(resource("Service"), [], id="not selected"),
    ],
)
def test_conditions_decide_what_goes(subject, expected):
    rule = dpol(
        variables=named(stale="object.metadata.labels.stale"), conditions=named(a="variables.stale == 'yes'")
    )
    assert [result.status for result in run("sweep", [rule], subject).results] == expected


def test_it_runs_only_on_its_schedule():
    (loaded,) = compiled(dpol(deletionPropagationPolicy="Orphan")).policies
    assert (loaded.triggers.admission, loaded.triggers.schedule) == (False, "0 1 * * *")
    assert loaded.rules[0].effect.propagation == "Orphan"


@pytest.mark.parametrize("schedule", [None, "61 * * * *"])
def test_it_needs_a_valid_schedule(schedule):
    with pytest.raises(InputError, match=r"spec\.schedule"):
        compiled(dpol(schedule=schedule))
