import pytest

from ostiary.model.errors import InputError
from tests.support.cel_policies import compiled, configuration, json_patch, pod, policy, run


def mutated(*mutations):
    return run("mutate", [policy("MutatingAdmissionPolicy", mutations=[*mutations])], pod())


def test_each_mutation_sees_the_one_before():
    after = mutated(
        json_patch("[JSONPatch{op: 'add', path: '/spec/hostname', value: 'a'}]"),
        configuration("Object{spec: Object.spec{subdomain: object.spec.hostname + 'b'}}"),
    )
    assert after.object == pod(hostname="a", subdomain="ab")


def test_a_failed_test_cancels_its_patch_without_an_error():
    after = mutated(
        json_patch(
            "[JSONPatch{op: 'add', path: '/spec/hostname', value: 'a'},"
            " JSONPatch{op: 'test', path: '/metadata/name', value: 'other'}]"
        )
    )
    assert after.object == pod()
    assert [result.status for result in after.results] == ["pass"]


def test_replace_sets_an_absent_field():
    after = mutated(json_patch("[JSONPatch{op: 'replace', path: '/spec/hostname', value: 'a'}]"))
    assert after.object == pod(hostname="a")


@pytest.mark.parametrize(
    "mutation",
    [
        pytest.param(json_patch("[JSONPatch{op: 'add', path: '/spec/a/b', value: 1}]"), id="no parent"),
        pytest.param(
            json_patch("[JSONPatch{op: 'replace', path: '/spec/containers/1', value: 1}]"), id="no item"
        ),
        pytest.param(json_patch("[JSONPatch{op: 'remove', path: '/spec/hostname'}]"), id="nothing to remove"),
        pytest.param(json_patch("object.spec"), id="not a list"),
        pytest.param(configuration("object.metadata.name"), id="not an object"),
    ],
)
def test_a_mutation_that_errs_undoes_its_policy(mutation):
    after = mutated(configuration("Object{spec: Object.spec{subdomain: 'x'}}"), mutation)
    assert after.object == pod()
    assert [result.status for result in after.results] == ["error"]
    assert "internal" not in after.results[0].message


@pytest.mark.parametrize(
    ("mutation", "complaint"),
    [
        (json_patch("[]") | {"patchType": "ApplyConfiguration"}, "does not go with patchType"),
        (
            json_patch("true ? [] : [{'op': 'remove', 'path': '/spec'}]"),
            r"plain map; write it as \[JSONPatch",
        ),
        (configuration("{'spec': {}}"), r"plain map; write it as Object\{"),
        ({"patchType": "JSONPatch"}, r"jsonPatch:\s+is required"),
        (configuration('object{"name": "x"}'), r"Object"),
    ],
)
def test_a_malformed_mutation_is_refused(mutation, complaint):
    with pytest.raises(InputError, match=complaint):
        compiled(policy("MutatingPolicy", mutations=[mutation]))
