import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ostiary.backends.python.compiled import CompiledCheck as Check
from ostiary.backends.python.compiled import CompiledEdit as Step
from ostiary.engine.evaluation import Options, mutate, sweep, validate
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.bindings import Condition
from ostiary.ir.effects import Delete, Mutate, Override, Validate
from ostiary.ir.match import EVERYTHING, Labels, Names, Namespaces
from ostiary.ir.policy import Exempted, Policy, PolicyException, Rule, Triggers
from ostiary.lang.program import CompiledBinding as Binding
from ostiary.lang.program import Program, constant
from ostiary.lang.scope import BUDGET, Context
from ostiary.model.errors import EvalError
from ostiary.model.lookups import ApiCall, FactTable, LookupFailed, Question
from ostiary.model.request import request_for
from ostiary.model.result import Action, Finding, PolicyRef, Status, Wording
from ostiary.model.selectors import Requirement, Selector


def pod(**labels):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "web", "namespace": "shop", "labels": labels},
    }


def raising(error):
    def run(_):
        raise error

    return Program(run)


def check(program):
    return Check(program, lambda _scope, _value: [Finding(Status.FAIL, "no")])


def validating(*programs, name="r", effect=None, match=EVERYTHING, **fields):
    return Rule(name, match, Validate(tuple(map(check, programs)), **(effect or {})), **fields)


def policy(*rules, name="p", namespace="", **fields):
    return Policy(PolicyRef("ClusterPolicy", name, namespace), rules, Wording.RULES, **fields)


def exception(**fields):
    return PolicyException(
        PolicyRef("PolicyException", "e", "shop"), (Exempted(("ClusterPolicy",), "p"),), **fields
    )


def context(subject=None, *arguments, **keywords):
    return Context(request_for(subject or pod(), *arguments, **keywords), FactTable(), now=1000)


def outcomes(*policies, exceptions=(), on=None):
    return [
        (each.status, each.actions)
        for each in validate(Snapshot(policies, exceptions), on or context()).finish()
    ]


def labelling(key, value, **fields):
    def apply(scope, subject):
        text = value(scope) if callable(value) else value
        return subject | {
            "metadata": subject["metadata"] | {"labels": subject["metadata"]["labels"] | {key: text}}
        }

    return Rule(
        key, fields.pop("match", EVERYTHING), Mutate((Step(apply), *fields.pop("then", ())), **fields)
    )


YES, NO, BROKEN = constant(True), constant(False), raising(EvalError("broken"))
COSTLY = Program(lambda scope: scope.context.charge(BUDGET + 1))
DENIED, PASSED, SKIPPED = (Status.FAIL, Action.DENY), (Status.PASS, Action.NONE), (Status.SKIP, Action.NONE)


@pytest.mark.parametrize(
    "program", [BROKEN, COSTLY, raising(KeyError("s3cret"))], ids=["error", "budget", "our bug"]
)
def test_an_error_follows_the_failure_policy_and_is_never_a_pass(program):
    assert outcomes(policy(validating(program))) == [(Status.ERROR, Action.DENY)]
    assert outcomes(policy(validating(program), fail_closed=False)) == [(Status.ERROR, Action.AUDIT)]
    assert "s3cret" not in validate(Snapshot([policy(validating(program))]), context()).finish()[0].message


def test_a_false_condition_outweighs_an_error():
    conditions = (Condition("a", BROKEN), Condition("b", NO))
    assert outcomes(policy(validating(NO, conditions=conditions))) == [SKIPPED]
    assert outcomes(policy(validating(YES, conditions=conditions[:1]))) == [(Status.ERROR, Action.DENY)]


def test_a_namespaced_policy_stays_in_its_namespace_and_asks_as_its_tenant():
    assert outcomes(policy(validating(NO), namespace="billing")) == []
    asking = validating(Program(lambda scope: scope.context.lookup(ApiCall("/x"))))
    assert validate(Snapshot([policy(asking, namespace="shop")]), context()).advance() == [
        Question(ApiCall("/x"), "shop")
    ]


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
    granted = Program(lambda scope: "a" in scope["exceptions"].get("images", []))
    assert outcomes(policy(validating(granted)), exceptions=[exception(**fields)]) == [expected]


def test_an_existing_violation_may_stay_but_a_new_one_is_denied():
    labelled = Program(lambda scope: "ok" in scope["object"]["metadata"]["labels"])
    lenient = policy(validating(labelled, effect={"allow_existing_violations": True}))
    assert outcomes(lenient, on=context(pod(), "UPDATE", old_object=pod())) == [SKIPPED]
    assert outcomes(lenient, on=context(pod(), "UPDATE", old_object=pod(ok="1"))) == [DENIED]


def test_a_binding_sees_only_those_before_it():
    def plus(name):
        return Program(lambda scope: scope[name] + 1, reads=frozenset({name}))

    bindings = (
        Binding("a", constant(1)),
        Binding("b", plus("a")),
        Binding("a", plus("a")),
        Binding("a", plus("a")),
    )
    seen = Program(lambda scope: (scope["a"], scope["b"]) == (3, 2))
    assert outcomes(policy(validating(seen, bindings=bindings))) == [PASSED]


def test_lookups_are_gathered_together_and_finished_rules_are_not_run_again():
    runs = []

    def asking(path):
        return validating(Program(lambda scope: scope.context.lookup(ApiCall(path))), name=path)

    rules = (asking("/a"), validating(Program(lambda _: runs.append(1) or False)), asking("/b"))
    evaluation = validate(Snapshot([policy(*rules)]), context())
    first, second = evaluation.advance()
    evaluation.context.facts.update({first: True, second: LookupFailed("down")})
    assert evaluation.advance() == []
    assert [(each.rule, each.status) for each in evaluation.results] == [
        ("/a", "pass"),
        ("r", "fail"),
        ("/b", "error"),
    ]
    assert runs == [1]


def test_views_leave_out_policies_that_are_not_triggered():
    snapshot = Snapshot([policy(validating(NO), triggers=Triggers(admission=False))])
    assert validate(snapshot.for_admission(), context()).finish() == []
    assert len(validate(snapshot.for_background(), context()).finish()) == 1


def test_mutations_chain_by_name_and_each_matches_the_current_object():
    needs_a = labelling("b", "1", match=Labels(Selector((Requirement("a", "Exists"),))))
    evaluation = mutate(
        Snapshot([policy(needs_a, name="second"), policy(labelling("a", "1"), name="first")]), context()
    )
    evaluation.finish()
    assert evaluation.object == pod(a="1", b="1")


def test_a_rule_that_fails_halfway_changes_nothing():
    evaluation = mutate(
        Snapshot([policy(labelling("a", "1", then=[Step(lambda s, _: BROKEN.run(s))]))]), context()
    )
    assert [each.status for each in evaluation.finish()] == [Status.ERROR]
    assert evaluation.object == pod()


def test_a_reinvocable_rule_sees_later_changes_once():
    counting = labelling("n", lambda scope: str(len(scope["object"]["metadata"]["labels"])), reinvoke=True)
    evaluation = mutate(Snapshot([policy(counting, labelling("a", "1"))]), context())
    evaluation.finish()
    assert evaluation.object == pod(n="2", a="1")


def test_a_deleting_rule_fails_when_its_condition_is_false():
    rules = [
        Rule(str(n), EVERYTHING, Delete(), conditions=(Condition("c", each),))
        for n, each in enumerate((YES, NO))
    ]
    assert [each.status for each in sweep(Snapshot([policy(*rules)]), context()).finish()] == ["pass", "fail"]


PROGRAMS = st.sampled_from([YES, YES, YES, NO, BROKEN, COSTLY, constant(1)])
MATCHES = st.sampled_from([EVERYTHING, Namespaces(("shop",)), Namespaces(("other",))])
RULES = st.tuples(st.lists(PROGRAMS, max_size=3), st.lists(PROGRAMS, max_size=2), MATCHES, MATCHES)


@settings(max_examples=200)
@given(st.lists(RULES, max_size=4), st.booleans(), st.booleans(), st.booleans())
def test_the_shortcut_agrees_with_the_full_run(specs, first_only, excepted, timed):
    rules = [
        validating(
            *checks,
            name=str(number),
            match=match,
            effect={"overrides": (Override(override, Action.WARN),)},
            conditions=tuple(Condition("c", each) for each in conditions),
        )
        for number, (checks, conditions, match, override) in enumerate(specs)
    ]
    snapshot = Snapshot([policy(*rules, first_rule_only=first_only)], [exception()] if excepted else [])

    def run(options):
        results = validate(snapshot, context(), options).finish()
        counts = [(rule, t.passed, t.failed, t.skipped, t.errors) for _, rule, t in snapshot.drain_tallies()]
        notable = [each for each in results if each.actions or each.exceptions]
        return notable, [count for count in counts if any(count[1:])]

    assert run(Options(keep_passes=False, timed=timed)) == run(Options())


@given(st.lists(st.lists(PROGRAMS, max_size=3), max_size=4), st.booleans())
def test_audited_failures_that_nobody_reads_are_still_counted(checks, fail_closed):
    rules = [
        validating(*each, name=str(n), effect={"actions": Action.AUDIT}) for n, each in enumerate(checks)
    ]
    snapshot = Snapshot(
        [
            policy(
                *rules, validating(NO, name="last", effect={"actions": Action.AUDIT}), fail_closed=fail_closed
            )
        ]
    )
    counted = validate(snapshot, context(), Options(keep_passes=False, keep_audits=False)).finish()
    tallies = snapshot.drain_tallies()
    assert "last" not in [each.rule for each in counted]
    assert validate(snapshot, context()).finish()[-1].rule == "last"
    assert snapshot.drain_tallies() == tallies


def test_conditions_see_an_exceptions_grants():
    ungranted = Condition("c", Program(lambda scope: "images" not in scope["exceptions"]))
    rule = validating(NO, conditions=(ungranted,))
    assert outcomes(policy(rule), exceptions=[exception(grants={"images": ["a"]})]) == [SKIPPED]
    assert outcomes(policy(rule)) == [DENIED]
