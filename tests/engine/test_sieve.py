"""The fast paths give the results and the counts of the plain one, and leave no garbage."""

import gc

import pytest

from ostiary.engine.evaluation import Options, validate
from ostiary.engine.fused_groups import fuse_group, plan_groups
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.summary import Phase
from ostiary.lang.scope import Context
from ostiary.model.lookups import FactTable
from ostiary.model.request import request_for
from ostiary.model.result import Action
from tests.support.cel import scope_of
from tests.support.cel_policies import checks, compiled, matching, named, pod, policy


def vpol(name, *expressions, **spec):
    return policy("ValidatingPolicy", name, validations=checks(*expressions), **spec)


POLICIES = [
    vpol("a-tags", "object.spec.containers.all(c, !c.image.endsWith(':latest'))"),
    vpol(
        "b-conditional",
        "has(object.spec.hostPID)",
        matchConditions=named(old="object.metadata.name == 'old'"),
    ),
    vpol(
        "c-names",
        "object.spec.containers.all(c, c.name in variables.names)",
        variables=named(names="['app']"),
    ),
    vpol("d-same-name", "variables.names > 0", variables=named(names="size(object.spec.containers)")),
    vpol("e-clock", "time.now() > timestamp(0)"),
    vpol("f-strict", "object.spec.priority < 5"),
    *(
        vpol(f"i-audited-{limit}", f"object.spec.priority < {limit}", validationActions=["Audit"])
        for limit in (3, 5)
    ),
    vpol(
        "j-erring-condition",
        "true",
        validationActions=["Audit"],
        matchConditions=named(erring="object.spec.priority > 0", old="object.metadata.name == 'old'"),
    ),
    vpol(
        "k-held-errors",
        "variables.absent || cel.bind(x, object.nothing, x == 1 || x == 2)",
        variables=named(absent="object.spec.containers.all(c, c.nothing)"),
    ),
    *(
        vpol(
            name,
            "has(object.spec.hostPID)",
            matchConstraints=matching() | {"objectSelector": {"matchLabels": {"a": "b"}}},
        )
        for name in ("g-selected", "h-selected")
    ),
]
SUBJECTS = [
    pod(priority=1),
    pod("old", priority=9),
    pod(),
    pod(priority=1, containers=[]),
    pod(priority=1, containers=[{"name": "x", "image": "x:latest"}]),
    pod(priority=1, labels={"a": "b"}),
    pod(priority=1, labels={"a": "b"}, hostPID=True),
]


EXCEPTION = {
    "apiVersion": "policies.kyverno.io/v1",
    "kind": "PolicyException",
    "metadata": {"name": "old", "namespace": "default"},
    "spec": {
        "policyRefs": [{"name": "f-strict", "kind": "ValidatingPolicy"}],
        "matchConditions": named(old="object.metadata.name == 'old'"),
    },
}
QUICK = Options(keep_passes=False)


def judged(snapshot, options, wanted=lambda result: True, taking_turns=False):
    evaluations = [validate(snapshot, Context(request_for(each), FactTable()), options) for each in SUBJECTS]
    if taking_turns:
        assert len(list(zip(*(each.head_start() for each in evaluations), strict=True))) > 1
    results = [list(filter(wanted, each.finish())) for each in evaluations]
    return results, snapshot.drain_tallies()


@pytest.mark.parametrize(
    "exceptions", [pytest.param([], id="plain"), pytest.param([EXCEPTION], id="excepted")]
)
@pytest.mark.parametrize("keep_audits", [True, False])
@pytest.mark.parametrize("taking_turns", [True, False])
def test_fused_rules_give_the_results_and_counts_of_full_runs(exceptions, keep_audits, taking_turns):
    def matters(result):
        return result.exceptions or result.actions & (
            Action.DENY | Action.AUDIT if keep_audits else Action.DENY
        )

    loaded = compiled(*POLICIES, *exceptions)
    snapshot = Snapshot(loaded.policies, loaded.exceptions)
    in_full = judged(snapshot, Options(), matters)
    assert {str(result.status) for results in in_full[0] for result in results} >= {"fail", "error"}
    assert (
        judged(snapshot.fused(), Options(keep_passes=False, keep_audits=keep_audits), matters, taking_turns)
        == in_full
    )


def left_by_the_sieve(snapshot):
    request = request_for(SUBJECTS[0])
    left = snapshot.sieve(Phase.VALIDATE, request.route).sift(scope_of({}, request=request))
    return sorted(routed.policy.name for routed in left)


def test_rules_that_pass_or_do_not_match_go_no_further():
    snapshot = Snapshot(compiled(*POLICIES).policies).fused()
    assert left_by_the_sieve(snapshot) == ["b-conditional", "e-clock", "j-erring-condition", "k-held-errors"]


def test_a_view_does_not_run_a_function_that_holds_a_policy_it_left_out():
    snapshot = Snapshot(compiled(*POLICIES).policies).fused().where(lambda each, _: each.ref.name < "d")
    assert left_by_the_sieve(snapshot) == ["a-tags", "b-conditional", "c-names"]


def test_a_change_fuses_only_the_groups_that_it_touches():
    def plan(policies, earlier=()):
        return plan_groups(Snapshot(policies).where(lambda _, rule: rule.name == "").rules, earlier)

    *policies, newcomer = compiled(*(vpol(f"p{n:02}", f"size(object) > {n}") for n in range(35))).policies
    first, second, small = groups = [fuse_group(rules) for rules in plan(policies)[1]]
    assert plan(policies, groups) == (groups, [])
    kept, [planned] = plan([*policies, newcomer], groups)
    assert (kept, [each.rule for each in planned]) == ([first, second], [*small.rules, newcomer.rules[0]])
    kept, planned = plan(policies[1:], groups)
    assert (kept, [len(rules) for rules in planned]) == ([second], [16])


def test_errors_leave_no_cycles_that_would_hold_the_request_until_a_collection():
    snapshot = Snapshot(compiled(*POLICIES).policies).fused()
    judged(snapshot, QUICK)
    gc.collect()
    gc.disable()
    try:
        judged(snapshot, QUICK)
        assert gc.collect(0) == 0
    finally:
        gc.enable()
