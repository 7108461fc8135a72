"""Strips a validating rule down to one function that tests it and builds no result."""

from collections.abc import Callable
from typing import TypeAlias

from ostiary.backends.python.compiled import SKIPPED, UNMATCHED, Failed
from ostiary.engine.active_rule import RoutedRule
from ostiary.engine.exception_index import RuleExceptions
from ostiary.engine.matching import holds
from ostiary.ir.match import EVERYTHING, Match
from ostiary.ir.summary import validation_of
from ostiary.lang.scope import Layers, Scope
from ostiary.model.request import Route

# Gives True for a pass, False or a Failed for a failure, SKIPPED or UNMATCHED. Anything else proves nothing.
Shortcut: TypeAlias = Callable[[Scope], object]


class FailedCheck(Failed, frozen=True):
    """Which of a rule's several checks gave False."""

    place: int


def shortcut_for(routed: RoutedRule, route: Route) -> Shortcut | None:
    """Compose only the steps that this rule needs; most are left as their one compiled check."""
    active, rule = routed.active, routed.active.rule
    if not validation_of(rule.effect) or active.relies_on_others:
        return None
    if (
        rule.for_each
        or rule.over
        or rule.expansion
        or rule.audit_annotations
        or active.policy.first_rule_only
    ):
        return None
    if active.exceptions and active.exceptions.may_cover_any(route):
        return None
    code = active.code
    shortcut = _all_true(tuple(check.test.run for check in code.checks))
    for condition in reversed(code.conditions):
        shortcut = _when(condition.test.run, shortcut)
    if code.layers:
        shortcut = _bound(code.layers, shortcut)
    if active.exceptions:
        shortcut = _unless_excepted(active.exceptions, shortcut)
    return shortcut if routed.residual == EVERYTHING else _matching(routed.residual, shortcut)


def _all_true(tests: tuple[Shortcut, ...]) -> Shortcut:
    if len(tests) == 1:
        return tests[0]

    checks = [(test, FailedCheck(place)) for place, test in enumerate(tests)]

    def all_true(scope: Scope) -> object:
        for test, failed in checks:
            if (value := test(scope)) is not True:
                return failed if value is False else None
        return True

    return all_true


def _when(condition: Shortcut, rest: Shortcut) -> Shortcut:
    def when(scope: Scope) -> object:
        met = condition(scope)
        return rest(scope) if met is True else SKIPPED if met is False else None

    return when


def _bound(layers: Layers, rest: Shortcut) -> Shortcut:
    return lambda scope: rest(scope.bind(layers))


def _unless_excepted(exceptions: RuleExceptions, rest: Shortcut) -> Shortcut:
    return lambda scope: None if exceptions.has_key_for(scope.context.request) else rest(scope)


def _matching(residual: Match, rest: Shortcut) -> Shortcut:
    return lambda scope: rest(scope) if holds(residual, scope.context) else UNMATCHED
