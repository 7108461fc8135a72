"""The directives beside anchors and variables. The differential area `merge_directives` has them beside kubectl."""

import pytest

from tests.support.cel_policies import pod, run
from tests.support.classic_policies import classic, mutated


def merging(spec):
    return {"mutate": {"patchStrategicMerge": {"spec": spec}}}


def test_keys_are_retained_in_the_items_that_an_anchor_selects():
    volumes = [{"name": "a", "hostPath": {"path": "/var"}}, {"name": "b", "secret": {}}]
    patch = {"(hostPath)": {"path": "*"}, "$retainKeys": ["name", "emptyDir"], "emptyDir": {}}
    after = mutated(merging({"volumes": [patch]}), pod(volumes=volumes))
    assert after["spec"]["volumes"] == [{"name": "a", "emptyDir": {}}, volumes[1]]


def test_a_variable_may_give_the_items_to_delete():
    patch = {"(name)": "*", "$deleteFromPrimitiveList/args": ["--{{ request.object.metadata.name }}"]}
    after = mutated(merging({"containers": [patch]}), pod(containers=[{"name": "a", "args": ["-v", "--it"]}]))
    assert after["spec"]["containers"] == [{"name": "a", "args": ["-v"]}]


def test_an_object_is_not_made_only_to_delete_from_it():
    assert (
        mutated(merging({"securityContext": {"$deleteFromPrimitiveList/supplementalGroups": [0]}}), pod())
        == pod()
    )


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        pytest.param(
            {"$retainKeys": ["containers"], "hostname": "a"}, 'sets "hostname"', id="key not retained"
        ),
        pytest.param(
            {"$retainKeys": "{{ request.object.kind }}"}, "must be a list", id="variable that is no list"
        ),
    ],
)
def test_a_directive_that_cannot_be_followed_is_an_error(spec, problem):
    (result,) = run("mutate", [classic(merging(spec))], pod()).results
    assert result.status == "error"
    assert problem in result.message
