"""The fast path: shows that a validating rule has nothing to say, without building a result.

Whatever else a shortcut returns or raises, the rule is run again in full.
"""

from collections.abc import Callable
from typing import TypeAlias

from ostiary.backends.python.compiled import SKIPPED, UNMATCHED
from ostiary.engine.active_rule import ActiveRule
from ostiary.engine.matching import holds
from ostiary.ir.effects import Validate
from ostiary.ir.match import EVERYTHING, NOTHING, Match
from ostiary.ir.routing import narrow
from ostiary.ir.summary import is_only_audited, validation_of
from ostiary.lang.scope import Layers, Scope
from ostiary.model.request import Route

Shortcut: TypeAlias = Callable[[Scope], object]  # True when the rule passes, False or a Failed when it fails


def shortcut_for(active: ActiveRule, residual: Match, route: Route) -> Shortcut:
    """Compose only the steps that this rule needs; most are left as their one compiled check."""
    rule, effect = active.rule, active.rule.effect
    excepted = any(narrow(each.exception.match, route) != NOTHING for each in active.exceptions)
    if excepted or rule.for_each or rule.audit_annotations or active.policy.first_rule_only:
        shortcut: Shortcut = no_shortcut
    elif validation_of(effect) and not active.relies_on_others:
        shortcut = _all_true(tuple(check.test.run for check in active.code.checks))
        for condition in reversed(active.code.conditions):
            shortcut = _when(condition.test.run, shortcut)
        if active.code.layers:
            shortcut = _bound(active.code.layers, shortcut)
    else:
        shortcut = no_shortcut
    return shortcut if residual == EVERYTHING or shortcut is no_shortcut else _matching(residual, shortcut)


def only_audits(active: ActiveRule) -> bool:
    """Tell whether a fault is one result that changes nothing in the response."""
    effect = active.rule.effect
    return (
        isinstance(effect, Validate)
        and effect.stop_at_first_failure
        and is_only_audited(active.policy, active.rule)
    )


def known_to_fail(_: Scope) -> bool:
    return False


def no_shortcut(_: Scope) -> None:
    return None


def _all_true(tests: tuple[Shortcut, ...]) -> Shortcut:
    if len(tests) == 1:
        return tests[0]

    def all_true(scope: Scope) -> bool | None:
        for test in tests:
            if (value := test(scope)) is not True:
                return False if value is False else None
        return True

    return all_true


def _when(condition: Shortcut, rest: Shortcut) -> Shortcut:
    def when(scope: Scope) -> object:
        met = condition(scope)
        return rest(scope) if met is True else SKIPPED if met is False else None

    return when


def _bound(layers: Layers, rest: Shortcut) -> Shortcut:
    return lambda scope: rest(scope.bind(layers))


def _matching(residual: Match, rest: Shortcut) -> Shortcut:
    return lambda scope: rest(scope) if holds(residual, scope.context) else UNMATCHED
