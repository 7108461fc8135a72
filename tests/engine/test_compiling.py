import weakref

import pytest

from ostiary.backends.python import rules
from ostiary.backends.python.cache import code_of
from ostiary.engine.evaluation import mutate, validate
from ostiary.engine.snapshot import Snapshot
from ostiary.ir.bindings import Condition
from ostiary.ir.match import Kind
from ostiary.model.result import Action, Status
from tests.support.ir_rules import NO, YES, cel, context, exception, labelling, policy, validating


def fault(*_):
    raise KeyError("oops")


def test_only_the_rules_that_a_request_reaches_are_compiled_and_only_once(monkeypatch):
    seen, compile_check = [], rules.compile_check
    monkeypatch.setattr(rules, "compile_check", lambda check: seen.append(check.test) or compile_check(check))
    both = policy(validating(YES), validating(NO, name="other", match=Kind("", "v1", "Secret")))
    for _ in range(2):
        validate(Snapshot([both]), context()).finish()
    assert seen == [YES]


def test_code_goes_with_its_rule():
    rule = validating(YES, conditions=(Condition("c", YES, on_error=False),))
    function = weakref.ref(code_of(rule).conditions[0].test.run)
    assert function()
    del rule
    assert function() is None


@pytest.mark.parametrize("path", [lambda each: each, Snapshot.fast], ids=["plain", "fast"])
def test_a_fault_in_the_backend_gives_rules_that_err(monkeypatch, path):
    monkeypatch.setattr(rules, "compile_layers", fault)
    snapshot = path(Snapshot([policy(validating(YES), labelling("a"))]))
    for start in (validate, mutate):
        [result] = start(snapshot, context()).finish()
        assert (result.status, result.actions) == (Status.ERROR, Action.DENY)
        assert "a fault in Ostiary: KeyError" in result.message


def test_an_exception_that_the_backend_cannot_compile_exempts_nothing(monkeypatch):
    denying = policy(validating(NO))
    code_of(denying.rules[0])
    monkeypatch.setattr(rules, "compile_layers", fault)
    assert [each.status for each in validate(Snapshot([denying], [exception()]), context()).finish()] == [
        "fail"
    ]


def test_rules_that_cannot_be_fused_are_still_judged(monkeypatch):
    monkeypatch.setattr("ostiary.lang.cel.fusion.fuse", fault)
    snapshot = Snapshot([policy(validating(YES), validating(cel("has(object.spec)"), name="spec"))]).fast()
    assert snapshot.groups
    assert [each.rule for each in validate(snapshot, context()).finish()] == ["spec"]
