"""A stored policy that does not compile, in each dialect."""

import copy

import pytest

from ostiary.cluster.enforced import Loaded
from ostiary.cluster.policy_check.webhook import only_relaxes
from ostiary.dialects.compiler import broken_policy, compile_unit
from ostiary.dialects.units import sort_documents
from ostiary.documents.document import Document
from ostiary.engine import evaluation
from ostiary.engine.snapshot import Snapshot
from ostiary.facts.files import FileFacts
from ostiary.ir.summary import summarize
from ostiary.lang.scope import Context
from ostiary.model.errors import InputError
from ostiary.model.request import request_for
from ostiary.model.result import Action

POD = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", "namespace": "shop"}, "spec": {}}
MAP = POD | {"kind": "ConfigMap"}
DEPLOYMENT = POD | {"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"template": {"spec": {}}}}
PODS = {"resources": {"kinds": ["Pod"]}}
POD_RULE = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
NATIVE = "admissionregistration.k8s.io/v1"


def document(api_version, kind, name="old", **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def rule(name="odd", action="Enforce", **fields):
    return {"name": name, "match": PODS, "validate": {"failureAction": action, "asserts": {"a": 1}}} | fields


VALID = rule("valid", validate={"failureAction": "Enforce", "deny": {}})


def classic(*rules, **spec):
    return document("kyverno.io/v1", "ClusterPolicy", rules=list(rules), **spec)


def cel(*expressions, kind="ValidatingPolicy", **spec):
    checks = {"validations": [{"expression": each} for each in expressions]} if expressions else {}
    basics = {"matchConstraints": {"resourceRules": [POD_RULE]}} | checks
    return document("policies.kyverno.io/v1", kind, **basics | spec)


def binding(name, **spec):
    fields = {"policyName": "old", "validationActions": ["Deny"]} | spec
    return document(NATIVE, "ValidatingAdmissionPolicyBinding", name, **fields)


def native(*expressions, **spec):
    return cel(*expressions, kind="ValidatingAdmissionPolicy", **spec) | {"apiVersion": NATIVE}


def constraint(**spec):
    match = {"kinds": [{"apiGroups": [""], "kinds": ["Pod"]}]}
    return document("constraints.gatekeeper.sh/v1beta1", "Missing", **{"match": match} | spec)


def loaded(*bodies, compiles=True):
    unit = sort_documents(map(Document, bodies)).units[0]
    with pytest.raises(InputError) as fault:
        compile_unit(unit)
    return unit, broken_policy(unit, fault.value, compiles=compiles)


def judged(policy, subject=POD, exceptions=()):
    """Each result's rule and status, and whether it denies."""
    snapshot = Snapshot([policy], exceptions).for_admission()
    running = evaluation.validate(snapshot, Context(request_for(subject), FileFacts([])))
    running.finish()
    return [(each.rule, str(each.status), Action.DENY in each.actions) for each in running.results]


@pytest.mark.parametrize(
    ("bodies", "expected"),
    [
        pytest.param(
            [classic(rule(action="Audit"), VALID)],
            [("odd", "error", False), ("valid", "fail", True)],
            id="each rule has its own action",
        ),
        pytest.param([classic(VALID, colour="red")], [("valid", "fail", True)], id="unknown setting"),
        pytest.param([classic(7, VALID)], [("valid", "fail", True)], id="a rule that is no object"),
        pytest.param([classic(rule(action="Enforec"))], [("odd", "error", True)], id="unreadable action"),
        pytest.param([classic(rule(), failurePolicy="Ignore")], [("odd", "error", False)], id="Ignore"),
        pytest.param(
            [
                classic(
                    rule(action=None),
                    validationFailureAction="Enforce",
                    validationFailureActionOverrides=[{"action": "Audit", "namespaces": ["shop"]}],
                )
            ],
            [("odd", "error", False)],
            id="override",
        ),
        pytest.param(
            [classic(rule(preconditions={"all": [{"key": 1, "operator": "Equals", "value": 2}]}))],
            [("odd", "skip", False)],
            id="precondition",
        ),
        pytest.param([classic(rule(), admission=False)], [], id="not at admission"),
        pytest.param([classic(rule(validate=None, generate={"colour": 1}))], [], id="generate"),
        pytest.param([cel("1 +")], [("", "error", True)], id="CEL"),
        pytest.param([cel("1 +", validationActions=["Audit"])], [("", "error", False)], id="CEL, Audit"),
        pytest.param(
            [cel("1 +", "false", failurePolicy="Ignore")], [("", "fail", True)], id="CEL, a valid validation"
        ),
        pytest.param(
            [cel("true", colour=1, matchConditions=[{"name": "a", "expression": "false"}])],
            [("", "skip", False)],
            id="CEL, a condition",
        ),
        pytest.param([cel(kind="MutatingPolicy", mutations=[{}])], [("", "error", True)], id="CEL mutation"),
        pytest.param([cel("1 +", kind="ImageValidatingPolicy")], [("", "error", True)], id="CEL images"),
        pytest.param(
            [native("false"), binding("good"), binding("bad", colour=1, validationActions=["Warn"])],
            [("good", "fail", True), ("bad", "error", False)],
            id="one binding",
        ),
        pytest.param(
            [native("1 +", "false", failurePolicy="Ignore"), binding("b")],
            [("b", "fail", True), ("b", "error", False)],
            id="native, a valid validation",
        ),
        pytest.param([constraint()], [("", "error", True)], id="constraint"),
        pytest.param([constraint(enforcementAction="dryrun")], [("", "error", False)], id="dryrun"),
    ],
)
def test_valid_rules_run_and_a_broken_one_follows_its_own_settings(bodies, expected):
    assert judged(loaded(*bodies)[1]) == expected


@pytest.mark.parametrize("compiles", [True, False])
@pytest.mark.parametrize(
    "bodies",
    [
        [classic(VALID | {"match": match})]
        for match in (
            PODS | {"colour": 1},
            {"any": [{"resources": {"kinds": ["Pod"], "namespace": ["elsewhere"]}}]},
            {"any": [{"resource": {"kinds": ["Pod"]}}]},
            {"anyy": [PODS]},
            {"all": [PODS, {"resources": {"selector": 1}}]},
            {"resources": {"kinds": "Pod"}},
            {"resources": {"kinds": ["Pod", "a/b/c/d/e"]}},
            {"any": [PODS], "all": [{"resources": {"kinds": ["Secret"]}}]},
            [PODS],
            {"resources": {"kinds": ["Pod"], "names": ["{{ a..b }}"]}},
        )
    ]
    + [
        [classic(VALID | {"exclude": {"any": [{"resources": {"kinds": ["Pod"], "colour": 1}}]}})],
        [cel("true", matchConstraints={"resourceRules": [POD_RULE], "colour": 1})],
        [cel("true", matchConstraints={"resourceRules": [POD_RULE | {"operations": ["MAKE"], "scope": 1}]})],
        [cel("true", matchConstraints={"resourceRule": POD_RULE})],
        [cel("true", matchConstraints={"resourceRules": [POD_RULE], "excludeResourceRules": [{"a": 1}]})],
        [native("true", matchConstraints={"resourceRules": [POD_RULE], "objectSelector": 1}), binding("b")],
        [native("true"), binding("b", matchResources={"colour": 1})],
        [constraint(match={"kinds": [{"kinds": ["Pod"], "colour": 1}], "scope": "Wide"})],
        [document("mutations.gatekeeper.sh/v1", "Assign", applyTo=[{"kinds": ["Pod"]}], match={"a": 1})],
    ],
)
def test_a_broken_match_is_read_widely_but_keeps_to_its_kinds(bodies, compiles):
    policy = loaded(*bodies, compiles=compiles)[1]
    assert [outcome[1:] for outcome in judged(policy)] == [("error", True)]
    assert judged(policy, MAP) == []


def test_what_is_readable_of_a_broken_match_still_counts():
    match = {"resources": {"kinds": ["Pod"], "namespaces": ["elsewhere"], "colour": 1}}
    exclude = {"any": [{"colour": 1}, {"resources": {"namespaces": ["shop"]}}]}
    for broken in (rule(match=match), rule(exclude=exclude)):
        assert judged(loaded(classic(broken))[1]) == []


def test_a_match_with_no_readable_kind_stops_nothing_and_stays_listed():
    policy = loaded(classic(rule(match={"colour": 1})))[1]
    assert (judged(policy), bool(policy.load_error)) == ([], True)


@pytest.mark.parametrize(("body", "name"), [(classic(rule()), "autogen-odd"), (cel("1 +"), "autogen")])
def test_a_broken_rule_covers_pod_controllers(body, name):
    assert judged(loaded(body)[1], DEPLOYMENT) == [(name, "error", True)]


def test_an_exception_lifts_a_broken_cel_policy():
    references = [{"name": "old", "kind": "ValidatingPolicy"}]
    exception = document("policies.kyverno.io/v1", "PolicyException", policyRefs=references)
    compiled = compile_unit(sort_documents([Document(exception)]).units[0])
    assert judged(loaded(cel("1 +"))[1], POD, [compiled]) == [("", "skip", False)]


def test_a_broken_rule_about_every_kind_lets_its_own_policy_be_mended():
    body = classic(rule(match={"resources": {"kinds": ["*"]}}))
    policy = loaded(body)[1]
    assert (judged(policy, body), judged(policy, MAP)) == ([], [("odd", "error", True)])


SPARE = {"resources": {"namespaces": ["shop"]}}
NEVER = [{"name": "a", "expression": "false"}]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        pytest.param(classic(rule()), classic(rule(action="Audit")), id="Audit"),
        pytest.param(classic(rule()), classic(rule(), failurePolicy="Ignore"), id="Ignore"),
        pytest.param(classic(rule()), classic(rule(exclude=SPARE)), id="an exclusion"),
        pytest.param(classic(rule()), classic(rule(match={"all": [PODS, SPARE]})), id="a narrower match"),
        pytest.param(classic(VALID, rule(), rule("more")), classic(VALID, rule("more")), id="a rule fewer"),
        pytest.param(cel("1 +"), cel("1 +", validationActions=["Warn"]), id="CEL, Warn"),
        pytest.param(cel("1 +"), cel("1 +", matchConditions=NEVER), id="CEL, a condition"),
        pytest.param(cel("1 +"), cel("1 +", evaluation={"admission": {"enabled": False}}), id="CEL, off"),
        pytest.param(constraint(), constraint(enforcementAction="dryrun"), id="dryrun"),
    ],
)
def test_an_update_relaxes_a_policy_in_one_direction_only(old, new):
    before, after = (Loaded(unit, "", summarize(policy)) for unit, policy in map(loaded, (old, new)))
    assert (only_relaxes(after, before), only_relaxes(before, after)) == (True, False)


def test_an_update_that_breaks_or_changes_another_rule_does_not_relax():
    changed = copy.deepcopy(VALID)
    changed["validate"]["message"] = "new"
    unit, policy = loaded(classic(VALID, rule()))
    for other in (changed, VALID | {"exclude": {"colour": 1}}):
        new_unit, new = loaded(classic(other, rule(action="Audit")))
        assert not only_relaxes(Loaded(new_unit, "", summarize(new)), Loaded(unit, "", summarize(policy)))
