import pytest

from ostiary.engine.admission import MUTATING, VALIDATING, Admission, admit
from ostiary.engine.snapshot import Snapshot
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for
from ostiary.model.result import Action
from tests.support.ir_rules import NO, asking, cel, context, labelling, pod, policy, validating

NEEDS_TEAM = validating(cel("'team' in object.metadata.labels"), name="needs-team")
FORBIDS_TEAM = validating(cel("!('team' in object.metadata.labels)"), name="forbids-team")


@pytest.fixture(params=["plain", "fast"])
def snapshot_of(request):
    return lambda *policies: Snapshot(policies).fast() if request.param == "fast" else Snapshot(policies)


@pytest.mark.parametrize(
    ("rule", "allowed"), [(NEEDS_TEAM, True), (FORBIDS_TEAM, False)], ids=["demanded", "forbidden"]
)
def test_validations_see_the_mutations_of_later_policies(snapshot_of, rule, allowed):
    snapshot = snapshot_of(policy(rule, name="a"), policy(labelling("team"), name="z"))
    decision = admit(snapshot, request_for(pod()), FactTable())
    assert (decision.allowed, decision.object) == (allowed, pod(team="1"))
    assert ("forbids-team" in decision.message) == (not allowed)
    assert [each.rule for each in decision.mutations] == ["team"]


@pytest.mark.parametrize(
    ("fail_closed", "validated"), [(True, []), (False, ["needs-team"])], ids=["Fail", "Ignore"]
)
def test_a_mutation_that_denies_ends_the_request(snapshot_of, fail_closed, validated):
    erring = policy(labelling("team", "object.absent"), name="erring", fail_closed=fail_closed)
    decision = admit(snapshot_of(erring, policy(NEEDS_TEAM)), request_for(pod()), FactTable())
    assert not decision.allowed
    assert [each.rule for each in decision.validations] == validated


def test_the_two_halves_make_the_whole(snapshot_of):
    warning = validating(NO, effect={"actions": Action.WARN})
    snapshot = snapshot_of(policy(FORBIDS_TEAM, warning, labelling("team")))
    first = Admission(snapshot, context(), MUTATING).finish()
    second = Admission(snapshot, context(first.object), VALIDATING).finish()
    whole = admit(snapshot, request_for(pod()), FactTable())
    assert (first.allowed, first.validations, second.mutations) == (True, [], [])
    assert whole.results == first.results + second.results
    assert (whole.message, whole.warnings) == (second.message, second.warnings)
    assert "policy p.r: no" in whole.warnings


def test_it_pauses_for_the_lookups_of_each_half(snapshot_of):
    looked_up = "resource.Get('v1', 'configmaps', 'shop', 'team').data.name"
    audited = validating(asking("audited"), name="audited", effect={"actions": Action.AUDIT})
    admission = Admission(snapshot_of(policy(labelling("team", looked_up), audited, NEEDS_TEAM)), context())
    asked = []
    while questions := admission.advance():
        asked += [each.query.name for each in questions]
        assert [each.name for each in admission.unfinished] == ["p"]
        admission.context.facts.update({each: {"data": {"name": "ops"}} for each in questions})
    decision = admission.decision()
    assert (asked, decision.allowed, decision.object) == (["team", "audited"], True, pod(team="ops"))
    assert sorted(status for *_, status in admission.statuses()) == ["fail", "pass", "pass"]


def test_given_values_are_made_from_the_request_as_mutated():
    snapshot = Snapshot([policy(labelling("team"), validating(cel("a == {'team': '1'}")))])

    def given(_policy, _rule, request):
        return {"a": request.object["metadata"]["labels"]}

    assert admit(snapshot, request_for(pod()), FactTable(), given=given).allowed
