import pytest
from msgspec.structs import replace

from ostiary.backends.python import rules as backend
from ostiary.engine.evaluation import mutate, sweep, validate
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.bindings import Binding, Condition
from ostiary.ir.effects import Delete
from ostiary.ir.match import EVERYTHING, Labels, Names
from ostiary.ir.policy import Rule, Triggers
from ostiary.lang.program import Program
from ostiary.model.lookups import LookupFailed
from ostiary.model.result import Action, Status
from ostiary.model.selectors import Requirement, Selector
from tests.support.ir_rules import (
    BROKEN,
    COSTLY,
    NO,
    YES,
    asking,
    cel,
    context,
    exception,
    labelled,
    labelling,
    pod,
    policy,
    validating,
)

DENIED, PASSED, SKIPPED = (Status.FAIL, Action.DENY), (Status.PASS, Action.NONE), (Status.SKIP, Action.NONE)


def outcomes(*policies, exceptions=(), on=None):
    results = validate(Snapshot(policies, exceptions), on or context()).finish()
    return [(each.status, each.actions) for each in results]


@pytest.mark.parametrize(
    ("test", "text"), [(BROKEN, "absent"), (COSTLY, "cost limit")], ids=["error", "budget"]
)
def test_an_error_follows_the_failure_policy_and_is_never_a_pass(test, text):
    assert outcomes(policy(validating(test))) == [(Status.ERROR, Action.DENY)]
    assert outcomes(policy(validating(test), fail_closed=False)) == [(Status.ERROR, Action.AUDIT)]
    assert text in validate(Snapshot([policy(validating(test))]), context()).finish()[0].message


@pytest.mark.parametrize("path", [lambda each: each, Snapshot.fast], ids=["plain", "fast"])
def test_a_fault_of_ours_is_an_error_that_quotes_nothing(monkeypatch, path):
    faulty, compile_check = Program(lambda _: {}["s3cret"]), backend.compile_check
    monkeypatch.setattr(backend, "compile_check", lambda check: replace(compile_check(check), test=faulty))
    for fail_closed, action in ((True, Action.DENY), (False, Action.AUDIT)):
        snapshot = path(Snapshot([policy(validating(YES), fail_closed=fail_closed)]))
        [result] = validate(snapshot, context()).finish()
        assert (result.status, result.actions) == (Status.ERROR, action)
        assert "s3cret" not in result.message


def test_a_false_condition_outweighs_an_error():
    conditions = (Condition("a", BROKEN), Condition("b", NO))
    assert outcomes(policy(validating(NO, conditions=conditions))) == [SKIPPED]
    assert outcomes(policy(validating(YES, conditions=conditions[:1]))) == [(Status.ERROR, Action.DENY)]


def test_a_namespaced_policy_stays_in_its_namespace_and_asks_as_its_tenant():
    assert outcomes(policy(validating(NO), namespace="billing")) == []
    [question] = validate(Snapshot([policy(validating(asking("x")), namespace="shop")]), context()).advance()
    assert question.tenant == "shop"


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        pytest.param({}, SKIPPED, id="in force"),
        pytest.param({"expires": 999}, DENIED, id="expired"),
        pytest.param({"match": Names(("other",))}, DENIED, id="another object"),
        pytest.param({"conditions": (Condition("c", BROKEN),)}, DENIED, id="its condition errs"),
        pytest.param({"grants": {"images": ["a"]}}, PASSED, id="grants reach the rule"),
        pytest.param({"grants": {"images": ["b"]}}, DENIED, id="grants that do not suffice"),
    ],
)
def test_exceptions(fields, expected):
    granted = cel("'a' in exceptions.?images.orValue([])")
    assert outcomes(policy(validating(granted)), exceptions=[exception(**fields)]) == [expected]


def test_an_existing_violation_may_stay_but_a_new_one_is_denied():
    is_ok = cel("'ok' in object.metadata.labels")
    lenient = policy(validating(is_ok, effect={"allow_existing_violations": True}))
    assert outcomes(lenient, on=context(pod(), "UPDATE", old_object=pod())) == [SKIPPED]
    assert outcomes(lenient, on=context(pod(), "UPDATE", old_object=pod(ok="1"))) == [DENIED]


def test_a_binding_sees_only_those_before_it():
    bindings = tuple(
        Binding(name, cel(value)) for name, value in zip("abaa", ["1", *["a + 1"] * 3], strict=True)
    )
    seen = cel("[a, b] == [3, 2]")
    assert outcomes(policy(validating(seen, bindings=bindings))) == [PASSED]


def test_lookups_are_gathered_together_and_finished_rules_are_not_run_again():
    runs = []
    rules = (validating(asking("a"), name="/a"), validating(NO), validating(asking("b"), name="/b"))
    evaluation = validate(
        Snapshot([policy(*rules)]), context(), lambda _, rule, __: runs.append(rule.name) or {}
    )
    first, second = evaluation.advance()
    evaluation.context.facts.update({first: {}, second: LookupFailed("down")})
    assert evaluation.advance() == []
    assert [(each.rule, each.status) for each in evaluation.results] == [
        ("/a", "pass"),
        ("r", "fail"),
        ("/b", "error"),
    ]
    assert runs == ["/a", "r", "/b", "/a", "/b"]


def test_views_leave_out_policies_that_are_not_triggered():
    snapshot = Snapshot([policy(validating(NO), triggers=Triggers(admission=False))])
    assert validate(snapshot.for_admission(), context()).finish() == []
    assert len(validate(snapshot.for_background(), context()).finish()) == 1


def test_mutations_chain_by_name_and_each_matches_the_current_object():
    needs_a = labelling("b", match=Labels(Selector((Requirement("a", "Exists"),))))
    evaluation = mutate(
        Snapshot([policy(needs_a, name="second"), policy(labelling("a"), name="first")]), context()
    )
    evaluation.finish()
    assert evaluation.object == pod(a="1", b="1")


def test_a_rule_that_fails_halfway_changes_nothing():
    evaluation = mutate(Snapshot([policy(labelling("a", then=[labelled("b", "object.absent")]))]), context())
    assert [each.status for each in evaluation.finish()] == [Status.ERROR]
    assert evaluation.object == pod()


def test_a_reinvocable_rule_sees_later_changes_once():
    counting = labelling("n", "string(size(object.metadata.labels))", reinvoke=True)
    evaluation = mutate(Snapshot([policy(counting, labelling("a"))]), context())
    evaluation.finish()
    assert evaluation.object == pod(n="2", a="1")


def test_a_deleting_rule_fails_when_its_condition_is_false():
    rules = [
        Rule(str(n), EVERYTHING, Delete(), conditions=(Condition("c", each),))
        for n, each in enumerate((YES, NO))
    ]
    assert [each.status for each in sweep(Snapshot([policy(*rules)]), context()).finish()] == ["pass", "fail"]


def test_conditions_see_an_exceptions_grants():
    ungranted = Condition("c", cel("!has(exceptions.images)"))
    rule = validating(NO, conditions=(ungranted,))
    assert outcomes(policy(rule), exceptions=[exception(grants={"images": ["a"]})]) == [SKIPPED]
    assert outcomes(policy(rule)) == [DENIED]
