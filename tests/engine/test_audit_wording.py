"""The fast path words an audited failure as a full run does, without one."""

from random import Random

import pytest
from msgspec.structs import replace

from ostiary.engine.admission import VALIDATING, Admission
from ostiary.engine.results import is_notable
from ostiary.engine.snapshot import Snapshot
from ostiary.lang.scope import Context
from ostiary.model.lookups import FactTable, GetObject, Question
from ostiary.model.request import request_for
from ostiary.model.result import Action
from tests.support import random_rules
from tests.support.cel_policies import compiled, named, pod, policy
from tests.support.classic_policies import classic, condition

SECRET = {"kind": "Secret", "data": {"key": "aHVudGVyMi1odW50ZXIy"}}
FACTS = {
    Question(GetObject("v1", "secrets", "shop", "login")): SECRET,
    Question(GetObject("v1", "configmaps", "shop", "words")): {"data": {"why": "because"}},
}


def admitted(snapshot, subject):
    facts = FactTable()
    admission = Admission(snapshot, Context(request_for(subject), facts, now=1000), VALIDATING)
    while questions := admission.advance():
        facts |= {question: FACTS.get(question) for question in questions}
    return admission


def worded_directly(policies, subjects):
    """Check each subject on both paths, and return the results that took no full run."""
    plain = Snapshot(policies)
    fast, direct = plain.fast(), []
    for subject in subjects:
        quickly, in_full = admitted(fast, subject), admitted(plain, subject)
        assert list(filter(is_notable, quickly.results)) == list(filter(is_notable, in_full.results))
        assert sorted(quickly.statuses()) == sorted(in_full.statuses())
        direct += [result for _, result in quickly.evaluations[0].notes.worded]
    return direct


def audited(written):
    rules = (replace(rule, effect=replace(rule.effect, actions=Action.AUDIT)) for rule in written.rules)
    return replace(written, rules=tuple(rules))


def vpol(name, *validations, **spec):
    return policy("ValidatingPolicy", name, validations=[*validations], validationActions=["Audit"], **spec)


@pytest.mark.parametrize("make", random_rules.MAKERS, ids=lambda make: make.__name__)
def test_random_rules_are_worded_as_in_a_full_run(make):
    direct = []
    for policies, subjects in random_rules.trials(make, Random(0), 25):
        direct += worded_directly(list(map(audited, policies)), subjects)
    assert direct


@pytest.mark.parametrize("copies", [pytest.param(1, id="alone"), pytest.param(3, id="fused")])
def test_the_first_of_several_checks_to_fail_gives_its_message(copies):
    validations = [
        {"expression": "object.spec.priority > 0", "message": "first"},
        {"expression": "object.spec.containers.all(c, c.name == 'a')", "message": "second"},
        {"expression": "variables.twice > 4", "messageExpression": "'twice is ' + string(variables.twice)"},
    ]
    twice = named(twice="object.spec.priority * 2")
    policies = compiled(*(vpol(f"p{at}", *validations, variables=twice) for at in range(copies))).policies
    cases = [(0, "b"), (1, "b"), (1, "a"), (2, "a"), (3, "a"), (0, "a")]
    subjects = [pod(priority=priority, containers=[{"name": name}]) for priority, name in cases]
    messages = [each.message for each in worded_directly(policies, subjects)]
    assert messages[::copies] == ["first", "second", "twice is 2", "twice is 4", "first"]


def test_a_message_that_never_varies_is_made_once():
    deny = {"conditions": [condition("{{ request.object.kind }}", "Equals", "Pod")]}
    denying = classic({"validate": {"message": "no", "deny": deny}}, validationFailureAction="Audit")
    policies = compiled(denying, vpol("cel", {"expression": "false", "message": "no"})).policies
    assert len(set(map(id, worded_directly(policies, [pod("a"), pod("b"), pod("c")])))) == 2


def test_a_message_that_needs_a_lookup_waits_for_it():
    why = "resource.Get('v1', 'configmaps', 'shop', 'words').data.why"
    policies = compiled(vpol("asks", {"expression": "false", "messageExpression": why})).policies
    assert [each.message for each in admitted(Snapshot(policies).fast(), pod()).results] == ["because"]


def test_a_secret_that_was_looked_up_is_hidden_in_a_message_worded_directly():
    value = "string(base64.decode(resource.Get('v1', 'secrets', 'shop', 'login').data.key))"
    quoting = vpol("quotes", {"expression": f"{value} == ''", "messageExpression": f"'it is ' + {value}"})
    fast = Snapshot(compiled(quoting).policies).fast()
    admission = Admission(fast, Context(request_for(pod()), FactTable(FACTS)), VALIDATING)
    assert [each.message for each in admission.finish().results] == ["it is [redacted]"]
    assert admission.evaluations[0].notes.worded


def test_a_rule_keeps_its_report_properties():
    rule = {"validate": {"deny": {}}, "reportProperties": {"name": "{{ request.object.metadata.name }}"}}
    policies = compiled(classic(rule, validationFailureAction="Audit")).policies
    (result,) = admitted(Snapshot(policies).fast(), pod("a")).results
    assert result.properties == {"name": "a"}
