"""The fast path gives the results and the statuses of the plain one, and leaves no garbage."""

import gc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ostiary.engine.admission import VALIDATING, Admission
from ostiary.engine.evaluation import Paused
from ostiary.engine.fast_path import FusedChecks
from ostiary.engine.fused_groups import fuse_group, plan_groups
from ostiary.engine.results import is_notable
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.bindings import Condition
from ostiary.ir.effects import Override
from ostiary.ir.match import EVERYTHING, Namespaces
from ostiary.ir.summary import Phase
from ostiary.model.request import request_for
from ostiary.model.result import Action
from tests.support import ir_rules
from tests.support.cel_policies import checks, compiled, matching, named, pod, policy
from tests.support.ir_rules import BROKEN, COSTLY, NO, YES, cel, context, validating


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


def has_paused(admission):
    try:
        admission.advance(pause_at=0)
    except Paused:
        return True
    return False


def judged(snapshot, subjects=SUBJECTS, taking_turns=False, word_audits=True):
    admissions = [
        Admission(snapshot, context(each), VALIDATING, word_audits=word_audits) for each in subjects
    ]
    if taking_turns:
        running = list(filter(has_paused, admissions))
        assert running == admissions
        while running:
            running = list(filter(has_paused, running))
    results = [list(filter(is_notable, each.finish().results)) for each in admissions]
    return results, [sorted(each.statuses()) for each in admissions]


@pytest.mark.parametrize(
    "exceptions", [pytest.param([], id="plain"), pytest.param([EXCEPTION], id="excepted")]
)
@pytest.mark.parametrize("taking_turns", [True, False])
def test_fused_rules_give_the_results_and_statuses_of_full_runs(exceptions, taking_turns):
    loaded = compiled(*POLICIES, *exceptions)
    snapshot = Snapshot(loaded.policies, loaded.exceptions)
    in_full = judged(snapshot)
    assert {str(result.status) for results in in_full[0] for result in results} >= {"fail", "error"}
    assert judged(snapshot.fast(), taking_turns=taking_turns) == in_full


TESTS = st.sampled_from([YES, YES, YES, NO, BROKEN, COSTLY, cel("dyn(1)")])
MATCHES = st.sampled_from([EVERYTHING, Namespaces(("shop",)), Namespaces(("other",))])
EFFECTS = st.one_of(
    st.just({"actions": Action.AUDIT}),
    MATCHES.map(lambda match: {"overrides": (Override(match, Action.WARN),)}),
)
RULES = st.tuples(st.lists(TESTS, max_size=3), st.lists(TESTS, max_size=2), MATCHES, EFFECTS)


@settings(max_examples=200)
@given(st.lists(RULES, max_size=4), st.booleans(), st.booleans(), st.booleans())
def test_the_fast_path_agrees_with_the_plain_one(specs, first_only, excepted, fail_closed):
    rules = [
        validating(
            *tests,
            name=str(number),
            match=match,
            effect=effect,
            conditions=tuple(Condition("c", each) for each in conditions),
        )
        for number, (tests, conditions, match, effect) in enumerate(specs)
    ]
    snapshot = Snapshot(
        [ir_rules.policy(*rules, first_rule_only=first_only, fail_closed=fail_closed)],
        [ir_rules.exception()] if excepted else [],
    )
    assert judged(snapshot.fast(), [pod()]) == judged(snapshot, [pod()])


def test_an_audited_failure_that_nobody_reads_has_a_status_and_no_result():
    snapshot = Snapshot([ir_rules.policy(validating(NO, effect={"actions": Action.AUDIT}))]).fast()
    results, statuses = judged(snapshot, [pod()])
    assert [each.message for each in results[0]] == ["no"]
    assert judged(snapshot, [pod()], word_audits=False) == ([[]], statuses)


def test_values_cannot_be_given_to_rules_on_the_fast_path():
    with pytest.raises(ValueError, match="plain snapshot"):
        Admission(Snapshot(compiled(*POLICIES).policies).fast(()), context(), VALIDATING, lambda *_: {})


def unfused(snapshot):
    rules = snapshot.on_route(Phase.VALIDATE, request_for(SUBJECTS[0]).route, "")
    fused = {quick.routed for step in rules.steps if isinstance(step, FusedChecks) for quick in step.rules}
    return sorted(routed.policy.name for routed in rules.all if routed not in fused)


def test_rules_that_pass_or_do_not_match_go_no_further():
    snapshot = Snapshot(compiled(*POLICIES).policies).fast()
    assert unfused(snapshot) == ["b-conditional", "e-clock", "j-erring-condition"]
    results = Admission(snapshot, context(SUBJECTS[0]), VALIDATING).finish().results
    assert [each.policy.name for each in results] == ["k-held-errors"]


def test_a_view_does_not_run_a_function_that_holds_a_policy_it_left_out():
    snapshot = Snapshot(compiled(*POLICIES).policies).fast().where(lambda each, _: each.ref.name < "d")
    assert unfused(snapshot) == ["a-tags", "b-conditional", "c-names"]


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
    snapshot = Snapshot(compiled(*POLICIES).policies).fast()
    judged(snapshot)
    gc.collect()
    gc.disable()
    try:
        judged(snapshot)
        assert gc.collect(0) == 0
    finally:
        gc.enable()
